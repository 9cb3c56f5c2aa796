"""What several formats' headers give alike: geometry, units and intervals."""

import dataclasses
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import warn
from delineo.core.geometry import Floats, Geometry
from delineo.core.image import Image
from delineo.io.axes import arranged, axes_of, spatial, without_single

#: Multiplies a world point to turn RAS into LPS, and back.
RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])

_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "microsecond"), 1e-6),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
}


def seconds(step: float, unit: str = "s") -> float | None:
    """The interval between frames, or None if the step or its unit is unknown."""
    word = unit.lower()
    interval = float(step) * _SECONDS.get(word, _SECONDS.get(word.removesuffix("s"), 0))
    return interval if 0 < interval < math.inf else None


def unit_word(unit: str | None) -> str:
    """The unit as one ASCII word, for a header of text."""
    word = {None: "pixel", "Å": "angstrom"}.get(unit, unit)
    return re.sub(r"[^A-Za-z0-9]", "_", str(word))


def stacked(in_plane: Sequence[float], unit: str | None, source: Path) -> Geometry:
    """For slices whose distance apart is not recorded."""
    if unit:
        warn(
            f"{source} does not give the distance between slices, so it is taken to be the "
            f"pixel width, {in_plane[1]:g} {unit}: give the spacing if that is wrong"
        )
    return Geometry.from_spacing((in_plane[1], *in_plane), 3, unit)


def spaced_image(
    data: NDArray[Any], axes: str, spacing: Any, unit: str | None, interval: float | None
) -> Image:
    """An image of which only the spacing (z, y, x) is known."""
    geometry = Geometry.from_spacing(spacing, len(spatial(axes)), unit)
    return arranged(data, axes, dataclasses.replace(geometry, interval=interval))


def placed_image(
    data: NDArray[Any],
    axes: str,
    steps: Floats,
    origin: Floats,
    unit: str | None,
    interval: float | None = None,
) -> Image:
    """An image whose world may have one more dimension than its grid.

    A slice that lies outside the plane z = 0 becomes a volume one voxel deep, to keep its place.
    """
    if len(steps) == 2 and (steps[:, 2:].any() or origin[2:].any()):
        normal = np.cross(steps[1], steps[0])
        steps = np.vstack([normal / np.linalg.norm(normal), steps])
        data, axes = np.expand_dims(data, axes.index("Y")), axes.replace("Y", "ZY")
    ndim = len(steps)
    geometry = Geometry(steps[:, :ndim], origin[:ndim], unit, interval=interval)
    is_upright = np.array_equal(geometry.steps, Geometry.from_spacing(geometry.spacing, ndim).steps)
    if is_upright and not (geometry.unit or origin.any()):
        # An array that was saved with no place, since the format demands one.
        geometry = dataclasses.replace(geometry, placed=False)
    return arranged(data, axes, geometry)


def in_three_dimensions(geometry: Geometry) -> Geometry:
    """For formats that know only volumes: a plane becomes the slice z = 0, one unit deep."""
    ndim = geometry.ndim
    steps, origin = np.eye(3)[::-1], np.zeros(3)
    steps[-ndim:, :ndim], origin[:ndim] = geometry.steps, geometry.origin
    return dataclasses.replace(geometry, steps=steps, origin=origin)


def flattened(image: Image) -> Image:
    """The plane that `in_three_dimensions` made a volume of, or else the image itself."""
    steps, origin = image.geometry.steps, image.geometry.origin
    if len(steps) != 3 or image.spatial_shape[0] > 1:
        return image
    if steps[0].tolist() != [0, 0, 1] or steps[1:, 2].any() or origin[2]:
        return image
    plane = dataclasses.replace(image.geometry, steps=steps[1:, :2], origin=origin[:2])
    return arranged(*without_single(image.data, axes_of(image), "Z"), plane, image.metadata)
