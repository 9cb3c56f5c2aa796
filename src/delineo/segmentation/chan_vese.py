"""The Chan-Vese model, made convex (Chan, Esedoglu and Nikolova, 2006)."""

import dataclasses
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo import terms
from delineo.core.checks import counting, non_negative, positive
from delineo.core.device import DeviceName, gpu_for
from delineo.core.options import with_shared_options
from delineo.core.results import Segmentation
from delineo.core.scene import Field, Scene, sample
from delineo.segmentation import direct
from delineo.segmentation.relaxed import RELAXED_BYTES, Relaxation
from delineo.segmentation.task import Task

_NAME = "convex-chan-vese"
# In log odds at smoothness 1, times the root of the deviations between the nearest means, up to
# so many. In heavy noise a fixed cost would leave one region.
_BOUNDARY_COST, _CLEAR = {1: 1.5, 2: 1.25, 3: 0.75}, 3.5
_MOST_CLASSES, _START_BLUR = 32, 1.0
_CLEAREST = 8  # deviations between the nearest means: with no noise, a boundary would be free
_ROUNDS, _SETTLED = 30, 2e-3  # of the distance between the nearest means


@with_shared_options
def convex_chan_vese(
    image: ArrayLike,
    seeds: ArrayLike | None = None,
    *,
    classes: int | Literal["auto"] = 2,
    mask: ArrayLike | None = None,
    smoothness: float = 1.0,
    tolerance: float = 1e-3,
    iterations: int = 10_000,
    device: DeviceName = "cpu",
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Segmentation:
    """Regions of even value with short boundaries. It needs no initial contour.

    The regions and their means are fitted in turn, each time to the global minimum for the other.

    >>> convex_chan_vese([1, 0, 1, 0, 9, 8, 9, 8]).labels.tolist()
    [1, 1, 1, 1, 2, 2, 2, 2]
    """
    direct.refuse_seeds(_NAME, seeds)
    count = direct.class_count(_NAME, classes, _MOST_CLASSES)
    smoothness = non_negative("smoothness", smoothness)
    limits = positive("tolerance", tolerance), counting("iterations", iterations)
    gpu_for(device)
    scene = Scene.of(image, mask, spacing, channel_axis, 2 * RELAXED_BYTES)
    model = _Means(scene, count)
    task = Task.among(_NAME, scene, None, model.means.shape[1])
    direct.warn_if_fewer(task.count, count)
    if task.count == 1:
        return task.result(np.ones(scene.shape, np.uint8))
    relaxation, found = Relaxation(task, *limits, device), None
    strength = smoothness * _BOUNDARY_COST[len(scene.shape)] * min(model.contrast, _CLEAR) ** 0.5
    for _ in range(_ROUNDS):
        energy = relaxation.energy(model.costs, 1, strength)
        found = last = relaxation.solve(energy, start=found)
        if is_settled := model.refit(found.x):
            break
    result = relaxation.result(energy, lambda: last)
    direct.warn_if_empty(result, task.count)
    return dataclasses.replace(result, converged=last.converged and is_settled)


class _Means:
    """The classes' means, as (channel, class). They start from k-means of the smoothed image."""

    def __init__(self, scene: Scene, count: int) -> None:
        pixels = sample(scene.valid, int(np.prod(scene.shape)))
        self._index: Any = ..., *np.unravel_index(pixels, scene.shape)
        smooth = terms.blurred(scene, _START_BLUR)
        direct.balance(scene, smooth)
        smooth = smooth[self._index]
        self._values = terms.blurred(scene, 0)
        brightness = direct.balance(scene, self._values)
        self._samples = self._values[self._index]
        distinct = terms.k_means_centres(np.ascontiguousarray(self._samples), count)[0].shape[1]
        centres, _ = terms.k_means_centres(np.ascontiguousarray(smooth), distinct)
        self.means = centres[:, direct.brightness_order(centres, brightness)]
        if self.means.shape[1] > 1:
            classes = terms.nearest_centres(smooth, self.means)
            misses = np.square(self._samples - self.means[:, classes])
            # It then stays, so that each round lowers one and the same energy.
            self._variance = max(float(misses.mean()), (self._gap() / _CLEAREST) ** 2)
            self.contrast = self._gap() / self._variance**0.5

    def costs(self, rows: slice) -> Field:
        values = np.moveaxis(self._values[:, rows], 0, -1)
        misses = np.array([np.square(values - mean).sum(axis=-1) for mean in self.means.T])
        return np.asarray(misses * np.float32(0.5 / self._variance))

    def refit(self, x: NDArray[np.floating]) -> bool:
        """To the labels' shares. Did the means come to rest?"""
        shares = x[self._index].astype(np.float64)
        shares = np.array([1 - shares, shares]) if shares.ndim == 1 else shares
        sizes, before = shares.sum(axis=1), self.means
        sums = np.einsum("cp,kp->ck", self._samples, shares)
        self.means = np.where(sizes > 0.5, sums / np.maximum(sizes, 0.5), before).astype(np.float32)
        return bool(np.abs(self.means - before).max() <= _SETTLED * self._gap())

    def _gap(self) -> float:
        gaps = np.linalg.norm(self.means[:, :, np.newaxis] - self.means[:, np.newaxis], axis=0)
        return float(gaps[~np.eye(len(gaps), dtype=bool)].min())
