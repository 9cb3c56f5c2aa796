"""Minimum cuts of sparse graphs."""

import os
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import broadcast, indices, real_array, require_memory
from delineo.core.errors import InputError
from delineo.core.results import Cut
from delineo.io import dimacs
from delineo.runtime.jit import at, kernel, wide
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers.maxflow.engine import Engine, Extent
from delineo.solvers.maxflow.network import Integers, Sparse
from delineo.solvers.maxflow.problem import MOST_NODES, CutProblem, assigned, check_node_count
from delineo.solvers.maxflow.units import Units, positive_sum, survey

Numbers = NDArray[np.int32]


class Graph(CutProblem):
    """Any sparse directed graph, which can be edited and solved again.

    Parameters
    ----------
    terminal
        Each node's capacity from the source less its capacity to the sink. May be infinite.
    tails, heads
        The two nodes of each edge. Edges may repeat; loops carry nothing.
    capacity
        From tail to head: one for each edge, or one number.
    reverse
        From head to tail. Pass `capacity` again for an undirected graph.

    Examples
    --------
    >>> graph = Graph([4, 0, -9], tails=[0, 1], heads=[1, 2], capacity=[3, 5])
    >>> graph.solve().flow
    3
    >>> graph.set_capacity(0, 8)
    >>> graph.solve().flow
    4
    """

    def __init__(
        self,
        terminal: ArrayLike,
        tails: ArrayLike,
        heads: ArrayLike,
        capacity: ArrayLike,
        reverse: ArrayLike = 0,
    ) -> None:
        terminal = real_array("terminal", terminal)
        if terminal.ndim != 1 or not terminal.size:
            raise InputError(f"terminal has shape {terminal.shape}: give one number for each node")
        check_node_count(terminal.size)
        tails, heads = _edge_ends(tails, heads, terminal.size)
        self._tails, self._heads = tails, heads
        self._forward = _per_edge("capacity", capacity, len(tails))
        self._backward = _per_edge("reverse", reverse, len(tails))
        self._first = np.zeros(terminal.size + 1, np.int32)
        self._reach, self._degree = map(int, _count_arcs(tails, heads, self._first))
        self._slots = np.empty(len(tails), np.int32)  # of each edge's forward arc
        self._bypass: float = 0  # flow that meets no edge
        super().__init__(terminal.copy(), self._degree, 2 * len(tails))

    @classmethod
    def read_dimacs(cls, path: str | os.PathLike[str]) -> Self:
        """Read a DIMACS max-flow file. Its node k is node k - 1 here.

        Arcs at the source or the sink become terminal capacities. The rest are the edges, in
        the order of the file.
        """
        count, source, sink, tails, heads, capacity = dimacs.read(path)
        check_node_count(count)
        require_memory(f"{path}, with {count:,} nodes,", 64 * count)
        survey(f"a capacity in {path}", capacity)
        leaves, enters = (tails == source) & (heads != source), (heads == sink) & (tails != sink)
        supply, demand = np.zeros((2, count), capacity.dtype)
        for total, ends, arcs in ((supply, heads, leaves), (demand, tails, enters)):
            if (
                capacity.dtype.kind == "i"
                and np.bincount(ends[arcs], capacity[arcs], 1).max() > 2**63
            ):
                raise InputError(f"{path}: a node's capacities add up to more than 64 bits hold")
            np.add.at(total, ends[arcs], capacity[arcs])
        bypass = supply[sink].item() + sum(np.minimum(supply, demand).tolist())
        terminal = supply - demand
        terminal[source], terminal[sink] = 1, -1
        inner = ~(np.isin(tails, (source, sink)) | np.isin(heads, (source, sink)))
        graph = cls(terminal, tails[inner], heads[inner], capacity[inner])
        graph._bypass = bypass
        return graph

    def solve(self) -> Cut:
        cut = super().solve()
        return Cut(cut.flow + self._bypass, cut.source_side)

    def set_terminal(self, nodes: ArrayLike, values: ArrayLike) -> None:
        """Give the `nodes` new terminal capacities."""
        nodes = indices("nodes", nodes, self._terminal.size)
        self._edit_terminal(nodes, broadcast("values", values, nodes.shape))

    def set_capacity(
        self, edges: ArrayLike, capacity: ArrayLike, reverse: ArrayLike | None = None
    ) -> None:
        """Give the `edges` new capacities. Their `reverse` ones stay unless given."""
        edges = indices("edges", edges, len(self._tails))
        forward = broadcast("capacity", capacity, edges.shape)
        backward = (
            self._backward[edges] if reverse is None else broadcast("reverse", reverse, edges.shape)
        )
        added = survey("capacity", forward) | survey("reverse", backward)
        with self._engine_at_risk():
            self._forward, before = assigned(self._forward, edges, forward)
            self._backward, _ = assigned(self._backward, edges, backward)
            if (engine := self._note_edge_values(added)) and isinstance(engine.net, Sparse):
                real = self._tails[edges] != self._heads[edges]
                edges, first = np.unique(edges[real], return_index=True)
                slots = self._slots[edges].astype(np.int64)
                self._edit_residuals(
                    engine,
                    (self._tails[edges].astype(np.int64), self._heads[edges].astype(np.int64)),
                    (slots, engine.net.twins[slots].astype(np.int64)),
                    before[real][first],
                    (self._forward[edges], self._backward[edges]),
                )

    def _edge_arrays(self) -> dict[str, NDArray[Any]]:
        return {"capacity": self._forward, "reverse": self._backward}

    def _build(self, units: Units) -> Engine:
        self._require_memory(units, arc_bytes=16, node_bytes=8)
        report("Cutting: building the graph")
        arcs, count = int(self._first[-1]), self._terminal.size
        net = Sparse(
            np.empty(arcs, units.edge_type),
            self._first,
            np.empty(arcs, np.int32),
            np.empty(arcs, np.int32),
        )
        free = self._first.copy()
        for start, stop in spans(0, len(self._tails), 1 << 17):
            part = slice(start, stop)
            forward, backward = (
                units.of_edges(each[part]) for each in self._edge_arrays().values()
            )
            ends = self._tails[part], self._heads[part]
            _place_arcs(net, free, *ends, forward, backward, self._slots[part])
        excess = units.of_terminals(self._terminal).copy()
        self._supply = positive_sum(excess)
        return Engine(net, excess, Extent(0, count, self._reach, self._degree))


class Links(NamedTuple):
    """The arcs of a graph with no loops, numbered as in `Sparse`."""

    first: Numbers
    heads: Numbers
    twins: Numbers
    edges: Numbers  # [slot] its edge, complemented if the arc runs against it
    slots: Numbers  # [edge] its forward arc
    reach: int
    degree: int

    @classmethod
    def of(cls, count: int, tails: Numbers, heads: Numbers, numbers: Numbers | None = None) -> Self:
        """`numbers` names the edges, which otherwise count from 0."""
        first, slots = np.zeros(count + 1, np.int32), np.empty(len(tails), np.int32)
        reach, degree = map(int, _count_arcs(tails, heads, first))
        edges, others, twins = np.empty((3, 2 * len(tails)), np.int32)
        numbers = np.arange(len(tails), dtype=np.int32) if numbers is None else numbers
        net = Sparse(edges, first, others, twins)
        _place_arcs(net, first.copy(), tails, heads, numbers, ~numbers, slots)
        return cls(first, others, twins, edges, slots, reach, degree)


def _edge_ends(tails: ArrayLike, heads: ArrayLike, nodes: int) -> tuple[Numbers, Numbers]:
    if np.shape(tails) != np.shape(heads) or np.ndim(tails) != 1:
        raise InputError(
            f"tails has shape {np.shape(tails)} and heads {np.shape(heads)}: "
            "give two flat arrays with one node for each edge"
        )
    if np.size(tails) >= MOST_NODES:
        raise InputError(f"the graph has {np.size(tails):,} edges: give under {MOST_NODES:,}")
    first, second = parallel_map(
        lambda named: indices(*named, nodes, np.int32), [("tails", tails), ("heads", heads)]
    )
    return first, second


def _per_edge(name: str, values: ArrayLike, count: int) -> NDArray[Any]:
    array = broadcast(name, values, (count,))
    return array.copy() if count else np.zeros(0, np.int32)  # [] would make the flow a float


@kernel
def _count_arcs(tails: Numbers, heads: Numbers, first: Numbers) -> tuple[int, int]:
    """Fill `first`. Returns the widest step in node number, and the highest degree."""
    reach, degree = 1, 1
    for edge in range(len(tails)):
        tail, head = wide(tails[edge]), wide(heads[edge])
        if tail != head:
            first[at(tail + 1)] += 1
            first[at(head + 1)] += 1
            reach = max(reach, abs(tail - head))
    for node in range(1, len(first)):
        degree = max(degree, wide(first[at(node)]))
        first[at(node)] += first[at(node - 1)]
    return reach, degree


@kernel
def _place_arcs(
    net: Sparse,
    free: Numbers,
    tails: Numbers,
    heads: Numbers,
    forward: Integers,
    backward: Integers,
    slots: Numbers,
) -> None:
    """Give each edge the next `free` slot at both of its ends."""
    for edge in range(len(tails)):
        tail, head = at(tails[edge]), at(heads[edge])
        if tail != head:
            out, in_ = free[tail], free[head]
            free[tail], free[head] = out + 1, in_ + 1
            slots[edge] = out
            net.heads[at(out)], net.heads[at(in_)] = head, tail
            net.twins[at(out)], net.twins[at(in_)] = in_, out
            net.residual[at(out)], net.residual[at(in_)] = forward[edge], backward[edge]
