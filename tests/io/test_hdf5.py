import json

import h5py
import numpy as np
import pytest
import SimpleITK as sitk

import delineo as dl
from tests.io.test_round_trips import OBLIQUE, ramp


def test_the_only_image_is_picked_and_others_are_listed():
    with h5py.File("a.nxs", "w") as file:
        file["entry/volume"] = ramp(dtype=">u2")
        file["entry/volume"].attrs["element_size_um"] = [3, 2, 1]
        file["affine"], file["points"], file["title"] = np.eye(4), np.ones((50, 3)), "scan"
    image = dl.read("a.nxs")
    np.testing.assert_array_equal(image.data, ramp())
    assert (image.spacing, image.unit) == ((3, 2, 1), "um")
    with h5py.File("a.nxs", "a") as file:
        file["entry/dark"] = ramp()[0]
    assert dl.read("a.nxs", dataset="entry/dark").shape == (10, 11)
    for dataset in (None, "entry", "other"):
        with pytest.raises(dl.InputError, match=r"/entry/volume \(3, 10, 11\).*/entry/dark"):
            dl.read("a.nxs", dataset=dataset)


def test_a_real_file(data):
    with h5py.File(data / "sinogram/tooth.h5") as file:
        image = dl.read(file.filename, dataset="exchange/data")
        np.testing.assert_array_equal(image.data, file["exchange/data"])


def test_the_axes_of_ilastik():
    with h5py.File("a.h5", "w") as file:
        file["exported_data"] = ramp((1, 11, 10, 3, 2))
        tags = {"axes": [{"key": key, "resolution": 0} for key in "txyzc"]}
        file["exported_data"].attrs["axistags"] = json.dumps(tags)
    image = dl.read("a.h5")
    assert (image.time_axis, image.channel_axis) == (None, 3)
    np.testing.assert_array_equal(image.channels, ramp((11, 10, 3, 2)).T)


def test_others_see_our_spacing_and_may_change_it():
    dl.write("a.h5", dl.Image(ramp(), geometry=OBLIQUE))
    with h5py.File("a.h5", "a") as file:
        attributes = file["data"].attrs
        np.testing.assert_allclose(attributes["element_size_um"], [3000, 500, 250])
        assert [axis["key"] for axis in json.loads(attributes["axistags"])["axes"]] == list("zyx")
        attributes["element_size_um"] = [3, 2, 1]
    assert dl.read("a.h5").spacing == (3, 2, 1)


def test_a_virtual_dataset_needs_its_sources():
    with h5py.File("a.h5", "w") as file:
        layout = h5py.VirtualLayout((3, 10, 11), "u1")
        layout[:] = h5py.VirtualSource("b.h5", "data", (3, 10, 11))
        file.create_virtual_dataset("view", layout)
    with pytest.raises(dl.InputError, match=r"b\.h5, which is not there"):
        dl.read("a.h5")
    dl.write("b.h5", ramp())
    np.testing.assert_array_equal(dl.read("a.h5").data, ramp())


def test_itks_layout_and_a_photograph():
    theirs = sitk.GetImageFromArray(np.arange(210, dtype=np.int16).reshape(5, 6, 7))
    theirs.SetSpacing((0.5, 1, 2))
    theirs.SetOrigin((4, 5, 6))
    theirs.SetDirection((0, 0, 1, 1, 0, 0, 0, 1, 0))
    sitk.WriteImage(theirs, "a.h5")
    assert dl.read("a.h5").to_world([1, 2, 3]) == pytest.approx(
        theirs.TransformIndexToPhysicalPoint((3, 2, 1))
    )
    with h5py.File("b.h5", "w") as file:
        file["photo"] = np.zeros((20, 30, 3), np.uint8)
    assert dl.read("b.h5").channel_axis == 2
