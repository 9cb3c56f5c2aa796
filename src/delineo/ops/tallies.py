"""Sums over the pixels of each label, in one pass."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.core.neighbourhood import Offset
from delineo.runtime.jit import at, kernel, pointwise, wide
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map, spans, thread_count

Doubles = NDArray[np.float64]
Integers = NDArray[np.int32]

_WALL = -1
_CHUNK, _FEWEST_SLICES, _CHUNKS_AT_ONCE = 1 << 19, 4, 16
_REMEMBERED = 1 << 12  # pairs, so that few are listed twice
# The columns of a chunk's table. Each channel's follow them.
_ID, _COUNT, _FIRSTS, _SECONDS, _EULER, _CROSSINGS, _CHANNELS = 0, 1, 2, 5, 11, 12, 15
_FINITE, _PIVOT, _SUM, _SQUARES, _LEAST, _MOST, _PER_CHANNEL = range(7)


class Tallies(NamedTuple):
    """A row for each label but 0 that occurs, by rising id."""

    ids: NDArray[np.intp]
    counts: NDArray[np.int64]
    centres: Doubles  # (label, axis), in indices
    spreads: Doubles  # (label, axis, axis): the covariance of the indices
    euler: NDArray[np.int64]  # with pixels joined across faces
    outer: Doubles  # the first weights of the offsets that lead out of the label
    shared: Doubles  # of those, the ones that lead to another label
    inner: Doubles  # the second weights, where they lead to a pixel that is inside
    pairs: NDArray[np.int64]  # (pair, 2): the ids that share a face, the lower first
    values: Doubles  # (channel, statistic, label): mean, deviation, least and most, where finite


def label_tallies(
    labels: NDArray[Any],
    inside: NDArray[np.bool_] | None,
    channels: NDArray[Any],
    offsets: Sequence[Offset],
    weights: Doubles,
) -> Tallies:
    """`labels` is 2D or 3D, with small ids. `weights` is (2, offset), and counts both ways.

    Pixels that are not `inside` count as beyond the border.
    """
    ndim, top = labels.ndim, int(labels.max())
    margins = np.abs(offsets).max(axis=0)
    across = [size + 2 * margin for size, margin in zip(labels.shape, margins, strict=True)][1:]
    strides = np.array([math.prod(across[axis:]) for axis in range(ndim)])
    steps = np.concatenate([offsets @ strides, offsets @ -strides])
    scales = weights.max(axis=1)  # whatever their unit, they must fit in float32
    both_ways = np.tile(weights / scales[:, np.newaxis], 2).astype(np.float32)
    within = [slice(margin, -margin) for margin in margins[1:]]

    def tally(span: tuple[int, int]) -> tuple[Doubles, NDArray[np.int64]]:
        start, stop = span
        first, last = max(start - margins[0], 0), min(stop + margins[0], len(labels))
        walled = np.full((stop - start + 2 * margins[0], *across), _WALL, np.int32)
        own = walled[first - start + margins[0] : last - start + margins[0], *within]
        own[...] = labels[first:last]
        if inside is not None:
            own[~inside[first:last]] = _WALL
        box = (stop - start, math.prod(labels.shape[1:-1]), labels.shape[-1])
        values = np.array(channels[:, start:stop], np.float64, order="C")
        table = np.zeros((min(top, math.prod(box)) + 1, _CHANNELS + _PER_CHANNEL * len(values)))
        pairs = np.empty(_REMEMBERED + 3 * math.prod(box), np.int64)
        pairs[:_REMEMBERED] = 0
        rows, paired = _tally(
            walled.ravel(),
            (int(margins @ strides), start, int(strides[0]), int(strides[1]) * (ndim == 3)),
            values.reshape(len(values), *box),
            steps,
            both_ways,
            np.zeros((4, box[2]), np.float32),
            np.zeros(top + 1, np.int32),
            table,
            pairs,
        )
        return table[1:rows].copy(), np.unique(pairs[_REMEMBERED:paired])

    chunks = spans(0, len(labels), max(_CHUNK // labels[0].size, _FEWEST_SLICES))
    found = []
    for batch in spans(0, len(chunks), _CHUNKS_AT_ONCE * thread_count()):
        report(f"Measuring: {batch[0] / len(chunks):.0%}")
        found += parallel_map(tally, chunks[slice(*batch)])
    tables, pairs = map(np.concatenate, zip(*found, strict=True))
    return _merged(tables, np.unique(pairs), ndim, scales)


def _merged(table: Doubles, pairs: NDArray[np.int64], ndim: int, scales: Doubles) -> Tallies:
    table = table[np.argsort(table[:, _ID], kind="stable")]
    ids, starts, group = np.unique(table[:, _ID], return_index=True, return_inverse=True)
    sums = np.add.reduceat(table[:, :_CHANNELS], starts)
    axes = [0, 1, 2] if ndim == 3 else [0, 2]
    means = sums / sums[:, [_COUNT]]
    centres = means[:, _FIRSTS:_SECONDS][:, axes]
    products = _SECONDS + np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])[np.ix_(axes, axes)]
    statistics = []
    for at_channel in range(_CHANNELS, table.shape[1], _PER_CHANNEL):
        count, pivot, total, squares, least, most = table[:, at_channel:][:, :_PER_CHANNEL].T
        with np.errstate(invalid="ignore", over="ignore"):
            all_counted = np.add.reduceat(count, starts)
            mean = np.add.reduceat(count * pivot + total, starts) / all_counted
            shift = pivot - mean[group]
            squares = np.add.reduceat(squares + shift * (2 * total + count * shift), starts)
            least, most = (np.where(count > 0, each, np.nan) for each in (least, most))
            deviation = np.sqrt(np.maximum(squares / all_counted, 0))
        ends = np.fmin.reduceat(least, starts), np.fmax.reduceat(most, starts)
        statistics.append([mean, deviation, *ends])
    outer, shared, inner = sums[:, _CROSSINGS:].T * scales[[0, 0, 1], np.newaxis]
    return Tallies(
        ids.astype(np.intp),
        sums[:, _COUNT].astype(np.int64),
        centres,
        means[:, products] - centres[:, :, np.newaxis] * centres[:, np.newaxis],
        sums[:, _EULER].astype(np.int64),
        outer,
        shared,
        inner,
        np.column_stack(np.divmod(pairs, 1 << 32)),
        np.array(statistics),
    )


@kernel
def _tally(
    ids: Integers,
    grid: tuple[int, int, int, int],
    values: Doubles,
    steps: NDArray[np.intp],
    weights: NDArray[np.float32],
    line: NDArray[np.float32],
    slots: Integers,
    table: Doubles,
    pairs: NDArray[np.int64],
) -> tuple[int, int]:
    """Whole rows are compared with their neighbours, which vectorises; then each run is added up.

    Returns how much of `table` and of `pairs` is used. An image has no step along y.
    """
    corner, first_z, step_z, step_y = grid
    _, depth, height, width = values.shape
    rows, paired = 1, _REMEMBERED
    for z in range(depth):
        for y in range(height):
            node = corner + z * step_z + y * step_y
            own, highest = ids[node : node + width], np.int32(0)
            for x in range(width):
                highest = max(highest, own[x])
            if highest == 0:
                continue
            _count_cells(ids, node, step_z, step_y, line[0])
            _weigh_crossings(ids, node, steps, weights, line)
            stop = 0
            while stop < width:
                start, label = stop, own[at(stop)]
                while stop < width and own[at(stop)] == label:
                    stop += 1
                if label <= 0:
                    continue
                if not slots[at(label)]:
                    slots[at(label)], table[rows, _ID] = rows, label
                    rows += 1
                sums = table[at(slots[at(label)])]
                _add_moments(sums, first_z + z, y, start, stop)
                if _add_line(sums, line, start, stop):
                    for step in (step_z, step_y, 1):
                        paired = _list_pairs(ids, node + start, node + stop, step, pairs, paired)
                for channel in range(len(values)):
                    own_sums = sums[_CHANNELS + channel * _PER_CHANNEL :]
                    _add_values(own_sums, values[channel, z, y], start, stop)
    return rows, paired


@pointwise
def _count_cells(ids: Integers, node: int, dz: int, dy: int, out: NDArray[np.float32]) -> None:
    """The points less the edges, plus the squares, less the cubes, that start at each pixel."""
    own, below = ids[node:], ids[node + dz :]
    for x in range(len(out)):
        along, down = own[x + 1] == own[x], below[x] == own[x]
        out[x] = 1 - wide(along) - wide(down) + wide(along & down & (below[x + 1] == own[x]))
    if dy:
        beside, far = ids[node + dy :], ids[node + dy + dz :]
        for x in range(len(out)):
            along = (own[x + 1] == own[x]) & (beside[x + 1] == own[x])
            down = (below[x] == own[x]) & (far[x] == own[x])
            cube = along & down & (below[x + 1] == own[x]) & (far[x + 1] == own[x])
            out[x] -= np.float32(
                (beside[x] == own[x]) * (1 - wide(along) - wide(down) + wide(cube))
            )


@pointwise
def _weigh_crossings(
    ids: Integers,
    node: int,
    steps: NDArray[np.intp],
    weights: NDArray[np.float32],
    line: NDArray[np.float32],
) -> None:
    own, outer, shared, inner, none = ids[node:], line[1], line[2], line[3], np.float32(0)
    for x in range(len(outer)):
        outer[x] = shared[x] = inner[x] = none
    for way in range(len(steps)):
        other, first, second = ids[node + steps[way] :], weights[0, way], weights[1, way]
        for x in range(len(outer)):
            there = other[x]
            differs = there != own[x]
            outer[x] += first if differs else none
            shared[x] += first if differs & (there > 0) else none
            inner[x] += second if differs & (there >= 0) else none


@pointwise
def _add_moments(sums: Doubles, z: int, y: int, start: int, stop: int) -> None:
    count, x = float(stop - start), (start + stop - 1) / 2
    sums[_COUNT] += count
    sums[_FIRSTS] += count * z
    sums[_FIRSTS + 1] += count * y
    sums[_FIRSTS + 2] += count * x
    sums[_SECONDS] += count * z * z
    sums[_SECONDS + 1] += count * y * y
    sums[_SECONDS + 2] += count * x * x + count * (count * count - 1) / 12
    sums[_SECONDS + 3] += count * z * y
    sums[_SECONDS + 4] += count * z * x
    sums[_SECONDS + 5] += count * y * x


@pointwise
def _add_line(sums: Doubles, line: NDArray[np.float32], start: int, stop: int) -> bool:
    """True if another label is near."""
    euler = outer = shared = inner = 0.0
    for x in range(start, stop):
        euler += line[0, at(x)]
        outer += line[1, at(x)]
        shared += line[2, at(x)]
        inner += line[3, at(x)]
    sums[_EULER] += euler
    sums[_CROSSINGS] += outer
    sums[_CROSSINGS + 1] += shared
    sums[_CROSSINGS + 2] += inner
    return shared > 0


@pointwise
def _list_pairs(
    ids: Integers, start: int, stop: int, step: int, pairs: NDArray[np.int64], paired: int
) -> int:
    label = last = wide(ids[at(start)])
    for node in range(start, stop):
        other = wide(ids[at(node + step)])
        if (other > 0) & (other != label) & (other != last):
            last, pair = other, min(label, other) << 32 | max(label, other)
            place = at((label * other + label + other) % _REMEMBERED)
            if pairs[place] != pair:
                pairs[place] = pairs[at(paired)] = pair
                paired += 1
    return paired


@pointwise
def _add_values(sums: Doubles, values: Doubles, start: int, stop: int) -> None:
    """Around the label's first value, so that a large offset costs no digits."""
    count, pivot, total, squares = sums[_FINITE], sums[_PIVOT], 0.0, 0.0
    least, most = sums[_LEAST], sums[_MOST]
    for x in range(start, stop):
        value = values[at(x)]
        if np.isfinite(value):
            if count == 0:
                pivot = least = most = value
            count += 1
            total += value - pivot
            squares += (value - pivot) ** 2
            least, most = min(least, value), max(most, value)
    sums[_FINITE], sums[_PIVOT], sums[_LEAST], sums[_MOST] = count, pivot, least, most
    sums[_SUM] += total
    sums[_SQUARES] += squares
