"""Quadratic energies of binary variables, and the capacities that represent them."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from delineo.energies.cliques import Floats, Numbers
from delineo.runtime.jit import at, kernel, pointwise
from delineo.solvers.discrete.model import ROUNDING

Flags = NDArray[np.bool_]


class Capacities(NamedTuple):
    """A variable is 1 on the source's side. A `crossed` edge leads to its head's negation."""

    terminal: Floats
    forward: Floats
    backward: Floats
    crossed: Flags  # where the pair is not submodular
    floor: float  # the energy is this plus the cut


class Binary(NamedTuple):
    constant: float
    slopes: Floats  # [variable] what 1 costs more than 0
    tails: Numbers
    heads: Numbers
    tables: Floats  # [edge] for 00, 01, 10 and 11, the tail first

    def capacities(self) -> Capacities:
        terminal, crossed = -self.slopes, np.empty(len(self.tails), bool)
        forward, backward = np.empty((2, len(self.tails)))
        added = _split_all(
            self.tails, self.heads, self.tables, terminal, forward, backward, crossed
        )
        floor = self.constant + added - np.maximum(terminal, 0).sum()
        return Capacities(terminal, forward, backward, crossed, float(floor))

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

    def substituted(self, targets: Numbers, flips: Flags) -> "Binary":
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
    return a + d - b - c <= ROUNDING * (abs(a) + abs(b) + abs(c) + abs(d)) < math.inf


@kernel
def _split_all(
    tails: Numbers, heads: Numbers, tables: Floats, terminal: Floats, forward: Floats,
    backward: Floats, crossed: Flags,
) -> float:  # fmt: skip
    constant = 0.0
    for edge in range(len(tails)):
        a, b, c, d = tables[edge, 0], tables[edge, 1], tables[edge, 2], tables[edge, 3]
        crossed[edge] = not is_submodular(a, b, c, d)
        a, b, c, d = (b, a, d, c) if crossed[edge] else (a, b, c, d)
        tail, head, forward[edge], backward[edge] = split(a, b, c, d)
        terminal[at(tails[edge])] -= tail
        terminal[at(heads[edge])] -= -head if crossed[edge] else head
        constant += a + head if crossed[edge] else a
    return constant
