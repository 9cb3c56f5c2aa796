"""Which pixels of a grid are neighbours."""

import itertools

from delineo.core.checks import one_of

Offset = tuple[int, ...]
Region = tuple[slice, ...]


def connectivities(ndim: int) -> tuple[int, int]:
    """The number of neighbours across faces, and with the diagonal ones too."""
    return 2 * ndim, 3**ndim - 1


def neighbour_offsets(ndim: int, connectivity: int | None = None) -> list[Offset]:
    """One offset from each opposite pair of neighbours: the axes in order, then the diagonals.

    `connectivity` is 4 or 8 in 2D and 6 or 26 in 3D; by default the smaller.

    >>> neighbour_offsets(2, 8)
    [(1, 0), (0, 1), (1, 1), (1, -1)]
    """
    faces, full = connectivities(ndim)
    wanted = one_of("connectivity", faces if connectivity is None else connectivity, (faces, full))
    forward = [step for step in itertools.product((1, 0, -1), repeat=ndim) if step > (0,) * ndim]
    return sorted(forward, key=lambda step: -step.count(0))[: wanted // 2]


def edge_ends(shape: tuple[int, ...], offset: Offset) -> tuple[Region, Region]:
    """The pixels p for which p + `offset` is in the grid, and those neighbours.

    >>> edge_ends((5,), (1,))
    ((slice(0, 4, None),), (slice(1, 5, None),))
    """
    steps = list(zip(shape, offset, strict=True))
    return (
        tuple(slice(max(-step, 0), size - max(step, 0)) for size, step in steps),
        tuple(slice(max(step, 0), size - max(-step, 0)) for size, step in steps),
    )
