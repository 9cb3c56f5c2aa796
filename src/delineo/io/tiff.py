"""TIFF: plain, multi-page, ImageJ and OME."""

import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray

from delineo.core.errors import InputError, warn
from delineo.core.geometry import Geometry
from delineo.core.image import Image
from delineo.core.labels import PALETTE_INDICES
from delineo.core.lengths import METRES, conversion, standard_unit
from delineo.io.files import require_room
from delineo.io.headers import geometry_note, stacked, with_note

_IMAGEJ_TYPES = (np.uint8, np.uint16, np.float32)
_IMAGEJ_BYTES = 2**32 - 2**25  # it has no BigTIFF
_OME_TYPES = (*_IMAGEJ_TYPES, np.int8, np.int16, np.int32, np.uint32, np.float64)
_OME_UNITS = {"um": "µm", "inch": "in"}
_MOST_UNNAMED_CHANNELS = 4
_NOTE_PREFIX = "delineo="


def read(path: Path) -> Image:
    with tifffile.TiffFile(path) as file:
        data, axes = _pixels(file)
        spacing, unit, note = _calibration(file)
        if axes in ("SYX", "CYX") and not note and _channels_are_slices(path, file, len(data)):
            axes = "ZYX"
        channel_axis = _channel_axis(path, axes, data.shape)
        ndim = data.ndim - (channel_axis is not None)
        page = file.pages.first
        metadata: dict[str, Any] = {"alpha": "S" in axes and any(page.extrasamples)}
        # In ImageJ a palette is only a way to show the values.
        if page.colormap is not None and channel_axis is None and not file.is_imagej:
            metadata[PALETTE_INDICES] = data
            data, channel_axis = page.colormap.T[data], -1
    if ndim == 3 and spacing[0] is None:
        geometry = stacked(spacing[1:], unit, path)
    else:
        geometry = Geometry.from_spacing(spacing[-ndim:], ndim, unit)
    image = Image(data, channel_axis=channel_axis, geometry=geometry, metadata=metadata)
    noted = with_note(image, note)
    # Another program may have changed the calibration and kept our note.
    is_current = noted.unit == unit and np.allclose(
        noted.spacing[-ndim:], image.spacing[-noted.geometry.ndim :], 1e-4, 0
    )
    return noted if is_current or unit is None else image


def _pixels(file: tifffile.TiffFile) -> tuple[NDArray[Any], str]:
    first = file.series[0]
    if _is_incomplete(file):
        raise InputError("some of its slices are missing: copy it again")
    # A stack that was written piece by piece has a series for each. Smaller ones are thumbnails.
    parts = [each for each in file.series if each.keyframe.size >= first.keyframe.size]
    require_room((sum(part.size for part in parts),), first.dtype)
    if len(parts) == 1:
        data, axes = first.asarray(), first.axes
    else:
        plane = first.keyframe.shape
        if file.is_ome or any(p.keyframe.shape != plane or p.ndim > len(plane) + 1 for p in parts):
            raise InputError(f"it holds {len(parts)} images: save the one to segment on its own")
        pieces = [part.asarray() for part in parts]
        # tifffile stores a piece of three or four slices as one page of colour planes.
        plane = plane[1:] if first.keyframe.axes == "SYX" and file.is_shaped else plane
        data = np.concatenate([piece.reshape(-1, *plane) for piece in pieces])
        axes = "Z" + first.keyframe.axes[-len(plane) :]
    kept = [index for index, axis in enumerate(axes) if data.shape[index] > 1 or axis in "YX"]
    return data.reshape([data.shape[index] for index in kept]), "".join(axes[i] for i in kept)


def _channels_are_slices(path: Path, file: tifffile.TiffFile, count: int) -> bool:
    """Whether this is a grey stack that tifffile, when not told its axes, marked as channels."""
    if file.is_ome:
        unnamed = "tifffile" in (file.ome_metadata or "") and not re.search(
            r"<Channel [^>]*Name=", file.ome_metadata or ""
        )
    elif file.is_imagej:
        unnamed = (file.imagej_metadata or {}).get("mode") == "grayscale"
    else:
        return file.is_shaped and "axes" not in (file.shaped_metadata or [{}])[0]
    if unnamed and count > _MOST_UNNAMED_CHANNELS:
        warn(
            f"the {count} unnamed channels of {path} are read as slices: "
            "give a channel axis of 0 if they are channels"
        )
        return True
    return False


def _is_incomplete(file: tifffile.TiffFile) -> bool:
    """tifffile only logs this, and returns the pages that it finds or fills in zeros."""
    series = file.series[0]
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return (
        any(file.filehandle.read(file.tiff.offsetsize))  # the last page points to another
        or (file.imagej_metadata or {}).get("images", 0) * series.keyframe.size > series.size
        or (file.is_ome and any(page is None for page in series))
    )


def _channel_axis(path: Path, axes: str, shape: tuple[int, ...]) -> int | None:
    if axes == "QQYX":  # unnamed: there are fewer channels than slices
        return int(shape[1] < shape[0])
    channels = [index for index, axis in enumerate(axes) if axis in "CS"]
    if len(channels) > 1 or len(axes) - len(channels) > 3:
        raise InputError(f"its axes are {axes}: save one time point, with one axis of channels")
    if "T" in axes:
        warn(f"the frames of {path} are read as slices")
    return channels[0] if channels else None


def _calibration(file: tifffile.TiffFile) -> tuple[list[Any], str | None, str | None]:
    """The spacing (z, y, x), where z may be None; its unit; and our own note."""
    page = file.pages.first
    if file.is_ome:
        return _ome_calibration(file.ome_metadata or "")
    y, x = (1 / each if each else 1.0 for each in page.resolution[::-1])
    if imagej := file.imagej_metadata:
        unit = standard_unit(str(imagej.get("unit", "")))
        y_scale, z_scale = (
            conversion(standard_unit(imagej.get(key)), unit) for key in ("yunit", "zunit")
        )
        z: float | None = (
            abs(imagej.get("spacing", 1.0)) * z_scale
        )  # ImageJ leaves out a spacing of 1
        if "spacing" not in imagej and not 0.02 < x < 50:  # then 1 is no likely slice step
            z = None
        return [z, y * y_scale, x], unit, imagej.get("delineo")
    # Inches are the default unit, and mean a size in print.
    unit = {3: "cm", 4: "mm", 5: "um"}.get(page.resolutionunit)
    note = (file.shaped_metadata or [{}])[0].get("delineo")
    return ([None, y, x], unit, note) if unit else ([None, 1.0, 1.0], None, note)


def _ome_calibration(xml: str) -> tuple[list[Any], str | None, str | None]:
    root = ElementTree.fromstring(xml)
    pixels = next(root.iterfind("{*}Image/{*}Pixels")).attrib
    units = [standard_unit(pixels.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"]
    z, y, x = (
        float(pixels.get(f"PhysicalSize{axis}", 0)) * conversion(unit, units[2]) or None
        for axis, unit in zip("ZYX", units, strict=True)
    )
    description = root.findtext("{*}Image/{*}Description") or ""
    note = description.removeprefix(_NOTE_PREFIX) if description.startswith(_NOTE_PREFIX) else None
    return ([z, y or x, x], units[2], note) if x else ([None, 1.0, 1.0], None, note)


def write(path: Path, image: Image) -> None:
    channels = image.channels
    is_colour = len(channels) == 3 and channels.dtype == np.uint8
    # Both dialects take a volume with its channels after z, or colour last.
    volume = channels.reshape(len(channels), *(1, 1, *image.spatial_shape)[-3:])
    data, axes = (
        (np.moveaxis(volume, 0, -1), "ZYXS") if is_colour else (volume.swapaxes(0, 1), "ZCYX")
    )
    z, y, x = (1.0, 1.0, *image.spacing)[-3:]
    unit, note = image.unit, geometry_note(image)
    options: dict[str, Any] = {"photometric": "rgb" if is_colour else "minisblack"}
    metadata: dict[str, Any] = {"axes": axes, "delineo": note}
    fits_imagej = data.dtype in _IMAGEJ_TYPES and data.nbytes < _IMAGEJ_BYTES
    if fits_imagej and ".ome." not in path.name.lower():
        word = json.dumps(unit or "pixel")[1:-1]  # ImageJ escapes as JSON does
        metadata |= {"spacing": z, "unit": word}
        options |= {"imagej": True, "resolution": (1 / x, 1 / y)}
    elif data.dtype in _OME_TYPES:
        metadata = {"axes": axes, "Description": _NOTE_PREFIX + note}
        word = _OME_UNITS.get(unit, unit) if unit in METRES else "pixel"
        for axis, size in zip("ZYX", (z, y, x), strict=True):
            metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": word}
        options["ome"] = True
    else:
        options["ome"] = False
    tifffile.imwrite(path, data, metadata=metadata, **options)
