"""Small random models, each with its energy for every labelling by the plain definitions."""

import itertools
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import delineo as dl

LAYOUTS = ["chain", "grid", "diagonals", "volume", "tree", "graph"]
TABLES = ["potts", "linear", "quadratic", "metric", "any", "one each", "negative weights"]
CLIQUES = [None, None, None, "table", "wide table", "pn", "robust", "patterns", "derivatives"]


class Case(NamedTuple):
    mrf: dl.MRF
    energies: np.ndarray  # with an axis for each node
    layout: str
    table: str
    cliques: str | None
    has_infinities: bool

    def __repr__(self):
        return f"{self.mrf} {self[2:]}"


def cases(labels=(1, 2, 2, 3, 4), layouts=LAYOUTS, tables=TABLES, cliques=CLIQUES):
    choices = labels, layouts, tables, cliques, [None, None, 1.0, 1e-12, 1e9], [0, 0, 0, 0.15]
    return st.builds(random_case, st.integers(0, 2**32), *map(st.sampled_from, choices))


def random_case(seed, count, layout, table, cliques=None, scale=None, forbidden=0):
    """Costs are integers unless there is a `scale`; a share of them may be `forbidden`."""
    rng = np.random.default_rng(seed)
    shapes = {"grid": (2, 3), "diagonals": (3, 2), "volume": (2, 2, 2) if count < 4 else (2, 1, 3)}
    shape = shapes.get(layout, (6,))
    size = int(np.prod(shape))
    states = np.indices((count,) * size).reshape(size, -1)

    def costs(*dimensions, low=-3, may_forbid=True):
        values = rng.integers(low, 10, dimensions)
        if scale:
            values = (values + rng.random(dimensions)) * scale
        if forbidden and may_forbid:
            values = np.where(rng.random(dimensions) < forbidden, np.inf, values)
        return values

    unary = costs(size, count)
    pairs, options = _graph(rng, layout, shape, bool(scale), table == "negative weights")
    gaps = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    if table == "one each" and "edges" in options:
        given = full = costs(len(pairs), count, count)
    elif table in ("any", "one each", "negative weights"):
        given = full = costs(count, count, may_forbid=table != "negative weights")
    elif table == "metric":
        places = costs(count, 2, may_forbid=False)
        given = full = np.abs(places[:, np.newaxis] - places).sum(axis=2) + places[0, 0]
    else:
        given, options["truncation"] = table, int(rng.integers(1, 6))
        full = {"potts": gaps > 0, "linear": gaps, "quadratic": gaps**2}[table]
        full = np.minimum(full, options["truncation"])
        if scale:
            given, full = full * scale, full * scale
            del options["truncation"]
    mrf = dl.MRF(unary.reshape(*shape, count), given, **options)
    total = sum(unary[node, states[node]] for node in range(size))
    for edge, (tail, head, weight) in enumerate(pairs):
        if weight:
            each = full[edge] if full.ndim == 3 else full
            total = total + weight * each[states[tail], states[head]]
    if cliques:
        total = total + _add_cliques(mrf, rng, cliques, costs, states, scale or 1)
    return Case(mrf, total.reshape((count,) * size), layout, table, cliques, bool(forbidden))


def _graph(rng, layout, shape, is_float, is_signed):
    def weights(*dimensions):
        whole = rng.integers(-3 * is_signed, 5, dimensions)
        return whole * rng.random(dimensions) if is_float else whole

    if layout in ("tree", "graph"):
        order = rng.permutation(6)
        edges = [(order[k], order[rng.integers(k)]) for k in range(1, 6)]
        edges += [rng.permutation(6)[:2] for _ in range(6 * (layout == "graph"))]
        each = weights(len(edges))
        pairs = [(*ends, weight) for ends, weight in zip(edges, each, strict=True)]
        return pairs, {"edges": edges, "weights": each}
    offsets = dl.neighbour_offsets(len(shape), 8 if layout == "diagonals" else None)
    planes, pairs = [weights(*shape) for _ in offsets], []
    for (offset, plane), here in itertools.product(
        zip(offsets, planes, strict=True), np.ndindex(shape)
    ):
        there = np.add(here, offset)
        if ((there >= 0) & (there < shape)).all():
            pairs.append((*(np.ravel_multi_index(p, shape) for p in (here, there)), plane[here]))
    return pairs, {"weights": planes}


def _add_cliques(mrf, rng, kind, costs, states, scale):
    count, size = mrf.label_count, mrf.size
    order = {"table": int(rng.integers(1, 4)), "patterns": int(rng.integers(2, 5))}.get(kind, 4)
    rows = [rng.permutation(size)[:order] for _ in range(3)]
    if kind.endswith("table"):
        tables = costs(3, *(count,) * order)
        mrf.add_cliques(rows, tables, weights=2)
        return sum(2 * each[tuple(states[row])] for each, row in zip(tables, rows, strict=True))
    if kind == "patterns":
        rows = [np.arange(start, start + order) for start in range(size - order + 1)] + rows[:1]
        patterns = np.unique(rng.integers(count, size=(6, order)), axis=0)
        table = np.full((count,) * order, 12 * scale)
        table[tuple(patterns.T)] = listed = costs(len(patterns), may_forbid=False)
        mrf.add_patterns(rows, patterns, listed, 12 * scale)
        return sum(table[tuple(states[row])] for row in rows)
    if kind == "derivatives":
        order = int(rng.integers(1, max(mrf.shape)))
        mrf.add_derivatives(order, 2, weight=3 * scale)
        labels = states.reshape(*mrf.shape, -1)
        steps = (np.abs(np.diff(labels, order, axis)) for axis in range(len(mrf.shape)))
        return 3 * scale * sum(np.minimum(s, 2).reshape(-1, states.shape[1]).sum(0) for s in steps)
    rows = [rng.permutation(size)[: rng.integers(1, size + 1)] for _ in range(3)]
    limits = [max(len(row) / 2, 1) if kind == "robust" else 1 for row in rows]
    agreed, ceiling, total = costs(count, may_forbid=False), 14 * scale, 0
    mrf.add_pn_potts(rows, ceiling, agreed=agreed, truncation=limits)
    for row, limit in zip(rows, limits, strict=True):
        lines = [
            agreed[label] + (states[row] != label).sum(axis=0) * (ceiling - agreed[label]) / limit
            for label in range(count)
        ]
        total = total + np.minimum(np.min(lines, axis=0), ceiling)
    return total
