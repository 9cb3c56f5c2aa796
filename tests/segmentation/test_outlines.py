"""The methods that start from a box or a polygon."""

import numpy as np
import pytest
from scipy import ndimage

import delineo as dl
from benchmarks import problems
from benchmarks.strokes import dice
from delineo.segmentation import LiveWire
from tests.segmentation.test_pitfalls import noisy_ball


def ball(shape, channels=()):
    image, _, truth = noisy_ball(shape, channels)
    box = [
        bound
        for pair in ([n // 2 + s * (n // 3 + 2) for n in shape] for s in (-1, 1))
        for bound in pair
    ]
    return image / 3 + 30 * truth, box, truth


@pytest.mark.parametrize("shape", [(80, 80), (300, 300), (40, 40, 40)])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_box_finds_its_object(shape, channels):
    image, box, truth = ball(shape, channels)
    result = dl.segment(image, box=box, channel_axis=0 if channels else None)
    assert (result.method, result.converged, result.labels.max()) == ("grab-cut", True, 1)
    assert dice(result.labels == 1, truth) > 0.98


def test_a_box_on_sixteen_bits_and_on_flat_colours():
    image, box, truth = ball((80, 80))
    expected = dl.segment(np.rint(image), box=box).labels
    np.testing.assert_array_equal(
        dl.segment(np.rint(image).astype(np.uint16) * 257, box=box), expected
    )
    flat = np.where(truth[..., np.newaxis], (200, 0, 0), (0, 0, 200))
    np.testing.assert_array_equal(dl.segment(flat, box=box, channel_axis=-1), truth)
    with pytest.warns(dl.DelineoWarning, match="nothing in the box"):
        assert not dl.segment(np.zeros((80, 80)), box=box).labels.any()


def test_four_seed_pixels_are_enough():
    image, _, truth = ball((80, 80), (3,))
    seeds = np.zeros(truth.shape, int)
    seeds[[0, 79, 40, 35], [0, 79, 40, 45]] = 1, 1, 2, 2
    labels = dl.segment(image + 300 * truth, seeds, method="grab-cut", channel_axis=0).labels
    assert dice(labels == 2, truth) > 0.98


def test_seeds_and_the_mask_overrule_the_box():
    image, box, truth = ball((80, 80))
    seeds, mask = np.zeros(truth.shape, int), np.indices(truth.shape)[1] != 44
    seeds[0, 0], seeds[40, 40] = 1, 5
    labels = dl.segment(image, seeds, box=box, mask=mask).labels
    assert (labels[0, 0], labels[40, 40], labels[:, 44].any(), labels[30, 30]) == (1, 0, False, 1)


@pytest.mark.parametrize(
    ("box", "message"),
    [((0, 0, 9, 9), "no background"), ((1, 1, 3), "y0 x0 y1 x1"), ((20, 0, 30, 4), "no pixel")],
)
def test_a_bad_box_is_named(box, message):
    with pytest.raises(dl.InputError, match=message):
        dl.segment(np.eye(9), box=box)


def test_boxes_on_photographs(data):
    scores = []
    for _, image, _, truth in list(problems.photographs())[::3]:
        labels = dl.segment(image, box=problems.box_around(truth > 0)).labels
        scores.append(dice(labels == 1, truth == 255))
    assert np.mean(scores) > 0.85


def test_a_rough_polygon_snaps_to_a_flower():
    y, x = np.indices((120, 120)) - 60
    truth = np.hypot(y, x) < 38 + 6 * np.cos(5 * np.arctan2(y, x))
    image = truth + np.random.default_rng(0).normal(0, 0.15, truth.shape)
    angles = np.linspace(0, 2 * np.pi, 9)[:-1]
    polygon = 60 + 39 * np.column_stack([np.sin(angles), np.cos(angles)])
    result = dl.segment(image, polygon=polygon)
    assert result.method == "live-wire"
    assert dice(result.labels == 1, truth) > 0.97
    outline = LiveWire(image).snap(polygon)
    assert np.abs(outline - np.roll(outline, 1, axis=0)).max() == 1
    rim = truth & ~ndimage.binary_erosion(truth)
    assert ndimage.distance_transform_edt(~rim)[tuple(outline.T)].mean() < 1


def test_a_wire_goes_straight_over_flat_ground_and_round_the_mask():
    assert LiveWire(np.zeros((9, 9))).path((1, 1), (5, 5)).tolist() == [[n, n] for n in range(1, 6)]
    mask = np.ones((9, 9), bool)
    mask[:7, 4] = False
    path = LiveWire(np.zeros((9, 9)), mask=mask).path((0, 0), (0, 8))
    assert mask[tuple(path.T)].all()


@pytest.mark.parametrize(
    ("image", "polygon", "message"),
    [
        (np.eye(9), [(1, 1), (2, 2)], "three or more"),
        (np.eye(9), [(1, 1), (2, 2), (3, 30)], "outside the shape"),
        (np.ones((3, 3, 3)), [(1, 1), (2, 2), (1, 2)], "for 2D"),
    ],
)
def test_a_bad_polygon_is_named(image, polygon, message):
    with pytest.raises(dl.InputError, match=message):
        dl.segment(image, polygon=polygon)
