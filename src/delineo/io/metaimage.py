"""ITK's MetaImage: lines of `Key = value`, and the pixels after them or in other files."""

import re
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.core.geometry import Floats
from delineo.core.image import Image
from delineo.io.axes import axes_of, in_order, spatial, without_single
from delineo.io.binary import Encoding, deflated, read_array
from delineo.io.files import DAMAGED, require_room
from delineo.io.headers import flattened, in_three_dimensions, placed_image, seconds, unit_word
from delineo.io.notes import NOTE_KEY, legend_note, with_note

_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_SYNONYMS = {
    **dict.fromkeys(("position", "origin"), "offset"),
    **dict.fromkeys(("rotation", "orientation"), "transformmatrix"),
    "elementbyteordermsb": "binarydatabyteordermsb",
}
_LONGEST_LINE = 1 << 20
_NOTE_PIECE = 400  # characters: older versions of ITK read no longer lines
_NO_INTERVAL = "DelineoIntervalUnknown"  # since the spacing of time may not be 0


class _Header:
    """The fields, whose keys may be in any case."""

    def __init__(self, file: IO[bytes]) -> None:
        self.fields: dict[str, str] = {}
        while "elementdatafile" not in self.fields:
            line = file.readline(_LONGEST_LINE).decode("utf-8-sig", "replace")
            if field := re.match(r"\s*(\w+)\s*[=:](.*)", line):
                self.fields[_SYNONYMS.get(field[1].lower(), field[1].lower())] = field[2].strip()
            elif not line or "\0" in line:
                raise InputError(f"it has no header that ends in ElementDataFile: {DAMAGED}")

    def text(self, key: str, default: str = "") -> str:
        return self.fields.get(key.lower(), default)

    def flag(self, key: str, default: bool = False) -> bool:
        return self.text(key, str(default)).lower().startswith(("t", "1"))

    def numbers(self, key: str, count: int, default: Any = None) -> Floats:
        if not self.text(key) and default is not None:
            return np.broadcast_to(np.ravel(default).astype(np.float64), count)
        try:
            return np.array(self.text(key).split()[:count], np.float64).reshape(count)
        except ValueError:
            raise InputError(
                f"its {key} is {self.text(key)!r}: give {count} numbers with spaces between them"
            ) from None


def read(path: Path) -> Image:
    with path.open("rb") as file:
        header = _Header(file)
        ndim = int(header.numbers("NDims", 1)[0])
        if not 1 <= ndim <= 4:
            raise InputError(f"it has {ndim} axes: save at most time, z, y and x")
        data = _pixels(path, file, header, ndim)
    data, axes = without_single(data, "TZYX"[-ndim:] + "C", "TC")

    spacing = header.numbers("ElementSpacing", ndim, header.numbers("ElementSize", ndim, 1))
    directions = header.numbers("TransformMatrix", ndim**2, np.eye(ndim)).reshape(ndim, ndim)
    steps = (directions * spacing[:, np.newaxis])[:3, :3][::-1]
    origin = header.numbers("Offset", ndim, 0)[:3]
    unit = header.text("DistanceUnits").strip("?") or "mm"
    interval = seconds(spacing[3]) if "T" in axes and not header.flag(_NO_INTERVAL) else None
    image = placed_image(data, axes, steps, origin, unit, interval)
    pieces = [text[1:-1] for key, text in header.fields.items() if re.fullmatch(r"delineo\d+", key)]
    return with_note(flattened(image) if ndim == 4 else image, "".join(pieces))


def _pixels(path: Path, file: IO[bytes], header: _Header, ndim: int) -> NDArray[Any]:
    """With the channels last, even if there is one."""
    sizes = *header.numbers("DimSize", ndim)[::-1], *header.numbers("ElementNumberOfChannels", 1, 1)
    shape = tuple(map(int, sizes))
    code = _TYPES.get(header.text("ElementType").upper().removesuffix("_ARRAY"))
    if code is None:
        raise InputError(
            f"its ElementType is {header.text('ElementType')!r}: give one of {', '.join(_TYPES)}"
        )
    dtype = np.dtype((">" if header.flag("BinaryDataByteOrderMSB") else "<") + code)
    encoding: Encoding = "deflate" if header.flag("CompressedData") else "raw"
    if not header.flag("BinaryData", default=True):
        encoding = "text"
    skip = int(header.numbers("HeaderSize", 1, 0)[0])

    def piece(source: IO[bytes], shape: tuple[int, ...]) -> NDArray[Any]:
        # HeaderSize counts stored bytes from the start of the file.
        if skip > 0:
            source.seek(skip)
        rows = shape[:-1] if shape[-1] == 1 else shape
        pixels = read_array(source, rows, dtype, encoding, skip=min(skip, 0), ends_file=True)
        return pixels.reshape(shape)

    def detached(name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        if not (path.parent / name).is_file():
            raise InputError(f"its data file {name} is not there: put it beside the header")
        with (path.parent / name).open("rb") as source:
            return piece(source, shape)

    where = header.text("ElementDataFile")
    if where.upper() == "LOCAL":
        return piece(file, shape)
    names = _listed_files(where, file, shape[0])
    if names is None:
        return detached(where, shape)
    if len(names) != shape[0]:
        raise InputError(f"it lists {len(names)} files for {shape[0]} slices: list one for each")
    require_room(shape, dtype)
    data = np.empty(shape, dtype.newbyteorder("="))
    for index, name in enumerate(names):
        data[index] = detached(name, shape[1:])
    return data


def _listed_files(where: str, file: IO[bytes], most: int) -> list[str] | None:
    """The slices' files, from a list or from a pattern with its first, last and step."""
    if where.upper().split()[:1] == ["LIST"]:
        lines = file.read().decode(errors="replace").splitlines()
        return [line.strip() for line in lines if line.strip()]
    if pattern := re.fullmatch(r"(.*%\d*d.*?)\s+(\d+)\s+(\d+)(?:\s+(\d+))?", where):
        numbers = range(int(pattern[2]), int(pattern[3]) + 1, int(pattern[4] or 1))
        return [pattern[1] % number for number in numbers[:most]]
    return None


def write(path: Path, image: Image) -> None:
    """One file even if it is named .mhd: a pair could not be replaced in one step."""
    has_time = image.time_axis is not None
    geometry = in_three_dimensions(image.geometry) if has_time else image.geometry
    data = in_order(image, ("TZYX" if has_time else spatial(axes_of(image))) + "C")
    if data.dtype == np.float16:
        data = data.astype(np.float32)
    ndim, space = data.ndim - 1, slice(geometry.ndim)
    steps, origin = np.eye(ndim) * (geometry.interval or 1), np.zeros(ndim)
    steps[space, space], origin[space] = geometry.steps[::-1], geometry.origin
    spacing = np.linalg.norm(steps, axis=1)
    pixels, note = list(deflated(data, "zlib")), legend_note(image) or ""
    fields = {
        "ObjectType": "Image",
        "NDims": ndim,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": True,
        "CompressedDataSize": sum(map(len, pixels)),
        "TransformMatrix": steps / spacing[:, np.newaxis],
        "Offset": origin,
        "ElementSpacing": spacing,
        "DistanceUnits": unit_word(geometry.unit),
        **({_NO_INTERVAL: True} if has_time and not geometry.interval else {}),
        **{
            f"{NOTE_KEY}{start:08}": f"[{note[start : start + _NOTE_PIECE]}]"
            for start in range(0, len(note), _NOTE_PIECE)
        },
        "DimSize": data.shape[-2::-1],
        "ElementNumberOfChannels": data.shape[-1],
        "ElementType": next(name for name, code in _TYPES.items() if data.dtype == code),
        "ElementDataFile": "LOCAL",
    }
    with path.open("wb") as file:
        for key, value in fields.items():
            file.write(f"{key} = {' '.join(map(str, np.ravel(value).tolist()))}\n".encode())
        file.writelines(pixels)
