"""Decodes frames into one array of the values that they stand for."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

from delineo.core.errors import InputError
from delineo.io.dicom.attributes import value, values
from delineo.io.dicom.frames import Frame
from delineo.io.files import require_room
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map

_Rescale = tuple[float, float]  # slope and intercept
_NONE = (1.0, 0.0)


def intensities(frames: list[Frame]) -> NDArray[Any]:
    """An array of (frame, row, column), with RGB last for colour."""
    if len({(f.stored.shape[2], f.file.photometric == "PALETTE COLOR") for f in frames}) > 1:
        raise InputError("it mixes grey and colour images: keep one stack's files")
    rescales = [_rescale(frame) for frame in frames]
    with frames[0].file.open() as stream:  # before allocating: it bears out the header's size
        sample = _looked_up(frames[0], frames[0].stored.decode(stream, frames[0].number))
    shape = (len(frames), *frames[0].shape, *sample.shape[2:])
    dtype = np.result_type(sample.dtype, *{frame.stored.dtype for frame in frames})
    dtype = _rescaled_type(dtype, max(frame.stored.bits for frame in frames), rescales)
    require_room(shape, dtype)
    volume = np.empty(shape, dtype)

    def fill(indices: list[int]) -> None:
        report(f"Reading image {indices[0] + 1} of {len(frames)}")
        number, picture = frames[0].number if 0 in indices else None, sample
        with frames[indices[0]].file.open() as stream:
            for index in sorted(indices, key=lambda index: frames[index].number):
                frame = frames[index]
                if frame.number != number:
                    number = frame.number
                    picture = _looked_up(frame, frame.stored.decode(stream, number))
                _store(picture[frame.tile or ...], rescales[index], volume[index])

    # A mosaic is decoded once for all its tiles, and a deflated file only reads forwards.
    jobs = defaultdict(list)
    for index, frame in enumerate(frames):
        jobs[frame.file, frame.file.deflated_from or frame.number].append(index)
    parallel_map(fill, jobs.values())
    return volume


def from_palette(indices: NDArray[Any], header: Dataset) -> NDArray[Any]:
    """The colours of `indices`, on a last axis."""
    count, first, bits = header.RedPaletteColorLookupTableDescriptor
    if count % 2 and len(header.get("RedPaletteColorLookupTableData", b"")) == count + 1:
        # pydicom cannot read a table of bytes that is padded to an even length.
        header = header.group_dataset(0x28)
        header.add_new("RedPaletteColorLookupTableDescriptor", "US", [count + 1, first, bits])
        indices = np.minimum(indices, first + count - 1)
    return apply_color_lut(indices, header)


def _rescale(frame: Frame) -> _Rescale:
    header, group = frame.file.header, "PixelValueTransformationSequence"
    if frame.stored.shape[2] > 1 or values(header, "ModalityLUTSequence"):
        return _NONE
    slope = value(header, "DoseGridScaling") or frame.value(group, "RescaleSlope") or 1
    return float(slope), float(frame.value(group, "RescaleIntercept", 0))


def _looked_up(frame: Frame, stored: NDArray[Any]) -> NDArray[Any]:
    header = frame.file.header
    if frame.file.photometric == "PALETTE COLOR":
        return from_palette(stored, header)
    if values(header, "ModalityLUTSequence"):
        return apply_modality_lut(stored.astype(np.int32), header)  # it subtracts in this type
    return stored


def _rescaled_type(stored: np.dtype[Any], bits: int, rescales: list[_Rescale]) -> np.dtype[Any]:
    """The smallest type that holds whatever the stored bits could stand for."""
    if set(rescales) == {_NONE}:
        return stored
    if bits > 16 or np.mod(rescales, 1).any():
        return np.dtype(np.float32 if bits <= 16 else np.float64)
    largest = (np.abs(rescales) @ (2.0**bits, 1)).max()
    return np.dtype(np.int16 if largest < 2**15 else np.int32 if largest < 2**31 else np.float64)


def _store(picture: NDArray[Any], rescale: _Rescale, out: NDArray[Any]) -> None:
    if out.dtype.kind == "f" and rescale != _NONE:
        out[...] = picture * rescale[0] + rescale[1]  # in doubles, so that it is rounded once
        return
    slope, intercept = map(int, rescale)
    out[...] = picture
    if slope != 1:
        out *= slope
    if intercept:
        out += intercept
