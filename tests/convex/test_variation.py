"""The fused path, against plain NumPy, brute force, the general path and a peer."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from skimage.restoration import denoise_tv_chambolle

import delineo as dl
from delineo.energies import Absolute, Linear, Simplex, Squares, TotalVariation
from delineo.runtime.devices import Cpu
from delineo.solvers import primal_dual
from delineo.solvers.convex.pace import Pace
from delineo.solvers.convex.passes import Passes
from delineo.solvers.convex.tiles import Tiles
from tests.layouts import LAYOUTS


def slopes(x, spacing, mask):
    """As (axis, channel, ...), with 0 on the edges that are not there."""
    x = np.where(mask, x, np.nan)
    steps = enumerate(spacing, 1)
    return np.nan_to_num([np.diff(x, axis=axis, append=np.nan) / h for axis, h in steps])


def adjoint(dual, spacing):
    return -sum(
        np.diff(dual[:, axis], axis=axis + 1, prepend=0) / h for axis, h in enumerate(spacing)
    )


@settings(max_examples=80)
@given(
    st.lists(st.sampled_from([1, 2, 3, 7, 16, 17, 50]), min_size=1, max_size=3),
    st.sampled_from([Linear, Simplex, Squares, Absolute]),
    st.sampled_from([0.02, 1]),
    st.booleans(),
    st.integers(0, 99),
)
def test_the_solution_comes_with_its_proof(shape, kind, size, is_masked, seed):
    """A flow within the weights, whose bound is worked out here, meets the energy of x."""
    rng = np.random.default_rng(seed)
    data = rng.normal(0, size, (3 if kind is Simplex else 1, *shape))
    weights, spacing = rng.random(shape) + 0.1, rng.uniform(0.5, 2, len(shape))
    mask = rng.random(shape) > 0.2 * is_masked
    mask.flat[0] = True
    f = kind(np.where(mask, data, np.nan) if kind is Simplex else data[0])
    problem = TotalVariation(f, weights, spacing=spacing, mask=mask)
    found = primal_dual(problem)
    x = found.x.reshape(data.shape).astype(float)
    dual = found.dual.reshape(len(x), len(shape), *shape).astype(float)
    assert found.converged
    assert (np.isnan(x) != mask).all()
    assert (np.linalg.norm(dual, axis=1) <= weights * 1.0001).all()
    assert not dual.swapaxes(0, 1)[slopes(rng.random(x.shape), spacing, mask) == 0].any()

    push = adjoint(dual, spacing)
    if kind is Linear:
        least = np.minimum(data, 0)
        own, bound = data * x - least, np.minimum(data + push, 0) - least
    elif kind is Simplex:
        np.testing.assert_allclose(x.sum(axis=0)[mask], 1, rtol=1e-5)
        own, bound = (data - data.min(0)) * x, (data + push).min(0, keepdims=True) - data.min(0)
    else:
        ends = data[0, mask].min(), data[0, mask].max()
        cost = np.abs if kind is Absolute else lambda miss: miss**2 / 2
        own, candidates = cost(x - data), (*ends, data, np.clip(data - push, *ends))
        bound = np.min([cost(each - data) + push * each for each in candidates], axis=0)
    variation = (weights * np.linalg.norm(slopes(x, spacing, mask), axis=0)).sum()
    energy = own[:, mask].sum() + variation
    assert found.energy == pytest.approx(energy, rel=1e-4, abs=1e-6)
    assert problem.energy(found.x) == pytest.approx(energy, rel=1e-4, abs=1e-6)
    assert found.bound == pytest.approx(max(bound[:, mask].sum(), 0), rel=1e-4, abs=1e-5)
    assert energy - found.bound <= 1.1e-3 * energy + 1e-5


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("scheme", ["isotropic", "appleton-talbot"])
def test_no_labelling_is_below_the_bound(scheme, seed):
    rng = np.random.default_rng(seed)
    problem = TotalVariation(Linear(rng.normal(0, 1, (2, 4))), rng.random((2, 4)), scheme=scheme)
    labellings = np.reshape(list(itertools.product([0, 1], repeat=8)), (-1, 2, 4))
    least, found = min(map(problem.energy, labellings)), primal_dual(problem, tolerance=1e-5)
    assert 0.8 * least <= found.bound <= least + 1e-5


def test_along_a_line_it_is_the_minimum_cut():
    rng = np.random.default_rng(0)
    costs, weights = rng.normal(0, 1, 500), rng.random(500) * 3
    found = primal_dual(TotalVariation(Linear(costs), weights), tolerance=1e-6)
    cut = dl.mincut(-costs, [weights])
    assert found.energy == pytest.approx(cut.flow, rel=1e-5)
    np.testing.assert_array_equal(found.x > 0.5, cut.source_side)


def test_the_combinatorial_flow_is_that_of_a_general_optimiser():
    capacities = np.random.default_rng(0).uniform(0.5, 2, (3, 4))
    costs = np.zeros((3, 4))
    costs[0, 0], costs[2, 3], capacities[0, 0], capacities[2, 3] = -np.inf, np.inf, 9, 9
    edges = dl.energies.gradient_matrix((3, 4)).toarray()
    edges = edges[edges.any(axis=1)].T
    best = optimize.minimize(
        lambda flow: edges[0] @ flow,
        np.zeros(edges.shape[1]),
        constraints=[
            {"type": "eq", "fun": lambda flow: (edges @ flow)[1:-1]},
            {"type": "ineq", "fun": lambda flow: capacities.ravel() ** 2 - abs(edges) @ flow**2},
        ],
    )
    problem = TotalVariation(Linear(costs), capacities, scheme="combinatorial")
    assert primal_dual(problem, tolerance=1e-5).energy == pytest.approx(-best.fun, rel=1e-3)


@pytest.mark.parametrize("shape", [(30, 35), (9, 10, 11)])
def test_it_agrees_with_scikit_image(shape):
    image = np.random.default_rng(0).random(shape)
    theirs = denoise_tv_chambolle(image, 0.1, eps=0, max_num_iter=3000)
    ours = primal_dual(TotalVariation(Squares(image), strength=0.1), tolerance=1e-6)
    np.testing.assert_allclose(ours.x, theirs, atol=1e-3)


@pytest.mark.parametrize("kind", [Squares, Absolute])
def test_channels_share_a_norm_as_in_the_general_path(kind):
    rng = np.random.default_rng(0)
    f, weights = kind(rng.random((3, 8, 9)), 2, 0, 1), rng.random((8, 9))
    slopes = sparse.kron(sparse.eye_array(3), dl.energies.gradient_matrix((8, 9), (1, 2)))
    general = dl.energies.Convex(f, [(dl.energies.Norms(6, weights), slopes)])
    found = primal_dual(TotalVariation(f, weights, spacing=(1, 2), vectorial=True), tolerance=1e-5)
    assert general.energy(found.x) == pytest.approx(found.energy, rel=1e-5)
    assert primal_dual(general, tolerance=1e-5).bound == pytest.approx(found.energy, rel=1e-4)


def test_pixels_of_no_weight_are_filled_in():
    known = np.arange(9) % 8 == 0
    found = primal_dual(TotalVariation(Squares(np.where(known, 5, -3), known * 1.0)))
    assert found.converged
    np.testing.assert_allclose(found.x, 5, atol=0.05)


@pytest.mark.parametrize("shape", [(300, 500), (75, 70, 40)])
def test_tiles_give_the_numbers_of_plain_passes(shape):
    rng = np.random.default_rng(0)
    problem = TotalVariation(Linear(rng.normal(0, 1, shape)), rng.random(shape))
    schedule = Pace(problem).schedule(0, 21, is_cold=False)
    plain = Passes(problem, problem.spread("x", 0.5), None, 1, Cpu())
    plain.advance(schedule)
    for count in (1, 2, 7):
        tiles = Tiles(problem, problem.spread("x", 0.5), None)
        with dl.threads(count):
            tiles.advance(schedule)
        np.testing.assert_allclose(tiles.x(), plain.x(), atol=1e-5)
        np.testing.assert_allclose(tiles.flow(), plain.flow(), atol=1e-5)
        assert tiles.measure() == pytest.approx(plain.measure(), rel=1e-4)


def test_a_warm_start_saves_iterations_and_proves_as_much():
    rng = np.random.default_rng(0)
    costs = rng.normal(0, 1, (90, 70)) + np.where(np.arange(70) < 30, 0.3, -0.3)
    cold = primal_dual(TotalVariation(Linear(costs)))
    assert primal_dual(TotalVariation(Linear(costs)), start=cold).iterations < cold.iterations / 4
    costs[40:44, 5:9], mask = -np.inf, rng.random(costs.shape) > 0.01
    edited = TotalVariation(Linear(costs), 0.95, mask=mask)
    fresh = primal_dual(edited)
    for start in (cold, cold.x, primal_dual(edited, keep_dual=False)):
        warm = primal_dual(edited, start=start)
        assert warm.converged
        assert max(warm.bound, fresh.bound) <= min(warm.energy, fresh.energy)


def test_the_iteration_limit_is_reported():
    problem = TotalVariation(Squares(np.random.default_rng(0).random((40, 40))))
    found = primal_dual(problem, iterations=3)
    assert (found.converged, found.iterations) == (False, 3)
    assert found.bound <= primal_dual(problem).energy <= found.energy


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_unit_of_energy_does_not_matter(factor):
    rng = np.random.default_rng(0)
    costs, weights = rng.normal(0, 1, (30, 30)), rng.random((30, 30))
    plain = primal_dual(TotalVariation(Linear(costs), weights))
    for scaled in (
        TotalVariation(Linear(costs * factor), weights * factor),
        TotalVariation(Linear(costs * factor), weights, strength=factor),
        TotalVariation(Linear(costs * factor), weights, spacing=1 / factor),
    ):
        found = primal_dual(scaled)
        assert found.energy == pytest.approx(plain.energy * factor, rel=1e-3)
        assert found.iterations <= 1.5 * plain.iterations


@pytest.mark.parametrize("offset", [1000, -1e9])
def test_an_offset_of_the_targets_does_not_matter(offset):
    image = np.random.default_rng(0).random((50, 50))
    plain = primal_dual(TotalVariation(Squares(image, 1, 0.3, 0.6), strength=0.1))
    f = Squares(image + offset, 1, offset + 0.3, offset + 0.6)
    found = primal_dual(TotalVariation(f, strength=0.1), start=plain.x + np.float64(offset))
    assert found.converged
    assert found.energy == pytest.approx(plain.energy, rel=1e-3)
    np.testing.assert_allclose(found.x - offset, plain.x, atol=0.02)


@pytest.mark.parametrize("shape", [(9, 9), (90, 70), (20, 50, 30)])
def test_a_minimum_of_0_is_reached(shape):
    costs, weights = np.zeros(shape), np.random.default_rng(0).random(shape)
    costs[0], costs[-1], weights[4] = -np.inf, np.inf, 0
    found = primal_dual(TotalVariation(Linear(costs), weights))
    assert (found.converged, found.energy) == (True, 0)


@pytest.mark.parametrize("options", [{"weights": 0}, {"strength": 0}])
def test_with_no_variation_each_pixel_takes_its_own_best(options):
    costs = np.random.default_rng(0).normal(0, 1, (60, 5))
    found = primal_dual(TotalVariation(Linear(costs), **options))
    np.testing.assert_array_equal(found.x, costs < 0)
    assert (found.energy, found.gap, found.converged) == (0, 0, True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_do_not_matter(layout):
    costs = np.random.default_rng(0).integers(-9, 9, (20, 30))
    expected = primal_dual(TotalVariation(Linear(costs), abs(costs) * 1.0))
    found = primal_dual(TotalVariation(Linear(layout(costs)), layout(abs(costs))))
    np.testing.assert_array_equal(found.x, expected.x)


def test_the_energy_is_infinite_outside_the_domain():
    assert TotalVariation(Linear([1, 1])).energy([0, 2]) == np.inf
    assert TotalVariation(Linear([1, np.inf])).energy([0, 1]) == np.inf
    assert TotalVariation(Simplex([[1, 1], [0, 0]])).energy([[1, 1], [1, 0]]) == np.inf
    assert TotalVariation(Squares([1, 2])).energy([5, 5]) == 12.5


@pytest.mark.parametrize(
    ("f", "options", "message"),
    [
        ([1, 2], {}, "give Linear"),
        (Linear([1, np.nan]), {}, "cost holds NaN"),
        (Linear([1, 2], 1, 0), {}, "rising"),
        (Linear([1, 2], 0, np.inf), {}, "finite"),
        (Linear(np.ones((2,) * 4)), {}, "1 to 3 axes"),
        (Linear([]), {}, "1 to 3 axes"),
        (Squares([1, np.inf]), {}, "target runs"),
        (Squares([1, 2], -1), {}, "weight runs"),
        (Simplex([[np.inf, 0], [np.inf, 0]]), {}, "no label"),
        (Simplex([[1, 0], [0, 1]]), {"vectorial": True}, "vectorial"),
        (Linear([1, 2]), {"weights": [1, -1]}, "weights runs"),
        (Linear([1, 2]), {"weights": [1, np.nan]}, "weights runs"),
        (Linear([1, 2]), {"weights": [1, 2, 3]}, "weights has shape"),
        (Squares([0, 1e-20]), {}, "scale it up"),
        (Linear([1, 2]), {"mask": [0, 0]}, "mask is empty"),
        (Linear([1, 2]), {"spacing": 0}, "spacing"),
        (Linear([1, 2]), {"strength": -1}, "strength"),
        (Linear([1, 2]), {"scheme": "upwind"}, "scheme"),
        (Linear(np.broadcast_to(0, (5000,) * 3)), {}, "GB"),
    ],
)
def test_a_bad_problem_is_named(f, options, message):
    with pytest.raises(dl.InputError, match=message):
        TotalVariation(f, **options)


@pytest.mark.parametrize(
    "options",
    [{"tolerance": 0}, {"iterations": 0}, {"device": "tpu"}, {"start": [1] * 3}, {"start": np.nan}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(dl.InputError, match=next(iter(options))):
        primal_dual(TotalVariation(Linear([1, 2])), **options)
