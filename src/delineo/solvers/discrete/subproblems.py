"""Parts of a model that can be solved exactly, for dual decomposition.

A part has a *seat* for each of its nodes, with a row of costs, and chooses a label at each.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.core.checks import require_memory
from delineo.core.errors import InputError
from delineo.energies.cliques import (
    PATTERNS,
    PN_POTTS,
    Cliques,
    Floats,
    Labels,
    Longs,
    Members,
    Numbers,
    count_up,
    pn_line,
    seats_of,
)
from delineo.runtime.jit import at, kernel, pointwise, wide
from delineo.solvers.discrete.binary import Flags
from delineo.solvers.discrete.model import (
    Around,
    Model,
    Terms,
    add_edge_costs,
    add_row,
    cheapest,
    copy_row,
    least_of,
)
from delineo.solvers.discrete.tables import Shape, send, shape_of
from delineo.solvers.discrete.variables import MOST_ENTRIES, Plan

_END = -(2**31)


class Part(NamedTuple):
    nodes: Numbers  # [seat]
    solve: Callable[[Floats, Labels], float]  # fills in the choices, and returns their energy


def node_sets(model: Model, sets: Members, edges: Flags, cliques: Flags) -> list[Part]:
    """Each set takes those of the free `edges` and `cliques` that lie within it."""
    around, parts = model.around, []
    for number, nodes in enumerate(np.split(sets[1], sets[0][1:-1])):
        inside, own_edges, own_cliques = set(nodes.tolist()), set(), set()
        for node in inside:
            arcs, seats = (
                slice(*each[node : node + 2]) for each in (around.first, around.first_seat)
            )
            for other, edge in zip(around.others[arcs], around.edges[arcs], strict=True):
                if edge >= 0 and edges[edge] and other in inside:
                    own_edges.add(edge)
            for clique in around.cliques[around.seats[seats]]:
                if cliques[clique] and inside.issuperset(
                    model.cliques.nodes[seats_of(model.cliques, clique)].tolist()
                ):
                    own_cliques.add(clique)
        plan = Plan.of(model, sorted(inside), sorted(own_edges), sorted(own_cliques), MOST_ENTRIES)
        if plan is None:
            raise InputError(f"subproblem {number} is too large to solve exactly: split it")
        edges[list(own_edges)], cliques[list(own_cliques)] = False, False
        parts.append(Part(np.array(plan.nodes, np.int32), plan.solve))
    return parts


def edge_chains(model: Model, edges: Flags, longest: int) -> Part:
    """Paths through all of the `edges`, which run straight on a grid."""
    terms, count = model.terms, int(edges.sum())
    nodes, links = np.empty((2, 2 * count), np.int32)
    seats = _link_up(model.around, edges.copy(), longest, nodes, links)
    nodes, links, shape = nodes[:seats].copy(), links[:seats].copy(), shape_of(terms)
    ends = np.flatnonzero(links == _END)
    sums = np.empty((np.diff(ends, prepend=-1).max() + 1, model.mrf.label_count))
    return Part(nodes, lambda costs, out: _solve_chains(terms, shape, links, costs, sums, out))


def single_cliques(model: Model, which: Flags) -> Part:
    cliques, numbers, counts = model.cliques, np.flatnonzero(which), model.counts
    nodes = cliques.nodes[np.repeat(which, np.diff(cliques.first))]
    scratch = np.zeros(model.mrf.size, np.uint16), np.empty(model.mrf.label_count)
    barrier = model.terms.barrier
    return Part(
        nodes,
        lambda costs, out: _solve_cliques(cliques, counts, barrier, numbers, *scratch, costs, out),
    )


class Windows(NamedTuple):
    """Runs of cliques with the same patterns, each one node on from the last."""

    weights: Floats  # [clique], run by run
    runs: Longs  # where each run's cliques start, and one more for the end
    rows: Labels  # (pattern, member)
    values: Floats  # [pattern], and then otherwise
    prefixes: Numbers  # (length, pattern) a number for its first labels
    suffixes: Numbers  # the same number for the same labels at its end


def pattern_chains(model: Model, which: Flags) -> list[Part]:
    """Takes the free cliques that form such runs (Komodakis and Paragios, 2009)."""
    cliques, parts = model.cliques, []
    is_candidate = which & (cliques.kinds == PATTERNS) & (np.diff(cliques.first) > 1)
    for start in np.unique(cliques.starts[is_candidate]):
        group = np.flatnonzero(is_candidate & (cliques.starts == start))
        count, size = cliques.lengths[group[0]], len(cliques.nodes[seats_of(cliques, group[0])])
        members = cliques.nodes[cliques.first[group, np.newaxis] + np.arange(size)]
        runs = _runs(members)
        if len(runs) == len(group):
            continue
        rows = cliques.rows[cliques.row_starts[group[0]] :][: count * size].reshape(count, size)
        windows = Windows(
            cliques.weights[group[np.concatenate(runs)]],
            np.cumsum([0, *map(len, runs)]),
            rows,
            cliques.values[start : start + count + 1],
            *_overlaps(rows),
        )
        nodes = [np.append(members[run[0]], members[run[1:], -1]) for run in runs]
        parts.append(Part(np.concatenate(nodes), _pattern_solver(model, windows)))
        which[group] = False
    return parts


def _runs(members: Numbers) -> list[list[int]]:
    """Rows that follow on from each other, and meet no node twice."""
    rows = members.tolist()
    by_start = {tuple(row[:-1]): number for number, row in enumerate(rows)}
    is_taken, runs = [False] * len(rows), []
    for first in range(len(rows)):
        run, seen, number = [], set(rows[first][:-1]), first
        while not is_taken[number] and rows[number][-1] not in seen:
            run.append(number)
            seen.add(rows[number][-1])
            is_taken[number], number = True, by_start.get(tuple(rows[number][1:]), number)
        runs += [run] if run else []
    return runs


def _overlaps(rows: Labels) -> tuple[Numbers, Numbers]:
    count, size = rows.shape
    numbers = np.zeros((size, 2, count), np.int32)
    for length in range(1, size):
        parts = np.concatenate([rows[:, :length], rows[:, size - length :]])
        keys = np.ascontiguousarray(parts).view(f"V{2 * length}").ravel()
        numbers[length] = np.unique(keys, return_inverse=True)[1].reshape(2, count)
    return numbers[:, 0].copy(), numbers[:, 1].copy()


def _pattern_solver(model: Model, windows: Windows) -> Callable[[Floats, Labels], float]:
    (count, size), longest = windows.rows.shape, int(np.diff(windows.runs).max())
    require_memory(f"a chain of {longest:,} cliques with {count:,} patterns", 8 * longest * count)
    sums, free = np.empty((longest, count)), np.empty(longest + size)
    by_overlap, barrier = np.empty(2 * count), model.terms.barrier

    def solve(costs: Floats, out: Labels) -> float:
        total = 0.0
        for run, (start, stop) in enumerate(itertools.pairwise(windows.runs)):
            seats = slice(start + run * (size - 1), stop + (run + 1) * (size - 1))
            weights = windows.weights[start:stop]
            parts = windows, weights, barrier, sums, free, by_overlap
            total += _solve_run(*parts, costs[seats], out[seats])
        return total

    return solve


@kernel
def _link_up(around: Around, is_free: Flags, longest: int, nodes: Numbers, links: Numbers) -> int:
    """`links` holds the edge from each seat to the next. Returns the number of seats."""
    seats = 0
    for start in range(len(around.first) - 1):
        for first_arc in range(around.first[start], around.first[start + 1]):
            node, arc, length = start, wide(first_arc), 0
            while arc >= 0 and length < longest and _leads_on(around, is_free, node, arc):
                edge, other = wide(around.edges[arc]), wide(around.others[arc])
                nodes[seats], links[seats], is_free[max(edge, ~edge)] = node, edge, False
                node, step, arc = other, other - node, -1
                seats, length = seats + 1, length + 1
                is_straight = False
                for each in range(around.first[node], around.first[node + 1]):
                    if not is_straight and _leads_on(around, is_free, node, each):
                        arc, is_straight = wide(each), around.others[each] - node == step
            if length:
                nodes[seats], links[seats] = node, _END
                seats += 1
    return seats


@pointwise
def _leads_on(around: Around, is_free: Flags, node: int, arc: int) -> bool:
    edge = wide(around.edges[arc])
    return is_free[max(edge, ~edge)] and around.others[arc] > node


@kernel
def _solve_chains(
    terms: Terms, shape: Shape, links: Numbers, costs: Floats, sums: Floats, out: Labels
) -> float:
    total, start = 0.0, 0
    for seat in range(len(links)):
        here = sums[at(seat - start)]
        if seat == start:
            copy_row(costs[seat], here)
        else:
            add_row(costs[seat], 1.0, here)
        if links[seat] != _END:
            total += send(terms, shape, wide(links[seat]), here, sums[at(seat - start + 1)])
            continue
        total += least_of(here)
        out[seat] = cheapest(here)
        for back in range(seat - 1, start - 1, -1):
            add_edge_costs(terms, links[at(back)], out[at(back + 1)], sums[at(back - start)])
            out[at(back)] = cheapest(sums[at(back - start)])
        start = seat + 1
    return total


@kernel
def _solve_cliques(
    cliques: Cliques, counts: Numbers, barrier: float, which: NDArray[np.intp], counter: Labels,
    by_label: Floats, costs: Floats, out: Labels,
) -> float:  # fmt: skip
    total, start = 0.0, 0
    for clique in which:
        stop = start + len(cliques.nodes[seats_of(cliques, clique)])
        rows, chosen, unbound = costs[start:stop], out[start:stop], 0.0
        for seat in range(len(rows)):
            chosen[seat] = cheapest(rows[seat])
            unbound += rows[seat, chosen[seat]]
        if cliques.kinds[clique] == PN_POTTS:
            total += unbound + _best_agreement(cliques, clique, rows, by_label, chosen)
        else:
            total += _best_entry(cliques, counts, barrier, clique, counter, rows, unbound, chosen)
        start = stop
    return total


@pointwise
def _best_agreement(
    cliques: Cliques, clique: int, rows: Floats, by_label: Floats, chosen: Labels
) -> float:
    """What it costs beyond each seat's cheapest label, which is `chosen` on entry."""
    for label in range(len(by_label)):
        by_label[label], slope, ceiling = pn_line(cliques, clique, label)
        for seat in range(len(rows)):
            by_label[label] += min(rows[seat, label] - rows[seat, chosen[seat]], slope)
    label = cheapest(by_label)
    _, slope, ceiling = pn_line(cliques, clique, label)
    for seat in range(len(rows) if by_label[label] < ceiling else 0):
        if rows[seat, label] - rows[seat, chosen[seat]] <= slope:
            chosen[seat] = label
    return min(by_label[label], ceiling)


@pointwise
def _best_entry(
    cliques: Cliques, counts: Numbers, barrier: float, clique: int, counter: Labels, rows: Floats,
    unbound: float, chosen: Labels,
) -> float:  # fmt: skip
    nodes, values = (
        cliques.nodes[seats_of(cliques, clique)],
        cliques.values[cliques.starts[clique] :],
    )
    weight, length = cliques.weights[clique], cliques.lengths[clique]
    is_table, patterns = (
        cliques.kinds[clique] != PATTERNS,
        cliques.rows[cliques.row_starts[clique] :],
    )
    least = unbound + (barrier if is_table else min(weight * values[length], barrier))
    for entry in range(length):
        cost, pattern = weight * values[entry], patterns[entry * len(nodes) :]
        for seat in range(len(rows)):
            cost += rows[seat, counter[at(nodes[seat])] if is_table else pattern[seat]]
        if cost < least:
            least = cost
            for seat in range(len(rows)):
                chosen[seat] = counter[at(nodes[seat])] if is_table else pattern[seat]
        if is_table:
            count_up(nodes, counts, counter)
    return least


@kernel
def _solve_run(
    windows: Windows, weights: Floats, barrier: float, sums: Floats, free: Floats,
    by_overlap: Floats, costs: Floats, out: Labels,
) -> float:  # fmt: skip
    """Every clique pays for matching nothing, and any that match get the difference back.

    `sums` is the least cost of the seats up to a clique's end, if it matches that pattern.
    `free` is the least cost of so many seats, with no clique reaching beyond them.
    """
    rows, values, total = windows.rows, windows.values, 0.0
    count, size = rows.shape
    free[0] = 0
    for seat in range(len(costs)):
        free[seat + 1], clique = free[seat] + least_of(costs[seat]), seat + 1 - size
        if clique < 0:
            continue
        here, otherwise = sums[clique], min(weights[clique] * values[count], barrier)
        for pattern in range(count):
            here[pattern] = free[clique]
        for shared in range(1, size):  # with the last clique that matches
            for pattern in range(count):
                here[pattern] += costs[clique + shared - 1, rows[pattern, shared - 1]]
            if clique + shared >= size:
                _follow(windows, shared, sums[clique + shared - size], by_overlap, here)
        for pattern in range(count):
            refund = min(weights[clique] * values[pattern], barrier) - otherwise
            here[pattern] += costs[seat, rows[pattern, size - 1]] + refund
        free[seat + 1] = min(free[seat + 1], least_of(here))
        total += otherwise
    _trace_run(windows, sums, free, costs, out)
    return total + free[len(costs)]


@pointwise
def _follow(
    windows: Windows, shared: int, before: Floats, by_overlap: Floats, here: Floats
) -> None:
    prefixes, suffixes = windows.prefixes[shared], windows.suffixes[shared]
    for pattern in range(len(here)):
        by_overlap[at(prefixes[pattern])] = math.inf
    for pattern in range(len(here)):
        overlap = at(suffixes[pattern])
        by_overlap[overlap] = min(by_overlap[overlap], before[pattern])
    for pattern in range(len(here)):
        here[pattern] = min(here[pattern], by_overlap[at(prefixes[pattern])])


@pointwise
def _trace_run(windows: Windows, sums: Floats, free: Floats, costs: Floats, out: Labels) -> None:
    rows, stop, pattern = windows.rows, len(costs), -1
    count, size = rows.shape
    while stop:
        clique = stop - size
        if pattern < 0:
            if clique < 0 or free[stop] < least_of(sums[clique]):
                stop -= 1
                out[stop] = cheapest(costs[stop])
                continue
            pattern = cheapest(sums[clique])
        for member in range(size):
            out[clique + member] = rows[pattern, member]
        least, stop, previous = free[clique], clique, -1
        for shared in range(1, size):
            least += costs[clique + shared - 1, rows[pattern, shared - 1]]
            for other in range(count if clique + shared >= size else 0):
                cost = sums[clique + shared - size, other]
                if (
                    cost < least
                    and windows.suffixes[shared, other] == windows.prefixes[shared, pattern]
                ):
                    least, stop, previous = cost, clique + shared, other
        pattern = previous
