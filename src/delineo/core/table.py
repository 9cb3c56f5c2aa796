"""Numbers by label."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Columns = Mapping[str, NDArray[Any]]

#: What columns are called in 2D.
IN_PLANE = {
    "volume": "area",
    "volume_low": "area_low",
    "volume_high": "area_high",
    "surface_area": "perimeter",
    "contact_area": "contact_length",
}


class Table(dict[str, NDArray[Any]]):
    """Columns of equal length by name, as `pandas.DataFrame` takes them. NaN means undefined.

    Lengths are in `unit`, where None means pixels. A 2D table also answers to the 3D names, so
    `table["volume"]` is its "area".
    """

    def __init__(
        self, columns: Columns, unit: str | None, overall: Callable[[], Columns] = dict
    ) -> None:
        super().__init__(columns)
        self.unit, self._overall = unit, overall

    @cached_property
    def overall(self) -> Table:
        """The figures for the image as a whole. They are worked out when first asked for."""
        return Table(self._overall(), self.unit)

    @property
    def length(self) -> int:
        """The number of rows."""
        return len(next(iter(self.values()), ()))

    def rows(self) -> list[dict[str, Any]]:
        """Of plain Python values, with None for NaN."""
        rows = zip(*(column.tolist() for column in self.values()), strict=True)
        return [{k: v if v == v else None for k, v in zip(self, row, strict=True)} for row in rows]

    @classmethod
    def of_frames(cls, tables: Sequence[Self]) -> Self:
        """One below the other, with a column that tells which is which."""

        def stacked(parts: Sequence[Table]) -> Columns:
            sizes = [part.length for part in parts]
            return {"frame": np.repeat(np.arange(len(parts)), sizes), **joined(parts)}

        return cls(stacked(tables), tables[0].unit, lambda: stacked([t.overall for t in tables]))

    def __missing__(self, name: str) -> NDArray[Any]:
        if IN_PLANE.get(name) in self:
            return self[IN_PLANE[name]]
        raise KeyError(name)

    def __reduce__(self) -> Any:  # for process pools, which cannot send a closure
        return type(self), (dict(self), self.unit, partial(dict, self._overall()))


def joined(parts: Sequence[Columns]) -> Columns:
    """Tables of the same columns, one below the other."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
