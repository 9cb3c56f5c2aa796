"""Picks solvers for a model, and runs each from the best of the last until the gap closes."""

import contextlib
import math

import numpy as np
from numpy.typing import ArrayLike

from delineo.core.checks import generator
from delineo.core.errors import InputError
from delineo.core.results import Solution
from delineo.energies.cliques import Labels
from delineo.energies.mrf import MRF
from delineo.solvers.discrete.choices import can_be_cut
from delineo.solvers.discrete.cuts import cut_grid, either_label
from delineo.solvers.discrete.decomposition import decompose
from delineo.solvers.discrete.expanding import expand
from delineo.solvers.discrete.fusing import Mover
from delineo.solvers.discrete.local import Rng, anneal, descend
from delineo.solvers.discrete.messages import can_pass_messages, is_forest, pass_messages
from delineo.solvers.discrete.model import Best, Model
from delineo.solvers.discrete.roof import roof_dual
from delineo.solvers.discrete.variables import Plan

# Budgets count costs that are read, not seconds, so that the result is the same on any machine.
_BUDGET = 3 * 10**8  # for each solver
_EXACT_BUDGET = 10**8
_LARGE = 3 * 10**8  # beyond which messages take too much memory and time
_CLOSE = 1e-4  # the gap's share of the energy, at which annealing is not tried
_RESTARTS = 8


def auto(mrf: MRF, *, start: ArrayLike | None = None, rng: Rng = 0) -> Solution:
    """Exact where that is quick, and otherwise a chain of solvers. Always gives a bound."""
    model, random = Model(mrf, "auto"), generator(rng)
    given = None if start is None else model.start(start)
    if (labels := cut_grid(model)) is not None:
        return model.solution(labels, True, math.inf)
    is_loopy = len(mrf.edges) >= mrf.size
    if model.work > _LARGE and mrf.label_count > 2 and is_loopy and not model.has_cliques:
        return expand(model, start, 100, keeps_duals=True)
    best = Best(model)
    best.offer(model.start(given))
    best.raise_bound(model.loose_bound() - model.offset)
    for stage in (_cut, _climb, _eliminate, _move, _relax):
        if not best.is_optimal:
            stage(best)
    if not best.is_optimal:
        _search(best, random)
    return best.solution()


def _cut(best: Best) -> None:
    if best.model.mrf.label_count == 2 and can_be_cut(best.model):
        choice = either_label(best.model)
        ones, decided, bound = roof_dual(choice.energy)
        best.offer(choice.labels(ones, decided, best.labels))
        best.raise_bound(best.energy if decided[: len(choice.nodes)].all() else bound)


def _climb(best: Best) -> None:
    """Messages up a tree and labels back down are exact."""
    if is_forest(best.model):
        pass_messages(best, 2, is_reweighted=False).raise_bound(best.energy)


def _eliminate(best: Best) -> None:
    if plan := Plan.of_model(best.model, _EXACT_BUDGET):
        labels = np.empty_like(best.labels)
        plan.solve(best.model.terms.unary, labels)
        best.offer(labels)
        best.raise_bound(best.energy)


def _move(best: Best) -> None:
    model = best.model
    if model.mrf.label_count > 2 and can_be_cut(model):
        with contextlib.suppress(InputError):  # if it finds no finite energy, the others may
            found = expand(model, None, 100, keeps_duals=True)
            best.raise_bound((found.bound or 0) - model.offset)
            _take(best, found.labels.ravel().astype(np.uint16))


def _relax(best: Best) -> None:
    """The bound of the linear relaxation, which for two labels QPBO has given."""
    model, other = best.model, Best(best.model)
    passes = _BUDGET // model.work
    if not can_pass_messages(model):
        other.offer(best.labels)
        decompose(other, "chains", min(max(passes, 20), 1000))
    elif model.mrf.label_count > 2 or model.has_cliques:
        pass_messages(other, min(max(passes // 4, 2), 1000))
    else:
        return
    best.raise_bound(other.bound)
    _take(best, other.labels)


def _search(best: Best, random: np.random.Generator) -> None:
    model = best.model
    sweeps = min(_BUDGET // model.work, 10_000 * _RESTARTS)
    is_far = best.energy - best.bound > _CLOSE * abs(best.energy + model.offset)
    # With two labels, no move has looked beyond single nodes yet.
    if is_far and (sweeps >= 100 or model.mrf.label_count == 2):
        restarts = min(max(sweeps // 1000, 1), _RESTARTS)
        for _ in range(restarts):
            other = Best(model)
            other.offer(best.labels)
            _take(best, anneal(other, max(sweeps // restarts, 30), random).labels)
    labels = best.labels.copy()
    best.converged = descend(model, labels)
    best.offer(labels)


def _take(best: Best, labels: Labels) -> None:
    """The better of the two, with what is better in the other."""
    before = best.labels
    worse = before if best.offer(labels) else labels
    if can_be_cut(best.model) and not best.is_optimal:
        Mover(best).fuse(worse)
