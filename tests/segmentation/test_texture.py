import numpy as np
import pytest
from scipy import ndimage

import delineo as dl
from tests.io.test_round_trips import OBLIQUE


def named(image, kind, **options):
    features = dl.texture_features(image, kind, **options)
    return dict(zip(features.metadata["channels"], features.data, strict=True))


def two_weaves():
    """Equally bright, with stripes that run one way on the left and the other on the right."""
    y, x = np.indices((64, 96))
    noise = np.random.default_rng(0).normal(0, 0.3, x.shape)
    return np.where(x < 48, np.sin(x + y), np.sin(x - y)) + noise, x >= 48


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 1, 0.7)])
def test_the_tensor_of_a_wave_is_the_square_of_its_direction(spacing):
    direction = np.array([2, -3, 6]) / 7
    wave = np.sin(0.3 * (np.moveaxis(np.indices((40, 40, 50)), 0, -1) * spacing) @ direction)
    found = named(wave, "structure-tensor", spacing=spacing)
    for name in ("zz", "zy", "zx", "yy", "yx", "xx"):
        expected = np.prod([direction["zyx".index(axis)] for axis in name])
        assert found[name][20, 20, 25] == pytest.approx(expected, abs=0.02)


def test_the_granulometry_is_that_of_scipys_openings():
    image = np.random.default_rng(0).random((40, 50))
    image[:3], image[-3:] = 0.0, 1.0  # for a spread of 1
    found = named(image, "granulometry")
    for name, sieve in {"bright": ndimage.grey_opening, "dark": ndimage.grey_closing}.items():
        for radius in (1, 2, 4):
            lost = sieve(image, radius // 2 * 2 + 1) - sieve(image, 2 * radius + 1)
            expected = ndimage.gaussian_filter(np.abs(lost), 4)
            np.testing.assert_allclose(found[f"{name} {radius}"], expected, atol=1e-5)


def test_grains_are_told_apart_by_size():
    y, x = np.indices((64, 128))
    image = np.where(x < 64, (x // 2 + y // 2) % 2, (x // 6 + y // 6) % 2)
    labels = dl.segment(image, method="k-means", texture="granulometry").labels
    assert np.mean((labels == labels[0, -1]) == (x >= 64)) > 0.95


def test_the_geometry_is_kept_and_what_is_left_out_is_nan():
    image = np.random.default_rng(0).random((6, 7, 8, 2))
    scan, mask = dl.Image(image, geometry=OBLIQUE, channel_axis=3), image[..., 0] > 0.2
    features = dl.texture_features(scan, mask=mask)
    assert (features.shape, features.channel_axis) == ((15, 6, 7, 8), 0)
    np.testing.assert_array_equal(features.to_world([[1, 2, 3]]), scan.to_world([[1, 2, 3]]))
    np.testing.assert_array_equal(np.isfinite(features.data), [mask] * 15)


@pytest.mark.parametrize("method", ["auto", "graph-cut", "random-walker", "k-means", "threshold"])
def test_texture_feeds_any_method(method):
    image, truth = two_weaves()
    seeds = np.zeros(image.shape, np.uint8)
    seeds[10:54, 10:30:8], seeds[10:54, 66:86:8] = 1, 2
    seeds = seeds if method in dl.segmentation.SEEDED else None
    result = dl.segment(image, seeds, method=method, texture="structure-tensor")
    assert np.mean((result.labels == result.labels[32, 80]) == truth) > 0.97
    features = dl.texture_features(image, "structure-tensor")
    np.testing.assert_array_equal(result, dl.segment(features, seeds, method=method))


def test_the_plies_of_a_fibre_composite(data):
    scan = dl.read(data / "microct/fibres.tif")
    labels = dl.segment(scan, method="k-means", classes=4, texture="structure-tensor").labels
    plies = [np.bincount(labels[60:90, y, 60:90].ravel()) for y in (15, 48, 78, 110, 140)]
    assert min(each.max() / each.sum() for each in plies) > 0.7
    ids = [each.argmax() for each in plies]
    assert (len(set(ids)), ids[0]) == (4, ids[-1])
