"""Highest confidence first (Chou and Brown, 1990)."""

import math
from typing import NamedTuple

import numpy as np

from delineo.core.results import Solution
from delineo.energies.cliques import Floats, Numbers
from delineo.energies.mrf import MRF
from delineo.runtime.jit import at, kernel, pointwise, wide
from delineo.runtime.reporting import report
from delineo.solvers.discrete.model import (
    Around,
    Model,
    Terms,
    add_edge_costs,
    cheapest,
    copy_row,
    is_lower,
)


class Contest(NamedTuple):
    labels: Numbers  # -1 until the node commits
    wishes: Numbers  # [node] its best label
    urges: Floats  # [node] what that would gain, or -1
    winners: Numbers  # a tournament: entry k is the keener of 2k and 2k + 1, and the nodes are last
    costs: Floats  # scratch


def hcf(mrf: MRF) -> Solution:
    """Highest confidence first: the surest nodes commit first, and sway those that are not."""
    model, size = Model(mrf, "hcf"), mrf.size
    model.require_no_cliques("icm")
    labels, wishes = np.full((2, size), -1, np.int32)
    winners = np.tile(np.arange(size, dtype=np.int32), 2)
    contest = Contest(labels, wishes, np.empty(size), winners, np.empty(mrf.label_count))
    _enter(model.terms, model.around, contest)
    while _commit(model.terms, model.around, contest, model.nodes_at_a_time // 8 + 1):
        report("Committing the surest nodes")
    return model.solution(labels.astype(np.uint16), True)


@kernel
def _enter(terms: Terms, around: Around, contest: Contest) -> None:
    for node in range(len(contest.labels)):
        _consider(terms, around, contest, node)
    for match in range(len(contest.labels) - 1, 0, -1):
        _play(contest, match)


@kernel
def _commit(terms: Terms, around: Around, contest: Contest, budget: int) -> bool:
    """Returns whether there may be more to do."""
    for _ in range(budget):
        node = wide(contest.winners[1])
        if contest.urges[at(node)] < 0:
            return False
        contest.labels[at(node)] = contest.wishes[at(node)]
        first, stop = around.first[at(node)], around.first[at(node + 1)]
        for arc in range(first, stop + 1):
            other = wide(around.others[at(arc)]) if arc < stop else node
            _consider(terms, around, contest, other)
            match = (len(contest.labels) + other) >> 1
            while match:
                _play(contest, match)
                match >>= 1
    return True


@pointwise
def _play(contest: Contest, match: int) -> None:
    left, right = contest.winners[at(2 * match)], contest.winners[at(2 * match + 1)]
    is_keener = contest.urges[at(right)] > contest.urges[at(left)]
    contest.winners[at(match)] = right if is_keener else left


@pointwise
def _consider(terms: Terms, around: Around, contest: Contest, node: int) -> None:
    costs, own = contest.costs, contest.labels[at(node)]
    copy_row(terms.unary[at(node)], costs)
    for arc in range(around.first[at(node)], around.first[at(node + 1)]):
        label = contest.labels[at(around.others[at(arc)])]
        if label >= 0:
            add_edge_costs(terms, around.edges[at(arc)], label, costs)
    wish = cheapest(costs)
    least = costs[at(wish)]
    if own < 0:
        costs[at(wish)] = math.inf
        urge = costs[at(cheapest(costs))] - least
    else:
        urge = costs[at(own)] - least if is_lower(least, costs[at(own)]) else -1.0
    contest.wishes[at(node)], contest.urges[at(node)] = wish, urge
