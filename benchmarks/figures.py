"""Draws the pictures of docs/methods.md: python -m benchmarks.figures"""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

import delineo as dl
from delineo.cli.preview import draw_comparison

DOCS = Path(__file__).parents[1] / "docs"
METHODS = ("auto", "graph-cut", "grab-cut", "random-walker", "power-watershed", "shortest-path",
           "watershed", "grow-cut")  # fmt: skip


def _noisy(image, deviation):
    noise = np.random.default_rng(0).normal(0, deviation, image.shape)
    return ndimage.gaussian_filter(image * 1.0, 1) + ndimage.gaussian_filter(noise, 0.6)


def organs():
    """Two alike, parted by a faint line with a gap in it. One of them is wanted."""
    y, x = np.indices((200, 280))
    left, right = np.hypot(y - 100, (x - 90) / 0.9) < 68, np.hypot(y - 100, x - 200) < 56
    image = (left | right) - 0.6 * (np.abs(x - 147) < 2) * (np.abs(y - 100) > 4) * (left | right)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[70:130, 80:83], seeds[90:110, 215:218], seeds[15:18, 40:240] = 2, 1, 1
    return _noisy(image, 0.15), seeds


def grains():
    """Many alike, two of them painted. All of them are wanted."""
    rng, is_empty = np.random.default_rng(1), np.ones((200, 280), bool)
    is_empty[rng.integers(200, size=45), rng.integers(280, size=45)] = False
    is_empty[40, 60] = is_empty[150, 200] = False
    distance, seeds = ndimage.distance_transform_edt(is_empty), np.zeros((200, 280), np.uint8)
    seeds[98:101, 20:260] = distance[98:101, 20:260] > 12
    seeds[39:42, 55:66] = seeds[149:152, 195:206] = 2
    return _noisy(distance < 9, 0.3), seeds


if __name__ == "__main__":
    for name, (image, seeds) in {
        "organs": organs(),
        "grains": grains(),
        "brain": dl.samples.brain(),
    }.items():
        results = {method: dl.segment(image, seeds, method=method) for method in METHODS}
        scan = image if isinstance(image, dl.Image) else dl.Image(image)
        labels = {method: result.labels for method, result in results.items()}
        picture = Image.fromarray(draw_comparison(scan, scan.geometry, seeds, labels).data)
        picture.save(DOCS / f"{name}.jpg", quality=60, subsampling=0)
