"""Blocks of pixels, raw or compressed, streamed straight into or out of their array."""

import bz2
import io
import math
import os
from collections.abc import Iterator, Sequence
from typing import IO, Any, Literal

import numpy as np
from isal import isal_zlib as zlib  # about twice as fast as Python's
from numpy.typing import DTypeLike, NDArray

from delineo.core.errors import InputError
from delineo.io.files import DAMAGED, require_room, require_stored

#: "deflate" stands for both of its wrappers, gzip and zlib.
Encoding = Literal["raw", "deflate", "bzip2", "text"]

#: Deflate cannot shrink data by more than this.
DEFLATE_RATIO = 1032
#: A `skip` which says that the pixels are the last bytes of the file.
AT_END = -1

_BLOCK = 1 << 18  # stays in the cache
_ANY_WRAPPER = zlib.MAX_WBITS | 32


def read_array(
    file: IO[bytes],
    shape: Sequence[int],
    dtype: DTypeLike,
    encoding: Encoding = "raw",
    *,
    skip: int = 0,
    ends_file: bool = False,
    to: DTypeLike | None = None,
) -> NDArray[Any]:
    """The array that starts `skip` decoded bytes further on, as `to` or in native byte order.

    If it `ends_file`, a further row of pixels means that the header is wrong.
    """
    shape, stored = tuple(map(int, shape)), np.dtype(dtype)
    if min(shape, default=0) < 1 or (skip < 0 and (skip, encoding) != (AT_END, "raw")):
        raise InputError(f"its header gives the shape {shape} from byte {skip}: {DAMAGED}")
    size, left = math.prod(shape) * stored.itemsize, os.fstat(file.fileno()).st_size - file.tell()
    if skip == AT_END:
        skip = max(left - size, 0)
    ratio = {"raw": 1, "deflate": DEFLATE_RATIO, "bzip2": math.inf, "text": stored.itemsize}
    require_stored(shape, (size + skip) / ratio[encoding], left)
    wanted = stored.newbyteorder("=") if to is None else np.dtype(to)
    require_room(shape, wanted)
    if encoding == "text":
        file.seek(skip, os.SEEK_CUR)
        return np.fromfile(file, wanted, sep=" ").reshape(shape)

    stream = decoded(file, encoding)
    _pass_over(stream, skip)
    array = np.empty(shape, wanted)
    _fill(array.reshape(-1), stream, stored)
    if ends_file or encoding != "raw":  # a checksum comes last
        surplus = _pass_over(stream, size)
        if ends_file and surplus >= shape[-1] * stored.itemsize:
            raise InputError(
                f"it holds more than the {size:,} bytes of {shape} {stored.name} pixels: "
                "correct the sizes or the type in its header"
            )
    return array


def decoded(file: IO[bytes], encoding: Encoding) -> Any:
    """The rest of `file`, decompressed as it is read."""
    if encoding == "deflate":
        return io.BufferedReader(_Inflating(file))
    return bz2.BZ2File(file) if encoding == "bzip2" else file


def deflated(data: NDArray[Any], wrapper: Literal["gzip", "zlib"]) -> Iterator[bytes]:
    """The pixels in C order and little-endian, compressed piece by piece."""
    compressor = zlib.compressobj(1, wbits=zlib.MAX_WBITS | (16 if wrapper == "gzip" else 0))
    little = data.dtype.newbyteorder("<")
    blocks: Any = np.nditer(
        data, ["external_loop", "buffered"], op_dtypes=[little], order="C", buffersize=_BLOCK
    )
    for block in blocks:
        yield compressor.compress(block.tobytes())
    yield compressor.flush()


def _fill(flat: NDArray[Any], stream: Any, stored: np.dtype[Any]) -> None:
    step = _BLOCK if stored != flat.dtype else 16 * _BLOCK
    for start in range(0, len(flat), step):
        block = flat[start : start + step]
        target = block if stored == flat.dtype else np.empty(len(block), stored)
        if stream.readinto(target.view(np.uint8)) < target.nbytes:
            raise InputError(f"it ends before its {len(flat):,} pixels do: {DAMAGED}")
        if target is not block:
            block[:] = target


def _pass_over(stream: Any, count: int) -> int:
    """Returns how many of the bytes were there."""
    passed = 0
    while piece := stream.read(min(count - passed, _BLOCK)):
        passed += len(piece)
    return passed


class _Inflating(io.RawIOBase):
    """Unlike `gzip.GzipFile`, it takes zlib streams too, and reads in large blocks."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._inflater = file, zlib.decompressobj(_ANY_WRAPPER)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._inflater.eof:
                pending = self._inflater.unused_data + self._file.read(2)
                if not pending.startswith(b"\x1f\x8b"):  # parallel gzip writes several members
                    return 0
                self._inflater = zlib.decompressobj(_ANY_WRAPPER)
            else:
                pending = self._inflater.unconsumed_tail or self._file.read(_BLOCK // 4)
            try:
                piece = self._inflater.decompress(pending, min(len(buffer), _BLOCK))
            except zlib.error as error:  # type: ignore[misc]  # its stub says instance
                raise InputError(f"it does not decompress: {DAMAGED}") from error
            if piece:
                buffer[: len(piece)] = piece
                return len(piece)
            if not pending and not self._inflater.eof:
                raise InputError(f"its compressed pixels end early: {DAMAGED}")
