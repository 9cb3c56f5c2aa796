"""Bare pixels, whose shape and type the caller gives."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from delineo.core.checks import counting
from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.io.axes import arranged, guessed_axes
from delineo.io.binary import read_array


def read(
    path: Path, shape: Sequence[int] | None = None, dtype: str | None = None, offset: int = 0
) -> Image:
    held = path.stat().st_size
    if shape is None or dtype is None:
        raise InputError(
            f"its {held:,} bytes have no header: give shape (z, y, x) and dtype, "
            "or name its .mhd or .nhdr file"
        )
    sizes = tuple(counting("a size in shape", size) for size in np.ravel(shape).tolist())
    if not isinstance(offset, int | np.integer) or offset < 0:
        raise InputError(f"offset is {offset!r}: give the number of bytes before the first pixel")
    try:
        stored = np.dtype(dtype)
    except TypeError, ValueError, SyntaxError:
        stored = np.dtype(object)
    if stored.kind not in "biuf":
        raise InputError(f"dtype is {dtype!r}: give one such as uint8, float32 or >u2")
    needed = offset + math.prod(sizes) * stored.itemsize
    if needed != held:
        raise InputError(
            f"it holds {held:,} bytes, and shape {sizes} of {stored.name} from offset {offset} "
            f"takes {needed:,}: correct shape, dtype or offset"
        )
    with path.open("rb") as file:
        return arranged(read_array(file, sizes, stored, skip=offset), guessed_axes(sizes))
