"""The grid of a DICOM SEG, which may have left out its empty frames."""

from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from delineo.core.errors import InputError
from delineo.core.geometry import Floats, Geometry
from delineo.io.dicom.attributes import value
from delineo.io.dicom.file import damaged
from delineo.io.dicom.frames import MEASURES, Frame
from delineo.io.dicom.series import scan_beside
from delineo.io.dicom.stack import (
    EVEN,
    arrange,
    by_position,
    flat_grid_of,
    grid_of,
    is_parallel,
    positions_of,
)

_LONGEST = 5000  # mm, which is more than any scanner's table
_MOST_SLICES = 20_000


class SegGrid(NamedTuple):
    geometry: Geometry
    shape: tuple[int, ...]
    planes: dict[Frame, list[int]]  # those of the grid that each frame fills


def seg_grid(frames: list[Frame]) -> SegGrid:
    first = frames[0]
    if not all(is_parallel(frame, first) for frame in frames):
        raise InputError("its frames are not parallel: export each segment on one grid")
    if first.position is None:
        return _flat(frames)
    slices = by_position(frames)
    positions = positions_of([each[0] for each in slices])
    heights = (positions - positions[0]) @ first.normal
    if heights[-1] > _LONGEST:
        raise damaged(first.file.path, f"its frames lie {heights[-1] / 1000:,.0f} m apart")
    stated, thickness = (
        abs(first.value(MEASURES, keyword, 0))
        for keyword in ("SpacingBetweenSlices", "SliceThickness")
    )
    finest = np.diff(heights).min() if len(slices) > 1 else 1
    grid = (
        _even(slices, heights, stated)
        or _of_its_scan(slices)
        or _even(slices, heights, thickness)
        or _even(slices, heights, finest)
    )
    if grid is None:
        raise InputError(
            "its frames are unevenly spaced, and only their scan can say which slices are empty: "
            "put the file in the folder of its series"
        )
    return grid


def _flat(frames: list[Frame]) -> SegGrid:
    sources = {
        (value(source, "ReferencedSOPInstanceUID"), value(source, "ReferencedFrameNumber"))
        for frame in frames
        for source in frame.values("DerivationImageSequence", "SourceImageSequence")
    }
    if len(sources) > 1:
        raise InputError("its frames have no positions: export it with them, or as NIfTI")
    return SegGrid(flat_grid_of(frames[0]), frames[0].shape, {frame: [0] for frame in frames})


def _even(slices: list[list[Frame]], heights: Floats, spacing: float) -> SegGrid | None:
    """The grid with about this spacing, if all the slices lie on it."""
    if not spacing or heights[-1] / spacing > _MOST_SLICES:
        return None
    # Gap by gap, or a rounded spacing would drift.
    counts = np.rint(np.diff(heights) / spacing)
    indices = np.concatenate([[0], np.cumsum(counts)]).astype(int)
    first, last = slices[0][0], slices[-1][0]
    step = first.normal * spacing
    if len(slices) > 1:
        exact = heights[-1] / max(indices[-1], 1)
        misfit = max(np.abs(heights / exact - indices).max() / 2, abs(exact / spacing - 1))
        if not counts.all() or misfit > EVEN:
            return None
        step = np.subtract(*positions_of([last, first])) / indices[-1]
    planes = {f: [index] for each, index in zip(slices, indices, strict=True) for f in each}
    return SegGrid(grid_of(first, step), (int(indices[-1]) + 1, *first.shape), planes)


def _of_its_scan(slices: list[list[Frame]]) -> SegGrid | None:
    """The grid on which the scan is read, if that lies beside the file and has these slices."""
    first = slices[0][0]
    series = value(first.file.header, "ReferencedSeriesSequence", Dataset())
    try:
        files = scan_beside(first.file.path, value(series, "SeriesInstanceUID"))
        stack = arrange(files) if files else None
    except InputError:  # the faults of its neighbours are not this file's
        return None
    if stack is None or not is_parallel(first, stack.slices[0]):
        return None
    own, nearest = positions_of(stack.slices), np.rint(stack.fractional_slices)
    planes: dict[Frame, list[int]] = {}
    for frames in slices:
        distances = np.linalg.norm(own - positions_of(frames[:1]), axis=1)
        if distances.min() > 0.1 * min(stack.geometry.spacing):
            return None
        planes |= dict.fromkeys(frames, np.flatnonzero(nearest == distances.argmin()).tolist())
    return SegGrid(stack.geometry, stack.shape, planes)
