"""Decodes one compressed frame. imagecodecs has all the codecs, and releases the GIL in them."""

import struct
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from delineo.io.files import require_room

JPEG_START, JPEG_2000_START = b"\xff\xd8\xff", b"\xff\x4f\xff\x51"
SYNTAXES = {
    uid.RLELossless,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}

_END = b"\xff\xd9"
_LOSSLESS_FRAME, _JPEG_LS_FRAME = 0xC3, 0xF7
_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, _LOSSLESS_FRAME, _JPEG_LS_FRAME}
_MOST_RLE_EXPANSION = 64


class MismatchError(Exception):
    """The frame is not of the size that the header gives."""


def decode_rle(content: bytes, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`shape` is (rows, columns, samples), as for the other codecs."""
    rows, columns, samples = shape
    count, *offsets = struct.unpack_from("<16I", content)
    size = rows * columns
    if count != samples * dtype.itemsize or count * size > _MOST_RLE_EXPANSION * len(content):
        raise MismatchError
    frame = np.empty((size, samples, dtype.itemsize), np.uint8)
    for index, (start, stop) in enumerate(zip(offsets, [*offsets[1:count], None], strict=False)):
        plane = np.frombuffer(imagecodecs.packbits_decode(content[start:stop]), np.uint8)
        if not size <= len(plane) <= size + 1:
            raise MismatchError
        sample, byte = divmod(index, dtype.itemsize)
        frame[:, sample, -1 - byte] = plane[:size]  # the most significant byte comes first
    return frame.view(dtype.newbyteorder("<")).reshape(shape)


def decode_jpeg_2000(content: bytes, shape: tuple[int, ...]) -> tuple[NDArray[Any], int]:
    """The frame, and how many bits of each sample are used."""
    start = content.index(JPEG_2000_START)
    right, bottom, left, top, samples, depth = struct.unpack_from(">4I16xHB", content, start + 8)
    _require_shape((bottom - top, right - left, samples), shape)
    return imagecodecs.jpeg2k_decode(content[start:]), (depth & 0x7F) + 1


def decode_jpeg(content: bytes, shape: tuple[int, ...], is_ybr: bool) -> tuple[NDArray[Any], bool]:
    """Any JPEG or JPEG-LS frame, and whether it is still luma and chroma."""
    if _END not in content[-64:]:  # libjpeg would make up the rest
        raise EOFError
    at, is_jfif = 2, False
    while (marker := content[at + 1]) not in _FRAME_MARKERS:
        is_jfif |= content[at + 4 : at + 8] == b"JFIF"
        at += 1 if marker == 0xFF else 2 + int.from_bytes(content[at + 2 : at + 4])
    _require_shape(struct.unpack_from(">HHB", content, at + 5), shape)
    if marker == _JPEG_LS_FRAME:
        frame = imagecodecs.jpegls_decode(content)
        is_planar = frame.ndim == 3 and frame.shape != shape
        return np.moveaxis(frame, 0, -1) if is_planar else frame, is_ybr
    if shape[2] == 1:
        return imagecodecs.jpeg8_decode(content), False
    if marker == _LOSSLESS_FRAME:
        return imagecodecs.jpeg8_decode(content, colorspace="RGB", outcolorspace="RGB"), is_ybr
    # Headers are often wrong about colour, so what the stream itself says comes first.
    names_rgb = content[at + 10 : at + 19 : 3].upper() == b"RGB"
    space = "YCbCr" if (is_ybr or is_jfif) and not names_rgb else "RGB"
    return imagecodecs.jpeg8_decode(content, colorspace=space, outcolorspace="RGB"), False


def _require_shape(declared: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if declared != shape:
        raise MismatchError
    require_room(shape, np.int64)  # the codecs work in wider samples than they return
