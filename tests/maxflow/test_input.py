from pathlib import Path

import numpy as np
import pytest

import delineo as dl
from tests.layouts import LAYOUTS
from tests.maxflow.truth import random_grid


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout_does_not_matter(layout, dtype):
    terminal, weights = random_grid((9, 10, 11), 6, "weak")
    expected = dl.mincut(terminal, weights)
    odd = [layout(each.astype(dtype)) for each in (terminal, *weights)]
    cut = dl.mincut(odd[0], odd[1:])
    assert cut.flow == expected.flow
    np.testing.assert_array_equal(cut.source_side, expected.source_side)
    np.testing.assert_array_equal(odd, [terminal, *weights])


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.uint32, np.uint64, np.float16])
def test_any_real_dtype(dtype):
    assert dl.mincut(np.int8([127, -128]), [np.ones(2, dtype)]).flow == 1


def test_int32_capacities_add_up_past_int32():
    big = 2_000_000_000
    assert dl.mincut(np.int32([[big, -big]] * 2), np.full((2, 2, 2), big, np.int32)).flow == 2 * big


def test_a_flow_beyond_int64_is_refused():
    with pytest.raises(dl.InputError, match="64-bit"):
        dl.mincut([[2**62, -(2**62)]] * 3, [2**62, 2**62])


def test_huge_integers_may_stand_for_infinity():
    top = np.iinfo(np.int64).max
    assert dl.mincut([top, 0, 0, -top - 1], [[top, 3, top, 0]]).flow == 3


@pytest.mark.parametrize("small", [0.5, 1e-12, 5e-324])
def test_no_capacity_is_cut_to_zero(small):
    cut = dl.mincut([np.inf, 0, -1e9], [[1e9, small, 0]])
    assert cut.flow == pytest.approx(small, rel=1e-13, abs=0)
    assert cut.source_side.tolist() == [True, True, False]


def test_edges_that_leave_the_grid_may_hold_anything():
    assert dl.mincut([3, -3], [[2, np.nan]]).flow == 2
    assert dl.mincut([3, -3], [[2, -1]]).flow == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dl.mincut([1, np.nan], [1]), "terminal holds NaN"),
        (lambda: dl.mincut([1, -1], [[np.nan, 0]]), r"weights\[0\] holds NaN"),
        (lambda: dl.mincut([1, -1], [-3]), "0 or more"),
        (lambda: dl.mincut([1, -1], [1], reverse=[-3]), r"reverse\[0\] holds -3"),
        (lambda: dl.mincut([np.inf, -np.inf], [np.inf]), "no cut is finite"),
        (lambda: dl.mincut([[1, -1]], [1]), "2 or 4 arrays"),
        (lambda: dl.mincut([[1, -1]], 1), "2 or 4 arrays"),
        (lambda: dl.mincut([[1, -1]], [1, 1], reverse=[1] * 4), "differ in length"),
        (lambda: dl.mincut([1, -1, 0], [[1, 1]]), r"shape \(2,\)"),
        (lambda: dl.mincut(np.ones((2, 3)), np.ones((2, 3))), r"shape \(3,\)"),
        (lambda: dl.mincut([], [1]), "shape"),
        (lambda: dl.mincut([1j], [1]), "complex"),
        (lambda: dl.mincut([[1], [1, 2]], [1]), "regular"),
        (lambda: dl.mincut(np.broadcast_to(1, (2048,) * 3), [1] * 3), "limit"),
        (lambda: dl.Graph([1, -1], [0], [2], 1), "heads holds the index 2"),
        (lambda: dl.Graph([1, -1], [-1], [1], 1), "tails holds the index -1"),
        (lambda: dl.Graph([1, -1], [0.5], [1], 1), "integer"),
        (lambda: dl.Graph([1, -1], [0, 0], [1], 1), "shape"),
        (lambda: dl.Graph([1, -1], [0], [1], 1).set_capacity(1, 1), "index 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(dl.InputError, match=message):
        call()


def test_a_graph_larger_than_memory_is_refused_with_an_estimate(monkeypatch):
    monkeypatch.setattr("delineo.runtime.memory.available_bytes", lambda: 10**8)
    with pytest.raises(dl.InputError, match=r"needs about 0\.6 GB .* 0\.1 GB is free"):
        dl.mincut(np.broadcast_to(np.int8(1), (256,) * 3), [1] * 3)


DIMACS = """c four nodes, with an arc straight from source to sink and one back into the source
p max 4 7
n 1 s
n 4 t
a 1 2 4
a 1 3 2
a 2 3 1
a 2 4 2
a 3 4 9
a 1 4 10
a 2 1 50
"""


def read_dimacs(text):
    Path("graph.max").write_bytes(text.encode())
    return dl.Graph.read_dimacs("graph.max")


@pytest.mark.parametrize(
    "text",
    [
        DIMACS,
        "\ufeff" + DIMACS.replace("\n", "\r\n"),
        DIMACS.replace(" ", "\t").rstrip(),
        DIMACS.replace("\n", " \n\n  c é\n  "),
        DIMACS.replace("2 3 1", "2 3 1.0"),
    ],
)
def test_dimacs_as_people_save_it(text):
    cut = read_dimacs(text).solve()
    assert (cut.flow, cut.source_side.tolist()) == (15, [True, True, False, False])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a 2 1 50\n", "", "announces 7 arcs and holds 6"),
        ("a 2 3 1", "a 2 5 1", "node 5"),
        ("a 2 3 1", "a 2 3 -1", "0 or more"),
        ("a 2 3 1", "a 2 3 1,5", "1,5"),
        ("a 2 3 1", "a 2 3", "TAIL HEAD CAPACITY"),
        ("n 4 t", "n 1 t", "another sink"),
        ("p max", "p min", "line 2"),
        ("p max 4", "p max 99999999999", "limit"),
    ],
)
def test_bad_dimacs_is_named(old, new, message):
    with pytest.raises(dl.InputError, match=message):
        read_dimacs(DIMACS.replace(old, new))
