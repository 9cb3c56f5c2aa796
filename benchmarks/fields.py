"""Random fields built from real images, with plain formulas that owe nothing to our terms."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

import delineo as dl
from benchmarks import problems
from benchmarks.harness import DATA

DISPARITIES = {"tsukuba": 16, "teddy": 60}


class Field(NamedTuple):
    unary: np.ndarray
    table: np.ndarray
    weights: list  # one array for each axis

    def mrf(self):
        return dl.MRF(self.unary, self.table, weights=self.weights)


def truncated(labels, most, power=1):
    gaps = np.abs(np.subtract.outer(np.arange(labels), np.arange(labels)))
    return np.minimum(gaps**power, most).astype(np.int32)


def stereo(name, most=2, weight=20, power=1):
    """Colour differences up to 60, and a weight that doubles where the left view is flat."""
    left, right = (
        dl.read(DATA / f"stereo/{name}/{side}.png").data.astype(np.int32)
        for side in ("left", "right")
    )
    unary = np.full((*left.shape[:2], DISPARITIES[name]), 60, np.int32)
    for shift in range(DISPARITIES[name]):
        gaps = np.abs(left[:, shift:] - right[:, : left.shape[1] - shift]).sum(axis=2)
        unary[:, shift:, shift] = np.minimum(gaps, 60)
    steps = [np.abs(np.roll(left, -1, axis) - left).max(axis=2) for axis in (0, 1)]
    weights = [np.where(each <= 8, 2 * weight, weight).astype(np.int32) for each in steps]
    return Field(unary, truncated(DISPARITIES[name], most, power), weights)


def potts_volume(name, side=96, labels=4, weight=60):
    """Squared distances to evenly spaced quantiles, with noise of a quarter of the spread added."""
    volume = problems.cube(name, side).astype(np.float32)
    volume = (volume - volume.mean()) / volume.std()
    levels = np.linspace(*np.quantile(volume, [0.03, 0.97]), labels)
    volume += np.random.default_rng(0).normal(0, 0.25, volume.shape)
    unary = np.minimum(200 * (volume[..., np.newaxis] - levels) ** 2, 2000).astype(np.int32)
    return Field(unary, truncated(labels, 1), [np.full(volume.shape, weight, np.int32)] * 3)


class Binary(NamedTuple):
    unary: np.ndarray
    edges: np.ndarray
    tables: np.ndarray

    def mrf(self):
        return dl.MRF(self.unary, self.tables, edges=self.edges)


def fusion_move(name):
    """Between the best disparities of windows of two sizes, under a truncated quadratic prior."""
    field = stereo(name, most=9, weight=6, power=2)
    options = np.stack(
        [ndimage.uniform_filter(field.unary * 1.0, (n, n, 1)).argmin(axis=2) for n in (1, 5)], -1
    )
    _, tails, heads, weights, _ = problems.as_graph(options[..., 0], field.weights)
    flat = options.reshape(-1, 2)
    tables = field.table[flat[tails, :, np.newaxis], flat[heads, np.newaxis]]
    unary = np.take_along_axis(field.unary, options, 2).reshape(-1, 2)
    return Binary(unary, np.stack([tails, heads], 1), tables * weights[:, np.newaxis, np.newaxis])


def frustrated(image, repelling, weight):
    """A noisy threshold of the image, with a share of the Potts edges repelling."""
    rng = np.random.default_rng(0)
    pull = 40 * (image - image.mean()) / image.std() + rng.normal(0, 40, image.shape)
    _, tails, heads, *_ = problems.as_graph(pull, [pull] * pull.ndim)
    weights = rng.integers(1, 2 * weight, len(tails)) * np.where(
        rng.random(len(tails)) < repelling, -1, 1
    )
    unary = np.stack([pull, np.zeros_like(pull)], -1).reshape(-1, 2).astype(np.int32)
    tables = (weights[:, np.newaxis, np.newaxis] * truncated(2, 1)).astype(np.int32)
    return Binary(unary, np.stack([tails, heads], 1), tables)
