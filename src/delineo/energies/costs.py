"""Arrays of costs: checked, and added up without loss."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import real_array
from delineo.core.errors import InputError

#: Solvers hold costs as 64-bit floats, which count exactly up to here.
LARGEST_INTEGER = 2**53


def checked(name: str, values: ArrayLike) -> NDArray[Any]:
    """A read-only copy, in one of the few dtypes that kernels are compiled for."""
    array = real_array(name, values)
    least = array.min(initial=0)
    if not least > -math.inf:
        raise InputError(f"{name} holds {least}: give numbers, with +inf for what is forbidden")
    if array.dtype.kind == "f":
        dtype: Any = np.float32 if array.itemsize <= 4 else np.float64
    else:
        if array.itemsize == 8:
            require_exact(name, largest(array))
        dtype = np.int64 if array.itemsize == 8 else np.promote_types(array.dtype, np.int16)
    copy = np.array(array, dtype, order="C")
    copy.flags.writeable = False
    return copy


def require_exact(name: str, size: float) -> None:
    if size > LARGEST_INTEGER:
        raise InputError(
            f"{name} reaches {size:.3g}, beyond the integers that can be solved exactly: "
            "scale the costs down, or give floats, with inf for what is forbidden"
        )


def largest(costs: NDArray[Any]) -> float:
    """The greatest finite magnitude."""
    high = costs.max(initial=0).item()
    if high == math.inf:
        high = costs.max(initial=0, where=costs < math.inf).item()
    return max(high, -costs.min(initial=0).item())


def total(costs: NDArray[Any]) -> float:
    """An exact Python integer for integers."""
    if costs.dtype.kind == "f":
        return float(costs.sum(dtype=np.float64))
    if costs.itemsize < 8:
        return int(costs.sum(dtype=np.int64))
    return (int((costs >> 32).sum()) << 32) + int((costs & 0xFFFFFFFF).sum())
