"""A pairwise MRF in whole units, in the narrowest types that its expansion moves fit."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.core.checks import require_memory
from delineo.core.neighbourhood import edge_ends, live_offsets
from delineo.energies.costs import largest
from delineo.energies.edges import GridEdges
from delineo.energies.mrf import MRF
from delineo.runtime.jit import at, kernel
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers.discrete.model import least_of, no_finite_labelling
from delineo.solvers.maxflow.network import Integers
from delineo.solvers.maxflow.units import Units, survey

_FEWEST_UNITS = 1 << 11  # in a typical cost that has to be rounded
_SAMPLES = 4099
_CHUNK = 1 << 14


class Whole(NamedTuple):
    """Costs are rounded down, so a bound on this energy holds for the true one."""

    costs: Integers  # (label, node), the least of each node's being 0
    weights: Integers  # (way, edge): the ways are a grid's offsets, and its edges their tails
    tables: Integers  # with 0 on the diagonals
    units: Units
    offset: float  # the true energy is this, and these costs times the unit


def in_whole_units(mrf: MRF, degree: int) -> Whole | None:
    """None if the costs are too far apart for 64 bits, as infinite ones on edges are."""
    if not len(mrf.edges) or mrf.tables.max() == math.inf:
        return None
    unary, tables = _with_hollow_tables(mrf)
    if (choice := _choose_units(unary, tables, mrf.edges.weights, degree)) is None:
        return None
    units, weight_bits, table_bits = choice
    require_memory(f"expanding {mrf.size:,} nodes", unary.size * 4 + mrf.size * (32 + 12 * degree))
    weights = _by_way(mrf, weight_bits, units)
    tables = _floor(tables, table_bits).astype(units.edge_type)
    # A label that costs more than all of a node's edges can save is never kept.
    ceiling = 2 * degree * int(largest(weights)) * int(tables.max() - tables.min()) + 1
    costs = np.empty(unary.shape[::-1], np.int16 if ceiling < 2**15 else units.node_type)
    scale = math.ldexp(1, -units.exponent)

    def fill(span: tuple[int, int]) -> float:
        return _transpose(unary, *span, scale, ceiling, costs)

    offset = math.fsum(parallel_map(fill, spans(0, mrf.size, _CHUNK)))
    if offset == math.inf:
        raise no_finite_labelling()
    return Whole(costs, weights, tables, units, offset)


def _with_hollow_tables(mrf: MRF) -> tuple[NDArray[Any], NDArray[Any]]:
    """Move the cost of an edge whose labels agree to its tail."""
    unary, diagonals = mrf.unary.reshape(mrf.size, -1), np.diagonal(mrf.tables, 0, 1, 2)
    if not diagonals.any():
        return unary, mrf.tables
    edges, unary = mrf.edges.listed(), unary.astype(np.float64)
    for label in range(mrf.label_count):
        owed = edges.weights[0] * diagonals[:, label].astype(np.float64)
        unary[:, label] += np.bincount(edges.tails, owed, mrf.size)
    unary.flags.writeable = False  # as the kernel is compiled for
    return unary, mrf.tables - diagonals[:, :, np.newaxis].astype(np.float64)


def _choose_units(
    unary: NDArray[Any], tables: NDArray[Any], weights: tuple[NDArray[Any], ...], degree: int
) -> tuple[Units, int, int] | None:
    """The units, and the powers of 2 by which to multiply the weights and the tables."""
    table, weight = survey("pairwise", tables, signed=True), survey("weights", np.zeros(0))
    for each in weights:
        weight |= survey("weights", each, signed=True)
    top = max(table.largest, 1e-300) * max(weight.largest, 1e-300)
    is_whole = table.whole and weight.whole and survey("unary", unary, signed=True).whole
    is_plain = tables.min() >= 0 and min(each.min() for each in weights) >= 0
    is_small = max(top, table.largest, weight.largest) < (2**14 if is_plain else 2**12)
    if is_whole and is_small and top * degree < 2**26:
        return Units(0, 0, np.int16, np.int32), 0, 0
    for dtype in (np.int32, np.int64):
        bits = np.iinfo(dtype).bits - 5 - degree.bit_length()
        table_size, weight_size = (math.frexp(each.largest)[1] for each in (table, weight))
        if (spare := bits - table_size - weight_size) >= 0 and is_whole:
            return Units(0, 0, dtype, dtype), 0, 0
        # Whole numbers need no fraction bits.
        if table.whole and table_size <= bits // 2:
            table_bits = 0
        elif weight.whole and weight_size <= bits // 2:
            table_bits = spare
        else:
            table_bits = bits // 2 - table_size
        rows = unary[:: 1 + len(unary) // _SAMPLES].astype(np.float64)
        with np.errstate(invalid="ignore"):
            gaps = rows - rows.min(axis=1, keepdims=True)
        if (
            abs(spare) < 1000
            and _is_fine([gaps], spare)
            and _is_fine([tables], table_bits)
            and _is_fine(weights, spare - table_bits)
        ):
            return Units(-spare, 0, dtype, dtype), spare - table_bits, table_bits
    return None


def _is_fine(arrays: Any, bits: int) -> bool:
    """Whether rounding to that many fraction bits leaves the small values much as they are."""
    picked = np.concatenate([each.ravel()[:: 1 + each.size // _SAMPLES] for each in arrays])
    with np.errstate(over="ignore"):
        scaled = np.abs(np.ldexp(picked[np.isfinite(picked) & (picked != 0)], bits, dtype=float))
    return bool((scaled == np.floor(scaled)).all() or np.quantile(scaled, 0.1) >= _FEWEST_UNITS)


def _floor(values: NDArray[Any], bits: int) -> NDArray[Any]:
    return np.floor(np.ldexp(values, bits, dtype=np.float64)) if bits else values


def _by_way(mrf: MRF, bits: int, units: Units) -> Integers:
    edges = mrf.edges
    if not isinstance(edges, GridEdges):
        return _floor(edges.weights[0], bits).astype(units.edge_type)[np.newaxis]
    ways = live_offsets(mrf.shape, edges.offsets)
    planes = np.zeros((len(ways), *mrf.shape), units.edge_type)
    for plane, way in zip(planes, ways, strict=True):
        here = edge_ends(mrf.shape, edges.offsets[way])[0]
        plane[here] = np.broadcast_to(_floor(edges.weights[way], bits), mrf.shape)[here]
    return planes.reshape(len(ways), -1)


@kernel
def _transpose(
    unary: NDArray[Any], start: int, stop: int, scale: float, ceiling: int, costs: Integers,
) -> float:  # fmt: skip
    """Returns the sum of the nodes' least costs."""
    offset, top = 0.0, float(ceiling)
    for node in range(start, stop):
        row = unary[at(node)]
        least = least_of(row)
        offset += least
        if least < math.inf:
            for label in range(len(row)):
                costs[label, at(node)] = min((float(row[label]) - float(least)) * scale, top)
    return offset
