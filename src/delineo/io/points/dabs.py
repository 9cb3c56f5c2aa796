"""Paints a dab around each point."""

import statistics
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.geometry import Floats
from delineo.core.image import Image
from delineo.io.files import require_room
from delineo.io.points.clicks import volume_shape
from delineo.runtime.reporting import report

_RADIUS = 1.5  # in pixels of mean size; wider dabs segment no better
_RIVALS = 16  # the nearest points, with which a point is compared
_BATCH = 1 << 20  # pixels at once


def paint(
    image: Image, pixels: NDArray[np.intp], ids: NDArray[Any], frames: int, radius: float | None
) -> NDArray[Any]:
    """Strokes of shape (frames, z, y, x). A pixel goes to the nearest point whose dab has it.

    With no `radius`, a dab is small and keeps only the pixels that resemble its point.
    """
    shape = (frames, *volume_shape(image))
    require_room(shape, ids.dtype)
    strokes = np.zeros(shape, ids.dtype)
    spacing = np.array((1, 1, *image.spacing)[-3:])
    likeness = None
    if radius is None:
        radius = _RADIUS * statistics.geometric_mean(image.spacing)
        likeness = _Likeness(image, pixels, ids, spacing)
    strokes[*pixels.T] = ids
    ball = _ball(radius, spacing, shape[1:])
    step = max(_BATCH // len(ids), 1)
    for start in range(0, len(ball), step):
        report("Painting the points")
        # Of the assignments to one pixel the last holds, so the nearest comes last.
        targets = ball[start : start + step, np.newaxis][::-1] + pixels
        is_inside = ((targets >= 0) & (targets < shape)).all(axis=-1)
        targets, points = targets[is_inside], np.nonzero(is_inside)[1]
        is_painted = strokes[*targets.T] == 0
        if likeness:
            is_painted &= likeness.holds(targets, points)
        strokes[*targets[is_painted].T] = ids[points[is_painted]]
    return strokes


def _ball(radius: float, spacing: Floats, shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Offsets (0, z, y, x), nearest first."""
    radius *= 1 + 1e-6  # headers round their spacings
    reach = np.array([0, *np.minimum(radius / spacing, np.subtract(shape, 1))], np.intp)
    require_room((12, *(2 * reach + 1)), np.intp)
    offsets = np.argwhere(np.ones(2 * reach + 1, bool)) - reach
    lengths = np.linalg.norm(offsets[:, 1:] * spacing, axis=1)
    return offsets[np.argsort(lengths, kind="stable")[: np.count_nonzero(lengths <= radius)]]


class _Likeness:
    """A pixel resembles a point if it differs from it less than nearby other labels' points do."""

    def __init__(
        self, image: Image, pixels: NDArray[np.intp], ids: NDArray[Any], spacing: Floats
    ) -> None:
        from scipy.spatial import KDTree  # slow to import

        axis = image.channel_axis
        values = image.data[..., np.newaxis] if axis is None else np.moveaxis(image.data, axis, -1)
        self._values = values.reshape(-1, *volume_shape(image), values.shape[-1])
        self._own = self._values[*pixels.T].astype(np.float64)
        places = pixels * [np.dot(volume_shape(image), spacing), *spacing]
        tree = KDTree(places)
        self._tolerance = np.zeros(len(ids))
        for points in np.array_split(np.arange(len(ids)), 1 + len(ids) * _RIVALS // _BATCH):
            report("Comparing the points")
            _, rivals = tree.query(places[points], list(range(1, min(_RIVALS, len(ids)) + 1)))
            gaps = self._gaps(self._own[rivals], points[:, np.newaxis])
            gaps[ids[rivals] == ids[points, np.newaxis]] = np.nan
            self._tolerance[points] = np.nan_to_num(np.fmin.reduce(gaps, axis=1))

    def holds(self, targets: NDArray[np.intp], points: NDArray[np.intp]) -> NDArray[np.bool_]:
        gaps = self._gaps(self._values[*targets.T], points)
        return (gaps < self._tolerance[points]) | (gaps == 0)

    def _gaps(self, values: NDArray[Any], points: NDArray[np.intp]) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            return np.linalg.norm(values - self._own[points], axis=-1)
