"""What a batch has done, so that a rerun can skip it."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import delineo
from delineo.core.errors import InputError
from delineo.io.files import replacing

_FOLDER, _VERSION = ".delineo", 1
_NO_EFFECT = ("json", "threads")


class Receipt:
    """It lies beside the output, and holds only digests, since paths often name a patient."""

    def __init__(
        self, command: str, source: Path, options: dict[str, Any], outputs: dict[str, Path]
    ) -> None:
        output, self._outputs = outputs["output"], outputs
        self._path = output.parent / _FOLDER / f"{output.name}.json"
        settings = {
            name: value.name
            if name in outputs
            else _state(value)
            if isinstance(value, Path)
            else value
            for name, value in sorted(options.items())
            if name not in _NO_EFFECT
        }
        # Relative, so that a folder with both can be moved.
        place = os.path.relpath(source.expanduser().resolve(), output.parent.resolve())
        self._fields = {
            "version": _VERSION,
            "input": _digest(place),
            "job": _digest([delineo.__version__, command, _state(source), settings]),
        }

    def is_current(self) -> bool:
        """Refuses to go on if the output is another input's, or has been edited."""
        output = self._outputs["output"]
        if not (self._path.is_file() and output.exists()):
            return False
        saved = json.loads(self._path.read_bytes())
        if saved["job"] == self._fields["job"] and all(p.exists() for p in self._outputs.values()):
            return True
        if saved["input"] != self._fields["input"]:
            raise InputError(
                f"{output} was made from another input: remove it, or use another folder"
            )
        if saved["output"] != _digest(_state(output)):
            raise InputError(f"{output} has changed since it was made: remove it to make it again")
        return False

    def save(self) -> None:
        with replacing(self._path) as draft:
            made = _digest(_state(self._outputs["output"]))
            draft.write_text(json.dumps({**self._fields, "output": made}))


def _state(path: Path) -> list[Any]:
    """The sizes and times of a file, or of the files in a folder."""
    path = path.expanduser()
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]


def _digest(facts: Any) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()
