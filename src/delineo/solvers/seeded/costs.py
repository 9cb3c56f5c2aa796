"""What a step between neighbours costs. Most costs are worked out when needed, to save memory.

All arrays are over the nodes of a `Layout`. A way is an index into its steps.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import at, kernel, specialised
from delineo.runtime.threads import parallel_map, spans

Floats = NDArray[np.float32]
Steps = tuple[int, ...]


class Listed(NamedTuple):
    """From each node to its neighbour in each forward way, and back."""

    values: Floats  # (forward way, node)


class Deviations(NamedTuple):
    """The distance of a node's features from the centre of the owner that steps onto it."""

    values: Floats  # (channel, node)
    factors: Floats  # (owner - 1, channel)
    centres: Floats  # likewise


class _Differences(NamedTuple):
    values: Floats  # (channel, node)
    factors: Floats  # (forward way, channel)
    squared_lengths: Floats


class _GreyDifferences(NamedTuple):
    """The same with one channel, and in tuples, which stay in registers."""

    values: Floats
    factors: tuple[np.float32, ...]
    squared_lengths: tuple[np.float32, ...]


Costs = Listed | Deviations | _Differences | _GreyDifferences


def differences(features: Floats, factors: NDArray[Any], lengths: NDArray[Any]) -> Costs:
    """The hypotenuse of a way's length and the differences of the (channel, node) `features`,
    each times its (forward way, channel) factor.
    """
    squares, factors = np.square(lengths, dtype=np.float32), np.array(factors, np.float32)
    if len(features) == 1:
        return _GreyDifferences(features, tuple(factors[:, 0]), tuple(squares))
    return _Differences(features, factors, squares)


def tabulate(costs: Costs, steps: Steps) -> Floats:
    """The costs as (forward way, node). Those of steps to a wall mean nothing."""
    if isinstance(costs, Listed):
        return costs.values
    size = costs.values.shape[1]
    table = np.zeros((len(steps) // 2, size), np.float32)
    pieces = spans(0, size - max(steps), 1 << 15)
    parallel_map(lambda span: _tabulate(costs, steps, *span, table), pieces)
    return table


def _listed(costs: Listed, way: int, node: int, other: int, owner: int) -> np.float32:
    return costs.values[at(way), at(min(node, other))]


def _deviation(costs: Deviations, way: int, node: int, other: int, owner: int) -> np.float32:
    total, row = np.float32(0), at(owner - 1)
    for channel in range(len(costs.values)):
        gap = costs.values[channel, at(other)] - costs.centres[row, channel]
        total += np.square(gap * costs.factors[row, channel])
    return np.sqrt(total)


def _grey(costs: _GreyDifferences, way: int, node: int, other: int, owner: int) -> np.float32:
    gap = costs.values[0, at(other)] - costs.values[0, at(node)]
    return np.sqrt(costs.squared_lengths[way] + np.square(gap * costs.factors[way]))


@specialised(Listed, _listed)
@specialised(Deviations, _deviation)
@specialised(_GreyDifferences, _grey)
def step_cost(costs: Any, way: int, node: int, other: int, owner: int) -> np.float32:
    """From `node` to `other`, which lies the forward `way` from it or the opposite one."""
    total = costs.squared_lengths[at(way)]
    for channel in range(len(costs.values)):
        gap = costs.values[channel, at(other)] - costs.values[channel, at(node)]
        total += np.square(gap * costs.factors[at(way), channel])
    return np.sqrt(total)


@kernel
def _tabulate(costs: Costs, steps: Steps, start: int, stop: int, table: Floats) -> None:
    for way in range(len(table)):
        step = steps[way]
        for node in range(start, stop):
            table[way, at(node)] = step_cost(costs, way, node, node + step, 0)
