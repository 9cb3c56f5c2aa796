"""Data terms for two labels: at each pixel, the log of the odds for the second label."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.align import on_grid_of
from delineo.core.checks import real_array
from delineo.core.errors import InputError
from delineo.core.image import Image, geometry_of, squeezed
from delineo.core.scene import Field, Scene
from delineo.core.seeds import Seeds
from delineo.terms.appearance import log_likelihoods, look_up
from delineo.terms.palette import Palette

#: Gives the log odds for some rows of a scene.
LogOdds = Callable[[slice], Field]

#: No pixel alone is trusted beyond these log odds.
SUREST = 12.0


def learnt_from_strokes(scene: Scene, seeds: Seeds) -> LogOdds:
    """Compare what the two labels' strokes look like, the nearer strokes counting for more."""
    palette = Palette.fit(scene, seeds)
    scores = log_likelihoods(scene, seeds, palette)
    table = np.clip(scores[..., 1, :] - scores[..., 0, :], -SUREST, SUREST)
    return lambda rows: look_up(table, palette.shades(scene.values[:, rows]), scene.shape, rows)


def given_by_probabilities(scene: Scene, probabilities: ArrayLike) -> LogOdds:
    """From both classes' probabilities on axis 0, or from the second class's alone."""
    maps = _class_maps(scene.image, probabilities)
    if len(maps) > 2:
        raise InputError(f"probabilities has {len(maps)} classes: graph-cut takes two")
    maps = maps.reshape(len(maps), *scene.shape)
    where = True if scene.valid is None else scene.valid
    low, high = maps.min(where=where, initial=0), maps.max(where=where, initial=0)
    # Classifiers also save integers. Two maps need no scale, since only their ratio counts.
    full = 256**maps.itemsize - 1 if maps.dtype in (np.uint8, np.uint16) and high > 1 else 1
    if not (low >= 0 and np.isfinite(high) and (len(maps) == 2 or high <= full + 1e-3)):
        raise InputError(
            f"probabilities run from {low} to {high}: give numbers from 0 to 1, "
            "so apply the softmax to logits"
        )

    def odds(rows: slice) -> Field:
        second = maps[-1, rows].astype(np.float64)
        first = maps[0, rows].astype(np.float64) if len(maps) == 2 else full - second
        ratio = np.log(np.fmax(second, 1e-300)) - np.log(np.fmax(first, 1e-300))
        return np.asarray(np.clip(ratio, -SUREST, SUREST), np.float32)

    return odds


def _class_maps(image: Image, probabilities: ArrayLike) -> NDArray[Any]:
    maps = real_array("probabilities", probabilities)
    geometry = geometry_of(probabilities)
    if isinstance(probabilities, Image) and probabilities.channel_axis is not None:
        maps = probabilities.channels
    elif geometry and geometry.placed and geometry.ndim == image.geometry.ndim:
        maps = maps[np.newaxis]
    else:
        grid, shape = squeezed(image.spatial_shape), maps.shape
        if grid not in (squeezed(shape), squeezed(shape)[1:]):
            raise InputError(
                f"probabilities has shape {shape} and the image {image.spatial_shape}: "
                "give one map of the image's shape, or one for each class on axis 0"
            )
        return maps.reshape(-1, *image.spatial_shape)
    return on_grid_of(image, "probabilities", maps, geometry)
