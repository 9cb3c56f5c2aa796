"""Push-relabel (after Goldberg and Tarjan, 1988), which moves flow in bulk over long paths.

A node's label estimates its distance to a deficit. The trees always have the last word, so a
wrong label costs time and never the result; that lets threads share one search without locks.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import at, kernel, pointwise, prefetch, specialised, wide
from delineo.solvers.maxflow.network import Integers, Lattice, Network, Nodes, arc, push, slots

#: Labels from here up mean that no deficit is known to be in reach.
UNREACHED = 1 << 30
_LOOKAHEAD = 6
_HOPS = 32
_RUN = 64  # nodes that one vectorised test can often pass over


@kernel
def imbalance(net: Network, nodes: Nodes, start: int, stop: int) -> float:
    """Excess less deficit, counting only what could leave each node."""
    total = 0.0
    for node in range(start, stop):
        excess = nodes.excess[at(node)]
        if excess == 0:
            continue
        side = 1 if excess > 0 else -1
        room, useful = 0, 0
        first, end = slots(net, node)
        for slot in range(first, end):
            other, _, out, in_ = arc(net, node, slot)
            residual = net.residual[out if side > 0 else in_]
            room += residual
            useful += residual * (nodes.excess[at(other)] * side <= 0)
        # A hard seed gives its fellow seeds nothing.
        total += side * useful if excess * side > room else excess
    return total


@kernel
def mirror(net: Network, nodes: Nodes, start: int, stop: int) -> None:
    """Reverse every arc and swap source and sink. Doing it twice restores the network."""
    residual = net.residual
    for node in range(start, stop):
        nodes.excess[at(node)] = -nodes.excess[at(node)]
        first, end = slots(net, node)
        for slot in range(first, end):
            _, _, out, in_ = arc(net, node, slot)
            if _owns(net, slot, out, in_):
                residual[out], residual[in_] = residual[in_], residual[out]


@kernel
def reset_labels(net: Network, nodes: Nodes, start: int, stop: int) -> int:
    """Label deficits 0 and list them in `queue` from `start`. Returns how many there are."""
    back = start
    for first in range(start, stop, _RUN):
        end = min(first + _RUN, stop)
        label, excess = nodes.label[first:end], nodes.excess[first:end]
        _mark_unreached(net, label, first)
        if _least(excess) < 0:
            for node in range(len(label)):
                label[node] *= excess[node] >= 0
                nodes.queue[at(back)] = first + node
                back += excess[node] < 0
    return back - start


@kernel
def spread_labels(
    net: Network, label: NDArray[np.int32], front: NDArray[np.int32], levels: int,
    found: NDArray[np.int32],
) -> tuple[int, int]:  # fmt: skip
    """Search breadth first from `front` for `levels` levels, or until `found` might overflow.

    Returns the part of `found` that is the new front.
    """
    for entry in range(len(front)):
        found[at(entry)] = front[at(entry)]
    done, back = 0, len(front)
    for _ in range(levels):
        level_end = back
        for entry in range(done, level_end):
            _prefetch_search(net, found, entry, back)
            node = wide(found[at(entry)])
            first, end = slots(net, node)
            if back + end - first > len(found):
                return entry, back
            farther = label[at(node)] + 1
            for slot in range(first, end):
                other, twin, _, in_ = arc(net, node, slot)
                if _is_new_and_open(net, label[at(other)], twin, in_):
                    label[at(other)] = farther
                    found[at(back)] = other
                    back += 1
        done = level_end
        if done == back:
            break
    return done, back


@kernel
def list_active(nodes: Nodes, start: int, stop: int) -> int:
    """List in `queue`, from `start`, the nodes whose excess may reach a deficit; count them."""
    back = start
    for first in range(start, stop, _RUN):
        end = min(first + _RUN, stop)
        label, excess = nodes.label[first:end], nodes.excess[first:end]
        found = False
        for node in range(len(label)):
            found |= (excess[node] > 0) & (label[node] < UNREACHED)
        for node in range(len(label) if found else 0):
            nodes.queue[at(back)] = first + node
            back += (excess[node] > 0) & (label[node] < UNREACHED)
    return back - start


@kernel
def discharge(net: Network, nodes: Nodes, start: int, stop: int, waiting: int, budget: int) -> None:
    """Push excess downhill, first in first out, for about `budget` steps.

    Begins with the `waiting` nodes listed in `queue` from `start`. Excess that leaves the nodes
    from `start` to `stop` stays where it lands.
    """
    label, queue = nodes.label, nodes.queue
    front, back = start, start + waiting
    while waiting and budget > 0:
        if waiting > _LOOKAHEAD and front + _LOOKAHEAD < stop:
            _prefetch_around(net, nodes, wide(queue[at(front + _LOOKAHEAD)]))
        node = wide(queue[at(front)])
        front = start if front + 1 == stop else front + 1
        waiting -= 1
        excess, own = wide(nodes.excess[at(node)]), wide(label[at(node)])
        hops = _HOPS
        while excess and own < UNREACHED:
            budget -= 1
            first, end = slots(net, node)
            for slot in range(first, end):
                other, _, out, in_ = arc(net, node, slot)
                height = label[at(other)]
                if height >= own or net.residual[out] == 0:
                    continue
                amount = min(excess, net.residual[out])
                push(net, out, in_, amount)
                before = nodes.excess[at(other)]
                inside = at(other - start) < at(stop - start)
                if (amount == excess) & (before == 0) & (hops > 0) & inside:
                    # Travel with the excess: the branches repeat and the queue is spared.
                    nodes.excess[at(node)], label[at(node)] = 0, own
                    node, own = other, height
                    hops -= 1
                    break
                nodes.excess[at(other)] = before + amount
                woken = (before <= 0) & (before + amount > 0) & inside
                back = start if back == stop else back
                queue[at(back)] = other
                back += woken
                waiting += woken
                excess -= amount
                if excess == 0:
                    break
            else:
                own = _lowest_neighbour(net, nodes, node) + 1
        nodes.excess[at(node)], label[at(node)] = excess, own


@pointwise
def _least(values: Integers) -> int:
    least = values[0]
    for index in range(len(values)):
        least = min(least, values[index])
    return wide(least)


@pointwise
def _lowest_neighbour(net: Network, nodes: Nodes, node: int) -> int:
    lowest = UNREACHED
    first, end = slots(net, node)
    for slot in range(first, end):
        other, _, out, _ = arc(net, node, slot)
        lowest = min(lowest, nodes.label[at(other)] | (net.residual[out] == 0) * UNREACHED)
    return lowest


def _lattice_owns(net: Lattice, slot: int, out: np.uint64, in_: np.uint64) -> bool:
    return slot % 2 == 0


@specialised(Lattice, _lattice_owns)
def _owns(net: Any, slot: int, out: np.uint64, in_: np.uint64) -> bool:
    """True for exactly one arc of each pair of twins."""
    return bool(out < in_)


# On a grid an unreached label has a bit for each open arc, so the search reads only labels.
def _lattice_mark_unreached(net: Lattice, label: NDArray[np.int32], first: int) -> None:
    width = len(net.steps)
    residual = net.residual[first * width : (first + len(label)) * width]
    if _least(residual) > 0:
        for node in range(len(label)):
            label[node] = UNREACHED | (1 << width) - 1
        return
    for node in range(len(label)):
        bits = UNREACHED
        for slot in range(width):
            bits |= (residual[at(node * width + slot)] > 0) << slot
        label[node] = bits


@specialised(Lattice, _lattice_mark_unreached)
def _mark_unreached(net: Any, label: NDArray[np.int32], first: int) -> None:
    for node in range(len(label)):
        label[node] = UNREACHED


def _lattice_is_new_and_open(net: Lattice, label: int, slot: int, residual: np.uint64) -> bool:
    wanted = UNREACHED | 1 << slot
    return label & wanted == wanted


@specialised(Lattice, _lattice_is_new_and_open)
def _is_new_and_open(net: Any, label: int, slot: int, residual: np.uint64) -> bool:
    return label >= UNREACHED and net.residual[residual] > 0


def _lattice_prefetch_around(net: Lattice, nodes: Nodes, node: int) -> None:
    if len(net.steps) < 6:  # a plain image mostly stays in the cache
        return
    for slot in range(4):
        other = node + net.offsets[slot]
        prefetch(nodes.label, other)
        prefetch(nodes.excess, other)
        prefetch(net.residual, other * len(net.steps))
    prefetch(nodes.label, node)
    prefetch(nodes.excess, node)
    prefetch(net.residual, node * len(net.steps))


@specialised(Lattice, _lattice_prefetch_around)
def _prefetch_around(net: Any, nodes: Nodes, node: int) -> None:
    first = wide(net.first[at(node)])
    prefetch(net.residual, first)
    prefetch(net.heads, first)
    prefetch(net.twins, first)
    prefetch(nodes.label, node)
    prefetch(nodes.excess, node)


def _lattice_prefetch_search(net: Lattice, found: NDArray[np.int32], entry: int, back: int) -> None:
    pass


@specialised(Lattice, _lattice_prefetch_search)
def _prefetch_search(net: Any, found: NDArray[np.int32], entry: int, back: int) -> None:
    """Each stage loads what the next needs in order to know its own addresses."""
    if entry + 3 * _LOOKAHEAD < back:
        prefetch(net.first, wide(found[at(entry + 3 * _LOOKAHEAD)]))
        slot = wide(net.first[at(found[at(entry + 2 * _LOOKAHEAD)])])
        prefetch(net.heads, slot)
        prefetch(net.twins, slot)
        prefetch(net.residual, slot)
