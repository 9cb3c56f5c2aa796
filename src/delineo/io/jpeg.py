"""JPEG, which is for photographs: it alters values and holds no geometry."""

from pathlib import Path

import numpy as np
import PIL.Image
from PIL.JpegImagePlugin import JpegImageFile

from delineo.core.image import Image
from delineo.io.files import require_room
from delineo.io.picture import upright, whole_pixels


def read(path: Path) -> Image:
    with JpegImageFile(path) as file:
        require_room((*file.size, 4), np.uint8)
        pixels = upright(np.asarray(file if file.mode == "L" else file.convert("RGB")), file)
    return Image(pixels, channel_axis=2 if pixels.ndim == 3 else None)


def write(path: Path, image: Image) -> None:
    PIL.Image.fromarray(whole_pixels(image, "JPEG", 8, (1, 3))).save(path, "JPEG", quality=95)
