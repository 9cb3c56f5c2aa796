"""Merges strongly tied nodes into the nodes of a smaller network.

After Vaněk, Mandel and Brezina (1996), but a tie is strong only if it is so for both its ends. No
group then straddles an edge of the image, however many decades the weights span.
"""

import numpy as np
from numpy.typing import NDArray

from delineo.ops.ordering import grouped
from delineo.runtime.jit import at, kernel, wide
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers.laplacian.networks import (
    Doubles,
    Floats,
    Integers,
    Lattice,
    Network,
    Sparse,
    arc,
    arcs,
)

_STRONG = np.float32(0.25)  # of a node's strongest tie
_FREE, _LEFT_OUT, _LINK = -1, -2, -3  # below 0, a group of _LINK - n means "that of node n"
_CHUNK = 1 << 16


def coarsen(net: Network) -> tuple[Integers, Sparse]:
    """Each node's group, and the network of the groups.

    A node that is mostly tied to ground needs no group. It gets the number after the last.
    """
    report("Building the multigrid")
    groups, count = _group(net)
    return groups, _contract(net, groups, count)


def _group(net: Network) -> tuple[Integers, int]:
    margin = max(net.steps) if isinstance(net, Lattice) else 0
    pieces = spans(margin, len(net.ground) - margin, _CHUNK)
    groups = np.full(len(net.ground), _LEFT_OUT, np.int32)
    strongest = np.zeros(len(groups), np.float32)
    parallel_map(lambda span: _survey(net, *span, strongest, groups), pieces)
    count = 0
    for span in pieces:
        count = _found(net, *span, strongest, groups, count)
    founded = groups.copy()
    parallel_map(lambda span: _link(net, *span, strongest, founded, groups), pieces)
    _follow_links(groups, count)
    return groups, count


def _contract(net: Network, groups: Integers, count: int) -> Sparse:
    members, bounds = grouped(groups, count + 1)
    ground, starts = np.empty(count, np.float32), np.zeros(count + 1, np.int32)

    def rows(span: tuple[int, int]) -> tuple[Integers, Floats]:
        own = members[bounds[span[0]] : bounds[span[1]]]
        if isinstance(net, Lattice):
            most = len(own) * len(net.steps)
        else:
            most = int((net.starts[own + 1] - net.starts[own]).sum())
        heads, sums = np.empty(most + 2, np.int32), np.empty(most + 2)
        slots = np.empty(count + 1, np.uint32)
        used = _rows(net, groups, members, bounds, *span, slots, heads, sums, ground, starts)
        return heads[:used].copy(), sums[:used].astype(np.float32)

    parts = parallel_map(rows, spans(0, count, _CHUNK // 8) or [(0, 0)])
    heads, weights = (np.concatenate(each) for each in zip(*parts, strict=True))
    return Sparse(weights, ground, np.cumsum(starts, dtype=np.int32), heads)


@kernel
def _survey(net: Network, start: int, stop: int, strongest: Floats, groups: Integers) -> None:
    for node in range(start, stop):
        total = most = np.float32(0)
        first, last = arcs(net, node)
        for index in range(first, last):
            weight = arc(net, node, index)[1]
            total, most = total + weight, max(most, weight)
        strongest[at(node)] = most
        groups[at(node)] = _FREE if total > net.ground[at(node)] else _LEFT_OUT


@kernel
def _found(
    net: Network, start: int, stop: int, strongest: Floats, groups: Integers, count: int
) -> int:
    """A node whose strong neighbours are all free founds a group with them."""
    for node in range(start, stop):
        if groups[at(node)] != _FREE:
            continue
        first, last = arcs(net, node)
        free = taken = 0
        for index in range(first, last):
            other, weight = arc(net, node, index)
            is_strong = weight >= _STRONG * max(strongest[at(node)], strongest[at(other)])
            free += is_strong & (groups[at(other)] == _FREE)
            taken += is_strong & (groups[at(other)] >= 0)
        if taken or not free:
            continue
        for index in range(first, last):
            other, weight = arc(net, node, index)
            is_strong = weight >= _STRONG * max(strongest[at(node)], strongest[at(other)])
            groups[at(other)] += (count - _FREE) * (is_strong & (groups[at(other)] == _FREE))
        groups[at(node)] = count
        count += 1
    return count


@kernel
def _link(
    net: Network, start: int, stop: int, strongest: Floats, founded: Integers, groups: Integers
) -> None:
    """The others follow their strongest tie, favouring founders. Links cannot go round: one that
    leads to no founder leads to a node with stronger ties.
    """
    for node in range(start, stop):
        if founded[at(node)] != _FREE:
            continue
        best, choice = np.float32(0), node
        first, last = arcs(net, node)
        for index in range(first, last):
            other, weight = arc(net, node, index)
            appeal = weight if founded[at(other)] >= 0 else weight * _STRONG
            is_better = (appeal > best) | ((appeal == best) & (founded[at(other)] >= 0))
            best, choice = appeal if is_better else best, other if is_better else choice
        groups[at(node)] = _LINK - choice


@kernel
def _follow_links(groups: Integers, count: int) -> None:
    for node in range(len(groups)):
        group = wide(groups[node])
        while group <= _LINK:
            group = wide(groups[at(_LINK - group)])
        groups[node] = count if group == _LEFT_OUT else group


@kernel
def _rows(
    net: Network,
    groups: Integers,
    members: Integers,
    bounds: Integers,
    start: int,
    stop: int,
    slots: NDArray[np.uint32],
    heads: Integers,
    sums: Doubles,
    ground: Floats,
    lengths: Integers,
) -> int:
    """Add up the ties between groups. `slots` may hold anything: each is checked before use."""
    used, spare = 0, len(heads) - 1
    for group in range(start, stop):
        row, grounding = used, 0.0
        for member in range(bounds[group], bounds[group + 1]):
            node = wide(members[at(member)])
            grounding += net.ground[at(node)]
            first, last = arcs(net, node)
            for index in range(first, last):
                other, weight = arc(net, node, index)
                head = wide(groups[at(other)])
                grounding += weight * (head == len(ground))
                counts = (head != group) & (head != len(ground)) & (weight > 0)
                slot = min(wide(slots[at(head)]), used)
                is_listed = (row <= slot) & (slot < used) & (heads[at(slot)] == head)
                heads[at(used)], sums[at(used)] = head, 0
                slot = slot if is_listed else used
                slots[at(head)] = slot
                sums[at(slot if counts else spare)] += weight
                used += wide(counts & (not is_listed))
        ground[group], lengths[group + 1] = grounding, used - row
    return used
