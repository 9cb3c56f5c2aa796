"""Dual decomposition (Komodakis, Paragios and Tziritas, 2007), by subgradient steps."""

import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from delineo.core.checks import counting, one_of, require_memory
from delineo.core.results import Solution
from delineo.energies.cliques import Floats, Labels, Numbers, members
from delineo.energies.mrf import MRF
from delineo.ops.ordering import grouped
from delineo.runtime.jit import at, kernel
from delineo.runtime.reporting import report
from delineo.solvers.discrete.local import descend
from delineo.solvers.discrete.model import Best, Model, add_row, cheapest
from delineo.solvers.discrete.subproblems import (
    Part,
    edge_chains,
    node_sets,
    pattern_chains,
    single_cliques,
)

Subproblems = Literal["chains", "cliques"] | Sequence[ArrayLike]

_SHRINK, _GROW = 0.8, 1.05  # of the step, as the bound falls and rises
_MOMENTUM = 0.9
_SMALLEST_STEP = 1e-4
_POLISH_EVERY = 5
_FAINT = 1e-9  # or it would decay into subnormal numbers, which are slow


def dual_decomposition(
    mrf: MRF,
    *,
    subproblems: Subproblems = "chains",
    start: ArrayLike | None = None,
    iterations: int = 1000,
) -> Solution:
    """Dual decomposition, for any cliques: exact parts are brought to agree, and give a bound."""
    best = Best(Model(mrf, "dual-decomposition"))
    best.offer(best.model.start(start))
    return decompose(best, subproblems, counting("iterations", iterations)).solution()


def decompose(best: Best, subproblems: Subproblems, iterations: int) -> Best:
    model, terms = best.model, best.model.terms
    parts = _parts(model, subproblems)
    nodes = np.concatenate([part.nodes for part in parts])
    seats, first = grouped(nodes, model.mrf.size)
    require_memory(f"{len(nodes):,} copies of nodes", 16 * len(nodes) * model.mrf.label_count)
    costs, choices = terms.unary[nodes], np.zeros(len(nodes), np.uint16)
    costs /= np.diff(first)[nodes, np.newaxis]
    direction, shares = np.zeros_like(costs), np.zeros(model.mrf.label_count)
    places = [
        slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *(len(p.nodes) for p in parts)]))
    ]
    labels, damping, last = np.empty(model.mrf.size, np.uint16), 1.0, -np.inf
    for iteration in range(iterations):
        report(f"Decomposing: iteration {iteration + 1}")
        bound = sum(
            part.solve(costs[at], choices[at]) for part, at in zip(parts, places, strict=True)
        )
        best.raise_bound(bound)
        norm, discord = _compare(seats, first, choices, shares, direction, labels)
        if discord and iteration % _POLISH_EVERY == 0:
            descend(model, labels, 3)
        best.offer(labels)
        damping, last = min(damping * (_GROW if bound > last else _SHRINK), 1), bound
        if best.is_optimal or not discord or damping < _SMALLEST_STEP:
            best.converged = True
            break
        # Until there are labels of finite energy, a guess stands in for the gap.
        is_finite = model.is_finite(best.energy)
        gap = best.energy - bound if is_finite else terms.barrier / 8 / len(labels) * discord
        _advance(direction.ravel(), damping * gap / max(norm, 1), costs.ravel())
    return best


def _parts(model: Model, subproblems: Subproblems) -> list[Part]:
    """What the user's subproblems leave is taken in chains."""
    edges, cliques = (np.ones(len(each), bool) for each in (model.terms.tails, model.cliques.kinds))
    parts, in_chains = [], True
    if isinstance(subproblems, str):
        in_chains = one_of("subproblems", subproblems, ("chains", "cliques")) == "chains"
    else:
        parts += node_sets(model, members(subproblems, model.mrf.size), edges, cliques)
    if in_chains:
        parts += pattern_chains(model, cliques)
    if edges.any():
        parts.append(edge_chains(model, edges, model.mrf.size if in_chains else 1))
    if cliques.any():
        parts.append(single_cliques(model, cliques))
    is_alone = np.ones(model.mrf.size, bool)
    for part in parts:
        is_alone[part.nodes] = False
    return [*parts, Part(np.flatnonzero(is_alone).astype(np.int32), _solve_alone)]


def _solve_alone(costs: Floats, out: Labels) -> float:
    out[:] = costs.argmin(axis=1)
    return float(costs.min(axis=1).sum())


@kernel
def _advance(direction: Floats, step: float, costs: Floats) -> None:
    add_row(direction, step, costs)


@kernel
def _compare(
    seats: Numbers, first: Numbers, choices: Labels, shares: Floats, direction: Floats,
    labels: Labels,
) -> tuple[float, int]:  # fmt: skip
    """Label each node by vote, and add the subgradient to a part of the last `direction`.

    Returns its squared length, and the number of nodes on which the parts differ.
    """
    norm, discord = 0.0, 0
    for node in range(len(labels)):
        own, differs = seats[first[node] : first[node + 1]], False
        for label in range(len(shares)):
            shares[label] = 0
        for seat in own:
            shares[choices[at(seat)]] -= 1 / len(own)
            differs |= choices[at(seat)] != choices[at(own[0])]
        labels[node] = cheapest(shares)
        discord += differs
        for seat in own:
            row = direction[at(seat)]
            for label in range(len(row)):
                row[label] *= _MOMENTUM if abs(row[label]) > _FAINT else 0.0
            if differs:
                add_row(shares, 1.0, row)
                row[choices[at(seat)]] += 1
            for label in range(len(row)):
                norm += row[label] * row[label]
    return norm, discord
