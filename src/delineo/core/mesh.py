"""Closed surfaces of triangles."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.geometry import Floats
from delineo.core.legend import Colour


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
        centred = self.vertices - self.vertices.mean(axis=0)
        return float(cones(centred, self.faces).sum())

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


def cones(vertices: NDArray[Any], faces: NDArray[np.int32]) -> NDArray[Any]:
    """The signed volume between each face and the origin."""
    corners = vertices.take(faces[:, 0], axis=0)
    return np.asarray(np.einsum("ij,ij->i", corners, area_vectors(vertices, faces)) / 3)
