"""Packings whose objects are known. The tests use them too."""

import numpy as np
from scipy.spatial import KDTree


def packed_spheres(shape, radii, spacing=1, overlap=0.1, rng=0, filled=0.58):
    """Balls pushed apart until they overlap by about that share of their radii: their ids from 1.

    All lie within the image, and together they would fill that share of it.
    """
    rng, ndim = np.random.default_rng(rng), len(shape)
    spacing = np.broadcast_to(spacing, ndim)
    extent = np.multiply(shape, spacing)
    radius = rng.uniform(*radii, 10**5)
    volumes = np.cumsum(radius**ndim * (np.pi if ndim == 2 else 4 * np.pi / 3))
    radius = radius[volumes < filled * np.prod(extent - np.mean(radii))]
    low, high = radius[:, None], extent - spacing - radius[:, None]
    centres = rng.uniform(low, high)
    for _ in range(150):
        first, second = KDTree(centres).query_pairs(2 * radii[1], output_type="ndarray").T
        gaps = centres[first] - centres[second]
        lengths = np.linalg.norm(gaps, axis=1)
        short = np.maximum((1 - overlap) * (radius[first] + radius[second]) - lengths, 0)
        pushes = gaps * (0.5 * short / lengths)[:, None]
        np.add.at(centres, first, pushes)
        np.add.at(centres, second, -pushes)
        centres = np.clip(centres, low, high)
    return painted(shape, centres, radius, spacing)


def painted(shape, centres, radii, spacing):
    """Where balls overlap, their common plane parts them."""
    ids, powers = np.zeros(shape, np.uint16), np.zeros(shape, np.float32)
    for label, (centre, radius) in enumerate(zip(centres, radii, strict=True), 1):
        box = tuple(
            slice(max(int((c - radius) / h), 0), min(int((c + radius) / h) + 2, size))
            for c, h, size in zip(centre, spacing, shape, strict=True)
        )
        places = zip(np.ogrid[box], spacing, centre, strict=True)
        power = sum((index * h - c) ** 2 for index, h, c in places) - radius**2
        ids[box][power < powers[box]] = label
        powers[box] = np.minimum(powers[box], power)
    return ids


def ball(radius, spacing, rng=0):
    """A mask with a margin, centred at random within a pixel."""
    sizes = (2 * radius / np.array(spacing)).astype(int) + 5
    centre = (sizes / 2 - np.random.default_rng(rng).random(len(sizes))) * spacing
    return painted(sizes, [centre], [radius], spacing) > 0
