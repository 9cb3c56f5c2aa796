"""What the shape of a pairwise table allows: expansion moves, and messages in linear time."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.energies.cliques import Floats
from delineo.energies.costs import largest
from delineo.energies.mrf import MRF
from delineo.runtime.jit import at, pointwise
from delineo.solvers.discrete.model import ROUNDING, Terms, least_of, lower_to_zero, table_of

DENSE, BANDED, LINEAR, QUADRATIC = range(4)
_WIDEST_BAND = {LINEAR: 3, QUADRATIC: 12}  # up to which trying every gap is quicker


class Shape(NamedTuple):
    """Unless it is dense, the table depends only on the gap between the labels."""

    kind: int
    by_gap: Floats  # up to the first that costs the `top`
    top: float
    turned: Floats  # the tables transposed
    scratch: Floats  # two rows, one longer than the labels


def shape_of(terms: Terms) -> Shape:
    tables, count = terms.tables, terms.unary.shape[1]
    turned = np.ascontiguousarray(tables.transpose(0, 2, 1))
    shape = Shape(DENSE, np.zeros(0), math.inf, turned, np.empty((2, count + 1)))
    if len(tables) != 1 or not (_depends_on_gap(tables) and np.array_equal(tables, turned)):
        return shape
    row, top = tables[0, 0], float(tables.max())
    by_gap = row[: np.flatnonzero(row < top).max(initial=0) + 1].copy()
    for kind, power in ((LINEAR, 1), (QUADRATIC, 2)):
        if len(by_gap) > _WIDEST_BAND[kind] and 0 < row[1] < top:
            ideal = np.minimum(row[1] * np.arange(count) ** power, top)
            if top < math.inf and np.allclose(row, ideal, ROUNDING, 0):
                return shape._replace(kind=kind, by_gap=by_gap, top=top)
    return shape._replace(kind=BANDED, by_gap=by_gap, top=top)


def is_metric(mrf: MRF) -> bool:
    """Whether V(a, b) + V(c, c) <= V(a, c) + V(c, b) on every edge, as expansion moves need."""
    for sign in (1, -1):
        if len(mrf.tables) > 1:
            tables = mrf.tables[np.sign(mrf.edges.weights[0]) == sign]
        else:
            extreme = np.max if sign > 0 else np.min
            tables = mrf.tables[: any(extreme(w, initial=0) for w in mrf.edges.weights)]
        if len(tables) and not _has_triangles(sign * tables.astype(np.float64)):
            return False
    return True


def _has_triangles(tables: Floats) -> bool:
    slack = 1e-6 * largest(tables) * (tables != np.floor(tables)).any()  # as for 32-bit floats
    slack, own = min(slack, 1e-6 * np.median(np.abs(tables))), np.diagonal(tables, 0, 1, 2)
    if _depends_on_gap(tables):  # then any triple can be shifted until one of it is label 0
        table, same = tables[0], own[0, 0] - slack
        return bool(
            (table + same <= table[:, :1] + table[:1]).all()
            and (table[:1] + same <= table[:1].T + table).all()
            and (table[:, :1] + same <= table + table[:, :1].T).all()
        )
    return all(
        (
            tables + own[:, via, None, None]
            <= tables[:, :, via, None] + tables[:, None, via] + slack
        ).all()
        for via in range(tables.shape[1])
    )


def _depends_on_gap(tables: NDArray[Any]) -> bool:
    return len(tables) == 1 and np.array_equal(tables[0, 1:, 1:], tables[0, :-1, :-1])


@pointwise
def send(terms: Terms, shape: Shape, edge: int, costs: Floats, out: Floats) -> float:
    """For each label of an edge's head, the least of the edge's cost plus `costs` at its tail.

    The reverse if `edge` is complemented. The least of them all is taken off, and returned.
    """
    number = max(edge, ~edge)
    weight, count, least = terms.weights[at(number)], len(out), least_of(costs)
    if shape.kind == DENSE or weight < 0:
        table = (terms.tables if edge >= 0 else shape.turned)[table_of(terms, number)]
        for label in range(count):
            out[label] = least + terms.barrier
        for own in range(count):
            row, cost = table[own], costs[own]
            for label in range(count):
                out[label] = min(out[label], cost + weight * row[label])
    else:
        if shape.kind == BANDED:
            _try_gaps(costs, weight, shape.by_gap, out)
        elif shape.kind == LINEAR:
            _cones(costs, weight * shape.by_gap[1], out)
        else:
            _parabolas(costs, weight * shape.by_gap[1], shape.scratch, out)
        ceiling = least + min(weight * shape.top, terms.barrier)
        for label in range(count):
            out[label] = min(out[label], ceiling)
    return lower_to_zero(out)


@pointwise
def _try_gaps(costs: Floats, weight: float, by_gap: Floats, out: Floats) -> None:
    for label in range(len(out)):
        out[label] = costs[label] + weight * by_gap[0]
    for gap in range(1, len(by_gap)):
        price, later, shifted = weight * by_gap[gap], costs[gap:], out[gap:]
        for label in range(len(later)):
            out[label] = min(out[label], later[label] + price)
        for label in range(len(later)):
            shifted[label] = min(shifted[label], costs[label] + price)


@pointwise
def _cones(costs: Floats, slope: float, out: Floats) -> None:
    """The distance transforms of Felzenszwalb and Huttenlocher (2012)."""
    height = math.inf
    for label in range(len(out)):
        height = min(height + slope, costs[label])
        out[label] = height
    for label in range(len(out) - 2, -1, -1):
        height = min(height + slope, out[at(label)])
        out[at(label)] = height


@pointwise
def _parabolas(costs: Floats, curvature: float, scratch: Floats, out: Floats) -> None:
    centres, starts, last = scratch[0], scratch[1], 0
    centres[0], starts[0] = 0, -math.inf
    for label in range(1, len(out)):
        while True:
            centre = centres[at(last)]
            rise = (costs[label] - costs[at(centre)]) / (curvature * (label - centre))
            crossing = 0.5 * (rise + label + centre)
            if crossing > starts[at(last)] or last == 0:
                break
            last -= 1
        last += 1
        centres[at(last)], starts[at(last)] = label, crossing
    for label in range(len(out) - 1, -1, -1):
        while starts[at(last)] > label:
            last -= 1
        centre = centres[at(last)]
        out[at(label)] = costs[at(centre)] + curvature * (label - centre) ** 2
