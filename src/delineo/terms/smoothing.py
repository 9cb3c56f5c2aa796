"""A scene's values with less noise, and how much noise they have."""

import numpy as np
from numpy.typing import NDArray

from delineo.core.scene import Field, Mask, Scene, sample
from delineo.ops.filters import Blur

_SAMPLES, _FEWEST = 1 << 13, 32
_MEDIAN_GAP = 0.954  # between two draws of a Gaussian, in its deviations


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


def noise_deviations(values: Field, valid: Mask | None) -> NDArray[np.float64]:
    """For each channel, from how neighbours typically differ along the axis where that is least.

    They are 0 if there are too few pixels to tell.
    """
    shape = values.shape[1:]
    places = np.array(np.unravel_index(sample(valid, values[0].size, _SAMPLES), shape))
    gaps = []
    for axis, step in enumerate(np.eye(len(shape), dtype=np.intp)[..., np.newaxis]):
        here = places[:, places[axis] + 1 < shape[axis]]
        here = here if valid is None else here[:, valid[*(here + step)]]
        if here.shape[1] >= _FEWEST:
            gaps.append(np.median(np.abs(values[:, *(here + step)] - values[:, *here]), axis=1))
    return np.min(gaps, axis=0) / np.float64(_MEDIAN_GAP) if gaps else np.zeros(len(values))
