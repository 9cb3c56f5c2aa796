"""Supervoxels on a lattice: SLIC (Achanta and others, 2012), with a cell for each.

A voxel chooses among the centres of the two nearest cells along each axis. So supervoxels that
touch are neighbours in the lattice, and the solvers for grids serve them too.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.scene import Field, Mask
from delineo.ops.layout import Layout
from delineo.runtime.jit import at, kernel, pointwise
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map, spans

Integers = NDArray[np.int32]

_ROUNDS = 3  # before the last
_CHUNK, _MOST_PARTS = 1 << 16, 16


def supervoxels(
    features: Field, valid: Mask | None, lattice: Layout, pull: float
) -> tuple[Integers, Field]:
    """Each pixel's node in the `lattice`, or 0 where it is not `valid`. And the sums over each
    node's pixels, as (field, node), of 1, of their places in cells, and of their `features`.

    `features` is (channel, ...). Being a cell away counts as much as differing by `pull`.
    """
    ndim = len(lattice.shape)
    lift = (1,) * (3 - ndim)
    shape, cells = (*lift, *features.shape[1:]), (*lift, *lattice.shape)
    volumes = features.reshape(-1, *shape)
    inside = np.ones(shape, bool) if valid is None else valid.reshape(shape)
    places = [(np.arange(size) + 0.5) * (n / size) for size, n in zip(shape, cells, strict=True)]
    nodes = lattice.pixels(np.arange(lattice.size, dtype=np.int32)).reshape(cells).copy()
    # The centres settle as well on every other row and slice.
    z, y = (
        slice(None, None, 1 + (size >= 4 * n)) for size, n in zip(shape[:2], cells, strict=False)
    )
    if not inside[z, y].any():
        z = y = slice(None)
    some = _Voxels(
        volumes[:, z, y], inside[z, y], [places[0][z], places[1][y], places[2]], nodes, pull
    )
    owners = nodes[np.ix_(*(place.astype(int) for place in some.places))] * some.inside
    for _ in range(_ROUNDS):
        report("Grouping the pixels")
        owners = some.nearest(some.sums(owners, lattice.size))
    every = _Voxels(volumes, inside, places, nodes, pull)
    owners = every.nearest(some.sums(owners, lattice.size))
    sums = every.sums(owners, lattice.size).T
    sums[1:4] /= pull
    return owners.reshape(features.shape[1:]), np.delete(sums, range(1, 4 - ndim), axis=0)


class _Voxels:
    """Those at some `places` along each axis, which count in cells."""

    def __init__(
        self,
        features: Field,
        inside: Mask,
        places: list[NDArray[Any]],
        nodes: Integers,
        pull: float,
    ) -> None:
        self.inside, self.places = np.ascontiguousarray(inside), places
        self._features, self._nodes = np.ascontiguousarray(features), nodes
        self._scaled = tuple((place * pull).astype(np.float32) for place in places)
        self._belows = tuple(
            np.clip(np.floor(place - 0.5), 0, max(n - 2, 0)).astype(np.int32)
            for place, n in zip(places, nodes.shape, strict=True)
        )
        strips = np.reshape(
            [(z, y) for z in _runs(self._belows[0]) for y in _runs(self._belows[1])], (-1, 4)
        )
        self._jobs = np.array_split(strips, min(1 + inside.size // _CHUNK, len(strips)))

    def sums(self, owners: Integers, count: int) -> Field:
        """As (node, field)."""

        def add_up(span: tuple[int, int]) -> Field:
            sums = np.zeros((count, 4 + len(self._features)), np.float32)
            _add_up(self._features, self._scaled, owners, *span, sums)
            return sums

        rows = owners.shape[0] * owners.shape[1]
        length = max(rows // _MOST_PARTS, 4 * _CHUNK // owners.shape[2])
        sums = np.sum(parallel_map(add_up, spans(0, rows, length)), axis=0)
        sums[0] = 0
        return np.asarray(sums)

    def nearest(self, sums: Field) -> Integers:
        centres = np.full((len(sums), sums.shape[1] - 1), 1e15, np.float32)  # for an empty cell
        np.divide(sums[:, 1:], sums[:, :1], out=centres, where=sums[:, :1] > 0)
        owners: Integers = np.empty(self.inside.shape, np.int32)
        voxels = self._features, self.inside, self._scaled, self._belows

        def assign(strips: NDArray[np.int64]) -> None:
            rivals = np.empty((8, sums.shape[1], owners.shape[2]), np.float32)
            ids = np.empty((8, owners.shape[2]), np.int32)
            _assign(*voxels, self._nodes, centres, strips, rivals, ids, owners)

        parallel_map(assign, self._jobs)
        return owners


def _runs(values: Integers) -> list[tuple[int, int]]:
    starts = np.flatnonzero(np.diff(values, prepend=-1)).tolist()
    return list(zip(starts, [*starts[1:], len(values)], strict=True))


@kernel
def _add_up(
    features: Field, places: tuple[Field, ...], owners: Integers, start: int, stop: int, sums: Field
) -> None:
    for row in range(start, stop):
        z, y = divmod(row, owners.shape[1])
        cells, here_z, here_y, xs = owners[z, y], places[0][z], places[1][y], places[2]
        for x in range(len(cells)):
            cell = at(cells[x])
            sums[cell, 0] += np.float32(1)
            sums[cell, 1] += here_z
            sums[cell, 2] += here_y
            sums[cell, 3] += xs[x]
            for channel in range(len(features)):
                sums[cell, 4 + channel] += features[channel, z, y, x]


@kernel
def _assign(
    features: Field,
    valid: Mask,
    places: tuple[Field, ...],
    belows: tuple[Integers, ...],
    nodes: Integers,
    centres: Field,
    strips: NDArray[np.int64],
    rivals: Field,
    ids: Integers,
    owners: Integers,
) -> None:
    """The rows of a strip share their candidates, which are laid out along x to vectorise."""
    width = owners.shape[2]
    best, distance = rivals[0, -1], rivals[1, -1]
    for strip in strips:
        count = _lay_out(
            nodes, centres, belows[0][strip[0]], belows[1][strip[2]], belows[2], rivals, ids
        )
        for z in range(strip[0], strip[1]):
            for y in range(strip[2], strip[3]):
                out, here_z, here_y, xs = owners[z, y], places[0][z], places[1][y], places[2]
                inside = valid[z, y]
                for x in range(width):
                    best[x], out[x] = np.inf, 0
                for rival in range(count):
                    own, names = rivals[rival], ids[rival]
                    for x in range(width):
                        distance[x] = (
                            np.square(own[0, x] - here_z)
                            + np.square(own[1, x] - here_y)
                            + np.square(own[2, x] - xs[x])
                        )
                    for channel in range(len(features)):
                        row, centre = features[channel, z, y], own[3 + channel]
                        for x in range(width):
                            distance[x] += np.square(row[x] - centre[x])
                    for x in range(width):
                        is_nearer = (distance[x] < best[x]) & inside[x]
                        best[x] = min(distance[x], best[x])
                        out[x] += is_nearer * (names[x] - out[x])


@pointwise
def _lay_out(
    nodes: Integers, centres: Field, z: int, y: int, xs: Integers, rivals: Field, ids: Integers
) -> int:
    depth, height, width = nodes.shape
    count = 0
    for dz in range(min(depth, 2)):
        for dy in range(min(height, 2)):
            for dx in range(min(width, 2)):
                row = nodes[z + dz, y + dy]
                for x in range(len(xs)):
                    ids[count, x] = row[at(xs[x] + dx)]
                    for field in range(centres.shape[1]):
                        rivals[count, field, x] = centres[at(ids[count, x]), field]
                count += 1
    return count
