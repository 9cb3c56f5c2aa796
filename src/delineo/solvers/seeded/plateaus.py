"""The power watershed (Couprie, Grady, Najman and Talbot, 2011).

Kruskal's algorithm, taking all edges of one cost together. Where such a plateau joins nodes to
fixed ones that disagree, it is solved as a random walk or as a cut, and its nodes are fixed too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.core.checks import require_memory
from delineo.core.errors import InputError
from delineo.energies.mrf import MRF
from delineo.ops.layout import Nodes
from delineo.ops.ordering import Order, ascending, unmarked
from delineo.ops.unionfind import find, join
from delineo.runtime.jit import at, kernel, pointwise, prefetch, wide
from delineo.runtime.reporting import report
from delineo.solvers import discrete
from delineo.solvers.laplacian import elimination
from delineo.solvers.laplacian.elimination import Mesh, clear, connect, eliminate, substitute
from delineo.solvers.seeded.costs import Floats, Steps
from delineo.solvers.seeded.flood import Owners

Integers = NDArray[np.int32]

_SLICE = 1 << 21  # edges between two chances to cancel
_AHEAD = 16  # edges by which the cache is warned
_FREE, _DISPUTED = -1, -2
_PLACE, _ROWS, _MEMBERS = range(3)
_CUT_UNITS = 1 << 10  # in the strongest edge of a plateau
_BYTES_A_PLATEAU_EDGE = 120


class _Forest(NamedTuple):
    parents: Integers  # the owners' own nodes follow the grid's
    rows: Integers  # of `table`, for a root that is fixed
    table: Floats  # (row, owner): chances
    cursor: NDArray[np.int64]


class _Edges(NamedTuple):
    order: Order  # of kind * size + node
    size: int
    steps: NDArray[np.int64]  # of the first kinds; the others lead to the owners' nodes
    strengths: Floats  # on a plateau, for each kind


class _Plateau(NamedTuple):
    """Its free roots are its members, numbered from 0."""

    tails: Integers  # members
    heads: Integers  # members, or complemented roots that are fixed
    strengths: Floats
    members: Integers
    groups: Integers  # of members that are joined
    anchors: Integers  # for each group: the fixed root that it touches, or _FREE or _DISPUTED


def flood_plateaus(
    costs: Floats,
    steps: Steps,
    strengths: Floats,
    seeds: Nodes,
    owners: Owners,
    count: int,
    *,
    by_cuts: bool,
) -> tuple[Integers, Floats, bool]:
    """Each node's row in a table of chances by owner, that table, and whether all converged.

    `costs` has a row for each forward step, and then perhaps one for the ties to each owner. They
    are infinite where there is no edge. A node that is not reached has the row -1, of zeros.
    """
    size = costs.shape[1]
    if costs.size >= 2**31:
        raise InputError(f"the graph has {costs.size:,} edges and the limit is 2³¹: crop the input")
    report("Sorting the edges")
    order = ascending(costs.ravel())[: np.count_nonzero(costs < np.inf)]
    edges = _Edges(order, size, np.array(steps[: len(steps) // 2]), strengths)
    widest = _longest_run(order)
    require_memory(f"a plateau of {widest:,} edges", widest * _BYTES_A_PLATEAU_EDGE)
    nodes = min(2 * widest, size) + 1
    tails, heads, members, groups, anchors = (
        np.empty(n, np.int32) for n in (widest, widest, *[nodes] * 3)
    )
    plateau = _Plateau(tails, heads, np.empty(widest, np.float32), members, groups, anchors)
    mesh = elimination.mesh_for(nodes, widest)
    forest = _Forest(
        np.arange(size + count, dtype=np.int32),
        np.full(size + count, _FREE, np.int32),
        np.zeros((size + count + 1, count), np.float32),
        np.array([0, count, 0]),
    )
    forest.parents[seeds] = owners.astype(np.int32) + (size - 1)
    forest.rows[size:], forest.table[:count] = np.arange(count), np.eye(count)

    converged = True
    while forest.cursor[_PLACE] < len(order):
        report(f"Flooding: {forest.cursor[_PLACE] / len(order):.0%}")
        if disputed := _advance(forest, edges, plateau, mesh, by_cuts):
            values = forest.table[forest.cursor[_ROWS] - disputed : forest.cursor[_ROWS]]
            if by_cuts:
                roots = plateau.members[: forest.cursor[_MEMBERS]]
                forest.parents[roots[forest.rows[roots] >= 0]] = size + _cut(mesh, values)
                forest.cursor[_ROWS], values[:] = count, 0
            else:
                converged &= elimination.solve_core(mesh, values)
                substitute(mesh, values)
    _look_up(forest)
    return forest.rows[:size], forest.table[: forest.cursor[_ROWS] + 1], converged


def _cut(mesh: Mesh, values: Floats) -> NDArray[np.intp]:
    """Choose an owner for each node, given the strengths of its ties to them."""
    _, tails, heads, weights = elimination.edges_left(mesh)
    rivals = np.flatnonzero(values.any(axis=0))
    scale = _CUT_UNITS / weights.max() if len(weights) else _CUT_UNITS / values.max()
    unary, whole = (
        np.rint(each * scale).astype(np.int64) for each in (-values[:, rivals], weights)
    )
    mrf = MRF(unary, "potts", weights=whole, edges=np.stack([tails, heads], axis=1))
    return rivals[discrete.expansion(mrf).labels]


@kernel
def _longest_run(order: Order) -> int:
    longest = run = 1
    for entry in order:
        longest = max(longest, run)
        run = 1 if entry < 0 else run + 1
    return longest


@kernel
def _advance(forest: _Forest, edges: _Edges, plateau: _Plateau, mesh: Mesh, by_cuts: bool) -> int:
    """Go on for a slice. Or stop at a plateau that is left in `mesh`, and return its size."""
    stop = min(forest.cursor[_PLACE] + _SLICE, len(edges.order))
    while forest.cursor[_PLACE] < stop:
        members, kept = _gather(forest, edges, plateau)
        if not kept:
            continue
        first_row = forest.cursor[_ROWS]
        disputed = _settle(forest, plateau, members, kept)
        if disputed:
            values = forest.table[first_row : first_row + disputed]
            _pose(forest, plateau, kept, first_row, mesh, values)
            if by_cuts or eliminate(mesh, values):
                return disputed
            substitute(mesh, values)
    return 0


@pointwise
def _ends(edges: _Edges, place: int) -> tuple[int, int, int]:
    entry = unmarked(edges.order[at(place)])
    kind = wide(np.uint32(entry) // np.uint32(edges.size))
    node = entry - kind * edges.size
    if kind < len(edges.steps):
        return kind, node, node + edges.steps[at(kind)]
    return kind, node, edges.size + kind - len(edges.steps)


@pointwise
def _gather(forest: _Forest, edges: _Edges, plateau: _Plateau) -> tuple[int, int]:
    """List the next plateau's edges that matter. A member's row is -2 less its number."""
    members = kept = 0
    for place in range(forest.cursor[_PLACE], len(edges.order)):
        _, soon, sooner = _ends(edges, min(place + _AHEAD, len(edges.order) - 1))
        prefetch(forest.parents, soon)
        prefetch(forest.parents, sooner)
        kind, one, other = _ends(edges, place)
        first, second = find(forest.parents, one), find(forest.parents, other)
        # The head is the root that is fixed, or else the lower one.
        is_turned = (forest.rows[at(first)] >= 0) | (forest.rows[at(second)] < 0) & (first < second)
        tail, head = (second, first) if is_turned else (first, second)
        is_last = edges.order[at(place)] < 0
        if (tail != head) & (forest.rows[at(tail)] < 0):
            if is_last and not kept:  # a lone edge
                forest.parents[at(tail)] = head
            else:
                members = _enlist(forest, plateau, members, kept, tail, head)
                plateau.strengths[at(kept)] = edges.strengths[at(kind)]
                kept += 1
        if is_last:
            forest.cursor[_PLACE], forest.cursor[_MEMBERS] = place + 1, members
            break
    return members, kept


@pointwise
def _enlist(forest: _Forest, plateau: _Plateau, count: int, edge: int, tail: int, head: int) -> int:
    """Note an edge from a free root. Returns how many members there now are."""
    for root in (tail, head):
        if forest.rows[at(root)] == _FREE:
            forest.rows[at(root)], plateau.members[at(count)] = -2 - count, root
            plateau.groups[at(count)], plateau.anchors[at(count)] = count, _FREE
            count += 1
    member, row = -2 - wide(forest.rows[at(tail)]), wide(forest.rows[at(head)])
    plateau.tails[at(edge)], plateau.heads[at(edge)] = member, ~head if row >= 0 else -2 - row
    if row < 0:
        join(plateau.groups, member, -2 - row)
    return count


@pointwise
def _settle(forest: _Forest, plateau: _Plateau, members: int, kept: int) -> int:
    """Merge each group that is not disputed. Give the members of others rows, and count them."""
    for edge in range(kept):
        if plateau.heads[edge] < 0:
            group, root = at(find(plateau.groups, plateau.tails[edge])), ~plateau.heads[edge]
            agrees = (plateau.anchors[group] == _FREE) | (plateau.anchors[group] == root)
            plateau.anchors[group] = root if agrees else _DISPUTED
    first_row = row = forest.cursor[_ROWS]
    for member in range(members):
        root, group = at(plateau.members[member]), at(find(plateau.groups, member))
        anchor = plateau.anchors[group]
        if anchor == _DISPUTED:
            forest.rows[root] = row
            row += 1
        else:
            forest.rows[root] = _FREE
            forest.parents[root] = plateau.members[group] if anchor == _FREE else anchor
    forest.cursor[_ROWS] = row
    return row - first_row


@pointwise
def _pose(
    forest: _Forest, plateau: _Plateau, kept: int, first_row: int, mesh: Mesh, sources: Floats
) -> None:
    clear(mesh, len(sources))
    for edge in range(kept):
        node = forest.rows[at(plateau.members[at(plateau.tails[edge])])] - first_row
        if node < 0:
            continue
        head, strength = plateau.heads[edge], plateau.strengths[edge]
        if head >= 0:
            connect(mesh, node, forest.rows[at(plateau.members[at(head)])] - first_row, strength)
            continue
        mesh.ground[at(node)] += strength
        for owner in range(sources.shape[1]):
            sources[at(node), owner] += strength * forest.table[at(forest.rows[at(~head)]), owner]


@kernel
def _look_up(forest: _Forest) -> None:
    for node in range(len(forest.rows)):
        forest.rows[node] = forest.rows[at(find(forest.parents, node))]
