"""The mean-field approximation: the nearest distribution in which the nodes are independent."""

import math

import numpy as np
from numpy.typing import NDArray

from delineo.core.checks import counting, positive
from delineo.core.results import Solution
from delineo.energies.cliques import Floats
from delineo.energies.mrf import MRF
from delineo.runtime.jit import at, kernel, pointwise, wide
from delineo.runtime.reporting import report
from delineo.runtime.threads import spans
from delineo.solvers.discrete.local import descend
from delineo.solvers.discrete.model import (
    Around,
    Model,
    Terms,
    add_row,
    copy_row,
    lower_to_zero,
    table_of,
)

_SETTLED = 1e-4


def mean_field(mrf: MRF, *, temperature: float = 1.0, iterations: int = 100) -> Solution:
    """Mean field: each node's `probabilities` under exp(-energy / temperature), roughly."""
    model, heat = Model(mrf, "mean-field"), positive("temperature", temperature)
    model.require_no_cliques("annealing or gibbs")
    terms = model.terms
    tables = np.where(terms.tables < math.inf, terms.tables, terms.barrier)
    both_ways = np.ascontiguousarray(tables.transpose(0, 2, 1)), tables
    beliefs, rows = np.zeros_like(terms.unary), np.zeros((3, mrf.label_count))
    # In raster order, the first nodes' beliefs would be dragged across the grid.
    shuffle, change = np.random.default_rng(0).permutation, math.inf
    chunks = spans(0, mrf.size, model.nodes_at_a_time // mrf.label_count + 1)
    groups = [start + shuffle(stop - start) for start, stop in chunks]
    for iteration in range(counting("iterations", iterations)):
        report(f"Updating the beliefs: iteration {iteration + 1}")
        change = max(
            _update(terms, both_ways, model.around, heat, beliefs, rows, g) for g in groups
        )
        if change < _SETTLED:
            break
    labels = beliefs.argmax(axis=1).astype(np.uint16)
    if not model.is_finite(model.energy(labels)):  # the likeliest labels may be forbidden together
        descend(model, labels)
    return model.solution(labels, change < _SETTLED, probabilities=beliefs.reshape(mrf.unary.shape))


@kernel
def _update(
    terms: Terms, both_ways: tuple[Floats, Floats], around: Around, temperature: float,
    beliefs: Floats, rows: Floats, nodes: NDArray[np.intp],
) -> float:  # fmt: skip
    """Returns the greatest change of a probability."""
    costs, change, is_shared = rows[2], 0.0, len(terms.tables) == 1
    for node in nodes:
        copy_row(terms.unary[at(node)], costs)
        for arc in range(around.first[at(node)], around.first[at(node + 1)]):
            edge = wide(around.edges[at(arc)])
            number, way = max(edge, ~edge), wide(edge < 0)
            add_row(beliefs[at(around.others[at(arc)])], terms.weights[at(number)], rows[way])
            if not is_shared:
                _spend(rows[way], both_ways[way][table_of(terms, number)], costs)
        for way in range(2 if is_shared else 0):
            _spend(rows[way], both_ways[way][0], costs)
        lower_to_zero(costs)
        total = 0.0
        for label in range(len(costs)):
            costs[label] = math.exp(-costs[label] / temperature)
            total += costs[label]
        for label in range(len(costs)):
            change = max(change, abs(costs[label] / total - beliefs[at(node), label]))
            beliefs[at(node), label] = costs[label] / total
    return change


@pointwise
def _spend(amounts: Floats, table: Floats, out: Floats) -> None:
    """Add that much of each row of the table, and empty `amounts`."""
    for label in range(len(amounts)):
        if amounts[label]:
            add_row(table[label], amounts[label], out)
            amounts[label] = 0
