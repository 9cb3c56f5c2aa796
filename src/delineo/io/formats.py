"""`read` and `write`, which choose the format by the name of the file."""

import importlib
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from delineo.core.errors import InputError
from delineo.core.image import Image, as_image
from delineo.core.labels import PALETTE_INDICES
from delineo.core.mesh import Mesh
from delineo.core.results import Segmentation
from delineo.core.table import Table
from delineo.io.axes import arranged, axes_of, checked_axes, renamed
from delineo.io.files import PathLike, reading, replacing
from delineo.io.segments import as_labels, chosen_segments
from delineo.io.suffixes import (
    MESH_SUFFIXES,
    TABLE_SUFFIXES,
    readable_format,
    require_suffix,
    writable_format,
)

_FORMATS_OF_OPTION = {
    "dataset": ("hdf5", "npz"),
    **dict.fromkeys(("shape", "dtype", "offset"), ("raw",)),
}
_HOLD_NO_NAMES = {"jpeg", "mrc", "npy"}


def read(
    path: PathLike,
    *,
    labels: bool = False,
    segments: Sequence[str | int] | None = None,
    series: str | int | None = None,
    dataset: str | None = None,
    axes: str | None = None,
    frame: int | None = None,
    shape: Sequence[int] | None = None,
    dtype: str | None = None,
    offset: int | None = None,
) -> Image:
    """Read DICOM, NIfTI, NRRD, MHA, TIFF, MRC, HDF5, PNG, JPEG, .npy, raw pixels, or a folder.

    Parameters
    ----------
    labels
        The pixels are label ids: a palette image gives its indices and not its colours.
    segments
        The names or ids of the labels to keep; all others become 0.
    series
        The number or UID of the DICOM series to read, if a folder holds several.
    dataset
        The name of the image in an HDF5 or .npz file that holds several.
    axes
        The axes in array order, such as TZYX, if the file does not name them or is wrong: T is
        time, C is channels, and a folder's files lie along the first.
    frame
        The one time point to keep, counted from 0.
    shape
        The sizes of a raw file's axes, in array order: (z, y, x) for a volume.
    dtype
        The type of a raw file's pixels, such as uint8 or float32, or >u2 for big-endian.
    offset
        The number of bytes before the first pixel of a raw file.
    """
    given = {"dataset": dataset, "shape": shape, "dtype": dtype, "offset": offset}
    options = {option: value for option, value in given.items() if value is not None}
    name = readable_format(path)
    if name is None and (shape is not None or dtype is not None):
        name = "raw"
    axes = None if axes is None else checked_axes(axes)
    with reading(path, name.upper() if name else "an image") as source:
        for option in options:
            if source.is_dir() or name not in _FORMATS_OF_OPTION[option]:
                kind = " and ".join(map(str.upper, _FORMATS_OF_OPTION[option]))
                raise InputError(f"{option} is only for {kind} files: leave it out")
        if source.is_dir():
            image: Image = _module("folders").read(source, series, axes, read)
        else:
            image = _read_file(source, name, series, axes, options)
        if frame is not None:
            image = _frame(image, frame)
        if labels or segments is not None:
            image = as_labels(image)
        return image if segments is None else chosen_segments(image, segments)


def write(
    path: PathLike,
    image: ArrayLike | Image | Segmentation | Table | Mesh,
    *,
    names: Mapping[int, str] | None = None,
    source: PathLike | None = None,
) -> None:
    """Write an array, image, segmentation, table or mesh in the format that the name ends in.

    An existing file is replaced only once the new one is whole.

    Parameters
    ----------
    names
        What the labels are called, by id. These add to the image's own names, or replace them.
    source
        For a DICOM SEG, the folder of the series that the labels belong to.
    """
    if isinstance(image, Table | Mesh):
        if names or source:
            raise InputError("names and source are for images: name the labels before this step")
        require_suffix(path, TABLE_SUFFIXES if isinstance(image, Table) else MESH_SUFFIXES)
        with replacing(path) as draft:
            _module("tables" if isinstance(image, Table) else "meshes").write(draft, image)
        return
    name = writable_format(path, labels=isinstance(image, Segmentation) or bool(names))
    if source is not None and name != "dicom":
        raise InputError(f"source is for a DICOM SEG: leave it out, or end {path} in .dcm")
    image, options = as_image(image), {"source": source} if name == "dicom" else {}
    metadata = dict(image.metadata)
    if names:
        if name in _HOLD_NO_NAMES:
            raise InputError(f"cannot write names to {path}: use .seg.nrrd, .nii.gz, .tif or .h5")
        metadata["names"] = {**metadata.get("names", {}), **_checked_names(names)}
    data = image.data.view(np.uint8) if image.data.dtype == bool else image.data
    data = data.astype(data.dtype.newbyteorder("="), copy=False)
    with replacing(path) as draft:
        _module(name).write(
            draft, arranged(data, axes_of(image), image.geometry, metadata), **options
        )


def _module(name: str) -> Any:
    """Loaded on demand: the formats' libraries would add half a second to every start."""
    return importlib.import_module(f"delineo.io.{name}")


def _read_file(
    path: Path,
    name: str | None,
    series: str | int | None,
    axes: str | None,
    options: dict[str, Any],
) -> Image:
    if name == "tiff":  # its calibration may hold the spacing of an axis that it misnames
        return _module(name).read(path, axes)
    if name is not None and name != "dicom":
        image: Image = _module(name).read(path, **options)
    elif name or _module("dicom").is_dicom(path):
        image = _module("dicom").read([path], series)
    else:
        raise InputError(
            "its format is unknown: give DICOM, NIfTI, NRRD, MHA, TIFF, MRC, HDF5, PNG, JPEG or "
            ".npy, or shape and dtype for raw pixels"
        )
    return renamed(image, axes) if axes else image


def _frame(image: Image, index: int) -> Image:
    frames = image.frames
    if not isinstance(index, numbers.Integral) or not 0 <= index < len(frames):
        remedy = f"give one from 0 to {len(frames) - 1}"
        if image.time_axis is None:
            remedy = f"its axes are {axes_of(image)}, so say with axes which one is time"
        raise InputError(f"frame is {index!r}: {remedy}")
    frame = frames[index]
    if image.time_axis is not None:
        frame.data = frame.data.copy()  # which frees the others
        if PALETTE_INDICES in frame.metadata:
            frame.metadata[PALETTE_INDICES] = frame.metadata[PALETTE_INDICES][index].copy()
    return frame


def _checked_names(names: Mapping[int, str]) -> Mapping[int, str]:
    if not isinstance(names, Mapping) or not all(
        isinstance(label, numbers.Integral) and label >= 0 and isinstance(name, str)
        for label, name in names.items()
    ):
        raise InputError(f"names is {names!r}: give a name for each id, such as {{1: 'liver'}}")
    return names
