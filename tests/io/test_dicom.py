import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest

import delineo as dl
from delineo.core.align import on_grid_of


def save_slice(z, value, number=None, *, name=None, pixels=None, **attributes):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.CTImageStorage
    pixels = np.full((3, 4), value, np.int16) if pixels is None else pixels
    dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
    dataset.update(
        {
            "SeriesInstanceUID": "1.2.3",
            "SeriesNumber": 1,
            "InstanceNumber": number,
            "ImagePositionPatient": [10, 20, z],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "PixelSpacing": [0.5, 2],
            "SliceThickness": 5,
            **attributes,
        }
    )
    Path("series").mkdir(exist_ok=True)
    name = name or str(len(list(Path("series").iterdir())))
    dataset.save_as(f"series/{name}", enforce_file_format=True)


def test_slices_are_sorted_and_spaced_by_position():
    for z in (4, 0, 2):
        save_slice(z, z)
    shutil.copy("series/0", "series/0 copy")
    Path("series/notes.txt").write_text("not DICOM")
    image = dl.read("series")
    assert (image.data[:, 0, 0].tolist(), image.spacing, image.unit) == (
        [0, 2, 4],
        (2, 0.5, 2),
        "mm",
    )
    assert image.to_world([1, 1, 1]).tolist() == [12, 20.5, 2]


def test_a_missing_slice_is_named():
    for z in (0, 1, 2, 4):
        save_slice(z, z, z + 1)
    with pytest.raises(dl.InputError, match=r"missing .*instance 4\)"):
        dl.read("series")


def test_uneven_steps_are_read_onto_an_even_grid():
    for number, z in enumerate((0, 1, 2, 4)):
        save_slice(z, 10 * z, number + 1)
    with pytest.warns(dl.DelineoWarning, match="unevenly"):
        image = dl.read("series")
    assert (image.data[:, 0, 0].tolist(), image.spacing[0]) == ([0, 10, 20, 30, 40], 1)


def test_two_series_and_how_to_pick_one():
    for z in (0, 1):
        save_slice(z, 1)
        save_slice(z, 2, SeriesInstanceUID="1.2.4", SeriesNumber=7)
    with pytest.raises(dl.InputError, match=r"1 \(UID 1.2.3.*7 \(UID 1.2.4.*--series"):
        dl.read("series")
    assert [dl.read("series", series=pick).data.max() for pick in (7, "1.2.3")] == [2, 1]


def test_time_points_are_not_mistaken_for_slices():
    for z in (0, 1, 0, 1):
        save_slice(z, 1)
    with pytest.raises(dl.InputError, match="share a position"):
        dl.read("series")


@pytest.mark.parametrize(
    ("slopes", "intercept", "expected"),
    [((1, 0.5, 1.5), 0, [3, 1.5, 4.5]), ((1, 20_000, 1), -1024, [-1021, 58_976, -1021])],
)
def test_each_slice_has_its_own_rescale(slopes, intercept, expected):
    for z, slope in enumerate(slopes):
        save_slice(z, 3, RescaleSlope=slope, RescaleIntercept=intercept)
    assert dl.read("series").data[:, 0, 0].tolist() == expected


def test_signed_twelve_bits():
    save_slice(0, 0xFFF, BitsStored=12, HighBit=11)
    assert dl.read("series/0").data.max() == -1


def test_monochrome1_keeps_its_values():
    save_slice(0, 10, PhotometricInterpretation="MONOCHROME1")
    image = dl.read("series")
    assert (image.data.max(), image.metadata["photometric"]) == (10, "MONOCHROME1")


def test_a_tilted_gantry_shears_the_grid():
    for z in range(3):
        save_slice(2 * z, 0, ImageOrientationPatient=[1, 0, 0, 0, 0.8, -0.6])
    image = dl.read("series")
    np.testing.assert_allclose(image.to_world([2, 2, 0]), [10, 20.8, 3.4])
    assert image.geometry.pixel_size == pytest.approx(2 * 0.8 * 0.5 * 2)


@pytest.mark.parametrize("name", ["dicom_mr_oblique", "dicom_mr_oblique_rle"])
def test_a_real_oblique_series_matches_dcm2niix(data, name):
    image = dl.read(data / "formats" / name)
    expected = dl.read(data / "formats/dicom_mr_oblique_expected.nii.gz")
    aligned = on_grid_of(image, "expected", expected.channels, expected.geometry)
    np.testing.assert_array_equal(image.channels, aligned)


@pytest.mark.parametrize("encoding", ["RLE", "big_endian", "jpeg_2k_lossless"])
def test_real_encodings_agree(data, encoding):
    folder = data / "formats/dicom_single"
    plain = dl.read(folder / "emri_small.dcm").data
    assert plain.shape == (10, 64, 64)
    np.testing.assert_array_equal(dl.read(folder / f"emri_small_{encoding}.dcm").data, plain)
