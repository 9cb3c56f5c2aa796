"""Closed surfaces of triangles."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.geometry import Floats
from delineo.core.legend import Colour
from delineo.runtime.threads import parallel_map

_PIECE = 1 << 14


@dataclass(frozen=True, eq=False)
class Mesh:
    """A closed surface for each label. The labels share no vertex, and lie one after another."""

    vertices: Floats = field(repr=False)  # (n, 3): x, y and z in LPS
    faces: NDArray[np.int32] = field(repr=False)  # (m, 3), anticlockwise as seen from outside
    labels: NDArray[Any] = field(repr=False)  # of each vertex
    unit: str | None = None  # None means pixels
    names: Mapping[int, str] = field(default_factory=dict, repr=False)
    colours: Mapping[int, Colour] = field(default_factory=dict, repr=False)

    @property
    def volume(self) -> float:
        """Of all labels together."""

        def cones(faces: NDArray[np.int32]) -> float:
            corners = self.vertices.take(faces[:, 0], axis=0) - self.vertices[0]
            return float(np.einsum("ij,ij->", corners, area_vectors(self.vertices, faces)) / 3)

        return sum(parallel_map(cones, self.pieces()))

    def pieces(self) -> list[NDArray[np.int32]]:
        """The faces, in pieces whose temporaries stay in the cache."""
        return np.array_split(self.faces, 1 + len(self.faces) // _PIECE)

    def parts(self) -> Iterator[tuple[int, Floats, NDArray[np.int32]]]:
        """Each label, with its own vertices and faces."""
        ids, firsts = np.unique(self.labels, return_index=True)
        starts = np.searchsorted(self.labels[self.faces[:, 0]], ids)
        vertices, faces = np.split(self.vertices, firsts[1:]), np.split(self.faces, starts[1:])
        for label, first, points, corners in zip(
            ids.tolist(), firsts, vertices, faces, strict=True
        ):
            yield label, points, corners - np.int32(first)


def area_vectors(vertices: NDArray[Any], faces: NDArray[np.int32]) -> NDArray[Any]:
    """Each face's normal, times its area."""
    first, second, third = (vertices.take(corner, axis=0) for corner in faces.T)
    return np.asarray(np.cross(second - first, third - first) / 2)
