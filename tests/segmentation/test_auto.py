import numpy as np
import pytest

import delineo as dl
from benchmarks import problems, scenes
from benchmarks.strokes import dice
from tests.segmentation.test_pitfalls import noisy_ball


def discs(centres, radius, shape=(240, 240)):
    y, x = np.indices(shape)
    return np.array([np.hypot(y - cy, x - cx) < radius for cy, cx in centres])


def noise(shape, deviation):
    return np.random.default_rng(0).normal(0, deviation, shape)


def test_many_like_objects_are_found_from_one():
    objects = discs([(y, x) for y in range(20, 240, 40) for x in range(20, 240, 40)], 7).any(axis=0)
    seeds = np.zeros(objects.shape, int)
    seeds[20, 16:25], seeds[40, 30:200] = 2, 1
    labels = dl.segment(objects + noise(objects.shape, 0.1), seeds).labels
    assert dice(labels == 2, objects) > 0.98


@pytest.mark.parametrize("deviation", [0.02, 0.15])
def test_a_short_stroke_takes_back_a_look_alike_that_touches(deviation):
    left, right = discs([(120, 70), (120, 168)], 50)
    image = (left | right) * (1 - 0.5 * (np.abs(np.arange(240) - 119) < 2))
    seeds = np.zeros(left.shape, int)
    seeds[90:150, 60], seeds[20, 20:220], seeds[110:130, 180] = 2, 1, 1
    labels = dl.segment(image + noise(left.shape, deviation), seeds).labels
    assert dice(labels == 2, left) > 0.96


@pytest.mark.parametrize("channels", [1, 3, 8, 30])
def test_one_click_each(channels):
    (disc,), seeds = discs([(30, 40)], 15, (60, 80)), np.zeros((60, 80), int)
    seeds[30, 40], seeds[5, 8] = 1, 2
    labels = dl.segment(disc + noise((channels, 60, 80), 0.05), seeds, channel_axis=0).labels
    assert dice(labels == 1, disc) > 0.97


@pytest.mark.parametrize("method", ["auto", "graph-cut", "random-walker"])
def test_a_strip_of_no_data_does_not_drown_the_contrast(method):
    (disc,), seeds = discs([(30, 40)], 15, (60, 80)), np.zeros((60, 80), int)
    seeds[30, 35:45], seeds[8, 5:20] = 1, 2
    image = disc + noise(disc.shape, 0.05)
    image[:3] = -9999
    assert dice(dl.segment(image, seeds, method=method).labels[3:] == 1, disc[3:]) > 0.97


@pytest.mark.parametrize("shape", [(120, 120), (50, 50, 50)])
def test_noise_is_smoothed_away_and_the_confidence_is_low_where_it_errs(shape):
    image, seeds, truth = noisy_ball(shape)
    rough, smooth = (dl.segment(image, seeds, smoothness=s) for s in (0, 1))
    assert dice(rough.labels == 2, truth) < dice(smooth.labels == 2, truth) > 0.95
    is_wrong = (smooth.labels == 2) != truth
    assert 0 <= smooth.confidence.min() <= smooth.confidence.max() <= 1
    assert smooth.confidence[is_wrong].mean() < smooth.confidence[~is_wrong].mean() - 0.15
    assert (smooth.confidence[seeds > 0] > 0.999).all()


def test_seeds_hold_at_any_smoothness():
    image, seeds, _ = noisy_ball()
    seeds[2, 2] = 2
    for smoothness in (0, 1, 1e30):
        labels = dl.segment(image, seeds, smoothness=smoothness).labels
        np.testing.assert_array_equal(labels[seeds > 0], seeds[seeds > 0])


@pytest.mark.parametrize("no_data", [-32768, -3.4e38])
def test_a_wide_margin_of_padding_does_not_drown_the_contrast(no_data):
    image, seeds, truth = noisy_ball((80, 80))
    padded = np.pad(image / 255, 20, constant_values=no_data)
    labels = dl.segment(padded, np.pad(seeds, 20)).labels
    assert dice(labels[20:-20, 20:-20] == 2, truth) > 0.93


def test_photographs(data):
    scores = [
        problems.overlap(dl.segment(image, seeds).labels == 2, truth)
        for _, image, seeds, truth in problems.photographs()
    ]
    assert np.mean(scores) > 0.86


@pytest.mark.parametrize(
    ("name", "least"),
    [("brain tissues, lines up to the borders", 0.85), ("abdominal organs", 0.87)],
)
def test_scans(data, name, least):
    cases = scenes.SETS[name]()
    assert (
        np.mean([scenes.mean_dice(dl.segment(*case[:2]).labels, case[2]) for case in cases]) > least
    )


def test_a_fine_phase_that_runs_through_the_whole_scan_is_kept(data):
    for scan, seeds, truth in scenes.phases([("fibres", 2)]):
        labels = dl.segment(scan, seeds).labels
        assert min(dice(labels == n, truth == n) for n in (2, 3)) > 0.82
