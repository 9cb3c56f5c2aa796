"""The columns of a table of points, read as coordinates, frames, labels and colours."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import ImageColor

from delineo.core.errors import InputError
from delineo.core.geometry import Floats
from delineo.core.image import Image
from delineo.core.legend import Colour
from delineo.core.lengths import METRES, conversion
from delineo.io.points.clicks import Clicks, volume_shape
from delineo.io.points.heads import Heads
from delineo.io.points.sheet import Numbers, Sheet

_LABEL_HEADS = ("label", "class", "category", "group", "segment", "structure", "object", "name")
_MOST_GROUPS = 64  # a column with more values than this is a measurement


class Table:
    """A sheet with coordinates under the heads `axes`, fastest first. A third may be absent."""

    def __init__(
        self, sheet: Sheet, heads: Heads, image: Image, axes: Sequence[str], frame: str = "frame"
    ) -> None:
        present = [axis for axis in axes if axis in heads]
        if len(present) < 3 and volume_shape(image)[0] > 1:
            raise InputError(f"the image is 3D: add a column headed {axes[2]}")
        self.sheet, self.heads, self.image = sheet, heads, image
        self._columns = [heads.column(axis) for axis in present]
        self._frame = heads.column(frame) if frame in heads else None
        self.units = [heads.units[column] for column in self._columns]
        self.numbers = Numbers(sheet, {column: self._limit(column) for column in self._columns})
        self.values = np.zeros((len(sheet.rows), 3))  # (x, y, z), as written
        for axis, column in enumerate(self._columns):
            self.values[:, axis] = self.numbers.column(column)

    def where(self, row: int) -> str:
        columns = self._columns if self._frame is None else [*self._columns, self._frame]
        cells = (f"{self.sheet.heads[each]} = {self.sheet.rows[row][each]}" for each in columns)
        return f"{self.sheet.where(row)} ({', '.join(cells)})"

    def lengths(self, count: int = 3) -> Floats:
        """`values`, with the first `count` columns brought from their units to the image's."""
        values, own = self.values.copy(), self.image.unit
        for axis, unit in enumerate(self.units[:count]):
            head = self.sheet.heads[self._columns[axis]]
            if unit not in METRES and (unit is None or unit != own):
                raise InputError(
                    f"the head {head!r} names no unit of length: give every coordinate one, "
                    "such as (mm), or give them all in pixels"
                )
            # A scan that knows its place and names no unit is in mm, as in NIfTI.
            if own not in METRES and unit != (own or (self.image.geometry.placed and "mm")):
                raise InputError(
                    f"{head!r} is a length, and the image's pixels have no size in {unit}: "
                    "give the image its spacing and unit, or the points in pixels"
                )
            values[:, axis] *= conversion(unit, own)
        return values

    def labels(self, *, is_measured: bool = False) -> list[float | str]:
        """Those under the likeliest head, or the ids that stand for them one to one."""
        filled = [name for name in (*_LABEL_HEADS, "id") if any(self.cells(name))]
        if not filled:
            self._require_no_groups(is_measured)
            return [""] * len(self.values)
        labels = self.numbers.or_text(self.heads.column(filled[0]))
        if "id" in filled[1:] and all(isinstance(label, str) and label for label in labels):
            ids = self.numbers.or_text(self.heads.column("id"))
            is_paired = len({*ids}) == len({*labels}) == len({*zip(ids, labels, strict=True)})
            if is_paired and all(isinstance(each, float) and each > 0 for each in ids):
                return ids
        return labels

    def clicks(
        self, indices: Floats, remedy: str, labels: Sequence[float | str], first_frame: int = 0
    ) -> Clicks:
        frames = None if self._frame is None else self._frames(self._frame) - first_frame
        colours = {cell: _colour(cell) for cell in set(self.cells("colour"))}
        return Clicks(
            indices,
            self.where,
            remedy,
            labels,
            frames,
            self._names(labels),
            [colours[cell] for cell in self.cells("colour")],
        )

    def cells(self, name: str) -> list[str]:
        return self.sheet.cells(self.heads.column(name)) if name in self.heads else []

    def _frames(self, column: int) -> Floats:
        frames = np.array(self.numbers.column(column))
        if self.heads.units[column] not in (None, "frame", "frames") or (frames % 1).any():
            raise InputError(
                f"the column {self.sheet.heads[column]!r} does not count whole frames: "
                "give their numbers under the head frame"
            )
        return frames

    def _names(self, labels: Sequence[float | str]) -> list[str]:
        """A column of words that calls each numbered label by one name."""
        if all(isinstance(label, float) for label in labels):
            for cells in map(self.cells, _LABEL_HEADS[::-1]):
                pairs = {pair for pair in zip(labels, cells, strict=False) if pair[1]}
                if _are_words(cells) and len(pairs) == len(dict(pairs)):
                    return cells
        return []

    def _require_no_groups(self, is_measured: bool) -> None:
        """Labels under an unknown head must not pass for no labels. Measured numbers may repeat."""
        for column, name in enumerate(self.heads.names):
            if column not in (*self._columns, self._frame) and name:
                cells = set(self.sheet.cells(column))
                is_grouped = 1 < len(cells) < min(len(self.values), _MOST_GROUPS)
                if is_grouped and (not is_measured or _are_words(cells)):
                    raise InputError(
                        f"no column is headed label, yet {self.sheet.heads[column]!r} puts the "
                        "points in groups: head it label, or remove it to make each point an object"
                    )

    def _limit(self, column: int) -> float:
        """Far beyond any coordinate in the image."""
        geometry, shape = self.image.geometry, self.image.spatial_shape
        reach = np.abs(geometry.origin).max() + np.dot(shape, geometry.spacing)
        return 10 * max(*shape, reach * conversion(geometry.unit, self.heads.units[column]))


def _are_words(cells: Iterable[str]) -> bool:
    return any(cell[:1].isalpha() for cell in cells)


def _colour(cell: str) -> Colour | None:
    try:
        red, green, blue, *_ = ImageColor.getrgb(cell)
    except ValueError:
        return None
    return red, green, blue
