"""What a classifier sees of a pixel. Saved models rely on every number here.

Each channel is blurred at rising scales, and so is the image's roughness, which is its gradient
at the finest scale. Each blurred level gives its value, the length of its gradient and the
eigenvalues of its Hessian. Only the levels are stored: features are made when they are read.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.core.scene import Field, Mask
from delineo.ops.eigenvalues import eigenvalues_2d, eigenvalues_3d
from delineo.ops.filters import bell, correlated
from delineo.runtime.jit import kernel, pointwise
from delineo.runtime.lanes import HALF, WIDTH, Value, lanes_from, root
from delineo.runtime.reporting import report

#: By dimension: the deviations of the Gaussians, in pixels along the finest axis.
SCALES = {2: (0.5, 1.0, 2.0, 4.0, 8.0, 16.0), 3: (0.5, 1.0, 2.0, 4.0, 8.0)}

_FIRST_ROUGH = 2  # the finer scales of the roughness would repeat the gradients
_STEP = 0.5  # of the scale: how far apart the values of a difference lie
_KNEE = np.float32(0.02)  # beyond this, derivatives grow as their root, which tames outliers


class FeatureLayout(NamedTuple):
    """The features run level by level: each channel's from fine to coarse, then the roughness's."""

    ndim: int
    channels: int

    @property
    def scales(self) -> list[int]:
        """For each level, an index into `SCALES`."""
        count = len(SCALES[self.ndim])
        return [*range(count)] * self.channels + [*range(_FIRST_ROUGH, count)]

    @property
    def levels(self) -> int:
        return len(self.scales)

    @property
    def per_level(self) -> int:
        """The value, which is first, the gradient and the eigenvalues."""
        return self.ndim + 2

    @property
    def size(self) -> int:
        return self.levels * self.per_level

    def coarseness(self) -> NDArray[np.intp]:
        """A rank for each feature by how far it looks, which is farther for a derivative."""
        return np.add.outer(2 * np.array(self.scales), np.arange(self.per_level) > 0).ravel()

    def exposed(self, features: Field, gains: Field, offsets: Field) -> Field:
        """Roughly the (pixel, feature) `features` if each image were times a gain, plus offsets
        of shape (pixel, channel).
        """
        levels = features.reshape(len(features), self.levels, self.per_level)
        powers = np.where(np.arange(self.per_level), 0.6, 1).astype(np.float32)  # as they are tamed
        levels = levels * gains[:, np.newaxis, np.newaxis] ** powers
        shifts = np.repeat(offsets, len(SCALES[self.ndim]), axis=1)
        levels[:, : shifts.shape[1], 0] += shifts
        return levels.reshape(features.shape)


class Filters:
    """For an image whose pixels have these sizes along (z, y, x), in the unit of `SCALES`.

    The size is infinite along the axes that the image lacks.
    """

    def __init__(self, sizes: Sequence[float]) -> None:
        self.ndim = 3 if math.isfinite(sizes[0]) else 2
        deviations = np.divide.outer(SCALES[self.ndim], sizes).round(4)
        earlier = np.vstack([np.zeros(3), deviations[:-1]])
        #: For each scale and axis, the weights that lead on from the scale before.
        self.blurs = [list(map(_blur, *pair)) for pair in zip(earlier, deviations, strict=True)]
        self.steps = np.maximum(np.rint(_STEP * deviations), deviations > 0).astype(np.intp)
        self.factors = (deviations / np.maximum(self.steps, 1)).astype(np.float32)
        radii = np.sum([[len(each) // 2 for each in blur] for blur in self.blurs], axis=0)
        #: Along each axis, no pixel farther away has any effect.
        self.reach = radii + self.steps[0] + self.steps[-1]


def _blur(before: float, after: float) -> NDArray[np.float64]:
    """What is already smooth needs only every so many weights."""
    stride = max(int(before), 1)
    weights = bell(math.sqrt(after**2 - before**2) / stride)
    spaced = np.zeros((len(weights) - 1) * stride + 1)
    spaced[::stride] = weights
    return spaced


class ScaleSpace:
    """The levels of (channel, z, y, x) `values`, which are 0 where not `valid`."""

    def __init__(self, values: Field, valid: Mask | None, filters: Filters) -> None:
        self._layout, count = FeatureLayout(filters.ndim, len(values)), len(filters.blurs)
        self._margins = filters.steps[-1]
        self._shape = tuple(values.shape[1:] + 2 * self._margins)
        scales = self._layout.scales
        self._strides = np.array([self._shape[1] * self._shape[2], self._shape[2], 1])
        self._offsets, self._factors = (
            filters.steps[scales] * self._strides,
            filters.factors[scales],
        )
        self._levels = np.zeros((len(scales), math.prod(self._shape) + WIDTH), np.float32)

        shares = [] if valid is None else list(_cascade(valid.astype(np.float32), filters, []))
        for channel, own in enumerate(values):
            for scale, level in enumerate(_cascade(own, filters, shares)):
                self._store(channel * count + scale, level)
        roughness = self._roughness(range(0, len(values) * count, count), filters)
        if valid is not None:
            roughness *= valid
        for scale, level in enumerate(_cascade(roughness, filters, shares)):
            if scale >= _FIRST_ROUGH:
                self._store(len(values) * count + scale - _FIRST_ROUGH, level)

    def features(self, places: Sequence[NDArray[np.intp]]) -> Field:
        """Of shape (run, feature, `WIDTH`), for runs along x that start at the (z, y, x) places.

        Beyond the end of a row they mean nothing.
        """
        triples = zip(places, self._margins, self._strides, strict=True)
        starts = np.ravel(sum((place + margin) * stride for place, margin, stride in triples))
        out = np.empty((len(starts), self._layout.size, WIDTH), np.float32)
        _describe(
            self._levels, self._offsets, self._factors, self._layout.ndim, starts, out.ravel()
        )
        return out

    def _inner(self, index: int, shift: Sequence[int] = (0, 0, 0)) -> Field:
        starts = self._margins + shift
        return self._padded(index)[*map(slice, starts, starts + self._shape - 2 * self._margins)]

    def _padded(self, index: int) -> Field:
        return self._levels[index, :-WIDTH].reshape(self._shape)

    def _store(self, index: int, level: Field) -> None:
        self._inner(index)[...] = level
        for axis, margin in enumerate(self._margins):
            lines, size = np.moveaxis(self._padded(index), axis, 0), level.shape[axis]
            sources = margin + np.pad(np.arange(size), margin, "symmetric")
            for end in (slice(margin), slice(margin + size, None)):
                lines[end] = lines[sources[end]]

    def _roughness(self, finest: range, filters: Filters) -> Field:
        squares = np.zeros_like(self._inner(0))
        for index in finest:
            report("Measuring features")
            for shift, factor in zip(np.diag(filters.steps[0]), filters.factors[0], strict=True):
                if factor:
                    slope = self._inner(index, shift) - self._inner(index, -shift)
                    slope *= factor
                    squares += np.square(slope, out=slope)
        return np.sqrt(squares, out=squares)


def _cascade(values: Field, filters: Filters, shares: list[Field]) -> Iterator[Field]:
    """Means at each scale. With `shares`, which are those of the valid pixels, over these alone."""
    for scale, weights in enumerate(filters.blurs):
        report("Measuring features")
        values = correlated(values, weights)
        yield np.divide(values, np.maximum(shares[scale], 1e-20)) if shares else values


@kernel
def _describe(
    levels: Field,
    offsets: NDArray[np.intp],
    factors: Field,
    ndim: int,
    starts: NDArray[np.intp],
    out: Field,
) -> None:
    for index in range(len(levels)):
        level = levels[index]
        z, y, x = offsets[index, 0], offsets[index, 1], offsets[index, 2]
        fz, fy, fx = factors[index, 0], factors[index, 1], factors[index, 2]
        for run in range(len(starts)):
            here = lanes_from(starts[run])
            target = lanes_from((run * len(levels) + index) * (ndim + 2) * WIDTH)
            out[target] = level[here]
            dy, yy = _along(level, here, y, fy)
            dx, xx = _along(level, here, x, fx)
            yx = _across(level, here, y, x, fy * fx)
            squares = dy * dy + dx * dx
            if ndim == 2:
                first, second = eigenvalues_2d(yy, xx, yx)
            else:
                dz, zz = _along(level, here, z, fz)
                squares += dz * dz
                zy, zx = _across(level, here, z, y, fz * fy), _across(level, here, z, x, fz * fx)
                first, second, third = eigenvalues_3d(zz, yy, xx, zy, zx, yx)
                out[target + 4 * WIDTH] = _tamed(third)
            out[target + WIDTH] = _tamed(root(squares))
            out[target + 2 * WIDTH] = _tamed(first)
            out[target + 3 * WIDTH] = _tamed(second)


@pointwise
def _along(level: Field, here: Value, step: int, factor: float) -> tuple[Value, Value]:
    """The first and the second derivative."""
    rise, fall = level[here + step] - level[here], level[here - step] - level[here]
    return HALF * factor * (rise - fall), factor * factor * (rise + fall)


@pointwise
def _across(level: Field, here: Value, first: int, second: int, factor: float) -> Value:
    ahead = level[here + first + second] - level[here + first - second]
    behind = level[here - first + second] - level[here - first - second]
    return HALF * HALF * factor * (ahead - behind)


@pointwise
def _tamed(value: Value) -> Value:
    return value / root(abs(value) + _KNEE)
