"""Made-up scans of several phases, whose truth and shading are known."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import ndimage


class Phantom(NamedTuple):
    image: np.ndarray
    truth: np.ndarray  # from 1
    shading: np.ndarray  # what the image was multiplied by, before the noise
    levels: tuple


def grains(shape, rng, coated=False):
    """Balls of the darkest and brightest phase in the middle one, or bright ones coated by it."""
    truth = np.full(shape, 1 if coated else 2, np.uint8)
    for index in range(int(truth.size * 0.5 / (3.6 * 8 ** len(shape)))):
        centre, radius = rng.random(len(shape)) * shape, rng.uniform(4, 11)
        box = tuple(
            slice(max(int(at) - 15, 0), min(int(at) + 16, size))
            for at, size in zip(centre, shape, strict=True)
        )
        squares = sum((axis - at) ** 2 for axis, at in zip(np.ogrid[box], centre, strict=True))
        if coated:
            truth[box][squares < (radius + 3) ** 2] = np.maximum(
                truth[box][squares < (radius + 3) ** 2], 2
            )
        truth[box][squares < radius**2] = 3 if coated or index % 2 else 1
    return truth


def blobs(shape, rng, shares=(0.3, 0.4, 0.3), size=4.0):
    """Each phase in turn takes its share of what is left, by a random field of its own."""
    truth = np.full(shape, len(shares), np.uint8)
    for label, share in enumerate(shares[:-1], 1):
        field, is_left = ndimage.gaussian_filter(rng.normal(size=shape), size), truth == len(shares)
        truth[is_left & (field < np.quantile(field[is_left], share / is_left.mean()))] = label
    return truth


def scan(truth, levels, noise, blur, cupping, rng):
    """Cupping darkens the axis of a volume, or the middle of an image, by that share."""
    y, x = np.ogrid[-1 : 1 : truth.shape[-2] * 1j, -1 : 1 : truth.shape[-1] * 1j]
    shading = 1 - cupping * (1 - (y**2 + x**2) / 2)
    clean = ndimage.gaussian_filter(np.float32(levels)[truth - 1], blur) * shading
    image = (clean + rng.normal(0, noise, truth.shape)).astype(np.float32)
    return Phantom(image, truth, shading, levels)


def told_the_shading(phantom):
    """The fewest errors that a Gaussian and thresholds make, each chosen by the truth."""
    flat, count, best = (
        (phantom.image / phantom.shading).astype(np.float32),
        len(phantom.levels),
        [],
    )
    for blur in (0, 0.5, 0.7, 1, 1.3, 1.6, 2, 2.5, 3):
        bins = np.clip(ndimage.gaussian_filter(flat, blur) * 200 + 100, 0, 499).astype(int)
        tally = np.bincount((bins * count + phantom.truth - 1).ravel(), minlength=500 * count)
        below, right = np.cumsum(tally.reshape(500, count), axis=0).T, 0
        for own, following in itertools.pairwise(below):
            right = np.maximum.accumulate(right + own - following)
        best.append(right[-1] + below[-1, -1])
    return 1 - max(best) / flat.size


KINDS = {
    "grains": (grains, (0.2, 0.6, 1.0)),
    "coated grains": (lambda shape, rng: grains(shape, rng, coated=True), (0.1, 0.55, 1.0)),
    "blobs": (blobs, (0.1, 0.7, 1.0)),
    "few pores": (lambda shape, rng: blobs(shape, rng, (0.04, 0.76, 0.2), 3), (0.0, 0.6, 1.0)),
    "two phases": (lambda shape, rng: blobs(shape, rng, (0.3, 0.7), 3), (0.3, 1.0)),
    "four phases": (lambda shape, rng: blobs(shape, rng, (0.25,) * 4, 5), (0.1, 0.4, 0.7, 1.0)),
}
#: Noise, blur and cupping.
FAULTS = [(0.03, 1.0, 0.6), (0.1, 1.0, 0.0), (0.1, 1.5, 0.3), (0.1, 0.7, 0.6), (0.2, 1.0, 0.6)]


def phantoms(shape, seed):
    rng = np.random.default_rng(seed)
    for name, (make, levels) in KINDS.items():
        truth = make(shape, rng)
        for faults in FAULTS:
            yield name, faults, scan(truth, levels, *faults, rng)
