"""Capacities as whole numbers of one unit, in the narrowest type that holds them.

Integer arithmetic never rounds, so the cut does not depend on the order of the work, on the
number of threads, or on whether the graph was solved before.
"""

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.runtime.jit import at, kernel, wide
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers.maxflow.network import Integers

_HEADROOM_BITS = 6  # how far above the flow float edges are clipped
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Survey:
    """What the choice of units needs to know about some capacities."""

    largest: float = 0  # finite, and by size
    infinite: bool = False
    whole: bool = True

    def __or__(self, other: Self) -> Survey:
        return Survey(
            max(self.largest, other.largest),
            self.infinite or other.infinite,
            self.whole and other.whole,
        )


def survey(name: str, values: NDArray[Any], *, signed: bool = False) -> Survey:
    """Check capacities and sum them up."""
    if not values.size:
        return Survey()
    if values.size > _CHUNK and len(values) > 1:
        rows = spans(0, len(values), len(values) * _CHUNK // values.size)
        parts = parallel_map(lambda span: survey(name, values[slice(*span)], signed=signed), rows)
        return functools.reduce(operator.or_, parts)
    low, high = values.min().item(), values.max().item()
    if math.isnan(low):
        raise InputError(f"{name} holds NaN: give a number for every capacity")
    if low < 0 and not signed:
        raise InputError(
            f"{name} holds {low}: a minimum cut needs edge capacities of 0 or more, "
            "so move negative costs into the terminal capacities"
        )
    largest = max(high, -low)
    infinite = math.isinf(largest)
    if infinite:
        largest = np.abs(values).max(where=np.isfinite(values), initial=0).item()
    whole = values.dtype.kind != "f" or np.array_equal(values, np.floor(values))
    return Survey(largest, infinite, whole)


@dataclass(frozen=True)
class Units:
    """One unit is 2 ** `exponent`. Edges above `ceiling` units are clipped to it."""

    exponent: int
    ceiling: int
    edge_type: type[np.signedinteger[Any]]
    node_type: type[np.signedinteger[Any]]

    def of_edges(self, values: NDArray[Any]) -> Integers:
        return self._count(values, self.ceiling).astype(self.edge_type, copy=False)

    def of_terminals(self, values: NDArray[Any]) -> Integers:
        # A terminal that outweighs all of its node's edges is never cut, so clipping is free.
        limit = 1 << np.iinfo(self.node_type).bits - 2
        return self._count(values, limit).astype(self.node_type, copy=False)

    def _count(self, values: NDArray[Any], limit: int) -> NDArray[Any]:
        """Rounds away from zero, so that no capacity vanishes."""
        if values.dtype.kind != "f" and self.exponent == 0:
            if values.dtype.kind == "b" or np.iinfo(values.dtype).max <= limit:
                return values
            return np.clip(values, -limit if values.dtype.kind == "i" else 0, limit)
        size = np.abs(values, dtype=np.float64)
        half = self.exponent // 2  # 2 ** exponent itself may not be a float
        with np.errstate(over="ignore", under="ignore"):
            size *= 2.0**-half
            size *= 2.0 ** (half - self.exponent)
        np.clip(np.ceil(size, out=size), 1, limit, out=size)
        size *= np.sign(values, dtype=np.float64)
        return size


@dataclass(frozen=True)
class Capacities:
    """A summary of all of a graph's capacities, from which its units follow."""

    terminals: Survey
    edges: Survey
    integer: bool  # whether every array has an integer dtype
    degree: int
    count: int

    def units(self, flow: float | None) -> Units:
        """The units in which to solve, given the flow if it has been found before."""
        degree_bits = max(self.degree - 1, 1).bit_length()
        wide_ceiling = 1 << 61 - degree_bits
        if self.terminals.whole and self.edges.whole and not self.edges.infinite:
            ceiling = (1 << 29 - degree_bits) if degree_bits < 29 else 0
            if self.edges.largest <= min(ceiling, 2**14 - 1):
                return Units(0, 2**14 - 1, np.int16, np.int32)
            if self.edges.largest <= ceiling:
                return Units(0, ceiling, np.int32, np.int32)
            if self.edges.largest <= wide_ceiling or self.integer:
                return Units(0, wide_ceiling, np.int64, np.int64)
        top = self._finite_bits() + 1 if self.edges.infinite else _bits(self.edges.largest)
        if flow:  # an edge far above the flow is never cut, and would only waste precision
            top = min(top, _bits(flow) + _HEADROOM_BITS)
        top += top % 2  # so that small edits seldom change the unit
        return Units(top - (61 - degree_bits), wide_ceiling, np.int64, np.int64)

    def flow(self, count: int, units: Units) -> float:
        """The value of `count` units of flow, unless the graph has none that we can give."""
        if self.integer:
            if count >= 2**63 or self.edges.largest > units.ceiling <= count:
                raise InputError(
                    "the flow is beyond what 64-bit integers can solve exactly: "
                    "scale the capacities down, or give them as floats"
                )
            return count
        bits = count.bit_length() + units.exponent
        if count and (bits > 1024 or (self.edges.infinite and bits > self._finite_bits() + 1)):
            raise InputError(
                "no cut is finite, as infinite capacities join the source to the sink: "
                "make one of them finite"
            )
        return math.ldexp(count, units.exponent)

    def _finite_bits(self) -> int:
        """All finite capacities add up to less than 2 to this power."""
        return _bits(max(self.edges.largest, self.terminals.largest)) + self.count.bit_length()


def _bits(value: float) -> int:
    return math.frexp(value)[1]


def positive_sum(values: Integers) -> int:
    """The exact sum of the positive values, of which there may be up to 2 ** 31."""
    high, low = _positive_halves(values)
    return (int(high) << 32) + int(low)


@kernel
def _positive_halves(values: Integers) -> tuple[int, int]:
    high, low = 0, 0
    for index in range(len(values)):
        value = max(wide(values[at(index)]), 0)
        high += value >> 32
        low += value & 0xFFFFFFFF
    return high, low
