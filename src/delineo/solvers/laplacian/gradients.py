"""Flexible conjugate gradients (Notay, 2000), which a K-cycle can precondition."""

from typing import Protocol

import numpy as np

from delineo.runtime.jit import kernel
from delineo.runtime.reporting import report
from delineo.solvers.laplacian.networks import Doubles, Floats

_CAUTION = 3  # the preconditioned residual can understate the error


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
    curvature, moved = 1.0, 0.0
    for _ in range(iterations):
        system.precondition(residual, hint, scratch)
        error = _CAUTION * max(float(hint.max()), -float(hint.min()))
        if max(error, moved) <= tolerance:
            return solution, True
        report(f"Solving: the error is about {error:.0e}")
        _turn(search, hint, -_dot(hint, image) / curvature)
        system.apply(search, image)
        curvature = _dot(search, image)
        if not curvature > 0:
            return solution, error <= tolerance
        length = _dot(search, residual) / curvature
        _advance(length, search, image, solution, residual)
        moved = abs(length) * max(float(search.max()), -float(search.min()))
    return solution, False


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
def _turn(search: Floats, hint: Floats, share: float) -> None:
    for node in range(len(search)):
        search[node] = hint[node] + share * search[node]


@kernel
def _advance(
    length: float, search: Floats, image: Doubles, solution: Floats, residual: Doubles
) -> None:
    for node in range(len(search)):
        solution[node] += length * search[node]
        residual[node] -= length * image[node]
