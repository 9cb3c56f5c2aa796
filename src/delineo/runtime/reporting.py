"""Progress reports, which are also the points at which work can be cancelled."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

Listener = Callable[[str], None]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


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
