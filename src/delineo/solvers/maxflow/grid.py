"""Minimum cuts of pixel grids."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import broadcast, indices, real_array
from delineo.core.errors import InputError
from delineo.core.neighbourhood import (
    Offset,
    connectivities,
    edge_ends,
    flat_step,
    live_offsets,
    neighbour_offsets,
)
from delineo.core.results import Cut
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers.maxflow import first_pass
from delineo.solvers.maxflow.engine import Engine, Extent
from delineo.solvers.maxflow.network import Lattice
from delineo.solvers.maxflow.problem import CutProblem, Indices, assigned, check_node_count
from delineo.solvers.maxflow.units import Units, positive_sum, survey

Weights = Sequence[ArrayLike] | NDArray[Any]

_CHUNK = 1 << 16  # nodes loaded at a time


def mincut(terminal: ArrayLike, weights: Weights, *, reverse: Weights | None = None) -> Cut:
    """The exact minimum cut of a 1D, 2D or 3D grid.

    Parameters
    ----------
    terminal
        Each pixel's capacity from the source less its capacity to the sink. May be infinite.
    weights
        For each of `neighbour_offsets`, an array of `terminal`'s shape or one number:
        ``weights[a][p]`` joins p and p + offset. One per axis makes the grid 4- or 6-connected;
        4 in 2D or 13 in 3D make it 8- or 26-connected. Edges that leave the grid are ignored.
    reverse
        The capacities from p + offset back to p, if they differ from `weights`.

    Examples
    --------
    >>> cut = mincut([9, 0, 0, -9], [[5, 2, 5, 0]])
    >>> cut.flow, cut.source_side.tolist()
    (2, [True, True, False, False])
    """
    return _Grid(terminal, weights, reverse, copy=False).solve()


def lattice_engine(shape: tuple[int, ...], offsets: list[Offset], units: Units) -> Engine:
    """With no capacities yet."""
    steps = tuple(sign * flat_step(shape, offset) for offset in offsets for sign in (1, -1))
    reach, count = max(steps), math.prod(shape)
    excess = np.zeros(count + 2 * reach, units.node_type)
    net = Lattice(np.zeros(len(excess) * len(steps), units.edge_type), np.array(steps), steps)
    return Engine(net, excess, Extent(reach, reach + count, reach, len(steps)))


class _Grid(CutProblem):
    def __init__(
        self, terminal: ArrayLike, weights: Weights, reverse: Weights | None, copy: bool
    ) -> None:
        terminal = real_array("terminal", terminal)
        shape = terminal.shape
        if not 1 <= len(shape) <= 3 or not terminal.size:
            raise InputError(f"terminal has shape {shape}: give a 1D, 2D or 3D array of pixels")
        check_node_count(terminal.size)
        self._forward = _per_offset("weights", weights, shape, copy)
        self._backward = self._forward
        if reverse is not None:
            self._backward = _per_offset("reverse", reverse, shape, copy)
            if len(self._backward) != len(self._forward):
                raise InputError("reverse and weights differ in length: give one for each offset")
        self._offsets = neighbour_offsets(len(shape), 2 * len(self._forward))
        self._directions = live_offsets(shape, self._offsets)
        degree = 2 * len(self._directions)
        super().__init__(terminal.copy() if copy else terminal, degree, degree * terminal.size)

    def _edge_arrays(self) -> dict[str, NDArray[Any]]:
        sets = {"weights": self._forward}
        if self._backward is not self._forward:
            sets["reverse"] = self._backward
        return {
            f"{name}[{index}]": arrays[index][edge_ends(self._terminal.shape, offset)[0]]
            for name, arrays in sets.items()
            for index, offset in enumerate(self._offsets)
        }

    def _build(self, units: Units) -> Engine:
        self._require_memory(units, arc_bytes=0, node_bytes=1)
        report("Cutting: building the graph")
        shape, count = self._terminal.shape, self._terminal.size
        engine = lattice_engine(shape, [self._offsets[each] for each in self._directions], units)
        net, excess, reach = engine.net, engine.nodes.excess, engine.extent.reach
        assert isinstance(net, Lattice)
        axis = next((axis for axis, size in enumerate(shape) if size > 1), 0)
        row = count // shape[axis]

        def load(rows: tuple[int, int]) -> int:
            part = (slice(None),) * axis + (slice(*rows),)
            start = reach + rows[0] * row
            own = excess[start : reach + rows[1] * row]
            own[:] = units.of_terminals(self._terminal[part]).ravel()
            supply = positive_sum(own)
            forward = self._planes(self._forward, units, axis, rows)
            backward = (
                forward.copy()
                if self._backward is self._forward
                else self._planes(self._backward, units, axis, rows)
            )
            first_pass.load(net, start, own, forward, backward)
            return supply

        rows_at_a_time = max(_CHUNK // row, min(8, shape[axis] // 16), 1)
        self._supply = sum(parallel_map(load, spans(0, shape[axis], rows_at_a_time)))
        return engine

    def _planes(
        self, arrays: list[NDArray[Any]], units: Units, axis: int, rows: tuple[int, int]
    ) -> NDArray[Any]:
        """Some rows' capacities in units, as (direction, node), with 0 where an edge leaves."""
        shape = self._terminal.shape
        planes = np.zeros(
            (len(self._directions), *shape[:axis], rows[1] - rows[0], *shape[axis + 1 :]),
            units.edge_type,
        )
        for plane, index in zip(planes, self._directions, strict=True):
            source = list(edge_ends(shape, self._offsets[index])[0])
            target = source.copy()
            low, high = max(rows[0], source[axis].start), min(rows[1], source[axis].stop)
            source[axis], target[axis] = slice(low, high), slice(low - rows[0], high - rows[0])
            plane[tuple(target)] = units.of_edges(arrays[index][tuple(source)])
        return planes.reshape(len(planes), -1)


class Grid(_Grid):
    """A grid, given as to `mincut`, that can be edited and solved again.

    >>> grid = Grid([9, 0, 0, -9], [[5, 2, 5, 0]])
    >>> grid.solve().flow
    2
    >>> grid.set_weights(0, 1, 7)
    >>> grid.solve().flow
    5
    """

    def __init__(
        self, terminal: ArrayLike, weights: Weights, *, reverse: Weights | None = None
    ) -> None:
        super().__init__(terminal, weights, reverse, copy=True)

    def set_terminal(self, where: Any, values: ArrayLike) -> None:
        """As ``terminal[where] = values``, for any NumPy index."""
        nodes = self._nodes(where)
        self._edit_terminal(nodes.ravel(), broadcast("values", values, nodes.shape).ravel())

    def set_weights(
        self, direction: int, where: Any, values: ArrayLike, *, reverse: ArrayLike | None = None
    ) -> None:
        """As ``weights[direction][where] = values``, both ways unless `reverse` is given."""
        direction = int(indices("direction", direction, len(self._offsets)).item())
        shape, offset = self._terminal.shape, self._offsets[direction]
        nodes = self._nodes(where)
        inside = np.zeros(shape, bool)
        inside[edge_ends(shape, offset)[0]] = True
        real = inside.ravel()[nodes]
        forward = broadcast("values", values, nodes.shape)[real]
        backward = forward if reverse is None else broadcast("reverse", reverse, nodes.shape)[real]
        nodes = nodes[real]
        added = survey("values", forward) | survey("reverse", backward)

        with self._engine_at_risk():
            if reverse is not None and self._backward is self._forward:
                self._backward = [array.copy() for array in self._forward]
            self._forward[direction], before = assigned(self._forward[direction], nodes, forward)
            self._backward[direction], _ = assigned(self._backward[direction], nodes, backward)
            if (engine := self._note_edge_values(added)) and len(nodes):
                nodes, first = np.unique(nodes, return_index=True)
                tails = nodes + engine.extent.start
                heads = tails + flat_step(shape, offset)
                slot, width = 2 * self._directions.index(direction), engine.extent.degree
                self._edit_residuals(
                    engine,
                    (tails, heads),
                    (tails * width + slot, heads * width + slot + 1),
                    before[first],
                    (
                        self._forward[direction].ravel()[nodes],
                        self._backward[direction].ravel()[nodes],
                    ),
                )

    def _nodes(self, where: Any) -> Indices:
        shape = self._terminal.shape
        coordinates: tuple[NDArray[Any], ...] = np.indices(shape, sparse=True)
        try:
            axes = [np.broadcast_to(axis, shape)[where] for axis in coordinates]
        except IndexError as error:
            raise InputError(f"where does not index a grid of shape {shape}: {error}") from None
        return np.asarray(np.ravel_multi_index(axes, shape), np.int64)


def _per_offset(
    name: str, weights: Weights, shape: tuple[int, ...], copy: bool
) -> list[NDArray[Any]]:
    counts = sorted({connectivity // 2 for connectivity in connectivities(len(shape))})
    is_sequence = isinstance(weights, Sequence) or np.ndim(weights) > 0
    if not is_sequence or len(weights) not in counts:
        raise InputError(
            f"{name} must list {' or '.join(map(str, counts))} arrays for a {len(shape)}D grid: "
            "give one for each of neighbour_offsets()"
        )
    arrays = [broadcast(f"{name}[{index}]", each, shape) for index, each in enumerate(weights)]
    return [array.copy() for array in arrays] if copy else arrays
