"""Inputs that tools often get wrong, put to every method that takes no strokes."""

import functools

import numpy as np
import pytest

import delineo as dl
from tests.layouts import LAYOUTS
from tests.segmentation.test_pitfalls import noisy_ball

CASES = {
    "phases": {"method": "phases", "classes": 2},
    "chan-vese": {"method": "convex-chan-vese"},
    "otsu": {"method": "threshold"},
    "multi-otsu": {"method": "threshold", "classes": 4},
    "k-means": {"method": "k-means", "classes": 3},
    "blurred": {"method": "threshold", "blur": 1},
    "split-merge": {"method": "split-merge", "min_size": 4, "blur": 1},
    "components": {"method": "components"},
    **{name: {"method": "edges", "operator": name} for name in ("canny", "sobel", "laplacian")},
    "texture": {"method": "k-means", "texture": "both", "texture_scale": 2},
}


@pytest.fixture(params=CASES)
def segment(request):
    return functools.partial(dl.segment, **CASES[request.param])


def ball(shape=(40, 44), channels=()):
    image, _, truth = noisy_ball(shape, channels)
    return image // 2 + np.uint8(60) * truth


@pytest.mark.parametrize("channels", [(), (3,)])
def test_unit_offset_and_dtype_do_not_matter(segment, channels):
    if segment.keywords["method"] == "components":
        image = ball() > 100
        changed = [image * 0.001, image * np.uint8(255), image * np.float16(3)]
    else:
        image = ball(channels=channels)
        changed = [image * 0.001, image * 255.0, image + 1000.0, image.astype(np.uint16) * 257]
        changed += [image.astype(np.float16), image.astype(np.int64) + 2**40]
        segment = functools.partial(segment, channel_axis=0 if channels else None)
    expected = segment(image).labels
    assert len(np.unique(expected)) > 1
    for each in changed:
        np.testing.assert_array_equal(segment(each), expected)


@pytest.mark.parametrize(
    "method", ["phases", "threshold", "k-means", "split-merge", "components", "edges"]
)
def test_no_digit_of_a_64_bit_integer_is_lost(method):
    image = ball().astype(np.int64)
    expected = dl.segment(image, method=method)
    np.testing.assert_array_equal(dl.segment(image + 2**60, method=method), expected)


def test_the_spacings_unit_does_not_matter(segment):
    image, spacing = ball((9, 20, 22)), np.array([3, 1, 1.2])
    expected = segment(image, spacing=spacing)
    assert expected.geometry.spacing == pytest.approx(spacing)
    for factor in (0.001, 1000):
        np.testing.assert_array_equal(segment(image, spacing=spacing * factor), expected)
    with pytest.raises(dl.InputError, match="spacing"):
        segment(image, spacing=(0, 1, 1))


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_layouts_do_not_matter_and_the_image_is_untouched(segment, dtype):
    image = ball().astype(dtype)
    expected = segment(image)
    np.testing.assert_array_equal(image, ball())
    for layout in LAYOUTS:
        np.testing.assert_array_equal(segment(layout(image)), expected)


def test_axes_of_length_1_and_few_slices(segment):
    image = ball()
    for axis in range(3):
        expected = np.expand_dims(segment(image).labels, axis)
        np.testing.assert_array_equal(segment(np.expand_dims(image, axis)), expected, strict=True)
    assert segment([image, image]).labels.any()


def test_missing_and_masked_pixels_have_no_say(segment):
    image, mask = ball() * 1.0, np.ones((40, 44), bool)
    mask[:, :7] = mask[20, 20] = False
    expected = segment(np.where(mask, image, -1e6), mask=mask).labels
    assert not expected[~mask].any()
    image[~mask], image[20, 20] = np.nan, np.inf
    with pytest.warns(dl.DelineoWarning, match="281 pixels") as warnings:
        result = segment(image)
    np.testing.assert_array_equal(result, expected)
    assert (result.non_finite, len(warnings)) == (281, 1)
    with pytest.raises(dl.InputError, match="every pixel"):
        segment(image * np.nan)


@pytest.mark.filterwarnings("ignore::delineo.core.errors.DelineoWarning")
@pytest.mark.parametrize("shape", [(1, 1), (9, 9), (3, 4, 5)])
def test_a_constant_image_is_one_region(segment, shape):
    assert np.unique(segment(np.full(shape, 7.0)).labels).tolist() in ([0], [1])


def test_too_few_values_give_a_warning():
    with pytest.warns(dl.DelineoWarning, match="all alike"):
        assert not dl.segment([5, 5], method="threshold").labels.any()
    for image, axis in (([5, 5, 9], None), ([[5, 5, 9]] * 2, 0)):
        with pytest.warns(dl.DelineoWarning, match="too few distinct values for 3 classes"):
            result = dl.segment(image, method="k-means", classes=3, channel_axis=axis)
        assert result.labels.tolist() == [1, 1, 2]


def test_the_thread_count_does_not_matter(segment):
    image = np.tile(ball((20, 40, 44)), (2, 3, 2))
    with dl.threads(1):
        expected = segment(image)
    with dl.threads(3):
        np.testing.assert_array_equal(segment(image), expected)


def test_each_slice_is_segmented_as_an_image(segment):
    image = ball((20, 3, 24))
    result, highest = segment(image, each_slice=1), 0
    slices = [segment(image[:, index]) for index in range(3)]
    for index, each in enumerate(slices):
        labels = each.labels.astype(int)
        np.testing.assert_array_equal(result.labels[:, index], (labels + highest) * (labels > 0))
        highest += labels.max() * (each.method in ("components", "split-merge"))
    assert (result.method, result.background) == (each.method, sum(e.background for e in slices))


@pytest.mark.parametrize("each_slice", [None, 0])
def test_seeds_are_refused(segment, each_slice):
    image = ball((3, 9, 9))
    with pytest.raises(dl.InputError, match="no use for seeds"):
        segment(image, np.ones_like(image), each_slice=each_slice)
    with pytest.raises(dl.InputError, match="no use for seeds"):
        dl.segmentation.METHODS[segment.keywords["method"]](image, np.ones_like(image))


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("threshold", {"classes": "auto"}, "use the method phases"),
        ("k-means", {"classes": "auto"}, "use the method phases"),
        ("phases", {"classes": 33}, "at most 32"),
        ("phases", {"classes": "three"}, "classes is 'three'"),
        ("phases", {"shading": 9}, "shading is 9"),
        ("phases", {"superpixels": 0}, "superpixels is 0"),
        ("k-means", {"classes": 0}, "classes is 0"),
        ("k-means", {"classes": 2.5}, "classes is 2.5"),
        ("threshold", {"classes": 256}, "at most 255"),
        ("threshold", {"low": 2, "high": 1}, "low is 2 and high is 1"),
        ("threshold", {"low": np.nan}, "low is nan"),
        ("threshold", {"high": (1, 2)}, "give one number"),
        ("threshold", {"low": "dark"}, "low has dtype"),
        ("threshold", {"low": 1, "classes": 2}, "low and classes"),
        ("threshold", {"high": 1, "reference": 2}, "high and reference"),
        ("threshold", {"classes": 2, "hysteresis": 1}, "hysteresis is for one object"),
        ("threshold", {"tolerance": 1}, "give reference too"),
        ("threshold", {"distance": "squared"}, "give reference too"),
        ("threshold", {"reference": np.inf}, "finite"),
        ("threshold", {"reference": 1, "deviation": 1}, "distance gaussian"),
        ("threshold", {"reference": 1, "distance": "gaussian", "deviation": 0}, "deviation is 0"),
        ("threshold", {"connectivity": 6}, "connectivity is 6"),
        ("split-merge", {"tolerance": -1}, "tolerance is -1"),
        ("components", {}, "threshold it first"),
        ("components", {"min_size": 3, "max_size": 2}, "larger max_size"),
        ("edges", {"operator": "roberts"}, "choose from canny"),
        ("edges", {"strength": -1}, "strength is -1"),
        ("edges", {"texture": "silk"}, "texture is 'silk'"),
        ("edges", {"texture": "both", "texture_scale": 0}, "texture_scale is 0"),
        ("edges", {"texture_scale": 2}, "give texture too"),
    ],
)
def test_bad_options(method, options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.segment(ball() / 7, method=method, **options)
