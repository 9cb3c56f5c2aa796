"""Siemens mosaics, which tile one picture with the slices of a volume."""

import math
import struct
from collections.abc import Iterator

import numpy as np

from delineo.core.errors import InputError
from delineo.core.geometry import Floats
from delineo.io.dicom.attributes import value
from delineo.io.dicom.file import File, damaged

Tile = tuple[slice, slice]

_CSA_ENTRY = 84  # bytes of name and type before an entry's items


def tiles(file: File, corner: Floats, plane: Floats) -> Iterator[tuple[Tile, Floats]]:
    """Each slice's tile and position. `plane` has the steps down a column and along a row."""
    try:
        csa = file.header.get_private_item(0x29, 0x10, "SIEMENS CSA HEADER").value
        count = int(_csa_numbers(csa, b"NumberOfImagesInMosaic", 1)[0])
        normal = np.array(_csa_numbers(csa, b"SliceNormalVector", 3))
        step = abs(value(file.header, "SpacingBetweenSlices") or file.header.SliceThickness)
    except AttributeError, KeyError, TypeError, ValueError, struct.error:
        raise InputError(
            "it is a mosaic without the Siemens header that places its slices: "
            "export it again, keeping private attributes"
        ) from None
    side = math.isqrt(max(count - 1, 0)) + 1
    if count < 1 or any(size % side for size in file.shape):
        raise damaged(file.path, f"its mosaic does not divide into {count} slices")
    rows, columns = (size // side for size in file.shape)
    # The corner is that of a picture as large as the mosaic, centred on the first slice.
    first = corner + (np.subtract(file.shape, (rows, columns)) / 2) @ plane
    for index in range(count):
        row, column = divmod(index, side)
        tile = slice(row * rows, (row + 1) * rows), slice(column * columns, (column + 1) * columns)
        yield tile, first + index * step * normal


def _csa_numbers(csa: bytes, name: bytes, count: int) -> list[float]:
    at, numbers = csa.index(name + b"\0") + _CSA_ENTRY, []
    for _ in range(count):
        (length,) = struct.unpack_from("<4xI8x", csa, at)
        numbers.append(float(csa[at + 16 : at + 16 + length].partition(b"\0")[0]))
        at += 16 + length + -length % 4
    return numbers
