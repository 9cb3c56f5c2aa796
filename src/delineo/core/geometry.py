"""Where an image's pixels are in the world."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import real_array
from delineo.core.errors import InputError
from delineo.core.lengths import standard_unit

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Geometry:
    """An affine map from array indices (z, y, x) to world points (x, y, z) in LPS."""

    steps: Floats  # [array axis] the world vector from a pixel to the next
    origin: Floats  # the centre of the first pixel
    unit: str | None = None  # None means pixels
    placed: bool = True  # False if only the spacing is known, and not position or orientation
    interval: float | None = None  # seconds between the frames of a time series, if known
    #: What the world is tied to, under the name of the format that can write it again.
    reference: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        steps, origin = np.array(self.steps, np.float64), np.array(self.origin, np.float64)
        if origin.ndim != 1 or steps.shape != 2 * origin.shape:
            raise InputError(
                f"origin has shape {origin.shape} and the axes {steps.shape}: "
                "give one world coordinate for each spatial axis"
            )
        lengths = np.linalg.norm(steps, axis=1, keepdims=True)
        is_sound = np.isfinite(origin).all() and np.isfinite(steps).all() and lengths.all()
        if not is_sound or abs(np.linalg.det(steps / lengths)) < 1e-6:
            raise InputError(
                f"the axes {steps.tolist()} from {origin.tolist()} do not span a grid: "
                "give finite, independent axes with spacings above 0"
            )
        for name, value in {"steps": steps, "origin": origin}.items():
            value.flags.writeable = False
            object.__setattr__(self, name, value)
        object.__setattr__(self, "unit", standard_unit(self.unit))

    @classmethod
    def from_spacing(cls, spacing: ArrayLike | None, ndim: int, unit: str | None = None) -> Self:
        """An upright grid of which only the spacing is known."""
        steps = np.diag(checked_spacing(1 if spacing is None else spacing, ndim))[:, ::-1]
        return cls(steps, np.zeros(ndim), unit, placed=False)

    @property
    def ndim(self) -> int:
        return len(self.origin)

    @property
    def spacing(self) -> tuple[float, ...]:
        """The distance between pixels along each array axis."""
        return tuple(np.linalg.norm(self.steps, axis=1).tolist())

    @property
    def pixel_size(self) -> float:
        """A pixel's area or a voxel's volume, on a sheared grid too."""
        return abs(float(np.linalg.det(self.steps)))

    @property
    def is_bare(self) -> bool:
        """As that of an array, which says nothing."""
        return not (self.placed or self.unit) and set(self.spacing) == {1}

    def with_spacing(self, spacing: ArrayLike | None, unit: str | None = None) -> Self:
        """The same origin and directions, with the spacing and the unit replaced if given."""
        scale = 1 if spacing is None else checked_spacing(spacing, self.ndim) / self.spacing
        steps = self.steps * np.reshape(scale, (-1, 1))
        return dataclasses.replace(self, steps=steps, unit=unit or self.unit)

    def has_scale_of(self, other: Geometry) -> bool:
        return self.unit == other.unit and np.allclose(self.spacing, other.spacing, 1e-9, 0)

    def is_like(self, other: Geometry) -> bool:
        """To within what headers round away."""
        finest = min(self.spacing)
        return (self.ndim, self.unit) == (other.ndim, other.unit) and (
            np.allclose(other.steps, self.steps, atol=1e-4 * finest)
            and np.allclose(other.origin, self.origin, 1e-7, 1e-2 * finest)
        )

    def to_world(self, indices: ArrayLike) -> Floats:
        return self._points("indices", indices) @ self.steps + self.origin

    def to_index(self, points: ArrayLike) -> Floats:
        return (self._points("points", points) - self.origin) @ np.linalg.inv(self.steps)

    def _points(self, name: str, points: ArrayLike) -> Floats:
        array = real_array(name, points).astype(np.float64)
        if array.shape[-1:] != (self.ndim,):
            raise InputError(f"{name} has shape {array.shape}: give (n, {self.ndim})")
        return array


def ball_size(ndim: int) -> float:
    """The area of the unit disc, or the volume of the unit ball."""
    return {2: np.pi, 3: 4 * np.pi / 3}[ndim]


def checked_spacing(spacing: ArrayLike, ndim: int) -> Floats:
    values = real_array("spacing", spacing).astype(np.float64)
    if values.shape not in ((), (ndim,)) or not np.all((values > 0) & np.isfinite(values)):
        raise InputError(
            f"spacing is {values.tolist()}: give one number or {ndim}, in array axis order, "
            "each finite and above 0"
        )
    return np.broadcast_to(values, ndim)
