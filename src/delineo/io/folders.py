"""A folder as one image: a DICOM series, or numbered files laid along a new axis."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import natsort
import numpy as np

from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.core.labels import PALETTE_INDICES
from delineo.io.axes import arranged, axes_of, renamed
from delineo.io.files import require_room
from delineo.io.headers import stacked
from delineo.io.suffixes import SLICE_FORMATS, readable_format
from delineo.runtime.reporting import report

_SAME_PLACE = 0.05  # of a pixel: headers round their numbers


def read(
    folder: Path, series: str | int | None, axes: str | None, read_file: Callable[..., Image]
) -> Image:
    files = sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")
    formats = {path: readable_format(path) for path in files}
    slices = [path for path in files if formats[path] in SLICE_FORMATS]
    volumes = [
        path for path in files if formats[path] not in (*SLICE_FORMATS, None, "dicom", "raw")
    ]
    members = slices or (volumes if axes else [])

    others = [path for path in files if formats[path] not in SLICE_FORMATS]
    if _has_dicom(others if members else [folder]):
        from delineo.io import dicom

        image = dicom.read([folder], series)
        return renamed(image, axes) if axes else image
    if not members:
        if volumes:
            raise InputError("it holds whole images: name one, or give axes such as TZYX for all")
        raise InputError("it holds no DICOM, TIFF, PNG or JPEG files: name the slices' own folder")
    if len(kinds := {str(formats[path]) for path in members}) > 1:
        raise InputError(f"it mixes {' and '.join(sorted(kinds))} files: keep only one kind in it")
    members = natsort.natsorted(members, lambda path: path.name, alg=natsort.ns.IGNORECASE)
    _check_numbering(members)
    return _stack(members, axes or "ZYX", read_file)


def _has_dicom(paths: list[Path]) -> bool:
    if not paths:  # pydicom takes long to load
        return False
    from delineo.io import dicom

    return any(map(dicom.is_dicom, paths))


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


def _stack(paths: list[Path], axes: str, read_file: Callable[..., Image]) -> Image:
    along, within = axes[0], axes[1:]
    if along not in "TCZ":
        raise InputError(f"axes is {axes!r}: start with the axis along the files, T, C or Z")
    is_plane = within == "YX"  # any channels are then as the files mark them

    def member(path: Path) -> Image:
        return read_file(path, axes=None if is_plane else within)

    first = member(paths[0])
    if along in axes_of(first) or (is_plane and axes_of(first).replace("C", "") != "YX"):
        raise InputError(
            f"{paths[0].name} has the axes {axes_of(first)}: name one file, "
            "or give axes such as TZYX, with the one along the files first"
        )
    require_room((len(paths), *first.shape), first.data.dtype)
    data = np.empty((len(paths), *first.shape), first.data.dtype)
    data[0] = first.data
    first.data = data[0]
    indices = [first.metadata.get(PALETTE_INDICES)]
    legend = {key: dict(first.metadata.get(key, {})) for key in ("names", "colours")}
    for index, path in enumerate(paths[1:], 1):
        report(f"Reading file {index + 1} of {len(paths)}")
        image = member(path)
        if (image.shape, image.data.dtype) != (first.shape, first.data.dtype):
            raise InputError(
                f"{path.name} is {image.shape} {image.data.dtype} and {paths[0].name} "
                f"{first.shape} {first.data.dtype}: keep only the slices in the folder"
            )
        if along != "Z" and not _in_same_place(first, image):
            raise InputError(f"{path.name} is not on the grid of {paths[0].name}: resample it")
        data[index] = image.data
        indices.append(image.metadata.get(PALETTE_INDICES))
        for key, entries in legend.items():
            entries |= image.metadata.get(key, {})
        del image  # or the next would be read beside it

    metadata: dict[str, Any] = {**first.metadata, **{k: v for k, v in legend.items() if v}}
    metadata.pop(PALETTE_INDICES, None)
    if all(each is not None for each in indices):
        metadata[PALETTE_INDICES] = np.array(indices)
    geometry = first.geometry
    if along == "Z":
        geometry = stacked(first.spacing, first.unit, paths[0].parent)
        geometry = dataclasses.replace(geometry, interval=first.geometry.interval)
    return arranged(data, along + axes_of(first), geometry, metadata)


def _in_same_place(first: Image, other: Image) -> bool:
    if not (first.geometry.placed and other.geometry.placed):
        return True
    corners = np.vstack([np.zeros(first.geometry.ndim), np.diag(first.spatial_shape)])
    return np.allclose(first.to_index(other.to_world(corners)), corners, 0, _SAME_PLACE)
