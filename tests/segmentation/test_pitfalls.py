"""Inputs that tools often get wrong, put to every seeded method."""

import functools

import numpy as np
import pytest

import delineo as dl
from tests.layouts import LAYOUTS

NEEDING_TWO_LABELS = "auto", "graph-cut", "continuous-max-flow", "grab-cut", "learned"


@pytest.fixture(params=dl.segmentation.SEEDED)
def segment(request):
    return functools.partial(dl.segment, method=request.param)


def noisy_ball(shape=(40, 44), channels=()):
    """An 8-bit image so noisy that any change to the energy shows, its seeds and its truth."""
    rng = np.random.default_rng(0)
    radius = np.sqrt(sum((i - n / 2) ** 2 for i, n in zip(np.indices(shape), shape, strict=True)))
    truth = radius < max(shape) / 3
    image = 100 + 40 * truth + rng.normal(0, 22, (*channels, *shape))
    seeds = (1 + truth) * (rng.random(shape) < 0.06)
    return np.clip(image, 0, 255).astype(np.uint8), seeds, truth


@pytest.mark.parametrize("ids", [(3, 7), (7, 3), (300, 70_000), (1, 2**32 + 1)])
def test_ids_come_back_unchanged(segment, ids):
    labels = segment([0, 0, 0, 1, 1, 1], [ids[0], 0, 0, 0, 0, ids[1]]).labels
    assert labels.tolist() == [ids[0]] * 3 + [ids[1]] * 3


@pytest.mark.parametrize("seeds", [[1, 2, 1], [7, 7, 7], [1, 2, 3]])
def test_every_pixel_seeded(segment, seeds):
    assert segment([5, 5, 9], seeds).labels.tolist() == seeds


def test_no_seeds(segment):
    if segment.keywords["method"] == "watershed":
        assert segment([0, 0, 9, 9]).labels.tolist() == [1, 1, 2, 2]
    else:
        with pytest.raises(dl.InputError, match="give seeds"):
            segment([0, 0, 9, 9])


def test_one_label(segment):
    arguments = np.ones((3, 4)), np.pad([[7]], ((0, 2), (0, 3)))
    if segment.keywords["method"] in NEEDING_TWO_LABELS:
        with pytest.raises(dl.InputError, match="needs two labels"):
            segment(*arguments)
    else:
        assert (segment(*arguments).labels == 7).all()


@pytest.mark.parametrize("shape", [(6, 60), (3, 4, 60)])
@pytest.mark.parametrize("channels", [1, 3])
def test_any_number_of_labels(segment, shape, channels):
    truth = np.broadcast_to(np.repeat([4, 9, 2, 300, 1], 12), shape)
    image = np.repeat([30, 0, 40, 10, 20], 12) + np.random.default_rng(0).random((channels, *shape))
    seeds = truth * np.isin(np.arange(60) % 12, (5, 6))
    labels = segment(image, seeds, channel_axis=0).labels
    assert np.mean(labels == truth) > 0.9
    np.testing.assert_array_equal(labels[seeds > 0], seeds[seeds > 0])


def test_a_single_pixel(segment):
    assert segment([[5]], [[3]]).labels.tolist() == [[3]]


def test_whole_floats_are_ids(segment):
    assert segment([0, 0, 9, 9], [1.0, 0, 0, 2.0]).labels.tolist() == [1, 1, 2, 2]


def test_pixels_cut_off_by_the_mask_are_reported(segment):
    with pytest.warns(dl.DelineoWarning, match="1 pixels are unreached"):
        result = segment([0, 0, 9, 9, 9], [1, 0, 2, 0, 0], mask=[1, 1, 1, 0, 1])
    assert (result.labels.tolist(), result.unreached) == ([1, 1, 2, 0, 0], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [[0, 0, 0]]}, "marks no pixel"),
        ({"seeds": [[1, 0, 1.5]]}, "1.5"),
        ({"seeds": [[1, np.nan, 2]]}, "nan"),
        ({"seeds": [[1, -1, 2]]}, "-1"),
        ({"seeds": [[1, 2]]}, "shape"),
        ({"mask": [[0, 0, 0]]}, "mask is empty"),
        ({"mask": [[0, 1, 0]]}, "inside the mask"),
        ({"image": [[np.nan, np.inf, -np.inf]]}, "every pixel"),
        ({"image": np.zeros((2, 2, 2, 2))}, "channel_axis"),
        ({"image": np.zeros((0, 3))}, "shape"),
        ({"image": "scan.nii"}, "is a path"),
        ({"image": [["a", "b", "c"]]}, "dtype"),
        ({"channel_axis": 5}, "channel_axis"),
        ({"smoothness": -1}, "smoothness"),
        ({"smothness": 1}, "no option smothness"),
        *(({"spacing": s}, "spacing") for s in [(1, 0), (1, -1), (1, np.nan), (1, 1, 1), "a"]),
    ],
)
def test_bad_input_is_named(segment, options, message):
    with pytest.raises(dl.InputError, match=message):
        segment(**{"image": [[0, 0, 9]], "seeds": [[1, 0, 2]], **options})


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(
    "change",
    [
        lambda image: image * 0.001,
        lambda image: image * 255.0,
        lambda image: image + 1000.0,
        lambda image: image.astype(np.uint16),
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.astype(np.float32) / 255,
        lambda image: image.astype(np.int64) + 2**60,
        *LAYOUTS,
    ],
)
def test_unit_offset_dtype_and_layout_do_not_matter(segment, change, channels):
    image, seeds, _ = noisy_ball(channels=channels)
    options = {"channel_axis": 0} if channels else {}
    changed = change(image)
    before = changed.copy()
    expected = segment(image, seeds, **options).labels
    np.testing.assert_array_equal(segment(changed, seeds, **options), expected)
    np.testing.assert_array_equal(changed, before)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_of_seeds_and_mask_does_not_matter(segment, layout):
    image, seeds, _ = noisy_ball()
    mask = np.ones(image.shape, np.int16)
    mask[:5] = 0
    expected = segment(image, seeds, mask=mask).labels
    np.testing.assert_array_equal(segment(image, layout(seeds), mask=layout(mask)), expected)


@pytest.mark.parametrize("factor", [0.001, 1000])
def test_the_unit_of_spacing_does_not_matter(segment, factor):
    image, seeds, _ = noisy_ball((12, 20, 22))
    spacing = np.array([3, 1, 1.1])
    expected = segment(image, seeds, spacing=spacing).labels
    np.testing.assert_array_equal(segment(image, seeds, spacing=spacing * factor), expected)


def test_non_finite_pixels_are_left_out_like_masked_ones(segment):
    image, seeds, _ = noisy_ball()
    holed = image.astype(float)
    holed[:3], holed[-1] = np.nan, np.inf
    with pytest.warns(dl.DelineoWarning, match="176 pixels"):
        result = segment(holed, seeds)
    assert result.non_finite == 176
    assert not result.labels[:3].any()
    np.testing.assert_array_equal(result, segment(image, seeds, mask=np.isfinite(holed)))


def test_a_masked_array_brings_its_mask(segment):
    image, seeds, _ = noisy_ball()
    mask = np.indices(image.shape)[0] > 12
    expected = segment(image, seeds, mask=mask).labels
    np.testing.assert_array_equal(segment(np.ma.array(image, mask=~mask), seeds), expected)


def test_what_lies_outside_the_mask_does_not_matter(segment):
    image, seeds, _ = noisy_ball()
    mask = np.indices(image.shape)[0] > 12
    expected = segment(image, seeds, mask=mask).labels
    np.testing.assert_array_equal(segment(np.where(mask, image, 1e30), seeds, mask=mask), expected)


def test_constant_image(segment):
    labels = segment(np.zeros(9), [1, 0, 0, 0, 0, 0, 0, 0, 2]).labels
    assert (labels[0], labels[-1], np.count_nonzero(np.diff(labels))) == (1, 2, 1)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_volume_one_voxel_deep_is_an_image(segment, axis):
    image, seeds, _ = noisy_ball()
    deep = segment(np.expand_dims(image, axis), np.expand_dims(seeds, axis)).labels
    np.testing.assert_array_equal(deep, np.expand_dims(segment(image, seeds).labels, axis))


@pytest.mark.parametrize("slices", [2, 3])
def test_a_few_slices(segment, slices):
    image, seeds, truth = noisy_ball((slices, 40, 44))
    assert np.mean((segment(image + 80.0 * truth, seeds).labels == 2) == truth) > 0.9


def test_an_eight_bit_step_does_not_wrap(segment):
    image = np.array([255, 255, 254, 255, 0, 0, 1, 0], np.uint8)
    assert segment(image, [1, 0, 0, 0, 0, 0, 0, 2]).labels.tolist() == [1] * 4 + [2] * 4


def test_the_same_on_every_run_and_any_number_of_threads(segment):
    image, seeds, _ = noisy_ball((70, 70, 70))
    results = []
    for count in (1, 2, 2, 5):
        with dl.threads(count):
            results.append(segment(image, seeds))
        np.testing.assert_array_equal(results[-1], results[0])
        assert results[-1].energy == results[0].energy


def test_an_image_larger_than_memory_is_refused_before_allocating(segment):
    huge = np.broadcast_to(np.uint8(0), (5000,) * 3)
    with pytest.raises(dl.InputError, match=r"needs about [\d,.]+ GB"):
        segment(huge, huge)
