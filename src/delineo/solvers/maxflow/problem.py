"""What grids and sparse graphs share: solving, editing and solving again."""

import abc
import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.checks import require_memory
from delineo.core.errors import InputError
from delineo.core.results import Cut
from delineo.solvers.maxflow.engine import NODE_BYTES, Engine
from delineo.solvers.maxflow.units import Capacities, Survey, Units, positive_sum, survey

Indices = NDArray[np.int64]

#: Node and arc numbers are 32-bit, and labels need one bit more.
MOST_NODES = 2**30


class CutProblem(abc.ABC):
    """Holds the capacities as given. The engine is a cache of the flow, rebuilt when need be."""

    def __init__(self, terminal: NDArray[Any], degree: int, arcs: int) -> None:
        self._terminal = terminal
        self._arcs = arcs
        self._capacities = Capacities(
            survey("terminal", terminal, signed=True),
            self._survey_edges(),
            self._is_integer(),
            degree,
            terminal.size + arcs,
        )
        self._engine: Engine | None = None
        self._flow: float | None = None
        self._units = self._capacities.units(None)
        self._supply = 0  # of the source, in units

    def solve(self) -> Cut:
        """The maximum flow, and the smallest source side of a cut of that value.

        After an edit, the flow and the search trees of the last solve are reused.
        """
        while True:
            with self._engine_at_risk():
                engine = self._engine = self._engine or self._build(self._units)
                source_side = engine.solve()
            self._flow = self._capacities.flow(self._supply - engine.unspent(), self._units)
            if self._keep_units():
                return Cut(self._flow, source_side.reshape(self._terminal.shape))

    @abc.abstractmethod
    def _edge_arrays(self) -> dict[str, NDArray[Any]]:
        """The edge capacities that count, by the name that errors give them."""

    @abc.abstractmethod
    def _build(self, units: Units) -> Engine:
        """An engine with the present capacities. Sets `_supply` too."""

    def _require_memory(self, units: Units, arc_bytes: int, node_bytes: int) -> None:
        arc_bytes += np.dtype(units.edge_type).itemsize
        node_bytes += np.dtype(units.node_type).itemsize + NODE_BYTES
        nodes = self._terminal.size
        require_memory(f"a cut of {nodes:,} nodes", self._arcs * arc_bytes + nodes * node_bytes)

    def _survey_edges(self) -> Survey:
        total = Survey()
        for name, values in self._edge_arrays().items():
            total |= survey(name, values)
        return total

    def _is_integer(self) -> bool:
        arrays = self._terminal, *self._edge_arrays().values()
        return all(array.dtype.kind != "f" for array in arrays)

    def _keep_units(self) -> bool:
        """Whether the units still fit. If not, the next solve starts afresh in ones that do."""
        wanted = self._capacities.units(self._flow)
        if wanted == self._units:
            return True
        self._units, self._engine = wanted, None
        return False

    @contextlib.contextmanager
    def _engine_at_risk(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._engine = None
            raise

    def _edit_terminal(self, nodes: Indices, values: NDArray[Any]) -> None:
        added = survey("terminal", values, signed=True)
        with self._engine_at_risk():
            self._terminal, before = assigned(self._terminal, nodes, values)
            self._capacities = replace(
                self._capacities,
                terminals=self._capacities.terminals | added,
                integer=self._is_integer(),
            )
            if not self._keep_units() or self._engine is None:
                return
            nodes, first = np.unique(nodes, return_index=True)
            old = self._units.of_terminals(before[first])
            new = self._units.of_terminals(self._terminal.ravel()[nodes])
            self._supply += positive_sum(new) - positive_sum(old)
            nodes += self._engine.extent.start
            excess = self._engine.nodes.excess
            excess[nodes] = excess[nodes] - old + new
            self._engine.note_changes(nodes[old != new])

    def _note_edge_values(self, added: Survey) -> Engine | None:
        """Call after storing edge capacities. Returns the engine if it can take the edit."""
        # Float units follow the largest edge down as well as up, as a fresh solve's would.
        edges = self._survey_edges() if self._units.exponent else self._capacities.edges | added
        self._capacities = replace(self._capacities, edges=edges, integer=self._is_integer())
        return self._engine if self._keep_units() else None

    def _edit_residuals(
        self,
        engine: Engine,
        ends: tuple[Indices, Indices],
        arcs: tuple[Indices, Indices],
        old_forward: NDArray[Any],
        new: tuple[NDArray[Any], NDArray[Any]],
    ) -> None:
        """Give distinct edges `new` capacities each way. Flow that no longer fits goes back."""
        residual, excess = engine.net.residual, engine.nodes.excess
        forward, backward = (self._units.of_edges(values) for values in new)
        flow = self._units.of_edges(old_forward) - residual[arcs[0]]
        kept = np.clip(flow, -backward, forward)
        changed = (residual[arcs[0]] != forward - kept) | (residual[arcs[1]] != backward + kept)
        changed |= kept != flow
        residual[arcs[0]], residual[arcs[1]] = forward - kept, backward + kept
        returned = (flow - kept).astype(excess.dtype)
        np.add.at(excess, ends[0], returned)
        np.subtract.at(excess, ends[1], returned)
        engine.note_changes(np.concatenate([end[changed] for end in ends]))


def check_node_count(count: int) -> None:
    if count > MOST_NODES:
        raise InputError(
            f"the graph has {count:,} nodes and the limit is {MOST_NODES:,}: "
            "crop or downsample the input"
        )


def assigned(
    array: NDArray[Any], flat: Indices, values: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Store `values`, in a wider copy if they need one. Returns that array and the old values."""
    before = array.ravel()[flat]
    with np.errstate(invalid="ignore", over="ignore"):
        fits = np.array_equal(values.astype(array.dtype), values)
    if not fits or (values.dtype.kind == "f" and array.dtype.kind != "f"):
        array = array.astype(np.result_type(array, values))
    array.ravel()[flat] = values
    return array, before
