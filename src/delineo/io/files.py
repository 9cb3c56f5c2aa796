"""Opening and replacing files safely, whatever their format."""

import contextlib
import math
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from delineo.core.checks import require_memory
from delineo.core.errors import DelineoWarning, InputError

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def reading(path: PathLike, kind: str) -> Iterator[Path]:
    """Report any failure to read `path` as an `InputError` that names it."""
    file = Path(path).expanduser()
    if not file.exists():
        raise InputError(f"{path} does not exist: check the path")
    try:
        yield file
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except DelineoWarning:
        raise
    except Exception as error:  # on damaged files, the libraries raise almost anything
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"cannot read {path} as {kind}: {cause}") from error


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only once it is complete."""
    target = Path(path).expanduser().resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # A folder lets the draft keep its name, from which libraries tell the format.
        with tempfile.TemporaryDirectory(prefix=".delineo-", dir=target.parent) as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def require_room(shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse to decode more pixels than fit in memory, as a damaged header may also claim."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    require_memory(f"an image of shape {tuple(map(int, shape))}", size)
