"""Quadratic energies of binary variables, and the capacities that represent them."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from delineo.energies.cliques import Floats, Numbers
from delineo.runtime.jit import at, kernel, pointwise

Flags = NDArray[np.bool_]

_LAST_DIGITS = 2.0**-51


class Capacities(NamedTuple):
    """A variable is 1 on the source's side, where it costs minus its `terminal`."""

    constant: float
    terminal: Floats
    tails: Numbers
    heads: Numbers  # doubled, and odd if the edge leads to the negation as it is not submodular
    forward: Floats
    backward: Floats

    @property
    def floor(self) -> float:
        """The energy is this plus the cut."""
        return self.constant - float(np.maximum(self.terminal, 0).sum())


class Binary(NamedTuple):
    constant: float
    slopes: Floats  # [variable] what 1 costs more than 0
    tails: Numbers
    heads: Numbers
    tables: Floats  # [edge] for 00, 01, 10 and 11, the tail first

    def capacities(self) -> Capacities:
        forward, backward = np.empty((2, len(self.tails)))
        parts = Capacities(0.0, -self.slopes, self.tails.copy(), 2 * self.heads, forward, backward)
        return parts._replace(constant=self.constant + _split_all(self.tables, parts))

    def merged(self) -> Self:
        """With one edge for each pair of variables."""
        is_turned = self.tails > self.heads
        low, high = np.minimum(self.tails, self.heads), np.maximum(self.tails, self.heads)
        keys = low.astype(np.int64) * len(self.slopes) + high
        _, first, owners = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) == len(keys):
            return self
        tables = np.where(is_turned[:, np.newaxis], self.tables[:, [0, 2, 1, 3]], self.tables)
        sums = np.stack([np.bincount(owners, each) for each in tables.T], axis=1, dtype=np.float64)
        return self._replace(tails=low[first], heads=high[first], tables=sums)

    def substituted(self, targets: Numbers, flips: Flags) -> Binary:
        """Each variable becomes a new one, or 0 if its target is -1, negated if it `flips`."""
        count = int(targets.max()) + 1
        order = np.arange(4) ^ (2 * flips[self.tails] + flips[self.heads])[:, np.newaxis]
        tables = np.take_along_axis(self.tables, order, axis=1)
        tails, heads = targets[self.tails], targets[self.heads]
        is_kept = (tails >= 0) & (heads >= 0) & (tails != heads)
        lone, entries = np.maximum(tails, heads), 2 * (tails >= 0) + (heads >= 0)
        rises = tables[np.arange(len(tables)), entries] - tables[:, 0]
        slopes = np.zeros(count + 1)
        slopes += np.bincount(targets + 1, np.where(flips, -self.slopes, self.slopes), count + 1)
        slopes += np.bincount(lone + 1, rises * ~is_kept, count + 1)
        constant = self.constant + self.slopes[flips].sum() + tables[~is_kept, 0].sum()
        return Binary(
            constant, slopes[1:], tails[is_kept], heads[is_kept], tables[is_kept]
        ).merged()


@pointwise
def split(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    """A submodular table as a, slopes for the tail and the head, and capacities each way."""
    # The evenest split that is exact. Whole numbers stay whole, and huge ones stay on the edge.
    tail = min(max(np.trunc((d - a) / 2), d - b), c - a)
    return tail, d - a - tail, c - a - tail, max(tail - (d - b), 0.0)


@pointwise
def is_submodular(a: float, b: float, c: float, d: float) -> bool:
    return a + d - b - c <= _LAST_DIGITS * (abs(a) + abs(b) + abs(c) + abs(d)) < math.inf


@kernel
def _split_all(tables: Floats, parts: Capacities) -> float:
    constant = 0.0
    for edge in range(len(tables)):
        a, b, c, d = tables[edge, 0], tables[edge, 1], tables[edge, 2], tables[edge, 3]
        is_crossed = not is_submodular(a, b, c, d)
        a, b, c, d = (b, a, d, c) if is_crossed else (a, b, c, d)
        tail, head, parts.forward[edge], parts.backward[edge] = split(a, b, c, d)
        parts.heads[edge] += is_crossed
        parts.terminal[at(parts.tails[edge])] -= tail
        parts.terminal[at(parts.heads[edge] >> 1)] -= head * (1 - 2 * is_crossed)
        constant += a + head * is_crossed
    return constant
