import nibabel
import numpy as np
import pytest
import rasterio
from rasterio import Affine

import delineo as dl
from tests.io.test_round_trips import ramp

NORTH_UP = Affine(0.1, 0, 404211.9, 0, -0.2, 3285142.9)
CUSTOM = "+proj=laea +lat_0=52.1 +lon_0=10.3 +ellps=GRS80 +units=ft"


def save(name, bands, transform=NORTH_UP, crs="EPSG:32617", raster="Area", **options):
    count, height, width = bands.shape
    with rasterio.open(
        name, "w", "GTiff", width, height, count, crs, transform, bands.dtype, **options
    ) as file:
        file.update_tags(AREA_OR_POINT=raster)
        file.write(bands)


def assert_in_the_same_place(first, second):
    with rasterio.open(first) as one, rasterio.open(second) as other:
        assert (one.crs, one.shape) == (other.crs, other.shape)
        np.testing.assert_allclose(other.transform, one.transform, 1e-13)


def test_a_real_tile_and_its_mask(data):
    path = data / "formats/tiff/OSBS_029_geo.tif"
    image = dl.read(path)
    with rasterio.open(path) as file:
        np.testing.assert_array_equal(image.channels, file.read())
        np.testing.assert_allclose(image.to_world([10, 20]), file.xy(10, 20), 1e-13)
    result = dl.segment(image, classes=2)
    dl.write("mask.tif", result, names={1: "shade"})
    assert_in_the_same_place(path, "mask.tif")
    with rasterio.open("mask.tif") as file:
        np.testing.assert_array_equal(file.read(), [result.labels])
    assert dl.read("mask.tif").metadata["names"] == {1: "shade"}


@pytest.mark.parametrize("raster", ["Area", "Point"])
@pytest.mark.parametrize(
    ("transform", "crs", "unit"),
    [
        (NORTH_UP, "EPSG:32617", "m"),
        (NORTH_UP @ Affine.rotation(30), "EPSG:2263", "us_survey_foot"),
        (NORTH_UP @ Affine.scale(1, -1), CUSTOM, "foot"),
        (Affine(1e-5, 0, -81.9, 0, -1e-5, 29.7), "EPSG:4326", "degree"),
    ],
)
def test_place_and_coordinate_system_survive(transform, crs, unit, raster):
    save("a.tif", ramp()[:1], transform, crs, raster)
    image = dl.read("a.tif")
    assert image.unit == unit
    np.testing.assert_allclose(image.to_world([2, 7]), transform @ (7.5, 2.5), 1e-13)
    dl.write("b.tif", dl.Segmentation(ramp()[0], image.geometry, ""))
    assert_in_the_same_place("a.tif", "b.tif")


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize(("count", "dtype"), [(3, "u1"), (3, "i2"), (7, "f4")])
def test_bands_are_channels(count, dtype, interleave):
    bands = ramp((count, 40, 40), dtype)
    save("a.tif", bands, interleave=interleave, compress="deflate")
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open("a.tif", "r+") as file:
        file.write_mask(True)
        file.build_overviews([2])
    image = dl.read("a.tif")
    np.testing.assert_array_equal(image.channels, bands)
    dl.write("b.tif", image)
    with rasterio.open("b.tif") as file:
        np.testing.assert_array_equal(file.read(), bands)


@pytest.mark.parametrize(
    ("dtype", "no_data"), [("f4", -9999), ("f4", float(np.finfo("f4").min)), ("i2", -32768)]
)
def test_no_data(dtype, no_data):
    save("a.tif", np.array([[[no_data, 1, 1, 9, 9]]], dtype), nodata=no_data)
    image = dl.read("a.tif")
    assert image.metadata["no_data"] == no_data
    assert dl.read("a.tif", labels=True).data.tolist() == [[0, 1, 1, 9, 9]]
    if dtype == "f4":
        with pytest.warns(dl.DelineoWarning, match="left out"):
            assert dl.segment(image, [[0, 1, 0, 0, 2]]).labels.tolist() == [[0, 1, 1, 2, 2]]
    dl.write("b.tif", image)
    with rasterio.open("b.tif") as file:
        assert file.read_masks(1).tolist() == [[0, 255, 255, 255, 255]]


def test_control_points_reach_the_mask():
    corners = [(0, 0, 5, 50), (0, 11, 6, 50.5), (10, 0, 5.2, 49)]
    points = [rasterio.control.GroundControlPoint(*corner) for corner in corners]
    save("a.tif", ramp()[:1], None, "EPSG:4326", gcps=points)
    dl.write("b.tif", dl.Segmentation(ramp()[0], dl.read("a.tif").geometry, ""))
    with rasterio.open("b.tif") as file:
        assert [(p.row, p.col, p.x, p.y) for p in file.gcps[0]] == corners


def test_a_folder_of_dates():
    for index, band in enumerate(ramp()):
        save(f"{index}.tif", band[np.newaxis])
    dl.write("out/all.tif", dl.read(".", axes="TYX"))
    assert_in_the_same_place("0.tif", "out/all.tif")
    np.testing.assert_array_equal(dl.read("out/all.tif", frame=2).data, ramp()[2])


def test_nifti_keeps_the_digits_of_map_coordinates():
    save("a.tif", ramp()[:1])
    with pytest.warns(dl.DelineoWarning, match="NIfTI-2"):
        dl.write("a.nii", dl.read("a.tif"))
    np.testing.assert_allclose(-nibabel.load("a.nii").affine[:2, 3], NORTH_UP @ (0.5, 0.5), 1e-12)


@pytest.mark.parametrize("kind", ["mask", "alpha", "no-data"])
def test_an_empty_collar_is_left_out_also_after_converting(kind):
    bands = np.full((3 + (kind == "alpha"), 20, 30), 50, np.uint8)
    bands[:3, 5:10, 15:20], bands[:, :, :8] = 200, 0
    options = {"mask": {}, "alpha": {"alpha": "YES"}, "no-data": {"nodata": 0}}[kind]
    place = {"crs": "EPSG:32617", "transform": rasterio.Affine(2, 0, 4e5, 0, -2, 3e6)}
    with rasterio.open(
        "a.tif",
        "w",
        "GTiff",
        30,
        20,
        len(bands),
        dtype="uint8",
        photometric="RGB",
        **place,
        **options,
    ) as file:
        file.write(bands)
        if kind == "mask":
            file.write_mask(bands[0] > 0)
    copies = ["b.tif", "b.nrrd"][: 1 + (kind == "no-data")]
    for name in copies:
        dl.write(name, dl.read("a.tif"))
    for name in ["a.tif", *copies]:
        labels = dl.segment(dl.read(name), method="k-means", classes=2).labels
        np.testing.assert_array_equal(labels, np.digitize(bands[0], (1, 100)))
    with rasterio.open("b.tif") as file:
        np.testing.assert_array_equal(file.dataset_mask() > 0, bands[0] > 0)
