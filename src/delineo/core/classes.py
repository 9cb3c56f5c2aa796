"""A classifier's output."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.align import on_grid_of
from delineo.core.checks import real_array
from delineo.core.errors import InputError
from delineo.core.image import Image, geometry_of, squeezed
from delineo.core.scene import Scene

_NEVER = 1e-300


@dataclass(frozen=True)
class ClassMaps:
    """The probabilities of classes 1 and up on axis 0, or of the second of two alone."""

    maps: NDArray[Any]
    certain: float  # the value that stands for 1

    @classmethod
    def of(cls, scene: Scene, probabilities: ArrayLike) -> Self:
        maps = _class_maps(scene.image, probabilities)
        maps = maps.reshape(len(maps), *scene.shape)
        where = True if scene.valid is None else scene.valid
        low, high = maps.min(where=where, initial=0), maps.max(where=where, initial=0)
        # Classifiers also save integers. Several maps need no scale, as only their ratios count.
        full = 256**maps.itemsize - 1 if maps.dtype in (np.uint8, np.uint16) and high > 1 else 1
        if not (low >= 0 and np.isfinite(high) and (len(maps) > 1 or high <= full + 1e-3)):
            raise InputError(
                f"probabilities run from {low} to {high}: give numbers from 0 to 1, "
                "so apply the softmax to logits"
            )
        return cls(maps, full)

    def __len__(self) -> int:
        return max(len(self.maps), 2)

    def shares(self, rows: slice) -> NDArray[np.float64]:
        """Of shape (class, ...): above 0, and adding up to 1."""
        maps = self.maps[:, rows].astype(np.float64)
        if len(maps) == 1:
            maps = np.concatenate([self.certain - maps, maps])
        maps = np.fmin(np.fmax(maps, _NEVER), 1 / _NEVER)  # outside the mask there may be anything
        return np.asarray(np.fmax(maps / maps.sum(axis=0), _NEVER))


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
