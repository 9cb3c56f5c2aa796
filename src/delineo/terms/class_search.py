"""The search for the classes: where to start, how much shading to allow, and how many there are."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.reporting import report
from delineo.terms.clusters import k_means_centres, nearest_centres
from delineo.terms.levels import LEAST_SCALE, Floats, Levels, Samples, solve_damped

_TRIAL_ROUNDS = 10
_PER_TERM = 5  # independent samples
_WORTH_SHADING = 0.01  # the rise in log likelihood a sample, beyond what chance gives
_DOUBT = 0.08  # more for each curved polynomial, times the variance in squared gaps
_MOST_DOUBT = 0.15
_PLAIN, _AMPLE = 4.8, 15.0  # deviations between classes that are plainly apart, and amply
_PROMISING = 0.05  # a rise in log likelihood that makes a higher degree worth trying
_ZEROS = 0.0, 0.3, 10.0  # below the darkest value, in ranges
_REWEIGHTINGS = 8
_FAINTEST = 0.3  # of the mean contrast: a shading that leaves less is taking a phase's place
_MOST_FOUND = 8
_VALLEY = 0.25  # the least dip, as a share of the peak
_FAR, _RAREST = 5.5, 1e-3  # deviations from its neighbour, and the share of such a class
_SURE = 2.5  # deviations of a count


def fit_any_number(samples: Samples, partners: Samples, degrees: NDArray[np.intp]) -> Levels:
    """The most classes that each have a peak of their own, and at least two."""
    best = fit_levels(samples, partners, 2, degrees)
    for count in range(3, _MOST_FOUND + 1):
        if count > max(len(best.means), 3) + 2:
            break
        levels = fit_levels(samples, partners, count, degrees)
        best = levels if len(levels.means) == count and _are_distinct(levels, samples) else best
    return best


def _are_distinct(levels: Levels, samples: Samples) -> bool:
    """Whether the flat samples thin out between each class and its neighbours.

    A rare phase may be all edges, so a far class with one neighbour needs no peak.
    """
    flat = levels.flattened(samples)[:, samples.weights == samples.weights.max()]
    gaps = np.square(levels.means[:, np.newaxis] - levels.means).sum(axis=2)
    # Two are neighbours unless a third lies between them.
    are_neighbours = (np.maximum(gaps[:, np.newaxis], gaps).min(axis=2) >= gaps) & (gaps > 0)
    for own, other in np.argwhere(are_neighbours):
        step = levels.means[other] - levels.means[own]
        offsets = flat - levels.means[own, :, np.newaxis]
        places = step @ offsets / gaps[own, other]
        is_near = np.square(offsets - np.outer(step, places)).sum(axis=0) < gaps[own, other]
        peak, *between = np.histogram(places[is_near], 4, (-0.125, 0.875))[0]
        dip = peak - min(between)
        has_peak = dip > max(_VALLEY * peak, _SURE * math.sqrt(2 * peak - dip))
        is_far = gaps[own, other] > _FAR**2 * levels.variance and levels.shares[own] > _RAREST
        if not (has_peak or (is_far and are_neighbours[own].sum() == 1)):
            return False
    return True


def fit_levels(
    samples: Samples, partners: Samples, classes: int, degrees: NDArray[np.intp]
) -> Levels:
    """The likeliest of several starts, with no more shading than the samples call for.

    Each sample has one of the `partners` a few pixels away.
    """
    report(f"Fitting {classes} classes")
    best = latest = _plain(samples, samples.values, classes)
    chance = math.log(samples.independent + 1) / (2 * samples.independent)
    for degree in sorted({1, 2, 4, degrees[-1]} & set(degrees[1:])):
        terms, before = int(np.count_nonzero(degrees <= degree)), latest
        if _PER_TERM * terms > samples.independent or len(best.means) == 1:
            break
        if best.gap**2 > _AMPLE**2 * best.variance:  # more would only stray where a class is rare
            break
        starts = [
            latest if len(latest.shading) else replace(latest, lift=np.ones_like(latest.lift))
        ]
        starts += _shaded_starts(samples, partners, terms, classes) if degree > 1 else []
        latest = _best_of(starts, samples, terms)
        # Classes that still overlap vary in themselves, as tissues do, which mimics a dome.
        added = terms - max(len(best.shading), 1)
        doubt = min(_DOUBT * (degree > 1) * added * latest.variance / latest.gap**2, _MOST_DOUBT)
        gained = latest.clarity(samples) - best.clarity(samples)
        if latest.gap**2 > _PLAIN**2 * latest.variance:  # then tighter classes are proof enough
            gained = max(gained, math.log(best.variance / latest.variance) / 2)
        gained = min(gained, latest.score - best.score)
        if gained > _WORTH_SHADING + chance * added + doubt and _keeps_contrast(latest, samples):
            best = latest
        if degree > 2 and latest.score < before.score + _PROMISING:
            break
    return best


def _best_of(starts: list[Levels], samples: Samples, terms: int) -> Levels:
    def merit(levels: Levels) -> tuple[bool, float]:
        return _keeps_contrast(levels, samples), levels.score

    fit = max((each.fitted(samples, terms, _TRIAL_ROUNDS) for each in starts), key=merit)
    fit = fit.fitted(samples, terms)
    # With the shading gone, the classes may be found better than they were.
    again = _plain(samples, fit.flattened(samples), len(fit.means))
    return max(
        fit, replace(fit, means=again.means, shares=again.shares).fitted(samples, terms), key=merit
    )


def _keeps_contrast(levels: Levels, samples: Samples) -> bool:
    """Judged outside the class that the shading affects least, where it is hardly known."""
    calmest = np.square(levels.lift + levels.gain * levels.means).sum(axis=1).argmin()
    is_faint = levels.scale(levels.field(samples)) < _FAINTEST
    return bool((is_faint * (1 - levels.memberships(samples)[0][calmest])).mean() < 0.002)


def _plain(samples: Samples, values: Floats, classes: int) -> Levels:
    """k-means would split a large class sooner than find a small one, so one start evens them."""
    thinned = _resampled(values, samples.weights)
    fine = k_means_centres(thinned, 4 * classes)[0]
    sizes = np.bincount(nearest_centres(thinned, fine), minlength=fine.shape[1])
    evened = np.repeat(fine, np.ceil(sizes**0.25 * 4).astype(int), axis=1)
    starts = [
        k_means_centres(each, classes)[0].T.astype(np.float64)
        for each in (thinned, evened, values.astype(np.float32))
    ]
    flat = samples._replace(values=values)
    fits = [Levels.around(means, values, samples.weights).fitted(flat, 0) for means in starts]
    return max(fits, key=lambda each: each.score)


def _resampled(values: Floats, weights: Floats) -> NDArray[np.float32]:
    picks = np.searchsorted(np.cumsum(weights), (np.arange(len(weights)) + 0.5) / len(weights))
    return values[:, np.minimum(picks, len(weights) - 1)].astype(np.float32)


def _shaded_starts(samples: Samples, partners: Samples, terms: int, classes: int) -> list[Levels]:
    """For a shading that adds, and for ones that multiply about a few zeros."""
    dark, bright = np.quantile(samples.values, [0.01, 0.99], axis=1)
    starts = []
    for depth in _ZEROS:
        zero = dark - depth * (bright - dark)
        height = max(float((bright - zero).mean()), 1e-3)
        shading = _from_differences(samples, partners, terms, zero) * height
        shaded = Levels(zero[np.newaxis], np.ones(1), 1.0, -zero / height, 1 / height, shading)
        flat = _plain(samples, shaded.flattened(samples), classes)
        starts.append(replace(flat, lift=shaded.lift, gain=shaded.gain, shading=shading))
    return starts


def _from_differences(samples: Samples, partners: Samples, terms: int, zero: Floats) -> Floats:
    """The relative shading that explains how most partners differ, as they share a class."""
    steps = (samples.values - partners.values).mean(axis=0)
    heights = (samples.values + partners.values).mean(axis=0) / 2 - zero.mean()
    centres = samples.basis[1:terms].mean(axis=1)
    here, there = (each.basis[1:terms] - centres[:, np.newaxis] for each in (samples, partners))
    rises, middles, weights = here - there, (here + there) / 2, np.zeros(terms - 1)
    for _ in range(_REWEIGHTINGS):
        rows = rises * (heights / np.maximum(1 + weights @ middles, LEAST_SCALE))
        misses = steps - weights @ rows
        usual = 3 * np.quantile(np.abs(misses[rises.any(axis=0)]), 0.3) + 1e-6
        weighted = rows * (
            np.minimum(samples.weights, partners.weights) / (1 + (misses / usual) ** 2) ** 2
        )
        weights = solve_damped(weighted @ rows.T, weighted @ steps)
    return np.append(-weights @ centres, weights)
