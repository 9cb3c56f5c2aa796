"""Touching objects, parted at their necks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo import ops, solvers
from delineo.core.checks import counting, positive, require_memory
from delineo.core.counts import pixel_counts
from delineo.core.errors import InputError
from delineo.core.geometry import ball_size
from delineo.core.labelling import Label, Labelling
from delineo.core.neighbourhood import Region, neighbour_offsets
from delineo.core.results import Segmentation
from delineo.core.scene import Mask, connected_parts, looked_up
from delineo.ops.layout import Layout

_NECK = 0.07  # by which a neck must be thinner than the smaller body, as a share of that body
# And by more than the pixels make the depth of a slanting rod ripple, the more so if they are long.
_RIPPLE, _RIPPLE_POWER = {2: 0.55, 3: 0.45}, 0.8
_BLUR = 0.7  # pixels
_LEVELS = (1 << 16) - 2
_BYTES = 24
_TRIAL_SIDE, _GRAINY = {2: 1000, 3: 96}, {2: 0.6, 3: 0.22}
_ROUND_ENOUGH, _MARGIN = {2: 0.9, 3: 0.7}, 1.03
_PINHOLE, _CLOSINGS = 3, (1, 2, 3)
_OF_MASK, _OF_REST, _TRIFLE = 0.25, 0.1, 0.005  # the most that mending may add, and the least


def split(
    labels: ArrayLike,
    *,
    sensitivity: float = 1.0,
    label: Label | Sequence[Label] | None = None,
    min_size: int | None = None,
    spacing: ArrayLike | None = None,
) -> Segmentation:
    """Give each grain, pore or nucleus an id of its own, also where they touch.

    >>> y, x = np.indices((21, 35))
    >>> pair = np.minimum(np.hypot(y - 10, x - 10), np.hypot(y - 10, x - 24)) < 8
    >>> split(pair).labels[10, [0, 10, 24]].tolist()
    [0, 1, 2]

    Parameters
    ----------
    labels
        A mask or a segmentation.
    sensitivity
        Raise it for more objects and lower it for fewer. Try 2 or 0.5.
    label
        The ids or names of the labels to use. By default all but the background, which is 0, or
        else the label that surrounds the others, or else the one least like grains.
    min_size
        Drop the objects of fewer pixels than this.
    spacing
        The distance between pixels along each axis, in (z, y, x) order; by default the labels'.
    """
    positive("sensitivity", sensitivity)  # before the long work
    return Splitter(labels, label, spacing).split(sensitivity, min_size)


class Splitter:
    """Keeps the basins, from which the objects at any sensitivity soon follow."""

    def __init__(
        self,
        labels: ArrayLike,
        label: Label | Sequence[Label] | None,
        spacing: ArrayLike | None = None,
    ) -> None:
        self._frames = list(Labelling.frames("labels", labels, spacing=spacing))
        size = self._frames[0].layers[0].size
        require_memory("splitting", size * (_BYTES + 8 * len(self._frames)))
        self._basins = [list(_basins_by_label(frame, label)) for frame in self._frames]

    def split(self, sensitivity: float = 1.0, min_size: int | None = None) -> Segmentation:
        sensitivity = positive("sensitivity", sensitivity)
        fewest = 1 if min_size is None else counting("min_size", min_size)
        found = [
            _objects(frame, basins, sensitivity, fewest)
            for frame, basins in zip(self._frames, self._basins, strict=True)
        ]
        ids = found[0] if len(found) == 1 else np.array(found)
        background = int(ids.size - np.count_nonzero(ids))
        return Segmentation(ids, self._frames[0].geometry, "split", background=background)


def labels_to_split(labels: Labelling, label: Label | Sequence[Label] | None) -> list[int]:
    def matrix(counts: dict[int, int]) -> int:
        """The least round, going by the image's middle; if none is grainy, the largest."""
        half, largest = _TRIAL_SIDE[len(labels.shape)] // 2, max(counts, key=counts.__getitem__)
        middle = labels.layers[0][
            *(slice(max(n // 2 - half, 0), n // 2 + half) for n in labels.shape)
        ]
        found = {
            each: _basins(np.pad(middle == each, 1), _relative(labels)).roundness
            for each in sorted(counts, key=counts.__getitem__)[-2:]
            if each in middle
        }
        is_grainy = len(found) == 2 and max(found.values()) > _GRAINY[middle.ndim]
        return min(found, key=found.__getitem__) if is_grainy else largest

    return labels.objects(label, matrix)


def _relative(labels: Labelling) -> list[float]:
    """The spacing in its finest step. It is rounded, so that no unit tips a tie."""
    return list(np.round(labels.spacing / labels.spacing.min(), 5).tolist())


class _Basins(NamedTuple):
    """Of the depth within a mask. They count from 1, and so do the objects, the thickest first."""

    pixels: NDArray[Any]
    objects: Callable[[float], NDArray[Any]]  # of each basin, at a sensitivity
    roundness: float  # the share of the mask that the objects' largest balls take up


def _basins_by_label(
    labels: Labelling, label: Label | Sequence[Label] | None
) -> Iterator[tuple[Region, _Basins]]:
    taken = np.zeros(labels.shape, bool) if len(labels.layers) > 1 else None
    for _, box, mask in labels.masks(labels_to_split(labels, label)):
        if taken is not None:
            if taken[box][mask].any():
                raise InputError("labels has segments that overlap: name those to split with label")
            taken[box] |= mask
        basins = _best_basins(mask, _relative(labels))
        narrow = basins.pixels.astype(np.min_scalar_type(basins.pixels.max()), copy=False)
        yield box, basins._replace(pixels=narrow)


def _objects(
    labels: Labelling, found: list[tuple[Region, _Basins]], sensitivity: float, fewest: int
) -> NDArray[Any]:
    out, count = np.zeros(labels.shape, np.uint8), 0
    for box, basins in found:
        objects, sizes = basins.objects(sensitivity), pixel_counts(basins.pixels)
        is_kept = np.bincount(objects[list(sizes)], list(sizes.values()), len(objects)) >= fewest
        is_kept[0] = False
        objects = ((np.cumsum(is_kept) + count) * is_kept)[objects]
        count = max(count, int(objects.max()))
        out = out.astype(np.min_scalar_type(count), copy=False)
        out[box] += looked_up(objects.astype(out.dtype), basins.pixels)
    return out.reshape(labels.grid.spatial_shape)


def _best_basins(mask: Mask, spacing: list[float]) -> _Basins:
    """Each hole that noise or a nucleolus leaves would look like a neck, so it is mended. But
    grains enclose holes too: the mask is mended for as long as that makes its objects rounder.
    """
    best = _basins(mask, spacing)
    if best.roundness > _ROUND_ENOUGH[mask.ndim]:
        return best
    raw, body = best.roundness, mask
    for most in (_PINHOLE, mask.size) if mask.ndim == 2 else (mask.size,):
        filled = _filled(body, most)
        if filled is not body and _matters(filled, body, spacing):
            tried = _basins(filled, spacing)
            # Grains seldom enclose a cavity, so in 3D a tie goes to the mended mask.
            if tried.roundness * (_MARGIN if mask.ndim == 3 else 1) > best.roundness:
                best, body = tried, filled
    if best.roundness > _MARGIN * raw:  # then as many flaws are open to the outside
        for deviation in _CLOSINGS:
            blurred = ops.Blur(deviation, mask.shape, spacing, None)(body.astype(np.float32))
            closed = _filled(body | (blurred > 0.5), mask.size)
            if np.count_nonzero(~closed) < (1 - _OF_REST) * np.count_nonzero(~mask):
                break  # those are the gaps in a packing
            tried = _basins(closed, spacing)
            if tried.roundness <= best.roundness:
                break
            best = tried
    np.multiply(best.pixels, mask, out=best.pixels)
    return best


def _basins(body: Mask, spacing: list[float]) -> _Basins:
    if body.all():
        return _Basins(body.astype(np.uint8), lambda _: np.arange(2), np.inf)
    depth = ops.Blur(_BLUR, body.shape, spacing, None)(ops.distances(body, spacing))
    layout, step = Layout(body.shape), float(depth.max()) / _LEVELS
    depth *= body  # so that the rest comes last, and the flood can stop short of it
    depth *= np.float32(-1 / step)
    depth += _LEVELS
    heights = layout.spread(depth, _LEVELS, np.uint16)
    del depth
    steps, size = layout.steps(neighbour_offsets(body.ndim)), np.count_nonzero(body)
    order = ops.ascending(heights)[:size]
    basins = solvers.fill_basins(layout, steps, order, None, body)
    bottoms, passes, sides = solvers.merges_of(basins, steps, order)
    radii, necks = ((_LEVELS - heights[nodes].astype(float)) * step for nodes in (bottoms, passes))
    least = np.maximum(_NECK * radii, _RIPPLE[body.ndim] * max(spacing) ** _RIPPLE_POWER)

    def parted(sensitivity: float) -> NDArray[np.bool_]:
        return ((radii - necks) * sensitivity >= least) | (passes == bottoms)

    def objects(sensitivity: float) -> NDArray[Any]:
        joined = np.ascontiguousarray(sides[:, ~parted(sensitivity)])
        return np.append(0, ops.components(len(radii), *joined) + 1)

    # At the usual sensitivity, so that raising it never gives fewer objects.
    balls = ball_size(body.ndim) * np.sum(radii[parted(1)] ** body.ndim)
    roundness = balls / (size * np.prod(spacing))
    return _Basins(layout.pixels(basins), objects, float(roundness))


def _matters(filled: Mask, mask: Mask, spacing: list[float]) -> bool:
    """A hole near the outline changes little, and is not worth another flood."""
    depths = ops.distances(filled, spacing)[filled ^ mask].astype(np.float64)
    return bool(np.sum(depths**mask.ndim) > _TRIFLE * np.count_nonzero(mask) * np.prod(spacing))


def _filled(mask: Mask, most: int) -> Mask:
    """Without its holes of up to so many pixels, unless those are much of the image."""
    gaps, _ = connected_parts(~mask, False)
    sizes = np.array(list(({0: 0} | pixel_counts(gaps)).values()))
    is_hole = sizes <= most
    for axis in range(mask.ndim):
        is_hole[gaps.take([0, -1], axis)] = False
    is_hole[0] = False
    if not 0 < sizes[is_hole].sum() <= min(_OF_MASK * sizes[0], _OF_REST * (mask.size - sizes[0])):
        return mask
    return np.asarray(mask | looked_up(is_hole, gaps))
