"""Arranges the frames of a series on one grid, without decoding them."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from delineo.core.errors import InputError, warn
from delineo.core.geometry import Floats, Geometry
from delineo.io.dicom.frames import MEASURES, Frame, frames_of
from delineo.io.dicom.repeats import Repeats, are_repeats, sort_repeats
from delineo.io.dicom.series import Series
from delineo.io.headers import stacked

EVEN = 0.02  # of a step: headers round their positions

_MOST_UPSAMPLING = 4
_RADIOGRAPHS = {"CR", "DX", "MG", "IO", "PX"}


class Stack(NamedTuple):
    frames: Repeats
    geometry: Geometry
    depths: Floats | None = None  # the slices' fractional indices in the grid, if uneven

    @property
    def slices(self) -> list[Frame]:
        """Those of the first volume."""
        return self.frames[0][0]

    @property
    def shape(self) -> tuple[int, ...]:
        depth = len(self.slices) if self.depths is None else round(self.depths[-1]) + 1
        return (depth, *self.slices[0].shape)[-self.geometry.ndim :]

    @property
    def fractional_slices(self) -> Floats:
        """Where each plane of the grid lies among `slices`."""
        own = np.arange(len(self.slices), dtype=float)
        return own if self.depths is None else np.interp(range(self.shape[0]), self.depths, own)


def arrange(files: Series) -> Stack:
    scanned = [file for file in files if "LOCALIZER" not in file.image_type] or files
    frames = _one_stack([frame for file in scanned for frame in frames_of(file)])
    if frames[0].position is None:
        return _unplaced(sorted(frames, key=lambda frame: frame.order))
    repeats, interval = sort_repeats(by_position(frames))
    slices = repeats[0][0]
    if len(slices) == 1:
        step, depths = (
            slices[0].normal * abs(slices[0].value(MEASURES, "SliceThickness") or 1),
            None,
        )
    else:
        step, depths = _slice_step(slices)
    geometry = dataclasses.replace(grid_of(slices[0], step), interval=interval)
    return Stack(repeats, geometry, depths)


def grid_of(first: Frame, step: Floats) -> Geometry:
    assert first.position is not None
    unit = "mm" if first.pixel_spacing else None
    return Geometry(np.vstack([step, first.plane]), first.position, unit)


def flat_grid_of(frame: Frame) -> Geometry:
    spacing = frame.pixel_spacing
    return Geometry.from_spacing(spacing or None, 2, "mm" if spacing else None)


def is_parallel(frame: Frame, other: Frame) -> bool:
    """Whether the two have the same pixels, apart from their position."""
    numbers = [(*f.shape, *f.orientation, *f.pixel_spacing) for f in (frame, other)]
    return len(numbers[0]) == len(numbers[1]) and all(
        abs(a - b) <= 1e-3 for a, b in zip(*numbers, strict=True)
    )


def by_position(frames: list[Frame]) -> list[list[Frame]]:
    """The frames of each slice, along the normal. The slices must lie on one line."""
    positions = positions_of(frames)
    heights = positions @ frames[0].normal
    order = np.argsort(heights, kind="stable")
    positions, heights = positions[order], heights[order] - heights[order[0]]
    pixel = min(frames[0].pixel_spacing or (1,))
    gaps = np.diff(heights)
    starts = np.flatnonzero(gaps > min(EVEN * pixel, 0.01)) + 1
    line = positions[0]  # which is not along the normal if the gantry was tilted
    if starts.size:
        line = line + np.outer(heights / heights[-1], positions[-1] - positions[0])
    if np.abs(positions - line).max() > 0.25 * pixel:
        raise InputError("its slices do not lie along one line: keep one stack's files")
    return [[frames[index] for index in part] for part in np.split(order, starts)]


def positions_of(frames: list[Frame]) -> Floats:
    return np.array([frame.position for frame in frames])


def _one_stack(frames: list[Frame]) -> list[Frame]:
    """The frames without the lone views from another side that show where a stack lies."""
    stacks: list[list[Frame]] = []
    for frame in frames:
        if home := next((stack for stack in stacks if is_parallel(frame, stack[0])), None):
            home.append(frame)
        elif len(stacks) > 8:
            raise _mixed()
        else:
            stacks.append([frame])
    main, *others = sorted(stacks, key=len, reverse=True)
    for view, *more in others:
        if more or len(main) <= len(others) + 1 or main[0].position is None:
            raise _mixed()
        if view.position is not None and abs(view.normal @ main[0].normal) > 0.9:
            raise _mixed()
    if others:
        names = ", ".join(sorted({view.file.path.name for view, *_ in others}))
        warn(f"a view that is not of the stack is left out as a localiser, from {names}")
    return main


def _mixed() -> InputError:
    return InputError(
        "its images differ in size, orientation or pixel size: keep one stack's files, "
        "or name one file"
    )


def _slice_step(slices: list[Frame]) -> tuple[Floats, Floats | None]:
    positions = positions_of(slices)
    heights = (positions - positions[0]) @ slices[0].normal
    span, count = positions[-1] - positions[0], len(slices) - 1
    share = heights / heights[-1]
    if np.abs(share * count - np.arange(len(slices))).max() <= EVEN:
        return span / count, None
    gaps = np.diff(heights)
    _require_one_whole_stack(slices, gaps)
    count = min(round(heights[-1] / gaps.min()), _MOST_UPSAMPLING * count)
    return span / count, share * count


def _require_one_whole_stack(slices: list[Frame], gaps: Floats) -> None:
    """Uneven steps may be as scanned, but may also come from lost or mingled files."""
    numbers = [frame.file.instance for frame in slices]
    skips = np.abs(np.diff(numbers))
    rises = [a.order < b.order for a, b in itertools.pairwise(slices) if a.order != b.order]
    if np.count_nonzero(np.diff(rises)) > 2:
        raise InputError(
            "its slices are unevenly spaced and numbered back and forth, so files are missing "
            "or stacks are mingled: copy the series again, or keep one stack's files"
        )
    for index in np.flatnonzero((skips > max(skips.min(), 1)) & (gaps > 1.5 * gaps.min())):
        raise InputError(
            f"a slice is missing between instances {numbers[index]} and {numbers[index + 1]} "
            f"(instance {min(numbers[index : index + 2]) + skips.min()}): copy the series again"
        )


def _unplaced(frames: list[Frame]) -> Stack:
    first, flat = frames[0], flat_grid_of(frames[0])
    if len(frames) == 1 or first.is_cine:
        repeats, interval = sort_repeats([frames])
        return Stack(repeats, dataclasses.replace(flat, interval=interval))
    is_one_file = first.file is frames[-1].file
    are_separate = first.file.modality in _RADIOGRAPHS or any(f.file.count > 1 for f in frames)
    if (are_separate and not is_one_file) or are_repeats(frames):
        raise InputError("its images have no positions and are not one volume: name one file")
    if flat.unit and (step := first.value(MEASURES, "SpacingBetweenSlices")):
        return Stack([[frames]], Geometry.from_spacing([abs(step), *flat.spacing], 3, flat.unit))
    return Stack([[frames]], stacked(flat.spacing, flat.unit, first.file.path))
