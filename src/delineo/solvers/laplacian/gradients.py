"""Flexible conjugate gradients (Notay, 2000), which a K-cycle can precondition."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from delineo.runtime.jit import kernel, pointwise
from delineo.runtime.reporting import record, report
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers.laplacian.networks import Doubles, Floats

# The error can be so many times the preconditioned residual, or the last step.
_PER_HINT, _PER_STEP = 6, 2
_CHUNK = 1 << 17


class System(Protocol):
    def apply(self, values: Floats, out: Doubles) -> None: ...
    def precondition(self, residual: Doubles, out: Floats, scratch: Doubles) -> None: ...


class Vectors(Protocol):
    """Where the vectors are kept, and the arithmetic on them."""

    def put(self, array: Any, /) -> Any: ...
    def get(self, array: Any, /) -> Any: ...
    def zeros(self, size: int, dtype: DTypeLike) -> Any: ...

    def products(self, values: Floats, *others: Doubles) -> Sequence[float]:
        """The dot product of `values` with one or two others, and then their greatest size."""

    def turn(self, share: float, *vectors: Any) -> None: ...
    def advance(self, length: float, *vectors: Any) -> None: ...


def conjugate_gradients(
    system: System,
    residual: Doubles,
    tolerance: float,
    iterations: int,
    vectors: Vectors | None = None,
) -> tuple[Floats, bool]:
    """The solution for the right-hand side `residual`, which is used up, and whether it converged.

    It has once the error is estimated to be within `tolerance` at every node. A norm of the
    residual would overlook whole regions that hang by weak ties.
    """
    vectors = vectors or _InMemory()
    solution, search, hint = (vectors.zeros(len(residual), np.float32) for _ in range(3))
    image, scratch = (vectors.zeros(len(residual), np.float64) for _ in range(2))
    residual = vectors.put(residual)
    curvature, moved, converged = 1.0, 0.0, False
    for _ in range(iterations):
        system.precondition(residual, hint, scratch)
        overlap, size = vectors.products(hint, image)
        error = max(_PER_HINT * size, _PER_STEP * moved)
        record("Estimated error of a probability", error)
        if converged := error <= tolerance:
            break
        report(f"Solving: the error is about {error:.0e}")
        vectors.turn(-overlap / curvature, search, hint)
        system.apply(search, image)
        curvature, slope, reach = vectors.products(search, image, residual)
        if not curvature > 0:
            converged = _PER_HINT * size <= tolerance
            break
        vectors.advance(slope / curvature, search, image, solution, residual)
        moved = abs(slope / curvature) * reach
    return vectors.get(solution), converged


class _InMemory:
    def put(self, array: Any) -> Any:
        return array

    get = put

    def zeros(self, size: int, dtype: DTypeLike) -> Any:
        return np.zeros(size, dtype)

    def products(self, values: Floats, *others: Doubles) -> Sequence[float]:
        def of_piece(own: Floats, *others: Doubles) -> list[float]:
            return [*(_dot(own, other) for other in others), _largest(own)]

        found = np.array(_in_pieces(of_piece, values, *others))
        return *found[:, :-1].sum(axis=0).tolist(), float(found[:, -1].max())

    def turn(self, share: float, *vectors: Any) -> None:
        _in_pieces(functools.partial(_turn, share), *vectors)

    def advance(self, length: float, *vectors: Any) -> None:
        _in_pieces(functools.partial(_advance, length), *vectors)


def _in_pieces(work: Callable[..., Any], *arrays: NDArray[Any]) -> list[Any]:
    pieces = spans(0, len(arrays[0]), _CHUNK)
    return parallel_map(lambda span: work(*(each[slice(*span)] for each in arrays)), pieces)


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


@pointwise
def turn_at(node: int, share: float, search: Floats, hint: Floats) -> None:
    search[node] = hint[node] + share * search[node]


@pointwise
def advance_at(
    node: int, length: float, search: Floats, image: Doubles, solution: Floats, residual: Doubles
) -> None:
    solution[node] += length * search[node]
    residual[node] -= length * image[node]


@kernel
def _turn(share: float, search: Floats, hint: Floats) -> None:
    for node in range(len(search)):
        turn_at(node, share, search, hint)


@kernel
def _advance(
    length: float, search: Floats, image: Doubles, solution: Floats, residual: Doubles
) -> None:
    for node in range(len(search)):
        advance_at(node, length, search, image, solution, residual)
