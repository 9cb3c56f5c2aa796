"""Loads part of a grid into the network, after a vectorised pass that settles the noise."""

import numpy as np

from delineo.runtime.jit import at, kernel
from delineo.solvers.maxflow.network import Integers, Lattice

_SWEEPS = 8


def load(net: Lattice, start: int, excess: Integers, forward: Integers, backward: Integers) -> None:
    """Store the nodes from `start`, given their capacities as (direction, node) arrays."""
    # With a data term, most flow only crosses a pixel or two. With seeds alone, it is a waste.
    if 2 * np.count_nonzero(excess[::7]) > len(excess) // 7:
        moved = np.empty_like(excess)
        for _ in range(_SWEEPS):
            for direction, step in enumerate(net.steps[::2]):
                if step < len(excess):
                    _diffuse(excess, excess[step:], forward[direction], backward[direction], moved)
    _interleave(net, start, forward, backward)


@kernel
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
def _interleave(net: Lattice, start: int, forward: Integers, backward: Integers) -> None:
    width = len(net.steps)
    for direction in range(width // 2):
        out = start * width + 2 * direction
        in_ = out + net.offsets[2 * direction] * width + 1
        for node in range(forward.shape[1]):
            net.residual[at(out + node * width)] = forward[direction, node]
            net.residual[at(in_ + node * width)] = backward[direction, node]
