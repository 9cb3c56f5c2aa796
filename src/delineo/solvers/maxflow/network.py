"""The residual network in its two layouts, and the few functions that tell them apart.

A node's arcs are numbered by *slots*. Every arc has a twin that runs the other way.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import at, pointwise, specialised, wide

Integers = NDArray[np.signedinteger[Any]]
Arc = tuple[int, int, np.uint64, np.uint64]


class Lattice(NamedTuple):
    """A row-major grid, whose slots are directions: 2k and 2k + 1 are opposite.

    Arcs that leave the grid have no capacity, and idle nodes pad both ends of the numbering,
    so every slot of every pixel leads to some node.
    """

    residual: Integers  # [node * directions + slot]
    offsets: NDArray[np.int64]  # [slot] the step in node number
    steps: tuple[int, ...]  # the same as a tuple, whose length the compiler knows


class Sparse(NamedTuple):
    """Any graph in compressed rows, whose slots are arc numbers."""

    residual: Integers  # [slot]
    first: NDArray[np.int32]  # [node] its first slot
    heads: NDArray[np.int32]  # [slot]
    twins: NDArray[np.int32]  # [slot]


Network = Lattice | Sparse


class Nodes(NamedTuple):
    """What the algorithms know of each node."""

    excess: Integers  # unspent capacity: from the source if positive, to the sink if negative
    label: NDArray[np.int32]  # see trees.py and preflow.py
    parent: Integers  # the slot that leads towards the root of the node's tree
    active: NDArray[np.uint8]  # whether the node's tree may still grow from it
    queue: NDArray[np.int32]
    scratch: NDArray[np.int32]


def _lattice_slots(net: Lattice, node: int) -> tuple[int, int]:
    return 0, len(net.steps)


@specialised(Lattice, _lattice_slots)
def slots(net: Any, node: int) -> tuple[int, int]:
    """The range of the node's slots."""
    return wide(net.first[at(node)]), wide(net.first[at(node + 1)])


@pointwise
def _step(net: Lattice, node: int, slot: int, offset: int) -> Arc:
    head, twin, width = node + offset, slot ^ 1, len(net.steps)
    return head, twin, at(node * width + slot), at(head * width + twin)


def _lattice_any_arc(net: Lattice, node: int, slot: int) -> Arc:
    return _step(net, node, slot, net.offsets[at(slot)])


@specialised(Lattice, _lattice_any_arc)
def any_arc(net: Any, node: int, slot: int) -> Arc:
    """The neighbour, its slot that leads back, and where the residuals out and in are kept."""
    twin = wide(net.twins[at(slot)])
    return wide(net.heads[at(slot)]), twin, at(slot), at(twin)


def _lattice_arc(net: Lattice, node: int, slot: int) -> Arc:
    # A short loop is unrolled, and then the tuple's items stay in registers.
    return _step(net, node, slot, net.steps[slot] if len(net.steps) <= 8 else net.offsets[at(slot)])


@specialised(Lattice, _lattice_arc)
def arc(net: Any, node: int, slot: int) -> Arc:
    """`any_arc` for a `for` loop over all of the node's slots."""
    return any_arc(net, node, slot)


@pointwise
def push(net: Network, along: np.uint64, against: np.uint64, amount: int) -> None:
    net.residual[along] -= amount
    net.residual[against] += amount
