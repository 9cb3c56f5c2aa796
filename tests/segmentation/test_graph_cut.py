import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import delineo as dl
from benchmarks.strokes import dice, thin_strokes
from tests.segmentation.test_pitfalls import noisy_ball

segment = functools.partial(dl.segment, method="graph-cut")


@given(arrays(float, (3, 3), elements=st.floats(0.01, 0.99), fill=st.nothing()), st.floats(0, 1))
def test_the_labels_minimise_the_documented_energy(second, smoothness):
    odds = np.log(second / (1 - second))

    def energy(is_second):
        cut = sum(np.count_nonzero(np.diff(is_second, axis=axis)) for axis in (0, 1))
        return np.abs(odds)[(odds > 0) != is_second].sum() + 4 * smoothness * np.pi / 4 * cut

    result = segment(
        np.zeros((3, 3)),
        probabilities=[1 - second, second],
        smoothness=smoothness,
        boundary="potts",
        connectivity=4,
    )
    best = min(energy(np.reshape(x, (3, 3))) for x in itertools.product((False, True), repeat=9))
    assert energy(result.labels == 2) == pytest.approx(best, abs=2e-3)
    assert result.energy == result.bound == pytest.approx(best, abs=2e-3)


@pytest.mark.parametrize(
    ("spacing", "connectivity"),
    [((1, 1), 4), ((1, 1), 8), ((2, 0.5), 4), ((2, 0.5), 8), ((1, 1, 1), 6), ((1, 1, 1), 26),
     ((2, 1, 0.5), 6), ((2, 1, 0.5), 26)],
)  # fmt: skip
def test_a_ball_costs_its_true_perimeter_or_area(spacing, connectivity):
    radius, ndim = 24, len(spacing)
    axes = np.meshgrid(*(np.arange(-30.1, 30, step) for step in spacing), indexing="ij")
    seeds = 1 + (sum(axis**2 for axis in axes) < radius**2)
    options = {"spacing": spacing, "connectivity": connectivity, "boundary": "potts"}
    energy = segment(np.zeros(seeds.shape), seeds, **options).energy
    expected = 4 * 2 * np.pi * radius if ndim == 2 else 0.75 * 4 * np.pi * radius**2
    assert energy == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("ndim", "connectivity", "tolerance"), [(2, 8, 0.06), (3, 26, 0.08)])
def test_with_diagonals_a_plane_costs_about_the_same_at_any_angle(ndim, connectivity, tolerance):
    from delineo.terms import crofton_weights

    normals = np.random.default_rng(0).normal(size=(500, ndim))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    offsets = dl.neighbour_offsets(ndim, connectivity)
    costs = np.abs(normals @ np.transpose(offsets)) @ crofton_weights(offsets, [1] * ndim)
    assert np.abs(costs - 1).max() < tolerance


def test_contrast_puts_the_boundary_on_the_edge():
    image = np.repeat([[0] * 15 + [9] * 5], 6, axis=0)
    seeds = np.zeros_like(image)
    seeds[:, 0], seeds[:, -1] = 1, 2
    undecided = np.full(image.shape, 0.5)
    np.testing.assert_array_equal(segment(image, seeds, probabilities=undecided), 1 + (image > 0))


def test_smoothness_removes_specks_and_seeds_always_hold():
    image, seeds, truth = noisy_ball((80, 80))
    seeds[2, 2] = 2
    rough, smooth = (segment(image, seeds, smoothness=s).labels for s in (0, 1))
    assert dice(rough == 2, truth) < 0.92 < 0.97 < dice(smooth == 2, truth)
    for labels in (rough, smooth, segment(image, seeds, smoothness=1e9).labels):
        np.testing.assert_array_equal(labels[seeds > 0], seeds[seeds > 0])


def test_colours_of_equal_brightness():
    _, seeds, truth = noisy_ball()
    noise = np.random.default_rng(1).normal(0, 8, (*truth.shape, 3))
    image = np.where(truth[..., np.newaxis], (130, 100, 70), (70, 100, 130)) + noise
    np.testing.assert_array_equal(segment(image, seeds, channel_axis=-1).labels == 2, truth)


@pytest.mark.parametrize("channels", [1, 3])
def test_one_stroke_finds_all_like_objects_however_small(channels):
    rng = np.random.default_rng(0)
    truth, seeds = np.zeros((2, 400, 400), np.uint8)
    for y, x in ((20, 20), (200, 310), (380, 40)):
        truth[y : y + 7, x : x + 7] = 1
    seeds[23, 21:26], seeds[100, 50:250] = 2, 1
    image = 12 * truth + rng.normal(size=(channels, 400, 400))
    np.testing.assert_array_equal(segment(image, seeds, channel_axis=0), 1 + truth)


@pytest.mark.parametrize("no_data", [-32768, -9999, -3.4e38])
def test_a_wide_margin_of_padding_does_not_drown_the_contrast(no_data):
    image, seeds, truth = noisy_ball((80, 80))
    padded = np.pad(image / 255, 20, constant_values=no_data)
    labels = segment(padded, np.pad(seeds, 20)).labels
    assert dice(labels[20:-20, 20:-20] == 2, truth) > 0.95


def test_probabilities_in_every_form():
    _, _, truth = noisy_ball()
    second = np.where(truth, 0.9, 0.1)
    both = np.array([1 - second, second])
    as_image = dl.Image(np.moveaxis(both, 0, -1), channel_axis=-1)
    for form in (both, second, (255 * second).astype(np.uint8), as_image, truth, both[np.newaxis]):
        labels = segment(truth * 1.0, probabilities=form).labels
        np.testing.assert_array_equal(labels, 1 + truth)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"seeds": [7, 0, 0, 0]},
            "two labels, and the only id in seeds is 7: paint the background",
        ),
        ({"seeds": [1, 0, 0, 2], "connectivity": 5}, "connectivity"),
        ({"seeds": [1, 0, 0, 2], "boundary": "soft"}, "contrast, potts"),
        ({"seeds": [1, 0, 0, 2], "method": "magic"}, "auto, graph-cut"),
        ({"probabilities": np.full((3, 2), 0.5)}, r"shape \(3, 2\).*last axis"),
        ({"probabilities": [[-2, 1, 1, 1], [1, 1, 1, 1]]}, "softmax"),
        ({"probabilities": [0, 0, 1, np.nan]}, "nan"),
        ({"probabilities": [0, 0, 1, 1], "seeds": [3, 0, 0, 7]}, "classes are 1 and 2"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(dl.InputError, match=message):
        segment([0, 0, 9, 9], **options)


@given(arrays(float, (3, 2, 3), elements=st.floats(0.01, 1), fill=st.nothing()), st.floats(0, 1))
def test_with_more_labels_no_expansion_lowers_the_energy(shares, smoothness):
    costs = np.log(shares.max(axis=0) / shares)

    def energy(labels):
        cut = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in (0, 1))
        return np.choose(labels - 1, costs).sum() + smoothness * np.pi * cut

    options = {"smoothness": smoothness, "boundary": "potts", "connectivity": 4}
    result = segment(np.zeros((2, 3)), probabilities=shares, **options)
    assert result.energy == pytest.approx(energy(result.labels), abs=3e-3)
    for label, *moved in itertools.product((1, 2, 3), *[(False, True)] * 6):
        expanded = np.where(np.reshape(moved, (2, 3)), label, result.labels)
        assert energy(expanded) >= result.energy - 5e-3


def test_too_many_labels_to_learn():
    with pytest.raises(dl.InputError, match="at most 250"):
        segment(np.zeros(400), np.arange(400))


def test_the_options_of_a_cut_make_it_the_default():
    for options in ({"boundary": "potts"}, {"connectivity": 2}, {"probabilities": [0, 0, 1]}):
        assert dl.segment([0, 0, 9], [1, 0, 2], **options).method == "graph-cut"


def test_image_and_seeds_swapped():
    image, seeds, _ = noisy_ball()
    with pytest.raises(dl.InputError, match="is it the image"):
        segment(seeds, image)


def test_white_matter_from_thin_strokes(data):
    scores = []
    for path in sorted((data / "brain_ibsr/images").iterdir()):
        white = dl.read(data / "brain_ibsr/truth" / path.name).data == 3
        seeds = thin_strokes(np.uint8(1) + white, seed=1)
        assert np.mean(seeds > 0) < 0.01
        scores.append(dice(segment(dl.read(path), seeds).labels == 2, white))
    assert np.mean(scores) >= 0.88
