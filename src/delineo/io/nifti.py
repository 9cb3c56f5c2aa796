"""NIfTI-1 and NIfTI-2, whose arrays run (x, y, z, time, component) in a RAS world."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from delineo.core.errors import InputError, warn
from delineo.core.image import Image
from delineo.core.lengths import METRES, conversion
from delineo.io.files import require_room
from delineo.io.headers import RAS_TO_LPS, placed_image

_UNITS = {"m": "meter", "mm": "mm", "um": "micron"}
# Files that state no unit are in millimetres by custom, so ours must say when they are not.
_IN_PIXELS = b"unit: pixels"


def read(path: Path) -> Image:
    file: Any = nibabel.load(path, mmap=False)
    header = file.header
    require_room(file.shape, header.get_data_dtype())
    data = np.asanyarray(file.dataobj).T
    ndim = 2 if file.shape[2:4] == (1, 1) and data.ndim > 4 else min(data.ndim, 3)
    further = [size for size in data.shape[:-ndim] if size > 1]
    data = data.reshape(*further, *data.shape[-ndim:])
    if len(further) + bool(data.dtype.names) > 1:
        raise InputError("it has both time points and components: save one time point")
    channel_axis = 0 if further else None
    if data.dtype.names:
        data, channel_axis = structured_to_unstructured(data), ndim

    unit = header.get_xyzt_units()[0]
    if unit == "unknown" and header["descrip"] != _IN_PIXELS:
        unit = "mm"
    affine = _affine(path, header)
    if affine is None:
        spacing = header.get_zooms()[:ndim][::-1]
        return Image(data, spacing=spacing, unit=unit, channel_axis=channel_axis)
    world = affine[:3].T * RAS_TO_LPS
    return placed_image(data, world[:ndim][::-1], world[3], unit, channel_axis)


def _affine(path: Path, header: Any) -> Any:
    sform, _ = header.get_sform(coded=True)
    qform, _ = header.get_qform(coded=True)
    if sform is None or qform is None:
        return qform if sform is None else sform
    if not np.allclose(sform, qform, rtol=1e-4, atol=0.01 * np.abs(sform[:3, :3]).max()):
        warn(f"the qform and the sform of {path} disagree: the sform is used")
    return sform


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

    data = image.data.T
    if image.channel_axis is not None:
        data = image.channels.T
        data = data.reshape(*data.shape[:-1], *[1] * (4 - ndim), -1)
    if data.dtype == np.float16:
        data = data.astype(np.float32)
    kind = nibabel.Nifti1Image if max(data.shape) < 2**15 else nibabel.Nifti2Image
    file = kind(data, affine, dtype=data.dtype)
    directions = geometry.steps / np.reshape(geometry.spacing, (-1, 1))
    is_sheared = not np.allclose(directions @ directions.T, np.eye(ndim), atol=1e-4)
    if is_sheared:
        warn(f"{path.name} has a sheared grid, which ITK cannot open in NIfTI: it can in .nrrd")
    file.set_sform(affine, "scanner")
    file.set_qform(affine, "unknown" if is_sheared else "scanner")  # a qform cannot shear
    file.header.set_xyzt_units(_UNITS.get(unit or "", "unknown"))
    if unit not in _UNITS:
        file.header["descrip"] = _IN_PIXELS
    if image.channel_axis is not None:
        file.header.set_intent("vector")
    nibabel.save(file, path)
