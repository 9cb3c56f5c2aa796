import json

import numpy as np
import pytest
from scipy import ndimage
from skimage.restoration import denoise_tv_chambolle

import delineo as dl
from delineo.cli.app import main
from tests.layouts import LAYOUTS


def blocks(shape=(60, 70), noise=10):
    truth = 100.0 + 60 * (sum(axis // 17 for axis in np.indices(shape)) % 2)
    return truth + np.random.default_rng(0).normal(0, noise, shape), truth


def error(image, truth):
    return np.sqrt(np.mean(np.square(np.asarray(image) - truth)))


@pytest.mark.parametrize("scheme", ["isotropic", "appleton-talbot", "combinatorial"])
@pytest.mark.parametrize("noise", [1, 20])
def test_the_default_follows_the_noise(noise, scheme):
    image, truth = blocks(noise=noise)
    assert error(dl.denoise(image, scheme=scheme), truth) < 0.65 * noise


def test_noise_that_neighbours_share_is_seen():
    image, truth = blocks((40, 40, 40))
    smooth = ndimage.gaussian_filter(image - truth, 0.7)
    assert error(dl.denoise(truth + smooth), truth) < 0.85 * smooth.std()


def test_repeated_slices_do_not_hide_the_noise():
    image, truth = blocks()
    assert error(dl.denoise([image] * 8), truth) < 8.5


def test_a_blank_background_does_not_hide_the_noise():
    image, truth = blocks((20, 30, 30))
    assert error(dl.denoise(np.pad(image, 20)).data[20:-20, 20:-20, 20:-20], truth) < 6


def test_an_image_with_no_noise_is_left_alone():
    tiles = np.kron(np.random.default_rng(0).random((20, 20)), np.ones((6, 6)))
    for image in (blocks(noise=0)[0], tiles, np.full((5, 5), 3.0), np.ones((1, 1))):
        np.testing.assert_allclose(dl.denoise(image), image, atol=1e-6)


def test_strength_is_the_weight_of_scikit_image():
    image = np.dstack([blocks((20, 25))[0], blocks((20, 25), 3)[1] * 3])
    theirs = denoise_tv_chambolle(image, 8, eps=0, max_num_iter=5000, channel_axis=-1)
    options = {"channel_axis": -1, "vectorial": False, "tolerance": 1e-5}
    np.testing.assert_allclose(
        dl.denoise(image, method="tv", strength=8, **options), theirs, atol=0.1
    )


def test_channels_help_each_other_whatever_their_units():
    truth = blocks()[1]
    image = truth + np.random.default_rng(1).normal(0, 25, (3, *truth.shape))
    joint, apart = (dl.denoise(image, channel_axis=0, vectorial=v).data for v in (True, False))
    assert error(joint, truth) < error(apart, truth)
    units = np.reshape([1, 1000, 0.001], (3, 1, 1))
    np.testing.assert_allclose(dl.denoise(image * units, channel_axis=0) / units, joint, atol=0.01)


def test_absolute_fidelity_removes_outliers():
    truth, rng = blocks()[1], np.random.default_rng(0)
    image = np.where(rng.random(truth.shape) < 0.1, rng.choice([0, 255], truth.shape), truth)
    assert np.mean(np.abs(dl.denoise(image, fidelity="absolute") - truth) < 1) > 0.95


def test_weights_of_zero_spare_their_pixels():
    image, weights = blocks()[0], np.arange(70) < np.full((60, 1), 30)
    found = dl.denoise(image, weights=weights).data
    np.testing.assert_allclose(found[:, 31:], image[:, 31:], rtol=1e-5)
    assert error(found[:, :30], image[:, :30]) > 5


def test_unit_offset_dtype_and_layout_do_not_matter():
    image = blocks()[0].astype(np.uint8)
    expected = dl.denoise(image).data
    assert expected.dtype == np.float32
    np.testing.assert_allclose(dl.denoise(image * 1e-9).data * 1e9, expected, atol=0.01)
    np.testing.assert_allclose(
        dl.denoise(image + np.int64(2**40)).data - 2**40, expected, atol=0.01
    )
    for layout in LAYOUTS:
        np.testing.assert_allclose(dl.denoise(layout(image.astype(np.int16))), expected, atol=1e-3)
    np.testing.assert_array_equal(dl.denoise(image[:, np.newaxis]), expected[:, np.newaxis])


def test_missing_and_masked_pixels_stay_as_they_are():
    image, mask = blocks()[0], np.ones((60, 70), bool)
    mask[:9] = mask[30, 30] = False
    expected = dl.denoise(np.where(mask, image, 1e30), mask=mask).data
    assert (expected[~mask] == 1e30).all()
    with pytest.warns(dl.DelineoWarning, match="631 pixels .* unchanged"):
        found = dl.denoise(np.where(mask, image, np.nan))
    np.testing.assert_array_equal(found, np.where(mask, expected, np.nan))


@pytest.mark.parametrize("padding", [-9999, -3e38])
def test_a_no_data_value_does_not_disturb_the_rest(padding):
    image, truth = blocks()
    image[:10] = padding
    found = dl.denoise(image.astype(np.float32)).data
    assert error(found[11:], truth[11:]) < 5.5
    np.testing.assert_allclose(found[:10], padding, rtol=1e-3)


def test_the_iteration_limit_is_reported():
    with pytest.warns(dl.DelineoWarning, match="more iterations"):
        assert not dl.denoise(blocks()[0], iterations=2).metadata["converged"]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "median"},
        {"strength": -1},
        {"smoothness": np.nan},
        {"fidelity": "huber"},
        {"weights": [1, 2]},
        {"weight": 1},
        {"tolerance": -1},
        {"spacing": (1, 2, 3)},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(dl.InputError, match=next(iter(options))):
        dl.denoise(blocks()[0], **options)


def test_the_command_keeps_the_geometry(capsys):
    scan = dl.Image(blocks((8, 20, 20))[0].astype(np.int16), spacing=(3, 1, 1), unit="mm")
    dl.write("scan.nrrd", scan)
    assert main(["denoise", "scan.nrrd", "-o", "clean.nrrd", "--smoothness", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["converged"]
    clean = dl.read("clean.nrrd")
    assert (clean.spacing, clean.unit) == ((3, 1, 1), "mm")
    np.testing.assert_array_equal(clean, dl.denoise(scan, smoothness=2))
    assert main(["denoise", "scan.nrrd", "-o", "scan.nrrd"]) == 2


def test_the_command_writes_a_picture_in_its_own_depth():
    photo = dl.Image(np.dstack([blocks()[0]] * 3).astype(np.uint8), channel_axis=2)
    dl.write("photo.png", photo)
    assert main(["denoise", "photo.png", "-o", "clean.png", "--no-vectorial"]) == 0
    expected = dl.denoise(photo, vectorial=False).data.round().astype(np.uint8)
    np.testing.assert_array_equal(dl.read("clean.png").data, expected, strict=True)
