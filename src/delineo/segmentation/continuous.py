"""Globally minimal contours and surfaces (Appleton and Talbot, 2006; Pock et al., 2009)."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from delineo import terms
from delineo.core.checks import counting, non_negative, one_of, positive
from delineo.core.classes import cost_maps
from delineo.core.device import DeviceName, gpu_for
from delineo.core.errors import InputError, warn
from delineo.core.options import with_shared_options
from delineo.core.results import Segmentation
from delineo.core.scene import Field, Scene
from delineo.runtime.reporting import report
from delineo.segmentation import boykov_jolly, multiphase
from delineo.segmentation.relaxed import RELAXED_BYTES, Relaxation
from delineo.segmentation.task import Task

_NAME = "continuous-max-flow"
# The share of its cost that a boundary has along an edge, how sharply it falls to that, and the
# power by which it goes on falling, so that even a clear edge has one cheapest line.
_BESIDE_REGIONS, _EDGES_ALONE = (boykov_jolly.CHEAPEST, 0.5, 0.0), (0.002, 4.0, 0.25)
_EDGE_BLUR = 1.0
_THIN = 50  # times fewer pixels than are unpainted


@with_shared_options
def continuous_max_flow(
    image: ArrayLike,
    seeds: ArrayLike | None = None,
    *,
    probabilities: ArrayLike | None = None,
    costs: ArrayLike | None = None,
    classes: int | Literal["auto"] | None = None,
    appearance: bool = True,
    mask: ArrayLike | None = None,
    smoothness: float = 1.0,
    boundary: Literal["contrast", "potts"] | None = None,
    metric: ArrayLike | None = None,
    scheme: Literal["isotropic", "appleton-talbot", "combinatorial"] = "isotropic",
    tolerance: float = 1e-3,
    iterations: int = 10_000,
    device: DeviceName = "cpu",
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Segmentation:
    """The minimum of appearance plus boundary area, with no bias towards the grid's axes.

    Labels are relaxed to shares from 0 to 1, which the result holds as its probabilities. Each
    pixel then takes its largest share, and ties go to the lower id.

    >>> continuous_max_flow([0, 1, 0, 9, 8, 9], [3, 0, 0, 0, 0, 7]).labels.tolist()
    [3, 3, 3, 7, 7, 7]

    Parameters
    ----------
    costs
        Your own region terms, in log odds: each class's cost on axis 0, or the second's less the
        first's alone. The labels then count from 1, and seeds are optional.
    appearance
        Learn from the strokes what the labels look like. Without that, the result is the cheapest
        boundary between the strokes: the geodesic active contour.
    metric
        Your own cost of a boundary at each pixel, in place of the image's contrast; 1 is usual.
    """
    smoothness = non_negative("smoothness", smoothness)
    limits = positive("tolerance", tolerance), counting("iterations", iterations)
    one_of("boundary", boundary or "potts", ("contrast", "potts"))
    regions: dict[str, Any] = {"probabilities": probabilities, "costs": costs, "classes": classes}
    _at_most_one(**regions, **{"appearance=False": None if appearance else True})
    if seeds is None and all(each is None for each in regions.values()):
        raise InputError(
            f"{_NAME} has nothing to go by: give seeds, or one of {', '.join(regions)}"
        )
    _at_most_one(boundary=boundary, metric=metric)
    gpu_for(device)
    scene = Scene.of(image, mask, spacing, channel_axis, RELAXED_BYTES)
    unit_cost = boykov_jolly.BOUNDARY_COST[len(scene.shape)]
    region: terms.LabelCosts | None = None
    if costs is not None:
        task, region = _given(scene, seeds, cost_maps(scene, costs))
    elif classes is not None:
        task, region = _phases(scene, seeds, classes)
        boundary, unit_cost = boundary or "potts", multiphase.BOUNDARY_COST[len(scene.shape)]
        if task.count == 1:
            return task.result(np.ones(scene.shape, np.uint8))
    elif (task := Task.of(_NAME, scene, seeds, probabilities)).classes is not None:
        region = terms.given_by_probabilities(task.classes)
    elif task.is_all_seeded() and task.count == 1:
        return task.seeds_alone()
    else:
        boykov_jolly.require_few_labels(task)
        if appearance:
            report("Learning from the strokes")
            region = terms.learnt_from_strokes(scene, task.seeds)
        else:
            positive("smoothness", smoothness)
    relaxation = Relaxation(task, *limits, device, scheme)
    is_by_edges = region is None
    weights, unit = _weights(scene, boundary, metric, is_by_edges, scheme != "isotropic")
    energy = relaxation.energy(region, weights, smoothness * unit_cost * unit)
    del region, weights
    result = relaxation.result(energy, lambda: relaxation.solve(energy, keep_dual=False))
    if is_by_edges:
        _warn_if_shrunk(task, result)
    return result


def _warn_if_shrunk(task: Task, result: Segmentation) -> None:
    painted = np.bincount(task.seeds.classes)
    free = sum(result.counts.values()) - painted.sum()
    for label, own in zip(task.seeds.ids.tolist(), painted, strict=True):
        if result.counts[label] < 2 * own and own * _THIN < free:
            warn(
                f"the boundary of label {label} shrank onto its strokes, as that is its cheapest "
                "place: paint more of it, or let appearance count"
            )


def _at_most_one(**options: Any) -> None:
    given = [name for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"{given[0]} and {given[1]} are both given: choose one")


def _given(scene: Scene, seeds: ArrayLike | None, maps: Any) -> tuple[Task, terms.LabelCosts]:
    def costs(rows: slice) -> Field:
        own = maps[:, rows].astype(np.float64)
        own = np.concatenate([np.zeros_like(own), own]) if len(maps) == 1 else own
        with np.errstate(all="ignore"):  # outside the mask there may be anything
            return np.asarray(own - own.min(axis=0), np.float32)

    return Task.among(_NAME, scene, seeds, max(len(maps), 2)), costs


def _phases(
    scene: Scene, seeds: ArrayLike | None, classes: int | Literal["auto"]
) -> tuple[Task, terms.LabelCosts]:
    model, in_order = multiphase.fit_phases(scene, multiphase.phase_count(_NAME, classes))
    order = in_order()
    task = Task.among(_NAME, scene, seeds, len(order))
    return task, lambda rows: np.moveaxis(model.costs(rows), -1, 0)[order]


def _weights(
    scene: Scene, boundary: str | None, metric: ArrayLike | None, alone: bool, two_sided: bool
) -> tuple[ArrayLike, float]:
    """The pixels' weights, and what 1 among them stands for."""
    if metric is not None:
        return scene.weights("metric", metric), 1
    if boundary == "potts":
        return 1, 1
    values = terms.blurred(scene, _EDGE_BLUR) if alone else scene.values
    contrast = _EDGES_ALONE if alone else _BESIDE_REGIONS
    return terms.pixel_weights(values, scene.valid, *contrast, two_sided), 1 / terms.FULL_WEIGHT
