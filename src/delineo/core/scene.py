"""An image made ready for segmenting, so that no method has to check or normalise its input."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import require_memory
from delineo.core.errors import InputError, warn
from delineo.core.geometry import Geometry
from delineo.core.image import Image, as_image, squeezed
from delineo.core.labels import mask_on
from delineo.runtime.threads import parallel_map, spans

Field = NDArray[np.float32]
Mask = NDArray[np.bool_]

_SAMPLES = 1 << 17
_CHUNK = 1 << 16
_FARTHEST = 1e6  # spreads from the median: no-data values must not overflow when squared


@dataclass(frozen=True)
class Scene:
    """The pixels without their unit, offset or axes of length 1.

    `values` has shape (channel, ...). Each channel has median 0 and a spread near 1 over the
    `valid` pixels; the others hold 0. `spacing` has a product of 1.
    """

    image: Image  # as given: strokes and masks are aligned with its header
    geometry: Geometry  # of the result, with any spacing that the caller gave
    values: Field
    valid: Mask | None  # None if all are
    spacing: tuple[float, ...]
    non_finite: int

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        *,
        mask: ArrayLike | None,
        spacing: ArrayLike | None,
        channel_axis: int | None,
        bytes_per_pixel: int,
    ) -> Self:
        """Check the arguments, and that a method that needs `bytes_per_pixel` more would fit."""
        image = as_image(image, channel_axis)
        geometry = image.geometry.with_spacing(spacing)
        channels = image.channels
        require_memory(
            f"an image of shape {image.shape}",
            channels.size * 4 + channels[0].size * bytes_per_pixel,
        )
        shape = squeezed(image.spatial_shape) or (1,)
        channels = channels.reshape(len(channels), *shape)
        valid = None if mask is None else mask_on(image, "mask", mask).reshape(shape)
        valid, non_finite = _without_non_finite(channels, valid)
        logs = np.log(geometry.spacing)[np.greater(image.spatial_shape, 1) | (shape == (1,))]
        # Rounded, or a change of unit could tip a tie.
        relative = np.exp(np.round(logs - logs.mean(), 5)).tolist()[: len(shape)]
        return cls(
            image, geometry, _normalised(channels, valid), valid, tuple(relative), non_finite
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]


def row_chunks(shape: tuple[int, ...]) -> list[slice]:
    """Slices of axis 0, each small enough for NumPy's temporaries to stay in the cache."""
    rows = _CHUNK * shape[0] // int(np.prod(shape))
    return [slice(*span) for span in spans(0, shape[0], rows)]


def sample(where: Mask | None, size: int, most: int = _SAMPLES) -> NDArray[np.intp]:
    """The flat indices of up to `most` of the pixels `where`, or of `size`; always the same."""
    pool = None if where is None else np.flatnonzero(where)
    count = size if pool is None else len(pool)
    picks = np.arange(min(count, most))
    if count > most:  # one from each stretch, jittered so as not to beat with the rows
        jitter = np.random.default_rng(0).random(most)
        picks = np.minimum(((picks + jitter) * (count / most)).astype(np.intp), count - 1)
    return picks if pool is None else pool[picks]


def _without_non_finite(channels: NDArray[Any], valid: Mask | None) -> tuple[Mask | None, int]:
    count = 0
    if channels.dtype.kind == "f" and not (finite := np.isfinite(channels).all(axis=0)).all():
        count = int(np.count_nonzero(~finite if valid is None else valid & ~finite))
        valid = np.ascontiguousarray(finite if valid is None else valid & finite)
    if valid is not None and not valid.any():
        cause = "every pixel to segment is NaN or infinite" if count else "mask is empty"
        raise InputError(f"{cause}: give some pixels to work on")
    if count:
        warn(f"{count:,} pixels are NaN or infinite: they are left out and labelled 0")
    return valid, count


def _normalised(channels: NDArray[Any], valid: Mask | None) -> Field:
    shape = channels.shape[1:]
    places = np.unravel_index(sample(valid, channels[0].size), shape)
    picked = np.array([channel[places] for channel in channels])
    low, middle, high = np.quantile(picked, (0.02, 0.5, 0.98), axis=1, method="lower")
    values = np.empty(channels.shape, np.float32)
    for index, channel in enumerate(channels):
        spread = float(_minus(high[index], low[index]))
        if spread == 0:  # a small object on a flat ground
            seen = channel if valid is None else channel[valid]
            spread = float(_minus(seen.max(), seen.min())) or 1.0

        def fill(rows: slice, index: int = index, spread: float = spread) -> None:
            with np.errstate(over="ignore"):
                scaled = _minus(channels[index, rows], middle[index]) / spread
            values[index, rows] = np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)
            if valid is not None:
                values[index, rows][~valid[rows]] = 0

        parallel_map(fill, row_chunks(shape))
    return values


def _minus(values: NDArray[Any], offset: Any) -> NDArray[np.float64]:
    """The difference as floats, with no wrapping and none of a 64-bit integer's digits lost."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        upper = np.subtract(values >> 32, offset >> 32, dtype=np.float64)
        lower = np.subtract(values & 0xFFFFFFFF, offset & 0xFFFFFFFF, dtype=np.float64)
        return np.asarray(upper * 2.0**32 + lower)
    return np.asarray(np.subtract(values, offset, dtype=np.float64))
