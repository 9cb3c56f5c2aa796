"""Files as other programs write them."""

from pathlib import Path

import nibabel
import nrrd
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import SimpleITK as sitk
import tifffile

import delineo as dl
from tests.io.test_round_trips import ramp


@pytest.mark.parametrize(
    "name",
    ["nifti/aniso_vox.nii.gz", "nrrd/CTChest4.nrrd", "nrrd/Segmentation.seg.nrrd"],
)
def test_real_files_lie_where_simpleitk_puts_them(data, name):
    ours, theirs = dl.read(data / "formats" / name), sitk.ReadImage(data / "formats" / name)
    np.testing.assert_array_equal(ours.data, sitk.GetArrayFromImage(theirs))
    expected = theirs.TransformIndexToPhysicalPoint((30, 20, 10))
    np.testing.assert_allclose(ours.to_world([10, 20, 30]), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "shape", "spacing", "unit"),
    [
        ("formats/tiff/cells_crop.ome.tif", (24, 96, 96), (0.29, 0.26, 0.26), "um"),
        ("nuclei_3d/images/embryo_16cell.tif", (51, 120, 122), (1.75, 0.8, 0.8), "um"),
        ("microct/cement.tif", (128, 128, 128), (1, 1, 1), None),
        ("formats/tiff/OSBS_029_geo.tif", (400, 400, 3), (1, 1), None),
        ("formats/nifti/S0_10slices.nii.gz", (10, 128, 128), (53.1413, 2, 2), "mm"),
    ],
)
def test_real_headers(data, name, shape, spacing, unit):
    image = dl.read(data / name)
    assert (image.shape, image.spacing, image.unit) == (shape, pytest.approx(spacing, 1e-4), unit)


def test_sform_wins_with_a_warning():
    file = nibabel.Nifti1Image(ramp(), np.eye(4))
    file.set_qform(np.diag([2, 2, 2, 1]), 1)
    file.set_sform(np.diag([3, 3, 3, 1]), 1)
    nibabel.save(file, "a.nii")
    with pytest.warns(dl.DelineoWarning, match="sform is used"):
        assert dl.read("a.nii").spacing == (3, 3, 3)


def test_nifti_scaling_and_micrometres():
    file = nibabel.Nifti1Image(np.full((2, 3, 4), 3, np.int16), np.diag([2, 2, 2, 1]))
    file.header.set_slope_inter(0.5, 10)
    file.header.set_xyzt_units("micron")
    nibabel.save(file, "a.nii")
    image = dl.read("a.nii")
    assert (image.shape, image.data.max(), image.unit) == ((4, 3, 2), 11.5, "um")


def test_a_coronal_nifti_slice_keeps_its_place():
    affine = np.array([[1, 0, 0, 5], [0, 0, 1, 6], [0, 2, 0, 7], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(ramp((4, 5)), affine), "a.nii")
    assert dl.read("a.nii").to_world([0, 1, 1]).tolist() == [-6, -6, 9]


def test_nrrd_in_ras_and_with_plain_spacings():
    header = {"space": "RAS", "space directions": np.diag([1, 2, 3]), "space origin": [1, 1, 1]}
    nrrd.write("a.nrrd", ramp(), header)
    assert dl.read("a.nrrd").to_world([1, 1, 1]).tolist() == [-2, -3, 4]
    nrrd.write("b.nhdr", ramp(), {"spacings": [1, 2, 3], "units": ["microns"] * 3})
    image = dl.read("b.nhdr")
    assert (image.spacing, image.unit) == ((3, 2, 1), "um")


def test_three_grey_pages_are_slices():
    tifffile.imwrite("a.tif", ramp(), photometric="minisblack")
    image = dl.read("a.tif")
    assert (image.shape, image.channel_axis) == ((3, 10, 11), None)


def test_pages_appended_one_by_one():
    for page in ramp((5, 6, 7)):
        tifffile.imwrite("a.tif", page, append=True)
    np.testing.assert_array_equal(dl.read("a.tif").data, ramp((5, 6, 7)))


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_a_folder_of_slices_in_natural_order(suffix):
    Path("stack").mkdir()
    for index, page in enumerate(ramp((12, 3, 3))):
        PIL.Image.fromarray(page).save(f"stack/slice{index}.{suffix}")
    Path("stack/scan.log").write_text("voltage = 80")
    Path(f"stack/._slice1.{suffix}").write_text("macOS leaves these")
    np.testing.assert_array_equal(dl.read("stack").data, ramp((12, 3, 3)))
    PIL.Image.new("L", (5, 5)).save(f"stack/overview.{suffix}")
    with pytest.raises(dl.InputError, match="overview"):
        dl.read("stack")


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_palette_gives_indices_as_labels_and_colours_as_an_image(name):
    file = PIL.Image.new("P", (4, 1))
    file.putdata([2, 0, 0, 1])
    file.putpalette([9, 9, 9, 255, 0, 0, 0, 0, 255])
    file.save(name)
    assert dl.read(name, labels=True).data.tolist() == [[2, 0, 0, 1]]
    assert dl.read(name).data[0].argmax(axis=1).tolist() == [2, 0, 0, 0]
    assert dl.segment([[0, 0, 9, 9]], dl.read(name)).labels.tolist() == [[2, 2, 1, 1]]


def test_grey_strokes_saved_with_colour_and_transparency():
    pixels = np.array([[(1, 1, 1, 255), (255, 255, 255, 0), (2, 2, 2, 255)]], np.uint8)
    PIL.Image.fromarray(pixels).save("a.png")
    assert dl.read("a.png", labels=True).data.tolist() == [[1, 0, 2]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(ramp((4, 6)) * 10).save("a.jpg", exif=exif)
    with PIL.Image.open("a.jpg") as file:
        shown = np.asarray(PIL.ImageOps.exif_transpose(file))
    image = dl.read("a.jpg")
    np.testing.assert_array_equal(image.data, shown)
    assert image.shape == ((6, 4) if orientation > 4 else (4, 6))
    dl.write("mask.png", image.data > 100)
    with PIL.Image.open("mask.png") as file:
        np.testing.assert_array_equal(PIL.ImageOps.exif_transpose(file), shown > 100)
