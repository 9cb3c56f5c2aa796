"""An MRF as the general solvers see it: flat, in floats, and with no infinities to add up."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import require_memory
from delineo.core.errors import InputError
from delineo.core.results import Solution
from delineo.energies.cliques import (
    Cliques,
    Floats,
    Labels,
    Numbers,
    clique_cost,
    full_tables,
    seats_of,
)
from delineo.energies.costs import largest
from delineo.energies.mrf import MRF
from delineo.io.uai import Factor
from delineo.ops.ordering import grouped
from delineo.runtime.jit import at, kernel, pointwise
from delineo.solvers.maxflow.graph import Links

#: Energies that differ by this share of their size may differ only by rounding.
ROUNDING = 1e-13
_SLICE = 1 << 23


class Terms(NamedTuple):
    """No term costs more than the `barrier`, which is more than any finite labelling does."""

    unary: Floats  # (node, label)
    tails: Numbers
    heads: Numbers
    weights: Floats  # none is 0
    tables: Floats  # one, or one for each edge
    barrier: float


class Around(NamedTuple):
    """What each node takes part in."""

    first: Numbers  # [node] where its arcs start
    others: Numbers  # [arc]
    edges: Numbers  # [arc] complemented if the node is the edge's head
    first_seat: Numbers  # [node] where its seats start
    seats: Numbers  # places in `Cliques.nodes`
    cliques: Numbers  # [place in `Cliques.nodes`]
    counts: Numbers  # [node] how many labels it has


class Model:
    """Each part is made when a solver first needs it."""

    def __init__(self, mrf: MRF, method: str) -> None:
        if not isinstance(mrf, MRF):
            raise InputError(f"mrf is a {type(mrf).__name__}: give a delineo.MRF")
        self.mrf, self.method = mrf, method
        self.cliques = mrf.cliques
        self.has_cliques = bool(len(self.cliques.kinds))

    @cached_property
    def counts(self) -> Numbers:
        return self.mrf.counts

    @cached_property
    def offset(self) -> float:
        """The energy is this more than that of the `terms` and `cliques`."""
        self.require_finite_costs()
        return float(self._cheapest[1].sum())

    @cached_property
    def terms(self) -> Terms:
        mrf = self.mrf
        self.require_finite_costs()
        require_memory(f"solving {mrf.size:,} nodes", 8 * mrf.unary.size + 64 * len(mrf.edges))
        edges, tables = mrf.edges.listed(), mrf.tables.astype(np.float64)
        tails, heads, weights = edges.tails, edges.heads, edges.weights[0].astype(np.float64)
        if not weights.all():
            kept = weights != 0
            tails, heads, weights = tails[kept], heads[kept], weights[kept]
            tables = tables[kept] if len(tables) > 1 else tables
        unary = np.empty((mrf.size, mrf.label_count))
        dearest = _above_least(mrf.unary.reshape(unary.shape), self._cheapest[1], unary)
        finite = dearest + np.abs(weights).sum() * largest(mrf.tables)
        finite += self.cliques.weights.sum() * largest(self.cliques.values)
        if (barrier := float(8 * finite) or 1.0) > 1e300:
            raise InputError("the costs are too large to add up: use inf for what is forbidden")
        return Terms(np.minimum(unary, barrier, out=unary), tails, heads, weights, tables, barrier)

    @cached_property
    def around(self) -> Around:
        return self.around_some(None)

    def around_some(self, nodes: NDArray[np.bool_] | None) -> Around:
        """Right for these `nodes`, and quicker if they are few."""
        cliques, tails, heads = self.cliques, self.terms.tails, self.terms.heads
        if nodes is None:
            links = Links.of(self.mrf.size, tails, heads)
        else:
            kept = np.flatnonzero(nodes.take(tails) | nodes.take(heads)).astype(np.int32)
            links = Links.of(self.mrf.size, tails.take(kept), heads.take(kept), kept)
        seats, first_seat = grouped(cliques.nodes, self.mrf.size)
        owners = np.repeat(np.arange(len(cliques.kinds), dtype=np.int32), np.diff(cliques.first))
        return Around(links.first, links.heads, links.edges, first_seat, seats, owners, self.counts)

    def start(self, labels: ArrayLike | None) -> Labels:
        """By default each node's cheapest label."""
        if labels is None:
            return self._cheapest[0].copy()
        return np.minimum(self.mrf.flat_labels("start", labels), self.counts - 1).astype(np.uint16)

    @cached_property
    def work(self) -> int:
        """About how many costs are read in one pass over the model."""
        cliques, count = self.cliques, self.mrf.label_count
        sizes = np.diff(cliques.first)
        pairs = len(self.mrf.edges) * count * (count if len(self.mrf.tables) > 1 else 2)
        return self.mrf.size * count + pairs + int((sizes * cliques.lengths).sum())

    @property
    def nodes_at_a_time(self) -> int:
        """Between two chances to cancel."""
        return 1 + _SLICE * self.mrf.size // self.work

    def scopes(self, edges: Sequence[int], cliques: Sequence[int]) -> list[tuple[int, ...]]:
        """The nodes of some of the `terms`' edges, and then of some cliques."""
        ends = (each[list(edges)].tolist() for each in (self.terms.tails, self.terms.heads))
        members = (
            tuple(self.cliques.nodes[seats_of(self.cliques, clique)].tolist()) for clique in cliques
        )
        return [*zip(*ends, strict=True), *members]

    def factors(self, edges: Sequence[int], cliques: Sequence[int]) -> list[Factor]:
        """The `scopes`, each with a full table."""
        terms, counts, scopes = self.terms, self.counts, self.scopes(edges, cliques)
        tables = [
            terms.weights[edge]
            * terms.tables[table_of(terms, edge), : counts[tail], : counts[head]]
            for edge, (tail, head) in zip(edges, scopes, strict=False)
        ]
        tables += full_tables(self.cliques, counts, cliques)
        return [
            (scope, np.minimum(table, terms.barrier))
            for scope, table in zip(scopes, tables, strict=True)
        ]

    def energy(self, labels: Labels) -> float:
        """Without the `offset`."""
        return _energy(self.terms, self.cliques, self.counts, labels)

    def loose_bound(self) -> float:
        """Every term at its least."""
        tables, total = self.mrf.tables, self.offset + self.cliques.least.sum()
        if len(tables) and (tables.min(axis=(1, 2)).any() or self.mrf.least_weight < 0):
            terms = self.terms
            low, high = terms.tables.min(axis=(1, 2)), terms.tables.max(axis=(1, 2))
            total += (terms.weights * np.where(terms.weights > 0, low, high)).sum()
        return float(total)

    def solution(
        self, labels: Labels, converged: bool, bound: float | None = None, **facts: Any
    ) -> Solution:
        """A `bound` of infinity says that the labels are optimal."""
        mrf = self.mrf
        energy = mrf.energy(labels)
        if energy == math.inf:
            if bound is not None and not self.is_finite(bound - self.offset):
                raise no_finite_labelling()
            raise InputError(
                f"{self.method} found no labelling of finite energy: there may be none, "
                f"or else {'give one as start' if self.method == 'auto' else 'try auto'}"
            )
        if bound is not None:
            if mrf.is_integer and bound < energy:
                bound = math.ceil(bound - 1e-6 - ROUNDING * abs(bound))
            bound = min(energy, bound)
        whole = labels.astype(np.int32).reshape(mrf.shape)
        return Solution(whole, self.method, energy, bound, converged, **facts)

    def refusal(self, cause: str, others: str) -> InputError:
        return InputError(f"{self.method} cannot solve this model, as {cause}: use {others}")

    def is_finite(self, energy: float) -> bool:
        """Of an energy without the offset."""
        return energy < self.terms.barrier / 2

    def require_finite_costs(self) -> None:
        if self._cheapest[1].max() == math.inf:
            raise no_finite_labelling()

    def require_no_cliques(self, others: str) -> None:
        if self.has_cliques:
            raise self.refusal("it has cliques", others)

    @cached_property
    def _cheapest(self) -> tuple[Labels, Floats]:
        """Each node's best label on its own, and the cost of that."""
        labels, least = np.empty(self.mrf.size, np.uint16), np.empty(self.mrf.size)
        _row_minima(self.mrf.unary.reshape(self.mrf.size, -1), labels, least)
        return labels, least


class Best:
    """The lowest energy and the highest bound that solvers have found, without the offset."""

    def __init__(self, model: Model) -> None:
        self.model, self.converged = model, False
        self.labels, self.energy, self.bound = np.zeros(0, np.uint16), math.inf, -math.inf

    def offer(self, labels: Labels) -> bool:
        """Keep a copy if they are better."""
        energy = self.model.energy(labels)
        if is_better := energy < self.energy:
            self.labels, self.energy = labels.copy(), energy
        return is_better

    def raise_bound(self, bound: float) -> None:
        self.bound = max(self.bound, bound)

    @property
    def is_optimal(self) -> bool:
        gap = self.energy - self.bound
        if self.model.mrf.is_integer:
            return gap <= max(0.99 - ROUNDING * abs(self.energy), 0)
        return gap <= 100 * ROUNDING * abs(self.energy)

    def solution(self) -> Solution:
        bound = None if self.bound == -math.inf else self.bound + self.model.offset
        return self.model.solution(self.labels, self.converged or self.is_optimal, bound)


def no_finite_labelling() -> InputError:
    return InputError("every labelling has infinite energy: make some of the costs finite")


@pointwise
def is_lower(energy: float, than: float) -> bool:
    """By more than rounding."""
    return energy < than - ROUNDING * abs(energy)


@pointwise
def table_of(terms: Terms, edge: int) -> np.uint64:
    return at(edge if len(terms.tables) > 1 else 0)


@pointwise
def pair_cost(terms: Terms, edge: int, tail_label: int, head_label: int) -> float:
    entry = terms.tables[table_of(terms, edge), at(tail_label), at(head_label)]
    return min(terms.weights[at(edge)] * entry, terms.barrier)


@pointwise
def add_edge_costs(terms: Terms, edge: int, label: int, out: Floats) -> None:
    """For each label of an edge's tail when its head has `label`; the reverse if complemented."""
    if edge >= 0:
        for own in range(len(out)):
            out[own] += pair_cost(terms, edge, own, label)
    else:
        for own in range(len(out)):
            out[own] += pair_cost(terms, ~edge, label, own)


@pointwise
def cheapest(costs: Floats) -> int:
    best = 0
    for label in range(1, len(costs)):
        best = label if costs[label] < costs[at(best)] else best
    return best


@pointwise
def least_of(costs: Floats) -> float:
    even = odd = costs[at(len(costs) - 1)]  # two chains of comparisons run side by side
    for pair in range(len(costs) // 2):
        even, odd = min(even, costs[at(2 * pair)]), min(odd, costs[at(2 * pair + 1)])
    return min(even, odd)


@pointwise
def lower_to_zero(costs: Floats) -> float:
    """Take off the least, and return it."""
    least = least_of(costs)
    for label in range(len(costs)):
        costs[label] -= least
    return least


@pointwise
def add_row(source: Floats, factor: float, out: Floats) -> None:
    for label in range(len(out)):
        out[label] += factor * source[label]


@pointwise
def copy_row(source: Floats, out: Floats) -> None:
    for label in range(len(out)):
        out[label] = source[label]


@kernel
def unary_energy(unary: Floats, labels: Labels) -> float:
    total = 0.0
    for node in range(len(labels)):
        total += unary[node, labels[node]]
    return total


@kernel
def _energy(terms: Terms, cliques: Cliques, counts: Numbers, labels: Labels) -> float:
    total = unary_energy(terms.unary, labels)
    for edge in range(len(terms.tails)):
        total += pair_cost(
            terms, edge, labels[at(terms.tails[edge])], labels[at(terms.heads[edge])]
        )
    for clique in range(len(cliques.kinds)):
        total += min(clique_cost(cliques, counts, clique, labels), terms.barrier)
    return total


@kernel
def _row_minima(values: Any, labels: Labels, least: Floats) -> None:
    for row in range(len(least)):
        labels[row] = cheapest(values[row])
        least[row] = values[row, labels[row]]


@kernel
def _above_least(values: Any, least: Floats, out: Floats) -> float:
    """Returns the sum of the rows' greatest finite entries."""
    total = 0.0
    for row in range(len(least)):
        top = 0.0
        for column in range(out.shape[1]):
            out[row, column] = values[row, column] - least[row]
            top = max(top, out[row, column]) if out[row, column] < math.inf else top
        total += top
    return total
