"""Loads part of a grid into the network, after a vectorised pass that settles the noise."""

from typing import Any

import numpy as np

from delineo.runtime.jit import at, kernel, pointwise
from delineo.solvers.maxflow.network import Integers, Lattice

_SWEEPS = 8


def load(net: Lattice, start: int, excess: Integers, forward: Integers, backward: Integers) -> None:
    """Store the nodes from `start`, given their capacities as (direction, node) arrays."""
    # With a data term, most flow only crosses a pixel or two. With seeds alone, it is a waste.
    if 2 * np.count_nonzero(excess[::7]) > len(excess) // 7:
        even_out(net, excess, forward, backward, np.empty_like(excess), _SWEEPS)
    interleave(net, start, forward, backward)


@kernel
def even_out(
    net: Lattice, excess: Integers, forward: Integers, backward: Integers, moved: Integers,
    sweeps: int,
) -> None:  # fmt: skip
    for _ in range(sweeps):
        for direction in range(len(forward)):
            heads = excess[net.offsets[2 * direction] :]
            _diffuse(excess, heads, forward[direction], backward[direction], moved)


@pointwise
def _diffuse(
    tails: Integers, heads: Integers, forward: Integers, backward: Integers, moved: Integers
) -> None:
    """Even out the excess across each edge, as far as its capacities allow.

    Any flow is a valid start. This one cancels specks and leaves most nodes their own roots.
    """
    same = tails.dtype.type  # Numba would widen to 64 bits, and halve the vector width
    for edge in range(len(heads)):
        half = same(same(tails[edge] >> 1) - same(heads[edge] >> 1))
        amount = same(half - same(half >> 2))
        amount = min(max(amount, same(-backward[edge])), same(forward[edge]))
        moved[edge] = amount
        forward[edge] -= amount
        backward[edge] += amount
    for edge in range(len(heads)):
        tails[edge] -= moved[edge]
    for edge in range(len(heads)):
        heads[edge] += moved[edge]


@kernel
def carry(net: Lattice, excess: Integers, forward: Integers, backward: Integers) -> None:
    """Pass excess on along each line of the grid and back, as far as the capacities allow.

    Where deficits prevail, as for most labels of a move, this leaves hardly any.
    """
    same = excess.dtype.type
    for direction in range(len(forward)):
        heads = excess[net.offsets[2 * direction] :]
        ahead, back = forward[direction], backward[direction]
        for edge in range(len(heads)):
            amount = min(max(same(excess[edge]), same(0)), same(ahead[edge]))
            _send(excess, heads, ahead, back, at(edge), amount)
        for from_end in range(len(heads)):
            last = at(len(heads) - 1 - from_end)
            amount = min(max(same(heads[last]), same(0)), same(back[last]))
            _send(heads, excess, back, ahead, last, amount)


@pointwise
def _send(
    tails: Integers, heads: Integers, along: Integers, against: Integers, edge: np.uint64,
    amount: Any,
) -> None:  # fmt: skip
    along[edge] -= amount
    against[edge] += amount
    tails[edge] -= amount
    heads[edge] += amount


@kernel
def interleave(net: Lattice, start: int, forward: Integers, backward: Integers) -> None:
    width = len(net.steps)
    for direction in range(width // 2):
        out = start * width + 2 * direction
        in_ = out + net.offsets[2 * direction] * width + 1
        for node in range(forward.shape[1]):
            net.residual[at(out + node * width)] = forward[direction, node]
            net.residual[at(in_ + node * width)] = backward[direction, node]
