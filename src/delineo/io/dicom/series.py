"""Sorts files into series, and picks the one that is meant."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pydicom import uid

from delineo.core.errors import InputError
from delineo.io.dicom.attributes import value, values
from delineo.io.dicom.file import File, parse
from delineo.io.dicom.finding import dicom_files
from delineo.runtime.reporting import report

Series = list[File]


def series_in(paths: list[Path]) -> list[Series]:
    """Subfolders are searched under a DICOMDIR, and in a folder that holds no scan itself."""
    files: dict[Path, File] = {}

    def add(found: Iterable[Path]) -> None:
        for path in found:
            if path not in files:
                report(f"Reading header {len(files) + 1}")
                files[path] = parse(path)

    folders = [path for path in paths if path.is_dir()]
    add(path for path in paths if path not in folders)
    add(path for folder in folders for path in dicom_files(folder, deep=False))
    if any(file.is_image and not file.is_seg for file in files.values()):
        folders = []
    index = uid.MediaStorageDirectoryStorage
    folders += [path.parent for path, file in files.items() if file.sop_class == index]
    add(path for folder in folders for path in dicom_files(folder, deep=True))
    if not any(file.is_image for file in files.values()):
        raise _no_images(list(files.values()))
    return _grouped(file for file in files.values() if file.is_image)


def scan_beside(path: Path, series_uid: str) -> Series:
    """The files of a series that lie in the same folder as `path`."""
    files = []
    for neighbour in dicom_files(path.parent, deep=False):
        with contextlib.suppress(InputError):  # a stray that is too damaged to name its series
            files.append(parse(neighbour))
    own = (f for f in files if f.series_uid == series_uid and f.is_image and not f.is_seg)
    return next(iter(_grouped(own)), [])


def choose_series(
    found: list[Series],
    wanted: str | int | None,
    remedy: str = "pick one with series= or --series",
) -> Series:
    """The series with that number or UID. Localisers and the like yield to a scan."""
    named = [s for s in found if wanted is None or str(wanted) in (s[0].series_uid, _number(s))]
    first_rank = min(map(_rank, named), default=None)
    chosen = [files for files in named if _rank(files) == first_rank]
    if len(chosen) == 1:
        return chosen[0]
    if chosen and chosen[0][0].is_seg:
        raise InputError(f"it holds {len(chosen)} segmentations and no scan: name one file")
    listing = "; ".join(
        f"{_number(files)} (UID {files[0].series_uid}, {files[0].modality}, {len(files)} files)"
        for files in found
    )
    raise InputError(f"it holds the series {listing}: {remedy}")


def _grouped(files: Iterable[File]) -> list[Series]:
    found: dict[object, dict[object, File]] = defaultdict(dict)
    for file in files:
        # A copy counts once. The UID alone would not do, as some anonymisers repeat it.
        instance = value(file.header, "SOPInstanceUID", file.path)
        identity = instance, file.instance, values(file.header, "ImagePositionPatient")
        found[identity if file.is_seg else file.series_uid].setdefault(identity, file)
    return [list(series.values()) for series in found.values()]


def _number(files: Series) -> str:
    number = value(files[0].header, "SeriesNumber")
    return "unnumbered" if number is None else str(int(number))


def _rank(files: Series) -> int:
    return 2 if files[0].is_seg else int(all(map(_accompanies_a_scan, files)))


def _accompanies_a_scan(file: File) -> bool:
    is_capture = file.sop_class == uid.SecondaryCaptureImageStorage
    is_screenshot = is_capture and "ImagePositionPatient" not in file.header
    return "LOCALIZER" in file.image_type or file.modality == "RTDOSE" or is_screenshot


def _no_images(files: list[File]) -> InputError:
    kinds = {file.sop_class.name.removesuffix(" Storage") for file in files if file.sop_class.type}
    only = f", only {' and '.join(sorted(kinds))}" if kinds else ""
    return InputError(f"it holds no DICOM images{only}: name the scan's file or folder")
