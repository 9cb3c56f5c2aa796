"""The direct methods against brute force, known shapes and scikit-image."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import feature, filters, measure

import delineo as dl
from delineo import terms
from delineo.ops.filters import Blur, dilated, eroded
from delineo.segmentation import components, edges, k_means, split_merge, threshold
from tests.segmentation.test_pitfalls import noisy_ball

SHAPES = [(45, 52), (22, 27, 30)]


def scatter(values, labels):
    return sum(values[labels == n].var() * np.sum(labels == n) for n in np.unique(labels))


def radii(shape, spacing=1):
    """From a point near the middle."""
    places = np.moveaxis(np.indices(shape), 0, -1) - np.divide(shape, 2.03)
    return np.linalg.norm(places * spacing, axis=-1)


@pytest.mark.parametrize("shape", [(7,), (3, 40), (5, 2, 2100)])
def test_filters_are_scipys(shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    spacing, reach = (3, 1, 0.5)[: len(shape)], (4, 0, 2)[: len(shape)]
    expected = ndimage.gaussian_filter(values, np.minimum(np.divide(1.5, spacing), shape))
    np.testing.assert_allclose(Blur(1.5, shape, spacing, None)(values), expected, atol=1e-6)
    sides = 2 * np.array(reach) + 1
    np.testing.assert_array_equal(eroded(values, reach), ndimage.minimum_filter(values, sides))
    np.testing.assert_array_equal(dilated(values, reach), ndimage.maximum_filter(values, sides))


@given(st.lists(st.integers(-40, 40), min_size=5, max_size=11, unique=True), st.integers(1, 5))
def test_otsu_is_the_optimum(levels, classes):
    values = np.repeat(levels, np.arange(len(levels)) % 4 + 1)
    cuts = itertools.combinations(sorted(levels)[1:], classes - 1)
    least = min(scatter(values, np.digitize(values, each)) for each in cuts)
    result = threshold(values, classes=classes)
    assert scatter(values, result.labels) == pytest.approx(least)
    np.testing.assert_array_equal(result, 1 + np.searchsorted(result.thresholds, values))


def test_otsu_is_scikit_images(data):
    for name in ("cement", "concrete_xray"):
        scan = dl.read(data / f"microct/{name}.tif").data
        labels, theirs = threshold(scan).labels, scan > filters.threshold_otsu(scan)
        assert np.mean(labels == theirs) > 0.9999
        assert scatter(scan, labels) <= scatter(scan, theirs)
    scan = dl.read(data / "microct/bone.tif").data
    theirs = np.digitize(scan, filters.threshold_multiotsu(scan, 4), right=True)
    assert scatter(scan, threshold(scan, classes=4).labels) <= scatter(scan, theirs)


def test_many_classes():
    truth = np.random.default_rng(0).integers(1, 41, (200, 200))
    image = truth + np.random.default_rng(1).uniform(-0.3, 0.3, truth.shape)
    np.testing.assert_array_equal(threshold(image, classes=40), truth)


@pytest.mark.parametrize("far", [-9999, -3e38, 1.7e308])
def test_a_no_data_value_takes_one_class_and_spoils_no_other(far):
    image = noisy_ball()[0] / 255
    padded = np.pad(image, 4, constant_values=far)
    labels = threshold(padded, classes=4).labels[4:-4, 4:-4]
    np.testing.assert_array_equal(labels - (far < 0), threshold(image, classes=3))


def test_rare_classes_far_above_faint_noise():
    truth = np.ones((100, 100), int)
    truth[:5, :5], truth[-5:, -5:] = 2, 3
    image = truth + np.random.default_rng(0).normal(0, 1e-6, truth.shape)
    np.testing.assert_array_equal(threshold(image, classes=3), truth)


def test_a_range_holds_its_ends_in_the_images_units():
    assert threshold(np.uint8([0, 9, 10, 255]), low=9.5, high=300).labels.tolist() == [0, 0, 1, 1]
    assert threshold(np.float32([0.1, 0.2, 0.3]), low=0.1, high=0.2).labels.tolist() == [1, 1, 0]
    assert threshold([-900, -500, 40], high=-500).labels.tolist() == [1, 1, 0]
    assert threshold(2**60 + np.arange(3), low=2**60 + 1).labels.tolist() == [0, 1, 1]
    colours = [[200, 10], [200, 90], [20, 10]]
    assert threshold(colours, low=(100, 0), high=(255, 50), channel_axis=1).labels.tolist() == [
        1,
        0,
        0,
    ]


def test_a_range_after_blurring():
    image = noisy_ball()[0]
    expected = ndimage.gaussian_filter(image * 1.0, (1, 4)) >= 120
    np.testing.assert_array_equal(threshold(image, low=120, blur=2, spacing=(4, 1)), expected)


@pytest.mark.parametrize(
    ("options", "formula"),
    [
        ({"distance": "absolute", "tolerance": 40}, lambda d: np.abs(d).sum(-1)),
        ({"distance": "squared", "tolerance": 900}, lambda d: (d**2).sum(-1)),
        (
            {"distance": "gaussian", "tolerance": 0.6, "deviation": (10, 20, 40)},
            lambda d: 1 - np.exp(-((d / (10, 20, 40)) ** 2).sum(-1) / 2),
        ),
    ],
)
def test_distances_from_a_reference(options, formula):
    image, reference = np.moveaxis(noisy_ball(channels=(3,))[0], 0, -1), (140, 130, 150)
    distances = formula(image - np.array(reference))
    result = threshold(image, reference=reference, channel_axis=-1, **options)
    np.testing.assert_array_equal(result, distances <= options["tolerance"])
    chosen = threshold(image, reference=reference, channel_axis=-1, **options | {"tolerance": None})
    np.testing.assert_array_equal(chosen, 1 - threshold(distances).labels)


@pytest.mark.parametrize("shape", SHAPES)
def test_hysteresis_is_scikit_images(shape):
    image = noisy_ball(shape)[0]
    expected = filters.apply_hysteresis_threshold(image, 139, 179)
    np.testing.assert_array_equal(threshold(image, low=180, hysteresis=40), expected)
    (otsu,) = threshold(image).thresholds
    expected = filters.apply_hysteresis_threshold(image, otsu - 5, otsu)
    np.testing.assert_array_equal(threshold(image, hysteresis=5), expected)


def test_grey_saved_as_colour_has_the_same_threshold():
    image = noisy_ball()[0]
    result = threshold([image] * 3, channel_axis=0)
    np.testing.assert_array_equal(result, threshold(image))
    assert int(result.thresholds[0]) == threshold(image).thresholds[0]


@pytest.mark.parametrize("classes", [3, 7, 16])
def test_k_means_finds_clusters_of_unequal_sizes_by_rising_intensity(classes):
    rng = np.random.default_rng(classes)
    colours = rng.permutation(list(itertools.product(range(4), repeat=3)))[:classes]
    colours = colours + rng.uniform(0, 0.2, colours.shape)
    colours = colours[np.argsort(colours.sum(axis=1))]
    truth = rng.choice(classes, (90, 90), p=rng.dirichlet([3] * classes))
    image = colours[truth] + rng.normal(0, 0.03, (90, 90, 3))
    result = k_means(image, classes=classes, channel_axis=-1)
    np.testing.assert_array_equal(result, truth + 1)
    assert result.converged


def test_k_means_heeds_a_channel_in_a_smaller_unit():
    y, x = np.indices((20, 20)) // 10
    image = np.random.default_rng(0).normal([y, x], 0.02) * [[[1e4]], [[1]]]
    labels = k_means(image, classes=4, channel_axis=0).labels
    assert len(np.unique(labels)) == len(np.unique(4 * labels + 2 * y + x)) == 4


def test_a_constant_channel_changes_nothing():
    image = noisy_ball(channels=(2,))[0] * [[[1e-9]], [[2e-9]]]
    with_alpha = [*image, np.ones(image.shape[1:])]
    for method in (k_means, threshold, edges):
        expected = method(image, channel_axis=0)
        np.testing.assert_array_equal(method(with_alpha, channel_axis=0), expected)


@pytest.mark.parametrize("channels", [1, 4])
def test_each_centre_is_the_mean_of_the_samples_nearest_to_it(channels):
    samples = np.random.default_rng(0).normal(size=(channels, 2000)).astype(np.float32)
    centres, _ = terms.k_means_centres(samples, 5)
    nearest = np.linalg.norm(samples[..., None] - centres[:, None], axis=0).argmin(axis=1)
    means = [samples[:, nearest == each].mean(axis=1) for each in range(5)]
    np.testing.assert_allclose(centres.T, means, atol=1e-5)


@pytest.mark.parametrize("shape", [(37,), (33, 50), (9, 17, 21)])
@pytest.mark.parametrize("coarse", [1, 5])
def test_split_merge_finds_the_flat_pieces(shape, coarse):
    rng = np.random.default_rng(0)
    image = np.digitize(ndimage.gaussian_filter(rng.normal(size=shape), 3), (-0.02, 0.02)) + 1
    mask, spacing = rng.random(shape) > 0.05, (coarse, 1, 1)[: len(shape)]
    result = split_merge(image, tolerance=0, mask=mask, spacing=spacing)
    np.testing.assert_array_equal(result, measure.label(image * mask, connectivity=1))


@pytest.mark.parametrize("shape", SHAPES)
def test_split_merge_sees_through_noise(shape):
    truth = radii(shape) < 9
    labels = split_merge(truth + np.random.default_rng(0).normal(0, 0.15, shape)).labels
    assert np.mean(labels == 1 + truth) > 0.995


def test_merged_regions_are_connected_unlike_and_large_enough():
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(70, 90)), 3)
    labels = split_merge(image, tolerance=0.02, min_size=30).labels
    np.testing.assert_array_equal(labels, measure.label(labels, connectivity=1))
    assert np.bincount(labels.ravel())[1:].min() >= 30
    means = ndimage.mean(image, labels, labels)
    steps = np.abs(np.diff(means))[np.diff(labels) != 0]
    assert steps.min() > 0.02


def test_a_speck_is_not_lost_in_a_large_block():
    image = np.zeros((100, 100))
    image[41, 73] = 1
    np.testing.assert_array_equal(split_merge(image), 1 + image)


def test_components_share_a_face_and_a_value():
    assert components([1, 2]).labels.tolist() == [1, 2]
    assert components([0, 0.5, 0, 0.5]).labels.tolist() == [0, 1, 0, 2]
    assert components([2**63 + 1, 2**63 + 2, 2**63 + 2]).labels.tolist() == [1, 2, 2]
    assert components(np.eye(3)).labels.max() == 3
    assert components(np.eye(3), connectivity=8).labels.max() == 1
    assert components(np.eye(3)[:, None] * np.eye(3), connectivity=26).labels.max() == 1


@pytest.mark.parametrize("options", [{}, {"max_size": 1}])
def test_90_000_components_stay_distinct(options):
    image = np.zeros((600, 600), np.uint8)
    image[::2, ::2] = 1
    labels = components(image, **options).labels
    np.testing.assert_array_equal(labels[::2, ::2].ravel(), np.arange(1, 90_001))


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({"min_size": 3}, [3, 5, 3]),
        ({"max_size": 3}, [2, 3, 1, 3]),
        ({"largest": 2}, [3, 5]),
        ({"largest": 1, "max_size": 4}, [3]),
        ({"min_size": 9}, []),
    ],
)
def test_size_filters(options, sizes):
    labels = components(np.repeat([7, 8, 7, 9, 7], [2, 3, 1, 5, 3]), **options).labels
    assert np.bincount(labels)[1:].tolist() == sizes


@pytest.mark.parametrize("operator", ["sobel", "prewitt"])
@pytest.mark.parametrize("shape", SHAPES)
def test_gradients_are_scipys(operator, shape):
    image = np.random.default_rng(0).random(shape)
    image[:5], image[-5:] = 0.0, 1.0  # for a spread of 1
    scale = 2 * (4 if operator == "sobel" else 3) ** (len(shape) - 1)
    slopes = ndimage.generic_gradient_magnitude(image, getattr(ndimage, operator)) / scale
    np.testing.assert_array_equal(
        edges(image, operator=operator, strength=0.2, blur=0), slopes > 0.2
    )


@pytest.mark.parametrize("operator", ["canny", "laplacian"])
@pytest.mark.parametrize("spacing", [(1, 1), (2.5, 1), (1, 1, 1), (2.5, 1, 1)])
def test_thin_edges_enclose_a_ball(operator, spacing):
    distance = radii((44,) * len(spacing), spacing) - 15
    image = (distance < 0) + np.random.default_rng(0).normal(0, 0.05, distance.shape)
    found = edges(image, operator=operator, spacing=spacing).labels > 0
    assert np.abs(distance[found]).max() <= max(spacing) + 0.2
    rim = (distance < 0) & ~ndimage.binary_erosion(distance < 0)
    assert found.sum() < 1.7 * rim.sum()
    assert ndimage.label(~found)[0][(22,) * len(spacing)] > 1


def test_canny_is_scikit_images():
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(120, 120)), 3)
    image /= np.ptp(np.percentile(image, (2, 98)))
    theirs = feature.canny(image, 1, 8 * 0.05, 8 * 0.1, mode="reflect")[1:-1, 1:-1]
    ours = edges(image, strength=0.1, hysteresis=0.05).labels[1:-1, 1:-1]
    assert np.sum(ours != theirs) < 0.02 * theirs.sum()


@pytest.mark.parametrize("operator", ["canny", "sobel", "laplacian"])
@pytest.mark.parametrize("blur", [0, 1])
def test_neither_noise_nor_a_masks_border_is_an_edge(operator, blur):
    image = np.random.default_rng(0).normal(size=(150, 150))
    assert edges(image, operator=operator, blur=blur).labels.mean() < 0.002
    halves = np.repeat([[0, 9]], 20, axis=1).repeat(40, axis=0)
    found = edges(halves, operator=operator, blur=blur, mask=radii((40, 40)) < 15).labels
    assert 19 in found.nonzero()[1]
    assert set(found.nonzero()[1]) <= {18, 19, 20, 21}


@pytest.mark.parametrize("operator", ["canny", "laplacian"])
def test_an_edge_between_equally_bright_colours(operator):
    red = np.repeat([[0, 9]], 8, axis=1).repeat(6, axis=0)
    found = edges([red, 9 - red], operator=operator, channel_axis=0).labels
    assert found.nonzero()[1].tolist() == [7] * 6


def test_a_step_from_255_to_0_does_not_wrap():
    step = np.uint8([255, 255, 255, 0, 0, 0])
    assert edges(step, operator="sobel", blur=0, strength=0.49).labels.tolist() == [
        0,
        0,
        1,
        1,
        0,
        0,
    ]
    assert threshold(step, reference=255, tolerance=254).labels.tolist() == [1, 1, 1, 0, 0, 0]
