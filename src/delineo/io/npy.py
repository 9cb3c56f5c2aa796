"""NumPy's own format, which holds no geometry and does not name its axes."""

from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.io.axes import arranged, guessed_axes
from delineo.io.binary import read_array


def read(path: Path) -> Image:
    with path.open("rb") as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if dtype.hasobject:
            raise InputError("it holds pickled objects: save an array of numbers")
        data = read_array(file, shape[::-1] if is_fortran else shape, dtype)
    return arranged(data.T if is_fortran else data, guessed_axes(shape))


def write(path: Path, image: Image) -> None:
    with path.open("wb") as file:
        np.save(file, image.data)
