"""The binary energy of letting each node choose between two labels.

Cliques are reduced to pairs by extra variables: one for a cubic term (Kolmogorov and Zabih,
2004), and for Pn Potts one for each label that could win it (Kohli, Ladický and Torr, 2009).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.energies.cliques import (
    PN_POTTS,
    Cliques,
    Floats,
    Labels,
    Numbers,
    clique_cost,
    pn_line,
    seats_of,
)
from delineo.energies.edges import GridEdges
from delineo.runtime.jit import at, kernel, pointwise, wide
from delineo.solvers.discrete.binary import Binary, Flags
from delineo.solvers.discrete.model import Around, Model, Terms, pair_cost, unary_energy

Nodes = NDArray[np.intp]

_VARIABLES, _EDGES = range(2)
_MOST_WINNERS = 3  # a label needs over half of the members, and each has two to choose from


class Options(NamedTuple):
    first: Labels  # [node] its label if its variable is 0, or if it has none
    second: Labels
    variables: Numbers  # [node] or -1


class Draft(NamedTuple):
    """A `Binary` with room to grow."""

    slopes: Floats
    tails: Numbers
    heads: Numbers
    tables: Floats
    used: NDArray[np.int64]
    corners: Floats  # scratch: a clique's cost for each of three variables' values
    tally: Numbers  # scratch: 0 for each label


class Choice(NamedTuple):
    """The first of the energy's variables stand for the `nodes`."""

    energy: Binary
    nodes: Nodes
    options: Options

    def labels(
        self, ones: Flags, decided: Flags | None = None, otherwise: Labels | None = None
    ) -> Labels:
        """Nodes that are not `decided` keep the labels that they have `otherwise`."""
        labels, moved = self.options.first.copy(), self.nodes[ones[: len(self.nodes)]]
        labels[moved] = self.options.second[moved]
        if decided is not None and otherwise is not None:
            kept = self.nodes[~decided[: len(self.nodes)]]
            labels[kept] = otherwise[kept]
        return labels


class Chooser:
    def __init__(self, model: Model) -> None:
        if not can_be_cut(model):
            raise model.refusal(
                "it has cliques of over three nodes that are not Pn Potts", "dual-decomposition"
            )
        self._model = model

    def between(self, first: Labels, second: Labels, *, is_local: bool = False) -> Choice:
        """If it `is_local`, few nodes have a choice, and the constant is not worked out."""
        model, terms, cliques = self._model, self._model.terms, self._model.cliques
        nodes = np.flatnonzero(first != second)
        options = Options(first.copy(), second, np.full(len(first), -1, np.int32))
        slopes = np.empty(len(nodes))
        nodes = nodes[: _open(terms, options, nodes, slopes)]
        edges, groups = self._everything
        if is_local:
            edges, is_touched = np.empty_like(edges), np.zeros(len(groups), bool)
            edges = edges[: _touching(model.around, options.variables, nodes, edges, is_touched)]
            groups = np.flatnonzero(is_touched)
        room = len(edges) + _MOST_WINNERS * int(self._sizes[groups].sum())
        draft = Draft(
            np.append(slopes[: len(nodes)], np.zeros(_MOST_WINNERS * len(groups))),
            np.empty(room, np.int32),
            np.empty(room, np.int32),
            np.empty((room, 4)),
            np.array([len(nodes), 0]),
            np.empty(8),
            np.zeros(model.mrf.label_count, np.int32),
        )
        constant = _add_edges(terms, options, edges, draft)
        if len(groups):
            constant += _add_cliques(cliques, model.counts, terms.barrier, options, groups, draft)
        if not is_local:
            constant += unary_energy(terms.unary, options.first)
        count, used = draft.used
        ends = draft.tails[:used], draft.heads[:used]
        energy = Binary(constant, draft.slopes[:count], *ends, draft.tables[:used])
        return Choice(energy.merged() if self._may_repeat else energy, nodes, options)

    @cached_property
    def _everything(self) -> tuple[Nodes, Nodes]:
        return np.arange(len(self._model.terms.tails)), np.arange(len(self._sizes))

    @cached_property
    def _sizes(self) -> Nodes:
        return np.diff(self._model.cliques.first)

    @cached_property
    def _may_repeat(self) -> bool:
        model, terms = self._model, self._model.terms
        if (model.cliques.kinds != PN_POTTS).any():
            return True
        if isinstance(model.mrf.edges, GridEdges):
            return False
        low, high = np.minimum(terms.tails, terms.heads), np.maximum(terms.tails, terms.heads)
        return not np.diff(np.sort(low.astype(np.int64) << 32 | high)).all()


def can_be_cut(model: Model) -> bool:
    return bool(((model.cliques.kinds == PN_POTTS) | (np.diff(model.cliques.first) <= 3)).all())


@kernel
def _open(terms: Terms, options: Options, nodes: Nodes, slopes: Floats) -> int:
    """Keep the nodes of which neither label is forbidden, and number their variables."""
    count = 0
    for node in nodes:
        first = terms.unary[at(node), options.first[at(node)]]
        second = terms.unary[at(node), options.second[at(node)]]
        if max(first, second) < terms.barrier:
            options.variables[at(node)] = count
            nodes[at(count)], slopes[at(count)] = node, second - first
            count += 1
        elif second < first:
            options.first[at(node)] = options.second[at(node)]
    return count


@kernel
def _touching(
    around: Around, variables: Numbers, nodes: Nodes, edges: Nodes, cliques: Flags
) -> int:
    count = 0
    for node in nodes:
        for arc in range(around.first[at(node)], around.first[at(node + 1)]):
            edge = wide(around.edges[at(arc)])
            if edge >= 0 or variables[at(around.others[at(arc)])] < 0:
                edges[at(count)] = max(edge, ~edge)
                count += 1
        for place in range(around.first_seat[at(node)], around.first_seat[at(node + 1)]):
            cliques[around.cliques[around.seats[place]]] = True
    return count


@pointwise
def _add_pair(draft: Draft, tail: int, head: int, a: float, b: float, c: float, d: float) -> None:
    edge = at(draft.used[_EDGES])
    draft.tails[edge], draft.heads[edge] = tail, head
    draft.tables[edge, 0], draft.tables[edge, 1] = a, b
    draft.tables[edge, 2], draft.tables[edge, 3] = c, d
    draft.used[_EDGES] += 1


@pointwise
def _add_variable(draft: Draft, slope: float) -> int:
    draft.slopes[draft.used[_VARIABLES]] = slope
    draft.used[_VARIABLES] += 1
    return draft.used[_VARIABLES] - 1


@kernel
def _add_edges(terms: Terms, options: Options, edges: Nodes, draft: Draft) -> float:
    constant, (first, second, variables), barrier = 0.0, options, terms.barrier
    for edge in edges:
        tail, head = at(terms.tails[at(edge)]), at(terms.heads[at(edge)])
        a = pair_cost(terms, edge, first[tail], first[head])
        b = pair_cost(terms, edge, first[tail], second[head])
        c = pair_cost(terms, edge, second[tail], first[head])
        if variables[tail] >= 0 and variables[head] >= 0:
            d = pair_cost(terms, edge, second[tail], second[head])
            # A row or column that is all forbidden follows the other, and so couples nothing.
            if min(a, b) >= barrier or min(c, d) >= barrier:
                a, b, c, d = (a + c, b + d, c, d) if a + b > c + d else (a, b, c + a, d + b)
            elif min(a, c) >= barrier or min(b, d) >= barrier:
                a, b, c, d = (a + b, b, c + d, d) if a + c > b + d else (a, b + a, c, d + c)
            _add_pair(draft, variables[tail], variables[head], a, b, c, d)
            continue
        constant += a
        if variables[tail] >= 0:
            draft.slopes[at(variables[tail])] += c - a
        elif variables[head] >= 0:
            draft.slopes[at(variables[head])] += b - a
    return constant


@kernel
def _add_cliques(
    cliques: Cliques, counts: Numbers, barrier: float, options: Options, which: Nodes, draft: Draft
) -> float:
    constant = 0.0
    for clique in which:
        if cliques.kinds[clique] == PN_POTTS:
            constant += _add_pn_potts(cliques, clique, options, draft)
        else:
            constant += _add_small(cliques, counts, barrier, clique, options, draft)
    return constant


@pointwise
def _add_small(
    cliques: Cliques, counts: Numbers, barrier: float, clique: int, options: Options, draft: Draft
) -> float:
    nodes, (first, second, variables), terms = (
        cliques.nodes[seats_of(cliques, clique)],
        options,
        draft.corners,
    )
    free = 0
    for member in range(len(nodes)):
        free |= (variables[nodes[member]] >= 0) << member
    for corner in range(8):
        terms[corner] = 0
        if corner & free == corner:
            _exchange(nodes, corner, first, second)
            terms[corner] = min(clique_cost(cliques, counts, clique, first), barrier)
            _exchange(nodes, corner, first, second)
    for member in range(3):  # from values to the coefficients of a polynomial
        for corner in range(8):
            if corner & free == corner and corner >> member & 1:
                terms[corner] -= terms[corner ^ 1 << member]
    cubic = terms[7]
    extra = _add_variable(draft, cubic if cubic > 0 else -2 * cubic) if cubic else -1
    for member in range(len(nodes)):
        if free >> member & 1:
            own = variables[nodes[member]]
            draft.slopes[own] += terms[1 << member]
            if cubic:
                _add_pair(draft, own, extra, 0.0, 0.0, 0.0, -abs(cubic))
            for other in range(member):
                both = terms[1 << member | 1 << other] + max(cubic, 0.0)
                if both:
                    _add_pair(draft, own, variables[nodes[other]], 0.0, 0.0, 0.0, both)
    return terms[0]


@pointwise
def _exchange(nodes: Numbers, corner: int, first: Labels, second: Labels) -> None:
    for member in range(len(nodes)):
        if corner >> member & 1:
            node = nodes[member]
            first[node], second[node] = second[node], first[node]


@pointwise
def _add_pn_potts(cliques: Cliques, clique: int, options: Options, draft: Draft) -> float:
    nodes, (first, second, variables), tally = (
        cliques.nodes[seats_of(cliques, clique)],
        options,
        draft.tally,
    )
    for node in nodes:
        tally[first[node]] += 1
        tally[second[node]] += variables[node] >= 0
    constant = pn_line(cliques, clique, 0)[2]
    for node in nodes:
        for label in (first[node], second[node]):
            agreed, slope, ceiling = pn_line(cliques, clique, label)
            saving, is_possible = (
                ceiling - agreed - slope * (len(nodes) - tally[label]),
                tally[label],
            )
            if saving > 0 and 2 * is_possible > len(nodes):
                constant += _add_winner(nodes, label, saving, slope, options, draft)
            tally[label] = 0
    return constant


@pointwise
def _add_winner(
    nodes: Numbers, label: int, saving: float, slope: float, options: Options, draft: Draft
) -> float:
    """A variable that claims the `saving`, less `slope` for each member that shuns the label."""
    first, second, variables = options
    claims_as_one = False  # chosen so that an expansion is submodular
    for node in nodes:
        claims_as_one |= variables[node] >= 0 and second[node] == label
    extra = _add_variable(draft, -saving if claims_as_one else saving)
    for node in nodes:
        if variables[node] >= 0 and label in (first[node], second[node]):
            if_0, if_1 = (0.0, slope) if first[node] == label else (slope, 0.0)
            if claims_as_one:
                _add_pair(draft, extra, variables[node], 0.0, 0.0, if_0, if_1)
            else:
                _add_pair(draft, extra, variables[node], if_0, if_1, 0.0, 0.0)
    return 0.0 if claims_as_one else -saving
