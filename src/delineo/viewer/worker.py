"""Work off the interface's thread."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# Numba imports a part of it and napari the whole, which deadlocks if two threads do so at once.
import scipy.linalg  # noqa: F401
from qtpy.QtCore import QObject, Qt, Signal

from delineo.core.errors import InputError, warnings_as_notes
from delineo.runtime.reporting import progress


class _Cancelled(BaseException):
    """Not an `Exception`, which a file's reader would take for damage."""


class Worker(QObject):
    """Runs jobs in turn on one thread. What they give is handed over on the interface's."""

    progressed = Signal(str)
    warned = Signal(str)
    failed = Signal(str)
    rested = Signal()
    _ended = Signal(object)
    _posted = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, "delineo-viewer")
        self._latest: dict[str, threading.Event] = {}
        self._pending = 0
        self._ended.connect(self._hand_over, Qt.ConnectionType.QueuedConnection)
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        self._running = threading.Event()

    @property
    def is_busy(self) -> bool:
        return self._pending > 0

    def start[T](
        self, work: Callable[[], T], done: Callable[[T], object], kind: str | None = None
    ) -> None:
        """A job cancels the older one of its `kind`. One of no kind always runs to its end."""
        stop = threading.Event()
        if kind is not None:
            self.cancel(kind)
            self._latest[kind] = stop
        self._pending += 1
        self._thread.submit(self._run, work, done, stop)

    def cancel(self, *kinds: str) -> None:
        """With none named, every kind."""
        for kind in kinds or list(self._latest):
            if stop := self._latest.pop(kind, None):
                stop.set()

    def post(self, action: Callable[[], object]) -> None:
        """For a job, to hand over something before it ends."""
        self._posted.emit(action, self._running)

    def _call(self, action: Callable[[], object], stop: threading.Event) -> None:
        if not stop.is_set():
            action()

    def _run[T](self, work: Callable[[], T], done: Callable[[T], object], stop: Any) -> None:
        def listen(status: str) -> None:
            # Python waits for this thread before it exits.
            is_leaving = stop in self._latest.copy().values() and not is_python_alive()
            if stop.is_set() or is_leaving:
                raise _Cancelled
            self.progressed.emit(status)

        self._running = stop
        with warnings_as_notes() as notes, progress(listen):
            try:
                listen("Working")
                value: Any = work()
            except _Cancelled:
                stop.set()
                value = None
            except Exception as error:
                value, done = message_of(error), self.failed.emit
        if is_python_alive():
            self._ended.emit((done, value, notes, stop))

    def _hand_over(self, ending: tuple[Any, ...]) -> None:
        done, value, notes, stop = ending
        try:
            if not stop.is_set():
                done(value)
                for note in dict.fromkeys(notes):
                    self.warned.emit(note)
        finally:
            self._pending -= 1
            if not self._pending:
                self.rested.emit()


def message_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "the memory ran out: crop or downsample the image"
    logging.getLogger(__name__).error("unexpected failure", exc_info=error)
    return f"unexpected failure, please report it: {error!r}"


def is_python_alive() -> bool:
    return threading.main_thread().is_alive()
