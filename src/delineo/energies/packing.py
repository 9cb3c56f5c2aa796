"""Checks a function's arguments, and lays them out as its formulas read them."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import broadcast, real_array
from delineo.core.errors import InputError
from delineo.energies.functions import Function, Linear, Simplex

#: Makes a new (..., node) array of (..., *shape) values.
Spread = Callable[[NDArray[Any]], NDArray[Any]]

_LARGEST = 1e15  # beyond which squares would overflow a float32


def packed(
    f: Function, data: NDArray[Any], shape: tuple[int, ...], spread: Spread, less: float = 0
) -> Any:
    """`data` is the function's first array, `less` a number, as (channel, node). It is changed."""
    name, dtype = f._fields[0], data.dtype.type
    least, most = float(data.min()), float(data.max())
    if math.isnan(least):
        raise InputError(f"{name} holds NaN: give numbers, or mask those pixels")
    if isinstance(f, Simplex):
        cheapest = data.min(axis=0)
        if not np.isfinite(cheapest).all():
            raise InputError(
                "cost leaves a pixel no label: give it a finite cost, and none of -inf"
            )
        data -= cheapest
        return Simplex(data)
    ends = f.low, f.high
    if not all(isinstance(each, numbers.Real) for each in ends) or not f.low < f.high:
        raise InputError(f"low and high are {f.low!r} and {f.high!r}: give two rising numbers")
    if isinstance(f, Linear):
        if not np.isfinite(ends).all():
            raise InputError(f"low and high are {f.low} and {f.high}: give Linear finite ones")
        return Linear(data, *map(dtype, ends))
    if max(-least, most) > _LARGEST:
        raise InputError(f"target runs from {least:g} to {most:g}: give numbers within ±1e15")
    weight = packed_weights("weight", f.weight, shape, spread, dtype)
    return type(f)(data, weight, dtype(f.low - less), dtype(f.high - less))


def packed_weights(
    name: str, weights: ArrayLike, shape: tuple[int, ...], spread: Spread, dtype: type
) -> Any:
    """One number stays one."""
    given = real_array(name, weights)
    whole = broadcast(name, given, shape)
    if not 0 <= given.min() <= given.max() <= np.float64(_LARGEST):
        raise InputError(f"{name} runs from {given.min()} to {given.max()}: give 0 to 1e15")
    return dtype(given.flat[0]) if given.size == 1 else spread(whole)
