"""A volume's slices, each segmented as an image of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from delineo.core.checks import one_of
from delineo.core.classes import ClassMaps
from delineo.core.errors import InputError
from delineo.core.labels import labels_on, values_on
from delineo.core.results import Segmentation
from delineo.core.scene import Scene
from delineo.core.seeds import Seeds
from delineo.runtime.reporting import progress, report
from delineo.segmentation.task import cut_off, result_on


def slice_by_slice(
    method: Callable[..., Segmentation],
    image: ArrayLike,
    seeds: ArrayLike | None,
    axis: int,
    options: dict[str, Any],
) -> Segmentation:
    """What no stroke reaches within its slice is labelled 0. So are slices with none."""
    scene = Scene.of(
        image, *(options.pop(n, None) for n in ("mask", "spacing", "channel_axis")), 12
    )  # type: ignore[call-arg]
    shape, name = scene.shape, method.__name__.replace("_", "-")
    if len(shape) != 3:
        raise InputError(
            f"each_slice is for a volume, and image has shape {scene.image.spatial_shape}: leave it out"
        )
    if options.get("weights") is not None:
        raise InputError("weights join the slices: leave them out, or each_slice")
    axis = one_of("each_slice", axis, range(-3, 3)) % 3
    stacks = {}  # each with the volume's axes last
    if options.get("probabilities") is not None:
        stacks["probabilities"] = ClassMaps.of(scene, options["probabilities"]).maps
    if options.get("relief") is not None:
        stacks["relief"] = values_on(scene.image, "relief", options["relief"])
    inside, unreached = np.ones(shape, bool) if scene.valid is None else scene.valid, 0
    is_seeded_only = (
        seeds is not None and "probabilities" not in stacks and options.get("box") is None
    )
    if seeds is not None:
        stacks["seeds"] = labels_on(scene.image, "seeds", seeds)
        if is_seeded_only:
            strokes = Seeds.of(scene, seeds)
            strokes.require_some(scene)
            parts = scene.parts(within=axis)
            reached, unreached = cut_off(scene, strokes, parts, "the slices or the mask")
            inside = inside if reached is None else reached

    labels, converged, highest = np.zeros(shape, np.uint8), True, 0
    options |= {"spacing": np.delete(scene.geometry.spacing, axis), "channel_axis": 0}
    for index in np.flatnonzero(inside.any(axis=tuple(np.delete(range(3), axis)))):
        report(f"Slice {index + 1} of {shape[axis]}")
        at = (..., index) + (slice(None),) * (2 - axis)
        own = options | {key: stack[at] for key, stack in stacks.items()} | {"mask": inside[at]}
        ids = np.unique(own["seeds"][inside[at]]) if is_seeded_only else ()
        if np.count_nonzero(ids) == 1 and name != "region-growing":
            found = inside[at] * ids[-1]
        else:
            with progress(lambda _: None):
                result = method(scene.channels[at], **own)
            found, converged = result.labels, converged and result.converged is not False
        if seeds is None and name == "watershed":  # its ids start afresh in each slice
            found = (found + np.int64(highest)) * (found > 0)
        highest = max(highest, int(found.max()))
        labels = labels.astype(np.min_scalar_type(highest), copy=False)
        labels[at] = found
    return result_on(scene, name, labels, converged=converged, unreached=unreached)
