"""The phases' mean values and the shading over them, fitted by expectation-maximisation.

Where the shading is s, a phase has the value mean + s (lift + gain mean). That covers a shading
that adds, one that multiplies, and one that multiplies about an unknown zero.
"""

import dataclasses
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LEAST_VARIANCE = 1e-6  # in spreads
_ROUNDS, _SETTLED = 60, 2e-4
LEAST_SCALE = 0.2  # of the contrast, under any shading
_RIDGE = 3e-3  # holds the shading near 0 where no phase shows it


class Samples(NamedTuple):
    values: Floats  # (channel, sample)
    weights: Floats  # their sum is 1
    basis: Floats  # (polynomial, sample), from the constant
    independent: float  # how many samples they are worth


def nearest_gap(means: NDArray[np.floating]) -> float:
    """The distance between the nearest two of (class, channel) means."""
    gaps = np.linalg.norm(means[:, np.newaxis] - means, axis=2)
    return float(max(gaps[~np.eye(len(gaps), dtype=bool)].min(), 1e-6))


@dataclass(frozen=True)
class Levels:
    means: Floats  # (class, channel)
    shares: Floats
    variance: float
    lift: Floats  # [channel]
    gain: float = 0.0
    #: The weights of the first polynomials.
    shading: Floats = dataclasses.field(default_factory=lambda: np.zeros(0))
    score: float = -math.inf  # the mean log likelihood

    @classmethod
    def around(cls, means: Floats, values: Floats, weights: Floats) -> Self:
        squares = np.square(values - means[:, :, np.newaxis]).sum(axis=1)
        variance = max((squares.min(axis=0) * weights).sum() / len(values), _LEAST_VARIANCE)
        return cls(means, np.full(len(means), 1 / len(means)), variance, np.zeros(len(values)))

    @property
    def gap(self) -> float:
        return nearest_gap(self.means)

    def field(self, samples: Samples) -> Floats:
        return self.shading @ samples.basis[: len(self.shading)]

    def flattened(self, samples: Samples) -> Floats:
        field = self.field(samples)
        return (samples.values - np.outer(self.lift, field)) / self.scale(field)

    def memberships(self, samples: Samples) -> tuple[Floats, float]:
        """As (class, sample), and the mean log likelihood."""
        slopes = self.lift + self.gain * self.means
        expected = self.means[:, :, np.newaxis] + slopes[:, :, np.newaxis] * self.field(samples)
        logs = np.square(samples.values - expected).sum(axis=1) / (-2 * self.variance)
        logs += np.log(self.shares)[:, np.newaxis]
        top = logs.max(axis=0)
        odds = np.exp(np.maximum(logs - top, -60))
        total = odds.sum(axis=0)
        score = ((top + np.log(total)) * samples.weights).sum()
        return odds / total, score - len(self.lift) * math.log(self.variance) / 2

    def clarity(self, samples: Samples) -> float:
        """The `score` beyond that of one class. Taking away a mere trend raises both alike."""
        flat, weights = self.flattened(samples), samples.weights
        flat -= (flat * weights).sum(axis=1, keepdims=True)
        variance = (np.square(flat).mean(axis=0) * weights).sum() + _LEAST_VARIANCE
        stretch = (np.log(self.scale(self.field(samples))) * weights).sum()
        return float(self.score + len(flat) * (math.log(variance) / 2 + stretch))

    def scale(self, field: Floats) -> Floats:
        return np.maximum(1 + self.gain * field, LEAST_SCALE)

    def fitted(self, samples: Samples, terms: int, rounds: int = _ROUNDS) -> Self:
        """With a shading of so many polynomials."""
        fit = self
        for _ in range(rounds):
            members, score = fit.memberships(samples)
            if abs(score - fit.score) < _SETTLED and fit is not self:
                break
            fit = replace(fit.given(samples, members, terms), score=score)
        return fit

    def given(self, samples: Samples, members: Floats, terms: int) -> Self:
        """One step towards the best for these (class, sample) memberships."""
        values, weighted = samples.values, members * samples.weights
        sizes = np.maximum(weighted.sum(axis=1), 1e-12)
        fit = self._shaded(samples, weighted, terms) if terms > 1 else self
        field = fit.field(samples)
        first, second = (
            np.einsum("kn,n->k", weighted, each)[:, np.newaxis] for each in (field, field**2)
        )
        sums, products = (
            np.einsum("kn,cn->kc", weighted, each) for each in (values, values * field)
        )
        means, lift, gain = fit.means, fit.lift, fit.gain
        for _ in range(3):
            if second.sum() > 0:
                lift, gain = _slopes(means, products - first * means, second)
            found = (sums - first * (lift + gain * means)) / sizes[:, np.newaxis]
            means = np.where(sizes[:, np.newaxis] > 1e-9, found, means)
        expected = means[:, :, np.newaxis] + (lift + gain * means)[:, :, np.newaxis] * field
        variance = (np.square(values - expected).mean(axis=1) * weighted).sum()
        return replace(
            fit,
            means=means,
            shares=sizes,
            variance=max(variance, _LEAST_VARIANCE),
            lift=lift,
            gain=gain,
        )

    def _shaded(self, samples: Samples, weighted: Floats, terms: int) -> Self:
        slopes, basis = self.lift + self.gain * self.means, samples.basis[1:terms]
        firmness = np.einsum("kn,k->n", weighted, np.square(slopes).sum(axis=1))
        pulls = np.einsum("kc,kcn->kn", slopes, samples.values - self.means[:, :, np.newaxis])
        firmness += _RIDGE * np.square(slopes).sum(axis=1).max() / len(firmness) + 1e-30
        pulls = (pulls * weighted).sum(axis=0)
        centres = basis.mean(axis=1)
        basis = basis - centres[:, np.newaxis]
        weights = solve_damped((basis * firmness) @ basis.T, basis @ pulls)
        return replace(self, shading=np.append(-weights @ centres, weights))


def _slopes(means: Floats, rises: Floats, weights: Floats) -> tuple[Floats, float]:
    """The lift and gain that best give each class the slope `rises` / `weights`.

    Shading moves all classes the same way, and a dark one no more than a bright one. Otherwise it
    could follow the air around a specimen, and go anywhere within it.
    """
    middle, mean_slope = (each.sum(axis=0) / weights.sum() for each in (weights * means, rises))
    dark, bright = means[means.sum(axis=1).argsort()[[0, -1]]]

    def gain_about(zero: Floats) -> float:
        spread = (weights * (means - zero) ** 2).sum() + 1e-9 * weights.sum()
        return float((rises * (means - zero)).sum() / spread)

    def misfit(choice: tuple[Floats, float]) -> float:
        slopes = choice[0] + choice[1] * means
        return float((slopes * (weights * slopes - 2 * rises)).sum())

    gain = gain_about(middle)
    lift = mean_slope - gain * middle
    low, high = (lift + gain * dark).sum(), (lift + gain * bright).sum()
    if 0 <= low * high <= high**2:
        return lift, gain
    return min((mean_slope, 0.0), (-gain_about(dark) * dark, gain_about(dark)), key=misfit)


def solve_damped(matrix: Floats, target: Floats) -> Floats:
    """Normal equations that may leave some unknowns open, which are then near 0."""
    return np.linalg.solve(matrix + (1e-7 * np.trace(matrix) + 1e-30) * np.eye(len(matrix)), target)
