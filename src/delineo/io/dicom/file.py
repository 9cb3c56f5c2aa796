"""One file's header, parsed once, and where its pixels start."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset, uid
from pydicom.config import IGNORE
from pydicom.filereader import read_dataset

from delineo.core.errors import InputError
from delineo.io.dicom.attributes import value, values
from delineo.io.dicom.finding import MAGIC, PREAMBLE
from delineo.io.dicom.streams import Stream

INTEGER_PIXELS = 0x7FE00010
_PIXEL_TAGS = {INTEGER_PIXELS, 0x7FE00008, 0x7FE00009}
_SEG_CLASSES = {uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7"}


class PixelElement(NamedTuple):
    tag: int
    vr: str | None
    start: int
    length: int


@dataclass(frozen=True, eq=False, repr=False)
class File:
    path: Path
    header: Dataset
    sop_class: uid.UID
    syntax: uid.UID
    deflated_from: int | None
    pixels: PixelElement | None  # None for a report or the like

    def open(self) -> Stream:
        return Stream(self.path, self.deflated_from)

    @property
    def is_seg(self) -> bool:
        return self.sop_class in _SEG_CLASSES

    @property
    def is_image(self) -> bool:
        """Also if its pixels are lost, or such a slice would drop out of its series unseen."""
        return bool(self.pixels) or self.is_seg or "Image Storage" in self.sop_class.name

    @property
    def modality(self) -> str:
        return value(self.header, "Modality", "")

    @cached_property
    def image_type(self) -> tuple[str, ...]:
        return values(self.header, "ImageType")

    @cached_property
    def series_uid(self) -> str:
        return value(self.header, "SeriesInstanceUID", "")

    @cached_property
    def instance(self) -> int:
        return int(value(self.header, "InstanceNumber", 0))

    @cached_property
    def count(self) -> int:
        """Of frames."""
        return int(value(self.header, "NumberOfFrames") or 1)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return value(self.header, "Rows", 0), value(self.header, "Columns", 0)

    @cached_property
    def photometric(self) -> str:
        return value(self.header, "PhotometricInterpretation", "")


def parse(path: Path) -> File:
    try:
        file = _parse(path)
    except InputError, PermissionError:
        raise
    except Exception:  # pydicom's message may quote the header
        raise damaged(path, "its header is cut short or garbled") from None
    is_no_scan = file.is_seg or (file.sop_class.type == "SOP Class" and not file.is_image)
    if not (file.pixels or file.series_uid or is_no_scan):  # it might belong to any series
        raise damaged(path, "it ends before its pixels")
    return file


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path.name} is damaged, as {cause}: copy or export it again")


def _parse(path: Path) -> File:
    with Stream(path) as stream:
        if stream.read(PREAMBLE + len(MAGIC))[PREAMBLE:] != MAGIC:
            stream.seek(0)
        meta = Dataset()
        if stream.peek(2)[:2] == b"\2\0":
            meta = _elements(stream, lambda tag, *_: tag >> 16 != 2)
        syntax = _uid(value(meta, "TransferSyntaxUID") or _bare_syntax(stream.peek(2)))
        deflated_from = stream.tell() if syntax == uid.DeflatedExplicitVRLittleEndian else None
        if deflated_from is None:
            header, pixels = _up_to_pixels(stream, syntax)
        else:
            with Stream(path, deflated_from) as inflated:
                header, pixels = _up_to_pixels(inflated, syntax)
    sop_class = value(header, "SOPClassUID") or value(meta, "MediaStorageSOPClassUID", "")
    return File(path, header, _uid(sop_class), syntax, deflated_from, pixels)


def _up_to_pixels(stream: Stream, syntax: uid.UID) -> tuple[Dataset, PixelElement | None]:
    found = []

    def is_pixels(tag: int, vr: str | None, length: int) -> bool:
        tag = int(tag)
        if tag in _PIXEL_TAGS:
            found.append(PixelElement(tag, vr, stream.tell(), length))
        return tag in _PIXEL_TAGS or tag == length == 0  # a run of zeros would parse as elements

    header = _elements(stream, is_pixels, is_little_endian=syntax != uid.ExplicitVRBigEndian)
    return header, found[-1] if found else None


def _elements(
    stream: Stream, stop_when: Callable[..., bool], is_little_endian: bool = True
) -> Dataset:
    # The bytes tell whether VRs are written out more reliably than the transfer syntax does.
    start = stream.tell()
    vr = stream.read(6)[4:]
    stream.seek(start)
    is_implicit = not (vr.isalpha() and vr.isupper())
    return read_dataset(stream, is_implicit, is_little_endian, stop_when=stop_when)


def _bare_syntax(start: bytes) -> str:
    return uid.ExplicitVRBigEndian if start[:2] == b"\0\10" else uid.ImplicitVRLittleEndian


def _uid(text: str) -> uid.UID:
    return uid.UID(text, validation_mode=IGNORE)
