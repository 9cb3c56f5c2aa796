import numpy as np
import pytest
from scipy import ndimage

import delineo as dl
from benchmarks import phantoms
from benchmarks.strokes import dice
from delineo.solvers.discrete import slabs


def phantom(kind, shape, noise=0.1, blur=1, cupping=0.6):
    rng, (make, levels) = np.random.default_rng(5), phantoms.KINDS[kind]
    return phantoms.scan(make(shape, rng), levels, noise, blur, cupping, rng)


@pytest.mark.parametrize("shape", [(40, 72, 72), (300, 300)])
@pytest.mark.parametrize("kind", ["grains", "blobs", "two phases"])
def test_it_beats_thresholds_that_know_the_shading(kind, shape):
    scan = phantom(kind, shape)
    result = dl.segment(scan.image, classes=len(scan.levels))
    assert (result.labels != scan.truth).mean() <= phantoms.told_the_shading(scan)
    for label, fraction in result.fractions.items():
        assert fraction == pytest.approx((scan.truth == label).mean(), abs=0.01)


def test_no_film_between_dark_and_bright_but_a_real_layer_stays():
    truth = np.ones((90, 120), np.uint8)
    truth[:, 30:60], truth[:, 60:66], truth[:, 100:] = 3, 2, 2
    image = ndimage.gaussian_filter(truth * 1.0, 1.5) + np.random.default_rng(0).normal(
        0, 0.1, truth.shape
    )
    labels = dl.segment(image, classes=3).labels
    assert (labels[:, :55] == 2).sum() < 0.1 * (np.rint(image[:, :55]) == 2).sum()
    assert (labels[:, 61:65] == 2).all()


def test_a_sharp_clean_image_is_left_as_it_is():
    truth = phantom("four phases", (80, 90)).truth
    truth[5, 5] = 5 - truth[5, 5]
    for levels in ([0, 1, 2, 3], [0, 90, 100, 255]):
        labels = dl.segment(np.array(levels)[truth - 1], classes=4).labels
        np.testing.assert_array_equal(labels, truth)


def test_layers_are_not_taken_for_shading():
    truth = np.repeat([1, 2, 3], 40)[:, np.newaxis] * np.ones(100, int)
    image = truth + np.random.default_rng(0).normal(0, 0.5, truth.shape)
    assert (dl.segment(image, classes=3).labels == truth).mean() > 0.98


def test_shading_that_adds_and_hot_pixels():
    scan = phantom("grains", (200, 220), cupping=0)
    image = scan.image + np.linspace(0, 1.2, 220)
    image[7, 7], image[99, 50] = 1e6, -1e6
    assert (dl.segment(image, classes=3).labels == scan.truth).mean() > 0.96
    assert (dl.segment(image, classes=3, shading=0).labels == scan.truth).mean() < 0.7


def test_a_specimen_in_blank_padding():
    scan = phantom("two phases", (160, 160), cupping=0.3)
    inside = np.hypot(*np.ogrid[-80:80, -80:80]) < 55
    labels = dl.segment(np.where(inside, scan.image + 1, 0), classes=3).labels
    assert (labels == np.where(inside, scan.truth + 1, 1)).mean() > 0.97


@pytest.mark.parametrize(("padding", "noise"), [(-30, 0), (-30, 0.1), (-9999, 0)])
def test_a_far_class_does_not_merge_the_others(padding, noise):
    rng = np.random.default_rng(0)
    truth = np.pad(np.tile(np.repeat([2, 3, 4], 30), (90, 1)), 15, constant_values=1)
    image = np.where(
        truth > 1,
        truth + rng.normal(0, 0.1, truth.shape),
        padding + rng.normal(0, noise, truth.shape),
    )
    assert (dl.segment(image, classes=4).labels == truth).mean() > 0.93


@pytest.mark.parametrize("seed", range(6))
def test_one_small_inclusion(seed):
    image = np.random.default_rng(seed).normal(0, 0.1, (200, 200))
    image[100:105, 100:105] += 1
    assert dl.segment(image, classes=2).counts[2] == pytest.approx(25, abs=4)


def test_classes_that_are_not_there_give_a_warning():
    with pytest.warns(dl.DelineoWarning, match="no more than the noise"):
        dl.segment(np.random.default_rng(0).normal(size=(99, 99)), classes="auto")
    with pytest.warns(dl.DelineoWarning, match="only 2 of the 3"):
        assert dl.segment([5, 5, 5, 9, 9, 9], classes=3).labels.tolist() == [1, 1, 1, 2, 2, 2]


def test_steep_cupping_in_a_cylinder_with_air_around_it():
    rng, radii = np.random.default_rng(1), np.hypot(*np.ogrid[-1:1:100j, -1:1:100j])
    truth = np.where(radii < 0.92, phantoms.grains((40, 100, 100), rng), 1)
    shading = np.where(radii < 0.92, 0.5 + 0.7 * radii**4, 0.7)
    image = ndimage.gaussian_filter(np.array([0.1, 0.55, 1])[truth - 1] * shading, 0.8)
    labels = dl.segment(image + rng.normal(0, 0.05, truth.shape), classes=3).labels
    assert (labels == truth).mean() > 0.97


def test_colours_of_equal_brightness():
    truth = phantom("blobs", (120, 130)).truth
    colours = np.array([[0.2, 0.5, 0.7], [0.7, 0.5, 0.25], [0.5, 0.8, 0.2]])
    image = colours[truth - 1] + np.random.default_rng(0).normal(0, 0.15, (*truth.shape, 3))
    assert (dl.segment(image, classes=3, channel_axis=2).labels == truth).mean() > 0.95


@pytest.mark.parametrize("kind", ["two phases", "grains", "four phases"])
def test_auto_finds_the_number(kind):
    scan = phantom(kind, (250, 250), cupping=0.3)
    assert len(dl.segment(scan.image, classes="auto").fractions) == len(scan.levels)


def test_superpixels_remove_specks():
    scan = phantom("grains", (150, 150), noise=0.15, cupping=0)
    errors = [
        (
            dl.segment(scan.image, classes=3, smoothness=0, blur=0.5, superpixels=side).labels
            != scan.truth
        ).mean()
        for side in (None, 5)
    ]
    assert errors[1] < 0.8 * errors[0]


@pytest.mark.parametrize("shape", [(60, 30, 30), (100, 80)])
def test_slabs_leave_no_seams(shape, monkeypatch):
    image = phantom("blobs", shape).image
    whole = dl.segment(image, classes=3, mask=image < 1.05)
    monkeypatch.setattr(slabs, "_NODES", 1)
    parts = dl.segment(image, classes=3, mask=image < 1.05)
    assert (parts.labels == whole.labels).mean() > 0.999
    assert parts.energy == pytest.approx(whole.energy, rel=1e-3)


def test_white_matter(data):
    scan, truth = (
        dl.read(data / f"brain_ibsr/{each}/IBSR_09.nii.gz") for each in ("images", "truth")
    )
    assert dice(dl.segment(scan, classes=3, mask=truth).labels == 3, truth.data == 3) > 0.88


def test_air_with_bright_corners_is_not_taken_for_shaded_concrete(data):
    labels = dl.segment(dl.read(data / "microct/concrete_xray.tif"), classes=2).labels
    assert (labels[:, [0, -1]][:, :, [0, -1]] == 1).all()
    assert (labels[10:90, 30:70, 30:70] == 2).mean() > 0.98
