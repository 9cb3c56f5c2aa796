"""Refuses, before any work, what could not be written or would overwrite an input."""

from collections.abc import Sequence
from pathlib import Path

from delineo.core.errors import InputError
from delineo.io.formats import SLICE_FORMATS, writable_format


def check_outputs(
    inputs: Sequence[Path | None],
    *,
    labels: Path | None = None,
    picture: Path | None = None,
    values: Path | None = None,
    table: Path | None = None,
) -> None:
    if labels:
        writable_format(labels, labels=True)
    taken = {path.expanduser().resolve(): "an input" for path in inputs if path}
    for path in filter(None, (labels, picture, values, table)):
        target = path.expanduser().resolve()
        is_slice = path is not table and writable_format(path, labels=False) in SLICE_FORMATS
        if path is picture and not is_slice:
            raise InputError(f"the preview is a picture: end {path} in .png, .jpg or .tif")
        if target.is_dir():
            raise InputError(f"cannot write {path}: it is a folder, so name a file")
        for other, role in taken.items():
            if other == target or (other.exists() and target.exists() and other.samefile(target)):
                raise InputError(f"cannot write {path}: it is also {role}, so choose another name")
            if is_slice and other == target.parent:
                raise InputError(f"cannot write {path} among the input's slices: choose a folder")
        taken[target] = "the output"
