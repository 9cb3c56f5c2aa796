"""A small real scan that ships with the package. NOTICE, beside this file, gives its credit."""

import tempfile
from importlib import resources
from pathlib import Path

from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.io.files import replacing
from delineo.io.formats import read


def brain() -> tuple[Image, Image]:
    """A slab of a T1 MRI template, and strokes on its white matter (2) and on the rest (1)."""
    with tempfile.TemporaryDirectory() as folder:
        scan, strokes = copy_brain(Path(folder))
        return read(scan), read(strokes)


def copy_brain(folder: Path) -> tuple[Path, Path]:
    """Put the files of `brain` in `folder`, and return their paths."""
    paths = folder / "brain.nii.gz", folder / "brain_strokes.nii.gz"
    for path in paths:
        content = (resources.files(__name__) / path.name).read_bytes()
        if path.is_file() and path.read_bytes() != content:
            raise InputError(f"{path} is not the sample as shipped: move it, or choose a folder")
        with replacing(path) as draft:
            draft.write_bytes(content)
    return paths
