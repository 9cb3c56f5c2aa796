"""Checks of the arrays in a model's file. Kernels test no bounds, so they must be right."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.io.files import DAMAGED

Arrays = Mapping[str, NDArray[Any]]


def checked_array(
    arrays: Arrays,
    name: str,
    dtype: type,
    shape: tuple[int | None, ...],
    low: float = -np.inf,
    high: float = np.inf,
) -> NDArray[Any]:
    """A copy, with finite values from `low` to `high`. None in `shape` is any size but 0."""
    array = np.asarray(arrays.get(name, ()))
    sizes = itertools.zip_longest(array.shape, shape, fillvalue=0)
    if array.dtype.type is not dtype or not all(own and size in (own, None) for own, size in sizes):
        raise InputError(f"its array {name} is missing or does not fit the others: {DAMAGED}")
    if not (np.isfinite(array).all() and low <= array.min() and array.max() <= high):
        raise InputError(f"its array {name} runs from {array.min()} to {array.max()}: {DAMAGED}")
    return np.array(array, dtype, order="C")
