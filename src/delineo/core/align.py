"""Brings strokes, masks and probabilities onto the grid of their image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.core.geometry import Geometry
from delineo.core.image import Image, squeezed
from delineo.core.lengths import conversion

_TOLERANCE = 0.05  # of a pixel, anywhere in the grid: headers round their numbers


def on_grid_of(
    image: Image, name: str, channels: NDArray[Any], geometry: Geometry | None
) -> NDArray[Any]:
    """`channels`, of shape (channel, ...), rearranged to lie over `image`.

    If both know their place, axes are swapped and flipped, and a crop is padded with 0.
    Nothing is ever resampled.
    """
    shape, own_shape = image.spatial_shape, channels.shape[1:]
    if geometry and geometry.placed and image.geometry.placed and geometry.ndim == len(shape):
        return _by_header(image, name, channels, geometry)
    if squeezed(own_shape) != squeezed(shape):
        hint = ""
        if image.shape[:-1] == own_shape and image.shape[-1] <= 4:
            hint = ", or give channel_axis if the last axis is colour"
        elif image.shape == own_shape:
            hint = f"; the image's axis {image.channel_axis} is marked as channels"
        elif len(own_shape) < len(shape):
            hint = ", as a whole volume with 0 on the slices that are not painted"
        raise InputError(
            f"{name} has shape {own_shape} and the image {shape}: draw them on one grid{hint}"
        )
    return channels.reshape(len(channels), *shape)


def _by_header(image: Image, name: str, channels: NDArray[Any], own: Geometry) -> NDArray[Any]:
    scale = conversion(own.unit, image.unit)
    sizes = np.array(channels.shape[1:])
    first = image.to_index(own.origin * scale)
    steps = image.to_index((own.origin + own.steps) * scale) - first
    # A lone slice's thickness and slant do not move its pixels: it takes an axis that is left.
    left = np.argsort(np.abs(steps[sizes > 1]).sum(axis=0))[: np.count_nonzero(sizes == 1)]
    steps[sizes == 1] = np.eye(len(sizes))[left]
    axes, corner = np.rint(steps).astype(int), np.rint(first).astype(int)
    error = np.abs(first - corner) + (sizes - 1) @ np.abs(steps - axes)
    is_permutation = np.array_equal(axes @ axes.T, np.eye(len(axes)))
    mismatch = InputError(
        f"{name} is not on the image's grid ({_describe(own)}, against "
        f"{_describe(image.geometry)}): save it with the image's header, or resample it"
    )
    if not is_permutation or error.max() > _TOLERANCE:
        raise mismatch

    flipped = np.flip(channels, tuple(1 + np.flatnonzero(axes.sum(axis=1) < 0)))
    aligned = flipped.transpose(0, *(1 + np.abs(axes).argmax(axis=0)))
    low = corner + (sizes - 1) @ np.minimum(axes, 0)
    if aligned.shape[1:] == image.spatial_shape:
        if low.any():  # more likely a lost origin than a true shift
            raise mismatch
        return aligned
    start = np.clip(low, 0, image.spatial_shape)
    stop = np.clip(low + aligned.shape[1:], 0, image.spatial_shape)
    if np.any(start == stop):
        raise mismatch
    padded = np.zeros((len(channels), *image.spatial_shape), channels.dtype)
    padded[:, *map(slice, start, stop, strict=True)] = aligned[
        :, *map(slice, start - low, stop - low, strict=True)
    ]
    return padded


def _describe(geometry: Geometry) -> str:
    spacing, origin = (np.round(each, 4).tolist() for each in (geometry.spacing, geometry.origin))
    return f"spacing {spacing} and origin {origin} {geometry.unit or 'pixels'}"
