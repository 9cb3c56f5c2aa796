"""Labels that minimise their own costs plus the weights of the edges between unlike ones.

Two labels take one cut, and the minimum is exact. More take expansion moves (Boykov, Veksler and
Zabih, 2001) until none helps, which ends within twice the minimum. All costs are integers.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.neighbourhood import edge_ends, neighbour_offsets
from delineo.runtime.reporting import report
from delineo.solvers.maxflow.graph import Graph
from delineo.solvers.maxflow.grid import mincut

Integers = NDArray[np.signedinteger[Any]]
Labels = NDArray[np.unsignedinteger[Any]]
_Cut = Callable[[Integers, list[Integers]], NDArray[np.bool_]]


def potts_on_grid(unary: Integers, weights: Sequence[Integers]) -> tuple[Labels, int]:
    """`unary` is (label, ...), and `weights` as for `mincut`. Returns the labels and energy."""
    shape = unary.shape[1:]
    ends = [edge_ends(shape, step) for step in neighbour_offsets(len(shape), 2 * len(weights))]

    def cut(terminal: Integers, capacities: list[Integers]) -> NDArray[np.bool_]:
        whole = [np.zeros(shape, each.dtype) for each in capacities]
        for out, (here, _), each in zip(whole, ends, capacities, strict=True):
            out[here] = each
        return mincut(terminal, whole).source_side

    inner = [each[here] for each, (here, _) in zip(weights, ends, strict=True)]
    labels = _expand(unary, ends, inner, cut)
    return labels, _energy(unary, ends, inner, labels)


def potts_on_graph(unary: Integers, tails: Integers, heads: Integers, weights: Integers) -> Labels:
    """`unary` is (label, node)."""

    def cut(terminal: Integers, capacities: list[Integers]) -> NDArray[np.bool_]:
        return Graph(terminal, tails, heads, *capacities * 2).solve().source_side

    return _expand(unary, [(tails, heads)], [weights], cut)


def _expand(unary: Integers, ends: Sequence[Any], weights: list[Integers], cut: _Cut) -> Labels:
    dtype = np.min_scalar_type(len(unary))
    if len(unary) == 2:
        return cut(unary[0] - unary[1], weights).astype(dtype)
    labels = unary.argmin(axis=0).astype(dtype)
    own = unary.min(axis=0)
    label, in_vain = 0, 0
    while in_vain < len(unary):
        report(f"Expanding label {label + 1} of {len(unary)}")
        # Doubled, since an edge between two other labels is half an edge and half unary.
        terminal, capacities = 2 * (own - unary[label]), []
        for (here, there), weight in zip(ends, weights, strict=True):
            first, second = labels[here], labels[there]
            is_open = (first != label) & (second != label)
            capacity = weight * (is_open * np.int8(1) + (is_open & (first == second)))
            owed = weight * ((first != second) * np.int8(2) - (is_open & (first != second)))
            _add(terminal, here, owed * (first != label))
            _add(terminal, there, owed * (second != label))
            capacities.append(capacity)
        moved = cut(terminal, capacities)  # the fewest nodes, so none unless the energy falls
        np.copyto(labels, label, where=moved)
        np.copyto(own, unary[label], where=moved)
        label, in_vain = (label + 1) % len(unary), 1 if moved.any() else in_vain + 1
    return labels


def _add(total: Integers, where: Any, amounts: Integers) -> None:
    if isinstance(where, tuple):
        total[where] += amounts
    else:
        np.add.at(total, where, amounts)


def _energy(unary: Integers, ends: Sequence[Any], weights: list[Integers], labels: Labels) -> int:
    total = sum(
        int(costs[labels == label].sum(dtype=np.int64)) for label, costs in enumerate(unary)
    )
    for (here, there), weight in zip(ends, weights, strict=True):
        total += int(weight[labels[here] != labels[there]].sum(dtype=np.int64))
    return total
