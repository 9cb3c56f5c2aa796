import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import delineo as dl
from benchmarks import peers
from tests.maxflow.truth import both_ways, brute_force, cut_value, grid_edges, random_grid

SMALL_SHAPES = [(1,), (6,), (2, 4), (3, 3), (1, 5), (4, 1), (2, 2, 2), (2, 1, 3), (1, 1, 1)]
NEIGHBOURHOODS = [((90, 110), 4), ((90, 110), 8), ((30, 28, 26), 6), ((20, 22, 24), 26)]


@st.composite
def small_grids(draw):
    shape = draw(st.sampled_from(SMALL_SHAPES))
    count = draw(st.sampled_from([len(shape), 3 ** len(shape) // 2]))
    weights = arrays(np.int64, (count, *shape), elements=st.integers(0, 6))
    terminal = draw(arrays(np.int64, shape, elements=st.integers(-9, 9), fill=st.nothing()))
    return terminal, draw(weights), draw(st.none() | weights)


@st.composite
def small_graphs(draw, sizes, dtype):
    nodes, edges = draw(st.integers(1, 7)), draw(st.integers(0, 14))
    ends = arrays(np.int64, edges, elements=st.integers(0, nodes - 1), fill=st.nothing())
    capacities = arrays(dtype, edges, elements=sizes, fill=st.nothing())
    signed = sizes | sizes.map(lambda size: -size)
    terminal = draw(arrays(dtype, nodes, elements=signed, fill=st.nothing()))
    return terminal, draw(ends), draw(ends), draw(capacities), draw(capacities)


@given(small_grids())
@settings(max_examples=150)
def test_grid_equals_brute_force(grid):
    terminal, weights, reverse = grid
    cut = dl.mincut(terminal, weights, reverse=reverse)
    arcs = both_ways(*grid_edges(terminal.shape, weights, reverse))
    assert (cut.flow, cut.source_side.ravel().tolist()) == brute_force(terminal.ravel(), arcs)
    assert isinstance(cut.flow, int)


@pytest.mark.parametrize("scale", [1, 2**12, 2**28, 2**50])
@given(graph=small_graphs(st.integers(0, 9), np.int64))
def test_graph_equals_brute_force_at_every_width(graph, scale):
    terminal, tails, heads, capacity, reverse = graph
    edges = tails, heads, capacity * scale, reverse * scale + reverse % 2
    cut = dl.Graph(terminal * scale, *edges).solve()
    assert (cut.flow, cut.source_side.tolist()) == brute_force(terminal * scale, both_ways(*edges))


@given(small_graphs(st.floats(0, 1e300) | st.floats(0, 1) | st.just(np.inf), np.float64))
@settings(max_examples=300)
def test_floats_of_any_range_give_the_optimum(graph):
    terminal, *edges = graph
    best, _ = brute_force(terminal, both_ways(*edges))
    if best == np.inf:
        with pytest.raises(dl.InputError, match="no cut is finite"):
            dl.Graph(*graph).solve()
        return
    cut = dl.Graph(*graph).solve()
    found = cut_value(cut.source_side, terminal, both_ways(*edges))
    assert found - best <= best / 10**12
    assert cut.flow == pytest.approx(float(best), rel=1e-12, abs=0)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("kind", ["weak", "strong", "seeds"])
@pytest.mark.parametrize(("shape", "connectivity"), NEIGHBOURHOODS)
def test_grid_equals_pymaxflow(shape, connectivity, kind, directed):
    terminal, weights = random_grid(shape, connectivity, kind)
    reverse = random_grid(shape, connectivity, kind, seed=1)[1] if directed else None
    for sign in (1, -1):
        cut = dl.mincut(sign * terminal, weights, reverse=reverse)
        assert cut.flow == peers.pymaxflow_grid(sign * terminal, weights, reverse).flow
        # PyMaxflow gives the largest source side, which is the smallest sink side of the mirror.
        mirror = (reverse, weights) if directed else (weights,)
        expected = ~peers.pymaxflow_grid(-sign * terminal, *mirror).source_side
        np.testing.assert_array_equal(cut.source_side, expected)


@pytest.mark.parametrize("kind", ["weak", "strong", "seeds"])
def test_large_grid_has_one_cut_on_any_number_of_threads(kind):
    terminal, weights = random_grid((150, 64, 64), 6, kind)
    terminal, weights = terminal / 7, [np.sqrt(each) / 1.1 for each in weights]
    expected = peers.pymaxflow_grid(terminal, weights).flow
    cuts = []
    for count in (1, 2, 7):
        with dl.threads(count):
            cuts.append(dl.mincut(terminal, weights))
        assert cuts[-1].flow == cuts[0].flow == pytest.approx(expected, rel=1e-9)
        np.testing.assert_array_equal(cuts[-1].source_side, cuts[0].source_side)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("reach", [50, 30_000])
@pytest.mark.parametrize("share_with_terminals", [0.02, 1])
def test_large_graph_equals_pymaxflow(share_with_terminals, reach, count, monkeypatch):
    for threshold in ("_SPAN", "_SLICE", "_WORTH_A_THREAD"):  # as if the graph were huge
        monkeypatch.setattr(f"delineo.solvers.maxflow.engine.{threshold}", 2000)
    rng = np.random.default_rng(0)
    nodes = 30_000
    tails = rng.integers(0, nodes, 2 * nodes)
    heads = np.clip(tails + rng.integers(-reach, reach, len(tails)), 0, nodes - 1)
    tails, heads = tails[tails != heads], heads[tails != heads]
    terminal = rng.integers(-200, 190, nodes) * (rng.random(nodes) < share_with_terminals)
    graph = terminal, tails, heads, *rng.integers(0, 100, (2, len(tails)))
    with dl.threads(count):
        assert dl.Graph(*graph).solve().flow == peers.pymaxflow_graph(*graph).flow


def test_long_thin_path():
    weights = np.full(300_000, 9)
    weights[123_456] = 4
    terminal = np.zeros(len(weights), int)
    terminal[[0, -1]] = 100, -100
    cut = dl.mincut(terminal, [weights])
    assert (cut.flow, cut.source_side.sum()) == (4, 123_457)


def test_dimacs_meshes(data):
    with (data / "maxflow_dimacs/optima.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert rows
    for row in rows:
        graph = dl.Graph.read_dimacs(data / f"maxflow_dimacs/{row['instance']}.max")
        assert graph.solve().flow == int(row["max_flow"])
