"""A classifier's output."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.align import on_grid_of
from delineo.core.checks import real_array
from delineo.core.errors import InputError
from delineo.core.image import Image, as_image, geometry_of, squeezed
from delineo.core.scene import Scene

_NEVER = 1e-300


@dataclass(frozen=True)
class ClassMaps:
    """The probabilities of classes 1 and up on axis 0, or of the second of two alone."""

    maps: NDArray[Any]
    certain: float  # the value that stands for 1

    @classmethod
    def of(cls, scene: Scene, probabilities: ArrayLike) -> Self:
        maps = _class_maps(scene, "probabilities", probabilities)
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


def cost_maps(scene: Scene, costs: ArrayLike) -> NDArray[Any]:
    """Laid out as `ClassMaps.maps`."""
    maps = _class_maps(scene, "costs", costs)
    if not np.isfinite(maps).all(where=True if scene.valid is None else scene.valid):
        raise InputError("costs holds NaN or infinity: give finite numbers, and seeds for the rest")
    return maps


def _class_maps(scene: Scene, name: str, given: ArrayLike) -> NDArray[Any]:
    image, maps, geometry = scene.image, real_array(name, given), geometry_of(given)
    if isinstance(given, Image) and given.time_axis is not None:  # as NIfTI marks any fourth axis
        given = as_image(given, channel_axis=0)
    if isinstance(given, Image) and given.channel_axis is not None:
        maps = on_grid_of(image, name, given.channels, geometry)
    elif geometry and geometry.placed and geometry.ndim == image.geometry.ndim:
        maps = on_grid_of(image, name, maps[np.newaxis], geometry)
    elif squeezed(image.spatial_shape) not in (squeezed(maps.shape), squeezed(maps.shape)[1:]):
        raise InputError(
            f"{name} has shape {maps.shape} and the image {image.spatial_shape}: "
            "give one map of the image's shape, or one for each class on axis 0"
        )
    return maps.reshape(-1, *scene.shape)
