"""Markov random fields: energies over discrete labels."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import counting, indices, one_of, positive, real_array, require_memory
from delineo.core.errors import InputError
from delineo.energies import cliques as higher
from delineo.energies.cliques import Cliques, Labels
from delineo.energies.costs import checked, largest, require_exact, total
from delineo.energies.edges import Block, EdgeList, Edges, GridEdges
from delineo.io import uai
from delineo.io.files import PathLike
from delineo.runtime.threads import parallel_map

Nodes = ArrayLike | Sequence[ArrayLike]

MOST_LABELS = 2**16 - 1
MOST_NODES = 2**29
_LARGEST_WRITTEN = 1 << 28  # entries in a UAI file


class MRF:
    """An energy: the sum of each node's cost for its label, of edges' costs and of cliques' costs.

    Costs are integers or floats, and `inf` forbids. Labels count from 0.

    Parameters
    ----------
    unary
        Of shape (*shape, L): a 1D, 2D or 3D grid of nodes, or any shape if `edges` is given.
    pairwise
        An edge from a node with label a to one with b costs its weight times ``pairwise[a, b]``.
        An (L, L) table; "potts", "linear" or "quadratic" for a != b, abs(a - b) and (a - b)²; or
        with `edges` a table for each. None leaves the nodes unconnected.
    weights
        One number. Or with `edges` one for each; or on a grid a list with an entry for each of
        `neighbour_offsets`, as for `mincut`.
    edges
        Of shape (m, 2): pairs of nodes, numbered in row-major order. By default the grid's.
    truncation
        No entry of `pairwise` counts as more than this.
    connectivity
        Of the grid: 4 or 8 in 2D, 6 or 26 in 3D. By default as `weights` has it, or the smaller.

    Examples
    --------
    >>> mrf = MRF([[0, 9, 9], [9, 9, 9], [9, 9, 0]], "quadratic")
    >>> mrf.energy([0, 1, 2]), mrf.energy([0, 0, 2])
    (11, 13)
    """

    def __init__(
        self,
        unary: ArrayLike,
        pairwise: ArrayLike | Literal["potts", "linear", "quadratic"] | None = None,
        *,
        weights: ArrayLike | Sequence[ArrayLike] | None = None,
        edges: ArrayLike | None = None,
        truncation: float | None = None,
        connectivity: int | None = None,
    ) -> None:
        given = real_array("unary", unary)
        if given.ndim < 2 or not given.size:
            raise InputError(f"unary has shape {given.shape}: give (*shape, L), labels last")
        self.shape, self.label_count = given.shape[:-1], given.shape[-1]
        self.size = math.prod(self.shape)
        _require_within_limits(self.size, self.label_count)
        self.unary = checked("unary", given)
        self.edges = self._edges(pairwise, weights, edges, connectivity)
        self.tables = self._tables(pairwise, truncation)  # one for all edges, or one for each
        #: A file's nodes may have fewer labels than the rest; the others then cost infinity.
        self.label_counts: NDArray[np.int32] | None = None
        self._groups: list[Cliques] = []
        self._cliques: Cliques | None = None
        arrays = self.unary, self.tables, *self.edges.weights
        self.is_integer = all(each.dtype.kind != "f" for each in arrays)
        if self.is_integer:
            heaviest = max(largest(each) for each in self.edges.weights)
            require_exact("weights times pairwise", heaviest * largest(self.tables))
        if self.tables.max(initial=0) == math.inf and self.least_weight < 0:
            raise InputError("weights is negative where pairwise is infinite: flip the sign")

    def __repr__(self) -> str:
        return (
            f"<MRF: shape {self.shape}, {self.label_count} labels, {len(self.edges):,} edges, "
            f"{len(self.cliques.kinds):,} cliques>"
        )

    def add_cliques(self, nodes: Nodes, costs: ArrayLike, *, weights: ArrayLike = 1) -> None:
        """Add a table of costs on each row of `nodes`: one of shape (L,) * order, or one each."""
        members = higher.members(nodes, self.size)
        if self.label_counts is not None:
            raise InputError("the nodes differ in their number of labels: use add_patterns")
        counts = (self.label_count,) * higher.order(members)
        self._add(higher.tables(members, costs, weights, counts), costs, weights)

    def add_pn_potts(
        self, nodes: Nodes, cost: ArrayLike, *, agreed: ArrayLike = 0, truncation: ArrayLike = 1
    ) -> None:
        """Make each row of `nodes`, of any length, pay `cost` unless all have the same label.

        Then it pays `agreed`: one number, one for each label, or a row for each clique. With a
        `truncation` of up to half its size, a clique is robust (Kohli, Ladický and Torr, 2009): the
        cost rises evenly with each dissenting node, until there are that many.
        """
        members = higher.members(nodes, self.size)
        group = higher.pn_potts(members, cost, agreed, truncation, self.label_count)
        self._add(group, cost, agreed, 1 if np.all(np.equal(truncation, 1)) else 1.0)

    def add_patterns(
        self, nodes: Nodes, patterns: ArrayLike, costs: ArrayLike, otherwise: float, *,
        weights: ArrayLike = 1,
    ) -> None:  # fmt: skip
        """Make each row of `nodes` pay the cost of the pattern of labels that it matches.

        If it matches none it pays `otherwise`, which is no less than any of `costs`.
        """
        members = higher.members(nodes, self.size)
        group = higher.patterns(members, patterns, costs, otherwise, weights, self.label_count)
        self._add(group, costs, otherwise, weights)

    def add_derivatives(self, order: int, truncation: float, *, weight: float = 1) -> None:
        """Penalise the size of the labels' difference of that `order` along each axis.

        Each run of `order` + 1 nodes costs `weight` times that size, or `truncation` if it is less.
        """
        order, _ = counting("order", order), positive("truncation", truncation)
        if order >= max(self.shape):
            raise InputError(f"order is {order}: give less than the grid's {max(self.shape)} nodes")
        rows, sizes = higher.derivative_patterns(order, truncation, self.label_count)
        nodes = np.arange(self.size).reshape(self.shape)
        runs = [
            sliding_window_view(nodes, order + 1, axis).reshape(-1, order + 1)
            for axis, size in enumerate(self.shape)
            if size > order
        ]
        self.add_patterns(np.concatenate(runs), rows, sizes.astype(int), truncation, weights=weight)

    @property
    def cliques(self) -> Cliques:
        if self._cliques is None:
            self._cliques = higher.joined(self._groups)
        return self._cliques

    @property
    def counts(self) -> NDArray[np.int32]:
        """Each node's number of labels."""
        given = self.label_counts
        return np.full(self.size, self.label_count, np.int32) if given is None else given

    @property
    def least_weight(self) -> float:
        """Of the edges, and 0 if none is negative."""
        return min(each.min(initial=0).item() for each in self.edges.weights)

    def energy(self, labels: ArrayLike) -> float:
        """The energy of a label for each node: an exact integer if all costs are integers."""
        flat = self.flat_labels("labels", labels)
        own = np.take_along_axis(self.unary.reshape(self.size, -1), flat[:, np.newaxis], 1)
        nodes = flat.reshape(self.shape) if isinstance(self.edges, GridEdges) else flat
        parts = [total(own), *parallel_map(lambda at: self._cost(nodes, at), self.edges.blocks())]
        if self._groups:
            costs = np.empty(len(self.cliques.kinds))
            higher.clique_costs(self.cliques, self.counts, flat, costs)
            parts.append(total(costs.astype(np.int64) if self.is_integer else costs))
        if not self.is_integer:
            return math.fsum(parts)
        if abs(sum(parts)) >= 2**63:
            raise InputError("the energy is beyond 64-bit integers: scale the costs down")
        return sum(parts)

    def flat_labels(self, name: str, labels: ArrayLike) -> Labels:
        """A checked copy, with one entry for each node."""
        array = real_array(name, labels)
        if array.shape not in (self.shape, (self.size,)):
            raise InputError(f"{name} has shape {array.shape}: give {self.shape}, as the nodes")
        if (
            array.dtype.kind in "bf"
            and (array == np.rint(array.clip(-1, 2**31, dtype=float))).all()
        ):
            array = array.astype(np.int64)
        return indices(name, array, self.label_count, np.uint16)

    @classmethod
    def read_uai(cls, path: PathLike) -> Self:
        """Read a model in the UAI format. A cost is minus the natural log of an entry."""
        counts, factors = uai.read(path)
        most = int(counts.max())
        _require_within_limits(len(counts), most)
        require_memory(f"{path}", 24 * len(counts) * most)
        unary = np.where(np.arange(most) < counts[:, np.newaxis], 0.0, np.inf)
        by_shape = defaultdict(list)
        for nodes, costs in factors:
            if len(nodes) > 1:
                by_shape[costs.shape].append((nodes, costs))
            else:  # a factor on no node is a constant
                node = nodes[0] if len(nodes) else 0
                unary[node, : counts[node]] += costs
        pairs = [pair for shape, group in by_shape.items() if len(shape) == 2 for pair in group]
        # Edges' tables are all of one size. If that is wasteful, they are cliques like the rest.
        if len(pairs) * most**2 > max(4 * sum(costs.size for _, costs in pairs), 1 << 24):
            pairs = []
        tables = np.zeros((len(pairs), most, most))
        for table, (_, costs) in zip(tables, pairs, strict=True):
            table[: len(costs), : costs.shape[1]] = costs
        mrf = cls(unary, tables, edges=np.reshape([ends for ends, _ in pairs], (-1, 2)))
        mrf.label_counts = counts if counts.min() < most else None
        for shape, group in by_shape.items():
            if len(shape) > 2 or not pairs:
                scopes, stack = map(np.array, zip(*group, strict=True))
                mrf._add(higher.tables(higher.members(scopes, mrf.size), stack, 1, shape))
        return mrf

    def write_uai(self, path: PathLike) -> None:
        """Write the model in the UAI format, which has a full table for every edge and clique."""
        cliques, counts = self.cliques, self.counts
        logs = np.cumsum(np.append(0, np.log(counts[cliques.nodes])))[cliques.first]
        entries = np.exp(np.minimum(np.diff(logs), 99)).sum()
        entries += (len(self.edges) * self.label_count + self.size) * self.label_count
        if entries > _LARGEST_WRITTEN:
            raise InputError(
                f"as UAI tables the model has {entries:.3g} entries and the limit is "
                f"{_LARGEST_WRITTEN:,}: write a smaller part"
            )
        uai.write(path, counts, list(self.factors()))

    def factors(self) -> Iterator[uai.Factor]:
        """Every term, as its nodes and a full table of its costs."""
        counts, edges, cliques = self.counts, self.edges.listed(), self.cliques
        for node, costs in enumerate(self.unary.reshape(self.size, -1)):
            yield (node,), costs[: counts[node]].astype(np.float64)
        ends = zip(edges.tails.tolist(), edges.heads.tolist(), strict=True)
        for edge, (tail, head) in enumerate(ends):
            if weight := float(edges.weights[0][edge]):
                table = self.tables[edge % len(self.tables), : counts[tail], : counts[head]]
                yield (tail, head), weight * table.astype(np.float64)
        for clique, table in enumerate(
            higher.full_tables(cliques, counts, range(len(cliques.kinds)))
        ):
            yield tuple(cliques.nodes[higher.seats_of(cliques, clique)].tolist()), table

    def _edges(
        self, pairwise: Any, weights: Any, edges: ArrayLike | None, connectivity: int | None
    ) -> Edges:
        if pairwise is None:
            if any(each is not None for each in (weights, edges, connectivity)):
                raise InputError('pairwise is missing: give a table, or a name such as "potts"')
            edges = []
        weights = np.int16(1) if weights is None else weights
        if edges is None:
            return GridEdges.of(self.shape, weights, connectivity)
        if connectivity is not None:
            raise InputError("connectivity is for a grid: leave it out, or edges")
        return EdgeList.of(edges, weights, self.size)

    def _tables(self, pairwise: Any, truncation: float | None) -> NDArray[Any]:
        square = (self.label_count,) * 2
        if pairwise is None:
            return np.zeros((0, *square), np.int16)
        require_memory(f"a table for {self.label_count:,} labels", 32 * math.prod(square))
        if isinstance(pairwise, str):
            power = ("potts", "linear", "quadratic")
            gaps = np.abs(np.subtract.outer(*(np.arange(size) for size in square)))
            pairwise = np.sign(gaps) * gaps ** power.index(one_of("pairwise", pairwise, power))
        tables = checked("pairwise", pairwise)
        is_listed = isinstance(self.edges, EdgeList)
        if tables.shape != square and not (
            is_listed and tables.shape == (len(self.edges), *square)
        ):
            raise InputError(
                f"pairwise has shape {tables.shape} and unary {self.label_count} labels: "
                f"give {square}, or with edges one such table for each"
            )
        if truncation is not None and truncation != math.inf:
            positive("truncation", truncation)
            tables = checked("pairwise", np.minimum(tables, np.array([truncation])))
        return tables.reshape(-1, *square)

    def _add(self, group: Cliques, *given: ArrayLike) -> None:
        self.is_integer &= all(np.asarray(each).dtype.kind != "f" for each in given)
        if self.is_integer:
            require_exact("weights times costs", largest(group.weights) * largest(group.values))
        self._groups.append(group)
        self._cliques = None

    def _cost(self, labels: Labels, block: Block) -> float:
        tails, heads, weights, numbers = block
        entries = labels[tails] * np.intp(self.label_count) + labels[heads]
        if len(self.tables) > 1:
            entries += np.arange(numbers.start, numbers.stop) * self.label_count**2
        costs = self.tables.ravel().take(entries)
        dtype = np.int64 if self.is_integer else np.float64
        products = np.zeros(costs.shape, dtype)
        return total(
            np.multiply(costs, weights, products, where=weights != 0, dtype=dtype, casting="unsafe")
        )


def _require_within_limits(nodes: int, labels: int) -> None:
    if labels > MOST_LABELS or nodes > MOST_NODES:
        raise InputError(
            f"the model has {nodes:,} nodes and {labels:,} labels, and the limits are "
            f"{MOST_NODES:,} and {MOST_LABELS:,}: are the labels on the last axis?"
        )
