"""Reading DICOM beside pydicom and SimpleITK."""

import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels.encoders import RLELosslessEncoder

import delineo as dl
from benchmarks.harness import DATA, heading, measure, row


def _ct_slice():
    """A real header and picture, stored as most scanners do: 12 bits from -1024."""
    dataset = pydicom.dcmread(DATA / "formats/dicom_ct_gantry_tilt/13.dcm")
    pixels = np.clip(dataset.pixel_array + 1024, 0, 4095).astype(np.uint16)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
    dataset.update({"RescaleIntercept": -1024, "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]})
    del dataset.PixelPaddingValue
    return dataset, pixels


def _series(folder, count, syntax, encode=None):
    dataset, pixels = _ct_slice()
    if encode:
        dataset.PixelData = encapsulate([bytes(encode(dataset, pixels))])
        dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = syntax
    for index in range(count):
        dataset.update({"InstanceNumber": index, "ImagePositionPatient": [0, 0, -index]})
        dataset.SOPInstanceUID = uid.generate_uid()
        dataset.save_as(folder / f"{index}.dcm", enforce_file_format=True)


def _enhanced(folder, count):
    def groups(**items):
        result = pydicom.Dataset()
        for group, attributes in items.items():
            setattr(result, group, [pydicom.Dataset()])
            result[group][0].update(attributes)
        return result

    dataset, pixels = _ct_slice()
    dataset.set_pixel_data(np.stack([pixels] * count), "MONOCHROME2", 12)
    dataset.SOPClassUID = uid.EnhancedCTImageStorage
    shared = groups(
        PixelMeasuresSequence={"PixelSpacing": dataset.PixelSpacing},
        PlaneOrientationSequence={"ImageOrientationPatient": dataset.ImageOrientationPatient},
        PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -1024},
    )
    dataset.SharedFunctionalGroupsSequence = [shared]
    dataset.PerFrameFunctionalGroupsSequence = [
        groups(PlanePositionSequence={"ImagePositionPatient": [0, 0, z]}) for z in range(count)
    ]
    dataset.save_as(folder / "volume.dcm", enforce_file_format=True)


def _pydicom(folder):
    """The stored values in order, without even the rescale."""
    slices = []
    for dataset in map(pydicom.dcmread, folder.iterdir()):
        if frames := dataset.get("PerFrameFunctionalGroupsSequence"):
            heights = [each.PlanePositionSequence[0].ImagePositionPatient[2] for each in frames]
            slices += zip(heights, dataset.pixel_array, strict=True)
        else:
            slices.append((dataset.ImagePositionPatient[2], dataset.pixel_array))
    return np.stack([pixels for _, pixels in sorted(slices, key=lambda pair: pair[0])])


def _simpleitk(folder):
    paths = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    return sitk.ReadImage(paths if len(paths) > 1 else paths[0])


def _lossless_jpeg(_, pixels):
    return imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=12)


def _jpeg_ls(_, pixels):
    return imagecodecs.jpegls_encode(pixels)


def _jpeg_2000(_, pixels):
    return imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", bitspersample=12)


def _rle(dataset, _):
    return RLELosslessEncoder.encode(dataset)


_CASES = (
    ("uncompressed", _series, 300, uid.ExplicitVRLittleEndian),
    ("enhanced, one file", _enhanced, 300),
    ("deflated", _series, 100, uid.DeflatedExplicitVRLittleEndian),
    ("RLE", _series, 100, uid.RLELossless, _rle),
    ("lossless JPEG", _series, 300, uid.JPEGLosslessSV1, _lossless_jpeg),
    ("JPEG-LS", _series, 100, uid.JPEGLSLossless, _jpeg_ls),
    ("JPEG 2000", _series, 100, uid.JPEG2000Lossless, _jpeg_2000),
)


def reading_dicom():
    heading("Reading a 512² CT from DICOM", "encoding", "slices", "ours, s", "pydicom, s",
            "SimpleITK, s", "our peak memory, volumes", "pydicom's")  # fmt: skip
    truth = _ct_slice()[1].astype(np.int16) - 1024
    for name, save, count, *encoding in _CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            save(folder, count, *encoding)
            if not (dl.read(folder).data == truth).all():
                raise SystemExit(f"{name}: the values differ")
            ours, itk = (measure(lambda r=read, f=folder: r(f)) for read in (dl.read, _simpleitk))
            size, theirs = ours.result.data.nbytes, ["no decoder", ""]
            if name != "lossless JPEG":  # its plugin for that is GPL
                run = measure(lambda f=folder: _pydicom(f))
                theirs = f"{run.seconds:.2f}", f"{run.peak_bytes / size:.1f}"
            row(name, count, f"{ours.seconds:.2f}", theirs[0], f"{itk.seconds:.2f}",
                f"{ours.peak_bytes / size:.1f}", theirs[1])  # fmt: skip
