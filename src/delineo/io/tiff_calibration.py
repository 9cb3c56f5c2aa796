"""The sizes of pixels and frames, as ImageJ, OME and plain TIFF record them."""

import re
from typing import Any, NamedTuple
from xml.etree import ElementTree

import tifffile

from delineo.core.image import Image
from delineo.core.lengths import METRES, conversion, standard_unit
from delineo.io.headers import in_three_dimensions, seconds
from delineo.io.notes import NOTE_KEY, NOTE_PREFIX, full_note

_OME_UNITS = {"um": "µm", "inch": "in"}
# Without this flag an ImageJ description holds our note as it is, which unescaping would spoil.
_ESCAPED = f"{NOTE_KEY}_escaped"
_NOTE_LINE = re.compile(f"^{NOTE_PREFIX}(.*)", re.MULTILINE)


class Calibration(NamedTuple):
    depth: float | None  # between slices
    in_plane: tuple[float, float]
    unit: str | None
    interval: float | None
    note: str | None


def calibration(file: tifffile.TiffFile) -> Calibration:
    if file.is_ome:
        return _from_ome(file.ome_metadata or "")
    page = file.pages.first
    y, x = (1 / each if each else 1.0 for each in page.resolution[::-1])
    if imagej := file.imagej_metadata:
        if not imagej.get(_ESCAPED) and (line := _NOTE_LINE.search(page.description)):
            imagej = {**imagej, NOTE_KEY: line[1]}
        return _from_imagej(imagej, y, x)
    # Inches are the default unit, and mean a size in print.
    unit = {3: "cm", 4: "mm", 5: "um"}.get(page.resolutionunit)
    own = (file.shaped_metadata or [{}])[0]
    interval = seconds(own.get("finterval", 0))
    return Calibration(None, (y, x) if unit else (1, 1), unit, interval, own.get(NOTE_KEY))


def _from_imagej(fields: dict[str, Any], y: float, x: float) -> Calibration:
    unit = standard_unit(str(fields.get("unit", "")))
    y_scale, z_scale = (
        conversion(standard_unit(fields.get(key)), unit) for key in ("yunit", "zunit")
    )
    # ImageJ leaves out a spacing of 1, but beside very different pixels that is no likely step.
    has_depth = "spacing" in fields or 0.02 < x < 50
    depth = abs(fields.get("spacing", 1.0)) * z_scale if has_depth else None
    interval = seconds(fields.get("finterval", 0), str(fields.get("tunit", "s")))
    return Calibration(depth, (y * y_scale, x), unit, interval, fields.get(NOTE_KEY))


def _from_ome(xml: str) -> Calibration:
    root = ElementTree.fromstring(xml)
    pixels = next(root.iterfind("{*}Image/{*}Pixels")).attrib
    units = [standard_unit(pixels.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"]
    z, y, x = (
        float(pixels.get(f"PhysicalSize{axis}", 0)) * conversion(unit, units[2])
        for axis, unit in zip("ZYX", units, strict=True)
    )
    interval = seconds(float(pixels.get("TimeIncrement", 0)), pixels.get("TimeIncrementUnit", "s"))
    description = root.findtext("{*}Image/{*}Description") or ""
    note = description.removeprefix(NOTE_PREFIX) if description.startswith(NOTE_PREFIX) else None
    if not x:
        return Calibration(None, (1, 1), None, interval, note)
    return Calibration(z or None, (y or x, x), units[2], interval, note)


def plain_metadata(image: Image) -> dict[str, Any]:
    interval = _interval(image)
    return {NOTE_KEY: full_note(image), **({"finterval": interval} if interval else {})}


def imagej_metadata(image: Image) -> dict[str, Any]:
    depth = in_three_dimensions(image.geometry).spacing[0]
    return plain_metadata(image) | {_ESCAPED: 1, "spacing": depth, "unit": image.unit or "pixel"}


def ome_metadata(image: Image) -> dict[str, Any]:
    metadata: dict[str, Any] = {"Description": NOTE_PREFIX + full_note(image)}
    word = _OME_UNITS.get(image.unit, image.unit) if image.unit in METRES else "pixel"
    for axis, size in zip("ZYX", in_three_dimensions(image.geometry).spacing, strict=True):
        metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": word}
    if interval := _interval(image):
        metadata |= {"TimeIncrement": interval, "TimeIncrementUnit": "s"}
    return metadata


def _interval(image: Image) -> float | None:
    return None if image.time_axis is None else image.geometry.interval
