"""A file's bytes, read so that a false length cannot take much memory."""

import io
import zlib
from pathlib import Path
from typing import Any

from delineo.core.checks import require_memory

_CHUNK = 1 << 16
_MOST_INFLATION = 1032  # the limit of the deflate format


class Stream(io.BufferedReader):
    """The file, or its inflated content if that is deflated from `deflated_from` on."""

    def __init__(self, path: Path, deflated_from: int | None = None) -> None:
        self.most_bytes = path.stat().st_size
        file = io.FileIO(path)
        if deflated_from is None:
            super().__init__(file)
        else:
            self.most_bytes *= _MOST_INFLATION
            super().__init__(_Inflated(file, deflated_from))

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _CHUNK:  # Python allocates all that is asked for before it reads
            if size > self.most_bytes:
                raise EOFError
            require_memory("one element of its header", size)
        return io.BufferedReader.read(self, size)


class _Inflated(io.RawIOBase):
    """Inflates only as far as is read, so that a header costs no more than its own bytes."""

    def __init__(self, file: io.FileIO, start: int) -> None:
        self._file, self._start = file, start
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._inflater, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0

    def _inflate(self, most: int) -> bytes:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(_CHUNK)
            content = self._inflater.decompress(packed, min(most, 4 * _CHUNK))
            if content or not packed:
                self._position += len(content)
                return content
        return b""

    def readinto(self, buffer: Any, /) -> int:
        content = self._inflate(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        target = offset + (self._position if whence == io.SEEK_CUR else 0)
        if target < self._position:
            self._rewind()
        while self._position < target and self._inflate(target - self._position):
            pass
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()
