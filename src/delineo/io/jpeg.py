"""JPEG, which is for photographs: it alters values and holds no geometry."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
from PIL.JpegImagePlugin import JpegImageFile

from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.io.files import DAMAGED, require_room, require_stored
from delineo.io.picture import upright, whole_pixels

_END_OF_IMAGE = b"\xff\xd9"
_MOST_PIXELS_A_BYTE = 512  # a block of 64 takes at least one bit


def read(path: Path) -> Image:
    content = path.read_bytes()
    stream = io.BytesIO(content)
    with JpegImageFile(stream) as file:
        shape = file.height, file.width
        # The decoder would paint what is missing grey. The stream now stands at the first scan.
        if content.rfind(_END_OF_IMAGE) < stream.tell():
            raise InputError(f"it ends within its pixels: {DAMAGED}")
        require_stored(shape, file.height * file.width / _MOST_PIXELS_A_BYTE, len(content))
        require_room((*shape, len(file.getbands())), np.uint8)
        if file.mode == "CMYK":
            pixels = np.asarray(file.convert("RGB"))
        else:  # Pillow would hold the pixels three times over
            pixels = imagecodecs.jpeg8_decode(content)
        pixels = upright(pixels, file)
    return Image(pixels, channel_axis=2 if pixels.ndim == 3 else None)


def write(path: Path, image: Image) -> None:
    PIL.Image.fromarray(whole_pixels(image, "JPEG", 8, (1, 3))).save(path, "JPEG", quality=95)
