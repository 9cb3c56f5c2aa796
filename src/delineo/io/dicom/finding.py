"""Which files are DICOM."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

PREAMBLE = 128
MAGIC = b"DICM"

# With no preamble, a file starts on an early element of group 2 or 8, and its VR or short length.
_FIRST_ELEMENT = re.compile(
    b"([\2\10]\0[\0-\30]\0|\0\10\0[\0-\30])(UL|OB|UI|CS|DA|SH|[\0-\177]\0\0\0)"
)


def is_dicom(path: Path) -> bool:
    """Whether a file is DICOM or is named so, or a folder has such a file at any depth."""
    if path.is_dir():
        return any(dicom_files(path, deep=True))
    if path.suffix.lower() == ".dcm":
        return True
    with path.open("rb") as stream:
        start = stream.read(PREAMBLE + len(MAGIC))
    return start[PREAMBLE:] == MAGIC or bool(_FIRST_ELEMENT.match(start))


def dicom_files(folder: Path, *, deep: bool) -> Iterator[Path]:
    """Those in `folder`, and if `deep` in its subfolders, leaving out what is hidden."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if deep and name[0] != ".")
        paths = (Path(parent, name) for name in sorted(names) if name[0] != ".")
        yield from (path for path in paths if path.is_file() and is_dicom(path))
