"""The general path: a `Convex`, through its operators' own products, in doubles."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from delineo.core.checks import broadcast
from delineo.core.errors import InputError
from delineo.core.results import Optimum
from delineo.energies.convex import Convex, Grouped, Vector
from delineo.solvers.convex.iteration import BEYOND, converge

_POWER_STEPS, _MARGIN = 40, 1.05  # an operator's norm is found from below
_FADING = 0.98  # each change of balance is bounded by less than the last, or it might not converge


def solve_operators(
    problem: Convex,
    start: Optimum | ArrayLike | None,
    tolerance: float,
    iterations: int,
    keep_dual: bool,
) -> Optimum:
    run = _Run(problem, start)
    outcome = converge(run, tolerance, iterations)
    return Optimum(run.x.reshape(problem.shape), run.ys if keep_dual else None, *outcome)


class _Run:
    def __init__(self, problem: Convex, start: Optimum | ArrayLike | None) -> None:
        self._problem, operators = problem, problem.operators
        self._adjoints = [each.T for each in operators]
        self.is_positive = all(isinstance(each, Grouped) for each in (problem.f, *problem.gs))
        guess = start.x if isinstance(start, Optimum) else 0 if start is None else start
        self.x = broadcast("start", guess, problem.shape).astype(np.float64).ravel()
        if not np.isfinite(self.x).all():
            raise InputError("start holds NaN or infinity: give finite numbers")
        self.ys = [np.zeros(each.shape[0]) for each in operators]
        if isinstance(start, Optimum) and start.dual is not None:
            if [np.shape(y) for y in start.dual] != [y.shape for y in self.ys]:
                raise InputError("start is the result for other operators: give start.x alone")
            self.ys = list(start.dual)
        # The steps are one over these sums (Pock and Chambolle, 2011).
        rows, columns = zip(*map(_sums, operators), strict=True)
        self._rows = [_shared(g, each) for g, each in zip(problem.gs, rows, strict=True)]
        self._columns = _shared(problem.f, sum(columns))
        self._balance, self._leeway, self._conjugates, self.trifle = 1.0, 2.0, 0.0, 0.0

    def advance(self, done: int, count: int) -> None:
        problem, old_x, old_ys = self._problem, self.x, list(self.ys)
        step = 1 / (self._balance * self._columns)
        softness = [each / self._balance for each in self._rows]
        for left in reversed(range(count)):
            beyond, self._conjugates = BEYOND if left else 0, 0.0
            new = problem.f.prox(self.x + step * self._pull(), step)
            ahead, self.x = 2 * new - self.x, new + beyond * (new - self.x)
            for index, (g, soft) in enumerate(zip(problem.gs, softness, strict=True)):
                # By Moreau's identity. y is then a slope of g at z, which gives g's conjugate.
                pushed = self.ys[index] * soft + problem.operators[index] @ ahead
                z = g.prox(pushed, soft)
                y = (pushed - z) / soft
                self.ys[index] = y + beyond * (y - self.ys[index])
                self._conjugates += 0 if left else float((y * z).sum()) - g.value(z)
        self._rebalance(old_x, old_ys)

    def measure(self) -> tuple[float, float]:
        energy = self._problem.energy(self.x.reshape(self._problem.shape))
        if not self.trifle:  # for a minimum of 0
            self.trifle = 1e-9 * abs(energy) if 0 < abs(energy) < math.inf else 0.0
        conjugate = getattr(self._problem.f, "conjugate", lambda _: math.inf)
        return float(energy), float(energy + conjugate(self._pull()) + self._conjugates)

    def neglect(self, gap: float) -> None:
        """Nothing is known of which parts of x an operator ties together."""

    def _pull(self) -> Vector:
        return -np.sum([matrix @ y for matrix, y in zip(self._adjoints, self.ys, strict=True)], 0)

    def _rebalance(self, old_x: Vector, old_ys: list[Vector]) -> None:
        """Towards steps in proportion to how far each variable moves (Applegate et al., 2021)."""
        primal = (self._columns * np.square(self.x - old_x)).sum()
        moves = zip(self._rows, self.ys, old_ys, strict=True)
        dual = sum((sums * np.square(y - old)).sum() for sums, y, old in moves)
        if primal > 0 or dual > 0:
            with np.errstate(divide="ignore"):
                wanted = (np.log(dual) - np.log(primal)) / 2 - math.log(self._balance)
            self._balance *= math.exp(np.clip(wanted / 2, -self._leeway, self._leeway))
            self._leeway *= _FADING


def _sums(operator: Any) -> tuple[Any, Any]:
    """Of the entries' sizes in each row and column; or the norm, if they cannot be seen."""
    if not hasattr(operator, "matvec"):
        sizes = abs(operator)
        return sizes.sum(axis=1), sizes.sum(axis=0)
    probe, norm = np.random.default_rng(0).standard_normal(operator.shape[1]), 1.0
    for _ in range(_POWER_STEPS):
        probe = operator.T @ (operator @ (probe / (np.linalg.norm(probe) or 1)))
        norm = _MARGIN * math.sqrt(np.linalg.norm(probe))
    return norm, norm


def _shared(function: Any, sums: Any) -> Any:
    """The greatest among those items that the function's prox needs one step for. None is 0."""
    if not np.ndim(sums) or not isinstance(function, Grouped):
        return float(np.max(sums)) or 1.0
    greatest = sums.reshape(function.parts, -1).max(axis=0)
    return np.tile(np.where(greatest > 0, greatest, greatest.max() or 1.0), function.parts)
