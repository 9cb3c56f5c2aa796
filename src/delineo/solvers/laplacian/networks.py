"""Two ways to store a network of conductances, and the accessors that serve both.

Its system is ``ground[i] x[i] + sum of w[i, j] (x[i] - x[j]) = b[i]``. The diagonal is only ever
formed by adding, so a weak tie is not lost beside strong ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import at, kernel, specialised, wide

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int32]


class Lattice(NamedTuple):
    """A grid on a `Layout`, whose walls have weights of 0."""

    weights: Floats  # (forward direction, node)
    ground: Floats
    steps: tuple[int, ...]  # forward, then backward


class Sparse(NamedTuple):
    """Compressed rows, with each edge in the rows of both its ends."""

    weights: Floats
    ground: Floats
    starts: Integers
    heads: Integers


Network = Lattice | Sparse


def from_edges(tails: Integers, heads: Integers, weights: Floats, ground: Floats) -> Sparse:
    """Each edge is given once. Parallel ones add up."""
    degrees = np.bincount(tails, minlength=len(ground)) + np.bincount(heads, minlength=len(ground))
    starts = np.zeros(len(ground) + 1, np.int32)
    np.cumsum(degrees, out=starts[:-1])
    starts[-1] = 2 * len(tails)
    net = Sparse(np.empty(starts[-1], np.float32), ground, starts, np.empty(starts[-1], np.int32))
    _fill_rows(tails, heads, weights, net)
    return net


def _lattice_arcs(net: Lattice, node: int) -> tuple[int, int]:
    return 0, len(net.steps)


@specialised(Lattice, _lattice_arcs)
def arcs(net: Any, node: int) -> tuple[int, int]:
    """The range of the node's arcs."""
    return wide(net.starts[at(node)]), wide(net.starts[at(node + 1)])


def _lattice_arc(net: Lattice, node: int, index: int) -> tuple[int, np.float32]:
    half, head = len(net.steps) // 2, node + net.steps[index]
    if index < half:
        return head, net.weights[at(index), at(node)]
    return head, net.weights[at(index - half), at(head)]


@specialised(Lattice, _lattice_arc)
def arc(net: Any, node: int, index: int) -> tuple[int, np.float32]:
    """The neighbour and the weight."""
    return wide(net.heads[at(index)]), net.weights[at(index)]


@kernel
def _fill_rows(tails: Integers, heads: Integers, weights: Floats, net: Sparse) -> None:
    """`net.starts` holds the rows' ends at first."""
    for edge in range(len(tails)):
        for node, other in ((tails[edge], heads[edge]), (heads[edge], tails[edge])):
            net.starts[at(node)] -= 1
            slot = at(net.starts[at(node)])
            net.heads[slot], net.weights[slot] = other, weights[edge]
