"""A scene's values with less noise, and how much noise they have."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.scene import Field, Mask, Scene, minus, sample
from delineo.ops.filters import Blur

_SAMPLES, _FEWEST = 1 << 13, 32
_MEDIAN_SIZE = 0.6745  # of a draw from a Gaussian, in its deviations


def blurred(scene: Scene, blur: float) -> Field:
    """The scene's values under a Gaussian of that deviation, in pixels of the mean size.

    The scene forgets its own, so these are the caller's to change.
    """
    values = scene.values
    scene.forget_values()
    if blur:
        smooth = Blur(blur, scene.shape, scene.spacing, scene.valid)
        for channel in values:
            channel[...] = smooth(channel)
    return values


def noise_deviations(
    values: Field, valid: Mask | None, finest: bool = False
) -> NDArray[np.float64]:
    """For each channel, from how neighbours typically differ along the axis where that is least.

    The `finest` noise may be less: it is also sought in differences along all axes at once, which
    fine structure hardly shows in. They are 0 if there are too few pixels to tell.
    """
    ndim = values.ndim - 1
    reaches = [*np.eye(ndim, dtype=int), *[np.ones(ndim, int)] * finest]
    deviations = [
        np.median(np.abs(contrasts), axis=1)
        for _, contrasts in _blocks(values, valid, reaches)
        if contrasts.shape[1] >= _FEWEST
    ]
    return np.min(deviations, axis=0) / _MEDIAN_SIZE if deviations else np.zeros(len(values))


def noise_levels(channels: NDArray[Any], valid: Mask | None) -> NDArray[np.float64]:
    """The deviation of each channel's white noise, in its own unit; 0 if there is none.

    It goes by differences along all axes at once, in blocks that are not of one or two values: a
    blank background, a saturated part and a drawing's edges say nothing of the noise.
    """
    ((blocks, contrasts),) = _blocks(channels, valid, [np.ones(channels.ndim - 1, int)])
    levels = np.zeros(len(channels))
    for channel, (own, sizes) in enumerate(zip(blocks, np.abs(contrasts), strict=True)):
        is_varied = ((own != own.min(axis=0)) & (own != own.max(axis=0))).any(axis=0)
        sizes = np.sort(sizes[is_varied if len(own) > 2 else sizes > 0])
        if len(sizes) >= _FEWEST:  # about the median, which alone would move in whole steps
            levels[channel] = sizes[len(sizes) * 3 // 10 : len(sizes) * 7 // 10].mean()
    return levels / _MEDIAN_SIZE


def _blocks(
    values: NDArray[Any], valid: Mask | None, reaches: list[NDArray[np.int_]]
) -> Iterator[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """For each reach, sample blocks as (channel, corner, block), and their alternating sums, which
    have the deviation of white noise.
    """
    shape = np.array(values.shape[1:])
    places = np.array(np.unravel_index(sample(valid, values[0].size, _SAMPLES), values.shape[1:]))
    for reach in reaches:
        corners = np.array(list(np.ndindex(*reach + 1)))
        here = places[:, (places.T + reach < shape).all(axis=1)]
        around = here[:, np.newaxis] + corners.T[..., np.newaxis]
        around = around if valid is None else around[..., valid[*around].all(axis=0)]
        picked = values[:, *around]
        blocks = minus(picked, picked[:, :1])
        signs = (-1.0) ** corners.sum(axis=1, keepdims=True) / math.sqrt(len(corners))
        yield blocks, (blocks * signs).sum(axis=1)
