"""Small real scans that ship with the package. NOTICE, beside this file, gives their credit."""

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


def cement() -> Image:
    """A micro-CT of cement with dark, round pores. Its voxel size is not recorded."""
    with tempfile.TemporaryDirectory() as folder:
        return read(_copy("cement.tif", Path(folder)))


def copy_brain(folder: Path) -> tuple[Path, Path]:
    """Put the files of `brain` in `folder`, and return their paths."""
    return _copy("brain.nii.gz", folder), _copy("brain_strokes.nii.gz", folder)


def copy_all(folder: Path) -> list[Path]:
    """Put the tutorials' files in `folder`. The brain is there as a DICOM series too."""
    from delineo.samples.series import as_dicom  # pydicom takes long to load

    paths = [_copy("cement.tif", folder), *copy_brain(folder), _copy("ventricles.csv", folder)]
    for name, content in as_dicom(brain()[0]):
        _put(folder / "brain_dicom" / name, content)
    return [*paths, folder / "brain_dicom"]


def _copy(name: str, folder: Path) -> Path:
    return _put(folder / name, (resources.files(__name__) / name).read_bytes())


def _put(path: Path, content: bytes) -> Path:
    if path.is_file() and path.read_bytes() != content:
        raise InputError(f"{path} is not the sample as shipped: move it, or choose a folder")
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path
