"""Progress reports, which are also the points at which work can be cancelled."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

Listener = Callable[[str], None]
Slicer = Callable[[int], Any]  # the final labels at an index on a volume's first axis

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)
_curves: ContextVar[dict[str, list[float]] | None] = ContextVar("curves", default=None)
_viewer: ContextVar[Callable[[Slicer], None] | None] = ContextVar("slice_viewer", default=None)


@contextlib.contextmanager
def progress(listener: Listener) -> Iterator[None]:
    """Call `listener` with a line of status as the enclosed work advances.

    It runs on the caller's thread, and cancels the work by raising an exception.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(status: str) -> None:
    """Tell the listener, if there is one, what is being done."""
    if listener := _listener.get():
        listener(status)


@contextlib.contextmanager
def early_slices(viewer: Callable[[Slicer], None]) -> Iterator[None]:
    """Call `viewer` once the enclosed work can give any one slice far sooner than all."""
    token = _viewer.set(viewer)
    try:
        yield
    finally:
        _viewer.reset(token)


def offer_slice(slicer: Slicer) -> None:
    if viewer := _viewer.get():
        viewer(slicer)


@contextlib.contextmanager
def convergence() -> Iterator[dict[str, list[float]]]:
    """Collect, by name, the figures by which the enclosed work judges when to stop."""
    curves: dict[str, list[float]] = {}
    token = _curves.set(curves)
    try:
        yield curves
    finally:
        _curves.reset(token)


def record(name: str, value: float) -> None:
    """Add a point to a curve of `convergence`, if anyone collects them."""
    if (curves := _curves.get()) is not None:
        curves.setdefault(name, []).append(float(value))
