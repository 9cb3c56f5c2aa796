"""Tables as CSV and JSON."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from delineo.core.table import Table
from delineo.io.files import reading, replacing

# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"""\s*[=+\-@'].* | [\t\r].* | [\W\d]*\d[\W\d]*(e[\W\d]+|[ap]m)? | \s*(true|false)\s*
    | [\d\s/-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s/-]*\d+
    | \d+[\s/-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def write(path: Path, table: Table) -> None:
    if path.suffix.lower() == ".json":
        path.write_text(json.dumps(as_json(table), indent=2, allow_nan=False) + "\n")
        return
    unit = table.unit or "pixel"
    _write_csv(
        path, [[*table, "unit"], *(map(_cell, [*row.values(), unit]) for row in table.rows())]
    )


def join_files(path: Path, tables: Mapping[str, Path]) -> None:
    """Our CSV files as one, with their names in the column "input". Other inputs' rows stay."""
    names = set(map(_cell, tables))
    rows = [row for row in _read_csv(path) if row["input"] not in names] if path.exists() else []
    for name, table in tables.items():
        rows += [{"input": _cell(name), **row} for row in _read_csv(table)]
    heads = list(dict.fromkeys(["input", *(head for row in rows for head in row)]))
    with replacing(path) as draft:
        _write_csv(draft, [heads, *(map(row.get, heads) for row in rows)])


def _read_csv(path: Path) -> list[dict[str, str]]:
    with reading(path, "CSV"), path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def _write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    csv.writer(buffer := io.StringIO()).writerows(rows)
    # Excel needs the byte order mark to read UTF-8; plain ASCII is better off without.
    text = buffer.getvalue()
    path.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))


def as_json(table: Table) -> dict[str, Any]:
    return {"unit": table.unit or "pixel", "labels": table.rows(), "overall": table.overall.rows()}


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}"
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.fullmatch(value) else value
