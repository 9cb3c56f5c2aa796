"""Draws the pictures of the docs: python -m benchmarks.figures"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy import ndimage

import delineo as dl
from benchmarks import continuous, surfaces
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


def minimal_surfaces():
    figure = Figure((10, 3.6), layout="constrained")
    film, disc, plane = figure.subplots(1, 3)
    styles = {"continuous max-flow": (0, "#0072b2"), "nearest-neighbour cut": (1, "#d55e00")}
    costs, weights, waist, _ = surfaces.catenoid(40, 36)
    films, heights = continuous.both(costs, weights), np.linspace(-18, 18)
    radii = np.linalg.norm(np.indices((140, 140)) - 69.5, axis=0)
    discs = continuous.both(np.where(radii < 50, -1, 1) * 0.056, 1.0)
    angles = np.arange(0, 181, 5)
    lines = [surfaces.tilted_disc((np.cos(a), np.sin(a)), 80) for a in np.radians(angles)]
    lengths = np.array([[e / n for e, _ in continuous.both(c, w)] for c, w, n in lines])
    for name, (index, colour) in styles.items():
        section = films[index][1][:, 44]
        film.contour(np.arange(88) - 43.5, np.arange(-18, 19), section, [0.5], colors=colour)
        disc.contour(discs[index][1], [0.5], colors=colour, extent=(-70, 70, -70, 70))
        plane.plot(angles, lengths[:, index], color=colour, label=name)
    for side in (-1, 1):
        film.plot(side * waist * np.cosh(heights / waist), heights, "k:")
    turn = np.linspace(0, 2 * np.pi, 99)
    disc.plot(50 * np.cos(turn), 50 * np.sin(turn), "k:")
    plane.plot([0, 180], [1, 1], "k:", label="geometry")
    film.set(title="A film between two rings, in section", xlabel="voxels")
    disc.set(title="A disc at 1.4 times its threshold", xlabel="pixels", aspect=1)
    plane.set(title="A line's cost over its length", xlabel="degrees", xticks=range(0, 181, 45))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(DOCS / "surfaces.png", dpi=90, metadata={"Software": None})


if __name__ == "__main__":
    minimal_surfaces()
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
