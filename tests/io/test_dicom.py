import gzip
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import delineo as dl
from delineo.core.align import on_grid_of
from tests.io.dicoms import BUNDLED, OBLIQUE, enhanced, item, save, save_slice, slice_of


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


def test_unexplained_repeats_are_not_mistaken_for_slices():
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


@pytest.mark.parametrize("encoding", ["RLE", "big_endian", "jpeg_2k_lossless", "jpeg_ls_lossless"])
def test_real_encodings_agree(data, encoding):
    folder = data / "formats/dicom_single"
    plain = dl.read(folder / "emri_small.dcm").data
    assert plain.shape == (10, 64, 64)
    np.testing.assert_array_equal(dl.read(folder / f"emri_small_{encoding}.dcm").data, plain)


def test_every_real_file_reads_and_keeps_no_patient_details(data):
    for path in (data / "formats/dicom_single").iterdir():
        image, header = dl.read(path), pydicom.dcmread(path, stop_before_pixels=True)
        shown = f"{image!r} {image.geometry!r} {image.metadata} {image.geometry.reference}"
        assert set(image.metadata) <= {"modality", "photometric", "names", "colours"}
        assert not header.PatientName or str(header.PatientName) not in shown


def test_a_real_tilted_and_uneven_ct_keeps_its_slices_in_place(data):
    folder = data / "formats/dicom_ct_gantry_tilt"
    with pytest.warns(dl.DelineoWarning, match="unevenly"):
        image = dl.read(folder)
    for index, name in ((0, "13.dcm"), (-1, "16.dcm")):
        truth = sitk.ReadImage(folder / name)
        corner = image.to_world([index % len(image.data), 511, 500])
        np.testing.assert_allclose(corner, truth.TransformIndexToPhysicalPoint((500, 511, 0)), 1e-5)
        np.testing.assert_array_equal(image.data[index], sitk.GetArrayFromImage(truth)[0])


def unzipped(name):
    packed = Path(nibabel.__file__).parent / f"nicom/tests/data/{name}.gz"
    Path(name).write_bytes(gzip.decompress(packed.read_bytes()))
    return name


def assert_as_nibabel(path):
    from nibabel.nicom.dicomwrappers import wrapper_from_file

    image, truth = dl.read(path), wrapper_from_file(path)
    steps, origin = truth.affine[:3, :3].T, truth.affine[:3, 3]
    geometry = type(image.geometry)(steps, origin, "mm")
    aligned = on_grid_of(image, "truth", truth.get_data()[np.newaxis], geometry)
    np.testing.assert_array_equal(image.channels, aligned)


@pytest.mark.filterwarnings("ignore:The DICOM readers")
def test_a_real_mosaic_is_unpacked_as_by_nibabel(data):
    assert_as_nibabel(data / "formats/dicom_single/siemens_mosaic.dcm")


@pytest.mark.filterwarnings("ignore:The DICOM readers")
@pytest.mark.parametrize("descending", [False, True])
def test_a_mosaic_runs_the_way_its_private_header_says(descending):
    mosaic = pydicom.dcmread(unzipped("siemens_dwi_0.dcm"))
    mosaic.PixelData = np.random.default_rng(0).integers(0, 999, 896**2, np.uint16).tobytes()
    if descending:
        mosaic.ImageOrientationPatient[:3] = [-x for x in mosaic.ImageOrientationPatient[:3]]
    mosaic.save_as("mosaic")
    assert_as_nibabel("mosaic")


def test_mosaics_are_time_points_or_diffusion_channels():
    Path("dwi").mkdir()
    for name in ("siemens_dwi_0.dcm", "siemens_dwi_1000.dcm"):
        shutil.move(unzipped(name), "dwi")
    image = dl.read("dwi")
    assert (image.shape, image.channel_axis, image.time_axis) == ((2, 48, 128, 128), 0, None)
    mosaic = pydicom.dcmread("dwi/siemens_dwi_0.dcm")
    mosaic.ImageType = ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]
    for number, time in enumerate(("120000.00", "120006.61"), 1):
        mosaic.update({"InstanceNumber": number, "AcquisitionTime": time})
        save(mosaic)
    image = dl.read("series")
    assert (image.shape, image.time_axis, image.geometry.interval) == ((2, 48, 128, 128), 0, 6.6)
    mosaic.remove_private_tags()
    with pytest.raises(dl.InputError, match="mosaic without"):
        dl.read(save(mosaic))


@pytest.mark.parametrize(
    ("clock", "readings", "interval"),
    [
        ("TriggerTime", (0, 40, 80), 0.04),
        ("TemporalPositionIdentifier", (1, 2, 3), None),
        ("AcquisitionTime", ("115958", "120000", "120002"), 2),
        ("AcquisitionTime", ("120000", "120010", "120500"), None),
        ("AcquisitionDateTime", ("20200101235959", "20200102000001", "20200102000003"), 2),
        ("FrameReferenceTime", (500, 1500, 2500), 1),
    ],
)
def test_time_points_become_a_time_series(clock, readings, interval):
    for time in (2, 0, 1):
        for z in (1, 0):
            save_slice(z, 10 * time + z, **{clock: readings[time]})
    image = dl.read("series")
    assert image.data[..., 0, 0].tolist() == [[0, 1], [10, 11], [20, 21]]
    assert (image.time_axis, image.geometry.interval) == (0, pytest.approx(interval))
    Path("series/0").unlink()
    with pytest.raises(dl.InputError, match="2 images and others 3"):
        dl.read("series")


@pytest.mark.parametrize("times", [1, 3])
def test_echoes_are_channels(times):
    for number, (time, z, echo) in enumerate(np.ndindex(times, 4, 2)):
        save_slice(z, 10 * time + echo, number, EchoTime=5 + echo, AcquisitionTime=f"12{number:02}")
    image = dl.read("series")
    assert (image.time_axis, image.channel_axis) == ((None, 0) if times == 1 else (0, 1))
    assert image.frames[-1].data[:, 3, 0, 0].tolist() == [10 * times - 10, 10 * times - 9]


def test_a_cine_loop_is_time_and_no_volume():
    image = dl.read(BUNDLED / "examples_ybr_color.dcm")
    assert (image.shape, image.time_axis, image.channel_axis) == ((30, 240, 320, 3), 0, 3)
    assert image.geometry.interval == pytest.approx(1 / 30, 1e-3)


def test_frames_over_another_axis_are_refused():
    pixels = np.zeros((2, 3, 4), np.int16)
    save_slice(0, 0, pixels=pixels, FrameIncrementPointer=0x00540020, DetectorVector=[1, 2])
    with pytest.raises(dl.InputError, match="DetectorVector"):
        dl.read("series")


def test_two_stacks_a_hair_apart_are_not_interleaved():
    for number, (time, z) in enumerate(np.ndindex(2, 4)):
        save_slice(3 * z + 0.2 * time, time, number + 1)
    with pytest.raises(dl.InputError, match="mingled"):
        dl.read("series")


def test_an_enhanced_file_is_sorted_and_rescaled_frame_by_frame():
    heights, times = (4, 0, 2, 4, 0, 2), (2, 2, 2, 1, 1, 1)
    dataset = enhanced(np.ones((6, 3, 4), np.int16), [[1, 2, z] for z in heights], OBLIQUE)
    for groups, z, time in zip(
        dataset.PerFrameFunctionalGroupsSequence, heights, times, strict=True
    ):
        groups.FrameContentSequence = [item(TemporalPositionIndex=time)]
        groups.PixelValueTransformationSequence = [item(RescaleSlope=time, RescaleIntercept=z)]
    image = dl.read(save(dataset))
    assert (image.data[..., 0, 0].tolist(), image.time_axis) == ([[1, 3, 5], [2, 4, 6]], 0)
    np.testing.assert_allclose(image.to_world([1, 0, 1]), [1 + 1.2, 2 + 1.6, 2])


def test_a_dose_is_scaled_and_placed_by_its_offsets():
    image, truth = dl.read(BUNDLED / "rtdose.dcm"), sitk.ReadImage(BUNDLED / "rtdose.dcm")
    np.testing.assert_allclose(image.data, sitk.GetArrayFromImage(truth) * 1e-6)
    corner = truth.TransformIndexToPhysicalPoint((1, 2, 14))
    np.testing.assert_allclose(image.to_world([14, 2, 1]), corner)


def test_an_emission_tomogram_is_placed_by_its_detector():
    detector = item(ImagePositionPatient=[1, 2, 30], ImageOrientationPatient=OBLIQUE)
    dataset = slice_of(0, 0, pixels=np.arange(36, dtype=np.int16).reshape(3, 3, 4))
    del dataset.ImagePositionPatient, dataset.ImageOrientationPatient
    dataset.ImageType = ["ORIGINAL", "PRIMARY", "RECON TOMO", "EMISSION"]
    dataset.update({"DetectorInformationSequence": [detector], "SpacingBetweenSlices": -4})
    image = dl.read(save(dataset))
    assert (image.data[0, 0, 0], image.to_world([0, 0, 0]).tolist()) == (24, [1, 2, 22])


def test_two_radiographs_are_no_volume():
    for _ in range(2):
        path = save_slice(0, 0, Modality="DX", ImagePositionPatient=None)
    assert (dl.read(path).shape, dl.read(path).spacing) == ((3, 4), (0.5, 2))
    with pytest.raises(dl.InputError, match="name one file"):
        dl.read("series")


def test_a_modality_lut():
    table = item(LUTDescriptor=[3, 10, 16])
    table.add_new("LUTData", "US", [100, 50_000, 7])
    save_slice(0, 0, pixels=np.array([[-5, 10, 11, 99]], np.int16), ModalityLUTSequence=[table])
    assert dl.read("series").data.ravel().tolist() == [100, 100, 50_000, 7]


def test_localisers_reports_and_doses_do_not_get_in_the_way():
    side = {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    for z in range(3):
        save_slice(z, 1)
    save_slice(0, 2, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **side)
    save_slice(0, 3, ImageType=["LOCALIZER"], SeriesInstanceUID="1.9", SeriesNumber=9, **side)
    for name in ("rtstruct.dcm", "test-SR.dcm", "rtdose.dcm"):
        shutil.copy(BUNDLED / name, "series")
    assert dl.read("series").data[:, 0, 0].tolist() == [1, 1, 1]
    assert dl.read("series", series=9).data.max() == 3
    save_slice(0, 4, name="scout", **side)
    with pytest.warns(dl.DelineoWarning, match="localiser, from scout"):
        assert dl.read("series").data.max() == 1
    save_slice(1, 4, **side)
    with pytest.raises(dl.InputError, match="differ in size, orientation"):
        dl.read("series")


@pytest.mark.parametrize(
    ("name", "kind"), [("rtstruct.dcm", "RT Structure Set"), ("test-SR.dcm", "Comprehensive SR")]
)
def test_what_is_no_image_is_named(name, kind):
    with pytest.raises(dl.InputError, match=f"no DICOM images, only {kind}"):
        dl.read(BUNDLED / name)


@pytest.mark.parametrize("path", ["disc", "disc/DICOMDIR", "disc/A"])
def test_a_disc_with_series_in_subfolders(path):
    for number, z in np.ndindex(2, 3):
        dataset = slice_of(z, number, SeriesNumber=number, SeriesInstanceUID=f"1.{number}")
        save(dataset, f"disc/A/{number}/IM{z}")
    shutil.copy(BUNDLED / "dicomdirtests/DICOMDIR", "disc")
    Path("disc/VIEWER.EXE").write_bytes(b"MZ" * 99)
    with pytest.raises(dl.InputError, match="--series"):
        dl.read(path)
    assert dl.read(path, series=1).data[:, 0, 0].tolist() == [1, 1, 1]


@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_files_with_no_preamble(implicit, little):
    dataset = slice_of(0, 258)
    del dataset.file_meta
    dataset.PixelData = np.full(12, 258, "<i2" if little else ">i2").tobytes()
    dataset.save_as("bare", implicit_vr=implicit, little_endian=little)
    assert dl.read(".").data.max() == 258
