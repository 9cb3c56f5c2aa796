"""Time, and axes that the caller names."""

import dataclasses
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile

import delineo as dl
from tests.io.test_round_trips import OBLIQUE, TURNED_PLANE, VOLUME_FORMATS, again, ramp

SERIES = ramp((5, 3, 10, 11))


@pytest.mark.parametrize(("dtype", "interval"), [("u1", 0.3), ("i2", 0.3), ("i8", 2), ("u2", None)])
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("geometry", [OBLIQUE, TURNED_PLANE])
@pytest.mark.parametrize("name", VOLUME_FORMATS[1:])
def test_a_series_survives(name, geometry, channels, dtype, interval):
    image = dl.Image(
        ramp((5, *channels, *(4, 6, 7)[-geometry.ndim :]), dtype),
        time_axis=0,
        channel_axis=1 if channels else None,
        geometry=dataclasses.replace(geometry, interval=interval),
    )
    back = again(name, image)
    assert (back.time_axis, back.geometry.interval) == (0, interval)
    for ours, given in zip(back.frames, image.frames, strict=True):
        np.testing.assert_array_equal(ours.channels, given.channels)
    np.testing.assert_allclose(back.geometry.steps, geometry.steps, atol=1e-6)
    np.testing.assert_allclose(back.geometry.origin, geometry.origin)


@pytest.mark.parametrize("interval", [0.5, None])
@pytest.mark.parametrize("name", ["a.nii.gz", "a.mha", "a.nrrd"])
def test_simpleitk_opens_our_series_of_labels(name, interval):
    geometry = dataclasses.replace(OBLIQUE, interval=interval)
    dl.write(name, dl.Segmentation(SERIES, geometry, ""))
    theirs = sitk.ReadImage(name)
    pixels = sitk.GetArrayFromImage(theirs)
    np.testing.assert_array_equal(np.moveaxis(pixels, -1, 0) if "nrrd" in name else pixels, SERIES)
    point = theirs.TransformIndexToPhysicalPoint((3, 2, 1, 0)[: theirs.GetDimension()])
    np.testing.assert_allclose(point[:3], geometry.to_world([1, 2, 3]), atol=1e-4)
    assert dl.read(name, labels=True).time_axis == 0


@pytest.mark.parametrize("name", ["a.nii.gz", "a.mha", "a.nrrd"])
def test_a_series_from_simpleitk(name):
    theirs = sitk.GetImageFromArray(SERIES, isVector=False)
    theirs.SetSpacing((1, 2, 3, 4))
    theirs.SetOrigin((5, 6, 7, 0))
    sitk.WriteImage(theirs, name)
    image = dl.read(name)
    assert (image.time_axis, image.geometry.interval) == (0, 4)
    assert image.to_world([1, 1, 1]).tolist() == [6, 8, 10]
    np.testing.assert_array_equal(dl.read(name, frame=3).data, SERIES[3])


@pytest.mark.parametrize(("unit", "interval"), [("msec", 0.04), ("hz", None), ("unknown", None)])
def test_the_fourth_axis_of_nifti_is_time_unless_its_unit_is_another(unit, interval):
    file = nibabel.Nifti1Image(SERIES.T, np.diag([1, 2, 3, 1]))
    file.header.set_xyzt_units("mm", unit)
    file.header["pixdim"][4] = 40
    nibabel.save(file, "a.nii")
    image = dl.read("a.nii")
    assert image.geometry.interval == interval
    assert (image.time_axis, image.channel_axis) == ((0, None) if unit != "hz" else (None, 0))
    for axes in ("TZYX", "czyx"):
        other = dl.read("a.nii", axes=axes)
        assert (other.time_axis == 0) == (axes == "TZYX")
        np.testing.assert_array_equal(other.to_world([1, 2, 3]), image.to_world([1, 2, 3]))


@pytest.mark.parametrize(("kind", "time_axis"), [("time", 0), ("list", None)])
def test_nrrd_kinds(kind, time_axis):
    header = {
        "kinds": [kind, "domain", "domain", "domain"],
        "spacings": [20, 1, 2, 3],
        "units": ["ms", "mm", "mm", "mm"],
    }
    nrrd.write("a.nrrd", np.moveaxis(SERIES, 0, -1), header, index_order="C")
    image = dl.read("a.nrrd")
    assert (image.time_axis, image.spacing, image.unit) == (time_axis, (3, 2, 1), "mm")
    assert image.geometry.interval == (0.02 if kind == "time" else None)
    np.testing.assert_array_equal(image.data if kind == "time" else image.channels, SERIES)


def test_imagej_frames_that_are_slices():
    metadata = {"axes": "TYX", "spacing": 3, "unit": "um", "finterval": 2, "tunit": "min"}
    tifffile.imwrite("a.tif", ramp(), imagej=True, resolution=(4, 2), metadata=metadata)
    image = dl.read("a.tif")
    assert (image.time_axis, image.spacing, image.geometry.interval) == (0, (0.5, 0.25), 120)
    image = dl.read("a.tif", axes="ZYX")
    assert (image.time_axis, image.spacing, image.geometry.interval) == (None, (3, 0.5, 0.25), None)


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
def test_other_programs_see_the_time_axis_of_our_tiff(name):
    geometry = dataclasses.replace(OBLIQUE, interval=0.5)
    dl.write(name, dl.Image(SERIES, time_axis=0, geometry=geometry))
    with tifffile.TiffFile(name) as file:
        assert file.series[0].axes == "TZYX"
        assert 'TimeIncrement="0.5"' in (file.ome_metadata or "") or (
            file.imagej_metadata["finterval"] == 0.5
        )


def test_ome_whose_channels_come_before_time():
    metadata = {"axes": "CTYX", "TimeIncrement": 50, "TimeIncrementUnit": "ms"}
    tifffile.imwrite("a.ome.tif", SERIES, photometric="minisblack", metadata=metadata)
    image = dl.read("a.ome.tif")
    assert (image.time_axis, image.channel_axis, image.geometry.interval) == (0, 1, 0.05)
    np.testing.assert_array_equal(image.data, SERIES.swapaxes(0, 1))


@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.h5", "a.nrrd"])
def test_axes_in_any_order(name):
    dl.write(name, ramp())
    np.testing.assert_array_equal(dl.read(name, axes="xyz").data, ramp().T)
    image = dl.read(name, axes="YXT")
    assert image.time_axis == 0
    np.testing.assert_array_equal(image.data, np.moveaxis(ramp(), -1, 0))


def test_swapped_axes_keep_their_voxels_in_place():
    dl.write("a.nrrd", dl.Image(ramp(), geometry=OBLIQUE))
    swapped = dl.read("a.nrrd", axes="YXZ")
    assert swapped.data[3, 1, 2] == ramp()[1, 2, 3]
    np.testing.assert_allclose(swapped.to_world([3, 1, 2]), OBLIQUE.to_world([1, 2, 3]))


def test_npy_series():
    dl.write("a.npy", dl.Image(SERIES, time_axis=0))
    np.testing.assert_array_equal(dl.read("a.npy", axes="TZYX", frame=4).data, SERIES[4])
    image = again("b.npy", dl.Image(ramp((5, 2, 3, 6, 7)), time_axis=0, channel_axis=1))
    assert (image.time_axis, image.channel_axis) == (0, 1)


@pytest.mark.parametrize("mode", ["L", "RGB", "P"])
def test_a_folder_of_frames(mode):
    Path("film").mkdir()
    for index, plane in enumerate(ramp()):
        PIL.Image.fromarray(plane).convert(mode).save(f"film/t{index}.png")
    image = dl.read("film", axes="TYX", labels=True)
    assert image.time_axis == 0
    np.testing.assert_array_equal(image.data, ramp())
    np.testing.assert_array_equal(dl.read("film", axes="TYX", labels=True, frame=1).data, ramp()[1])


@pytest.mark.parametrize("suffix", ["tif", "nii.gz"])
def test_a_folder_of_volumes(suffix):
    for index, volume in enumerate(SERIES):
        dl.write(f"film/t{index + 8}.{suffix}", dl.Image(volume, geometry=OBLIQUE))
    with pytest.raises(dl.InputError, match="TZYX"):
        dl.read("film")
    image = dl.read("film", axes="TZYX")
    np.testing.assert_array_equal(image.data, SERIES)
    np.testing.assert_allclose(image.geometry.steps, OBLIQUE.steps, atol=1e-6)
    dl.write(f"film/t9.{suffix}", dl.Image(SERIES[1], geometry=OBLIQUE, origin=(0, 0, 0)))
    with pytest.raises(dl.InputError, match=r"t9.* is not on the grid"):
        dl.read("film", axes="TZYX")
