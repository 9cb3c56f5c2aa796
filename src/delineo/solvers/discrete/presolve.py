"""Flow that is found without a search, and the variables that it settles.

On a list of edges this serves a variable and its negation at once, and needs no graph.
"""

import numpy as np
from numpy.typing import NDArray

from delineo.energies.cliques import Floats
from delineo.runtime.jit import at, kernel
from delineo.solvers.discrete.binary import Capacities

Signs = NDArray[np.int8]

_MOST_ROUNDS = 30
_EVENINGS = 8
_EAGERNESS = 0.8  # of the difference between two excesses: overshooting evens them out sooner
_WORTH_A_ROUND = 0.95  # the share of the edges that the last one left


def presolved(parts: Capacities) -> tuple[Signs, Capacities]:
    """1 or -1 for each variable that is 1 or 0 in every minimum cut, and the problem of the rest.

    The given arrays are overwritten.
    """
    signs, outlets = np.zeros(len(parts.terminal), np.int8), np.zeros(2 * len(parts.terminal))
    constant, count = parts.constant, len(parts.tails)
    for _ in range(_MOST_ROUNDS):
        _settle(parts, count, outlets, signs)
        before, (count, added) = count, _drop_settled(parts, count, signs)
        constant += added
        if count >= _WORTH_A_ROUND * before:
            break
    picked = (parts.forward[:count] + parts.backward[:count])[:: 1 + count // 4099]
    is_whole = bool((picked == np.floor(picked)).all())  # then they stay so, and solve faster
    for _ in range(_EVENINGS):
        constant += _even_out(parts, count, is_whole)
    is_left = signs == 0
    numbers = np.cumsum(is_left, dtype=np.int32) - 1
    heads = parts.heads[:count]
    return signs, Capacities(
        constant - float(np.maximum(parts.terminal[~is_left], 0).sum()),
        parts.terminal[is_left],
        numbers.take(parts.tails[:count]),
        2 * numbers.take(heads >> 1) + (heads & 1),
        parts.forward[:count],
        parts.backward[:count],
    )


@kernel
def _even_out(parts: Capacities, count: int, is_whole: bool) -> float:
    """Returns what it adds to the constant."""
    constant, terminal = 0.0, parts.terminal
    for edge in range(count):
        tail, head = at(parts.tails[edge]), at(parts.heads[edge] >> 1)
        is_crossed = float(parts.heads[edge] & 1)
        sign = 1 - 2 * is_crossed
        wish = _EAGERNESS * (terminal[tail] - sign * terminal[head])
        flow = min(
            max(np.trunc(wish) if is_whole else wish, -parts.backward[edge]), parts.forward[edge]
        )
        parts.forward[edge] -= flow
        parts.backward[edge] += flow
        terminal[tail] -= flow
        terminal[head] += sign * flow
        constant -= is_crossed * flow
    return constant


@kernel
def _settle(parts: Capacities, count: int, outlets: Floats, signs: Signs) -> None:
    """A node that has more excess than its arcs can take is on the source's side."""
    for edge in range(count):
        tail, head = 2 * parts.tails[edge], parts.heads[edge]
        outlets[at(tail)] += parts.forward[edge]
        outlets[at(tail + 1)] += parts.backward[edge]
        outlets[at(head)] += parts.backward[edge]
        outlets[at(head ^ 1)] += parts.forward[edge]
    for node in range(len(signs)):
        excess = parts.terminal[node]
        signs[node] = np.int8(excess > outlets[2 * node]) - np.int8(-excess > outlets[2 * node + 1])
        outlets[2 * node] = outlets[2 * node + 1] = 0


@kernel
def _drop_settled(parts: Capacities, count: int, signs: Signs) -> tuple[int, float]:
    """Saturate the edges at settled nodes, and move the others up."""
    kept, constant, terminal = 0, 0.0, parts.terminal
    for edge in range(count):
        tail, head = parts.tails[edge], parts.heads[edge]
        forward, backward, sign = parts.forward[edge], parts.backward[edge], 1 - 2 * (head & 1)
        here, there = signs[at(tail)], sign * signs[at(head >> 1)]
        flow = forward * (here > there) - backward * (here < there)
        terminal[at(tail)] -= flow
        terminal[at(head >> 1)] += sign * flow
        constant -= (head & 1) * flow
        parts.tails[at(kept)], parts.heads[at(kept)] = tail, head
        parts.forward[at(kept)], parts.backward[at(kept)] = forward, backward
        kept += (here == 0) & (there == 0) & (forward + backward > 0)
    return kept, constant
