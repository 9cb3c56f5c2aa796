"""`read` and `write`, which choose the format by the name of the file."""

import importlib
import itertools
import re
from collections import Counter
from pathlib import Path
from typing import Any

import natsort
import numpy as np
from numpy.typing import ArrayLike

from delineo.core.errors import InputError
from delineo.core.image import Image, as_image
from delineo.core.labels import PALETTE_INDICES, single_channel
from delineo.core.results import Segmentation
from delineo.io.files import PathLike, reading, replacing, require_room
from delineo.io.headers import stacked
from delineo.runtime.reporting import report

# The modules load on demand: their libraries would add half a second to every start.
_WRITERS = {
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".nrrd": "nrrd",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".npy": "npy",
}
_READERS = {**_WRITERS, ".nhdr": "nrrd"}
SLICE_FORMATS = {"tiff", "png", "jpeg"}


def read(path: PathLike, *, labels: bool = False, series: str | int | None = None) -> Image:
    """Read NIfTI, NRRD, TIFF, PNG, JPEG, .npy, DICOM, or a folder of slices.

    Parameters
    ----------
    labels
        The pixels are label ids: a palette image gives its indices and not its colours.
    series
        The number or UID of the DICOM series to read, if a folder holds several.
    """
    name = _format_of(Path(path), _READERS)
    with reading(path, name.upper() if name else "an image") as source:
        image: Image
        if not source.is_dir():
            image = _module(name).read(source) if name else _module("dicom").read([source], series)
        else:
            image = _read_folder(source, series)
        if labels:
            return Image(single_channel("it", image), geometry=image.geometry)
        return image


def write(path: PathLike, image: ArrayLike | Image | Segmentation) -> None:
    """Write an array, an image or a segmentation in the format that the name ends in.

    An existing file is replaced only once the new one is whole.
    """
    writer = _module(writable_format(path, labels=isinstance(image, Segmentation)))
    image = as_image(image)
    data = image.data.view(np.uint8) if image.data.dtype == bool else image.data
    data = data.astype(data.dtype.newbyteorder("="), copy=False)
    with replacing(path) as draft:
        writer.write(
            draft,
            Image(
                data,
                channel_axis=image.channel_axis,
                geometry=image.geometry,
                metadata=image.metadata,
            ),
        )


def writable_format(path: PathLike, *, labels: bool) -> str:
    """The format in which `path` would be written."""
    name = _format_of(Path(path), _WRITERS)
    if name is None:
        raise InputError(f"cannot write {path}: end its name in {', '.join(_WRITERS)}")
    if labels and name == "jpeg":
        raise InputError(f"cannot write {path}: JPEG would alter the labels, so use .png or .tif")
    return name


def _format_of(path: Path, formats: dict[str, str]) -> str | None:
    return next((name for end, name in formats.items() if path.name.lower().endswith(end)), None)


def _module(name: str) -> Any:
    return importlib.import_module(f"delineo.io.{name}")


def _read_folder(folder: Path, series: str | int | None) -> Image:
    files = [path for path in folder.iterdir() if path.is_file() and path.name[0] != "."]
    slices = [path for path in files if _format_of(path, _READERS) in SLICE_FORMATS]
    others = sorted(set(files) - set(slices))
    if others and (dicoms := list(filter(_module("dicom").is_dicom, others))):
        image: Image = _module("dicom").read(dicoms, series)
        return image
    if not slices:
        raise InputError("it holds no DICOM, TIFF, PNG or JPEG files: name the slices' own folder")
    if len(kinds := {str(_format_of(path, _READERS)) for path in slices}) > 1:
        raise InputError(
            f"it mixes {' and '.join(sorted(kinds))} files: keep only the slices in it"
        )
    return _stack(natsort.natsorted(slices, lambda path: path.name, alg=natsort.ns.IGNORECASE))


def _check_numbering(paths: list[Path]) -> None:
    """Refuse a stray file among numbered ones, or a gap in numbers that otherwise run on."""
    patterns = [re.sub(r"\d+", "#", path.stem.lower()) for path in paths]
    usual, count = Counter(patterns).most_common(1)[0]
    if "#" not in usual or 2 * count <= len(paths):
        return
    for path, pattern in zip(paths, patterns, strict=True):
        if pattern != usual:
            raise InputError(f"{path.name} is not named like the slices: move it out of the folder")
    numbers = [[int(digits) for digits in re.findall(r"\d+", path.stem)] for path in paths]
    steps = [sum(b) - sum(a) for a, b in itertools.pairwise(numbers)]
    if 2 * steps.count(1) > len(steps) and max(steps) > 1:
        before = steps.index(max(steps))
        raise InputError(
            f"a slice is missing between {paths[before].name} and {paths[before + 1].name}: "
            "restore it, or number the slices anew"
        )


def _stack(paths: list[Path]) -> Image:
    _check_numbering(paths)
    first = read(paths[0])
    if len(first.spatial_shape) != 2:
        raise InputError(f"{paths[0].name} is not a single slice: name one file")
    indexed = PALETTE_INDICES in first.metadata
    require_room((len(paths), *first.shape), first.data.dtype)
    volume = np.empty((len(paths), *first.shape), first.data.dtype)
    indices = []
    for index, path in enumerate(paths):
        report(f"Reading slice {index + 1} of {len(paths)}")
        image = read(path)
        if (image.shape, image.data.dtype) != (first.shape, first.data.dtype):
            raise InputError(
                f"{path.name} is {image.shape} {image.data.dtype} and {paths[0].name} "
                f"{first.shape} {first.data.dtype}: keep only the slices in the folder"
            )
        volume[index] = image.data
        indices.append(image.metadata.get(PALETTE_INDICES))
    metadata = {"alpha": first.metadata.get("alpha", False)}
    if indexed and all(each is not None for each in indices):
        metadata[PALETTE_INDICES] = np.array(indices)
    return Image(
        volume,
        channel_axis=None if first.channel_axis is None else first.channel_axis + 1,
        geometry=stacked(first.spacing, first.unit, paths[0].parent),
        metadata=metadata,
    )
