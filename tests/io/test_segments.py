"""Names, colours and layers of labels, and Slicer's files."""

from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import slicerio

import delineo as dl
from tests.io.test_round_trips import CORNERS, OBLIQUE, TURNED_PLANE, VOLUME_FORMATS, again, ramp

NAMES = {1: "Leber: größer\nals 肝", 2: " a=b, c:=d \\n <&> ", 300: "1.50"}
COLOURS = {1: (255, 0, 1), 2: (0, 0, 0), 300: (7, 128, 254)}
IDS = np.array([0, 1, 2, 300], np.uint16)[ramp() % 4]


def layered(*rows):
    metadata = {"layers": True, "names": {1: "a", 2: "b", 3: "c"}}
    return dl.Image(np.array(rows, np.uint8)[:, np.newaxis], channel_axis=0, metadata=metadata)


@pytest.mark.parametrize("name", ["Segmentation", "SegmentationOverlapping"])
def test_real_segments_are_those_that_slicerio_finds(data, name):
    path = data / f"formats/nrrd/{name}.seg.nrrd"
    dl.write("b.seg.nrrd", dl.read(path, labels=True))
    ours = dl.read(path)
    ids = {name: label for label, name in ours.metadata["names"].items()}
    for file in (path, "b.seg.nrrd"):
        theirs = slicerio.read_segmentation(str(file))
        layers = theirs["voxels"].reshape(-1, 128, 128, 34)
        assert len(ids) == len(theirs["segments"])
        np.testing.assert_allclose(
            ours.to_world([3, 2, 1]), (theirs["ijkToLPS"] @ [1, 2, 3, 1])[:3]
        )
        for segment in theirs["segments"]:
            label = ids[segment["name"]]
            inside = np.equal(layers[segment["layer"]].T, segment["labelValue"])
            assert np.array_equal((ours.channels == label).any(axis=0), inside)
            colour = np.divide(ours.metadata["colours"][label], 255)
            np.testing.assert_allclose(colour, segment["color"], atol=0.002)


@pytest.mark.parametrize("name", [*VOLUME_FORMATS, "a.seg.nrrd", "a.png"])
def test_names_and_colours_survive(name):
    ids = IDS[0] if name == "a.png" else IDS
    dl.write(name, dl.Segmentation(ids, dl.Image(ids).geometry, "", names=NAMES, colours=COLOURS))
    back = dl.read(name, labels=True)
    assert (back.metadata["names"], back.metadata["colours"]) == (NAMES, COLOURS)
    np.testing.assert_array_equal(dl.read(name, segments=["1.50", "1"]).data, ids * (ids != 2))


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.seg.nrrd", "a.mha"])
def test_simpleitk_opens_files_with_many_names(name):
    names = {label: f"{NAMES[1]} {label}" for label in range(1, 2000)}
    dl.write(name, IDS, names=names)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(name)), IDS)
    assert dl.read(name).metadata["names"] == names


@pytest.mark.parametrize("geometry", [OBLIQUE, TURNED_PLANE])
def test_slicerio_and_simpleitk_place_our_segments(geometry):
    ndim = geometry.ndim
    image = dl.Image(IDS if ndim == 3 else IDS[0], geometry=geometry)
    dl.write("a.seg.nrrd", image, names={300: "bone: left"})
    theirs = slicerio.read_segmentation("a.seg.nrrd")
    found = [(segment["labelValue"], segment["name"]) for segment in theirs["segments"]]
    assert found == [(1, "Label 1"), (2, "Label 2"), (300, "bone: left")]
    np.testing.assert_array_equal(theirs["voxels"].T.squeeze(), image.data)
    expected = image.to_world(CORNERS[:, -ndim:])
    world = nibabel.affines.apply_affine(theirs["ijkToLPS"], CORNERS[:, ::-1])
    np.testing.assert_allclose(world[:, :ndim], expected)
    to_world = sitk.ReadImage("a.seg.nrrd").TransformIndexToPhysicalPoint
    np.testing.assert_allclose(to_world((10, 0, 0))[:ndim], expected[3])
    np.testing.assert_allclose(dl.read("a.seg.nrrd").to_world(CORNERS[:, -ndim:]), expected)


def test_a_name_is_utf_8_with_the_standard_escapes():
    dl.write("a.seg.nrrd", IDS, names=NAMES)
    assert sitk.ReadImage("a.seg.nrrd").GetMetaData("Segment0_Name") == NAMES[1]


def write_old_style(layers, origin):
    header = {
        "space": "right-anterior-superior",
        "space directions": [[np.nan] * 3, [-1, 0, 0], [0, -1, 0], [0, 0, 2]],
        "space origin": origin,
        "kinds": ["list", "domain", "domain", "domain"],
        **{f"Segment{index}_Name": f"s{index}" for index in range(len(layers))},
    }
    nrrd.write("a.seg.nrrd", np.moveaxis(layers, 0, -1), header, index_order="C")


def test_cropped_strokes_with_a_layer_for_each_segment():
    write_old_style(np.array([[[[1, 0, 0, 0]]], [[[0, 0, 0, 1]]]], np.uint8), [-1, 0, 0])
    strokes = dl.read("a.seg.nrrd", labels=True)
    assert (strokes.channel_axis, strokes.metadata["names"]) == (0, {1: "s0", 2: "s1"})
    scan = dl.Image([[[0, 0, 0, 9, 9, 9]]], spacing=(2, 1, 1), origin=(0, 0, 0), unit="mm")
    assert dl.segment(scan, strokes).labels.ravel().tolist() == [1, 1, 1, 2, 2, 2]


def test_more_layers_than_a_byte_has_ids():
    write_old_style(np.eye(300, dtype=np.uint8).reshape(300, 1, 1, 300), [0, 0, 0])
    assert dl.read("a.seg.nrrd").data.sum(axis=0).ravel().tolist() == list(range(1, 301))


@pytest.mark.parametrize("name", [*VOLUME_FORMATS, "a.seg.nrrd"])
def test_overlapping_layers_survive_and_can_be_chosen(name):
    image = layered([1, 1, 0, 2], [0, 3, 3, 0])
    dl.write(name, image)
    back = dl.read(name, labels=True)
    assert (back.data.tolist(), back.channel_axis) == (image.data.tolist(), 0)
    with pytest.raises(dl.InputError, match=r"overlap, such as 'a' and 'c'.*segments="):
        dl.segment([[0, 0, 9, 9]], back)
    chosen = dl.read(name, segments=["c", 2])
    assert (chosen.data.tolist(), chosen.metadata["names"]) == ([[0, 3, 3, 2]], {2: "b", 3: "c"})
    assert dl.read(name, segments=["a", "c"]).data.tolist() == [[[1, 1, 0, 0]], [[0, 3, 3, 0]]]
    with pytest.raises(dl.InputError, match="no segment 'd': choose from 1 'a', 2 'b', 3 'c'"):
        dl.read(name, segments=["d"])


def test_segments_of_a_file_without_names():
    np.testing.assert_array_equal(again("a.npy", IDS).data, IDS)
    np.testing.assert_array_equal(dl.read("a.npy", segments=[300]).data, IDS * (IDS == 300))
    with pytest.raises(dl.InputError, match="choose from 1, 2, 300"):
        dl.read("a.npy", segments=[3])


@pytest.mark.parametrize(("name", "names"), [("a.mrc", {1: "a"}), ("a.nrrd", {"a": 1})])
def test_names_that_cannot_be_written(name, names):
    with pytest.raises(dl.InputError, match="names"):
        dl.write(name, IDS, names=names)
    assert not Path(name).exists()
