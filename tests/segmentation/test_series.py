import numpy as np
import pydicom.examples
import pytest

import delineo as dl


def two_discs(step, count=8, noise=0.2):
    """They look alike and pass each other, while one grows and all fades."""
    y, x = np.indices((100, 140))
    truth = np.array([
        1 + (np.hypot(y - 28, x - 20 - step * t) < 12 + t / 2)
        + 2 * (np.hypot(y - 75, x - 120 + step * t) < 12)
        for t in range(count)
    ])  # fmt: skip
    film = (truth > 1) + noise * np.random.default_rng(0).normal(size=truth.shape)
    film *= np.linspace(1, 0.5, count)[:, None, None]
    return dl.Image(film, time_axis=0, spacing=2, unit="um"), truth


def strokes(truth):
    seeds = np.zeros_like(truth)
    seeds[[28, 52, 75]] = truth[[28, 52, 75]]
    return seeds


@pytest.mark.parametrize("method", ["auto", "graph-cut", "random-walker"])
@pytest.mark.parametrize("step", [2, 13])
def test_objects_are_followed(method, step):
    film, truth = two_discs(step)
    result = dl.segment(film, strokes(truth[0]), method=method)
    assert dl.score(result, dl.Image(truth, time_axis=0))["dice"].min() > 0.95
    assert (result.geometry.spacing, result.method) == ((2, 2), method)


@pytest.mark.parametrize("rng", range(3))
def test_an_object_does_not_jump_to_its_like(rng):
    y, x = np.indices((100, 120))
    truth = np.ones((8, 100, 120), int)
    for t in range(8):
        for label, (a, b) in enumerate(
            [(20, 15 + 5 * t), (50, 100 - 6 * t), (80 - 2 * t, 30 + 3 * t)], 2
        ):
            truth[t][np.hypot(y - a, x - b) < 8] = label
    film = dl.Image(
        (truth > 1) + np.random.default_rng(rng).normal(0, 0.1, truth.shape), time_axis=0
    )
    assert dl.score(dl.segment(film, truth[0]), truth)["dice"].min() > 0.9


def test_a_beating_heart_amid_padding_that_never_changes():
    film = dl.read(pydicom.examples.get_path("ybr_color"))
    seeds = np.ones(film.spatial_shape, int)
    seeds[62:136, 150:204] = 0
    seeds[88:120, 172:184] = 2
    chamber = dl.segment(film, seeds).labels == 2
    assert chamber[:, 100, 178].all()
    assert chamber.sum(axis=(1, 2)) == pytest.approx(chamber[0].sum(), rel=0.5)


def test_any_frame_may_be_painted_and_later_strokes_overrule():
    film, truth = two_discs(4)
    seeds = np.zeros_like(truth)
    seeds[3] = strokes(truth[3])
    seeds[6] = 9 * (truth[6] == 3)
    expected = np.where((truth == 3) & (np.arange(8) >= 6)[:, None, None], 9, truth)
    assert np.mean(dl.segment(film, seeds).labels == expected, axis=(1, 2)).min() > 0.99


def test_a_box_is_carried_on():
    film, truth = two_discs(6, noise=0.1)
    film.data[truth == 3] = 0
    assert np.mean(dl.segment(film, box=(10, 2, 46, 40)).labels == (truth == 2)) > 0.995


def test_classes_masks_and_denoising_go_frame_by_frame():
    film, truth = two_discs(6, 3)
    mask = truth != 3
    result, clean = dl.segment(film, classes=2, mask=mask), dl.denoise(film)
    for index, frame in enumerate(film.frames):
        np.testing.assert_array_equal(
            result.labels[index], dl.segment(frame, classes=2, mask=mask[index])
        )
        np.testing.assert_array_equal(clean.frames[index], dl.denoise(frame))
    assert dl.segment(film, classes=2, channel_axis=0).labels.shape == truth.shape[1:]


def test_what_cannot_go_with_a_series():
    film, truth = two_discs(1, 3)
    for call, cause in [
        (lambda: dl.segment(film, truth[:2]), "2 frames"),
        (lambda: dl.segment(film, probabilities=truth[0] > 1), "one frame"),
        (lambda: dl.segment(film.frames[0], dl.Image(truth, time_axis=0)), "time series"),
    ]:
        with pytest.raises(dl.InputError, match=cause):
            call()
