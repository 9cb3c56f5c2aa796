import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, floating_dtypes, integer_dtypes, unsigned_integer_dtypes
from scipy import ndimage
from skimage import morphology, segmentation

import delineo as dl
from delineo.ops import ascending
from delineo.segmentation import Hierarchy, watershed
from tests.segmentation.truth import random_problem


def hills(shape, seed=0):
    return ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1)


def flood(relief, seeds=None, **options):
    return watershed(relief, seeds, relief=relief, **options).labels


@given(arrays(integer_dtypes() | unsigned_integer_dtypes() | floating_dtypes(), st.integers(1, 40)))
def test_the_order_is_exact_for_every_dtype(values):
    values = np.nan_to_num(values)
    order = ascending(values)
    expected = np.argsort(values, kind="stable")
    np.testing.assert_array_equal(np.where(order < 0, ~order, order), expected)
    np.testing.assert_array_equal(order[:-1] < 0, values[expected[1:]] != values[expected[:-1]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "connectivity"), [((300, 310), 4), ((60, 70), 8), ((20, 21, 22), 6), ((9, 9, 9), 26)]
)
def test_the_same_as_scikit_image_where_nothing_ties(shape, connectivity, dtype):
    ranks = np.argsort(np.argsort(hills(shape), axis=None)).reshape(shape)
    relief, (seeds, _) = (ranks * 0.37 - 99).astype(dtype), random_problem(0, shape, labels=9)
    rank = 1 if connectivity in (4, 6) else len(shape)
    expected = segmentation.watershed(relief, seeds, rank)
    np.testing.assert_array_equal(flood(relief, seeds, connectivity=connectivity), expected)
    found, expected = (
        flood(relief, connectivity=connectivity),
        segmentation.watershed(relief, None, rank),
    )
    assert len(set(zip(found.flat, expected.flat, strict=True))) == found.max() == expected.max()


def test_a_plateau_is_split_down_the_middle():
    assert flood([0, 5, 5, 5, 5, 5, 5, 1], [1, 0, 0, 0, 0, 0, 0, 2]).tolist() == [1] * 4 + [2] * 4
    assert flood([0, 5, 5, 5, 0], [2, 0, 0, 0, 1]).tolist() == [2, 2, 2, 1, 1]


def test_the_last_digit_of_a_large_integer_counts():
    relief, seeds = np.array([0, 1, 2, 3, 4, 5, 9, 0]), [1, 0, 0, 0, 0, 0, 0, 2]
    assert (
        flood(relief + 2**60, seeds).tolist() == flood(relief, seeds).tolist() == [1] * 6 + [2] * 2
    )


def test_ninety_thousand_basins_stay_apart():
    relief = np.ones((600, 600), np.uint8)
    relief[::2, ::2] = 0
    labels = flood(relief)
    assert (labels.dtype, len(np.unique(labels))) == (np.uint32, 90_000)
    seeds = labels * (relief == 0)
    for method in ("watershed", "spanning-forest", "auto"):
        assert len(np.unique(dl.segment(relief, seeds, method=method))) == 90_000


def test_lines_part_the_regions_and_change_nothing_else():
    relief, (seeds, _) = hills((50, 60)), random_problem(1, (50, 60), labels=9)
    plain, lined = flood(relief, seeds), flood(relief, seeds, lines=True)
    np.testing.assert_array_equal(lined[lined > 0], plain[lined > 0])
    for one, other in ((lined[1:], lined[:-1]), (lined[:, 1:], lined[:, :-1])):
        assert not ((one != other) & (one > 0) & (other > 0)).any()
    assert not ((lined == 0) & ~segmentation.find_boundaries(plain)).any()
    assert flood([0, 0, 1, 0], [1, 2, 0, 3], lines=True).tolist() == [1, 2, 0, 3]


@pytest.mark.parametrize("shape", [(80, 90), (20, 21, 22)])
def test_a_cut_by_depth_keeps_the_minima_that_deep(shape):
    relief = hills(shape)
    tree = Hierarchy(relief, relief=relief)
    for depth in (0.01, 0.05, 0.1):
        labels, deep = (
            tree.cut(depth=depth).labels,
            morphology.h_minima(relief, depth, ndimage.generate_binary_structure(len(shape), 1)),
        )
        assert sorted(labels[deep > 0]) == list(range(1, labels.max() + 1))


def test_cuts_are_nested_connected_and_as_many_as_asked():
    image = (200 * hills((60, 70))).astype(np.uint8)
    tree = Hierarchy(image)
    finer = tree.cut().labels
    for count in (50, 7, 1):
        labels = tree.cut(regions=count).labels
        assert labels.max() == morphology.label(labels, connectivity=1).max() == count
        assert len(set(zip(finer.flat, labels.flat, strict=True))) == finer.max()
        np.testing.assert_array_equal(watershed(image, regions=count), finer := labels)


@pytest.mark.parametrize("method", ["watershed", "spanning-forest"])
def test_a_sharp_edge_holds_along_a_coarse_axis(method):
    y, x = np.indices((60, 80))
    disc, seeds = np.hypot(y - 30, x - 40) < 15, np.zeros((60, 80), int)
    seeds[30, 40], seeds[5, 8] = 1, 2
    image = disc + np.random.default_rng(0).normal(0, 0.05, disc.shape)
    labels = dl.segment(image, seeds, method=method, spacing=(1, 20)).labels
    assert np.mean((labels == 1) == disc) > 0.98


def test_a_mask_keeps_its_parts_apart():
    assert flood([0, 1, 0, 1, 0], mask=[1, 1, 0, 1, 1], regions=1).tolist() == [1, 1, 0, 2, 2]


def test_missing_heights_are_left_out():
    with pytest.warns(dl.DelineoWarning, match="1 pixels are NaN"):
        result = watershed([0, 0, 0], [1, 0, 2], relief=[0, np.nan, 0])
    assert result.labels.tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [1, 0, 2], "depth": 1}, "leave them out"),
        ({"depth": 1, "regions": 2}, "one of them"),
        ({"regions": 0}, "regions is 0"),
        ({"relief": [1, 2]}, "relief has shape"),
        ({"relief": [1, 2, 3], "blur": 1}, "smooth your relief"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(dl.InputError, match=message):
        watershed([0, 0, 9], **options)
