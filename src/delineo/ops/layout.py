"""A grid laid out flat with a wall around it, so that a neighbour is one addition away."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, DTypeLike, NDArray

from delineo.core.errors import InputError
from delineo.core.neighbourhood import Offset

Nodes = NDArray[np.int32]

#: Nodes, and the edges along three axes, are numbered in 32 bits.
MOST_NODES = 2**31 // 3


class Layout:
    """Row-major, with every stride odd: a node's parity is then its colour on a checkerboard,
    and rows do not compete for the same lines of the cache.

    >>> layout = Layout((2, 3))
    >>> layout.spread([[1, 2, 3], [4, 5, 6]], wall=0, dtype=int)[5:15].tolist()
    [0, 1, 2, 3, 0, 0, 4, 5, 6, 0]
    """

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = tuple(shape)
        walled = [(size + 1) | 1 for size in shape]
        self.strides = tuple(math.prod(walled[axis + 1 :]) for axis in range(len(shape)))
        self.margin = 2 * math.ceil(sum(self.strides) / 2)
        self.size = 2 * (self.margin + math.ceil(shape[0] * self.strides[0] / 2))
        if self.size > MOST_NODES:
            raise InputError(
                f"the grid has {self.size:,} nodes with its border and the limit is "
                f"{MOST_NODES:,}: crop or downsample the input"
            )

    def pixels(self, flat: NDArray[Any]) -> NDArray[Any]:
        """A view of the grid within the last axis of `flat`."""
        strides = (*flat.strides[:-1], *(each * flat.strides[-1] for each in self.strides))
        return as_strided(flat[..., self.margin :], (*flat.shape[:-1], *self.shape), strides)

    def spread(self, values: ArrayLike, wall: Any, dtype: DTypeLike) -> NDArray[Any]:
        """A flat array with `values` at the pixels."""
        flat = np.full(self.size, wall, dtype)
        self.pixels(flat)[...] = values
        return flat

    def nodes(self, pixels: ArrayLike) -> Nodes:
        """The nodes of pixels given by their flat indices in the grid alone."""
        rest = np.asarray(pixels, np.int32)
        nodes = rest + np.int32(self.margin)
        for axis in range(len(self.shape) - 1, 0, -1):
            rest = rest // np.int32(self.shape[axis])
            nodes += rest * np.int32(self.strides[axis - 1] - self.shape[axis] * self.strides[axis])
        return nodes

    def places(self, nodes: ArrayLike) -> NDArray[np.intp]:
        """The array indices of nodes, as (node, axis)."""
        rest, places = np.subtract(nodes, self.margin), []
        for stride in self.strides:
            place, rest = np.divmod(rest, stride)
            places.append(place)
        return np.stack(places, axis=-1).astype(np.intp)

    def steps(self, offsets: Sequence[Offset]) -> tuple[int, ...]:
        """What to add for each offset, and then for each opposite one."""
        forward = [int(np.dot(offset, self.strides)) for offset in offsets]
        return (*forward, *(-step for step in forward))
