import numpy as np
import pytest

import delineo as dl
from benchmarks.strokes import dice
from tests.segmentation.test_pitfalls import noisy_ball


@pytest.mark.parametrize("method", ["auto", "random-walker", "watershed"])
@pytest.mark.parametrize("axis", [0, 2, -2])
def test_each_slice_is_segmented_as_an_image(method, axis):
    image, _, truth = noisy_ball((14, 15, 16), channels=(2,))
    seeds = np.random.default_rng(0).choice(3, truth.shape, p=(0.8, 0.1, 0.1)) * 300
    spacing = np.array([3, 1, 1.5])
    options = {"method": method, "channel_axis": 0}
    result = dl.segment(image, seeds, each_slice=axis, spacing=spacing, **options)
    for index in (0, 7):
        plane = image.take(index, axis % 3 + 1), seeds.take(index, axis)
        expected = dl.segment(*plane, spacing=np.delete(spacing, axis), **options)
        np.testing.assert_array_equal(result.labels.take(index, axis), expected)
        if expected.confidence is not None:
            np.testing.assert_array_equal(result.confidence.take(index, axis), expected.confidence)


def test_slices_with_one_id_or_none():
    image, seeds, _ = noisy_ball((3, 40, 44))
    seeds[1], seeds[2] = 0, seeds[2] == 1
    with pytest.warns(dl.DelineoWarning, match="1,760 pixels are unreached"):
        labels = dl.segment(image, seeds, each_slice=0).labels
    assert [np.unique(each).tolist() for each in labels] == [[1, 2], [0], [1]]


def test_basins_of_different_slices_stay_apart():
    relief = np.tile([0, 1, 0], (200, 2, 1))
    labels = dl.segment(relief, method="watershed", relief=relief, each_slice=0).labels
    assert len(np.unique(labels)) == 400


def test_each_slice_needs_a_volume():
    with pytest.raises(dl.InputError, match="for a volume"):
        dl.segment(np.eye(3), np.eye(3), each_slice=0)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("keys", [[24], [14, 24, 35]])
def test_labelled_slices_spread_to_their_objects_and_no_others(axis, keys):
    z, y, x = np.indices((50, 60, 90))
    balls = [(z - 25) ** 2 + (y - 30 - z // 5) ** 2 + (x - at) ** 2 < 13**2 for at in (15, 45, 75)]
    image = sum(balls) + np.random.default_rng(0).normal(0, 0.3, z.shape)
    truth, seeds = 4 * balls[0] + 9 * balls[1], np.zeros(z.shape, int)
    seeds[keys] = truth[keys]
    turned = (np.moveaxis(each, 0, axis) for each in (image, seeds))
    labels = np.moveaxis(dl.segment(*turned, method="propagate").labels, axis, 0)
    np.testing.assert_array_equal(labels[keys], truth[keys])
    assert min(dice(labels == label, truth == label) for label in (4, 9)) > 0.95
    assert not labels[balls[2]].any()


def test_organs_from_every_sixth_slice(data):
    scan, organs = (dl.read(data / f"abdomen/ct_3mm/{n}.nii.gz") for n in ("image", "reference"))
    truth = organs.data * np.isin(organs.data, (1, 2, 3, 5))
    seeds = truth * (np.arange(len(truth)) % 6 == 3)[:, np.newaxis, np.newaxis]
    labels = dl.segment(scan, seeds, method="propagate").labels
    assert min(dice(labels == organ, truth == organ) for organ in (1, 2, 3, 5)) > 0.9
