"""The methods that give each pixel to the seed with the best path to it."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from delineo import solvers
from delineo.core.checks import one_of
from delineo.core.options import with_shared_options
from delineo.core.results import Segmentation
from delineo.core.scene import Scene
from delineo.segmentation.graph import PixelGraph
from delineo.segmentation.task import Task, Unsigned

#: What a flood needs, in bytes a pixel.
FLOOD_BYTES = 16

_PER_LENGTH = 0.05  # what a step over flat ground costs, in typical differences


@with_shared_options
def spanning_forest(
    image: ArrayLike,
    seeds: ArrayLike | None = None,
    *,
    probabilities: ArrayLike | None = None,
    trust: float = 1.0,
    weights: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    blur: float = 0.0,
    connectivity: int | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Segmentation:
    """The maximum spanning forest: the cut falls on the strongest edges between the seeds.

    Of equal edges, the one that was reached first is taken, which splits a plateau down the middle.
    """
    scene = Scene.of(image, mask, spacing, channel_axis, FLOOD_BYTES)
    task = Task.of("spanning-forest", scene, seeds, probabilities, connectivity)
    graph = PixelGraph(task, blur, trust=trust, weights=weights)
    return task.result(flood_graph(graph, solvers.Rule.FOREST), converged=True)


@with_shared_options
def shortest_path(
    image: ArrayLike,
    seeds: ArrayLike | None = None,
    *,
    path: Literal["geodesic", "minimax"] = "geodesic",
    probabilities: ArrayLike | None = None,
    trust: float = 1.0,
    weights: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    blur: float = 0.0,
    connectivity: int | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Segmentation:
    """Each pixel goes to the seed with the shortest path through the image's contrast.

    Parameters
    ----------
    path
        A "geodesic" path costs the sum of its steps, and a "minimax" path its dearest step.
    """
    is_sum = one_of("path", path, ("geodesic", "minimax")) == "geodesic"
    scene = Scene.of(image, mask, spacing, channel_axis, FLOOD_BYTES)
    task = Task.of("shortest-path", scene, seeds, probabilities, connectivity)
    graph = PixelGraph(task, blur, trust=trust, weights=weights)
    owners = flood_graph(graph, solvers.Rule.SUM if is_sum else solvers.Rule.MAX)
    return task.result(owners, converged=True)


@with_shared_options
def voronoi(
    image: ArrayLike,
    seeds: ArrayLike | None = None,
    *,
    norm: Literal["l1", "l2"] = "l2",
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Segmentation:
    """Each pixel goes to the nearest seed, whatever the image shows.

    Parameters
    ----------
    norm
        "l2" is the straight distance. "l1" counts steps along the axes, going round the mask.
    """
    one_of("norm", norm, ("l1", "l2"))
    task = Task.of("voronoi", Scene.of(image, mask, spacing, channel_axis, FLOOD_BYTES), seeds)
    return task.result(nearest_seeds(task, norm), converged=True)


def nearest_seeds(task: Task, norm: str) -> Unsigned:
    scene = task.scene
    if norm == "l1":
        blank = np.zeros((1, task.layout.size), np.float32)
        lengths = np.abs(task.offsets) @ scene.spacing
        costs = solvers.differences(blank, np.zeros((len(lengths), 1), np.float32), lengths)
        return flood_task(task, costs, solvers.Rule.SUM)
    from scipy import ndimage  # slow to import

    owners = task.seed_owners()
    nearest = ndimage.distance_transform_edt(
        owners == 0, scene.spacing, return_distances=False, return_indices=True
    )
    return np.asarray(owners[tuple(nearest)])


def flood_graph(graph: PixelGraph, rule: solvers.Rule) -> Unsigned:
    task = graph.task
    costs = graph.costs(_PER_LENGTH if rule == solvers.Rule.SUM else None)
    if task.classes is None:
        return flood_task(task, costs, rule)
    # Every pixel is a seed of its likeliest class, at the cost of its tie to that class.
    ties, (nodes, owners) = graph.class_costs(), task.markers
    starts, likeliest = ties.min(axis=0), (ties.argmin(axis=0) + 1).astype(owners.dtype)
    starts[nodes], likeliest[nodes] = 0, owners
    nodes = np.flatnonzero(starts < np.inf).astype(np.int32)
    return flood_task(task, costs, rule, (nodes, likeliest[nodes]), starts=starts[nodes])


def flood_task(
    task: Task, costs: solvers.Costs, rule: solvers.Rule, markers: Any = None, **options: Any
) -> Unsigned:
    """The owners, in the scene's shape. The markers are by default the task's."""
    state = solvers.flood(
        task.layout,
        task.steps,
        costs,
        rule,
        *markers or task.markers,
        inside=task.inside,
        **options,
    )
    return task.layout.pixels(state.owners)
