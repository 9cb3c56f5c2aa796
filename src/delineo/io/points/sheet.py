"""Rows and numbers from text, as spreadsheets save them in any locale."""

import csv
import dataclasses
import functools
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from delineo.core.errors import InputError
from delineo.core.lengths import METRES, standard_unit
from delineo.io.points.clicks import MOST_POINTS, require_count

_DELIMITERS = "\t;,| "
_MOST_TITLE_LINES = 200

_MINUSES = str.maketrans(dict.fromkeys("\u2212\u2012\u2013", "-"))
_BLANK_IN_THOUSANDS = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_MARKS = {".": ",", ",": "."}  # of decimals, and of thousands
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other}]\d\d\d?)*[{other}]\d{{3}})"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in _MARKS.items()
}


@dataclass(frozen=True)
class Sheet:
    """A table, with the text above it."""

    title: str
    heads: list[str]
    rows: list[list[str]]
    lines: list[int]  # where each row is in the file
    delimiter: str

    @classmethod
    def find(cls, text: str, is_header: Callable[[list[str]], bool]) -> Self | None:
        """The table under the first header, split by whichever delimiter makes it one."""
        stream = io.StringIO(text, newline=None)
        top = list(itertools.islice(stream, _MOST_TITLE_LINES))
        for delimiter, index in itertools.product(_DELIMITERS, range(len(top))):
            heads = list(map(str.strip, next(_split([top[index].strip("\n")], delimiter))))
            if is_header(heads):
                break
        else:
            return None
        rows, lines = [], []
        reader = _split(itertools.chain(top[index + 1 :], stream), delimiter)
        for cells in reader:
            row = list(map(str.strip, cells))
            if any(row) and row != heads and not _is_aside(row):
                rows.append(row)
                lines.append(index + 1 + reader.line_num)
                if len(rows) > MOST_POINTS:
                    break
        require_count(len(rows))
        if rows and "\n" in rows[-1][-1] and text.count('"') % 2:
            start = lines[-1] - rows[-1][-1].count("\n")
            raise InputError(f"the quote that opens near line {start} never closes: remove it")
        return cls("".join(top[:index]), heads, rows, lines, delimiter)

    def where(self, row: int) -> str:
        return f"line {self.lines[row]}"

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def keep(self, is_kept: Sequence[bool]) -> Self:
        rows = list(itertools.compress(self.rows, is_kept))
        lines = list(itertools.compress(self.lines, is_kept))
        return dataclasses.replace(self, rows=rows, lines=lines)

    def with_units_in_heads(self) -> Self:
        """Takes up a row of units under the header."""
        units = [cell.strip("()[]") for cell in self.rows[0]] if self.rows else []
        is_unit = [bool(cell) and standard_unit(cell) in (None, *METRES) for cell in units]
        if sum(is_unit) < 2 or re.search(r"\d", "".join(units)):
            return self
        heads = list(self.heads)
        for column in itertools.compress(range(len(heads)), is_unit):
            heads[column] += "" if heads[column].endswith((")", "]")) else f" ({units[column]})"
        return dataclasses.replace(self, heads=heads, rows=self.rows[1:], lines=self.lines[1:])

    def require_aligned(self) -> None:
        for index, row in enumerate(self.rows):
            # Between spaces, nothing shows which cell is the missing one.
            is_short = self.delimiter == " " and len(row) < len(self.heads)
            if is_short or any(row[len(self.heads) :]):
                raise InputError(
                    f"{self.where(index)} has {len(row)} cells and the header {len(self.heads)}: "
                    f"put quotes around cells that hold {self.delimiter!r}"
                )


class Numbers:
    """Reads the numbers of a sheet, whose coordinates tell whether 1,234 is above a thousand.

    `limits` has, for each column of coordinates, a size that no value in it could mean.
    """

    def __init__(self, sheet: Sheet, limits: dict[int, float]) -> None:
        self._sheet, self._limits = sheet, limits

    def column(self, column: int) -> list[float]:
        """A column that must hold only numbers."""
        numbers = []
        for row, value in enumerate(self.or_text(column)):
            if isinstance(value, str):
                raise InputError(
                    f"{self._sheet.where(row)} has {value!r} under {self._sheet.heads[column]}: "
                    "give a number, or remove the line"
                )
            numbers.append(value)
        return numbers

    def or_text(self, column: int) -> list[float | str]:
        cells = self._sheet.cells(column)
        values: dict[str, float | str] = {}
        for cell in dict.fromkeys(cells):
            readings = _readings(cell)
            if len(set(readings.values())) < 2:
                values[cell] = next(iter(readings.values()), cell)
            elif self._decimal_mark:
                values[cell] = readings[self._decimal_mark]
            else:
                small, large = sorted(readings.values())
                raise InputError(
                    f"{self._sheet.where(cells.index(cell))} has {cell}, which may be "
                    f"{large:.0f} or about {small:.0f}: write it as {large:.0f} or as {cell}0"
                )
        return [values[cell] for cell in cells]

    @functools.cached_property
    def _decimal_mark(self) -> str | None:
        marks = set()
        for column, limit in self._limits.items():
            for readings in map(_readings, set(self._sheet.cells(column))):
                likely = [mark for mark, value in readings.items() if abs(value) < limit]
                if len(readings) == 1 or len(likely) == 1:
                    marks.update(likely)
        if len(marks) == 1:
            return marks.pop()
        return "." if self._sheet.delimiter == "," and not marks else None


def _split(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _is_aside(row: list[str]) -> bool:
    return row[0].lower() in ("total", "sum") or (row[0].startswith("#") and not any(row[1:]))


def _readings(cell: str) -> dict[str, float]:
    """What `cell` means for each decimal mark under which it is a number."""
    text = _BLANK_IN_THOUSANDS.sub("", unicodedata.normalize("NFKC", cell).translate(_MINUSES))
    readings = {}
    for mark, other in _MARKS.items():
        if _SPELLINGS[mark].fullmatch(text):
            value = float(text.replace(other, "").replace(mark, "."))
            if math.isfinite(value):
                readings[mark] = value
    return readings
