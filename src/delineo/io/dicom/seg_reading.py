"""Reads a DICOM SEG as label ids."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from delineo.core.image import Image
from delineo.core.labels import LAYERS
from delineo.core.legend import Colour
from delineo.io.dicom.attributes import value, values
from delineo.io.dicom.file import File, damaged
from delineo.io.dicom.frames import Frame, frames_of
from delineo.io.dicom.intensities import from_palette
from delineo.io.dicom.seg_grid import SegGrid, seg_grid
from delineo.io.files import require_room
from delineo.runtime.reporting import report

#: Segment numbers must run from 1, so a tracking ID that starts like this keeps the label's id.
TRACKING_PREFIX = "Delineo label "

_Masks = dict[int, dict[int, NDArray[np.uint8]]]  # packed bits, by plane and label id


def read_seg(file: File) -> Image:
    frames = frames_of(file)
    grid = seg_grid(frames)
    segments = {
        value(each, "SegmentNumber"): each for each in values(file.header, "SegmentSequence")
    }
    if not segments or None in segments:
        raise damaged(file.path, "it does not describe its segments")
    is_map = value(file.header, "SegmentationType") == "LABELMAP"
    background = value(file.header, "PixelPaddingValue", 0) if is_map else None
    segments.pop(background, None)
    ids = _label_ids(segments, background)
    layers = (_from_label_map if is_map else _from_masks)(frames, grid, ids)
    colours = {ids[number]: _colour(file, number, each) for number, each in segments.items()}
    metadata = {
        "modality": "SEG",
        "names": {ids[n]: _name(segment) for n, segment in segments.items()},
        "colours": {label: colour for label, colour in colours.items() if colour},
    }
    layers = layers.reshape(-1, *grid.shape)
    if len(layers) == 1:
        return Image(layers[0], geometry=grid.geometry, metadata=metadata)
    return Image(layers, channel_axis=0, geometry=grid.geometry, metadata=metadata | {LAYERS: True})


def _label_ids(segments: dict[int, Dataset], background: int | None) -> dict[int, int]:
    """The id of each segment number."""
    pattern = re.compile(TRACKING_PREFIX + r"([1-9]\d{0,18})")
    matches = {n: pattern.fullmatch(value(each, "TrackingID", "")) for n, each in segments.items()}
    kept = {number: int(match[1]) for number, match in matches.items() if match}
    if len(set(kept.values())) == len(segments):
        return kept
    return {number: number or background or max(segments) + 1 for number in segments}


def _blank(count: int, grid: SegGrid, ids: dict[int, int]) -> NDArray[Any]:
    """Zeros of (layer, plane, row, column)."""
    shape = (count, *(1, *grid.shape)[-3:])
    dtype = np.min_scalar_type(max(ids.values(), default=0))
    require_room(shape, dtype)
    return np.zeros(shape, dtype)


def _decoded(frames: list[Frame]) -> Iterator[tuple[Frame, NDArray[Any]]]:
    with frames[0].file.open() as stream:
        for frame in frames:
            report(f"Reading frame {frame.number + 1} of {len(frames)}")
            yield frame, frame.stored.decode(stream, frame.number)


def _from_label_map(frames: list[Frame], grid: SegGrid, ids: dict[int, int]) -> NDArray[Any]:
    planes = [plane for frame in frames for plane in grid.planes[frame]]
    if len(set(planes)) < len(planes):
        raise damaged(frames[0].file.path, "several frames of its label map share a position")
    labels = _blank(1, grid, ids)
    table = np.arange(2**16).astype(labels.dtype)
    table[value(frames[0].file.header, "PixelPaddingValue", 0)] = 0
    table[list(ids)] = list(ids.values())
    for frame, numbers in _decoded(frames):
        labels[0, grid.planes[frame]] = table[numbers]
    return labels


def _from_masks(frames: list[Frame], grid: SegGrid, ids: dict[int, int]) -> NDArray[Any]:
    file, masks = frames[0].file, _Masks()
    half = value(file.header, "MaximumFractionalValue", 1) // 2 if frames[0].stored.bits > 1 else 0
    for frame, fractions in _decoded(frames):
        label = ids.get(frame.value("SegmentIdentificationSequence", "ReferencedSegmentNumber"))
        if label is None:
            raise damaged(file.path, "a frame belongs to none of its segments")
        for plane in grid.planes[frame]:
            if label in masks.setdefault(plane, {}):
                raise damaged(file.path, "several frames of one segment share a position")
            masks[plane][label] = np.packbits(fractions > half)
    layer_of = _layers(_overlaps(masks))
    labels = _blank(max(layer_of.values(), default=0) + 1, grid, ids)
    for plane, by_label in masks.items():
        for label, bits in by_label.items():
            target = labels[layer_of.get(label, 0), plane].reshape(-1)
            target[np.unpackbits(bits, count=target.size).view(bool)] = label
    return labels


def _overlaps(masks: _Masks) -> dict[int, set[int]]:
    """For each label that overlaps others, those others."""
    overlaps = defaultdict(set)
    for by_label in masks.values():
        covered = np.zeros_like(next(iter(by_label.values())))
        for label, bits in by_label.items():
            if (shared := np.flatnonzero(covered & bits)).size:
                for other, other_bits in by_label.items():
                    if other != label and (other_bits[shared] & bits[shared]).any():
                        overlaps[label].add(other)
                        overlaps[other].add(label)
            covered |= bits
    return overlaps


def _layers(overlaps: dict[int, set[int]]) -> dict[int, int]:
    """Each label's layer, by Brélaz's colouring: the label with the least choice goes next."""
    barred: dict[int, set[int]] = {label: set() for label in sorted(overlaps)}
    layer_of = {}
    while barred:
        label = max(barred, key=lambda label: (len(barred[label]), len(overlaps[label])))
        taken = barred.pop(label)
        layer_of[label] = min(set(range(len(taken) + 1)) - taken)
        for other in overlaps[label] & barred.keys():
            barred[other].add(layer_of[label])
    return layer_of


def _name(segment: Dataset) -> str:
    """The label, or the whole name if we had to cut that to fit."""
    is_ours = value(segment, "TrackingID", "").startswith(TRACKING_PREFIX)
    label = "\\".join(values(segment, "SegmentLabel"))
    return value(segment, "SegmentDescription", label) if is_ours else label


def _colour(file: File, number: int, segment: Dataset) -> Colour | None:
    if len(scaled := values(segment, "RecommendedDisplayCIELabValue")) == 3:
        from skimage.color import lab2rgb  # slow to import, and scans have no need of it

        rgb = lab2rgb(np.multiply(scaled, (100, 255, 255)) / 0xFFFF - (0, 128, 128))
    elif file.photometric == "PALETTE COLOR":
        entry = from_palette(np.array([number], np.uint16), file.header)[0, :3]
        rgb = entry / np.iinfo(entry.dtype).max
    else:
        return None
    red, green, blue = np.rint(255 * rgb).astype(int).tolist()
    return red, green, blue
