"""Exact elimination of the nodes that have few neighbours, for use inside kernels.

It solves a tree or a thin mesh outright, and leaves of any other network a smaller core.
"""

from typing import NamedTuple

import numpy as np

from delineo.runtime.jit import at, kernel, pointwise, wide
from delineo.solvers.laplacian.gradients import conjugate_gradients
from delineo.solvers.laplacian.multigrid import Level
from delineo.solvers.laplacian.networks import Doubles, Floats, Integers, from_edges

_FEW = 4  # neighbours; more would add more edges than they remove
_TOLERANCE, _ITERATIONS = 1e-6, 500
_NODES, _ARCS, _GONE = range(3)


class Mesh(NamedTuple):
    """A network with a linked list of arcs at each node."""

    ground: Doubles  # the whole diagonal, once the node is gone
    first: Integers  # arc; -1 ends a list
    turns: Integers  # the nodes that are gone, in order
    is_gone: Integers
    marks: Integers
    heads: Integers
    weights: Doubles
    following: Integers
    counts: Integers  # of nodes, arcs, and nodes that are gone


def mesh_for(nodes: int, edges: int) -> Mesh:
    """Room for any network up to that size."""
    arcs = min(6 * edges + 64, 2**31 - 1)
    first, turns, is_gone, marks = (np.empty(nodes, np.int32) for _ in range(4))
    heads, following, counts = (np.empty(size, np.int32) for size in (arcs, arcs, 3))
    return Mesh(np.empty(nodes), first, turns, is_gone, marks, heads, np.empty(arcs), following,
                counts)  # fmt: skip


def edges_left(mesh: Mesh) -> tuple[Integers, Integers, Integers, Floats]:
    """The nodes that are not gone; and the tails, heads and weights of their edges, renumbered."""
    count = mesh.counts[_NODES]
    core = np.flatnonzero(mesh.is_gone[:count] == 0).astype(np.int32)
    mesh.marks[core] = np.arange(len(core))
    tails, heads = np.empty((2, mesh.counts[_ARCS] // 2), np.int32)
    weights = np.empty(len(tails), np.float32)
    used = _list_edges(mesh, core, tails, heads, weights)
    return core, tails[:used], heads[:used], weights[:used]


def solve_core(mesh: Mesh, values: Floats) -> bool:
    """Turn the (node, label) sources of what is left into chances. False if that fell short."""
    core, tails, heads, weights = edges_left(mesh)
    level = Level(from_edges(tails, heads, weights, mesh.ground[core].astype(np.float32)))
    sources, chances = values[core].T, np.zeros((values.shape[1], len(core)), np.float32)
    *labels, last = np.flatnonzero(sources.any(axis=1))
    converged = True
    for label in labels:
        wanted = sources[label].astype(np.float64)
        chances[label], is_done = conjugate_gradients(level, wanted, _TOLERANCE, _ITERATIONS)
        converged &= is_done
    chances[last] = 1 - chances.sum(axis=0)
    values[core] = np.clip(chances, 0, 1).T
    return converged


@pointwise
def clear(mesh: Mesh, count: int) -> None:
    """Start a network of `count` nodes."""
    mesh.counts[_NODES], mesh.counts[_ARCS], mesh.counts[_GONE] = count, 0, 0
    for node in range(count):
        mesh.ground[node], mesh.first[node], mesh.is_gone[node], mesh.marks[node] = 0, -1, 0, -1


@pointwise
def connect(mesh: Mesh, one: int, other: int, weight: float) -> None:
    for tail, head in ((one, other), (other, one)):
        arc = mesh.counts[_ARCS]
        mesh.counts[_ARCS] += 1
        mesh.heads[at(arc)], mesh.weights[at(arc)] = head, weight
        mesh.following[at(arc)], mesh.first[at(tail)] = mesh.first[at(tail)], arc


@kernel
def eliminate(mesh: Mesh, values: Floats) -> int:
    """Remove what is cheap to, passing on its (node, label) sources. Returns how many are left."""
    count, most = wide(mesh.counts[_NODES]), 2
    while most <= _FEW and mesh.counts[_GONE] < count:
        before = wide(mesh.counts[_GONE])
        for node in range(count):
            has_room = mesh.counts[_ARCS] + _FEW * _FEW <= len(mesh.heads)
            if not mesh.is_gone[node] and _tidy(mesh, node) <= most and has_room:
                _remove(mesh, node, values)
        gone = wide(mesh.counts[_GONE])
        most += 4 * (gone - before) < count - before
    return count - wide(mesh.counts[_GONE])


@kernel
def substitute(mesh: Mesh, values: Floats) -> None:
    """Give the nodes that are gone their values, once all others have theirs."""
    for turn in range(mesh.counts[_GONE] - 1, -1, -1):
        node = at(mesh.turns[at(turn)])
        arc = wide(mesh.first[node])
        while arc >= 0:
            head = at(mesh.heads[at(arc)])
            for label in range(values.shape[1]):
                values[node, label] += mesh.weights[at(arc)] * values[head, label]
            arc = wide(mesh.following[at(arc)])
        for label in range(values.shape[1]):
            values[node, label] /= mesh.ground[node]


@pointwise
def _tidy(mesh: Mesh, node: int) -> int:
    """Drop the arcs to nodes that are gone, and add up parallel ones. Returns how many remain."""
    arc, kept, degree = wide(mesh.first[at(node)]), -1, 0
    while arc >= 0:
        head, following = at(mesh.heads[at(arc)]), wide(mesh.following[at(arc)])
        if mesh.marks[head] >= 0:
            mesh.weights[at(mesh.marks[head])] += mesh.weights[at(arc)]
        elif not mesh.is_gone[head]:
            mesh.marks[head], mesh.following[at(arc)], kept = arc, kept, arc
            degree += 1
        arc = following
    mesh.first[at(node)] = kept
    while kept >= 0:
        mesh.marks[at(mesh.heads[at(kept)])] = -1
        kept = wide(mesh.following[at(kept)])
    return degree


@pointwise
def _remove(mesh: Mesh, node: int, values: Floats) -> None:
    """The star-mesh transform."""
    ground = diagonal = mesh.ground[at(node)]
    arc = wide(mesh.first[at(node)])
    while arc >= 0:
        diagonal += mesh.weights[at(arc)]
        arc = wide(mesh.following[at(arc)])
    arc = wide(mesh.first[at(node)])
    while arc >= 0:
        head, share = wide(mesh.heads[at(arc)]), mesh.weights[at(arc)] / diagonal
        mesh.ground[at(head)] += share * ground
        for label in range(values.shape[1]):
            values[at(head), label] += share * values[at(node), label]
        arc = other = wide(mesh.following[at(arc)])
        while other >= 0:
            connect(mesh, head, wide(mesh.heads[at(other)]), share * mesh.weights[at(other)])
            other = wide(mesh.following[at(other)])
    mesh.ground[at(node)], mesh.is_gone[at(node)] = diagonal, 1
    mesh.turns[at(mesh.counts[_GONE])] = node
    mesh.counts[_GONE] += 1


@kernel
def _list_edges(mesh: Mesh, core: Integers, tails: Integers, heads: Integers, out: Floats) -> int:
    used = 0
    for node in core:
        arc = wide(mesh.first[at(node)])
        while arc >= 0:
            head = mesh.heads[at(arc)]
            if head < node and not mesh.is_gone[at(head)]:
                tails[used], heads[used] = mesh.marks[at(node)], mesh.marks[at(head)]
                out[used] = mesh.weights[at(arc)]
                used += 1
            arc = wide(mesh.following[at(arc)])
    return used
