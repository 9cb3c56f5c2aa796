"""The search for the classes: where to start, how much shading to allow, and how many there are."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.reporting import report
from delineo.terms.clusters import k_means_centres, nearest_centres
from delineo.terms.levels import Floats, Levels, Samples

_TRIAL_ROUNDS = 10
_PER_TERM = 5  # independent samples
_WORTH_SHADING = 0.01  # the rise in log likelihood a sample, beyond what chance gives
_DOUBT = 0.08  # more for each curved polynomial, times the variance in squared gaps
_FAINTEST = 0.45  # of the mean contrast: a shading that leaves less is taking a phase's place
_MOST_FOUND = 8
_VALLEY = 0.25  # the least dip, as a share of the peak
_FAR, _RAREST = 5.5, 1e-3  # deviations from its neighbour, and the share of such a class
_SURE = 2.5  # deviations of a count


def fit_any_number(samples: Samples, degrees: NDArray[np.intp]) -> Levels:
    """The most classes that each have a peak of their own, and at least two."""
    best = fit_levels(samples, 2, degrees)
    for count in range(3, _MOST_FOUND + 1):
        if count > max(len(best.means), 3) + 2:
            break
        levels = fit_levels(samples, count, degrees)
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


def fit_levels(samples: Samples, classes: int, degrees: NDArray[np.intp]) -> Levels:
    """The likeliest of several starts, with no more shading than the samples call for."""
    report(f"Fitting {classes} classes")
    best = _plain(samples, samples.values, classes)
    if len(best.means) == 1:
        return best
    latest, chance = best, math.log(samples.independent + 1) / (2 * samples.independent)
    for degree in sorted({1, 2, degrees[-1]} & set(degrees[1:])):
        terms = int(np.count_nonzero(degrees <= degree))
        if _PER_TERM * terms > samples.independent:
            break
        starts = [latest] * bool(len(latest.shading)) + (
            _shaded_starts(samples, best, terms) if degree <= 2 else []
        )
        tried = [each.fitted(samples, terms, _TRIAL_ROUNDS) for each in starts]
        fit = max(tried, key=lambda each: each.score).fitted(samples, terms)
        # With the shading gone, the classes may be found better than they were.
        again = _plain(samples, fit.flattened(samples), classes)
        again = replace(fit, means=again.means, shares=again.shares).fitted(samples, terms)
        latest = max(fit, again, key=lambda each: each.score)
        # Classes that still overlap vary in themselves, as tissues do, which mimics a dome.
        price = chance + _DOUBT * (degree > 1) * min(latest.variance / latest.gap**2, 0.15)
        added = terms - max(len(best.shading), 1)
        gained = latest.clarity(samples) - best.clarity(samples)
        if gained > _WORTH_SHADING + price * added and _keeps_contrast(latest, samples):
            best = latest
    return best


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
    starts = [k_means_centres(each, classes)[0].T.astype(np.float64) for each in (thinned, evened)]
    flat = samples._replace(values=values)
    fits = [Levels.around(means, values, samples.weights).fitted(flat, 0) for means in starts]
    return max(fits, key=lambda each: each.score)


def _resampled(values: Floats, weights: Floats) -> NDArray[np.float32]:
    picks = np.searchsorted(np.cumsum(weights), (np.arange(len(weights)) + 0.5) / len(weights))
    return values[:, np.minimum(picks, len(weights) - 1)].astype(np.float32)


def _shaded_starts(samples: Samples, plain: Levels, terms: int) -> list[Levels]:
    """No shading yet; and all of the values' trend as shading, added or multiplied."""
    ones, values = np.ones(len(plain.lift)), samples.values
    whole = replace(Levels.around(np.zeros((1, len(ones))), values, samples.weights), lift=ones)
    trend = whole.fitted(samples, terms, 3)
    dark = np.quantile(values, 0.01, axis=1)
    gain = float(trend.lift.sum() / max((trend.means[0] - dark).sum(), 1e-3))
    starts = [replace(plain, lift=ones)]
    for each in (trend, replace(trend, lift=trend.lift - gain * trend.means[0], gain=gain)):
        flat = _plain(samples, each.flattened(samples), len(plain.means))
        starts.append(replace(flat, lift=each.lift, gain=each.gain, shading=each.shading))
    return starts
