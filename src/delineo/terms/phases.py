"""A scene as so many phases under smooth shading, noise and blur."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.scene import Field, Mask, Scene, sample
from delineo.ops.layout import Layout
from delineo.ops.ordering import grouped
from delineo.ops.supervoxels import supervoxels
from delineo.runtime.reporting import record, report
from delineo.terms.class_search import fit_any_number, fit_levels
from delineo.terms.levels import Levels, Samples
from delineo.terms.partial_volume import class_costs, edge_width, steepness
from delineo.terms.restoring import Filter
from delineo.terms.shading import Polynomials
from delineo.terms.smoothing import noise_deviations

_SAMPLES, _FEW = 1 << 15, 1 << 13
_RARE = 2e-4  # the share of pixels at each end of the range that may be faults
_FLAT, _STEEP_WEIGHT = 0.4, 0.05  # the share of the samples that count in full, and the others
_FLATTEST, _STEEPEST = 1e-4, 6.0  # in spreads, and in the steepness of those that count in full
_PURE = 0.65  # of a class: fewer would shrink thin phases, and more would swell them
_MURKIEST, _CLEAREST = 3.5, 12.0  # noise deviations between the nearest two means
_MERE_NOISE = 2.0  # deviations: the halves of a Gaussian are 1.6 apart
_APART = 6  # pixels
_PULL = 0.7  # gaps that are worth a step of one superpixel
_ROUNDS, _SETTLED = 10, 5e-4


class Phases:
    """`values` is (channel, ...), with the channels in comparable units. It is overwritten."""

    def __init__(
        self, scene: Scene, values: Field, classes: int | None, degree: int, blur: float | None
    ) -> None:
        self._scene, self._polynomials = scene, Polynomials(scene.shape, scene.valid, degree)
        self.pixels = sample(scene.valid, values[0].size, _SAMPLES)
        self._few = slice(None, None, -(-len(self.pixels) // _FEW))
        self._basis = self._polynomials.at(np.unravel_index(self.pixels, scene.shape))
        is_free = tame(values, scene.valid, self.pixels)
        free = self.pixels[is_free.ravel()[self.pixels]]
        self._free_pixels = free if len(free) else self.pixels
        noise = math.sqrt(np.square(noise_deviations(values, is_free, finest=True)).mean())
        del is_free

        # The right filter depends on the gap between the means, which takes a filter to find.
        rough = Filter.rough(noise * 2 * (classes or 4), scene.spacing)
        self._apply(rough if blur is None else Filter(blur), values)
        few, degrees = self._samples(self._few), self._polynomials.degrees
        pairs = few, self._partners()
        levels = (
            fit_levels(*pairs, classes, degrees) if classes else fit_any_number(*pairs, degrees)
        )
        self.levels = levels = levels.fitted(self._samples(), len(levels.shading), _ROUNDS)
        if len(levels.means) == 1:
            return
        self.is_only_noise = levels.gap < _MERE_NOISE * noise * rough.noise_kept(scene.spacing)
        self._adopt(levels)
        if blur is None:
            # Central differences widen an edge as a box of two pixels does.
            softness = self._width**2 * (1 + rough.blur**2) - rough.blur**2 - 1 / 3
            span = float(np.linalg.norm(np.ptp(levels.means, axis=0))) / levels.gap
            best = Filter.best(noise / levels.gap, span, math.sqrt(max(softness, 0)), scene.spacing)
            self._apply(best, values)
            self._adopt(levels)
        for _ in range(_ROUNDS):
            if self.refit(self._likeliest) < _SETTLED:
                break

    def costs(self, rows: slice) -> Field:
        """Minus log odds, as (..., class)."""
        values, steep = self._values[:, rows], self._steep[rows]
        shading = self._polynomials.sum(self.levels.shading, rows).ravel()
        flat = values.reshape(len(values), -1)
        costs, _ = class_costs(self._with_noise, self._width, flat, shading, steep.ravel())
        return costs.reshape(*steep.shape, -1)

    def superpixels(self, side: int) -> list[NDArray[np.int32]]:
        """The flat indices of the valid pixels in each."""
        scene = self._scene
        cells = np.clip(np.rint(np.multiply(scene.shape, scene.spacing) / side), 1, scene.shape)
        lattice = Layout(cells.astype(int).tolist())
        owners, _ = supervoxels(self._values, scene.valid, lattice, _PULL * self.levels.gap)
        pixels, starts = grouped(owners.ravel(), lattice.size)
        return [each for each in np.split(pixels, starts[1:-1])[1:] if len(each)]

    def refit(self, classes: NDArray[Any]) -> float:
        """To the flattest `pixels` of each class. Returns the share whose best class changed."""
        before, likeliest = self.levels, self._likeliest
        members = classes == np.arange(len(before.means))[:, np.newaxis]
        steep, weights = self._steep.ravel()[self.pixels], np.zeros(len(classes))
        for own in members[members.any(axis=1)]:
            weights[own] = steep[own] <= np.quantile(steep[own], _PURE)
        samples = self._samples()._replace(weights=weights / weights.sum())
        self._adopt(before.given(samples, members, len(before.shading)))
        changed = float((self._likeliest != likeliest).mean())
        record("Share of the pixels that changed class", changed)
        return changed

    def _adopt(self, levels: Levels) -> None:
        self.levels = levels
        # Or the boundary would count for nothing without noise, and for all between like classes.
        variance = np.clip(
            levels.variance, *np.square(levels.gap / np.array([_CLEAREST, _MURKIEST]))
        )
        self._with_noise = replace(levels, variance=variance)
        self._width = edge_width(self._with_noise, *self._features(self._few))
        costs, _ = class_costs(self._with_noise, self._width, *self._features(slice(None)))
        self._likeliest = costs.argmin(axis=1)

    def _apply(self, chosen: Filter, values: Field) -> None:
        report("Filtering")
        scene = self._scene
        self._values = self._steep = np.zeros(0, np.float32)  # to make room
        self._values = chosen(values, scene)
        widths = np.hypot(1, np.divide(chosen.blur, scene.spacing)).tolist()
        self._steep = steepness(self._values, scene.valid, widths)
        self._flat_limit = float(np.quantile(self._steep.ravel()[self._free_pixels], _FLAT))
        size = values[0].size if scene.valid is None else np.count_nonzero(scene.valid)
        self._independent = size * Filter(max(chosen.blur, 0.7)).noise_kept(scene.spacing) ** 2

    def _features(self, some: slice) -> tuple[Field, Field, Field]:
        """Of some of the `pixels`: their values, shading and steepness."""
        pixels, shading = self.pixels[some], self.levels.shading
        field = (shading @ self._basis[: len(shading), some]).astype(np.float32)
        flat = self._values.reshape(len(self._values), -1)
        return flat[:, pixels], field, self._steep.ravel()[pixels]

    def _samples(self, some: slice = slice(None)) -> Samples:
        return self._samples_at(self.pixels[some], np.ascontiguousarray(self._basis[:, some]))

    def _partners(self) -> Samples:
        """For each of the few samples, a valid pixel some way off, or else itself."""
        pixels, scene = self.pixels[self._few], self._scene
        places = np.array(np.unravel_index(pixels, scene.shape))
        places += np.random.default_rng(0).integers(-_APART, _APART + 1, places.shape)
        others = np.ravel_multi_index(tuple(places), scene.shape, "clip")
        others = (
            others if scene.valid is None else np.where(scene.valid.ravel()[others], others, pixels)
        )
        return self._samples_at(others, self._polynomials.at(np.unravel_index(others, scene.shape)))

    def _samples_at(self, pixels: NDArray[np.intp], basis: NDArray[np.float64]) -> Samples:
        """Those on edges hold two phases, and count for little."""
        values = self._values.reshape(len(self._values), -1)[:, pixels].astype(np.float64)
        steep = self._steep.ravel()[pixels] / np.float64(max(self._flat_limit, _FLATTEST))
        # On a high edge they count for less still, or its slope would draw all the classes.
        weights = np.where(steep <= 1, 1, _STEEP_WEIGHT / np.maximum(steep / _STEEPEST, 1) ** 2)
        worth = min(self._independent, len(pixels)) * _FLAT
        return Samples(values, weights / weights.sum(), basis, float(worth))


def tame(values: Field, valid: Mask | None, pixels: NDArray[np.intp]) -> Mask:
    """Clip stray extremes. Returns the pixels that are neither those, padding nor saturated."""
    is_free = np.zeros(values.shape[1:], bool)
    for channel in values:
        picked = channel.ravel()[pixels]
        low, high = np.quantile(picked, [_RARE, 1 - _RARE], method="nearest")
        is_free |= (channel > low) & (channel < high)
        rest = picked[(picked > low) & (picked < high)]
        # Padding far from all the rest is drawn in too, or filters would smear it over them.
        for ends, reach in (([low, high], 0.5), (rest, 2)):
            if len(ends) and (margin := reach * np.ptp(ends)):
                np.clip(channel, np.min(ends) - margin, np.max(ends) + margin, out=channel)
    return is_free if valid is None else is_free & valid
