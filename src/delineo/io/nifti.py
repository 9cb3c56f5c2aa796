"""NIfTI-1 and NIfTI-2, whose arrays run (x, y, z, time, component) in a RAS world."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from delineo.core.errors import InputError, warn
from delineo.core.image import Image
from delineo.core.lengths import METRES, conversion
from delineo.io.axes import in_order, spatial, without_single
from delineo.io.binary import Encoding, read_array
from delineo.io.headers import RAS_TO_LPS, flattened, placed_image, seconds, spaced_image
from delineo.io.notes import NOTE_PREFIX, legend_note, with_note

_UNITS = {"m": "meter", "mm": "mm", "um": "micron"}
# Files that state no unit are in millimetres by custom, so ours must say when they are not.
_MOST_CHANNELS = 4  # on a fourth axis with no unit of time, as for several contrasts
_IN_PIXELS = b"unit: pixels"
_MOST_BLUR = 0.04  # of a pixel: just within what still counts as the same grid


def read(path: Path) -> Image:
    file: Any = nibabel.load(path, mmap=False)
    header = file.header
    unit, time_unit = header.get_xyzt_units()
    if unit == "unknown" and header["descrip"] != _IN_PIXELS:
        unit = "mm"
    data, axes = _with_axes(_pixels(path, file.dataobj), time_unit)
    # The shortest decimal of a float32 is the number that was meant.
    interval = seconds(float(str(header["pixdim"][4])), time_unit) if "T" in axes else None

    affine = _affine(path, header)
    if affine is not None and not affine[:3, 2].any():  # a lone slice with no thickness
        data, axes = without_single(data, axes, "Z")
    ndim = len(spatial(axes))
    if affine is None:
        image = spaced_image(data, axes, header.get_zooms()[:ndim][::-1], unit, interval)
    else:
        world = affine[:3].T * RAS_TO_LPS
        image = placed_image(data, axes, world[:ndim][::-1], world[3], unit, interval)
    if len(file.shape) > 3:  # a plane needs a z axis to have time or components
        image = flattened(image)
    return with_note(image, _note(header))


def _pixels(path: Path, proxy: Any) -> NDArray[Any]:
    """nibabel would hold them twice while it decompresses or scales them."""
    encoding: Encoding = "deflate" if path.suffix.lower() == ".gz" else "raw"
    is_scaled = (proxy.slope, proxy.inter) != (1, 0) and proxy.dtype.kind in "iuf"
    to = np.float64 if is_scaled else None
    with path.open("rb") as file:
        data = read_array(file, proxy.shape[::-1], proxy.dtype, encoding, skip=proxy.offset, to=to)
    if is_scaled:
        data *= proxy.slope
        data += proxy.inter
    return data


def _with_axes(data: NDArray[Any], time_unit: str) -> tuple[NDArray[Any], str]:
    data, axes = without_single(data, "CCCTZYX"[-data.ndim :], "CT")
    if data.dtype.names:
        data, axes = structured_to_unstructured(data), axes + "C"
    if axes.count("C") > 1:
        raise InputError("it has several axes of components: save it with one")
    is_long = time_unit == "unknown" and len(data) > _MOST_CHANNELS
    has_time = is_long or "C" in axes or seconds(1, time_unit)
    return data, axes if has_time else axes.replace("T", "C")


def _affine(path: Path, header: Any) -> Any:
    sform, _ = header.get_sform(coded=True)
    qform, _ = header.get_qform(coded=True)
    if sform is None or qform is None:
        return qform if sform is None else sform
    if not np.allclose(sform, qform, rtol=1e-4, atol=0.01 * np.abs(sform[:3, :3]).max()):
        warn(f"the qform and the sform of {path} disagree: the sform is used")
    return sform


def _note(header: Any) -> str | None:
    prefix = NOTE_PREFIX.encode()
    contents = (extension.content.rstrip(b"\0") for extension in header.extensions)
    return next(
        (each[len(prefix) :].decode() for each in contents if each.startswith(prefix)), None
    )


def write(path: Path, image: Image) -> None:
    geometry, ndim = image.geometry, image.geometry.ndim
    unit = geometry.unit
    if unit in METRES and unit not in _UNITS:
        unit = "um" if METRES[unit] < METRES["um"] else "mm"
    scale = conversion(geometry.unit, unit)
    affine = np.eye(4)
    affine[:ndim, :ndim] = geometry.steps[::-1].T * scale
    affine[:ndim, 3] = geometry.origin * scale
    affine[:3] *= RAS_TO_LPS[:, np.newaxis]

    has_time, has_channels = image.time_axis is not None, image.channel_axis is not None
    data = in_order(image, "CTZYX"[-(5 if has_channels else 4 if has_time else ndim) :]).T
    if data.dtype == np.float16:
        data = data.astype(np.float32)
    # NIfTI-1 has 16-bit sizes and 32-bit floats, which blur the coordinates of a map.
    blur = np.abs(affine.astype(np.float32) - affine).max() / (min(geometry.spacing) * scale)
    kind = (
        nibabel.Nifti1Image
        if max(data.shape) < 2**15 and blur < _MOST_BLUR
        else nibabel.Nifti2Image
    )
    file = kind(data, affine, dtype=data.dtype)
    directions = geometry.steps / np.reshape(geometry.spacing, (-1, 1))
    is_sheared = not np.allclose(directions @ directions.T, np.eye(ndim), atol=1e-4)
    if kind is nibabel.Nifti2Image:
        warn(f"{path.name} needs NIfTI-2, which ITK cannot open: it can open .nrrd")
    if is_sheared:
        warn(f"{path.name} has a sheared grid, which ITK cannot open in NIfTI: it can in .nrrd")
    file.set_sform(affine, "scanner")
    file.set_qform(affine, "unknown" if is_sheared else "scanner")  # a qform cannot shear
    file.header.set_xyzt_units(_UNITS.get(unit or "", "unknown"), "sec" if has_time else None)
    if unit not in _UNITS:
        file.header["descrip"] = _IN_PIXELS
    if has_time:
        file.header["pixdim"][4] = geometry.interval or 0
    if has_channels:
        file.header.set_intent("vector")
    if note := legend_note(image):
        comment = nibabel.nifti1.Nifti1Extension("comment", (NOTE_PREFIX + note).encode())
        file.header.extensions.append(comment)
    nibabel.save(file, path)
