"""The iterations of a `Checkerboard` on a GPU.

The multigrid's coarse levels hold a few hundredths of the nodes and are swept in order, so they
stay on the CPU. The iterations are then the same on both devices.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from delineo.ops.ordering import grouped
from delineo.runtime.jit import pointwise
from delineo.solvers.laplacian.checkerboard import (
    Board,
    Checkerboard,
    mean_at,
    outflow_at,
    relax_at,
)
from delineo.solvers.laplacian.gradients import advance_at, turn_at
from delineo.solvers.laplacian.networks import Doubles, Floats, Integers

if TYPE_CHECKING:
    from delineo.runtime.cuda import Gpu

#: What it needs on the GPU, for each node of the grid.
BYTES = 48


class OnGpu:
    """Both the `System` and the `Vectors` of `conjugate_gradients`."""

    def __init__(self, system: Checkerboard, gpu: Gpu) -> None:
        self._gpu, self._nodes, step = gpu, system.nodes, system.correction
        self.put, self.get = gpu.put, gpu.get
        self._board, self._inverse, self._factors = gpu.put(
            (system.board, system.inverse, step.factors)
        )
        self._means, self._coarse = self.zeros(len(system.inverse), np.float64), step.coarse
        self._between = _Groups(step.groups, len(step.factors) - 1, gpu)
        self._below = _Groups(step.coarse.groups, step.coarse.count, gpu)

    def zeros(self, size: int, dtype: DTypeLike) -> Any:
        return self._gpu.blank(np.empty(size, dtype))

    def products(self, values: Any, *others: Any) -> tuple[float, ...]:
        dots = self._gpu.sums(_products_at, range(len(values)), values, others[0], others[-1])
        return *dots[: len(others)], self._gpu.largest(values)

    def turn(self, share: float, *vectors: Any) -> None:
        self._gpu.each(turn_at, range(len(vectors[0])), share, *vectors)

    def advance(self, length: float, *vectors: Any) -> None:
        self._gpu.each(advance_at, range(len(vectors[0])), length, *vectors)

    def apply(self, values: Any, out: Any) -> None:
        self._gpu.each(_store_mean, self._nodes, self._board, values, self._means)
        self._gpu.each(_store_outflow, self._nodes, self._board, values, self._means, out)

    def precondition(self, residual: Any, out: Any, scratch: Any) -> None:
        each, nodes = self._gpu.each, self._nodes
        each(relax_at, nodes, self._inverse, residual, False, out)
        self._leave(residual, out, scratch)
        wanted = self._between.restrict(scratch)
        change = self._coarse.solve(self.get(self._below.restrict(wanted)))
        each(_scale, range(len(wanted)), self._factors, wanted)
        self._below.prolong(self.put(change), wanted)
        self._between.prolong(wanted, out)
        self._leave(residual, out, scratch)
        each(relax_at, nodes, self._inverse, scratch, True, out)

    def _leave(self, residual: Any, guess: Any, left: Any) -> None:
        self.apply(guess, left)
        self._gpu.each(_take_from, self._nodes, residual, left)


class _Groups:
    """Each gathers from its members: scattering would need atomic sums, whose order varies."""

    def __init__(self, groups: Integers, count: int, gpu: Gpu) -> None:
        self._gpu, self._count = gpu, count
        self._groups, self._members = gpu.put((groups, grouped(groups, count + 1)))
        self._sums = gpu.blank(np.empty(count + 1))

    def restrict(self, residual: Any) -> Any:
        self._gpu.each(_gather, range(self._count), *self._members, residual, self._sums)
        return self._sums

    def prolong(self, change: Any, guess: Any) -> None:
        self._gpu.each(_add_group, range(len(self._groups)), self._groups, change, guess)


@pointwise
def _products_at(node: int, values: Floats, first: Doubles, second: Doubles) -> tuple[float, float]:
    return values[node] * first[node], values[node] * second[node]


@pointwise
def _store_mean(node: int, board: Board, odd: Floats, means: Doubles) -> None:
    means[node] = mean_at(node, board, odd)


@pointwise
def _store_outflow(node: int, board: Board, odd: Floats, means: Doubles, out: Doubles) -> None:
    out[node] = outflow_at(node, board, odd, means, 0)


@pointwise
def _take_from(node: int, whole: Doubles, part: Doubles) -> None:
    part[node] = whole[node] - part[node]


@pointwise
def _scale(node: int, factors: Doubles, values: Doubles) -> None:
    values[node] *= factors[node]


@pointwise
def _gather(group: int, members: Integers, bounds: Integers, values: Doubles, out: Doubles) -> None:
    total = 0.0
    for member in range(bounds[group], bounds[group + 1]):
        total += values[members[member]]
    out[group] = total


@pointwise
def _add_group(node: int, groups: Integers, change: Doubles, guess: Any) -> None:
    guess[node] += change[groups[node]]
