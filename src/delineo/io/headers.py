"""Geometry as several formats' headers give it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError, warn
from delineo.core.geometry import Floats, Geometry
from delineo.core.image import Image, squeezed

#: Multiplies a world point to turn RAS into LPS, and back.
RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])

_NOTE_VERSION = 1


def stacked(in_plane: Sequence[float], unit: str | None, source: Path) -> Geometry:
    """For slices whose distance apart is not recorded."""
    if unit:
        warn(
            f"{source} does not give the distance between slices, so it is taken to be the "
            f"pixel width, {in_plane[1]:g} {unit}: give the spacing if that is wrong"
        )
    return Geometry.from_spacing((in_plane[1], *in_plane), 3, unit)


def placed_image(
    data: NDArray[Any], steps: Floats, origin: Floats, unit: str | None, channel_axis: int | None
) -> Image:
    """An image whose world may have one more dimension than its grid.

    A slice that lies outside the plane z = 0 becomes a volume one voxel deep, to keep its place.
    """
    ndim = len(steps)
    if ndim == 2 and (steps[:, 2:].any() or origin[2:].any()):
        normal = np.cross(steps[1], steps[0])
        steps = np.vstack([normal / np.linalg.norm(normal), steps])
        data = np.expand_dims(data, 1 if channel_axis == 0 else 0)
        channel_axis = channel_axis and channel_axis + 1
        ndim = 3
    geometry = Geometry(steps[:, :ndim], origin[:ndim], unit)
    bare = Geometry.from_spacing(geometry.spacing, ndim)
    if not (geometry.unit or origin.any()) and np.array_equal(geometry.steps, bare.steps):
        geometry = bare  # an array that was saved with no place, since the format demands one
    return Image(data, channel_axis=channel_axis, geometry=geometry)


def geometry_note(image: Image) -> str:
    """The geometry as one line of JSON, for formats that have no field for all of it."""
    geometry = image.geometry
    return json.dumps(
        {
            "version": _NOTE_VERSION,
            "shape": image.spatial_shape,
            "steps": geometry.steps.tolist(),
            "origin": geometry.origin.tolist(),
            "unit": geometry.unit,
            "placed": geometry.placed,
        }
    ).replace("=", r"\u003d")  # ImageJ would split the line there


def with_note(image: Image, note: str | None) -> Image:
    """The image with the geometry of its note, and any axis of length 1 that its format dropped."""
    if not note:
        return image
    fields = json.loads(note)
    if fields["version"] > _NOTE_VERSION:
        raise InputError("a later version of Delineo wrote it: upgrade to read it")
    if squeezed(fields["shape"]) != squeezed(image.spatial_shape):
        return image  # another program resized it and kept the note
    geometry = Geometry(fields["steps"], fields["origin"], fields["unit"], fields["placed"])
    channels = image.channels.reshape(-1, *fields["shape"])
    axis = image.channel_axis
    if axis == image.data.ndim - 1:
        axis = -1
    data = channels[0] if axis is None else np.moveaxis(channels, 0, axis)
    return Image(data, channel_axis=axis, geometry=geometry, metadata=image.metadata)
