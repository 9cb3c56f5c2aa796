"""Known answers, bad input, and models too large for brute force."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import delineo as dl
from delineo.solvers.discrete.methods import SOLVERS
from tests.layouts import LAYOUTS

INF = np.inf
ANY_LABELS = [each for each in SOLVERS if each not in ("graph-cut", "qpbo")]


def noisy_stripes(shape, count, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.indices(shape).sum(axis=0) * count // sum(shape)
    return np.abs((truth + rng.normal(0, 1, shape))[..., np.newaxis] - np.arange(count))


@pytest.mark.parametrize("method", ANY_LABELS)
def test_infinite_costs(method):
    mrf = dl.MRF([[0, INF, INF], [0, INF, INF], [INF, 0, INF]], "potts")
    found = dl.minimize(mrf, method=method)
    assert (found.labels.tolist(), found.energy) == ([0, 0, 1], 1)


@pytest.mark.parametrize("method", SOLVERS)
def test_one_label_and_no_finite_labelling(method):
    found = dl.minimize(dl.MRF(np.ones((2, 3, 1), int), [[2]]), method=method)
    assert (found.labels.tolist(), found.energy) == ([[0] * 3] * 2, 20)
    for mrf in (
        dl.MRF([[0, 1], [INF, INF]], "potts"),
        dl.MRF([[0, INF], [INF, 0]], [[0, INF], [INF, 0]]),
    ):
        with pytest.raises(dl.InputError, match=r"infinite energy|no labelling of finite"):
            dl.minimize(mrf, method=method)


def test_disagreeing_pays():
    found = dl.minimize(dl.MRF([[0, 1], [0, 2]], "potts", weights=-3))
    assert (found.labels.tolist(), found.energy, found.bound) == ([1, 0], -2, -2)


def test_costs_that_are_no_metric():
    mrf = dl.MRF([[0, 9, 9], [9, 9, 9], [9, 9, 0]], "quadratic")
    for method in ("auto", "trw-s", "swap", "fast-pd"):
        found = dl.minimize(mrf, method=method)
        assert (found.labels.tolist(), found.energy) == ([0, 1, 2], 11)
    with pytest.raises(dl.InputError, match="triangle inequality: use fast-pd"):
        dl.minimize(mrf, method="expansion")


def test_a_frustrated_triangle():
    mrf = dl.MRF(np.zeros((3, 2), int), np.eye(2, dtype=int), edges=[(0, 1), (1, 2), (2, 0)])
    found = dl.minimize(mrf, method="qpbo")
    assert (found.undecided.all(), found.energy, found.bound, found.converged) == (
        True,
        1,
        0,
        False,
    )
    with pytest.raises(dl.InputError, match="not submodular: use qpbo"):
        dl.minimize(mrf, method="graph-cut")


@pytest.mark.parametrize("method", SOLVERS)
def test_large_integers_and_small_floats(method):
    unary = np.array([[2 * 10**9] * 2, [2 * 10**9, 2 * 10**9 + 1]], np.int32)
    assert dl.minimize(dl.MRF(unary, "potts"), method=method).energy == 4 * 10**9
    found = dl.minimize(dl.MRF([[0, 0.5e-9], [0.4e-9, 0]], "potts", weights=1e-10), method=method)
    assert found.labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([[0, np.nan]],), {}, "unary holds nan"),
        (([[0, -INF]],), {}, "unary holds -inf"),
        (([0, 1],), {}, "labels last"),
        (([[0, 1]] * 2, np.eye(3)), {}, "pairwise has shape"),
        (([[0, 1]] * 2, "cubic"), {}, "choose from potts"),
        (([[0, 1]] * 2, "potts"), {"edges": [(0, 2)]}, "index 2"),
        (([[0, 1]] * 2, "potts"), {"edges": [(1, 1)]}, "to itself"),
        (([[0, 1]] * 2, "potts"), {"weights": INF}, "weights holds"),
        (([[0, 1]] * 2, "potts"), {"weights": [1, 2, 3]}, "weights has 3 entries"),
        (([[0, 1]] * 2,), {"weights": 2}, "pairwise is missing"),
        (([[0, 2**60]],), {}, "scale the costs down"),
    ],
)
def test_bad_models(arguments, options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.MRF(*arguments, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "choose from annealing"),
        ({"method": "icm", "probe": True}, "no option probe: choose a method that has: qpbo"),
        ({"method": "icm", "iterations": 0}, "iterations is 0"),
        ({"start": [0, 5]}, "index 5"),
        ({"start": [0]}, "start has shape"),
        ({"rng": -1}, "rng is -1"),
        ({"method": "dual-decomposition", "subproblems": "trees"}, "chains, cliques"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.minimize(dl.MRF([[0, 1]] * 2, "potts"), **options)


@pytest.mark.parametrize("method", ANY_LABELS)
def test_layouts_do_not_matter_and_the_limit_is_reported(method):
    unary = noisy_stripes((5, 6), 4)
    expected = dl.minimize(dl.MRF(unary, "linear"), method=method).labels
    for layout in LAYOUTS:
        found = dl.minimize(dl.MRF(layout(unary), "linear"), method=method)
        np.testing.assert_array_equal(found.labels, expected)
    if method not in ("auto", "elimination", "hcf", "annealing"):
        mrf = dl.MRF(noisy_stripes((40, 40), 8), "linear", truncation=2)
        assert not dl.minimize(mrf, method=method, iterations=1).converged


@given(
    st.sampled_from(["linear", "quadratic"]),
    st.sampled_from([None, 2, 7.5, 400]),
    st.integers(0, 99),
)
def test_distance_transforms_give_the_best_chain(kind, truncation, seed):
    rng = np.random.default_rng(seed)
    unary, weights = rng.random((8, 40)) * 300, rng.random(8) * 5
    mrf = dl.MRF(unary, kind, truncation=truncation, weights=[weights])
    best = unary[0]
    for costs, weight in zip(unary[1:], weights, strict=False):
        best = costs + (best[:, np.newaxis] + weight * mrf.tables[0]).min(axis=0)
    for method in ("trw-s", "belief-propagation", "dual-decomposition"):
        assert dl.minimize(mrf, method=method).energy == pytest.approx(best.min())


@pytest.mark.parametrize("method", ["expansion", "fast-pd"])
def test_large_grids_agree_with_their_edge_lists_on_any_threads(method):
    unary = (20 * noisy_stripes((30, 60, 80), 4)).astype(int)
    grid = dl.MRF(unary, "potts", weights=9)
    ends = grid.edges.listed()
    listed = dl.MRF(unary, "potts", weights=9, edges=np.stack([ends.tails, ends.heads], axis=1))
    with dl.threads(1):
        expected = dl.minimize(grid, method=method)
    for mrf in (grid, listed):
        with dl.threads(3):
            np.testing.assert_array_equal(dl.minimize(mrf, method=method).labels, expected.labels)
    assert expected.energy <= 1.002 * dl.minimize(grid, method="trw-s", iterations=30).bound


def test_qpbo_meets_the_bound_of_trw_s_and_probing_and_improving_add_to_it():
    rng = np.random.default_rng(3)
    mrf = dl.MRF(
        rng.normal(0, 0.6, (14, 14, 2)), "potts", weights=list(rng.normal(0, 1.2, (2, 14, 14)))
    )
    plain, probed = (dl.minimize(mrf, method="qpbo", probe=probe) for probe in (False, True))
    assert plain.bound == pytest.approx(
        dl.minimize(mrf, method="trw-s", iterations=3000).bound, rel=1e-4
    )
    assert probed.undecided.sum() < plain.undecided.sum() * 0.7
    best = dl.minimize(mrf, method="elimination")
    for found in (plain, probed):
        np.testing.assert_array_equal(found.labels[~found.undecided], best.labels[~found.undecided])
    assert best.energy - 1e-9 <= dl.minimize(mrf, method="qpbo", improve=5).energy < plain.energy


def test_qpbo_breaks_ties_alike_on_any_threads():
    rng = np.random.default_rng(0)
    weights = list(rng.choice([-1, 1, 1, 1], (2, 400, 400)))
    mrf, results = dl.MRF(rng.integers(3, size=(400, 400, 2)), "potts", weights=weights), []
    for count in (1, 3):
        with dl.threads(count):
            results.append(dl.minimize(mrf, method="qpbo").labels)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("method", ["auto", "belief-propagation"])
def test_a_large_shuffled_tree_with_ties(method):
    rng, size = np.random.default_rng(0), 8000
    unary, table = rng.integers(3, size=(size, 3)), rng.integers(4, size=(3, 3))
    parents = [rng.integers(max(node - 9, 0), node) for node in range(1, size)]
    sums, names = unary.copy(), rng.permutation(size)
    for node in range(size - 1, 0, -1):
        sums[parents[node - 1]] += (table + sums[node]).min(axis=1)
    mrf = dl.MRF(unary[names.argsort()], table, edges=np.stack([names[parents], names[1:]], axis=1))
    assert dl.minimize(mrf, method=method).energy == sums[0].min()


@pytest.mark.parametrize("method", ["auto", "annealing"])
def test_a_graph_is_coloured(method):
    rng = np.random.default_rng(0)
    planted, edges = rng.integers(3, size=200), rng.integers(200, size=(500, 2))
    edges = edges[planted[edges[:, 0]] != planted[edges[:, 1]]]
    mrf = dl.MRF(rng.random((200, 3)), np.where(np.eye(3), INF, 0), edges=edges)
    assert np.diff(dl.minimize(mrf, method=method).labels[edges]).all()


def test_huge_integers_that_differ_by_little():
    big = 10**14
    unary = [[3 * big, 7 * big], [6 * big + 2, 3 - 2 * big]]
    found = dl.minimize(dl.MRF(unary, "potts", edges=[[0, 1]], weights=4 * big + 5))
    assert found.energy == found.bound == 5 * big + 3


def test_elimination_takes_a_grid_either_way_round():
    unary = np.random.default_rng(0).normal(size=(15, 40, 2))
    for mrf in (dl.MRF(unary, "potts"), dl.MRF(unary.transpose(1, 0, 2), "potts")):
        assert dl.minimize(mrf, method="elimination").energy == pytest.approx(
            dl.minimize(mrf).energy
        )


def test_a_fourth_order_prior_restores_curves():
    arch = np.cumsum([0, *range(6, -7, -1)])
    truth = np.concatenate([arch, np.arange(20, 6, -1), 21 - arch, np.full(12, 4)])
    noisy, errors = truth + np.random.default_rng(0).normal(0, 1.5, len(truth)), {}
    for order, truncation, weight in ((1, 5, 1), (4, 1, 5)):
        mrf = dl.MRF(np.square(noisy[:, np.newaxis] - np.arange(22)))
        mrf.add_derivatives(order, truncation, weight=weight)
        found = dl.minimize(mrf, method="dual-decomposition")
        assert found.bound == pytest.approx(found.energy)
        errors[order] = np.abs(found.labels - truth).mean()
    assert errors[4] < errors[1] / 2


def test_3_by_3_potts_cliques():
    mrf = dl.MRF(np.random.default_rng(0).random((50, 50, 10)))
    mrf.add_pn_potts(
        sliding_window_view(np.arange(2500).reshape(50, 50), (3, 3)).reshape(-1, 9), 0.45
    )
    found = dl.minimize(mrf, method="dual-decomposition")
    assert found.bound <= found.energy <= 1.01 * found.bound
    assert found.bound <= dl.minimize(mrf, method="expansion").energy <= 1.01 * found.bound


def test_auto_on_a_spin_glass_too_wide_to_eliminate():
    """Signs that a planted labelling satisfies, but for one edge of some separate squares."""
    rng = np.random.default_rng(0)
    spins = rng.choice([-1, 1], (30, 30))
    weights = [spins * np.roll(spins, -1, axis) for axis in (0, 1)]
    weights[0][::3, 1:-1:3] *= -1
    mrf = dl.MRF(np.zeros((30, 30, 2), int), "potts", weights=weights)
    found = dl.minimize(mrf)
    assert found.bound <= found.energy <= mrf.energy(spins > 0)


def test_auto_finds_the_published_optima(data):
    with (data / "mrf_uai/optima.csv").open() as file:
        optima = {row["instance"]: float(row["min_energy"]) for row in csv.DictReader(file)}
    for name, optimum in optima.items():
        mrf = dl.MRF.read_uai(data / f"mrf_uai/{name}.uai")
        assert mrf.energy(np.loadtxt(data / f"mrf_uai/{name}.opt.txt")) == pytest.approx(optimum)
        found = dl.minimize(mrf)
        assert found.bound - 1e-5 <= optimum == pytest.approx(found.energy, rel=1e-3)
