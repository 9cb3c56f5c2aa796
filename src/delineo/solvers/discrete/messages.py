"""Message passing, node by node and back again.

TRW-S (Kolmogorov, 2006) and belief propagation differ in the share of its belief that a node
passes on. Cliques are treated as in SRMP (Kolmogorov, 2015).
"""

import math
from typing import NamedTuple

import numpy as np

from delineo.core.checks import counting, require_memory
from delineo.core.results import Solution
from delineo.energies.cliques import TABLE, Cliques, Floats, Labels, Numbers, count_up, seats_of
from delineo.energies.mrf import MRF
from delineo.ops.unionfind import components
from delineo.runtime.jit import at, kernel, pointwise, wide
from delineo.runtime.reporting import report
from delineo.runtime.threads import spans
from delineo.solvers.discrete.model import (
    Around,
    Best,
    Model,
    Terms,
    add_edge_costs,
    add_row,
    cheapest,
    copy_row,
    lower_to_zero,
)
from delineo.solvers.discrete.tables import Shape, send, shape_of

_SETTLED = 1e-6  # of the gap, or for messages of their size
_PATIENCE = 10  # iterations


class Mail(NamedTuple):
    edges: Floats  # [edge, label] to the end that is visited next
    seats: Floats  # [place in `Cliques.nodes`, label] what the node has lent to the clique
    order: Numbers  # in which the nodes are visited
    ranks: Numbers  # [node] its place in that
    labels: Labels
    counter: Labels  # 0 between uses
    rows: Floats  # scratch


def trw_s(mrf: MRF, *, iterations: int = 100) -> Solution:
    """Tree-reweighted message passing: a rising bound, which meets the energy on chains."""
    model = Model(mrf, "trw-s")
    return pass_messages(Best(model), counting("iterations", iterations)).solution()


def belief_propagation(mrf: MRF, *, iterations: int = 50) -> Solution:
    """Min-sum belief propagation: the best labels that it meets, which on a tree are optimal."""
    model = Model(mrf, "belief-propagation")
    return pass_messages(Best(model), counting("iterations", iterations), False).solution()


def can_pass_messages(model: Model) -> bool:
    return bool((model.cliques.kinds == TABLE).all())


def is_forest(model: Model) -> bool:
    size, terms = model.mrf.size, model.terms
    if model.has_cliques or len(terms.tails) >= size:
        return False
    return int(components(size, terms.tails, terms.heads).max()) + 1 == size - len(terms.tails)


def _order(model: Model) -> tuple[Numbers, Numbers]:
    """A forest is visited from its roots outwards, and any other model as it is numbered."""
    order, ranks = (np.arange(model.mrf.size, dtype=np.int32) for _ in range(2))
    if is_forest(model):
        ranks[:] = -1
        _spread(model.around, order, ranks)
    return order, ranks


@kernel
def _spread(around: Around, order: Numbers, ranks: Numbers) -> None:
    done, found = 0, 0
    for root in range(len(ranks)):
        if ranks[root] < 0:
            order[found], ranks[root] = root, found
            found += 1
        while done < found:
            for other in around.others[around.first[order[done]] : around.first[order[done] + 1]]:
                if ranks[other] < 0:
                    order[found], ranks[other] = other, found
                    found += 1
            done += 1


def pass_messages(best: Best, iterations: int, is_reweighted: bool = True) -> Best:
    model = best.model
    if not can_pass_messages(model):
        raise model.refusal("it has Pn Potts or pattern cliques", "dual-decomposition")
    terms, cliques, (size, count) = model.terms, model.cliques, model.terms.unary.shape
    rows = len(terms.tails), len(cliques.nodes)
    require_memory(f"{model.method} on {size:,} nodes", 8 * count * sum(rows))
    edges, seats = (np.zeros((each, count)) for each in rows)
    labels, counter = np.zeros((2, size), np.uint16)
    mail = Mail(edges, seats, *_order(model), labels, counter, np.empty((3, count)))
    parts = terms, shape_of(terms), cliques, model.around, mail, is_reweighted
    chunks = spans(0, size, model.nodes_at_a_time)
    history: list[float] = []
    for iteration in range(iterations):
        report(f"Passing messages: iteration {iteration + 1}")
        for start, stop in chunks:
            _visit(*parts, start, stop, 1)
        best.offer(mail.labels)
        bound = sum(_visit(*parts, stop - 1, start - 1, -1) for start, stop in chunks[::-1])
        if is_reweighted:
            best.raise_bound(bound)
            history.append(bound)
            slack = _SETTLED * _PATIENCE * (best.energy - bound)
        else:
            history.append(float(edges.sum() - seats.sum()))
            slack = _SETTLED * abs(history[-1])
        recent = history[-_PATIENCE:]
        if best.is_optimal or (len(recent) == _PATIENCE and np.ptp(recent) <= slack):
            best.converged = True
            break
    return best


@kernel
def _visit(
    terms: Terms, shape: Shape, cliques: Cliques, around: Around, mail: Mail, is_reweighted: bool,
    start: int, stop: int, step: int,
) -> float:  # fmt: skip
    """Returns these nodes' part of the bound. On the way forward it also labels them."""
    belief, given, sent = mail.rows[0], mail.rows[1], mail.rows[2]
    bound = 0.0
    for rank in range(start, stop, step):
        node = wide(mail.order[at(rank)])
        arcs = range(around.first[at(node)], around.first[at(node + 1)])
        seats = around.seats[around.first_seat[at(node)] : around.first_seat[at(node + 1)]]
        copy_row(terms.unary[at(node)], belief)
        copy_row(belief, given)
        ahead = 0
        for arc in arcs:
            other, edge = around.others[at(arc)], wide(around.edges[at(arc)])
            message = mail.edges[at(max(edge, ~edge))]
            add_row(message, 1.0, belief)
            ahead += (mail.ranks[at(other)] - rank) * step > 0
            if step > 0 and mail.ranks[at(other)] > rank:
                add_row(message, 1.0, given)
            elif step > 0:
                add_edge_costs(terms, edge, mail.labels[at(other)], given)
        for seat in seats:
            clique = around.cliques[at(seat)]
            is_first, is_last = _ends(cliques, clique, node, step)
            ahead += not is_last
            if is_last or not is_first:
                _marginal(terms, cliques, around, mail, seat, 0, sent)
                bound += lower_to_zero(sent) * is_last
                for label in range(len(sent)):
                    mail.seats[at(seat), label] = -sent[label]
            add_row(mail.seats[at(seat)], -1.0, belief)
            if step > 0:
                _marginal(terms, cliques, around, mail, seat, node, sent)
                add_row(sent, 1.0, given)
        if step > 0:
            mail.labels[at(node)] = cheapest(given)
        bound += lower_to_zero(belief)
        share = 1 / max(ahead, len(arcs) + len(seats) - ahead, 1) if is_reweighted else 1.0
        for arc in arcs:
            if (mail.ranks[at(around.others[at(arc)])] - rank) * step > 0:
                edge = wide(around.edges[at(arc)])
                message = mail.edges[at(max(edge, ~edge))]
                for label in range(len(sent)):
                    sent[label] = share * belief[label] - message[label]
                bound += send(terms, shape, edge, sent, message)
        for seat in seats:
            if not _ends(cliques, around.cliques[at(seat)], node, step)[1]:
                add_row(belief, share, mail.seats[at(seat)])
    return bound


@pointwise
def _ends(cliques: Cliques, clique: int, node: int, step: int) -> tuple[bool, bool]:
    """Whether the node is the clique's first to be visited, and whether its last."""
    is_first = is_last = True
    for other in cliques.nodes[seats_of(cliques, clique)]:
        is_first &= (other - node) * step >= 0
        is_last &= (other - node) * step <= 0
    return is_first, is_last


@pointwise
def _marginal(
    terms: Terms, cliques: Cliques, around: Around, mail: Mail, seat: int, labelled: int,
    out: Floats,
) -> None:  # fmt: skip
    """The least that a clique and its other members' loans cost, for each label at the seat.

    Nodes below `labelled` keep their labels.
    """
    clique = around.cliques[at(seat)]
    nodes, first, start = (
        cliques.nodes[seats_of(cliques, clique)],
        cliques.first[clique],
        cliques.starts[clique],
    )
    for label in range(len(out)):
        out[label] = math.inf
    for entry in range(cliques.lengths[clique]):
        cost = min(cliques.weights[clique] * cliques.values[at(start + entry)], terms.barrier)
        for member in range(len(nodes)):
            label = mail.counter[at(nodes[member])]
            if nodes[member] < labelled and label != mail.labels[at(nodes[member])]:
                cost = math.inf
            elif first + member != seat:
                cost += mail.seats[at(first + member), label]
        own = mail.counter[at(cliques.nodes[at(seat)])]
        out[own] = min(out[own], cost)
        count_up(nodes, around.counts, mail.counter)
    for label in range(len(out)):
        out[label] = out[label] if out[label] < math.inf else terms.barrier
