import csv
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage.measure import euler_number, regionprops

import delineo as dl
from benchmarks.grains import ball, packed_spheres
from tests.io.test_round_trips import OBLIQUE
from tests.layouts import LAYOUTS

small_labels = arrays(np.uint8, array_shapes(min_dims=2, max_dims=3, min_side=2, max_side=6),
                      elements=st.integers(0, 3))  # fmt: skip


@pytest.mark.parametrize(
    "spacing", [(1, 1, 1), (2, 1, 1), (3, 1, 1), (0.5, 1, 1.5), (1, 1), (1, 2)]
)
def test_a_balls_size_and_surface(spacing):
    radius, ndim = 20, len(spacing)
    (row,) = dl.measure(ball(radius, spacing), spacing=spacing).rows()
    volume, area = (
        row[name] for name in (("area", "perimeter"), ("volume", "surface_area"))[ndim - 2]
    )
    assert volume == pytest.approx(np.pi * radius**2 * (4 / 3 * radius) ** (ndim - 2), rel=0.005)
    assert area == pytest.approx(2 * np.pi * radius * (2 * radius) ** (ndim - 2), rel=0.01)
    assert row["sphericity"] == pytest.approx(1, abs=0.01)
    assert [row[n] for n in ("equivalent_diameter", "axis_major", "axis_minor")] == pytest.approx(
        [2 * radius] * 3, rel=0.01
    )


def test_small_balls_are_not_too_round():
    rows = [dl.measure(ball(2.5, (1, 1, 1), rng)) for rng in range(40)]
    assert np.mean([row["surface_area"] for row in rows]) == pytest.approx(25 * np.pi, rel=0.015)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 1)])
def test_an_ellipsoid_on_a_sheared_grid(spacing):
    steps = np.array([[0, 0.3, 1], [0, 1, 0], [1, 0, 0]]) * np.reshape(spacing, (3, 1))
    geometry = dl.Geometry(steps, (5, -40, 7), "mm")
    shape = (70 // spacing[0], 90, 80)
    centre = geometry.to_world(np.divide(shape, 2))
    points = geometry.to_world(np.moveaxis(np.indices(shape), 0, -1)) - centre
    axis, long, short = np.array([2, 1, 2]) / 3, 30, 15
    along = points @ axis
    inside = (along / long) ** 2 + ((points**2).sum(axis=-1) - along**2) / short**2 < 1
    (row,) = dl.measure(dl.Image(inside, geometry=geometry)).rows()
    e = np.sqrt(1 - (short / long) ** 2)
    area = 2 * np.pi * short**2 * (1 + long / (short * e) * np.arcsin(e))
    assert row["surface_area"] == pytest.approx(area, rel=0.01)
    assert row["volume_ml"] == pytest.approx(4 / 3 * np.pi * long * short**2 / 1000, rel=0.005)
    assert [row[f"centroid_{n}"] for n in "xyz"] == pytest.approx(centre, abs=0.05)
    assert [row[f"direction_{n}"] for n in "xyz"] == pytest.approx(axis, abs=0.01)
    assert [row["axis_major"], row["axis_middle"]] == pytest.approx([60, 30], rel=0.01)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (4, 1, 1)])
@pytest.mark.parametrize("axis", range(3))
def test_a_flat_face_along_the_grid_is_within_the_stated_error(spacing, axis):
    labels = 1 + (np.indices((40, 40, 40))[axis] < 20)
    found = dl.measure(labels, spacing=spacing)["specific_surface"] * 40 * spacing[axis]
    assert found == pytest.approx([0.96, 0.96], abs=0.04)


@settings(max_examples=60)
@given(small_labels)
def test_against_brute_force(labels):
    image = np.random.default_rng(0).normal(size=labels.shape)
    rows = dl.measure(labels, image).rows()
    assert [row["label"] for row in rows] == np.setdiff1d(labels, 0).tolist()
    for row in rows:
        own = labels == row["label"]
        values, places = image[own], np.argwhere(own)
        assert row["pixels"] == own.sum()
        assert row["euler_number"] == euler_number(own, 1)
        assert row["contacts"] == len(set(labels[ndimage.binary_dilation(own) & ~own]) - {0})
        assert row["touches_border"] == ((places == 0) | (places + 1 == own.shape)).any()
        assert [row[f"intensity_{n}"] for n in ("mean", "std", "min", "max")] == pytest.approx(
            [values.mean(), values.std(), values.min(), values.max()]
        )
        parts = ndimage.label(own)[0]
        for axis, name in enumerate("zyx"[-own.ndim :]):
            spanning = np.intersect1d(parts.take(0, axis), parts.take(-1, axis))
            assert row[f"percolation_{name}"] == pytest.approx(np.isin(parts, spanning)[own].mean())
            assert row[f"centroid_{name}"] == pytest.approx(places[:, axis].mean())


def test_against_peers_across_chunks_and_threads():
    labels = packed_spheres((40, 170, 170), (7, 11), (2, 1, 1))
    image = 1e9 + np.random.default_rng(0).normal(size=labels.shape)
    with dl.threads(1):
        alone = dl.measure(labels, image, spacing=(2, 1, 1))
    table = dl.measure(labels, image, spacing=(2, 1, 1))
    assert table.rows() == alone.rows()
    theirs = regionprops(labels, image, spacing=(2, 1, 1))
    for ours, name in {
        "volume": "area",
        "axis_major": "axis_major_length",
        "axis_minor": "axis_minor_length",
        "intensity_std": "intensity_std",
    }.items():
        np.testing.assert_allclose(table[ours], [each[name] for each in theirs], 1e-6)


def test_centroids_are_where_itk_has_them():
    labels = dl.Image(packed_spheres((20, 30, 40), (3, 5)), geometry=OBLIQUE)
    dl.write("a.nrrd", labels)
    shapes, table = sitk.LabelShapeStatisticsImageFilter(), dl.measure(labels)
    shapes.Execute(sitk.ReadImage("a.nrrd"))
    theirs = [shapes.GetCentroid(label) for label in table["label"].tolist()]
    np.testing.assert_allclose(np.transpose([table[f"centroid_{n}"] for n in "xyz"]), theirs)


def test_contact_area_of_two_halves():
    halves = ball(20, (1, 1, 1)).astype(int)
    halves *= 1 + (3 * len(halves) < np.indices(halves.shape).T @ (3, 2, 1))
    assert dl.measure(halves)["contact_area"] == pytest.approx([400 * np.pi] * 2, rel=0.04)


def test_the_pore_space_of_a_packing():
    grains = np.pad(np.tile(ball(12, (1, 1, 1)), (3, 3, 3)), 1)
    solid, pores = dl.measure(grains).overall.rows()
    assert (solid["phase"], pores["fraction"]) == ("labelled", pytest.approx(1 - grains.mean()))
    assert (solid["percolation_z"], pores["percolation_z"]) == (0, 1)
    assert pores["specific_surface"] == pytest.approx(27 * 576 * np.pi / grains.size, rel=0.03)


def test_a_masked_result_and_its_file_agree():
    image = np.zeros((12, 20, 20))
    image[:, 8:12, 8:12] = 1
    core = np.broadcast_to(np.hypot(*np.indices((20, 20)) - 9.5) < 8, image.shape)
    result = dl.segment(image, method="k-means", classes=2, mask=core)
    for table in (dl.measure(result), dl.measure(result.labels, mask=core)):
        assert table["fraction"].tolist() == pytest.approx(list(result.fractions.values()))
        assert table["specific_surface"][0] == pytest.approx(table["specific_surface"][1])
        assert table["percolation_x"].tolist() == [1, 0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_huge_ids(layout):
    ids, image = np.array([[0, 3, 300], [70000, 2**32 + 1, 3]]), np.arange(6.0).reshape(2, 3)
    table = dl.measure(layout(ids), layout(image))
    assert table["label"].tolist() == [3, 300, 70000, 2**32 + 1]
    assert table["intensity_max"].tolist() == [5, 2, 3, 4]


def test_a_single_slice_is_measured_in_its_plane():
    disc = ball(9, (1, 2))
    flat = dl.measure(disc, spacing=(1, 2))
    deep = dl.measure(disc[:, np.newaxis], spacing=(1, 7, 2))
    for name in ("area", "perimeter", "axis_major", "euler_number"):
        assert deep[name] == pytest.approx(flat[name])
    assert deep["volume"] is deep["area"]
    assert deep["centroid_z"] == pytest.approx(flat["centroid_y"])


def test_missing_values_channels_and_no_labels():
    image = dl.Image([[[1, np.nan, np.nan]], [[4, 6, 8]]], channel_axis=0)
    first, second = dl.measure([[1, 1, 2]], image).rows()
    assert (first["intensity_mean_0"], first["intensity_mean_1"]) == (1, 5)
    assert (second["intensity_mean_0"], second["intensity_min_0"]) == (None, None)
    empty = dl.measure(np.zeros((3, 4, 5), int), np.ones((3, 4, 5)))
    assert (empty.length, empty.overall["fraction"].tolist()) == (0, [1])


def test_geometry_comes_from_whichever_has_it():
    scan = dl.Image(np.arange(60.0).reshape(3, 4, 5), spacing=2, unit="mm", origin=(1, 2, 3))
    assert dl.measure(np.ones((3, 4, 5), int), scan)["volume"].tolist() == [480]
    result = dl.segment(scan, method="threshold", low=30, spacing=3)
    assert dl.measure(result, scan)["volume"].tolist() == [30 * 27]
    crop = dl.Image(np.ones((1, 2, 2), int), spacing=2, unit="mm", origin=(3, 4, 5))
    assert dl.measure(crop, scan)["intensity_min"].tolist() == [scan.data[1, 1, 1]]
    with pytest.raises(dl.InputError, match="reaches beyond"):
        dl.measure(dl.Image(crop, spacing=2, unit="mm", origin=(9, 4, 5)), scan)


@pytest.mark.parametrize("function", [dl.measure, dl.score])
@pytest.mark.parametrize(
    "origins", [(None, None), (None, (5, 6, 7)), ((0, 0, 0), None), ((1, 1, 1),) * 2]
)
@pytest.mark.parametrize(("spacing", "unit"), [(3, "um"), (2, "mm")])
def test_files_that_disagree_on_the_voxel_size_are_refused(function, origins, spacing, unit):
    ids = np.ones((4, 5, 6), int)
    first = dl.Image(ids, spacing=2, unit="um", origin=origins[0])
    second = dl.Image(ids, spacing=spacing, unit=unit, origin=origins[1])
    with pytest.raises(dl.InputError, match="spacing"):
        function(first, second)
    assert function(first, second, spacing=2, unit="nm").unit == "nm"


def test_the_interval_moves_the_whole_outline():
    distance = np.hypot(*np.indices((90, 90)) - 44.5)
    inside = np.clip((40 - distance) / 20, 0, 1)  # 95% at the radius 21, and 5% at 39
    for labels, maps in (
        (inside > 0.5, inside),
        (np.where(inside > 0.5, 4, 9), [inside, 1 - inside]),
    ):
        row = dl.measure(labels, probabilities=maps).rows()[0]
        found = [row[name] for name in ("area_low", "area", "area_high")]
        assert found == pytest.approx(np.pi * np.square([21, 30, 39]), rel=0.01)


def test_a_result_brings_its_probabilities():
    result = dl.segment(np.zeros((1, 41)), [[3, *[0] * 39, 7]], method="random-walker")
    table = dl.measure(result)
    assert table["volume_low"] == pytest.approx([3, 3], abs=1)
    assert table["volume_high"] == pytest.approx([38, 38], abs=1)


def test_regions_on_every_frame():
    film = dl.Image(np.arange(3)[:, None, None] * np.ones((3, 2, 2)), time_axis=0)
    table = dl.measure([[1, 1], [0, 2]], film)
    assert table["frame"].tolist() == table["intensity_mean"].tolist() == [0, 0, 1, 1, 2, 2]
    assert pickle.loads(pickle.dumps(table)).overall.rows() == table.overall.rows()


def test_overlapping_segments_are_each_whole(data):
    path = data / "formats/nrrd/SegmentationOverlapping.seg.nrrd"
    table = dl.measure(dl.read(path), dl.read(path.with_name("CTChest4.nrrd")))
    for row in table.rows():
        assert row["pixels"] == np.count_nonzero(dl.read(path, segments=[row["name"]]).data)
    assert table["sphericity"][-1] > 0.99


def test_names_stay_text_in_a_spreadsheet():
    names = [
        "=1+1",
        "-x",
        "@a",
        "007",
        "1/2",
        "1e5",
        "Mar 3",
        "TRUE",
        'a,"b"\nc',
        "3rd ventricle",
        "é",
    ]
    labels = dl.Image([range(1, 12)], metadata={"names": dict(enumerate(names, 1))})
    for path in ("a.csv", "a.json"):
        dl.write(path, dl.measure(labels))
    assert Path("a.csv").read_bytes().startswith(b"\xef\xbb\xbflabel,name,area")
    with Path("a.csv").open(encoding="utf-8-sig", newline="") as file:
        saved = [row["name"] for row in csv.DictReader(file)]
    assert saved == [f"'{name}" for name in names[:8]] + names[8:]
    assert [row["name"] for row in json.loads(Path("a.json").read_text())["labels"]] == names


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (([[0.5, 1]],), {}, "whole numbers"),
        (([[-1, 1]],), {}, "holds -1"),
        (([[0, 1]], [[1, 2, 3]]), {}, "shape"),
        (([[0, 1]],), {"spacing": 0}, "spacing"),
        (([[5, 6, 7]],), {"probabilities": np.full((2, 1, 3), 0.5)}, "2 classes"),
    ],
)
def test_bad_input(arguments, options, cause):
    with pytest.raises(dl.InputError, match=cause):
        dl.measure(*arguments, **options)
