"""Costs on any number of nodes, in one flat form that kernels can read."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import broadcast, indices, real_array, require_memory
from delineo.core.errors import InputError
from delineo.energies.costs import checked
from delineo.runtime.jit import kernel, pointwise, wide

Floats = NDArray[np.float64]
Longs = NDArray[np.int64]
Numbers = NDArray[np.int32]
Labels = NDArray[np.uint16]
#: Where each clique's nodes start, and those nodes.
Members = tuple[Longs, Numbers]

TABLE, PN_POTTS, PATTERNS = range(3)


class Cliques(NamedTuple):
    """A clique costs its weight times one of the `values` from its start, which are

    for a table, its entries in row-major order;
    for Pn Potts, the cost of agreeing on each label, that of disagreeing, and the truncation;
    for patterns, the cost of each, and then that of any other labelling.
    """

    first: Longs  # [clique] where its nodes start, and one more for the end
    nodes: Numbers
    kinds: NDArray[np.int8]
    weights: Floats  # above 0
    starts: Longs
    lengths: Longs  # how many entries, labels or patterns
    row_starts: Longs
    least: Floats  # the lowest of its costs
    values: Floats
    rows: Labels  # the patterns, one after another in dictionary order


def members(nodes: ArrayLike | Sequence[ArrayLike], count: int) -> Members:
    """From a row of nodes for each clique. The rows may differ in length."""
    if isinstance(nodes, Sequence) and any(np.ndim(row) for row in nodes[:1]):
        sizes = np.array([np.size(row) for row in nodes])
        flat = np.concatenate([np.ravel(row) for row in nodes])
    else:
        rows = np.atleast_2d(real_array("nodes", nodes))  # type: ignore[arg-type]
        rows = rows.reshape(math.prod(rows.shape[:-1]), rows.shape[-1])
        sizes, flat = np.full(len(rows), rows.shape[1]), rows.ravel()
    if not sizes.all():
        raise InputError("nodes holds an empty clique: give each at least one node")
    flat = indices("nodes", flat, count, np.int32)
    keys = np.sort(np.repeat(np.arange(len(sizes)) * count, sizes) + flat)
    if len(twice := keys[1:][keys[1:] == keys[:-1]]):
        raise InputError(
            f"clique {twice[0] // count} holds node {twice[0] % count} twice: list it once"
        )
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64), flat


def tables(nodes: Members, costs: ArrayLike, weights: ArrayLike, counts: Sequence[int]) -> Cliques:
    """`counts` holds the number of labels of each member in turn."""
    array, cliques = checked("costs", costs), len(nodes[0]) - 1
    if array.shape not in (tuple(counts), (cliques, *counts)):
        raise InputError(
            f"costs has shape {array.shape}: give one table of shape {tuple(counts)}, "
            "or one for each clique"
        )
    rows = array.reshape(-1, math.prod(counts))
    return _group(TABLE, nodes, weights, rows, rows.shape[1], rows.min(axis=1))


def pn_potts(
    nodes: Members, cost: ArrayLike, agreed: ArrayLike, truncation: ArrayLike, labels: int
) -> Cliques:
    sizes = np.diff(nodes[0])
    rows = np.empty((len(sizes), labels + 2))
    low = checked("agreed", agreed)
    rows[:, :-2] = low if low.shape == (labels,) else broadcast("agreed", low, (len(sizes), labels))
    rows[:, -2] = broadcast("cost", checked("cost", cost), sizes.shape)
    rows[:, -1] = broadcast("truncation", truncation, sizes.shape)
    if not (np.isfinite(rows[:, -2]).all() and (rows[:, -2] >= rows[:, :-2].T).all()):
        raise InputError("cost is infinite or below agreed: give a finite cost of disagreeing")
    if not ((rows[:, -1] >= 1) & (rows[:, -1] <= np.maximum(sizes / 2, 1))).all():
        raise InputError("truncation is out of range: give from 1 to half of a clique's size")
    return _group(PN_POTTS, nodes, 1, rows, labels, rows[:, :-1].min(axis=1))


def patterns(
    nodes: Members, rows: ArrayLike, costs: ArrayLike, otherwise: float, weights: ArrayLike,
    labels: int,
) -> Cliques:  # fmt: skip
    given, size = real_array("patterns", rows), order(nodes)
    if given.ndim != 2 or given.shape[1] != size or not len(given):
        raise InputError(f"patterns has shape {given.shape}: give rows of {size} labels")
    given = indices("patterns", given, labels, np.uint16).reshape(-1, size)
    ranks = np.lexsort(given.T[::-1])
    given, listed = given[ranks], broadcast("costs", checked("costs", costs), ranks.shape)[ranks]
    if len(twice := given[1:][(given[1:] == given[:-1]).all(axis=1)]):
        raise InputError(f"patterns holds {twice[0].tolist()} twice: list it once")
    values = np.append(listed, broadcast("otherwise", checked("otherwise", otherwise), ()))
    if (values > values[-1]).any():
        raise InputError("a pattern costs more than otherwise: list the cheap labellings")
    group = _group(PATTERNS, nodes, weights, values[np.newaxis], len(given), values.min())
    return group._replace(rows=given.ravel())


def derivative_patterns(order: int, truncation: float, labels: int) -> tuple[Labels, Floats]:
    """The runs of labels whose difference of that order is below `truncation`, and its size."""
    width = min(math.ceil(truncation) - 1, 2**order * labels)
    count = labels**order
    require_memory(
        f"a derivative of order {order} on {labels} labels",
        count * min(2 * width + 1, labels) * (6 * order + 32),
    )
    stems = np.indices((labels,) * order, np.uint16).reshape(order, count)
    # The difference is the last label less this.
    expected = sum(
        stems[k] * np.int64((-1) ** (order - k + 1) * math.comb(order, k)) for k in range(order)
    )
    rows, sizes = [], []
    for difference in range(-width, width + 1):
        last = np.add(expected, difference)
        fits = (last >= 0) & (last < labels)
        rows.append(np.vstack([stems[:, fits], last[fits].astype(np.uint16)]).T)
        sizes.append(np.full(len(rows[-1]), abs(difference), np.float64))
    return np.concatenate(rows), np.concatenate(sizes)


def order(nodes: Members) -> int:
    sizes = np.unique(np.diff(nodes[0]))
    if len(sizes) != 1:
        raise InputError("the cliques are none, or differ in size: add each size on its own")
    return int(sizes[0])


def joined(groups: Sequence[Cliques]) -> Cliques:
    """One after another."""
    empty = _group(TABLE, (np.zeros(1, np.int64), np.zeros(0, np.int32)), 1, np.zeros((1, 0)), 0, 0)
    parts, nodes, values, rows = [empty], 0, 0, 0
    for group in groups:
        parts.append(
            group._replace(
                first=group.first[1:] + nodes,
                starts=group.starts + values,
                row_starts=group.row_starts + rows,
            )
        )
        nodes, values = nodes + len(group.nodes), values + len(group.values)
        rows += len(group.rows)
    return Cliques(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _group(
    kind: int, nodes: Members, weights: ArrayLike, values: NDArray[Any], length: int, least: Any
) -> Cliques:
    """`values` has a row for each clique, or one for all. Cliques of weight 0 are dropped."""
    sizes = np.diff(nodes[0])
    scale = broadcast("weights", weights, sizes.shape).astype(np.float64)
    if not (np.isfinite(scale) & (scale >= 0)).all():
        raise InputError("weights is negative or not finite: give cliques weights of 0 or more")
    kept = np.flatnonzero(scale)
    return Cliques(
        first=np.concatenate([[0], np.cumsum(sizes[kept])]).astype(np.int64),
        nodes=nodes[1][np.repeat(scale > 0, sizes)],
        kinds=np.full(len(kept), kind, np.int8),
        weights=scale[kept],
        starts=kept.astype(np.int64) * (values.shape[1] if len(values) > 1 else 0),
        lengths=np.full(len(kept), length, np.int64),
        row_starts=np.zeros(len(kept), np.int64),
        least=np.broadcast_to(least, sizes.shape)[kept] * scale[kept],
        values=values.astype(np.float64).ravel(),
        rows=np.zeros(0, np.uint16),
    )


@kernel
def clique_costs(cliques: Cliques, counts: Numbers, labels: Labels, out: Floats) -> None:
    for clique in range(len(out)):
        out[clique] = clique_cost(cliques, counts, clique, labels)


@kernel
def clique_cost(cliques: Cliques, counts: Numbers, clique: int, labels: Labels) -> float:
    """`counts` holds each node's number of labels."""
    nodes, start = cliques.nodes[seats_of(cliques, clique)], cliques.starts[clique]
    if cliques.kinds[clique] == PN_POTTS:
        label, agreeing = _majority(nodes, labels)
        return pn_cost(cliques, clique, label, len(nodes) - agreeing)
    entry = 0
    if cliques.kinds[clique] == PATTERNS:
        entry = _find_pattern(cliques, clique, labels)
    else:
        for node in nodes:
            if labels[node] >= counts[node]:
                return math.inf
            entry = entry * counts[node] + labels[node]
    return cliques.weights[clique] * cliques.values[start + entry]


@pointwise
def seats_of(cliques: Cliques, clique: int) -> slice:
    return slice(cliques.first[clique], cliques.first[clique + 1])


@pointwise
def pn_line(cliques: Cliques, clique: int, label: int) -> tuple[float, float, float]:
    """The cost if all take `label`, its rise for each node that does not, and its ceiling."""
    start, end = cliques.starts[clique], cliques.starts[clique] + cliques.lengths[clique]
    agreed, ceiling = cliques.values[start + label], cliques.values[end]
    return agreed, (ceiling - agreed) / cliques.values[end + 1], ceiling


@pointwise
def pn_cost(cliques: Cliques, clique: int, label: int, dissenters: int) -> float:
    agreed, slope, ceiling = pn_line(cliques, clique, label)
    return min(agreed + slope * dissenters, ceiling)


@pointwise
def _majority(nodes: Numbers, labels: Labels) -> tuple[int, int]:
    """The label that most nodes have, if there is one, or else any; and how many have it."""
    leader, lead = 0, 0
    for node in nodes:
        leader = leader if lead else wide(labels[node])
        lead += 1 if labels[node] == leader else -1
    agreeing = 0
    for node in nodes:
        agreeing += labels[node] == leader
    return leader, agreeing


@pointwise
def _find_pattern(cliques: Cliques, clique: int, labels: Labels) -> int:
    """Its number, or the number of patterns if the labels match none."""
    nodes, low, high = cliques.nodes[seats_of(cliques, clique)], 0, cliques.lengths[clique]
    while low < high:
        middle = (low + high) // 2
        row, difference = cliques.row_starts[clique] + middle * len(nodes), 0
        for member in range(len(nodes)):
            difference = wide(labels[nodes[member]]) - wide(cliques.rows[row + member])
            if difference:
                break
        if difference == 0:
            return middle
        low, high = (middle + 1, high) if difference > 0 else (low, middle)
    return cliques.lengths[clique]


def full_tables(cliques: Cliques, counts: Numbers, which: Sequence[int]) -> list[Floats]:
    """With an axis for each of a clique's nodes."""
    labels = np.zeros(len(counts), np.uint16)
    tables = [np.empty(counts[cliques.nodes[seats_of(cliques, clique)]]) for clique in which]
    for clique, table in zip(which, tables, strict=True):
        _tabulate(cliques, counts, clique, labels, table.ravel())
    return tables


@kernel
def _tabulate(cliques: Cliques, counts: Numbers, clique: int, labels: Labels, out: Floats) -> None:
    """Write all of a clique's costs in row-major order. `labels` is 0 before and after."""
    for entry in range(len(out)):
        out[entry] = clique_cost(cliques, counts, clique, labels)
        count_up(cliques.nodes[seats_of(cliques, clique)], counts, labels)


@pointwise
def count_up(nodes: Numbers, counts: Numbers, labels: Labels) -> None:
    """Step the nodes' labels to the next in row-major order, and from the last to the first."""
    for member in range(len(nodes) - 1, -1, -1):
        node = nodes[member]
        labels[node] += 1
        if labels[node] < counts[node]:
            break
        labels[node] = 0
