"""Tells what several pictures of one slice are: time points, channels, or both."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from pydicom.valuerep import DT

from delineo.core.errors import InputError
from delineo.io.dicom.attributes import value, values
from delineo.io.dicom.frames import Frame

Repeats = list[list[list[Frame]]]  # by time point, channel and slice
_Clock = Callable[[Frame], float | None]

_CONTENT, _CARDIAC = "FrameContentSequence", "CardiacSynchronizationSequence"
_CONTRASTS = (
    ("MREchoSequence", "EffectiveEchoTime"),
    ("MREchoSequence", "EchoTime"),
    ("MREchoSequence", "EchoNumbers"),
    ("MRModifierSequence", "InversionTimes"),
    ("MRModifierSequence", "InversionTime"),
    ("MRTimingAndRelatedParametersSequence", "FlipAngle"),
    ("MRImageFrameTypeSequence", "ComplexImageComponent"),
    ("MRImageFrameTypeSequence", "FrameType"),
    ("MRImageFrameTypeSequence", "ImageType"),
    ("CTReconstructionSequence", "ConvolutionKernel"),
    ("CTXRayDetailsSequence", "KVP"),
)
_PRIVATE_B_VALUES = (
    (0x19, 0x0C, "SIEMENS MR HEADER"),
    (0x43, 0x39, "GEMS_PARM_01"),
    (0x2001, 0x03, "Philips Imaging DD 001"),
)
_EVEN = 0.05  # of the interval: clocks jitter


def sort_repeats(slices: list[list[Frame]]) -> tuple[Repeats, float | None]:
    """The frames of each slice sorted into volumes, and the seconds between those if known."""
    if len({len(frames) for frames in slices}) > 1:
        counts = sorted({len(frames) for frames in slices})
        raise InputError(
            f"some slices have {counts[0]} images and others {counts[-1]}, so files are missing "
            "or stacks overlap: copy the series again, or keep one stack's files"
        )
    if len(slices[0]) == 1:
        return [[[frames[0] for frames in slices]]], None
    channels = [_channels(sorted(frames, key=lambda frame: frame.order)) for frames in slices]
    sizes = {len(frames) for each in channels for frames in each.values()}
    if len(sizes) > 1 or any(each.keys() != channels[0].keys() for each in channels):
        raise _unsorted()
    runs = [[each[contrast] for each in channels] for contrast in sorted(channels[0])]
    interval = _sort_in_time([run for channel in runs for run in channel])
    times = range(sizes.pop())
    return [[[run[time] for run in channel] for channel in runs] for time in times], interval


def are_repeats(frames: list[Frame]) -> bool:
    """For frames with no position: whether anything says that they are not slices."""
    readings = [
        (_contrast(frame), _b_value(frame), _time_index(frame), _trigger(frame)) for frame in frames
    ]
    return len(set(readings)) > 1


def _channels(frames: list[Frame]) -> dict[Any, list[Frame]]:
    if "DIFFUSION" in frames[0].file.image_type or len(set(map(_b_value, frames))) > 1:
        # Each measurement is a channel, even one that repeats another.
        return {(index, _b_value(frame)): [frame] for index, frame in enumerate(frames)}
    channels = defaultdict(list)
    for frame in frames:
        channels[_contrast(frame)].append(frame)
    return channels


def _contrast(frame: Frame) -> tuple[Any, ...]:
    return tuple(frame.values(*attribute) for attribute in _CONTRASTS)


def _b_value(frame: Frame) -> str | None:
    if (standard := frame.value("MRDiffusionSequence", "DiffusionBValue")) is not None:
        return str(standard)
    for attribute in _PRIVATE_B_VALUES:
        try:
            element = frame.file.header.get_private_item(*attribute)
        except KeyError:
            continue
        return str(element.value[0] if element.VM > 1 else element.value)
    return None


def _sort_in_time(runs: list[list[Frame]]) -> float | None:
    """Sort each run of time points in place, and give their interval."""
    if len(runs[0]) == 1:
        return None
    if runs[0][0].is_cine:
        return _cine_interval(runs)
    for clock in (_time_index, *_STOPWATCHES, _cardiac_phase, _acquisition_number):
        if all(_tells_apart(clock, run) for run in runs):
            for run in runs:
                run.sort(key=lambda frame: clock(frame) or 0)
            return _interval(runs[0])
    raise _unsorted()


def _tells_apart(clock: _Clock, run: list[Frame]) -> bool:
    return len(set(map(clock, run)) - {None}) == len(run)


def _cine_interval(runs: list[list[Frame]]) -> float | None:
    file = runs[0][0].file
    if any(len(run) != run[0].file.count for run in runs):
        raise InputError("it holds several cine loops: name one file")
    steps = values(file.header, "FrameTimeVector")[1:] or values(file.header, "FrameTime")
    return _even_step(np.array(steps) / 1000)


def _interval(run: list[Frame]) -> float | None:
    repetition = run[0].value("MRTimingAndRelatedParametersSequence", "RepetitionTime", 0) / 1000
    for clock in _STOPWATCHES:
        if _tells_apart(clock, run):
            step = _even_step(np.diff([clock(frame) or 0 for frame in run]))
            is_repetition = step and abs(step - repetition) < 0.01 * step  # which has no jitter
            return repetition if is_repetition else step
    return repetition if repetition and run[0].tile else None


def _even_step(steps: Any) -> float | None:
    mean = float(np.mean(steps)) if len(steps) else 0
    return mean if mean > 0 and np.abs(steps - mean).max() <= _EVEN * mean else None


def _time_index(frame: Frame) -> float | None:
    enhanced = frame.value(_CONTENT, "TemporalPositionIndex")
    return enhanced or value(frame.file.header, "TemporalPositionIdentifier")


def _trigger(frame: Frame) -> float | None:
    classic = value(frame.file.header, "TriggerTime")
    return _seconds(frame.value(_CARDIAC, "NominalCardiacTriggerDelayTime", classic))


def _reference_time(frame: Frame) -> float | None:
    return _seconds(value(frame.file.header, "FrameReferenceTime"))


def _acquisition_time(frame: Frame) -> float | None:
    header = frame.file.header
    stamp = frame.value(_CONTENT, "FrameAcquisitionDateTime", value(header, "AcquisitionDateTime"))
    if not stamp and (time := value(header, "AcquisitionTime")):
        stamp = f"{value(header, 'AcquisitionDate', '20000101')}{time}"
    try:
        moment = DT(stamp) if stamp else None
    except ValueError:  # anonymised
        return None
    return (moment.replace(tzinfo=None) - DT("20000101")).total_seconds() if moment else None


def _cardiac_phase(frame: Frame) -> float | None:
    return frame.value(_CARDIAC, "NominalPercentageOfCardiacPhase")


def _acquisition_number(frame: Frame) -> float | None:
    return value(frame.file.header, "AcquisitionNumber")


def _seconds(milliseconds: float | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000


def _unsorted() -> InputError:
    return InputError(
        "several images share a position, and nothing sorts them into time points or channels: "
        "keep one stack's files"
    )


_STOPWATCHES = (_trigger, _reference_time, _acquisition_time)  # the clocks that read seconds
