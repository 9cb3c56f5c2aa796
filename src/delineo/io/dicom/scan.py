"""Reads a series of images."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import warn
from delineo.core.image import Image
from delineo.io.dicom.intensities import intensities
from delineo.io.dicom.series import Series
from delineo.io.dicom.stack import Stack, arrange
from delineo.io.files import require_room


def read_scan(files: Series) -> Image:
    stack = arrange(files)
    times, channels = len(stack.frames), len(stack.frames[0])
    data = intensities([frame for time in stack.frames for volume in time for frame in volume])
    data = data.reshape(times * channels, len(stack.slices), *data.shape[1:])
    if stack.depths is not None:
        data = _on_even_steps(data, stack)
    colours = data.shape[4:]
    data = data.reshape(*[size for size in (times, channels) if size > 1], *stack.shape, *colours)
    paths = tuple(str(file.path.resolve()) for file in files)
    reference = {"dicom": {"paths": paths, "series": files[0].series_uid}}
    first = stack.slices[0].file
    return Image(
        data,
        channel_axis=-1 if colours else int(times > 1) if channels > 1 else None,
        time_axis=0 if times > 1 else None,
        geometry=dataclasses.replace(stack.geometry, reference=reference),
        metadata={"modality": first.modality, "photometric": first.photometric},
    )


def _on_even_steps(volumes: NDArray[Any], stack: Stack) -> NDArray[np.float32]:
    assert stack.depths is not None
    shape = (len(volumes), stack.shape[0], *volumes.shape[2:])
    require_room(shape, np.float32)
    even = np.empty(shape, np.float32)
    for index, at in enumerate(stack.fractional_slices):
        below = min(int(at), len(stack.slices) - 2)
        even[:, index] = volumes[:, below] * (below + 1 - at) + volumes[:, below + 1] * (at - below)
    step = stack.geometry.steps[0] @ stack.slices[0].normal
    gaps = np.diff(stack.depths) * step
    warn(
        f"the slices are unevenly spaced, {gaps.min():.3g} to {gaps.max():.3g} mm apart: "
        f"they are interpolated onto steps of {step:.3g} mm"
    )
    return even
