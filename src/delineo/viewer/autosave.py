"""Keeps a session on disk as it changes."""

import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs

from delineo.core.errors import InputError
from delineo.segmentation.project_file import digest, write_project
from delineo.segmentation.session import Session

_DELAY = 2.0  # seconds
_PATIENCE = 10  # times as long as the last save took, so that saving never crowds out solving


def recovery_folder() -> Path:
    return platformdirs.user_state_path("delineo") / "unsaved"


class Autosave:
    """Into its project file. While it has none, or that fails, into a file of its own in the
    recovery folder, which holds neither the image nor its path.

    Python waits for the timer's thread, so the last edit is saved however the window closes.
    """

    def __init__(self, session: Session, path: Path | None, tell: Callable[[str], None]) -> None:
        self.path, self._session, self._tell = path, session, tell
        self._saved, self._stamp, self._delay = session.project, _stamp(path), _DELAY
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()
        self._key = digest(session.image)
        self._spare = recovery_folder() / f"{self._key}-{uuid.uuid4().hex}.delineo"

    def left_over(self) -> Path | None:
        """The latest work on the same pixels that was never saved as a project."""
        others = set(recovery_folder().glob(f"{self._key}-*.delineo")) - {self._spare}
        return max(others, key=lambda each: each.stat().st_mtime_ns, default=None)

    def whereabouts(self) -> list[str]:
        """For when it has ended, if there was any work."""
        if self.path is not None:
            return [f"The last work is saved in {self.path.name}."]
        return ["The last work is kept: open its image to restore it."] * self._spare.exists()

    def schedule(self) -> None:
        if self._timer is None and self._session.project is not self._saved:
            self._timer = threading.Timer(self._delay, self.flush)
            self._timer.start()

    def flush(self) -> bool:
        """Save now, if anything is new. False if it could be saved nowhere."""
        timer, self._timer = self._timer, None
        if timer is not None:
            timer.cancel()
        with self._lock:
            project, start = self._session.project, time.perf_counter()
            if project is self._saved:
                return True
            try:
                self._write()
            except (InputError, OSError) as error:
                self._tell(f"your work is not saved: {error}")
                return False
            self._saved = project
            self._delay = max(_DELAY, _PATIENCE * (time.perf_counter() - start))
        return True

    def save_as(self, path: Path) -> None:
        with self._lock:
            project = self._session.project
            self._session.save(path)
            self.path, self._stamp, self._saved = path, _stamp(path), project
            self._spare.unlink(missing_ok=True)

    def _write(self) -> None:
        session = self._session
        if self.path is not None:
            try:
                if _stamp(self.path) != self._stamp:
                    raise InputError(f"{self.path} was changed or removed from elsewhere")
                write_project(self.path, session.project, session.image, session.source)
                self._stamp = _stamp(self.path)
                return
            except InputError as error:
                self.path = None
                self._tell(f"{error}; save the project again, under this name or another")
        self._spare.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_project(self._spare, session.project, session.image, None, copy=False)


def _stamp(path: Path | None) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path and path.exists() else None
