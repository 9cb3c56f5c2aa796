"""Results go to standard output; progress, warnings and errors to standard error."""

import contextlib
import json
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from delineo.core.errors import DelineoWarning
from delineo.runtime.reporting import progress, report
from delineo.runtime.threads import threads

_SECONDS_BETWEEN_LINES = 3


def printable(text: object) -> str:
    """One line, in which a name from a file cannot act as a terminal's control code."""
    line = " ".join(str(text).splitlines())
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in line)


def tell(kind: str, message: str) -> None:
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]], align: str = "<") -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(f"{c:{align}{w}}" for c, w in zip(row, widths, strict=True)).rstrip())


def print_json(facts: Any) -> None:
    print(json.dumps(facts, indent=2, allow_nan=False))


@contextlib.contextmanager
def warnings_as_lines(prefix: str = "") -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("default", DelineoWarning)
        warnings.showwarning = lambda message, *_, **__: tell("warning", f"{prefix}{message}")
        yield


@contextlib.contextmanager
def working(thread_count: int | None) -> Iterator[None]:
    with showing_progress(), threads(thread_count):
        report("Reading")
        yield


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    """A spinner on a terminal; in a log, a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with (
            Console(stderr=True).status("Starting") as spinner,
            progress(lambda status: spinner.update(Text(status))),
        ):
            yield
        return
    start = last = time.monotonic()

    def log(status: str) -> None:
        nonlocal last
        if (now := time.monotonic()) - last > _SECONDS_BETWEEN_LINES:
            last = now
            tell(f"{now - start:.0f} s", status)

    with progress(log):
        yield
