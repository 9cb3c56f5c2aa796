"""Writes labels as a DICOM SEG, through highdicom."""

from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, config, uid
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

from delineo.core.counts import pixel_counts
from delineo.core.errors import InputError, warn
from delineo.core.image import Image
from delineo.core.legend import colour_of, name_of
from delineo.io.dicom.attributes import value
from delineo.io.dicom.frames import Frame
from delineo.io.dicom.seg_reading import TRACKING_PREFIX
from delineo.io.dicom.seg_source import layers_over, require_labels, source_stack
from delineo.io.dicom.stack import EVEN, Stack
from delineo.io.files import PathLike, require_room
from delineo.runtime.reporting import report

_MOST_MASKS = 128  # each costs a pass over the volume; beyond, a label map, which fewer tools open
_MOST_SEGMENTS = 2**16 - 1
_LABEL_BYTES, _DESCRIPTION_BYTES = 64, 1024
_TISSUE = Code("85756007", "SCT", "Tissue")
_ALGORITHM_FAMILY = Code("123101", "DCM", "Neighborhood Analysis")
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def write_seg(path: Path, image: Image, source: PathLike | None) -> None:
    require_labels(image)
    stack = source_stack(image, source)
    layers = layers_over(stack, image)
    layer_of = {label: layer for layer in layers for label in pixel_counts(layer) if label}
    ids = sorted(layer_of) or [1]  # a SEG needs a segment, if only an empty one
    if len(ids) > _MOST_SEGMENTS:
        raise InputError(f"a DICOM SEG holds {_MOST_SEGMENTS} labels, not {len(ids)}: write .nrrd")
    is_overlapping = len(layers) > 1 and bool(layer_of)
    is_map = len(ids) > _MOST_MASKS and not is_overlapping
    pixels = _masks(ids, layer_of) if is_overlapping else _numbers(ids, layers[0])
    # ITK needs every frame of a plain stack, and one slice alone would not show a gantry's tilt.
    is_sparse = len(ids) > 1 and not is_map and pixels.any(tuple(range(1, pixels.ndim))).sum() > 1
    version, header = metadata.version("delineo"), stack.slices[0].file.header
    steps = stack.geometry.steps
    if len(steps) == 3 and len(pixels) > 1 and np.abs(steps[1:] @ steps[0]).max() > 1e-3:
        warn(f"{path.name} has a sheared grid, which ITK misplaces in a SEG: it can use .nrrd")
    report("Encoding the segments")
    with config.disable_value_validation():  # of what is copied from the scan
        seg = highdicom.seg.Segmentation(
            _stand_ins(stack),
            pixels,
            "LABELMAP" if is_map else "BINARY",
            [_segment(number, label, image, version) for number, label in enumerate(ids, 1)],
            series_instance_uid=uid.generate_uid(None),
            series_number=1000 + int(value(header, "SeriesNumber", 0)) % 10**6,
            sop_instance_uid=uid.generate_uid(None),
            instance_number=1,
            manufacturer="Delineo",
            manufacturer_model_name="Delineo",
            software_versions=version,
            device_serial_number="0",
            content_label="SEGMENTATION",
            series_description="Segmentation",
            omit_empty_frames=bool(is_sparse),
        )
        _copy_patient_and_study(seg, header)
        _refer_to_scan(seg, stack)
        seg.save_as(path, enforce_file_format=True)


def _numbers(ids: list[int], labels: NDArray[Any]) -> NDArray[Any]:
    """Each pixel's segment number."""
    if ids[-1] == len(ids):
        return labels
    numbers = np.empty(labels.shape, np.min_scalar_type(len(ids)))
    for plane, out in zip(labels, numbers, strict=True):
        out[...] = np.searchsorted(np.array(ids, labels.dtype), plane, side="right")
    return numbers


def _masks(ids: list[int], layer_of: dict[int, NDArray[Any]]) -> NDArray[np.bool_]:
    """An array of (slice, row, column, segment)."""
    shape = layer_of[ids[0]].shape
    require_room((len(ids) + 8, *shape), bool)  # highdicom also sums them, in 8 bytes a pixel
    masks = np.empty((len(ids), *shape), bool)
    for label, mask in zip(ids, masks, strict=True):
        np.equal(layer_of[label], label, out=mask)
    return np.moveaxis(masks, 0, -1)


def _segment(number: int, label: int, image: Image, version: str) -> Any:
    name = name_of(label, image.metadata.get("names", {}))
    colour = colour_of(label, image.metadata.get("colours", {}))
    # A backslash would split the label into two values.
    short = _cut(" ".join(name.replace("\\", "/").split()), _LABEL_BYTES) or name_of(label, {})
    segment = highdicom.seg.SegmentDescription(
        number,
        short,
        _TISSUE,
        _TISSUE,
        "SEMIAUTOMATIC",
        highdicom.AlgorithmIdentificationSequence("Delineo", _ALGORITHM_FAMILY, version),
        tracking_uid=uid.generate_uid(None),
        tracking_id=f"{TRACKING_PREFIX}{label}",
    )
    segment.RecommendedDisplayCIELabValue = list(
        highdicom.color.CIELabColor.from_rgb(*colour).value
    )
    if short != name:
        segment.SegmentDescription = _cut(name, _DESCRIPTION_BYTES)
    return segment


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def _stand_ins(stack: Stack) -> list[Dataset]:
    """A plain image for each plane of the grid, with the plane's index at the end of its UID.

    highdicom would refuse many scans as they are: mosaics, time series, and the anonymised.
    """
    first, geometry = stack.slices[0], stack.geometry
    header = first.file.header
    shared = Dataset()
    for keyword in _MAY_BE_EMPTY:
        setattr(shared, keyword, None)
    shared.SpecificCharacterSet = "ISO_IR 192"  # UTF-8
    shared.SOPClassUID = uid.SecondaryCaptureImageStorage
    shared.StudyInstanceUID = value(header, "StudyInstanceUID") or uid.generate_uid(None)
    shared.SeriesInstanceUID = first.file.series_uid or uid.generate_uid(None)
    shared.Rows, shared.Columns = first.shape
    shared.LossyImageCompression = value(header, "LossyImageCompression", "00")
    if first.pixel_spacing or geometry.placed:
        shared.PixelSpacing = _decimals(first.pixel_spacing or (1, 1))
        shared.SliceThickness = 1  # readers demand one, even of a radiograph
    if geometry.placed:
        shared.FrameOfReferenceUID = value(header, "FrameOfReferenceUID") or uid.generate_uid(None)
        shared.ImageOrientationPatient = _decimals(first.orientation)
        (step,) = _decimals([geometry.steps[0] @ first.normal])
        shared.SliceThickness = shared.SpacingBetweenSlices = step
    planes = []
    for index in range(len(stack.fractional_slices)):
        plane = Dataset()
        plane.update(shared)
        plane.SOPInstanceUID = f"1.{index}"
        if geometry.placed:
            plane.ImagePositionPatient = _decimals(geometry.to_world([index, 0, 0]))
        planes.append(plane)
    return planes


def _decimals(numbers: Iterable[float]) -> list[str]:
    return [format_number_as_ds(round(float(number), 10)) for number in numbers]


def _copy_patient_and_study(seg: Any, header: Dataset) -> None:
    study = seg.StudyInstanceUID  # which is new if the scan's is empty
    seg.copy_patient_and_study_information(header)
    seg.StudyInstanceUID = study
    for element in seg.iterall():  # which decodes nested text from the scan's character set
        if element.VR == "PN" and element.VM:  # but names hold on to their old bytes
            element.value = "\\".join(
                map(str, element.value if element.VM > 1 else [element.value])
            )


def _refer_to_scan(seg: Any, stack: Stack) -> None:
    """Put the scan's own images where the stand-ins are referred to."""
    places = stack.fractional_slices
    for groups in seg.PerFrameFunctionalGroupsSequence:
        derivation = groups.DerivationImageSequence[0]
        stand_in = derivation.SourceImageSequence[0]
        at = places[int(stand_in.ReferencedSOPInstanceUID.removeprefix("1."))]
        frame = stack.slices[round(at)]
        image = _reference(frame)
        image.PurposeOfReferenceCodeSequence = stand_in.PurposeOfReferenceCodeSequence
        is_same = abs(at - round(at)) <= EVEN and not frame.tile
        image.SpatialLocationsPreserved = "YES" if is_same else "NO"
        if frame.file.count > 1:
            image.ReferencedFrameNumber = frame.number + 1
        # highdicom shares one item among the segments of a plane.
        own = Dataset()
        own.DerivationCodeSequence = derivation.DerivationCodeSequence
        own.SourceImageSequence = [image]
        groups.DerivationImageSequence = [own]
    one_of_each_file = {frame.file: frame for frame in stack.slices}.values()
    seg.SourceImageSequence = list(map(_reference, one_of_each_file))
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = seg.SourceImageSequence


def _reference(frame: Frame) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = frame.file.sop_class
    item.ReferencedSOPInstanceUID = value(frame.file.header, "SOPInstanceUID")
    return item
