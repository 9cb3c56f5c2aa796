"""DICOM series. Slices are placed by their positions, never by their names or thickness."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.misc import is_dicom
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels

from delineo.core.errors import InputError, warn
from delineo.core.geometry import Floats, Geometry
from delineo.core.image import Image
from delineo.io.files import require_room
from delineo.io.headers import stacked
from delineo.runtime.reporting import report

__all__ = ["is_dicom", "read"]

_EVEN = 0.02  # of a step: headers round their positions
_MOST_UPSAMPLING = 4


class _Frame(NamedTuple):
    path: Path
    header: pydicom.Dataset
    number: int

    def get(self, group: str, keyword: str, default: Any = None) -> Any:
        """An attribute, which enhanced files keep in a functional group."""
        own = self.header.get("PerFrameFunctionalGroupsSequence", [])[self.number : self.number + 1]
        shared = self.header.get("SharedFunctionalGroupsSequence", [])
        places = [item for groups in (*own, *shared) for item in groups.get(group, [])]
        values = (place.get(keyword) for place in (*places, self.header))
        return next((value for value in values if value not in (None, "")), default)

    @property
    def position(self) -> Any:
        return self.get("PlanePositionSequence", "ImagePositionPatient")

    @property
    def orientation(self) -> Any:
        return self.get("PlaneOrientationSequence", "ImageOrientationPatient")

    @property
    def pixel_spacing(self) -> Any:
        return self.get("PixelMeasuresSequence", "PixelSpacing")

    @property
    def rescale(self) -> tuple[float, float]:
        group = "PixelValueTransformationSequence"
        return float(self.get(group, "RescaleSlope", 1)), float(
            self.get(group, "RescaleIntercept", 0)
        )


def read(paths: list[Path], series: str | int | None) -> Image:
    if not is_dicom(paths[0]):
        raise InputError("its format is unknown: give NIfTI, NRRD, TIFF, PNG, JPEG, .npy or DICOM")
    frames = _frames_of_series(paths, series)
    first = frames[0]
    if "MOSAIC" in first.header.get("ImageType", ()) or first.header.get("Modality") == "SEG":
        raise InputError("it is a mosaic or a DICOM SEG, which are not read: convert it to NIfTI")
    if all(frame.position and frame.orientation for frame in frames):
        frames, geometry, depths = _place(frames)
        data = _pixels(frames)
        if depths is not None:
            data = _resample(data, depths)
    else:
        frames.sort(key=lambda frame: int(frame.header.get("InstanceNumber") or 0))
        data, geometry = _pixels(frames), _unplaced(frames)
        data = data[0] if geometry.ndim == 2 else data
    metadata = {
        "modality": str(first.header.get("Modality", "")),
        "photometric": str(first.header.get("PhotometricInterpretation", "")),
    }
    channel_axis = -1 if data.ndim > geometry.ndim else None
    return Image(data, channel_axis=channel_axis, geometry=geometry, metadata=metadata)


def _frames_of_series(paths: list[Path], wanted: str | int | None) -> list[_Frame]:
    found: dict[str, dict[str, tuple[Path, pydicom.Dataset]]] = defaultdict(dict)
    for count, path in enumerate(paths, 1):
        report(f"Reading header {count} of {len(paths)}")
        header = pydicom.dcmread(path, stop_before_pixels=True)
        if "Rows" in header:  # not a DICOMDIR or a report
            # A copy of a file is the same instance in the same place, and counts once.
            key = f"{header.get('SOPInstanceUID', path)} {header.get('ImagePositionPatient')}"
            found[str(header.get("SeriesInstanceUID", ""))][key] = path, header
    if not found:
        raise InputError("it holds no DICOM images: name the folder of one series")
    numbers = {
        uid: str(next(iter(files.values()))[1].get("SeriesNumber")) for uid, files in found.items()
    }
    chosen = [uid for uid in found if wanted is None or str(wanted) in (uid, numbers[uid])]
    if len(chosen) != 1:
        listing = "; ".join(f"{numbers[uid]} (UID {uid}, {len(found[uid])} files)" for uid in found)
        raise InputError(f"it holds the series {listing}: pick one with series= or --series")
    files = found[chosen[0]].values()
    counts = [int(header.get("NumberOfFrames") or 1) for _, header in files]
    shapes = {(header.Rows, header.Columns) for _, header in files}
    if len(shapes) > 1:
        raise InputError(f"its images differ in size, {sorted(shapes)}: keep one stack's files")
    require_room((sum(counts), *shapes.pop()), np.float32)
    return [
        _Frame(*file, number)
        for file, count in zip(files, counts, strict=True)
        for number in range(count)
    ]


def _place(frames: list[_Frame]) -> tuple[list[_Frame], Geometry, Floats | None]:
    """The frames in order, their grid, and their fractional slice indices if those are uneven."""
    planes = np.array([[*f.orientation, *(f.pixel_spacing or (1, 1))] for f in frames], float)
    if not np.allclose(planes, planes[0], atol=1e-3):
        raise InputError("its slices differ in orientation or pixel size: keep one stack's files")
    along_row, down_column, (row_step, column_step) = planes[0, :3], planes[0, 3:6], planes[0, 6:]
    normal = np.cross(along_row, down_column)
    frames = sorted(frames, key=lambda frame: np.array(frame.position, float) @ normal)
    positions = np.array([frame.position for frame in frames], float)
    depths = None
    if len(frames) == 1:
        step = normal * float(frames[0].get("PixelMeasuresSequence", "SliceThickness") or 1)
    else:
        step, depths = _slice_step(frames, positions, normal)
    steps = np.array([step, down_column * row_step, along_row * column_step])
    return frames, Geometry(steps, positions[0], "mm" if frames[0].pixel_spacing else None), depths


def _slice_step(
    frames: list[_Frame], positions: Floats, normal: Floats
) -> tuple[Floats, Floats | None]:
    heights = (positions - positions[0]) @ normal
    gaps = np.diff(heights)
    if gaps.min() < 1e-4:
        raise InputError(
            "several images share a position, as echoes or time points do: keep one stack's files"
        )
    span, count = positions[-1] - positions[0], len(frames) - 1  # not the normal if tilted
    share = heights / heights[-1]
    if np.abs(positions[0] + np.outer(share, span) - positions).max() > 0.1 * gaps.min() + 0.01:
        raise InputError("its slices do not lie along one line: keep one stack's files")
    if np.abs(share * count - np.arange(len(frames))).max() <= _EVEN:
        return span / count, None

    numbers = [int(frame.header.get("InstanceNumber") or 0) for frame in frames]
    skips = np.abs(np.diff(numbers))
    for index in np.flatnonzero((skips > skips.min()) & (gaps > 1.5 * gaps.min())):
        raise InputError(
            f"a slice is missing between instances {numbers[index]} and {numbers[index + 1]} "
            f"(instance {min(numbers[index : index + 2]) + skips.min()}): copy the series again"
        )
    count = min(round(heights[-1] / gaps.min()), _MOST_UPSAMPLING * count)
    warn(
        f"the slices are unevenly spaced, {gaps.min():.3g} to {gaps.max():.3g} mm apart: "
        f"they are interpolated onto steps of {heights[-1] / count:.3g} mm"
    )
    return span / count, share * count


def _unplaced(frames: list[_Frame]) -> Geometry:
    first = frames[0]
    in_plane = first.pixel_spacing or first.header.get("ImagerPixelSpacing")
    spacing, unit = ([float(step) for step in in_plane], "mm") if in_plane else ([1.0, 1.0], None)
    if len(frames) == 1:
        return Geometry.from_spacing(spacing, 2, unit)
    if unit and (step := first.get("PixelMeasuresSequence", "SpacingBetweenSlices")):
        return Geometry.from_spacing([abs(float(step)), *spacing], 3, unit)
    return stacked(spacing, unit, first.path)


def _pixels(frames: list[_Frame]) -> NDArray[Any]:
    """The frames' values, rescaled, decoding each file once."""
    rescales = np.array([frame.rescale for frame in frames])
    slices_of: dict[Path, dict[int, int]] = defaultdict(dict)
    for index, frame in enumerate(frames):
        slices_of[frame.path][frame.number] = index
    volume: Any = None
    for count, (path, slices) in enumerate(slices_of.items(), 1):
        report(f"Reading file {count} of {len(slices_of)}")
        for number, stored in zip(range(len(slices)), iter_pixels(path), strict=True):
            index = slices[number]
            header, (slope, intercept) = frames[index].header, rescales[index]
            if header.PhotometricInterpretation == "PALETTE COLOR":
                stored = apply_color_lut(stored, header)
            if volume is None:
                dtype = _rescaled_type(stored.dtype, header.get("BitsStored", 32), rescales)
                volume = np.empty((len(frames), *stored.shape), dtype)
            volume[index] = stored if (slope, intercept) == (1, 0) else stored * slope + intercept
    return np.asarray(volume)


def _rescaled_type(stored: np.dtype[Any], bits: int, rescales: Floats) -> np.dtype[Any]:
    if (rescales == (1, 0)).all():
        return stored.newbyteorder("=")
    if bits > 16 or (rescales % 1).any():
        return np.dtype(np.float32 if bits <= 16 else np.float64)
    largest = (np.abs(rescales) @ (2.0**bits, 1)).max()
    return np.dtype(np.int16 if largest < 2**15 else np.int32 if largest < 2**31 else np.float64)


def _resample(slices: NDArray[Any], depths: Floats) -> NDArray[np.float32]:
    shape = (round(depths[-1]) + 1, *slices.shape[1:])
    require_room(shape, np.float32)
    even = np.empty(shape, np.float32)
    for index, at in enumerate(np.interp(np.arange(len(even)), depths, np.arange(len(depths)))):
        below = min(int(at), len(slices) - 2)
        even[index] = slices[below] * (below + 1 - at) + slices[below + 1] * (at - below)
    return even
