"""Supervoxels on a lattice: SLIC (Achanta and others, 2012), with a cell for each.

A voxel chooses among the centres of the two nearest cells along each axis. So supervoxels that
touch are neighbours in the lattice, and the solvers for grids serve them too.
"""

import numpy as np
from numpy.typing import NDArray

from delineo.core.scene import Field, Mask
from delineo.ops.layout import Layout
from delineo.runtime.jit import at, kernel, pointwise
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map

Integers = NDArray[np.int32]

_ROUNDS = 4
_CHUNK = 1 << 16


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
    belows = tuple(
        np.clip(np.floor(place - 0.5), 0, max(n - 2, 0)).astype(np.int32)
        for place, n in zip(places, cells, strict=True)
    )
    scaled = tuple((place * pull).astype(np.float32) for place in places)
    nodes = lattice.pixels(np.arange(lattice.size, dtype=np.int32)).reshape(cells).copy()
    owners = nodes
    for axis in (2, 1, 0):
        owners = owners.take(places[axis].astype(int), axis)
    if valid is not None:
        owners *= inside
    strips = [(z, y) for z in _runs(belows[0]) for y in _runs(belows[1])]
    jobs = np.array_split(np.reshape(strips, (-1, 4)), min(1 + owners.size // _CHUNK, len(strips)))

    def add_up() -> Field:
        sums = np.zeros((lattice.size, 4 + len(features)), np.float32)
        _add_up(volumes, scaled, owners, sums)
        sums[0] = 0
        return sums

    def assign(job: NDArray[np.int64]) -> None:
        rivals = np.empty((8, 4 + len(features), shape[2]), np.float32)
        ids = np.empty((8, shape[2]), np.int32)
        _assign(volumes, inside, scaled, belows, nodes, centres, job, rivals, ids, owners)

    for _ in range(_ROUNDS):
        report("Grouping the pixels")
        sums = add_up()
        centres = np.full((lattice.size, 3 + len(features)), 1e15, np.float32)  # if it is empty
        np.divide(sums[:, 1:], sums[:, :1], out=centres, where=sums[:, :1] > 0)
        parallel_map(assign, jobs)
    sums = add_up().T
    sums[1:4] /= pull
    return owners.reshape(features.shape[1:]), np.delete(sums, range(1, 4 - ndim), axis=0)


def _runs(values: Integers) -> list[tuple[int, int]]:
    starts = np.flatnonzero(np.diff(values, prepend=-1)).tolist()
    return list(zip(starts, [*starts[1:], len(values)], strict=True))


@kernel
def _add_up(features: Field, places: tuple[Field, ...], owners: Integers, sums: Field) -> None:
    for z in range(owners.shape[0]):
        for y in range(owners.shape[1]):
            for x in range(owners.shape[2]):
                cell = at(owners[z, y, x])
                sums[cell, 0] += np.float32(1)
                sums[cell, 1] += places[0][z]
                sums[cell, 2] += places[1][y]
                sums[cell, 3] += places[2][x]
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
                        is_nearer = (distance[x] < best[x]) & valid[z, y, x]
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
