"""f(x) plus any number of g(Kx), for any linear K."""

import math
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from delineo.core.checks import broadcast, counting, real_array
from delineo.core.errors import InputError
from delineo.core.geometry import checked_spacing
from delineo.energies import functions
from delineo.energies.functions import Function, Norms, Simplex
from delineo.energies.packing import packed, packed_weights

Vector = NDArray[np.float64]

_ALL = slice(None)
_SLACK = 1e-9  # for rounding


@runtime_checkable
class Proximable(Protocol):
    """A convex function of a flat array."""

    def value(self, x: Vector) -> float: ...

    def prox(self, x: Vector, step: Any) -> Vector:
        """What minimises `step` times the function, plus half the squared distance to `x`."""


class Convex:
    """The sum of f(x) and of g(K x) for each pair in `terms`.

    >>> problem = Convex(functions.Squares([0, 0, 4]), [(Norms(1, 3), gradient_matrix((3,)))])
    >>> problem.energy([0, 1, 4])
    12.5

    Parameters
    ----------
    f
        `Linear`, `Simplex`, `Squares` or `Absolute`, whose array gives x its shape; or an object
        with `value(x)`, `prox(x, step)` and, for a bound, `conjugate(y)`, on flat arrays.
    terms
        Each g is one of those or `Norms`, and needs no conjugate. Each K is an array, a sparse one
        or a SciPy `LinearOperator`, and acts on the flattened x.
    """

    def __init__(self, f: Any, terms: Sequence[tuple[Any, Any]]) -> None:
        if not terms or not all(type(each) in (tuple, list) and len(each) == 2 for each in terms):
            raise InputError("terms is not a list of pairs: give [(g, K)]")
        if any(isinstance(matrix, Function | Norms) for _, matrix in terms):
            raise InputError("terms has a function in the place of K: give [(g, K)]")
        self.operators = [_operator(matrix) for _, matrix in terms]
        sizes = sorted({each.shape[1] for each in self.operators})
        if len(sizes) > 1:
            raise InputError(f"the operators take {sizes} numbers: give them all the size of x")
        self.f = _proximable("f", f, sizes[0])
        pairs = zip(terms, self.operators, strict=True)
        self.gs = [_proximable("g", g, matrix.shape[0]) for (g, _), matrix in pairs]
        has_shape = isinstance(f, Function) and np.size(f[0]) == sizes[0]
        self.shape = np.shape(f[0]) if has_shape else (sizes[0],)

    def energy(self, x: ArrayLike) -> float:
        """Infinite outside the functions' domains."""
        flat = broadcast("x", x, self.shape).astype(np.float64).ravel()
        pairs = zip(self.gs, self.operators, strict=True)
        return self.f.value(flat) + sum(g.value(matrix @ flat) for g, matrix in pairs)


def gradient_matrix(shape: Sequence[int], spacing: ArrayLike = 1) -> sparse.csr_array:
    """The gradient of `TotalVariation`, as a block of rows for each axis."""
    steps = checked_spacing(spacing, len(shape))
    blocks = []
    for axis, (size, step) in enumerate(zip(shape, steps, strict=True)):
        slopes = sparse.eye_array(size, k=1) - sparse.diags_array(np.append(np.ones(size - 1), 0))
        before, after = (sparse.eye_array(math.prod(s)) for s in (shape[:axis], shape[axis + 1 :]))
        blocks.append(sparse.kron(sparse.kron(before, slopes / step, "csr"), after, "csr"))
    return sparse.csr_array(sparse.vstack(blocks))


def _operator(given: Any) -> Any:
    if hasattr(given, "matvec"):
        operator = aslinearoperator(given)
        try:
            operator.rmatvec(np.zeros(operator.shape[0]))
        except NotImplementedError:
            raise InputError("K has no adjoint: give the LinearOperator an rmatvec") from None
        return operator
    matrix = sparse.csr_array(given) if hasattr(given, "tocsr") else real_array("K", given)
    if matrix.ndim != 2 or not np.isfinite(matrix.sum()):
        raise InputError(f"K has shape {matrix.shape}: give a matrix of finite numbers")
    return matrix.astype(np.float64, copy=False)


def _proximable(name: str, f: Any, size: int) -> Proximable:
    if isinstance(f, Function):
        return BuiltIn(f, size)
    if isinstance(f, Norms):
        return _Lengths(f, size)
    if not isinstance(f, Proximable):
        raise InputError(f"{name} is a {type(f).__name__}: give a function with value and prox")
    return f


class Grouped:
    """Its x is `parts` equal blocks. A step may vary within a block, alike in each."""

    parts: int


class BuiltIn(Grouped):
    """The kernels' formulas, on whole arrays of doubles."""

    def __init__(self, f: Function, size: int) -> None:
        data = real_array(f._fields[0], f[0])
        if data.size != size and (data.size != 1 or isinstance(f, Simplex)):
            raise InputError(f"{f._fields[0]} has {data.size:,} numbers: K needs {size:,}")
        self.parts = len(data) if isinstance(f, Simplex) else 1
        shape = data.shape if data.size == size else (size,)
        flat = _flat(np.broadcast_to(data, shape)).reshape(self.parts, -1)
        self._f = packed(f, flat, shape, _flat)

    def value(self, x: Vector) -> float:
        f, rows = self._f, x.reshape(self.parts, -1)
        low, high = (0, 1) if isinstance(f, Simplex) else (f.low, f.high)
        if x.min() < low - _SLACK or x.max() > high + _SLACK:
            return math.inf
        if isinstance(f, Simplex) and not np.allclose(rows.sum(axis=0), 1):
            return math.inf
        return float(np.sum(self._each(functions.value, x)))

    def prox(self, x: Vector, step: Any) -> Vector:
        own = step[: len(x) // self.parts] if np.ndim(step) else step
        rows = np.array(self._each(functions.prox, x, own))
        if isinstance(self._f, Simplex):
            functions.project(rows, _ALL)
        return rows.ravel()

    def conjugate(self, y: Vector) -> float:
        with np.errstate(all="ignore"):
            best = float(np.max(self._each(functions.conjugate, y), axis=0).sum())
        return math.inf if math.isnan(best) else best

    def _each(self, formula: Any, x: Vector, *rest: Any) -> list[Vector]:
        rows = enumerate(x.reshape(self.parts, -1))
        return [formula(self._f, channel, _ALL, row, *rest) for channel, row in rows]


class _Lengths(Grouped):
    def __init__(self, f: Norms, size: int) -> None:
        self.parts = counting("parts", f.parts)
        if size % self.parts:
            raise InputError(f"parts is {f.parts}: give a divisor of the {size:,} rows of K")
        given = real_array("weight", f.weight).ravel()
        self._weights = packed_weights("weight", given, (size // self.parts,), _flat, np.float64)

    def value(self, x: Vector) -> float:
        return float((self._weights * self._lengths(x)).sum())

    def prox(self, x: Vector, step: Any) -> Vector:
        lengths = self._lengths(x)
        left = lengths - self._weights * (step[: len(lengths)] if np.ndim(step) else step)
        kept = np.divide(left, lengths, out=np.zeros_like(left), where=left > 0)
        return (x.reshape(self.parts, -1) * kept).ravel()

    def _lengths(self, x: Vector) -> Vector:
        rows = x.reshape(self.parts, -1)
        return np.sqrt(np.einsum("ij,ij->j", rows, rows))


def _flat(values: NDArray[Any]) -> Vector:
    return values.astype(np.float64).ravel()
