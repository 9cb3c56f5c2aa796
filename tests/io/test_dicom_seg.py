"""DICOM SEG, in and out, against highdicom and SimpleITK."""

import shutil
import sys
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.sr.coding import Code

import delineo as dl
from delineo.core.labels import LAYERS, labels_on
from tests.io.dicoms import AXIAL, BUNDLED, OBLIQUE, enhanced, item, save, slice_of

pytestmark = pytest.mark.filterwarnings("ignore:the slices are unevenly spaced")

SHAPE = (5, 7)  # so that a frame of single bits ends inside a byte
TILTED = [1, 0, 0, 0, 0.8, -0.6]
EVEN, UNEVEN = (0, 2, 4, 6, 8, 10), (0, 1.3, 2.6, 5.9, 9.2, 12.5)
STUDY = {
    **dict.fromkeys(("PatientBirthDate", "PatientSex", "AccessionNumber")),
    **dict.fromkeys(("StudyID", "StudyDate", "StudyTime")),
    "SpecificCharacterSet": "ISO_IR 100",
    "PatientID": "7",
    "PatientName": "Müller^Jörg",
    "OtherPatientIDsSequence": [item(PatientID="Köln")],
    "StudyInstanceUID": "1.2",
    "FrameOfReferenceUID": "1.7",
}


def save_scan(heights=EVEN, orientation=AXIAL, details=STUDY, is_enhanced=False):
    pixels = np.zeros((len(heights), *SHAPE), np.int16)
    if is_enhanced:
        slices = [enhanced(pixels, [[10, 20, z] for z in heights], orientation, **details)]
    else:
        details = {"ImageOrientationPatient": orientation, "pixels": pixels[0], **details}
        slices = [slice_of(z, 0, number, **details) for number, z in enumerate(heights)]
    return [pydicom.dcmread(save(dataset)) for dataset in slices]


def blobs(depth, ids=(1, 2, 300)):
    """Empty on the first slice, and on one in the middle."""
    labels = np.random.default_rng(0).choice([0, *ids], (depth, *SHAPE)).astype(np.uint16)
    labels[[0, 3]] = 0
    return labels


def foreign_seg(sources, pixels, kind, numbers=(1, 2), **options):
    tissue = Code("85756007", "SCT", "Tissue")
    segments = [
        highdicom.seg.SegmentDescription(number, f"Part {number}", tissue, tissue, "MANUAL")
        for number in numbers
    ]
    segments[0].RecommendedDisplayCIELabValue = [
        *highdicom.color.CIELabColor.from_rgb(200, 30, 90).value
    ]
    identity = uid.generate_uid(), 2, uid.generate_uid(), 1, "Maker", "Model", "1", "1"
    return highdicom.seg.Segmentation(sources, pixels, kind, segments, *identity, **options)


def read_over_scan(path="seg.dcm"):
    return labels_on(dl.read("series"), "seg", dl.read(path))


@pytest.mark.parametrize("orientation", [AXIAL, OBLIQUE, TILTED])
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_foreign_seg_lies_over_its_scan(kind, orientation):
    numbers = (5, 300) if kind == "LABELMAP" else (1, 2)
    pixels = labels = blobs(6, numbers)
    if kind == "FRACTIONAL":
        pixels = np.stack([np.where(labels == number, 0.55, 0.45) for number in numbers], -1)
    sources = save_scan(EVEN, orientation)
    foreign_seg(sources[::-1], pixels[::-1], kind, numbers).save_as("seg.dcm")
    np.testing.assert_array_equal(read_over_scan(), labels)
    metadata = dl.read("seg.dcm").metadata
    assert metadata["names"] == {number: f"Part {number}" for number in numbers}
    assert metadata["colours"] == {numbers[0]: (200, 30, 90)}


def test_a_label_map_takes_its_colours_from_its_palette():
    palette = np.array([[0, 0, 0], [9, 200, 7], [255, 0, 30]], np.uint8)
    table = highdicom.PaletteColorLUTTransformation.from_combined_lut(palette)
    seg = foreign_seg(save_scan(), blobs(6, (1, 2)), "LABELMAP")
    seg.update(table)
    seg.PhotometricInterpretation = "PALETTE COLOR"
    del seg.SegmentSequence[1].RecommendedDisplayCIELabValue
    seg.save_as("seg.dcm")
    np.testing.assert_array_equal(read_over_scan(), blobs(6, (1, 2)))
    assert dl.read("seg.dcm").metadata["colours"] == {1: (9, 200, 7), 2: (255, 0, 30)}


def test_a_seg_that_gives_no_spacing():
    seg = foreign_seg(save_scan(), blobs(6, (1, 2)), "BINARY")
    del seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices
    seg.save_as("seg.dcm")
    np.testing.assert_array_equal(read_over_scan(), blobs(6, (1, 2)))


def test_a_foreign_seg_on_uneven_slices_takes_the_grid_of_the_scan_beside_it():
    labels = blobs(6, (1, 2))
    foreign_seg(save_scan(UNEVEN), labels, "BINARY").save_as("seg.dcm")
    with pytest.raises(dl.InputError, match="folder of its series"):
        dl.read("seg.dcm")
    over = read_over_scan(shutil.move("seg.dcm", "series"))
    heights = np.linspace(0, UNEVEN[-1], len(over))
    nearest = np.abs(np.subtract.outer(heights, UNEVEN)).argmin(axis=1)
    np.testing.assert_array_equal(over, labels[nearest])


def test_overlapping_segments_take_the_fewest_layers():
    masks = np.zeros((6, *SHAPE, 4), bool)
    for segment, column in enumerate((0, 3, 1, 2)):  # a chain, which taken in order needs three
        masks[1:3, :, column : column + 2, segment] = True
    foreign_seg(save_scan(), masks, "BINARY", (1, 2, 3, 4)).save_as("seg.dcm")
    image = dl.read("seg.dcm")
    assert (image.shape[0], image.channel_axis, image.metadata[LAYERS]) == (2, 0, True)
    dl.write("again.dcm", image, source="series")
    again = highdicom.seg.segread("again.dcm")
    assert again.SegmentsOverlap == "YES"
    np.testing.assert_array_equal(again.get_volume().array[::-1], masks[1:3])


def test_a_real_seg_reads_as_in_itk(data):
    path = data / "formats/dicom_single/liver.dcm"
    image, truth = dl.read(path), sitk.ReadImage(path)
    np.testing.assert_array_equal(image.data, sitk.GetArrayFromImage(truth) > 0)
    corner = truth.TransformIndexToPhysicalPoint((500, 400, 2))
    np.testing.assert_allclose(image.to_world([2, 400, 500]), corner)
    assert image.metadata["names"] == {1: "Liver"}


def assert_in_place(path, scan, labels):
    """Each pixel of each frame, as highdicom places it, has the label of the scan's voxel there."""
    seg, ids = highdicom.seg.segread(path), np.unique(labels)
    found = np.zeros_like(labels)
    for index, frame in enumerate(seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)):
        groups = seg.PerFrameFunctionalGroupsSequence[index]
        which = groups.get("SegmentIdentificationSequence")
        to_world = highdicom.spatial.PixelToReferenceTransformer.for_image(seg, index + 1)
        voxels = scan.to_index(to_world(np.argwhere(frame)[:, ::-1]))
        np.testing.assert_allclose(voxels, np.rint(voxels), atol=0.01)
        number = which[0].ReferencedSegmentNumber if which else frame[frame > 0]
        found[*np.rint(voxels).astype(int).T] = ids[number]
    np.testing.assert_array_equal(found, labels)
    return seg


@pytest.mark.parametrize(
    "source",
    [
        {"orientation": OBLIQUE},
        {"orientation": TILTED},
        {"heights": EVEN[::-1]},
        {"heights": EVEN[::-1], "orientation": OBLIQUE, "is_enhanced": True},
        {"heights": UNEVEN, "orientation": TILTED},
        {"details": {}},
    ],
    ids=["oblique", "tilted", "reversed", "enhanced", "uneven", "anonymised"],
)
@pytest.mark.filterwarnings("ignore:.*sheared grid")
def test_a_written_seg_lands_in_place(source):
    sources = {each.SOPInstanceUID: each for each in save_scan(**source)}
    scan = dl.read("series")
    labels = blobs(len(scan.data))
    dl.write("series/seg.dcm", dl.Segmentation(labels, scan.geometry, ""))
    seg = assert_in_place("series/seg.dcm", scan, labels)
    np.testing.assert_array_equal(read_over_scan("series/seg.dcm"), labels)
    assert {instance for *_, instance in seg.get_source_image_uids()} == sources.keys()
    for groups in seg.PerFrameFunctionalGroupsSequence:
        reference = groups.DerivationImageSequence[0].SourceImageSequence[0]
        image = sources[reference.ReferencedSOPInstanceUID]
        if number := reference.get("ReferencedFrameNumber"):
            image = image.PerFrameFunctionalGroupsSequence[number - 1].PlanePositionSequence[0]
        shift = (
            groups.PlanePositionSequence[0].ImagePositionPatient[2] - image.ImagePositionPatient[2]
        )
        assert (abs(shift) < 0.01) == (reference.SpatialLocationsPreserved == "YES")


def test_a_segmentation_of_a_real_series_opens_in_highdicom_and_itk(data):
    folder = data / "formats/dicom_mr_oblique"
    scan = dl.read(folder)
    labels = scan.data > scan.data.mean()
    dl.write("seg.dcm", dl.Image(labels, geometry=scan.geometry))
    paths = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    seg, truth = sitk.ReadImage("seg.dcm"), sitk.ReadImage(paths)
    over = sitk.Resample(seg, truth, interpolator=sitk.sitkNearestNeighbor)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(over) > 0, labels)
    instances = [pydicom.dcmread(path).SOPInstanceUID for path in paths]
    by_source = highdicom.seg.segread("seg.dcm").get_pixels_by_source_instance(instances)
    np.testing.assert_array_equal(by_source[..., 0], labels)


def test_a_seg_of_a_real_mosaic(data):
    scan = dl.read(data / "formats/dicom_single/siemens_mosaic.dcm")
    labels = np.digitize(scan.data, [300, 900]).astype(np.uint8)
    dl.write("seg.dcm", dl.Image(labels, geometry=scan.geometry))
    assert_in_place("seg.dcm", scan, labels)


def test_names_colours_and_the_patient_are_written():
    save_scan()
    names = {1: "Leber groß 肝臓", 300: "a\\b " + "é" * 70}
    result = dl.Segmentation(
        blobs(6), dl.read("series").geometry, "", names=names, colours={300: (255, 0, 7)}
    )
    dl.write("seg.dcm", result)
    seg, metadata = pydicom.dcmread("seg.dcm"), dl.read("seg.dcm").metadata
    assert (seg.PatientName, seg.SegmentSequence[0].SegmentLabel) == ("Müller^Jörg", names[1])
    assert seg.OtherPatientIDsSequence[0].PatientID == "Köln"
    assert (seg.StudyInstanceUID, seg.FrameOfReferenceUID) == ("1.2", "1.7")
    assert metadata["names"] == {**names, 2: "Label 2"}
    assert metadata["colours"] == {1: (86, 180, 233), 2: (230, 159, 0), 300: (255, 0, 7)}


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_scan_with_invalid_details():
    save_scan(details={"PatientSex": "U", "StudyDate": "00000000", "StudyInstanceUID": "anon"})
    dl.write("seg.dcm", blobs(6), source="series")
    np.testing.assert_array_equal(read_over_scan(), blobs(6))


@pytest.mark.parametrize("ids", ["none", "one slice", "many"])
def test_few_and_many_labels(ids):
    save_scan(range(12), TILTED)
    labels = np.zeros((12, *SHAPE), np.uint32)
    if ids == "one slice":
        labels[2, 1, :2] = 4, 9
    elif ids == "many":
        labels.flat = np.arange(labels.size) // 3 * 70_000
    with pytest.warns(dl.DelineoWarning, match="sheared grid"):
        dl.write("seg.dcm", labels, source="series")
    assert_in_place("seg.dcm", dl.read("series"), labels)
    np.testing.assert_array_equal(read_over_scan(), labels)


def test_a_mask_from_another_file_is_aligned_to_the_source():
    save_scan(orientation=OBLIQUE)
    save(slice_of(0, 0, SeriesInstanceUID="1.5"))
    dl.write("mask.nii", dl.Image(blobs(6), geometry=dl.read("series", series="1.2.3").geometry))
    turned = sitk.DICOMOrient(sitk.ReadImage("mask.nii"), "IRA")
    sitk.WriteImage(turned[1:5], "mask.nii")
    mask = dl.read("mask.nii")
    with pytest.raises(dl.InputError, match="name the DICOM series"):
        dl.write("seg.dcm", mask)
    with pytest.raises(dl.InputError, match="name one file"):
        dl.write("seg.dcm", mask, source="series")
    dl.write("seg.dcm", mask, source="series/0")
    labels = blobs(6)
    labels[5] = 0
    assert_in_place("seg.dcm", dl.read("series", series="1.2.3"), labels)


def test_a_seg_of_a_picture_with_no_position():
    scan = dl.read(BUNDLED / "image_dfl.dcm")
    labels = np.digitize(scan.data, [80, 200])
    dl.write("seg.dcm", dl.Image(labels, geometry=scan.geometry))
    np.testing.assert_array_equal(dl.read("seg.dcm").data, labels)
    np.testing.assert_array_equal(highdicom.seg.segread("seg.dcm").pixel_array[1], labels == 2)


def test_what_cannot_be_written_is_refused(monkeypatch):
    save_scan()
    scan = dl.read("series")
    mask = dl.Image(blobs(6), geometry=scan.geometry)
    noise = np.random.default_rng(0).integers(0, 999, scan.shape)
    for image in (scan, noise, noise / 7, -noise):
        with pytest.raises(dl.InputError, match=r"only labels.*nii"):
            dl.write("seg.dcm", image, source="series")
    with pytest.raises(dl.InputError, match="no time axis"):
        dl.write("seg.dcm", dl.Segmentation(np.stack([blobs(6)] * 2), scan.geometry, ""))
    Path("series/0").rename("0.dcm")
    with pytest.raises(dl.InputError, match="no segmentation"):
        dl.write("0.dcm", mask)
    with pytest.raises(dl.InputError, match="beyond the scan"):
        dl.write("seg.dcm", dl.Image(np.ones_like(mask), geometry=scan.geometry), source="series")
    with pytest.raises(dl.InputError, match="have moved"):
        dl.write("seg.dcm", mask)
    monkeypatch.setitem(sys.modules, "highdicom", None)
    with pytest.raises(dl.InputError, match=r"pip install 'delineo\[itk\]'"):
        dl.write("seg.dcm", mask)
    assert not Path("seg.dcm").exists()
