"""NRRD, whose header lists one world vector for each axis, the fastest axis first."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import nrrd
import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.core.geometry import Geometry
from delineo.core.image import Image
from delineo.io import slicer
from delineo.io.axes import axes_of, in_order, spatial
from delineo.io.binary import Encoding, deflated, read_array
from delineo.io.files import DAMAGED
from delineo.io.headers import RAS_TO_LPS, placed_image, seconds, spaced_image, unit_word
from delineo.io.notes import NOTE_KEY, legend_note, with_note

_TO_LPS = {
    name: signs
    for (words, letters), signs in {
        ("left-posterior-superior", "lps"): (1, 1, 1),
        ("right-anterior-superior", "ras"): tuple(RAS_TO_LPS),
        ("left-anterior-superior", "las"): (1, -1, 1),
    }.items()
    for name in (words, letters, f"{words}-time", f"{letters}t")
}
_SPATIAL_KINDS = {"domain", "space", "???", "none"}
_ENCODINGS: dict[str, Encoding] = {
    "raw": "raw",
    **dict.fromkeys(("gzip", "gz"), "deflate"),
    **dict.fromkeys(("bzip2", "bz2"), "bzip2"),
    **dict.fromkeys(("ascii", "text", "txt"), "text"),
}
_TYPES = {
    spelling: code
    for code, spellings in {
        "i1": "signed char, int8, int8_t",
        "u1": "uchar, unsigned char, uint8, uint8_t",
        "i2": "short, short int, signed short, signed short int, int16, int16_t",
        "u2": "ushort, unsigned short, unsigned short int, uint16, uint16_t",
        "i4": "int, signed int, int32, int32_t",
        "u4": "uint, unsigned int, uint32, uint32_t",
        "i8": "longlong, long long, long long int, signed long long, signed long long int, "
        "int64, int64_t",
        "u8": "ulonglong, unsigned long long, unsigned long long int, uint64, uint64_t",
        "f4": "float",
        "f8": "double",
    }.items()
    for spelling in spellings.split(", ")
}
_LONGEST_LINE = 1 << 24


def read(path: Path) -> Image:
    with path.open("rb") as file:
        header, pairs = _header(file)
        if name := header.get("data file", header.get("datafile")):
            if not (path.parent / name).is_file():
                raise InputError(f"its data file {name} is not there: put it beside the header")
            with (path.parent / name).open("rb") as detached:
                data = _pixels(detached, header)
        else:
            data = _pixels(file, header)
    image = with_note(_image(data, header, pairs), pairs.get(NOTE_KEY))
    return slicer.with_segments(image, pairs)


def _header(file: IO[bytes]) -> tuple[dict[str, Any], dict[str, str]]:
    """The fields, and the pairs of key and value, from which pynrrd would drop all but ASCII."""
    fields: list[str] = []
    pairs = {}
    while line := file.readline(_LONGEST_LINE).decode("utf-8-sig", "replace").rstrip("\r\n"):
        if not fields and not line.startswith("NRRD"):
            break
        if pair := re.fullmatch(r"([^#:][^:]*):=(.*)", line):
            pairs[pair[1]] = re.sub(r"\\([n\\])", lambda m: m[1].replace("n", "\n"), pair[2])
        elif line.strip():
            fields.append(line.strip())
    header = nrrd.read_header(fields) if fields else {}
    for field in ("type", "sizes", "encoding"):
        if field not in header:
            raise InputError(f"it has no NRRD header that gives the {field}: {DAMAGED}")
    return header, pairs


def _pixels(file: IO[bytes], header: dict[str, Any]) -> NDArray[Any]:
    """pynrrd would hold them up to three times while it decompresses them."""
    encoding = _ENCODINGS.get(header["encoding"].lower())
    code = _TYPES.get(header["type"].lower())
    if encoding is None or code is None:
        raise InputError(
            f"it holds {header['type']} encoded as {header['encoding']}: "
            "save numbers as raw, gzip, bzip2 or text"
        )
    order = {"little": "<", "big": ">"}.get(header.get("endian", "").lower())
    if order is None and np.dtype(code).itemsize > 1 and encoding != "text":
        raise InputError("its header does not give the byte order: add 'endian: little' or big")
    for _ in zip(range(header.get("line skip", header.get("lineskip", 0))), file, strict=False):
        pass
    skip = header.get("byte skip", header.get("byteskip", 0))
    shape, dtype = header["sizes"][::-1], (order or "=") + code
    return read_array(file, shape, dtype, encoding, skip=skip, ends_file=True)


def _image(data: NDArray[Any], header: dict[str, Any], pairs: dict[str, str]) -> Image:
    axes = _axes(data.ndim, header, pairs)
    is_space = np.array([letter in "ZYX" for letter in axes])
    interval = _interval(axes[::-1].index("T"), header, pairs) if "T" in axes else None
    axis_units = np.array(header.get("units", [""] * data.ndim))[::-1][is_space].tolist()
    units = set(header.get("space units", axis_units)[:3]) - {""}
    if len(units) > 1:
        raise InputError(f"its axes have different units, {sorted(units)}: save it with one")
    space = header.get("space", "").lower()
    unit = units.pop() if units else "mm" if space in _TO_LPS else None
    if "space directions" not in header:
        spacing = np.abs(header.get("spacings", np.ones(data.ndim)))[::-1][is_space]
        return spaced_image(data, axes, np.nan_to_num(spacing, nan=1), unit, interval)
    steps = np.array(header["space directions"], np.float64)[::-1][is_space, :3]
    origin = header.get("space origin", np.zeros(steps.shape[1]))[:3]
    signs = np.array(_TO_LPS.get(space, 1))
    return placed_image(data, axes, steps * signs, origin * signs, unit, interval)


def _axes(count: int, header: dict[str, Any], pairs: dict[str, str]) -> str:
    """The letters in array order."""
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * count)]
    if "space directions" in header:
        is_space = [not np.isnan(step).all() for step in header["space directions"]]
    else:
        is_space = [kind in _SPATIAL_KINDS for kind in kinds]
    if not len(kinds) == len(is_space) == count:
        raise InputError(f"its header does not describe each of its {count} axes: {DAMAGED}")
    letters, places = "", iter("XYZT")  # ITK writes time as a fourth axis of space
    for axis, kind in enumerate(kinds):
        is_time = kind == "time" or f"axis {axis} index type" in pairs  # as in Slicer's sequences
        letters += "T" if is_time else next(places, "T") if is_space[axis] else "C"
    if len(set(letters)) < count:
        raise InputError(f"it has {count} axes: save one of time and one of channels at most")
    return letters[::-1]


def _interval(axis: int, header: dict[str, Any], pairs: dict[str, str]) -> float | None:
    def entry(field: str, default: Any) -> Any:
        return header[field][axis] if field in header else default

    unit = entry("units", "") or "".join(header.get("space units", [])[3:]) or "s"
    if entry("labels", "") == "time" and pairs.get(f"axis {axis} index type") == "numeric":
        steps = np.diff(np.array(pairs.get(f"axis {axis} index values", "").split(), np.float64))
        return (
            seconds(steps[0], unit) if steps.size and np.allclose(steps, steps[0], 0.01) else None
        )
    direction = entry("space directions", [np.nan])
    return seconds(direction[3] if len(direction) > 3 else entry("spacings", np.nan), unit)


def write(path: Path, image: Image) -> None:
    if path.name.lower().endswith(".seg.nrrd"):
        image, pairs = slicer.as_segments(image)
        channel_kind = "list"
    else:
        pairs = {NOTE_KEY: note} if (note := legend_note(image)) else {}
        channel_kind = "vector"
    axes = "".join(letter for letter in "TZYXC" if letter in axes_of(image))
    data = in_order(image, axes)
    if data.dtype == np.float16:
        data = data.astype(np.float32)
    # ITK and Slicer open time as a list, and not as the kind "time".
    kinds = [{"T": "list", "C": channel_kind}.get(letter, "domain") for letter in axes[::-1]]
    fields = {
        "type": {"float32": "float", "float64": "double"}.get(data.dtype.name, data.dtype.name),
        "dimension": data.ndim,
        "sizes": " ".join(map(str, data.shape[::-1])),
        "kinds": " ".join(kinds),
        "endian": "little",
        "encoding": "gzip",
        **_space_fields(image.geometry, axes),
    }
    if "T" in axes:
        last, interval = data.ndim - 1, image.geometry.interval
        fields["labels"] = '"" ' * last + ('"time"' if interval else '"frame"')
        times = np.arange(len(data)) * (interval or 1)
        pairs[f"axis {last} index type"] = "numeric"
        pairs[f"axis {last} index values"] = " ".join(map(str, times.tolist()))
    with path.open("wb") as file:
        file.write(_header_text(fields, pairs).encode())
        file.writelines(deflated(data, "gzip"))


def _space_fields(geometry: Geometry, axes: str) -> dict[str, Any]:
    steps = dict(zip(spatial(axes), map(nrrd.format_vector, geometry.steps), strict=True))
    ndim = geometry.ndim
    return {
        **({"space": "left-posterior-superior"} if ndim == 3 else {"space dimension": ndim}),
        "space directions": " ".join(steps.get(letter, "none") for letter in axes[::-1]),
        "space origin": nrrd.format_vector(geometry.origin),
        "space units": " ".join([f'"{unit_word(geometry.unit)}"'] * ndim),
    }


def _header_text(fields: Mapping[str, Any], pairs: Mapping[str, str]) -> str:
    lines = ["NRRD0005", *(f"{field}: {value}" for field, value in fields.items())]
    for key, value in pairs.items():
        lines.append(f"{key}:=" + re.sub(r"\r\n|[\r\n]", r"\\n", value.replace("\\", "\\\\")))
    return "\n".join(lines) + "\n\n"
