"""Finds the scan that labels were drawn on, and lays them over it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.counts import pixel_counts
from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.core.labels import LAYERS, labels_on, layers_on
from delineo.io.dicom.file import parse
from delineo.io.dicom.finding import is_dicom
from delineo.io.dicom.series import Series, choose_series, scan_beside, series_in
from delineo.io.dicom.stack import Stack, arrange
from delineo.io.files import PathLike, reading

_FEW_VALUES = 32


def require_labels(image: Image) -> None:
    if image.time_axis is not None:
        raise InputError("a DICOM SEG has no time axis: write each of the frames to its own file")
    if not _holds_labels(image):
        raise InputError(
            "only labels can be written as DICOM, and this is an image of intensities: "
            "write it as .nii.gz or .nrrd"
        )


def source_stack(image: Image, source: PathLike | None) -> Stack:
    reference = image.geometry.reference.get("dicom", {})
    if source is not None:
        with reading(source, "DICOM") as path:
            stack = arrange(_named_series(path, reference.get("series")))
    elif not reference:
        raise InputError(
            "a DICOM SEG refers to its scan, and these labels do not come from one: "
            "name the DICOM series as the source, or write .seg.nrrd"
        )
    elif all(map(Path.is_file, paths := [Path(path) for path in reference["paths"]])):
        stack = arrange(choose_series(series_in(paths), reference["series"], "name the source"))
    else:
        raise InputError("the scan's DICOM files have moved: name their folder as the source")
    if stack.slices[0].file.is_seg:
        raise InputError("the source is a segmentation: name the scan's own series")
    if not stack.geometry.placed and len(stack.slices) * len(stack.frames) > 1:
        raise InputError("the scan's frames have no positions, which a SEG needs: write .seg.nrrd")
    return stack


def layers_over(stack: Stack, image: Image) -> list[NDArray[np.unsignedinteger[Any]]]:
    """Each layer of ids as (slice, row, column) on the grid of the scan."""
    scan = Image(np.broadcast_to(np.uint8(0), stack.shape), geometry=stack.geometry)
    beyond = "the mask reaches beyond the scan: name the whole series, or crop it"
    return [
        ids.reshape(-1, *stack.shape[-2:]).astype(np.min_scalar_type(ids.max()), copy=False)
        for ids in layers_on(scan, "the mask", image, beyond)
    ]


def _named_series(path: Path, known_uid: str | None) -> Series:
    if not is_dicom(path):
        raise InputError("it is not DICOM: name the scan's folder, or one of its files")
    if path.is_file() and (file := parse(path)).pixels:
        is_slice = file.count == 1 and "ImagePositionPatient" in file.header
        return (is_slice and scan_beside(path, file.series_uid)) or [file]
    found = series_in([path])
    is_there = any(files[0].series_uid == known_uid for files in found)
    return choose_series(found, known_uid if is_there else None, "name one file of the series")


def _holds_labels(image: Image) -> bool:
    if image.metadata.get(LAYERS) or "names" in image.metadata:
        return True
    if image.metadata.get("modality", "SEG") != "SEG":
        return False
    try:
        ids = labels_on(image, "it", image)
    except InputError:
        return False
    ids = ids.astype(np.min_scalar_type(ids.max()), copy=False)
    if len(pixel_counts(ids)) <= _FEW_VALUES:
        return True
    # Many objects still come in patches, where a scan changes from pixel to pixel.
    left, right = ids[..., :-1], ids[..., 1:]
    inside = (left > 0) & (right > 0)
    return bool(2 * np.count_nonzero(inside & (left != right)) <= np.count_nonzero(inside))
