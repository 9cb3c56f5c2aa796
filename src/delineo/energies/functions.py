"""Convex functions with a simple proximal map. Each is 0 at its minimum.

The formulas read a function whose arrays are (channel, node), at an index as in `runtime.lanes`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import pointwise, specialised
from delineo.runtime.lanes import (
    HALF,
    ONE,
    ZERO,
    Index,
    Value,
    at_least,
    at_most,
    in_any,
    item,
    or_zero,
    where,
)


class Linear(NamedTuple):
    """`cost` times x, less the least that this can be, for x from `low` to `high`.

    An infinite cost holds x at one end.
    """

    cost: Any
    low: Any = 0.0
    high: Any = 1.0


class Simplex(NamedTuple):
    """`cost` times x, less the least that this can be, for shares that add up to 1 over axis 0.

    An infinite cost forbids a label.
    """

    cost: Any


class Squares(NamedTuple):
    """Half of `weight` times (x - `target`)², for x from `low` to `high`."""

    target: Any
    weight: Any = 1.0
    low: Any = -np.inf
    high: Any = np.inf


class Absolute(NamedTuple):
    """`weight` times |x - `target`|, for x from `low` to `high`."""

    target: Any
    weight: Any = 1.0
    low: Any = -np.inf
    high: Any = np.inf


class Norms(NamedTuple):
    """`weight` times the lengths of vectors, whose `parts` are equal blocks of x."""

    parts: int
    weight: Any = 1.0


Function = Linear | Simplex | Squares | Absolute


@pointwise
def _times(rate: Value, amount: Value) -> Value:
    """For a positive `rate`, and else 0. Nothing at an infinite rate is nothing."""
    return where(amount > ZERO, at_least(rate, ZERO), ZERO) * where(rate > ZERO, amount, ZERO)


@pointwise
def _within(f: Any, x: Value) -> Value:
    return at_most(at_least(x, f.low), f.high)


def _linear_value(f: Linear, channel: int, node: Index, x: Value) -> Value:
    cost = f.cost[channel][node]
    return _times(abs(cost), where(cost > ZERO, x - f.low, f.high - x))


def _simplex_value(f: Simplex, channel: int, node: Index, x: Value) -> Value:
    return _times(f.cost[channel][node], x)


def _absolute_value(f: Absolute, channel: int, node: Index, x: Value) -> Value:
    return item(f.weight, node) * abs(x - f.target[channel][node])


@specialised(Linear, _linear_value)
@specialised(Simplex, _simplex_value)
@specialised(Absolute, _absolute_value)
def value(f: Any, channel: int, node: Index, x: Value) -> Value:
    """For an `x` within the function's domain."""
    miss = x - f.target[channel][node]
    return HALF * item(f.weight, node) * miss * miss


def _linear_prox(f: Linear, channel: int, node: Index, x: Value, step: Value) -> Value:
    return _within(f, x - step * f.cost[channel][node])


def _simplex_prox(f: Simplex, channel: int, node: Index, x: Value, step: Value) -> Value:
    return x - step * f.cost[channel][node]


def _absolute_prox(f: Absolute, channel: int, node: Index, x: Value, step: Value) -> Value:
    reach = step * item(f.weight, node)
    drawn = at_least(at_most(f.target[channel][node], x + reach), x - reach)
    return _within(f, where(x == x, drawn, x))


@specialised(Linear, _linear_prox)
@specialised(Simplex, _simplex_prox)
@specialised(Absolute, _absolute_prox)
def prox(f: Any, channel: int, node: Index, x: Value, step: Value) -> Value:
    """What minimises `step` times f, plus half the squared distance to `x`. NaN stays NaN.

    A `Simplex` then needs `project`.
    """
    target = f.target[channel][node]
    return _within(f, target + (x - target) / (ONE + step * item(f.weight, node)))


@pointwise
def project(values: NDArray[Any], node: Index) -> None:
    """Onto the simplex over the channels, by Newton's method on the level to take off them."""
    top = values[0][node]
    for channel in range(1, len(values)):
        top = at_least(top, values[channel][node])
    level = -ONE
    while True:
        above = excess = ZERO
        for channel in range(len(values)):
            below_top = values[channel][node] - top
            above += where(below_top > level, ONE, ZERO)
            excess += where(below_top > level, below_top, ZERO)
        higher = (excess - ONE) / above
        if not in_any(higher > level):
            break
        level = at_least(level, higher)
    for channel in range(len(values)):
        values[channel][node] = at_least(values[channel][node] - top - level, ZERO)


def _linear_conjugate(f: Linear, channel: int, node: Index, y: Value) -> Value:
    cost = f.cost[channel][node]
    cheapest, room = where(cost > ZERO, f.low, f.high), f.high - f.low
    return y * cheapest + _times(where(cost > ZERO, y - cost, cost - y), room)


def _simplex_conjugate(f: Simplex, channel: int, node: Index, y: Value) -> Value:
    return y - f.cost[channel][node]


def _absolute_conjugate(f: Absolute, channel: int, node: Index, y: Value) -> Value:
    end, target = where(y > ZERO, f.high, f.low), _within(f, f.target[channel][node])
    inner = y * target - value(f, channel, node, target)
    return inner + _times(abs(y) - item(f.weight, node), abs(end - target))


@specialised(Linear, _linear_conjugate)
@specialised(Simplex, _simplex_conjugate)
@specialised(Absolute, _absolute_conjugate)
def conjugate(f: Any, channel: int, node: Index, y: Value) -> Value:
    """One channel's part of the greatest y x - f(x). `combined` makes the whole of the parts."""
    best = _within(f, f.target[channel][node] + or_zero(y / item(f.weight, node)))
    return y * best - value(f, channel, node, best)


def _greater(f: Simplex, first: Value, second: Value) -> Value:
    return at_least(first, second)


@specialised(Simplex, _greater)
def combined(f: Any, first: Value, second: Value) -> Value:
    return first + second
