"""Variable elimination, which is exact, and quick if the graph is narrow enough."""

import heapq
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from delineo.core.results import Solution
from delineo.energies.cliques import Floats, Labels, Numbers
from delineo.energies.mrf import MRF
from delineo.io.uai import Factor
from delineo.runtime.reporting import report
from delineo.solvers.discrete.model import Model

MOST_ENTRIES = 1 << 31  # in all the tables that are summed
_LARGEST_TABLE = 1 << 25
_PER_TERM, _PER_COST = 10_000, 12  # entries that take as long as a term, or tabulating a cost


def elimination(mrf: MRF) -> Solution:
    """Variable elimination: exact for any small model, and for chains, trees and narrow grids."""
    model = Model(mrf, "elimination")
    if (plan := Plan.of_model(model, MOST_ENTRIES)) is None:
        raise model.refusal("its tables would be too large", "auto")
    labels = np.empty(mrf.size, np.uint16)
    plan.solve(model.terms.unary, labels)
    return model.solution(labels, True, math.inf)


class Plan:
    """Some edges and cliques, and an order in which to eliminate their nodes."""

    def __init__(self, counts: Numbers, order: list[int], factors: Sequence[Factor]) -> None:
        self._counts, self._order = counts, order
        rank = {node: place for place, node in enumerate(order)}
        self._buckets: list[list[Factor]] = [[] for _ in order]
        for nodes, table in factors:
            ranks = [rank[node] for node in nodes]
            self._buckets[min(ranks)].append(
                (tuple(sorted(ranks)), table.transpose(np.argsort(ranks)))
            )

    @classmethod
    def of_model(cls, model: Model, budget: int) -> Self | None:
        if _PER_TERM * model.mrf.size >= budget:
            return None
        # Along its longest axis, a grid's front is smallest.
        axes = np.argsort(np.negative(model.mrf.shape), kind="stable")
        nodes = np.arange(model.mrf.size).reshape(model.mrf.shape).transpose(axes).ravel()
        terms = range(len(model.terms.tails)), range(len(model.cliques.kinds))
        return cls.of(model, nodes.tolist(), *terms, budget)

    @classmethod
    def of(
        cls, model: Model, nodes: Sequence[int], edges: Sequence[int], cliques: Sequence[int],
        budget: int,
    ) -> Self | None:  # fmt: skip
        """None if it would take more than `budget` table entries."""
        budget -= _PER_TERM * (len(nodes) + len(edges) + len(cliques))
        if budget < 0:
            return None
        scopes = model.scopes(edges, cliques)
        budget -= _PER_COST * sum(math.prod(model.counts[list(each)].tolist()) for each in scopes)
        order = _order(model.counts, nodes, scopes, budget) if budget >= 0 else None
        return None if order is None else cls(model.counts, order, model.factors(edges, cliques))

    @property
    def nodes(self) -> list[int]:
        return sorted(self._order)

    def solve(self, unary: Floats, labels: Labels) -> float:
        """Given a row of costs for each of the `nodes`, label them. Returns the energy."""
        rows, sizes = np.searchsorted(self.nodes, self._order), self._counts[self._order]
        buckets, total, choices = [list(each) for each in self._buckets], 0.0, []
        for rank, bucket in enumerate(buckets):
            report(f"Eliminating: {rank / len(buckets):.0%}")
            bucket.append(((rank,), unary[rows[rank], : sizes[rank]]))
            scope = sorted({each for ranks, _ in bucket for each in ranks})
            table = np.zeros(())
            for ranks, part in sorted(bucket, key=lambda factor: factor[1].size):
                table = table + part.reshape(
                    [sizes[each] if each in ranks else 1 for each in scope]
                )
            bucket.clear()
            least, choice = table[0], np.zeros(table.shape[1:], np.min_scalar_type(len(table)))
            for label in range(1, len(table)):  # argmin is slow along the first axis
                np.copyto(choice, label, where=table[label] < least)
                least = np.minimum(least, table[label])
            choices.append((scope[1:], choice))
            if scope[1:]:
                buckets[scope[1]].append((tuple(scope[1:]), least))
            else:
                total += float(least)
        for rank, (rest, choice) in reversed(list(enumerate(choices))):
            labels[rows[rank]] = choice[tuple(labels[rows[rest]])]
        return total


def _order(
    counts: Numbers, nodes: Sequence[int], scopes: list[tuple[int, ...]], budget: int
) -> list[int] | None:
    """The cheaper of the order of the `nodes`, which suits a grid, and the smallest table first."""
    sizes, best = {node: int(counts[node]) for node in nodes}, None
    places = {node: place for place, node in enumerate(nodes)}
    for is_greedy in (True, False):
        near = {node: {node} for node in nodes}
        for scope in scopes:
            for node in scope:
                near[node].update(scope)

        def size(node: int, near: dict[int, set[int]] = near) -> int:
            is_huge = len(near[node]) > 32
            return _LARGEST_TABLE + 1 if is_huge else math.prod(sizes[each] for each in near[node])

        key = size if is_greedy else places.__getitem__
        heap, order, spent = sorted((key(node), node) for node in nodes), [], 0
        while heap:
            noted, node = heapq.heappop(heap)
            if node not in near or noted != key(node):
                continue
            spent += size(node)
            if spent > budget or size(node) > _LARGEST_TABLE:
                break
            order.append(node)
            others = near.pop(node) - {node}
            for other in others:
                near[other] |= others
                near[other].remove(node)
                heapq.heappush(heap, (key(other), other))
        else:
            best, budget = order, spent
    return best
