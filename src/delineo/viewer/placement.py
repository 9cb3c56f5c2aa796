"""How an image lies in napari's world, and the image that a layer stands for."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import require_memory
from delineo.core.errors import InputError
from delineo.core.geometry import Floats, Geometry
from delineo.core.image import Image
from delineo.core.lengths import METRES, standard_unit
from delineo.segmentation.project_file import Source

#: Under which our layers' metadata holds a `Scan`.
KEY = "delineo"

# Inferior, posterior and left, in LPS. As napari's depth, down and right, they show slices as
# radiologists read them, with the head up in the other two views, and 3D is not mirrored.
_VIEW = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]])
# Pixels from the world's origin. Beyond, as on a map, the graphics card's floats would put the
# brush beside the pointer, so the image is drawn at 0.
_FARTHEST = 1 << 18
_PINT_NAMES = {"Å": "angstrom"}


@dataclass(frozen=True)
class Placement:
    """napari cannot slice obliquely, so a grid is shown at the nearest upright orientation."""

    geometry: Geometry
    order: tuple[int, ...]  # the array's spatial axis for each of the layer's
    signs: tuple[int, ...]  # -1 where a layer's axis is drawn backwards
    is_series: bool

    @classmethod
    def of(cls, image: Image) -> Self:
        geometry, axes = image.geometry, range(image.geometry.ndim)
        order, signs = tuple(axes), (1,) * len(axes)
        if geometry.placed and geometry.ndim == 3:
            cosines = _VIEW @ geometry.steps.T / geometry.spacing
            order = max(itertools.permutations(axes), key=lambda to: abs(cosines[axes, to]).sum())
            signs = tuple(-1 if each < 0 else 1 for each in cosines[axes, order])
        return cls(geometry, order, signs, image.time_axis is not None)

    @property
    def axes(self) -> list[int]:
        """As `order`, with time."""
        return [0] * self.is_series + [axis + self.is_series for axis in self.order]

    def transform(self) -> dict[str, Any]:
        """As napari's layers take it."""
        geometry, order, time = self.geometry, list(self.order), int(self.is_series)
        scale = np.take(geometry.spacing, order) * self.signs
        zero = geometry.to_index(np.zeros(geometry.ndim))[order]
        translate = -scale * zero * (np.abs(zero).max() < _FARTHEST)
        unit = _PINT_NAMES.get(geometry.unit, geometry.unit) if geometry.unit in METRES else "pixel"
        return {
            "scale": [1.0] * time + scale.tolist(),
            "translate": [0.0] * time + translate.tolist(),
            "units": ["pixel"] * time + [unit] * len(order),
            "axis_labels": ["t"] * time + list("zyx"[-len(order) :]),
        }

    def shown(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view with the layer's axes. Any further ones stay last."""
        return array.transpose(*self.axes, *range(len(self.axes), array.ndim))

    def stored(self, array: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `shown`."""
        return array.transpose(*np.argsort(self.axes), *range(len(self.axes), array.ndim))

    def index(self, coordinates: ArrayLike) -> Floats:
        """The array's indices at a layer's coordinates."""
        return np.asarray(coordinates, float)[..., -len(self.axes) :][..., np.argsort(self.axes)]

    def as_in(self, state: Mapping[str, Any]) -> Self:
        """With the spacing and the unit of a layer, which its user may have set."""
        ndim, own = len(self.order), self.transform()
        stretch = np.linalg.norm(np.asarray(state["affine"])[:-1, :-1], axis=0)
        spacing = np.abs(stretch * state["scale"])[-ndim:][np.argsort(self.order)]
        unit = standard_unit(str(state["units"][-1]))
        new_unit = None if unit == standard_unit(own["units"][-1]) else unit
        geometry = self.geometry.with_spacing(spacing, new_unit)
        return self if geometry.has_scale_of(self.geometry) else replace(self, geometry=geometry)


@dataclass(frozen=True, eq=False)
class Scan:
    """An image, and where it came from."""

    image: Image
    source: Source | None = None
    project: Path | None = None


def layer_image(data: Any, state: Mapping[str, Any], others: Iterable[Any]) -> Image:
    """A layer's own pixels. One that we did not make takes its place from any of ours among the
    `others` that is on the same grid.
    """
    data = data[0] if state.get("multiscale") else data
    if not isinstance(data, np.ndarray):
        require_memory(state["name"], data.size * np.dtype(data.dtype).itemsize)
    pixels, is_colour = np.asarray(data), bool(state.get("rgb"))
    shape = pixels.shape[: pixels.ndim - is_colour]
    if len(shape) > 4:
        raise InputError(f"{state['name']} has {len(shape)} axes: pick time and up to 3 of space")
    twins = (each.metadata for each in others if KEY in each.metadata and _lies_on(state, each))
    scans = (each[KEY].image for each in (state["metadata"], *twins) if KEY in each)
    like = next((each for each in scans if _shown_shape(each) == shape), None)
    if like is None:
        blank = np.broadcast_to(np.uint8(0), shape)
        like = Image(blank, time_axis=0 if len(shape) == 4 else None)
    placement = Placement.of(like).as_in(state)
    return Image(
        placement.stored(pixels),
        channel_axis=-1 if is_colour else None,
        time_axis=like.time_axis,
        geometry=placement.geometry,
    )


def scan_of(layer: Any, others: Iterable[Any]) -> Scan:
    """What to segment for an image layer: with all its file's channels, if it is one of them."""
    data, state, _ = layer.as_layer_data_tuple()
    own = state["metadata"].get(KEY)
    if own and isinstance(data, np.ndarray) and np.may_share_memory(data, own.image.data):
        geometry = Placement.of(own.image).as_in(state).geometry
        return replace(own, image=own.image.with_geometry(geometry))
    image = layer_image(data, state, others)
    if layer.source.path is None:
        return Scan(image)
    # Another reader opened it, and may have dropped the file's spacing and place.
    source = Source(Path(layer.source.path).resolve(), {})
    if set(state["scale"]) == {1} and (read := source.image_like(image)):
        is_upright = Placement.of(read).order == Placement.of(image).order
        return Scan(read if is_upright else image, source)
    return Scan(image, source)


def _shown_shape(image: Image) -> tuple[int, ...]:
    return tuple(image.grid_shape[axis] for axis in Placement.of(image).axes)


def _lies_on(state: Mapping[str, Any], layer: Any) -> bool:
    return all(np.array_equal(state[name], getattr(layer, name)) for name in ("scale", "translate"))
