"""Expansion moves on a pairwise MRF, in the primal-dual form of Komodakis and Tziritas (2007).

An edge has a dual y(a) for each label a, which it adds to its tail's cost and takes from its
head's. The two present labels' duals differ by what the edge now costs. A move to label c is a
maximum flow that starts from y(c) and ends as the new y(c), so kept duals leave little to do.

Only differences of duals are used, so they may wrap around.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import require_memory
from delineo.core.neighbourhood import live_offsets
from delineo.energies.cliques import Floats, Labels, Numbers
from delineo.energies.costs import total
from delineo.energies.edges import GridEdges
from delineo.energies.mrf import MRF
from delineo.ops.ordering import unmarked
from delineo.runtime.jit import at, kernel, pointwise, specialised, wide
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers.discrete.whole import Whole
from delineo.solvers.maxflow import first_pass
from delineo.solvers.maxflow.engine import Engine, Extent
from delineo.solvers.maxflow.graph import Links
from delineo.solvers.maxflow.grid import lattice_engine
from delineo.solvers.maxflow.network import Integers, Lattice, Network, Sparse, arc, slots

_CHUNK = 1 << 16
_SWEEPS = 6
_SQUEEZE = 0.5  # of the duals, before they are clipped: this gave the highest bounds


class State(NamedTuple):
    """Edges are numbered way by way."""

    labels: Labels  # with idle nodes after the last
    own: Integers  # [node] the cost of its label
    weights: Integers  # [way, edge]
    tables: Integers
    paid: Integers  # [way, edge] its present cost
    held: Integers  # [way, edge] the dual of its head's label; no edges if duals are not kept


class Move(NamedTuple):
    label: int
    costs: Integers  # [node]
    duals: Integers  # [way, edge]
    is_warm: bool  # whether the duals are from an earlier move to this label
    favours_tails: bool  # see _split


class Room(NamedTuple):
    """Scratch space for some edges."""

    before: Integers  # the table's entry if only the head moves
    after: Integers  # if only the tail does
    shares: Integers  # what the edge adds to its head's excess
    forward: Integers  # [way, edge]
    backward: Integers
    excess: Integers  # of a grid's nodes, and of the next ones that their edges reach
    moved: Integers


class Expander:
    """`links` is None for a grid."""

    def __init__(
        self, mrf: MRF, whole: Whole, links: Links | None, start: ArrayLike, keeps_duals: bool
    ) -> None:
        self._whole, self._size, weights = whole, mrf.size, whole.weights
        self._edges, self._links = mrf.edges, links
        if isinstance(mrf.edges, GridEdges):
            offsets = [mrf.edges.offsets[way] for way in live_offsets(mrf.shape, mrf.edges.offsets)]
            self._engine = lattice_engine(mrf.shape, offsets, whole.units)
        else:
            assert links is not None
            net = Sparse(
                np.zeros(len(links.heads), weights.dtype), links.first, links.heads, links.twins
            )
            extent = Extent(0, mrf.size, links.reach, links.degree)
            self._engine = Engine(net, np.zeros(mrf.size, whole.units.node_type), extent)
        self._engine.is_repeatable = keeps_duals
        self._arcs = np.zeros(0, np.int32) if links is None else links.edges
        self._chunks = spans(0, mrf.size, max(_CHUNK, 8 * self._engine.extent.reach))
        kept = weights.shape[1] if keeps_duals else 0
        require_memory("keeping the duals", mrf.label_count * weights[:, :kept].nbytes)
        self.duals = np.zeros((mrf.label_count, len(weights), kept), weights.dtype)
        self._is_warm = np.zeros(mrf.label_count, bool)
        self._state = State(
            labels=np.zeros(mrf.size + self._engine.extent.reach, np.uint16),
            own=np.empty(mrf.size, whole.costs.dtype),
            weights=weights,
            tables=whole.tables,
            paid=np.zeros_like(weights),
            held=np.zeros_like(self.duals[0]),
        )
        self.labels = self._state.labels[: mrf.size]
        self.labels[:] = start
        parts = self._engine.net, self._arcs, self._engine.extent.start, self._state, whole.costs
        parallel_map(lambda span: _begin(*parts, *span), self._chunks)

    def energy(self) -> float:
        """In whole units."""
        return total(self._state.own) + total(self._state.paid)

    def bound(self) -> float:
        """What the duals give, in whole units. No edge may cost less than 0.

        Squeezed into a range no wider than their edge's least cost for unlike labels, duals are
        feasible: the edge then never costs less than they claim.
        """
        state, engine, count = self._state, self._engine, len(self.duals)
        narrowest = state.tables[:, ~np.eye(count, dtype=bool)].min(axis=1)
        ends = self._edges.listed() if self._links else None
        steps = engine.net.offsets[::2] if isinstance(engine.net, Lattice) else ()
        lowest, heights = np.full((2, self._size), np.inf)
        shares = np.empty(state.weights.shape[1])
        for label in range(count):
            heights[:] = self._whole.costs[label]
            for way, duals in enumerate(self.duals[label]):
                _squeeze(state, way, duals, narrowest, shares)
                if ends is None:
                    heights += shares
                    heights[steps[way] :] -= shares[: max(self._size - steps[way], 0)]
                else:
                    heights += np.bincount(ends.tails, shares, self._size)
                    heights -= np.bincount(ends.heads, shares, self._size)
            np.minimum(lowest, heights, out=lowest)
        return float(lowest.sum())

    def expand(self, label: int, favours_tails: bool = False) -> int:
        """Let the fewest nodes take `label` that lower the energy the most. Returns how many."""
        state, engine, keeps_duals = self._state, self._engine, bool(self.duals.size)
        is_warm = bool(self._is_warm[label])
        move = Move(label, self._whole.costs[label], self.duals[label], is_warm, favours_tails)
        self._is_warm[label] = keeps_duals
        self._load(move)
        side = engine.solve_afresh()
        if keeps_duals:
            self._read_duals(move)
        moved = np.flatnonzero(side)
        _apply(engine.net, self._arcs, engine.extent.start, state, move, moved, side)
        return len(moved)

    def _load(self, move: Move) -> None:
        net, excess, state = self._engine.net, self._engine.nodes.excess, self._state
        if isinstance(net, Sparse):
            assert self._links is not None
            ends = self._edges.listed()
            np.subtract(state.own, move.costs, out=excess, dtype=excess.dtype)
            for start, stop in spans(0, len(ends), _CHUNK):
                room = self._room(stop - start, 0)
                _load_list(
                    net, excess, ends.tails, ends.heads, self._links.slots, state, move, start, room
                )
            return
        reach = self._engine.extent.reach

        def load(span: tuple[int, int]) -> Integers:
            room = self._room(span[1] - span[0], reach)
            _load_grid(net, excess, state, move, span[0], room)
            return room.excess[-reach:].copy()

        for (_, stop), owed in zip(self._chunks, parallel_map(load, self._chunks), strict=True):
            excess[reach + stop : 2 * reach + stop] += owed

    def _room(self, count: int, reach: int) -> Room:
        weights, node_type = self._state.weights, self._whole.units.node_type
        before, after, shares = np.empty((3, count + reach), weights.dtype)
        forward, backward = np.empty((2, len(weights), count), weights.dtype)
        return Room(
            before, after, shares, forward, backward, *np.empty((2, count + reach), node_type)
        )

    def _read_duals(self, move: Move) -> None:
        net = self._engine.net
        if isinstance(net, Sparse):
            assert self._links is not None
            move.duals[0] -= net.residual.take(self._links.slots)
        else:
            _read_grid(net, self._engine.extent.start, move.duals)


@kernel
def _load_grid(
    net: Lattice, excess: Integers, state: State, move: Move, start: int, room: Room
) -> None:
    count, reach = room.forward.shape[1], len(room.excess) - room.forward.shape[1]
    labels, table, local = state.labels[start:], state.tables[0], room.excess
    for node in range(count + reach):
        room.before[node] = table[labels[node], at(move.label)]
        room.after[node] = table[at(move.label), labels[node]]
    own, costs = state.own[start:], move.costs[start:]
    for node in range(count):
        local[node] = own[node] - costs[node]
    for node in range(count, count + reach):
        local[at(node)] = 0
    for way in range(len(net.steps) // 2):
        step = net.offsets[2 * way]
        _split(state, move, way, start, room, room.after[step:])
        paid, heads = state.paid[way, start:], local[step:]
        for edge in range(count):
            local[edge] += paid[edge] - room.shares[edge]
        for edge in range(count):
            heads[edge] += room.shares[edge]
    if not move.is_warm:
        first_pass.even_out(net, local[:count], room.forward, room.backward, room.moved, _SWEEPS)
        first_pass.carry(net, local[:count], room.forward, room.backward)
    first_pass.interleave(net, reach + start, room.forward, room.backward)
    out = excess[reach + start :]
    for node in range(count):
        out[node] = local[node]


@kernel
def _load_list(
    net: Sparse, excess: Integers, tails: Numbers, heads: Numbers, places: Numbers, state: State,
    move: Move, start: int, room: Room,
) -> None:  # fmt: skip
    tails, heads, places, paid = tails[start:], heads[start:], places[start:], state.paid[0, start:]
    for edge in range(len(room.shares)):
        table = at(start + edge if len(state.tables) > 1 else 0)
        room.before[edge] = state.tables[table, state.labels[at(tails[edge])], at(move.label)]
        room.after[edge] = state.tables[table, at(move.label), state.labels[at(heads[edge])]]
    _split(state, move, 0, start, room, room.after)
    for edge in range(len(room.shares)):
        excess[at(tails[edge])] += paid[edge] - room.shares[edge]
        excess[at(heads[edge])] += room.shares[edge]
        net.residual[at(places[edge])] = room.forward[0, edge]
        net.residual[at(net.twins[at(places[edge])])] = room.backward[0, edge]


@pointwise
def _split(state: State, move: Move, way: int, start: int, room: Room, after: Integers) -> None:
    """Split some edges' costs into shares for their ends and capacities each way.

    An edge that breaks the triangle inequality gets none. That overstates its cost if only one
    end moves: the head, if the move favours tails. The duals are left too high by `forward`.
    """
    same = state.weights.dtype.type  # Numba would widen to 64 bits
    weights, paid, shares = state.weights[way, start:], state.paid[way, start:], room.shares
    forward, backward, before = room.forward[way], room.backward[way], room.before
    duals, held = move.duals[way, start:], state.held[way, start:]
    if move.is_warm:
        for edge in range(len(forward)):
            shares[edge] = same(duals[edge] - held[edge])
    else:
        for edge in range(len(forward)):
            shares[edge] = paid[edge] >> 1
    for edge in range(len(forward)):
        high = same(weights[edge] * after[edge])
        low = same(paid[edge] - same(weights[edge] * before[edge]))
        high, low = (high, min(low, high)) if move.favours_tails else (max(low, high), low)
        shares[edge] = min(max(shares[edge], low), high)
        forward[edge], backward[edge] = high - shares[edge], shares[edge] - low
    for edge in range(len(forward) if move.duals.size else 0):
        duals[edge] = held[edge] + shares[edge] + forward[edge]


@kernel
def _read_grid(net: Lattice, first: int, duals: Integers) -> None:
    width = len(net.steps)
    for way in range(width // 2):
        row, residual = duals[way], net.residual[first * width + 2 * way :]
        for node in range(len(row)):
            row[node] -= residual[at(node * width)]


@kernel
def _squeeze(state: State, way: int, duals: Integers, narrowest: Integers, out: Floats) -> None:
    same = duals.dtype.type
    weights, held, paid = state.weights[way], state.held[way], state.paid[way]
    for edge in range(len(out)):
        reach = 0.5 * weights[edge] * narrowest[edge if len(narrowest) > 1 else 0]
        centred = same(duals[edge] - held[edge]) - 0.5 * paid[edge]
        out[edge] = min(max(_SQUEEZE * centred, -reach), reach)


def _lattice_edge(net: Lattice, arcs: Numbers, tail: int, head: int, slot: int) -> Any:
    return at(slot >> 1), at(head if slot & 1 else tail), slot & 1 == 0


@specialised(Lattice, _lattice_edge)
def _edge(net: Any, arcs: Numbers, tail: int, head: int, slot: int) -> Any:
    """The way and number of an arc's edge, and whether the two point the same way."""
    return at(0), at(unmarked(arcs[at(slot)])), arcs[at(slot)] >= 0


@pointwise
def _price(state: State, way: Any, edge: Any, tail: int, head: int) -> int:
    table = edge if len(state.tables) > 1 else at(0)
    entry = state.tables[table, state.labels[at(tail)], state.labels[at(head)]]
    return wide(state.weights[way, edge]) * wide(entry)


@kernel
def _begin(
    net: Network, arcs: Numbers, first: int, state: State, costs: Integers, start: int, stop: int
) -> None:
    for node in range(start, stop):
        state.own[at(node)] = costs[state.labels[at(node)], at(node)]
        begin, end = slots(net, first + node)
        for slot in range(begin, end):
            other = arc(net, first + node, slot)[0] - first
            way, edge, is_tail = _edge(net, arcs, node, other, slot)
            if is_tail:
                state.paid[way, edge] = _price(state, way, edge, node, other)


@kernel
def _apply(
    net: Network, arcs: Numbers, first: int, state: State, move: Move, moved: NDArray[np.intp],
    has_moved: NDArray[np.bool_],
) -> None:  # fmt: skip
    """Relabel the `moved` nodes, and make their edges' duals differ by their new costs."""
    for node in moved:
        state.labels[at(node)], state.own[at(node)] = move.label, move.costs[at(node)]
    for node in moved:
        begin, end = slots(net, first + node)
        for slot in range(begin, end):
            other = arc(net, first + node, slot)[0] - first
            if not 0 <= other < len(has_moved):
                continue
            way, edge, is_tail = _edge(net, arcs, node, other, slot)
            tail, head = (node, other) if is_tail else (other, node)
            price = _price(state, way, edge, tail, head)
            if move.duals.size:
                if not has_moved[at(head)]:
                    move.duals[way, edge] = state.held[way, edge] + price
                else:
                    if not has_moved[at(tail)]:
                        move.duals[way, edge] = (
                            state.held[way, edge] + state.paid[way, edge] - price
                        )
                    state.held[way, edge] = move.duals[way, edge]
            state.paid[way, edge] = price
