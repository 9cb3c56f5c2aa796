"""DICOM scans and segmentations. Slices are placed by their positions, never by their names."""

import contextlib
from pathlib import Path

from delineo.core.checks import require_extra
from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.io.dicom.file import parse
from delineo.io.dicom.finding import is_dicom
from delineo.io.dicom.scan import read_scan
from delineo.io.dicom.seg_reading import read_seg
from delineo.io.dicom.series import choose_series, series_in
from delineo.io.files import PathLike

__all__ = ["is_dicom", "read", "require_replaceable", "write"]


def read(paths: list[Path], series: str | int | None) -> Image:
    """The one series in these files and folders, or that with the number or UID `series`."""
    if not is_dicom(paths[0]):
        raise InputError("its format is unknown: give a DICOM file, or name it after its format")
    files = choose_series(series_in(paths), series)
    return read_seg(files[0]) if files[0].is_seg else read_scan(files)


def write(path: Path, image: Image, source: PathLike | None = None) -> None:
    """Write labels as a DICOM SEG of the series `source`, or of that which they were drawn on."""
    require_extra("writing a DICOM SEG", "highdicom", "itk")
    from delineo.io.dicom.seg_writing import write_seg

    write_seg(path, image, source)


def require_replaceable(path: Path) -> None:
    """Refuse to put a segmentation in the place of a scan's own file."""
    file = None
    with contextlib.suppress(InputError):
        file = parse(path) if path.is_file() else None
    if file and not file.is_seg:
        raise InputError(f"{path} is a DICOM file but no segmentation: write to another name")
