"""What PNG and JPEG share."""

from typing import Any

import numpy as np
import PIL.ExifTags
import PIL.Image
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.core.image import Image, squeezed


def upright(pixels: NDArray[Any], file: PIL.Image.Image) -> NDArray[Any]:
    """The pixels as a viewer shows them, given the EXIF orientation."""
    # A PNG's own `getexif` would decode the pixels once more.
    orientation = PIL.Image.Image.getexif(file).get(PIL.ExifTags.Base.Orientation, 1)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    flipped = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}.get(orientation, ())
    return np.require(np.flip(pixels, flipped), requirements=["C", "W"])


def whole_pixels(image: Image, kind: str, bits: int, channels: tuple[int, ...]) -> NDArray[Any]:
    """The image as (y, x[, channel]) unsigned integers, if that changes no value."""
    remedy = "write .tif, .nii.gz or .nrrd instead"
    shape = image.spatial_shape
    plane = shape if len(shape) == 2 else (1, 1, *squeezed(shape))[-2:]
    is_plane = len(squeezed(shape)) <= 2 and image.time_axis is None
    if not is_plane or len(image.channels) not in channels:
        raise InputError(f"{kind} cannot hold an image of shape {image.shape}: {remedy}")
    pixels = np.moveaxis(image.channels.reshape(-1, *plane), 0, -1)
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= float(high) < 2**bits or (pixels.dtype.kind == "f" and (pixels % 1).any()):
        raise InputError(
            f"{kind} holds whole numbers from 0 to {2**bits - 1}, and these run from {low} to "
            f"{high}: {remedy}"
        )
    is_deep = bits > 8 and (float(high) > 255 or pixels.dtype == np.uint16)
    pixels = np.ascontiguousarray(pixels, np.uint16 if is_deep else np.uint8)
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels
