"""Minimal surfaces whose shape and area are known. The tests and the docs' picture use them too."""

import numpy as np
from scipy import ndimage, optimize


def pinned(inside, free):
    """Costs that hold x at 1 `inside` and at 0 elsewhere, except where it is `free`."""
    return np.where(free, 0, np.where(inside, -np.inf, np.inf))


def tilted_disc(normal, radius):
    """Costs and weights for a plane through a ball, held at its rim; and the plane's area in it."""
    side = 2 * radius + 4
    places = np.moveaxis(np.indices((side,) * len(normal)) - (side - 1) / 2, 0, -1)
    costs = pinned(places @ normal > 1e-3, np.linalg.norm(places, axis=-1) < radius - 1)
    # A pixel's gradient belongs half a step further on.
    weights = np.linalg.norm(places + 0.5, axis=-1) < radius
    return costs, weights * 1.0, 2 * radius if len(normal) == 2 else np.pi * radius**2


def catenoid(radius, height, step=1):
    """Costs and weights for a film between two rings, with slices `step` apart; waist and area."""
    y, x = np.indices((2 * radius + 8,) * 2) - radius - 3.5
    between = np.ones((height // step + 1, 1, 1), bool)
    between[[0, -1]] = False
    costs = pinned(np.hypot(y, x) < radius, between & (np.hypot(y, x) < radius + 3))
    weights = np.ones(costs.shape)
    weights[-1] = 0
    waist = optimize.brentq(lambda a: a * np.cosh(height / 2 / a) - radius, 0.56 * radius, radius)
    return costs, weights, waist, np.pi * waist * (height + waist * np.sinh(height / waist))


def as_cut(costs, weights):
    """The same problem for `dl.mincut`, with the nearest neighbours."""
    return np.clip(-costs, -1e6, 1e6), [weights] * costs.ndim


def noisy_blobs(side, width=4, noise=1.0):
    """Smooth shapes of contrast 1 under white noise, and the shapes. Beyond 128³ they repeat."""
    rng, period = np.random.default_rng(1), min(side, 128)
    truth = ndimage.gaussian_filter(rng.standard_normal((period,) * 3), width, mode="wrap") > 0
    truth = np.tile(truth, (side // period,) * 3)
    return truth + noise * rng.standard_normal(truth.shape, np.float32), truth
