"""Strokes and masks land where their headers say."""

import itertools

import nibabel
import numpy as np
import pytest

import delineo as dl
from tests.io.test_round_trips import OBLIQUE
from tests.segmentation.test_pitfalls import noisy_ball

DATA, SEEDS, _ = noisy_ball((12, 13, 14))
SEEDS = SEEDS.astype(np.uint8)
SCAN = dl.Image(DATA, geometry=OBLIQUE)


@pytest.fixture(scope="module")
def expected():
    return dl.segment(SCAN, SEEDS).labels


@pytest.mark.parametrize("flips", [(1, 1, 1), (-1, 1, 1), (1, -1, -1)])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_strokes_stored_in_another_orientation(expected, order, flips):
    dl.write("a.nii", dl.Image(SEEDS, geometry=OBLIQUE))
    nibabel.save(nibabel.load("a.nii").as_reoriented(np.transpose([order, flips])), "b.nii")
    np.testing.assert_array_equal(dl.segment(SCAN, dl.read("b.nii")), expected)


def test_a_flipped_mask():
    mask = np.indices(DATA.shape)[0] > 3
    flipped = dl.Geometry(OBLIQUE.steps * [[-1], [1], [1]], SCAN.to_world([11, 0, 0]), "mm")
    result = dl.segment(SCAN, SEEDS, mask=dl.Image(mask[::-1], geometry=flipped))
    np.testing.assert_array_equal(result.labels > 0, mask)


def test_origins_a_rounding_error_apart_and_other_units(expected):
    near = dl.Image(SEEDS, geometry=OBLIQUE, origin=OBLIQUE.origin + 1e-5)
    microns = dl.Image(SEEDS, geometry=dl.Geometry(OBLIQUE.steps * 1e3, OBLIQUE.origin * 1e3, "um"))
    for seeds in (near, microns):
        np.testing.assert_array_equal(dl.segment(SCAN, seeds), expected)


def test_strokes_cropped_to_their_extent():
    crop = dl.Image(SEEDS[2:9, 3:, :10], geometry=OBLIQUE, origin=SCAN.to_world([2, 3, 0]))
    whole = np.pad(crop.data, [(2, 3), (3, 0), (0, 4)])
    np.testing.assert_array_equal(dl.segment(SCAN, crop), dl.segment(SCAN, whole))


def test_a_given_spacing_does_not_unseat_the_strokes():
    result = dl.segment(SCAN, dl.Image(SEEDS, geometry=OBLIQUE), spacing=2)
    assert result.geometry.spacing == pytest.approx((2, 2, 2))


@pytest.mark.parametrize(
    "options",
    [
        {"spacing": (3, 0.5, 0.3)},
        {"origin": SCAN.to_world([0.5, 0, 0])},
        {"origin": SCAN.to_world([2, 0, 0])},
        {"origin": (500, 0, 0)},
    ],
)
def test_strokes_on_another_grid_are_refused(options):
    with pytest.raises(dl.InputError, match="seeds is not on the image's grid"):
        dl.segment(SCAN, dl.Image(SEEDS, geometry=OBLIQUE, **options))
