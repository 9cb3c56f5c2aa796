"""What a batch has done, so that a rerun can skip it."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import delineo
from delineo.core.errors import InputError
from delineo.io.files import replacing

_FOLDER, _VERSION = ".delineo", 1


class Receipts:
    """One for each output, beside it. They hold only digests, as paths often name a patient.

    `job` is all that the outputs depend on; a path in it stands for its file's state.
    """

    def __init__(self, outputs: list[Path], source: Path, job: Any) -> None:
        self._outputs, self._source = outputs, source.expanduser().resolve()
        self._job = _digest([delineo.__version__, _described(job)])

    def are_current(self) -> bool:
        """If not, refuses to go on where a file that this job did not make would be replaced."""
        saved = {path: self._saved(path) for path in self._outputs if path.exists()}
        if len(saved) == len(self._outputs) and all(
            s.get("job") == self._job for s in saved.values()
        ):
            return True
        for path, fields in saved.items():
            if fields.get("input") != self._origin(path):
                raise InputError(
                    f"{path} exists, and no batch made it from this input: "
                    "remove it, or use another folder"
                )
            if fields["output"] != _digest(_described(path)):
                raise InputError(
                    f"{path} has changed since it was made: remove it to make it again"
                )
        return False

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """What unfinished work leaves is ours too, to be replaced by a rerun."""
        job = None
        try:
            yield
            job = self._job
        finally:
            for path in filter(Path.exists, self._outputs):
                fields = {
                    "input": self._origin(path),
                    "job": job,
                    "output": _digest(_described(path)),
                }
                with replacing(_beside(path)) as draft:
                    draft.write_text(json.dumps({"version": _VERSION, **fields}))

    def _saved(self, output: Path) -> dict[str, Any]:
        return json.loads(_beside(output).read_bytes()) if _beside(output).is_file() else {}

    def _origin(self, output: Path) -> str:
        """Relative, so that a folder with both can be moved."""
        return _digest(os.path.relpath(self._source, output.parent.resolve()))


def _beside(output: Path) -> Path:
    return output.parent / _FOLDER / f"{output.name}.json"


def _described(value: Any) -> Any:
    """With the sizes and times of a file, or of the files in a folder, in place of its path."""
    if isinstance(value, dict):
        return sorted((key, _described(each)) for key, each in value.items())
    if isinstance(value, list):
        return list(map(_described, value))
    if not isinstance(value, Path):
        return value
    path = value.expanduser()
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]


def _digest(facts: Any) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()
