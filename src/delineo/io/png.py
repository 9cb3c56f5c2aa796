"""PNG. Pillow would copy the pixels and cut 16-bit colour to 8 bits, so imagecodecs decodes."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import PIL.Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from delineo.core.image import Image
from delineo.core.labels import PALETTE_INDICES
from delineo.io.binary import DEFLATE_RATIO
from delineo.io.files import require_room, require_stored
from delineo.io.notes import NOTE_KEY, full_note, with_note
from delineo.io.picture import upright, whole_pixels


def read(path: Path) -> Image:
    metadata: dict[str, Any] = {}
    with PngImageFile(path) as file:
        shape = file.height, file.width
        require_stored(shape, file.height * file.width / 8 / DEFLATE_RATIO, path.stat().st_size)
        require_room((*shape, len(file.getbands())), np.uint16)
        if file.mode == "P":
            metadata[PALETTE_INDICES] = upright(np.asarray(file), file)
            pixels = np.asarray(file.convert("RGBA"))[..., :3]
        elif file.mode == "1":
            pixels = np.asarray(file).astype(np.uint8)
        else:
            pixels = imagecodecs.png_decode(path.read_bytes())
            if len(file.getbands()) > 1:
                metadata["alpha"] = pixels.shape[-1] in (2, 4)
            elif pixels.ndim == 3:  # one grey level is marked as transparent
                pixels = pixels[..., 0]
        pixels, note = upright(pixels, file), file.info.get(NOTE_KEY)
    channel_axis = 2 if pixels.ndim == 3 else None
    return with_note(Image(pixels, channel_axis=channel_axis, metadata=metadata), note)


def write(path: Path, image: Image) -> None:
    pixels = whole_pixels(image, "PNG", 16, (1, 2, 3, 4))
    if pixels.ndim == 3 and pixels.dtype == np.uint16:
        path.write_bytes(imagecodecs.png_encode(pixels))
        return
    text = PngInfo()
    text.add_text(NOTE_KEY, full_note(image))
    PIL.Image.fromarray(pixels).save(path, "PNG", pnginfo=text, compress_level=3)
