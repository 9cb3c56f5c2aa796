"""Files as other programs write them."""

import gzip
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
    [
        "nifti/aniso_vox.nii.gz",
        "dicom_mr_oblique_expected.nii.gz",
        "nrrd/CTChest4.nrrd",
        "nrrd/Segmentation.seg.nrrd",
        "mha/2DMRI-T1_brain.mha",
    ],
)
def test_real_files_lie_where_simpleitk_puts_them(data, name):
    ours, theirs = dl.read(data / "formats" / name), sitk.ReadImage(data / "formats" / name)
    np.testing.assert_array_equal(ours.data, sitk.GetArrayFromImage(theirs))
    index = (30, 20, 10)[: ours.data.ndim]
    expected = theirs.TransformIndexToPhysicalPoint(index)
    np.testing.assert_allclose(ours.to_world(index[::-1]), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "shape", "spacing", "unit"),
    [
        ("formats/tiff/cells_crop.ome.tif", (24, 96, 96), (0.29, 0.26, 0.26), "um"),
        ("nuclei_3d/images/embryo_16cell.tif", (51, 120, 122), (1.75, 0.8, 0.8), "um"),
        ("microct/cement.tif", (128, 128, 128), (1, 1, 1), None),
        ("formats/tiff/OSBS_029_geo.tif", (400, 400, 3), (0.1, 0.1), "m"),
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


@pytest.mark.parametrize(
    "options", [{"photometric": "minisblack"}, {"photometric": "rgb", "planarconfig": "separate"}]
)
def test_three_grey_pages_are_slices(options):  # the second is what tifffile does untold
    tifffile.imwrite("a.tif", ramp(), **options)
    image = dl.read("a.tif")
    assert (image.shape, image.channel_axis) == ((3, 10, 11), None)


@pytest.mark.parametrize("pieces", [list, lambda stack: np.split(stack, [7, 12, 13])])
def test_a_stack_appended_piece_by_piece(pieces):
    for piece in pieces(ramp((15, 6, 7))):
        tifffile.imwrite("a.tif", piece, append=True)
    np.testing.assert_array_equal(dl.read("a.tif").data, ramp((15, 6, 7)))


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}])
def test_a_stack_that_tifffile_marked_as_channels(options):
    tifffile.imwrite("a.tif", ramp((20, 6, 7)), **options)
    with pytest.warns(dl.DelineoWarning, match="20 unnamed channels"):
        assert dl.read("a.tif").spatial_shape == (20, 6, 7)
    dl.write("b.tif", dl.Image(ramp((20, 6, 7)), channel_axis=0))
    assert dl.read("b.tif").spatial_shape == (6, 7)


def test_four_unnamed_axes():
    tifffile.imwrite("a.tif", ramp((9, 2, 6, 7)))
    assert dl.read("a.tif").spatial_shape == (9, 6, 7)


def test_a_later_calibration_beats_our_note():
    dl.write("a.tif", dl.Image(ramp(), spacing=2.5, unit="um"))
    with tifffile.TiffFile("a.tif") as file:
        metadata = {"delineo": file.imagej_metadata["delineo"], "unit": "um", "axes": "ZYX"}
    tifffile.imwrite("a.tif", ramp(), imagej=True, resolution=(2, 2), metadata=metadata)
    assert dl.read("a.tif").spacing == (1, 0.5, 0.5)


@pytest.mark.parametrize("stored", [np.int16, np.uint8])
def test_float_strokes_and_masks_saved_under_an_integer_header(stored):
    for name, values in {"s.nii": [1, 0, 0, 2, 0], "m.nii": [1, 1, 1, 3, 0]}.items():
        file = nibabel.Nifti1Image(
            np.reshape(values, (5, 1)).astype(float), np.eye(4), dtype=stored
        )
        nibabel.save(file, name)
    result = dl.segment([[0, 0, 9, 9, 9]], dl.read("s.nii"), mask=dl.read("m.nii"))
    assert result.labels.tolist() == [[1, 1, 2, 2, 0]]


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_a_folder_of_slices_in_natural_order(suffix):
    Path("stack").mkdir()
    for index, page in enumerate(ramp((12, 3, 3))):
        PIL.Image.fromarray(page).save(f"stack/slice{index}.{suffix}")
    Path("stack/scan.log").write_text("voltage = 80")
    Path(f"stack/._slice1.{suffix}").write_text("macOS leaves these")
    np.testing.assert_array_equal(dl.read("stack").data, ramp((12, 3, 3)))
    PIL.Image.new("L", (5, 5)).save(f"stack/slice12.{suffix}")
    with pytest.raises(dl.InputError, match=r"slice12.* is \(5, 5\)"):
        dl.read("stack")
    Path(f"stack/slice5.{suffix}").unlink()
    with pytest.raises(dl.InputError, match="missing between slice4"):
        dl.read("stack")
    PIL.Image.new("L", (3, 3)).save(f"stack/mask.{suffix}")
    with pytest.raises(dl.InputError, match=r"mask.* is not named like"):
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


@pytest.mark.parametrize("dtype", [">i2", "<f4"])
@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
def test_nrrd_encodings(name, encoding, dtype):
    nrrd.write(name, ramp(dtype=dtype), {"encoding": encoding}, index_order="C")
    image = dl.read(name)
    np.testing.assert_array_equal(image.data, ramp())
    assert image.data.dtype.isnative


@pytest.mark.parametrize("skips", ["byte skip: 7", "byte skip: -1", "line skip: 1\nbyte skip: 2"])
def test_a_typed_nrrd_header(skips):
    Path("größe 1.raw").write_bytes(b"junk\n.." + ramp().tobytes())
    header = (
        f"NRRD0004\n# Größe\ntype: uchar\ndimension: 3\nsizes: 11 10 3\nencoding: raw\n{skips}\n"
        'spacings: 1 2 3\nunits: "µm" "µm" "µm"\ndata file: größe 1.raw'
    )
    Path("a.nhdr").write_text(header, "utf-8-sig", newline="\r\n")
    image = dl.read("a.nhdr")
    np.testing.assert_array_equal(image.data, ramp())
    assert (image.spacing, image.unit) == ((3, 2, 1), "um")


def test_nifti_gzipped_in_several_members_and_big_endian():
    header = nibabel.Nifti1Header(endianness=">")
    content = nibabel.Nifti1Image(ramp().T, np.eye(4), header, dtype=np.int16).to_bytes()
    pieces = (content[start : start + 100] for start in range(0, len(content), 100))
    Path("a.nii.gz").write_bytes(b"".join(map(gzip.compress, pieces)))
    np.testing.assert_array_equal(dl.read("a.nii.gz").data, ramp())


def test_colour_nifti():
    colour = ramp((4, 5, 6, 3))
    records = colour.view([("R", "u1"), ("G", "u1"), ("B", "u1")])[..., 0].T
    nibabel.save(nibabel.Nifti1Image(records, np.eye(4)), "a.nii")
    image = dl.read("a.nii")
    np.testing.assert_array_equal(image.data, colour)
    assert image.channel_axis == 3


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *(("a.png", mode, {}) for mode in ("L", "LA", "RGB", "RGBA", "I;16")),
        ("a.png", "L", {"transparency": 5}),
        ("a.jpg", "L", {}),
        ("a.jpg", "RGB", {}),
        ("a.jpg", "RGB", {"progressive": True}),
    ],
)
def test_pictures_have_the_values_that_pillow_gives(name, mode, options):
    picture = PIL.Image.fromarray(ramp((20, 30)) if mode == "I;16" else ramp((20, 30, 3)))
    picture.convert(mode).save(name, **options)
    with PIL.Image.open(name) as file:
        np.testing.assert_array_equal(dl.read(name).data, file)


@pytest.mark.parametrize(("name", "dtype"), [("a.raw", ">u2"), ("a.vol", "float32")])
def test_raw(name, dtype):
    Path(name).write_bytes(bytes(5) + ramp(dtype=dtype).tobytes())
    image = dl.read(name, shape=(3, 10, 11), dtype=dtype, offset=5)
    np.testing.assert_array_equal(image.data, ramp())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give shape"),
        ({"shape": (3, 10, 11), "dtype": "u2"}, "330 bytes.* takes 660"),
        ({"shape": (10, 11), "dtype": "u1"}, "330 bytes.* takes 110"),
        ({"shape": (-3, -110), "dtype": "u1"}, "a size in shape is -3"),
        ({"shape": (3, 110), "dtype": "8-bit"}, "such as uint8"),
        ({"shape": (3, 111), "dtype": "u1", "offset": -3}, "offset is -3"),
    ],
)
def test_raw_that_is_not_as_described(options, message):
    ramp().tofile("a.raw")
    with pytest.raises(dl.InputError, match=message):
        dl.read("a.raw", **options)


def test_dicom_in_subfolders(data):
    source = data / "formats/dicom_mr_oblique"
    Path("disc/patient/series").mkdir(parents=True)
    Path("disc/readme.txt").write_text("a viewer is included")
    for path in source.iterdir():
        Path("disc/patient/series", path.name).symlink_to(path)
    np.testing.assert_array_equal(dl.read("disc").data, dl.read(source).data)
