"""Reads an array or an image as label ids."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.align import on_grid_of
from delineo.core.checks import real_array
from delineo.core.errors import InputError
from delineo.core.image import Image, geometry_of

#: The metadata key under which a palette image keeps its indices.
PALETTE_INDICES = "palette_indices"
#: The metadata key that is True if the channels are layers of labels, which may overlap. No id
#: but 0 is in two of them.
LAYERS = "layers"

_HAIR = 0.02


def labels_on(image: Image, name: str, labels: ArrayLike) -> NDArray[Any]:
    """The ids in `labels` as integers from 0, on the grid of `image`. May be a view."""
    ids = single_channel(name, labels)
    if ids.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = ids.astype(np.int64)
        if (wrong := ids[whole != ids]).size:
            raise InputError(
                f"{name} holds {wrong[0]}: labels are whole numbers, so if they were "
                "resampled, use the nearest neighbour"
            )
        ids = whole
    if ids.dtype.kind == "i" and ids.size and ids.min() < 0:
        raise InputError(f"{name} holds {ids.min()}: use 0 for unmarked pixels and ids from 1")
    ids = on_grid_of(image, name, ids[np.newaxis], geometry_of(labels))[0]
    return ids.view(np.uint8) if ids.dtype == bool else ids


def mask_on(image: Image, name: str, mask: ArrayLike) -> NDArray[np.bool_]:
    """Where `mask` is a number other than 0, on the grid of `image`."""
    values = single_channel(name, mask)
    inside = (values > 0) | (values < 0)
    return np.ascontiguousarray(on_grid_of(image, name, inside[np.newaxis], geometry_of(mask))[0])


def values_on(image: Image, name: str, values: ArrayLike) -> NDArray[Any]:
    """One number for each pixel of `image`, exactly as given. May be a view."""
    has_channels = isinstance(values, Image) and values.channel_axis is not None
    numbers = single_channel(name, values) if has_channels else real_array(name, values)
    return on_grid_of(image, name, numbers[np.newaxis], geometry_of(values))[0]


def single_channel(name: str, values: ArrayLike) -> NDArray[Any]:
    """The one number at each pixel: a palette's index, or grey that was saved as colour."""
    if not isinstance(values, Image) or values.channel_axis is None:
        return _unscaled(real_array(name, values))
    if PALETTE_INDICES in values.metadata:
        return np.reshape(values.metadata[PALETTE_INDICES], values.spatial_shape)
    channels = values.channels
    if values.metadata.get("alpha"):
        channels = channels[:-1] * (channels[-1] > 0)
    if (channels[1:] != channels[0]).any():
        raise InputError(
            f"{name} has {len(channels)} channels that differ: "
            "save it as one layer of grey or palette ids, with 0 where nothing is marked"
        )
    return _unscaled(channels[0])


def _unscaled(values: NDArray[Any]) -> NDArray[Any]:
    """Floats saved under an integer NIfTI header come back scaled, a hair off their ids."""
    if values.dtype.kind != "f":
        return values
    whole = np.rint(values)
    with np.errstate(invalid="ignore"):
        is_off = np.abs(values - whole) > _HAIR
    return values if is_off.any() or not whole.any() else whole
