"""The features against SciPy and NumPy, and the predictors against scikit-learn."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from delineo.ops.eigenvalues import eigenvalues_3d
from delineo.terms.learning import PixelFeatures, features, fitting, softmax
from delineo.terms.learning.scale_space import SCALES


def described(values, sizes, valid=None):
    """Of shape (level, feature, ...), with the derivatives as they were before being tamed."""
    own = PixelFeatures(np.float32(values), valid, np.copy, sizes)
    rows = own.at(np.arange(values[0].size)).T.astype(float)
    levels = rows.reshape(own.layout.levels, -1, *values.shape[1:])
    tamed = levels[:, 1:]
    levels[:, 1:] = tamed * (abs(tamed) + np.sqrt(tamed**2 + 0.08)) / 2
    return levels


@pytest.mark.parametrize(("shape", "sizes"), [((70, 45), (1, 1)), ((9, 30, 21), (2.5, 1, 1))])
def test_the_levels_are_scipys_gaussians(shape, sizes):
    values = np.random.default_rng(0).random((2, *shape))
    scales, found = SCALES[len(shape)], described(values, sizes)
    for level, (channel, scale) in zip(found, itertools.product(values, scales), strict=False):
        expected = ndimage.gaussian_filter(channel, np.divide(scale, sizes))
        # Gaussians that are narrower than a pixel do not quite add up.
        assert np.abs(level[0] - expected).mean() < (0.01 if scale > 0.5 else 1e-6)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 1.5), (2, 1, 1.25)])
def test_derivatives_of_a_quadric_in_physical_units(sizes):
    ndim, rng = len(sizes), np.random.default_rng(1)
    hessian, slope = rng.normal(0, 0.01, (ndim, ndim)), rng.normal(0, 0.1, ndim)
    hessian += hessian.T
    points = (np.moveaxis(np.indices([41] * ndim), 0, -1) - 20) * sizes
    values = points @ slope + np.einsum("...i,ij,...j", points, hessian, points) / 2
    found = described(values[np.newaxis], sizes)[..., *[20] * ndim]
    for level, scale in zip(found, SCALES[ndim][:3], strict=False):
        expected = [scale * np.linalg.norm(slope), *scale**2 * np.linalg.eigvalsh(hessian)[::-1]]
        np.testing.assert_allclose(level[1:], expected, atol=1e-4)


@settings(max_examples=60)
@given(st.lists(st.integers(-3, 3), min_size=6, max_size=6))
def test_eigenvalues_even_if_they_coincide(entries):
    zz, yy, xx, zy, zx, yx = entries
    expected = np.linalg.eigvalsh([[zz, zy, zx], [zy, yy, yx], [zx, yx, xx]])[::-1]
    np.testing.assert_allclose(eigenvalues_3d(*np.float32(entries)), expected, atol=5e-3)


def test_the_edge_of_a_mask_is_no_edge():
    valid = np.hypot(*np.indices((50, 50)) - 20) < 18
    found = described(np.full((1, 50, 50), 0.7), (1, 1), valid)[: len(SCALES[2])][..., valid]
    np.testing.assert_allclose(found[:, 0], 0.7, atol=1e-5)
    np.testing.assert_allclose(found[:, 1:], 0, atol=1e-4)


@pytest.mark.parametrize("shape", [(400, 290), (300, 5, 140)])
def test_blocks_leave_no_seams(shape, monkeypatch):
    rng = np.random.default_rng(0)
    values, valid = rng.random((1, *shape), np.float32), rng.random(shape) < 0.9
    pixels, results = np.flatnonzero(valid)[::37], []
    for most in (10**9, 1):
        monkeypatch.setattr(features, "_BLOCK", most)
        own = PixelFeatures(values, valid, np.copy, [1] * len(shape))
        results.append(own.mapped(lambda runs: runs.swapaxes(0, 1), own.layout.size))
        np.testing.assert_array_equal(
            own.at(pixels).T, results[-1].reshape(-1, valid.size)[:, pixels]
        )
    assert len(own._blocks) > 3
    np.testing.assert_array_equal(*results)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 3, 11])
@pytest.mark.parametrize(
    "peer",
    [
        LogisticRegression(),
        MLPClassifier((13, 9), max_iter=20, learning_rate_init=0.05, random_state=0),
        RandomForestClassifier(5, max_depth=7, random_state=0),
    ],
)
def test_predictions_are_scikit_learns(peer, classes):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(640, 14)).astype(np.float32)
    peer.fit(rows[:320], (rows + rng.normal(size=rows.shape))[:320, :classes].argmax(axis=1))
    if isinstance(peer, RandomForestClassifier):
        own = fitting.forest_of(peer.estimators_)
    else:
        own = fitting.network_of(fitting.layers_of(peer))
    scores = own.scores(rows.reshape(-1, 16, 14).swapaxes(1, 2).copy())
    found = softmax(scores).reshape(classes, -1).T
    np.testing.assert_allclose(found, peer.predict_proba(rows), atol=2e-5)
