"""Every encoding of pixels, and files that are damaged or lie about their size."""

import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate

import delineo as dl
from tests.io.dicoms import BUNDLED, enhanced, save, save_slice

SIGNED = np.random.default_rng(0).integers(-2048, 2048, (3, 40, 34), np.int16)
ENCODERS = {
    uid.JPEGLosslessSV1: lambda a: imagecodecs.jpeg8_encode(
        a.view(np.uint16) & 0xFFF, lossless=True, bitspersample=12
    ),
    uid.JPEGLSLossless: lambda a: imagecodecs.jpegls_encode(a.view(np.uint16)),
    uid.JPEG2000Lossless: lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k"),
    uid.HTJ2KLossless: lambda a: imagecodecs.htj2k_encode(a, reversible=True),
}
SYNTAXES = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    *ENCODERS,
]
each_syntax = pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)


def encoded(syntax, fragments=1):
    dataset = enhanced(SIGNED, [[0, 0, z] for z in (2, 1, 0)], BitsStored=12, HighBit=11)
    dataset.PatientName = "Secret^Name"
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif syntax in ENCODERS:
        frames = [bytes(ENCODERS[syntax](frame)) for frame in SIGNED]
        dataset.PixelData = encapsulate(frames, fragments, has_bot=False)
        dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


@each_syntax
@pytest.mark.parametrize("fragments", [1, 3])
def test_lossless_encodings(syntax, fragments):
    np.testing.assert_array_equal(dl.read(save(encoded(syntax, fragments))).data, SIGNED[::-1])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_files_bundled_with_pydicom_read_as_there():
    patterns = "SC_*", "MR_small*", "JPEGLS*", "J2K*", "JPEG2000.*", "ExplVR_BigEnd.*", "image_dfl*"
    paths = {path for pattern in patterns for path in BUNDLED.glob(pattern)}
    for path in paths - {BUNDLED / "SC_rgb_jpeg_gdcm.dcm"}:
        dataset = pydicom.dcmread(path)
        truth = pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset)
        np.testing.assert_array_equal(dl.read(path).data.squeeze(), truth, path.name)


@pytest.mark.parametrize(
    ("name", "tolerance"), [("JPGExtended.dcm", 1), ("SC_rgb_jpeg_gdcm.dcm", 0)]
)
def test_jpeg_that_pydicom_cannot_decode_reads_as_in_itk(name, tolerance):
    truth = sitk.GetArrayFromImage(sitk.ReadImage(BUNDLED / name))[0].astype(int)
    np.testing.assert_allclose(dl.read(BUNDLED / name).data, truth, atol=tolerance)


@pytest.mark.parametrize("name", ["JPEG-LL.dcm", "693_J2KR.dcm"])
def test_real_compressed_files_read_as_in_itk(data, name):
    path = data / "formats/dicom_single" / name
    truth = sitk.GetArrayFromImage(sitk.ReadImage(path))[0]
    np.testing.assert_array_equal(dl.read(path).data.squeeze(), truth)


def test_a_palette_gives_its_colours():
    dataset = pydicom.dcmread(BUNDLED / "examples_palette.dcm")
    truth = pydicom.pixels.apply_color_lut(dataset.pixel_array, dataset)
    np.testing.assert_array_equal(dl.read(dataset.filename).data, truth)


def test_video_is_refused_by_name():
    dataset = encoded(uid.RLELossless)
    dataset.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    with pytest.raises(dl.InputError, match=r"MPEG-4.*uncompressed"):
        dl.read(save(dataset))


@each_syntax
def test_a_file_cut_short_is_refused(syntax):
    content = save(encoded(syntax)).read_bytes()
    for length in (0, 100, *range(133, 1200, 37), len(content) // 2, len(content) - 20):
        Path("cut.dcm").write_bytes(content[:length])
        with pytest.raises(dl.InputError, match=r"damaged|no DICOM images") as error:
            dl.read("cut.dcm")
        assert "Secret" not in str(error.value)


def test_a_jpeg_cut_short_inside_a_whole_file_is_refused():
    dataset = encoded(uid.JPEGLosslessSV1)
    dataset.PixelData = encapsulate([ENCODERS[uid.JPEGLosslessSV1](a)[:900] for a in SIGNED])
    with pytest.raises(dl.InputError, match="cut short"):
        dl.read(save(dataset))


def test_a_last_slice_without_its_pixels_is_not_passed_over():
    paths = [save_slice(z, z) for z in range(3)]
    save_slice(0, 0, SeriesInstanceUID="1.5", SeriesNumber=5)
    paths[-1].write_bytes(paths[-1].read_bytes()[:-36])
    with pytest.raises(dl.InputError, match="2 is damaged"):
        dl.read("series", series=1)
    assert dl.read("series", series=5).shape == (1, 3, 4)


UNDER_A_CAP = """
import resource, sys, pathlib, psutil, delineo as dl, delineo.io.dicom
cap = psutil.Process().memory_info().vms + 2**28
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sorted(pathlib.Path("series").iterdir()):
    try:
        print(path, dl.read(path))
    except dl.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_absurd_claims_are_refused_without_allocating():
    claims = {"Rows": 30_000, "Columns": 30_000}, {"NumberOfFrames": 2**31 - 1}, {"Columns": 17}
    for syntax in SYNTAXES:
        for claim in claims:
            dataset = encoded(syntax)
            dataset.update(claim)
            save(dataset)
    for element in (b"\x10\0\x10\0", b"\xe0\x7f\x10\0", b"\0\x52\x30\x92"):
        path = save(encoded(uid.ImplicitVRLittleEndian))
        before, tag, after = path.read_bytes().partition(element)
        path.write_bytes(before + tag + b"\0\0\0\xf0" + after[4:])
    path = save(encoded(uid.RLELossless))
    before, tag, after = path.read_bytes().rpartition(b"\xfe\xff\0\xe0")
    path.write_bytes(before + tag + b"\0\0\0\xf0" + after[4:])
    dl.write("seg.dcm", np.ones_like(SIGNED), source=save(encoded(SYNTAXES[0]), "scan"))
    seg = pydicom.dcmread("seg.dcm")
    seg.PerFrameFunctionalGroupsSequence[0].PlanePositionSequence[0].ImagePositionPatient[2] = 1e6
    save(seg)
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    lines = run.stdout.splitlines()
    assert len(lines) == len(list(Path("series").iterdir())), run.stderr
    assert [line for line in lines if "is damaged" not in line] == []
