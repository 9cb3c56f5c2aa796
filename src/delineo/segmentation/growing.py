"""The methods in which regions grow from their seeds."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo import solvers, terms
from delineo.core.checks import non_negative, one_of
from delineo.core.results import Segmentation
from delineo.core.scene import Field, Scene, sample
from delineo.segmentation.docs import with_shared_options
from delineo.segmentation.forests import FLOOD_BYTES, flood_task
from delineo.segmentation.graph import PixelGraph
from delineo.segmentation.task import Task, Unsigned

_LONE_TOLERANCE = 3.0
_ESTIMATES = 3  # of a region's statistics: from its seeds, and then from what it has grown to


@with_shared_options
def grow_cut(
    image: ArrayLike,
    seeds: ArrayLike | None = None,
    *,
    mask: ArrayLike | None = None,
    blur: float = 0.0,
    connectivity: int | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Segmentation:
    """The fixed point of the GrowCut automaton, in which the strongest neighbour conquers a pixel.

    Seeds have strength 1, and each step keeps 1 - difference / range of it (Vezhnevets and
    Konouchine, 2005). The stronger pixels attack first, which reaches that state far sooner.
    """
    scene = Scene.of(image, mask, spacing, channel_axis, FLOOD_BYTES)
    task = Task.of("grow-cut", scene, seeds, None, connectivity or 3 ** len(scene.shape) - 1)
    features = terms.Features.of(scene, task.layout, non_negative("blur", blur))
    values = features.values
    values *= (features.units / np.float32(features.extent()))[:, np.newaxis]
    if len(task.offsets) > len(scene.shape) and task.count <= solvers.MOST_OWNERS:
        owners = _sweep(task, task.layout.pixels(values))
        if owners is not None:
            return task.result(owners, converged=True)
    ones = np.ones((len(task.offsets), len(values)))
    costs = solvers.differences(values, ones, np.zeros(len(ones)))
    return task.result(flood_task(task, costs, solvers.Rule.PRODUCT), converged=True)


@with_shared_options
def region_growing(
    image: ArrayLike,
    seeds: ArrayLike | None = None,
    *,
    stop: Literal["statistics", "edges"] = "statistics",
    tolerance: float | None = None,
    mask: ArrayLike | None = None,
    blur: float = 0.0,
    connectivity: int | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Segmentation:
    """Regions take in their most similar neighbours first. What none will take stays 0.

    Parameters
    ----------
    stop
        By "statistics", a pixel deviates from its region's mean, in the region's standard
        deviations. By "edges", it deviates from its neighbour, in the image's typical differences.
    """
    one_of("stop", stop, ("statistics", "edges"))
    scene = Scene.of(image, mask, spacing, channel_axis, FLOOD_BYTES)
    task = Task.of("region-growing", scene, seeds, connectivity=connectivity)
    if tolerance is None:
        tolerance = _LONE_TOLERANCE if task.count == 1 else math.inf
    elif tolerance != math.inf:
        tolerance = min(non_negative("tolerance", tolerance), 1e30) + 1e-6
    if stop == "edges":
        costs = PixelGraph(task, blur).costs()
        owners = flood_task(task, costs, solvers.Rule.FOREST, limit=tolerance)
    else:
        features = terms.Features.of(scene, task.layout, non_negative("blur", blur))
        owners = _by_statistics(task, features, tolerance)
    return task.result(owners, converged=True)


def _sweep(task: Task, values: Field) -> Unsigned | None:
    """Several times as fast as the flood among so many neighbours. None if a strength ran out."""
    sweeps = solvers.Sweeps.multiplying(task.layout, values, task.inside, task.count)
    sweeps.add(*task.markers)
    keys = task.layout.pixels(sweeps.solve())
    weakest = keys.min(where=True if task.inside is None else task.inside, initial=keys.max())
    if weakest.view(np.float32) < np.finfo(np.float32).smallest_normal:
        return None
    return keys.astype(np.uint8) & np.uint8((1 << task.count.bit_length()) - 1)


def _by_statistics(task: Task, features: "terms.Features", tolerance: float) -> Unsigned:
    nodes, owners = task.markers
    # A click shows no spread, so a region is taken to vary at least as the image's noise does.
    least = np.sqrt(0.5) / features.slopes(task.offsets)[0] / features.lengths(task.offsets)[0]
    least /= np.sqrt(len(least))
    for _ in range(1 if tolerance == math.inf else _ESTIMATES):
        means, deviations = _moments(features.values[:, nodes], owners - 1, task.count)
        factors = 1 / (np.maximum(deviations, least / 2) * np.sqrt(len(least)))
        costs = solvers.Deviations(features.values, *np.array([factors, means], np.float32))
        grown = flood_task(task, costs, solvers.Rule.FOREST, limit=tolerance)
        if tolerance < math.inf:
            pixels = np.union1d(sample(grown > 0, grown.size), task.seeds.pixels)
            nodes, owners = task.layout.nodes(pixels), grown[np.unravel_index(pixels, grown.shape)]
    return grown


def _moments(values: Field, classes: Unsigned, count: int) -> NDArray[np.float64]:
    """The means and the deviations of (channel, pixel) values, each as (class, channel)."""
    sizes = np.bincount(classes, minlength=count)
    means = np.array([np.bincount(classes, each, count) for each in values]) / sizes
    squares = np.array([np.bincount(classes, e, count) for e in (values - means[:, classes]) ** 2])
    return np.array([means.T, np.sqrt(squares / sizes).T])
