"""A time series, in which each frame starts from the labels of the last."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import real_array, require_memory
from delineo.core.errors import InputError
from delineo.core.image import Image, as_image, squeezed
from delineo.core.labels import labels_on
from delineo.core.results import Segmentation
from delineo.core.scene import Scene
from delineo.runtime.reporting import progress, report
from delineo.segmentation.automatic import auto
from delineo.segmentation.carrying import carried

Run = Callable[[ArrayLike, ArrayLike | None, dict[str, Any]], Segmentation]

_BY_FRAME = ("mask", "relief", "metric")  # each may be a series too
_OF_ONE_FRAME = ("probabilities", "costs", "weights")
_OUTLINES = ("box", "polygon")


def frame_by_frame(
    run: Run, image: ArrayLike, seeds: ArrayLike | None, options: dict[str, Any]
) -> Segmentation:
    """From the first painted frame forwards, and then backwards. With no seeds, box or polygon
    there is nothing to carry, and each frame is on its own, as it is with a model.
    """
    series = as_image(image, options.pop("channel_axis", None))
    frames = series.frames
    require_memory("the time series", len(frames) * frames[0].channels[0].size * 10)
    for name in options.keys() & _OF_ONE_FRAME:
        raise InputError(f"{name} is for one frame, and image is a time series: pick a frame")
    strokes: list[Any] = [None] * len(frames)
    if seeds is not None:
        painted = seeds_by_frame(seeds, series)
        strokes[: len(painted)] = [each if each.any() else None for each in painted]
    first = next((index for index, each in enumerate(strokes) if each is not None), 0)
    maps = {name: _by_frame(name, options[name], series) for name in options.keys() & _BY_FRAME}
    is_outlined = not options.keys().isdisjoint(_OUTLINES)
    results: dict[int, Segmentation] = {}
    for index in (*range(first, len(frames)), *range(first - 1, -1, -1)):
        report(f"Frame {index + 1} of {len(frames)}")
        own = options | {name: each[index % len(each)] for name, each in maps.items()}
        before = index - 1 if index > first else index + 1
        with progress(lambda _: None):
            if index == first or "model" in options or (seeds is None and not is_outlined):
                found = run(frames[index], strokes[index], own)
            else:
                pair = frames[before], frames[index]
                found = _next(run, pair, results[before], strokes[index], own, is_outlined)
        results[index] = replace(found, probabilities=None)
    return _stacked([results[index] for index in range(len(frames))], first)


def seeds_by_frame(seeds: ArrayLike, series: Image) -> list[NDArray[Any]]:
    """For each frame, or just the first."""
    return [labels_on(series, "seeds", each) for each in _by_frame("seeds", seeds, series)]


def _by_frame(name: str, values: ArrayLike, series: Image) -> list[Any]:
    """One for each frame, or just one."""
    if isinstance(values, Image | Segmentation):
        frames: list[Any] = as_image(values).frames
    else:
        array = real_array(name, values)
        has_time = len(squeezed(array.shape)) > len(squeezed(series.spatial_shape))
        frames = list(array) if has_time else [values]
    if len(frames) not in (1, len(series.data)):
        raise InputError(
            f"{name} has {len(frames)} frames and the image {len(series.data)}: "
            "give as many, or just one"
        )
    return frames


def _next(
    run: Run,
    frames: tuple[Image, Image],
    last: Segmentation,
    strokes: NDArray[Any] | None,
    options: dict[str, Any],
    is_outlined: bool,
) -> Segmentation:
    labels = last.labels + np.uint8(is_outlined)  # so that the background has an id too
    scenes = [
        Scene.of(each, options.get("mask"), options.get("spacing"), None, 24) for each in frames
    ]
    seeds = carried(labels.reshape(scenes[0].shape), *scenes).reshape(labels.shape)
    if not is_outlined:
        seeds = seeds if strokes is None else np.where(strokes, strokes, seeds)
        return run(frames[1], seeds, options)
    if not last.labels.any():
        return last
    found = auto(frames[1], seeds, mask=options.get("mask"), spacing=options.get("spacing"))
    objects = np.maximum(found.labels, 1) - 1
    return replace(found, labels=objects, background=int(np.count_nonzero(found.labels == 1)))


def _stacked(results: list[Segmentation], first: int) -> Segmentation:
    sure = [each.confidence for each in results]
    ends = {each.converged for each in results}
    counted = ("non_finite", "unreached", "background")
    totals: dict[str, Any] = {n: sum(getattr(each, n) for each in results) for n in counted}
    return Segmentation(
        np.array([each.labels for each in results]),
        results[first].geometry,
        results[first].method,
        converged=None if ends == {None} else False not in ends,
        confidence=None if any(each is None for each in sure) else np.array(sure),
        **totals,
    )
