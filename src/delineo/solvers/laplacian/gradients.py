"""Flexible conjugate gradients (Notay, 2000), which a K-cycle can precondition."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import kernel
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers.laplacian.networks import Doubles, Floats

# The error can be so many times the preconditioned residual, or the last step.
_PER_HINT, _PER_STEP = 6, 2
_CHUNK = 1 << 17


class System(Protocol):
    def apply(self, values: Floats, out: Doubles) -> None: ...
    def precondition(self, residual: Doubles, out: Floats, scratch: Doubles) -> None: ...


def conjugate_gradients(
    system: System, residual: Doubles, tolerance: float, iterations: int
) -> tuple[Floats, bool]:
    """The solution for the right-hand side `residual`, which is used up, and whether it converged.

    It has once the error is estimated to be within `tolerance` at every node. A norm of the
    residual would overlook whole regions that hang by weak ties.
    """
    solution, search, hint = (np.zeros(len(residual), np.float32) for _ in range(3))
    image, scratch = np.zeros((2, len(residual)))
    pieces = [slice(*span) for span in spans(0, len(residual), _CHUNK)]

    def each(work: Callable[..., Any], *arrays: NDArray[Any]) -> NDArray[np.float64]:
        return np.array(parallel_map(lambda part: work(*(a[part] for a in arrays)), pieces))

    curvature, moved = 1.0, 0.0
    for _ in range(iterations):
        system.precondition(residual, hint, scratch)
        overlaps, sizes = each(lambda z, q: (_dot(z, q), _largest(z)), hint, image).T
        error = max(_PER_HINT * float(sizes.max()), _PER_STEP * moved)
        if error <= tolerance:
            return solution, True
        report(f"Solving: the error is about {error:.0e}")
        each(functools.partial(_turn, -overlaps.sum() / curvature), search, hint)
        system.apply(search, image)
        dots = each(lambda p, q, r: (_dot(p, q), _dot(p, r), _largest(p)), search, image, residual)
        if not (curvature := dots[:, 0].sum()) > 0:
            return solution, bool(_PER_HINT * sizes.max() <= tolerance)
        length = dots[:, 1].sum() / curvature
        each(functools.partial(_advance, length), search, image, solution, residual)
        moved = abs(length) * dots[:, 2].max()
    return solution, False


def _largest(values: Floats) -> float:
    return max(float(values.max()), -float(values.min()))


@kernel
def _dot(first: Floats, second: Doubles) -> float:
    """In four running sums, since each addition must wait for the last."""
    a = b = c = d = 0.0
    for four in range(len(first) // 4):
        a += first[4 * four] * second[4 * four]
        b += first[4 * four + 1] * second[4 * four + 1]
        c += first[4 * four + 2] * second[4 * four + 2]
        d += first[4 * four + 3] * second[4 * four + 3]
    for index in range(len(first) & ~3, len(first)):
        a += first[index] * second[index]
    return a + b + c + d


@kernel
def _turn(share: float, search: Floats, hint: Floats) -> None:
    for node in range(len(search)):
        search[node] = hint[node] + share * search[node]


@kernel
def _advance(
    length: float, search: Floats, image: Doubles, solution: Floats, residual: Doubles
) -> None:
    for node in range(len(search)):
        solution[node] += length * search[node]
        residual[node] -= length * image[node]
