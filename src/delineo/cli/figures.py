"""The top of a table, as text."""

from collections.abc import Sequence

from delineo.cli.terminal import print_table
from delineo.core.figures import figure, head
from delineo.core.table import Table

_MOST_ROWS = 24


def cells(table: Table, most: int, only: Sequence[str] | None = None) -> list[list[str]]:
    """The heads and the first rows, of the columns whose names start with one of `only`."""
    names = [name for name in table if only is None or name.startswith(tuple(only))]
    top = Table({name: table[name][:most] for name in names}, table.unit)
    rows = ([figure(value) for value in row.values()] for row in top.rows())
    return [[head(name, table.unit) for name in names], *rows]


def print_figures(table: Table, only: Sequence[str] | None = None) -> None:
    print_table(cells(table, _MOST_ROWS, only), align=">")
    if (more := table.length - _MOST_ROWS) > 0:
        print(f"and {more:,} more rows, which -o and --json give")
