"""The pictures in a file, each with its own attributes and place."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.datadict import keyword_for_tag

from delineo.core.checks import require_memory
from delineo.core.errors import InputError
from delineo.core.geometry import Floats
from delineo.io.dicom import mosaic
from delineo.io.dicom.attributes import value, values
from delineo.io.dicom.file import File, damaged
from delineo.io.dicom.stored import StoredFrames

MEASURES = "PixelMeasuresSequence"

_FRAME_BYTES = 2000  # of our own bookkeeping
_TIME_AXES = {"FrameTime", "FrameTimeVector", "TimeSliceVector", "TimeSlotVector", "PhaseVector"}
_SLICE_AXES = {"GridFrameOffsetVector", "SliceVector", "SliceLocationVector"}
_NAMING_AXES = {"FrameLabelVector", "PageNumberVector"}


@dataclass(eq=False, repr=False)
class Frame:
    file: File
    stored: StoredFrames
    number: int  # in its file, from 0
    groups: tuple[Dataset, ...]  # its own functional groups, then the shared ones
    is_cine: bool = False  # the frames of its file are time points
    tile: mosaic.Tile | None = None
    position: Floats | None = None  # None unless the orientation is known too
    orientation: tuple[float, ...] = ()
    pixel_spacing: tuple[float, ...] = ()

    def values(self, group: str, keyword: str) -> tuple[Any, ...]:
        """Those of an attribute, which enhanced files keep in a functional group."""
        for groups in self.groups:
            for item in values(groups, group):
                if found := values(item, keyword):
                    return found
        return values(self.file.header, keyword)

    def value(self, group: str, keyword: str, default: Any = None) -> Any:
        return next(iter(self.values(group, keyword)), default)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(part.stop - part.start for part in self.tile) if self.tile else self.file.shape

    @property
    def order(self) -> tuple[int, int]:
        """As the scanner numbered them."""
        return self.file.instance, self.number

    @property
    def plane(self) -> Floats:
        """The world steps down a column and along a row."""
        directions = np.reshape(self.orientation, (2, 3))[::-1]
        return directions * np.reshape(self.pixel_spacing or (1, 1), (2, 1))

    @property
    def normal(self) -> Floats:
        normal = np.cross(self.orientation[:3], self.orientation[3:])
        return normal / np.linalg.norm(normal)


def frames_of(file: File) -> list[Frame]:
    stored = StoredFrames(file)
    require_memory(f"a file of {file.count} frames", file.count * _FRAME_BYTES)
    if file.count > 1 and "TotalPixelMatrixRows" in file.header:
        raise InputError("it is a tiled slide, which is not read: export a region as TIFF")
    own = values(file.header, "PerFrameFunctionalGroupsSequence")
    shared = values(file.header, "SharedFunctionalGroupsSequence")
    if own and len(own) != file.count:
        raise damaged(file.path, f"it describes {len(own)} frames and holds {file.count}")
    is_cine = file.count > 1 and not own and _is_cine(file)
    frames = [
        _placed(Frame(file, stored, number, (*own[number : number + 1], *shared), is_cine))
        for number in range(file.count)
    ]
    first = frames[0]
    if file.count > 1 and not own and not is_cine:
        _spread(frames)
    elif "MOSAIC" in file.image_type and file.count == 1 and first.position is not None:
        tiles = mosaic.tiles(file, first.position, first.plane)
        return [dataclasses.replace(first, tile=tile, position=at) for tile, at in tiles]
    return frames


def _placed(frame: Frame) -> Frame:
    position = frame.values("PlanePositionSequence", "ImagePositionPatient")
    orientation = frame.values("PlaneOrientationSequence", "ImageOrientationPatient")
    if not position and "RECON TOMO" in frame.file.image_type:
        detector = value(frame.file.header, "DetectorInformationSequence", Dataset())
        position = values(detector, "ImagePositionPatient")
        orientation = values(detector, "ImageOrientationPatient")
    spacing = frame.values(MEASURES, "PixelSpacing") or _projected_spacing(frame.file.header)
    if len(spacing) == 2 and min(spacing) > 0:
        frame.pixel_spacing = spacing
    if position and any(orientation):
        if (len(position), len(orientation)) != (3, 6) or not _is_square(orientation):
            raise damaged(frame.file.path, "its position or orientation is not one in space")
        frame.position, frame.orientation = np.array(position, float), orientation
    return frame


def _is_square(orientation: tuple[float, ...]) -> bool:
    """Whether these are two unit vectors at right angles, as far as headers round them."""
    a, b, c, x, y, z = orientation
    errors = a * a + b * b + c * c - 1, x * x + y * y + z * z - 1, a * x + b * y + c * z
    return max(map(abs, errors)) < 0.05


def _projected_spacing(header: Dataset) -> tuple[float, ...]:
    """That of a radiograph, or of an ultrasound picture whose regions agree on it."""
    centimetres = 3
    regions = {
        (10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX))
        for region in values(header, "SequenceOfUltrasoundRegions")
        if {value(region, f"PhysicalUnits{axis}Direction") for axis in "XY"} == {centimetres}
    }
    return regions.pop() if len(regions) == 1 else values(header, "ImagerPixelSpacing")


def _is_cine(file: File) -> bool:
    """Whether the frames of a file without functional groups are time points or slices."""
    pointers = map(keyword_for_tag, values(file.header, "FrameIncrementPointer"))
    axes = {name for name in pointers if name and name not in _NAMING_AXES} or {"FrameTime"}
    axes = {name for name in axes if _varies(name, values(file.header, name))}
    if not (axes <= _TIME_AXES or axes <= _SLICE_AXES):
        raise InputError(
            f"its frames run over {' and '.join(sorted(axes))}, so they are neither one volume "
            "nor one time series: export the frames that you need"
        )
    return bool(axes & _TIME_AXES)


def _varies(keyword: str, entries: tuple[Any, ...]) -> bool:
    is_step = keyword.startswith("FrameTime")
    return any(entries) if is_step else len(set(entries)) > 1


def _spread(frames: list[Frame]) -> None:
    """Move the slices of a file that gives only the first one's position to their own."""
    first, header = frames[0], frames[0].file.header
    if first.position is None:
        return
    corner, offsets = first.position, values(header, "GridFrameOffsetVector")
    if not offsets and (step := value(header, "SpacingBetweenSlices")):
        offsets = tuple(step * number for number in range(len(frames)))
    if len(offsets) < len(frames):
        for frame in frames:
            frame.position, frame.orientation = None, ()
        return
    for frame, offset in zip(frames, offsets, strict=False):
        frame.position = corner + (offset - offsets[0]) * first.normal
