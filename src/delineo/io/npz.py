"""NumPy's archive of arrays, in which nnU-Net saves its probabilities."""

import zipfile
from pathlib import Path

from numpy.lib import format as npy

from delineo.core.checks import require_memory
from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.io.axes import arranged, guessed_axes

_OF_NNUNET = ("probabilities", "softmax")


def read(path: Path, dataset: str | None = None) -> Image:
    with zipfile.ZipFile(path) as file:
        names = [each.removesuffix(".npy") for each in file.namelist() if each.endswith(".npy")]
        likely = [each for each in names if each in _OF_NNUNET] or names
        if (name := likely[0] if dataset is None and len(likely) == 1 else dataset) not in names:
            cause = f"{len(names)} arrays" if dataset is None else f"no array {dataset!r}"
            raise InputError(f"it holds {cause}: give dataset, from {', '.join(names)}")
        require_memory("reading it", file.getinfo(f"{name}.npy").file_size)
        with file.open(f"{name}.npy") as member:
            data = npy.read_array(member, allow_pickle=False)
    return arranged(data.astype(data.dtype.newbyteorder("="), copy=False), guessed_axes(data.shape))
