"""A file's frames as they are stored, before any rescale."""

import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels.processing import convert_color_space

from delineo.core.errors import InputError
from delineo.io.dicom import codecs
from delineo.io.dicom.attributes import value
from delineo.io.dicom.file import INTEGER_PIXELS, File, damaged
from delineo.io.dicom.streams import Stream

_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM = b"\xfe\xff\x00\xe0"
_MOST_PADDING = 0.05  # of the pixels' bytes

_Fragment = tuple[int, int]  # start and length


class StoredFrames:
    """Checks that the file can hold what its header claims, and decodes frame by frame."""

    def __init__(self, file: File) -> None:
        if not file.pixels:
            raise damaged(file.path, "it ends before its pixels")
        self._file, self._element, header = file, file.pixels, file.header
        self._allocated = value(header, "BitsAllocated", 0)
        self.shape = (*file.shape, value(header, "SamplesPerPixel", 1))
        if self._allocated not in (1, 8, 16, 32, 64) or min(*self.shape, file.count) < 1:
            raise damaged(file.path, "its header gives no sound size of its pixels")
        kind = "ui"[value(header, "PixelRepresentation") == 1]
        kind = kind if self._element.tag == INTEGER_PIXELS else "f"
        self.dtype = np.dtype(f"{kind}{max(self._allocated // 8, 1)}")
        self.bits = min(value(header, "BitsStored") or self._allocated, self._allocated)
        self._fragments: list[list[_Fragment]] = []
        if self._element.length == _UNDEFINED_LENGTH:
            self._fragments = self._find_fragments()
        else:
            self._check_length()

    def decode(self, stream: Stream, number: int) -> NDArray[Any]:
        """One frame, as (rows, columns) or with RGB last. `stream` is the open file."""
        try:
            if self._fragments:
                frame, bits, is_ybr = self._decompress(stream, number)
            else:
                frame, bits, is_ybr = self._unpack(stream, number), self.bits, self._is_ybr
        except InputError:
            raise
        except codecs.MismatchError:
            raise self._wrong_size() from None
        except EOFError, IndexError, RuntimeError, ValueError, struct.error:
            raise damaged(self._file.path, "its pixels are cut short or garbled") from None
        frame = frame.astype(self.dtype, copy=False).reshape(self.shape)
        if self.dtype.kind != "f" and (unused := 8 * self.dtype.itemsize - bits) > 0:
            frame <<= unused  # drops old overlays, and then spreads the sign
            frame >>= unused
        if self.shape[2] == 1:
            return frame[..., 0]
        return convert_color_space(frame, "YBR_FULL", "RGB") if is_ybr else frame

    @property
    def _is_ybr(self) -> bool:
        return self._file.photometric.startswith("YBR_FULL")

    @property
    def _frame_bits(self) -> int:
        shares_chroma = self._file.photometric == "YBR_FULL_422"
        return (
            math.prod(self._file.shape) * (2 if shares_chroma else self.shape[2]) * self._allocated
        )

    def _wrong_size(self) -> InputError:
        size = " × ".join(map(str, (self._file.count, *self._file.shape)))
        return damaged(self._file.path, f"it does not hold the {size} pixels that it claims")

    def _check_length(self) -> None:
        needed = -(-self._file.count * self._frame_bits // 8)
        if not needed <= self._element.length <= needed * (1 + _MOST_PADDING) + 2:
            raise self._wrong_size()
        with self._file.open() as stream:
            if self._element.start + needed > stream.most_bytes:
                raise damaged(self._file.path, "its pixels are cut short")

    def _find_fragments(self) -> list[list[_Fragment]]:
        """Those of each frame. The table of offsets is optional, and so of no use."""
        file, syntax = self._file, self._file.syntax
        if syntax not in codecs.SYNTAXES:
            kind = syntax.name if syntax.type else "a private format"
            raise InputError(f"its pixels are compressed as {kind}: export it uncompressed")
        fragments, openings = [], []
        with file.open() as stream:
            at = self._element.start
            while stream.seek(at) and (item := stream.read(12))[:4] == _ITEM:
                fragments.append((at + 8, int.from_bytes(item[4:8], "little")))
                openings.append(item[8:].startswith((codecs.JPEG_START, codecs.JPEG_2000_START)))
                at = sum(fragments[-1])
            if at > stream.most_bytes:
                raise damaged(file.path, "its pixels are cut short")
        frames: list[list[_Fragment]] = []
        one_each = len(fragments) - 1 == file.count
        for fragment, opens_frame in zip(fragments[1:], openings[1:], strict=True):
            if one_each or opens_frame or not frames:
                frames.append([])
            frames[-1].append(fragment)
        if len(frames) != file.count:
            raise self._wrong_size()
        return frames

    def _decompress(self, stream: Stream, number: int) -> tuple[NDArray[Any], int, bool]:
        content = b"".join(_read(stream, *fragment).data for fragment in self._fragments[number])
        if self._file.syntax == uid.RLELossless:
            return codecs.decode_rle(content, self.shape, self.dtype), self.bits, self._is_ybr
        if self._file.syntax in uid.JPEG2000TransferSyntaxes:
            return *codecs.decode_jpeg_2000(content, self.shape), self._is_ybr
        frame, is_ybr = codecs.decode_jpeg(content, self.shape, self._is_ybr)
        return frame, self.bits, is_ybr

    def _unpack(self, stream: Stream, number: int) -> NDArray[Any]:
        size, is_big_endian = self._frame_bits, self._file.syntax == uid.ExplicitVRBigEndian
        # Frames follow each other bit for bit, so one may start inside a word or a byte.
        swaps_bytes = is_big_endian and self._element.vr == "OW" and self._allocated <= 8
        word = 2 if swaps_bytes else 1
        words, skipped = divmod(number * size, 8 * word)
        length = -(-(skipped + size) // (8 * word)) * word
        content = _read(stream, self._element.start + words * word, length)
        if swaps_bytes:
            content.view(np.uint16).byteswap(inplace=True)
        if self._allocated == 1:
            return np.unpackbits(content, bitorder="little")[skipped : skipped + size]
        dtype = self.dtype.newbyteorder(">" if is_big_endian else "<")
        samples = content[skipped // 8 : (skipped + size) // 8].view(dtype)
        if self._file.photometric == "YBR_FULL_422":
            return samples.reshape(-1, 4)[:, [0, 2, 3, 1, 2, 3]]
        if self.shape[2] > 1 and value(self._file.header, "PlanarConfiguration"):
            return samples.reshape(self.shape[2], -1).T
        return samples


def _read(stream: Stream, start: int, length: int) -> NDArray[np.uint8]:
    content = np.empty(length, np.uint8)
    stream.seek(start)
    if stream.readinto(content.data) != length:
        raise EOFError
    return content
