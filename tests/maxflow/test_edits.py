import numpy as np
import pytest

import delineo as dl
from tests.maxflow.truth import random_grid


def assert_same(cut, expected):
    assert cut.flow == expected.flow
    np.testing.assert_array_equal(cut.source_side, expected.source_side)


@pytest.mark.parametrize("scale", [1, 0.37])
@pytest.mark.parametrize("kind", ["weak", "strong", "seeds"])
@pytest.mark.parametrize(("shape", "connectivity"), [((40, 50), 8), ((14, 15, 16), 6)])
def test_grid_solved_again_equals_a_fresh_solve(shape, connectivity, kind, scale):
    rng = np.random.default_rng(0)
    terminal, weights = random_grid(shape, connectivity, kind)
    terminal, weights = terminal * scale, np.array(weights) * scale
    reverse = weights.copy()
    grid = dl.Grid(terminal, weights)
    for step in range(60):
        where = rng.random(shape) < rng.choice([0.002, 0.02, 0.5])
        if rng.random() < 0.5:
            terminal[where] = scale * rng.choice([-(10**6), -50, 0, 0, 50, 10**6], where.sum())
            grid.set_terminal(where, terminal[where])
        else:
            which = rng.integers(len(weights))
            out, back = scale * rng.integers(0, rng.choice([2, 300]), (2, where.sum()))
            directed = step > 30
            weights[which][where], reverse[which][where] = out, back if directed else out
            grid.set_weights(which, where, out, reverse=back if directed else None)
        if rng.random() < 0.7:
            assert_same(grid.solve(), dl.mincut(terminal, weights, reverse=reverse))


@pytest.mark.parametrize("seed", range(8))
def test_graph_solved_again_equals_a_fresh_solve(seed):
    rng = np.random.default_rng(seed)
    nodes = rng.choice([6, 300])
    tails, heads = rng.integers(0, nodes, (2, 3 * nodes))
    terminal = rng.integers(-9, 9, nodes)
    capacity, reverse = rng.integers(0, 9, (2, len(tails)))
    graph = dl.Graph(terminal, tails, heads, capacity, reverse)
    for _ in range(150):
        assert_same(graph.solve(), dl.Graph(terminal, tails, heads, capacity, reverse).solve())
        some, edges = rng.integers(0, nodes, 3), rng.integers(0, len(tails), 5)
        terminal[some] = values = rng.integers(-20, 20, 3) * rng.integers(0, 2, 3)
        graph.set_terminal(some, values)
        capacity[edges], reverse[edges] = values = rng.integers(0, 12, (2, 5))
        graph.set_capacity(edges, *values)


def test_edits_may_outgrow_the_dtype():
    graph = dl.Graph(np.int8([100, -100]), [0], [1], np.uint8([3]))
    assert graph.solve().flow == 3
    graph.set_terminal([0, 1], [2**50, -(2**50)])
    for value in (300, 70_000, 2**40, 0.5, 1e-30, 1e9):
        graph.set_capacity(0, value)
        assert graph.solve().flow == pytest.approx(value, rel=1e-14, abs=0)


def test_a_small_edit_builds_nothing_anew():
    terminal, weights = random_grid((200, 200), 4, "weak")
    grid = dl.Grid(terminal, weights)
    grid.solve()
    grid.set_terminal((slice(20, 22), 30), 10**6)
    grid.set_weights(1, (40, 40), 0)
    seen = []
    with dl.progress(seen.append):
        grid.solve()
    assert seen == ["Cutting: growing search trees"]


def test_a_refused_edit_or_a_cancelled_solve_loses_nothing():
    terminal, weights = random_grid((60, 60), 4, "seeds")
    grid = dl.Grid(terminal, weights)

    def cancel(status):
        if "flow to place" in status:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), dl.progress(cancel):
        grid.solve()
    with pytest.raises(dl.InputError, match="NaN"):
        grid.set_terminal(..., np.nan)
    with pytest.raises(dl.InputError, match="0 or more"):
        grid.set_weights(0, ..., -1)
    with pytest.raises(dl.InputError, match="does not index"):
        grid.set_terminal((99, 99), 1)
    assert_same(grid.solve(), dl.mincut(terminal, weights))


def test_the_callers_arrays_stay_apart():
    terminal, weights = np.array([5, -5]), np.array([[3, 0]])
    grid = dl.Grid(terminal, weights)
    grid.set_weights(0, 0, 4)
    terminal[:] = 0
    assert (grid.solve().flow, weights[0, 0]) == (4, 3)
