"""NumPy's own format, which holds no geometry."""

from pathlib import Path

import numpy as np

from delineo.core.image import Image
from delineo.io.files import require_room


def read(path: Path) -> Image:
    mapped = np.lib.format.open_memmap(path, "r")  # refuses pickles
    require_room(mapped.shape, mapped.dtype)
    # A fourth axis can only be channels, and there are fewer of those than of slices or columns.
    channel_axis = None if mapped.ndim != 4 else 0 if mapped.shape[0] <= mapped.shape[3] else 3
    return Image(np.array(mapped), channel_axis=channel_axis)


def write(path: Path, image: Image) -> None:
    with path.open("wb") as file:
        np.save(file, image.data)
