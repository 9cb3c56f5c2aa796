"""A scene's values with less noise, and how much noise they have."""

import math

import numpy as np
from numpy.typing import NDArray

from delineo.core.scene import Field, Mask, Scene, sample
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
    shape = np.array(values.shape[1:])
    places = np.array(np.unravel_index(sample(valid, values[0].size, _SAMPLES), values.shape[1:]))
    deviations = []
    for reach in [*np.eye(len(shape), dtype=int), *[np.ones_like(shape)] * finest]:
        corners = np.array(list(np.ndindex(*reach + 1)))
        here = places[:, (places.T + reach < shape).all(axis=1)]
        around = here[:, np.newaxis] + corners.T[..., np.newaxis]
        around = around if valid is None else around[..., valid[*around].all(axis=0)]
        if around.shape[2] >= _FEWEST:
            sums = (values[:, *around] * (-1.0) ** corners.sum(axis=1, keepdims=True)).sum(axis=1)
            deviations.append(np.median(np.abs(sums), axis=1) / math.sqrt(len(corners)))
    return np.min(deviations, axis=0) / _MEDIAN_SIZE if deviations else np.zeros(len(values))
