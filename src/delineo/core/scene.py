"""An image made ready for segmenting, so that no method has to check or normalise its input."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import real_array, require_memory
from delineo.core.errors import InputError, warn
from delineo.core.geometry import Geometry
from delineo.core.image import MISSING, NO_DATA, Image, squeezed, with_gaps
from delineo.core.labels import mask_on, values_on
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map, spans

Field = NDArray[np.float32]
Mask = NDArray[np.bool_]

_SAMPLES = 1 << 17
_CHUNK = 1 << 16
_FARTHEST = 1e6  # spreads from the median: no-data values must not overflow when squared
_APART = 5  # spreads of the rest
_UNLABELLED = "labelled 0"
_FINEST = 1 << 20  # steps in a spread, beyond which float32 could not count them


@dataclass(frozen=True)
class Scene:
    """The pixels without their unit, offset or axes of length 1. `spacing` has a product of 1."""

    image: Image  # as given: strokes and masks are aligned with its header
    geometry: Geometry  # of the result, with any spacing that the caller gave
    channels: NDArray[Any]  # the image's own numbers, of shape (channel, ...)
    valid: Mask | None  # None if all are
    spacing: tuple[float, ...]
    non_finite: int

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        mask: ArrayLike | None,
        spacing: ArrayLike | None,
        channel_axis: int | None,
        bytes_per_pixel: int,
        fate: str = _UNLABELLED,
    ) -> Self:
        """Check the arguments, and that a method that needs `bytes_per_pixel` more would fit.

        `fate` tells the user what becomes of the pixels that are not finite.
        """
        report("Preparing the image")
        image = with_gaps(image, channel_axis)
        geometry = image.geometry.with_spacing(spacing)
        channels = image.channels
        require_memory(
            f"an image of shape {image.shape}",
            channels.size * 4 + channels[0].size * bytes_per_pixel,
        )
        shape = squeezed(image.spatial_shape) or (1,)
        channels = channels.reshape(len(channels), *shape)
        valid = None if mask is None else mask_on(image, "mask", mask).reshape(shape)
        gaps = []
        if NO_DATA in image.metadata:
            gaps.append((channels == image.metadata[NO_DATA]).all(axis=0))
        if MISSING in image.metadata:
            gaps.append(image.metadata[MISSING])
        for is_there in (~gap.reshape(shape) for gap in gaps if gap.any()):
            valid = np.ascontiguousarray(is_there if valid is None else valid & is_there)
        valid, non_finite = _without_non_finite(channels, valid, fate)
        logs = np.log(geometry.spacing)[np.greater(image.spatial_shape, 1) | (shape == (1,))]
        # Rounded, or a change of unit could tip a tie.
        relative = np.exp(np.round(logs - logs.mean(), 5)).tolist()[: len(shape)]
        return cls(image, geometry, channels, valid, tuple(relative), non_finite)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.channels.shape[1:]

    @property
    def extent(self) -> float:
        """The mean of the two longest sides."""
        return float(np.sort(np.multiply(self.shape, self.spacing))[-2:].mean())

    @cached_property
    def middles_and_spreads(self) -> list[tuple[Any, float]]:
        """`middle_and_spread` of each channel."""
        return parallel_map(lambda channel: middle_and_spread(channel, self.valid), self.channels)

    @cached_property
    def values(self) -> Field:
        """Each channel with median 0 and a spread near 1 where `valid`, and 0 elsewhere."""
        values = np.empty(self.channels.shape, np.float32)
        for channel, own, out in zip(self.channels, self.middles_and_spreads, values, strict=True):
            _rescale(channel, *own, 0, self.valid, out)
        return values

    def weights(self, name: str, given: ArrayLike) -> NDArray[Any]:
        """A number from 0 up for each pixel or for all, aligned and checked."""
        if (own := real_array(name, given)).ndim:
            own = values_on(self.image, name, given).reshape(self.shape)
            own = own if self.valid is None else np.where(self.valid, own, 0)
        if not 0 <= own.min() <= own.max() < np.inf:
            raise InputError(
                f"{name} runs from {own.min()} to {own.max()}: give finite numbers from 0"
            )
        return own

    def without_non_finite(self, channels: NDArray[Any]) -> Self:
        """Also leave out the pixels where other (channel, ...) values are missing."""
        valid, count = _without_non_finite(channels, self.valid, _UNLABELLED)
        return replace(self, valid=valid, non_finite=self.non_finite + count)

    def within(self, index: tuple[Any, ...]) -> Self:
        """The part that slices or numbers pick, normalised on its own. Its `image` is the whole."""
        spacing = [
            h for h, each in zip(self.spacing, index, strict=True) if isinstance(each, slice)
        ]
        valid = None if self.valid is None else np.ascontiguousarray(self.valid[index])
        relative = np.divide(spacing, np.prod(spacing) ** (1 / len(spacing))).tolist()
        return replace(
            self, channels=self.channels[:, *index], valid=valid, spacing=tuple(relative)
        )

    def turned(self, axis: int) -> Self:
        """With that axis first."""
        order = [axis, *np.delete(range(len(self.shape)), axis)]
        return replace(
            self,
            channels=np.moveaxis(self.channels, axis + 1, 1),
            valid=None if self.valid is None else np.ascontiguousarray(self.valid.transpose(order)),
            spacing=tuple(self.spacing[each] for each in order),
        )

    def parts(self, diagonal: bool = False, within: int | None = None) -> NDArray[Any]:
        """The connected parts of the valid pixels, or of each slice `within` an axis, from 1."""
        if (key := (diagonal, within)) not in self._parts:
            valid = np.ones(self.shape, bool) if self.valid is None else self.valid
            parts, count = connected_parts(valid, diagonal, within)
            self._parts[key] = parts.astype(np.min_scalar_type(count))
        return self._parts[key]

    @cached_property
    def _parts(self) -> dict[tuple[bool, int | None], NDArray[Any]]:
        return {}

    def forget_values(self) -> None:
        """Free their memory until they are next needed."""
        vars(self).pop("values", None)

    def count_steps(self, out: Field) -> Field:
        """Fill `out` with `values`, counted in each channel's own steps if it has any, as an 8-bit
        image does. Equal differences are then exactly equal. Returns the steps' sizes.
        """
        sizes = []
        for channel, each in zip(self.channels, out, strict=True):
            picked, middle, spread = _statistics(channel, self.valid)
            steps = _steps_in(spread, minus(picked[:: 1 + len(picked) // 8192], middle))
            _rescale(channel, middle, spread, steps, self.valid, each)
            sizes.append(1 / (steps or 1))
        return np.array(sizes, np.float32)


def connected_parts(
    inside: Mask, diagonal: bool, within: int | None = None
) -> tuple[NDArray[Any], int]:
    """From 1 in the order of their first pixels, and how many. None crosses the axis `within`."""
    from scipy import ndimage  # slow to import

    structure = ndimage.generate_binary_structure(inside.ndim, inside.ndim**diagonal)
    if within is not None:
        np.moveaxis(structure, within, 0)[::2] = False
    return ndimage.label(inside, structure)


def parts_of_labels(ids: NDArray[Any], diagonal: bool = False) -> tuple[NDArray[Any], int]:
    """As `connected_parts`, where only equal integers other than 0 are joined."""
    inside = ids != 0
    if np.count_nonzero(ids == ids.flat[inside.argmax()]) == np.count_nonzero(inside):
        return connected_parts(inside, diagonal)  # one value, for which SciPy is faster
    from skimage import measure  # slow to import

    return measure.label(ids, return_num=True, connectivity=ids.ndim**diagonal)


def looked_up(table: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
    out = np.empty(indices.shape, table.dtype)
    parallel_map(
        lambda rows: table.take(indices[rows], out=out[rows], mode="clip"), row_chunks(out.shape)
    )
    return out


def row_chunks(shape: tuple[int, ...], size: int = _CHUNK) -> list[slice]:
    """Slices of axis 0, each small enough for NumPy's temporaries to stay in the cache."""
    rows = size * shape[0] // int(np.prod(shape))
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


def middle_and_spread(
    channel: NDArray[Any], valid: Mask | None, most: int = _SAMPLES
) -> tuple[Any, float]:
    """What `Scene.values` takes away, in the channel's own dtype, and what it divides by."""
    return _statistics(channel, valid, most)[1:]


def _without_non_finite(
    channels: NDArray[Any], valid: Mask | None, fate: str
) -> tuple[Mask | None, int]:
    count = 0
    if channels.dtype.kind == "f" and not (finite := np.isfinite(channels).all(axis=0)).all():
        count = int(np.count_nonzero(~finite if valid is None else valid & ~finite))
        valid = np.ascontiguousarray(finite if valid is None else valid & finite)
    if valid is not None and not valid.any():
        cause = "every pixel to work on is NaN or infinite" if count else "mask is empty"
        raise InputError(f"{cause}: give some pixels to work on")
    if count:
        warn(f"{count:,} pixels are NaN or infinite: they are left out and {fate}")
    return valid, count


def _statistics(
    channel: NDArray[Any], valid: Mask | None, most: int = _SAMPLES
) -> tuple[NDArray[Any], Any, float]:
    """A sorted sample, its median and its spread."""
    picks = sample(valid, channel.size, most)
    is_flat = channel.flags.c_contiguous
    picked = channel.ravel()[picks] if is_flat else channel[np.unravel_index(picks, channel.shape)]
    picked.sort(kind="stable" if picked.itemsize == 1 else None)
    picked = _without_padding(picked)
    middle, spread = picked[(len(picked) - 1) // 2], _spread(picked)
    if spread == 0:  # a small object on a flat ground
        seen = channel if valid is None else channel[valid]
        spread = float(minus(seen.max(), seen.min())) or 1.0
    return picked, middle, spread


def _spread(rising: NDArray[Any]) -> float:
    low, high = (rising[int(share * (len(rising) - 1))] for share in (0.02, 0.98))
    return float(minus(high, low))


def _without_padding(rising: NDArray[Any]) -> NDArray[Any]:
    """One value far from all the others, such as -9999, stands for no data."""
    for end in (0, -1):
        rest = rising[rising != rising[end]]
        if len(rest) and 0 < _APART * _spread(rest) < abs(float(minus(rest[end], rising[end]))):
            rising = rest
    return rising


def _steps_in(spread: float, rising: NDArray[np.float64]) -> int:
    """How many equal steps of the values make up a spread; 0 if they vary continuously."""
    rising = rising[np.abs(rising) <= 4 * spread] / spread
    gaps = np.diff(rising)
    if not (gaps := gaps[gaps > 0]).size or (rising == np.rint(rising)).all():
        return 0  # too few values were seen to tell
    for steps in (round(1 / max(gaps.min(), 0.5 / _FINEST)), round(min(spread, 2 * _FINEST))):
        counted = rising * steps
        if 1 < steps <= _FINEST and np.abs(counted - np.rint(counted)).max() < 1e-3:
            return steps
    return 0


def _rescale(
    channel: NDArray[Any], middle: Any, spread: float, steps: int, valid: Mask | None, out: Field
) -> None:
    farthest = _FARTHEST * (steps or 1)

    def fill(rows: slice) -> None:
        with np.errstate(over="ignore"):
            scaled = minus(channel[rows], middle)
            scaled /= spread / (steps or 1)
        np.clip(scaled, -farthest, farthest, out=scaled)
        if steps:  # only what is a hair off: the sample may have missed finer steps
            whole = np.rint(scaled)
            np.copyto(scaled, whole, where=np.abs(scaled - whole) < 1e-3)
        out[rows] = scaled
        if valid is not None:
            out[rows][~valid[rows]] = 0

    parallel_map(fill, row_chunks(channel.shape))


def minus(values: NDArray[Any], offset: Any) -> NDArray[np.float64]:
    """The difference as floats, with no wrapping and none of a 64-bit integer's digits lost."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        upper = np.subtract(values >> 32, offset >> 32, dtype=np.float64)
        lower = np.subtract(values & 0xFFFFFFFF, offset & 0xFFFFFFFF, dtype=np.float64)
        return np.asarray(upper * 2.0**32 + lower)
    return np.asarray(np.subtract(values, offset, dtype=np.float64))
