"""Continuous max-flow and convex Chan-Vese, as users call them."""

import functools

import numpy as np
import pytest

import delineo as dl
from tests.segmentation.test_pitfalls import noisy_ball

segment = functools.partial(dl.segment, method="continuous-max-flow")
SCHEMES = ("isotropic", "appleton-talbot", "combinatorial")


def radii(shape, spacing=1):
    places = np.moveaxis(np.indices(shape), 0, -1) - np.subtract(shape, 1) / 2
    return np.linalg.norm(places * spacing, axis=-1)


def noisy(values, deviation):
    return values + np.random.default_rng(0).normal(0, deviation, values.shape)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_seeds_and_appearance(scheme):
    image, seeds, truth = noisy_ball()
    result = segment(image, seeds * 5, scheme=scheme)
    assert np.mean((result.labels == 10) == truth) > 0.96
    assert result.converged
    assert result.gap <= 1e-3
    np.testing.assert_allclose(result.probabilities.sum(axis=0), 1, rtol=1e-6)
    np.testing.assert_array_equal(result.labels[seeds > 0], 5 * seeds[seeds > 0])
    assert result.energy is None if scheme == "combinatorial" else result.energy >= result.bound


@pytest.mark.parametrize("scheme", SCHEMES)
def test_edges_alone_close_a_broken_ring(scheme):
    r = radii((90, 90))
    ring = (np.abs(r - 28) < 1.5) & (np.arange(90) % 30 > 4)
    result = segment(noisy(ring, 0.1), 2 * (r < 12) + (r > 42), appearance=False, scheme=scheme)
    assert (result.labels[r < 24] == 2).all()
    assert (result.labels[r > 32] == 1).all()


def test_edges_alone_follow_the_crest_of_a_clear_edge():
    r = radii((120, 120))
    result = segment(noisy(r < 20, 0.05), 2 * (r < 10) + (r > 55), appearance=False)
    assert result.gap <= 1e-3
    assert result.counts[2] == pytest.approx(np.sum(r < 20), rel=0.05)


def test_a_boundary_that_shrinks_onto_its_strokes_is_reported():
    r = radii((60, 60))
    with pytest.warns(dl.DelineoWarning, match="label 2 shrank"):
        segment(noisy(r * 0, 1), 2 * (r < 2) + (r > 28), appearance=False, boundary="potts")


@pytest.mark.parametrize("wall", [1, 1e9])
def test_a_few_huge_weights_do_not_end_the_search(wall):
    r = radii((100, 100))
    metric = np.where(abs(r - 30) < 1, 0.05, 1)
    metric[:10, :10] = wall
    result = segment(r * 0, 2 * (r < 5) + (r > 47), appearance=False, metric=metric)
    assert result.gap <= 1e-3
    assert result.counts[2] == pytest.approx(np.pi * 30**2, rel=0.07)


def test_a_surface_stays_round_on_anisotropic_voxels():
    r = radii((24, 48, 48), (2, 1, 1))
    costs = noisy(np.where(r < 17, -0.3, 0.3), 0.5)
    labels = segment(r, costs=costs, boundary="potts", spacing=(2, 1, 1)).labels
    assert (labels[r < 15] == 2).all()
    assert (labels[r > 19] == 1).all()


def test_the_energy_is_that_of_the_labels():
    costs = np.where(np.arange(12) < 5, -3.0, 2.0) * np.ones((7, 1))
    costs[3, 9] = -0.5
    result = segment(costs, costs=costs, metric=np.full(costs.shape, 0.5), smoothness=0.25)
    assert result.counts == {1: 49, 2: 35}
    assert result.energy == pytest.approx(7 * 4 * 0.5 * 0.25 + 0.5)


@pytest.mark.parametrize("count", [2, 4])
def test_probabilities_costs_and_classes_agree(count):
    truth = np.minimum(radii((70, 70)) // 10, count - 1)
    image = noisy(truth, 0.3)
    costs = np.square(image - np.arange(count)[:, None, None]) / (2 * 0.3**2)
    seeds = np.zeros(image.shape, int)
    seeds[0, 0] = 1
    for options in ({"costs": costs}, {"probabilities": np.exp(-costs)}, {"classes": count}):
        assert np.mean(segment(image, **options).labels == truth + 1) > 0.97
        assert segment(image, seeds, **options).labels[0, 0] == 1
        slices = {name: np.stack([v] * 2, -3) if np.ndim(v) else v for name, v in options.items()}
        stacked = segment([image] * 2, each_slice=0, **slices)
        np.testing.assert_array_equal(stacked.labels[1], segment(image, **options))


def test_a_mask_is_a_wall():
    mask = ~np.eye(30, dtype=bool)
    costs = np.where(np.tri(30), 0.01, -0.01)
    result = segment(np.zeros((30, 30)), costs=np.where(mask, costs, np.nan), mask=mask)
    np.testing.assert_array_equal(result.labels, mask * (1 + (costs < 0)))


def test_a_session_gives_what_a_fresh_run_does():
    image, seeds, _ = noisy_ball()
    session = dl.Session(image, method="continuous-max-flow")
    first = session.update(seeds)
    session.add(np.s_[2:5, 2:9], 3)
    session.smoothness = 2
    np.testing.assert_array_equal(session.result, segment(image, session.seeds, smoothness=2))
    assert session.undo()
    assert session.undo()
    np.testing.assert_array_equal(session.result, first)


def test_the_iteration_limit_is_reported():
    image, seeds, _ = noisy_ball()
    with pytest.warns(dl.DelineoWarning, match="more iterations"):
        result = segment(image, seeds, iterations=2)
    assert (result.converged, result.gap > 1e-3) == (False, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": [0, 1, 1], "classes": 2}, "costs and classes"),
        ({"metric": [1, 1, 1], "boundary": "potts"}, "boundary and metric"),
        ({"costs": [0, np.nan, 1]}, "costs holds NaN"),
        ({"costs": [0, 1]}, "costs has shape"),
        ({"metric": [1, -1, 1]}, "metric runs from -1"),
        ({"scheme": "fast"}, "scheme is 'fast'"),
        ({"boundary": "soft"}, "boundary is 'soft'"),
        ({"tolerance": 0}, "tolerance is 0"),
        ({"appearance": False, "smoothness": 0}, "smoothness is 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dl.InputError, match=message):
        segment([0, 0, 9], [1, 0, 2], **options)


@pytest.mark.parametrize("shift", range(7))
def test_chan_vese_always_takes_the_bright_disc_as_the_foreground(shift):
    disc = np.roll(radii((50, 50)) < 12, shift, axis=(0, 1))
    result = dl.segment(noisy(disc, 0.5), method="convex-chan-vese")
    assert result.converged
    assert np.mean((result.labels == 2) == disc) > 0.985


def test_chan_vese_finds_a_small_object_and_ignores_a_hot_pixel():
    disc = radii((400, 400)) < 8
    image = noisy(disc, 0.2)
    image[5, 5] = 600
    labels = dl.segment(image, method="convex-chan-vese").labels
    assert np.sum((labels == 2) != disc) < 10


def test_chan_vese_with_channels_and_three_classes():
    truth = np.minimum(radii((24, 40, 40)) // 8, 2).astype(int)
    image = noisy(np.array([[0, 0], [1, 0], [1, 1]])[truth], 0.4)
    result = dl.segment(image, method="convex-chan-vese", classes=3, channel_axis=-1)
    assert np.mean(result.labels == truth + 1) > 0.98


def test_chan_vese_on_a_constant_image_warns():
    with pytest.warns(dl.DelineoWarning, match="all alike"):
        assert (dl.segment(np.ones((9, 9)), method="convex-chan-vese").labels == 1).all()
