"""Tables as CSV and JSON."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any

from delineo.core.table import Table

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
    text, unit = io.StringIO(), table.unit or "pixel"
    rows = ([*row.values(), unit] for row in table.rows())
    csv.writer(text).writerows([[*table, "unit"], *(map(_cell, row) for row in rows)])
    # Excel needs the byte order mark to read UTF-8; plain ASCII is better off without.
    path.write_bytes(text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig"))


def as_json(table: Table) -> dict[str, Any]:
    return {"unit": table.unit or "pixel", "labels": table.rows(), "overall": table.overall.rows()}


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}"
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.fullmatch(value) else value
