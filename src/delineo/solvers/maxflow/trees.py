"""Augmenting paths between two forests of search trees (after Boykov and Kolmogorov, 2004).

Nodes with excess are the roots of the source's forest and have label 1; those with a deficit
root the sink's and have label -1. Labels grow in size from parent to child, and 0 means free.
That order alone rules out cycles, so an orphan never has to walk to a root to vet a new parent.

The flow is maximal when no node is active. The source's forest is then the minimal source side.
Each kernel sees only the nodes from `start` to `stop`, so blocks can run at the same time.
"""

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import at, kernel, pointwise, wide
from delineo.solvers.maxflow.network import Network, Nodes, any_arc, arc, push, slots

ROOT, ORPHAN = -1, -2
#: Trees are planted anew if a label gets this large, well before it would overflow.
LARGEST_LABEL = 2**31 - 2**26
_FAR = 2**31 - 1


@kernel
def plant(nodes: Nodes, start: int, stop: int, sinks_grow: bool) -> None:
    """Start the trees anew from their roots."""
    for node in range(start, stop):
        excess = nodes.excess[at(node)]
        nodes.label[at(node)] = np.int32(excess > 0) - np.int32(excess < 0)
        nodes.parent[at(node)] = ROOT
        nodes.active[at(node)] = (excess > 0) | (sinks_grow & (excess < 0))


@kernel
def grow(net: Network, nodes: Nodes, start: int, stop: int, gap: int, budget: int) -> int:
    """Grow the trees and augment where they touch, for about `budget` steps.

    A new child's label is `gap` beyond its parent's. Returns the steps taken, which are fewer
    than `budget` only if no active node is left, or -1 if the labels have grown too large.
    """
    label = nodes.label
    front, steps = start, 0
    waiting = _queue_frontier(net, nodes, start, stop)
    back = _wrap(start + waiting, start, stop)
    while waiting and steps < budget:
        node = wide(nodes.queue[at(front)])
        front = _wrap(front + 1, start, stop)
        waiting -= 1
        steps += 1
        nodes.active[at(node)] = False
        if abs(label[at(node)]) > LARGEST_LABEL:
            return -1
        slot, end = slots(net, node)
        while slot < end and label[at(node)] != 0:
            own = label[at(node)]
            other, twin, out, in_ = any_arc(net, node, slot)
            side = 1 if own > 0 else -1
            if (
                not start <= other < stop
                or label[at(other)] * side > 0
                or net.residual[out if side > 0 else in_] == 0
            ):
                slot += 1
            elif label[at(other)] == 0:
                label[at(other)] = own + side * gap
                nodes.parent[at(other)] = twin
                back, waiting = _activate(nodes, other, back, waiting, start, stop)
                slot += 1
            elif steps >= budget:
                nodes.active[at(node)] = True
                break
            else:
                bridge = (node, other, out, in_) if side > 0 else (other, node, in_, out)
                orphans, length = _augment(net, nodes, bridge, start)
                back, waiting, work = _adopt(
                    net, nodes, orphans, stop, back, waiting, start, stop, gap
                )
                steps += work + length // 4
    return steps


@kernel
def mend(
    net: Network, nodes: Nodes, changed: NDArray[np.int64], start: int, stop: int, gap: int
) -> None:
    """Fit the trees to new excesses and residuals at the `changed` nodes."""
    for node in changed:
        excess, own = nodes.excess[at(node)], nodes.label[at(node)]
        side = 1 if excess > 0 else -1 if excess < 0 else 0
        orphans, freed = start, stop
        if own * side < 0:
            orphans, freed = _free(net, nodes, node, orphans, freed, start, stop)
        elif own != 0 and side == 0 and not _has_parent(net, nodes, node):
            orphans = _orphan(nodes, node, orphans)
        _adopt(net, nodes, orphans, freed, start, 0, start, stop, gap)
        if side != 0:
            nodes.label[at(node)] = side
            nodes.parent[at(node)] = ROOT
        nodes.active[at(node)] = True


@pointwise
def _queue_frontier(net: Network, nodes: Nodes, start: int, stop: int) -> int:
    """Queue the active nodes, less those deep inside their own forest. Returns how many."""
    back = start
    for node in range(start, stop):
        if nodes.active[at(node)]:
            own = wide(nodes.label[at(node)])
            exposed = False
            first, end = slots(net, node)
            for slot in range(first, end):
                other = arc(net, node, slot)[0]
                exposed |= (start <= other < stop) and nodes.label[at(other)] * own <= 0
            nodes.active[at(node)] = exposed
            nodes.queue[at(back)] = node
            back += exposed
    return back - start


@pointwise
def _augment(
    net: Network, nodes: Nodes, bridge: tuple[int, int, np.uint64, np.uint64], orphans: int
) -> tuple[int, int]:
    """Fill the path from root to root over `bridge`. Returns the orphan stack's top and length."""
    tail, head, along, against = bridge
    amount = wide(net.residual[along])
    length = 0
    for side in (1, -1):
        node = tail if side > 0 else head
        while nodes.parent[at(node)] != ROOT:
            node, _, out, in_ = any_arc(net, node, wide(nodes.parent[at(node)]))
            amount = min(amount, net.residual[in_ if side > 0 else out])
            length += 1
        amount = min(amount, nodes.excess[at(node)] * side)
    push(net, along, against, amount)
    for side in (1, -1):
        node = tail if side > 0 else head
        while nodes.parent[at(node)] != ROOT:
            parent, _, out, in_ = any_arc(net, node, wide(nodes.parent[at(node)]))
            push(net, in_, out, amount * side)
            if net.residual[in_ if side > 0 else out] == 0:
                orphans = _orphan(nodes, node, orphans)
            node = parent
        nodes.excess[at(node)] -= amount * side
        if nodes.excess[at(node)] == 0:
            orphans = _orphan(nodes, node, orphans)
    return orphans, length


@pointwise
def _adopt(
    net: Network,
    nodes: Nodes,
    orphans: int,
    freed: int,
    back: int,
    waiting: int,
    start: int,
    stop: int,
    gap: int,
) -> tuple[int, int, int]:
    """Give each orphan a parent or free it. Returns the queue's back, its length and the work.

    In `scratch`, orphans stack up from `start` and freed nodes down from `stop`.
    """
    label, work = nodes.label, 0
    while orphans > start:
        orphans -= 1
        work += 1
        node = wide(nodes.scratch[at(orphans)])
        side = 1 if label[at(node)] > 0 else -1
        depth = label[at(node)] * side
        nearest, nearest_slot, nearest_child = _FAR, ROOT, _FAR
        first, end = slots(net, node)
        for slot in range(first, end):
            other, twin, out, in_ = arc(net, node, slot)
            other_depth = label[at(other)] * side
            if other_depth > 0 and start <= other < stop:
                if nodes.parent[at(other)] == twin:
                    nearest_child = min(nearest_child, other_depth)
                elif other_depth < nearest and net.residual[in_ if side > 0 else out] > 0:
                    nearest, nearest_slot = other_depth, slot
        # The gap between generations leaves room to move under a sibling, subtree and all.
        if nearest < depth or nearest + 1 < min(nearest_child, depth + gap + 1):
            nodes.parent[at(node)] = nearest_slot
            label[at(node)] = max(depth, nearest + 1) * side
        else:
            orphans, freed = _free(net, nodes, node, orphans, freed, start, stop)

    # Only now is it known which neighbours stayed in the forest and can grow back.
    for entry in range(freed, stop):
        side = 1 if nodes.scratch[at(entry)] >= 0 else -1
        node = wide(nodes.scratch[at(entry)] if side > 0 else ~nodes.scratch[at(entry)])
        first, end = slots(net, node)
        for slot in range(first, end):
            other, _, out, in_ = arc(net, node, slot)
            if (
                start <= other < stop
                and label[at(other)] * side > 0
                and net.residual[in_ if side > 0 else out] > 0
            ):
                back, waiting = _activate(nodes, other, back, waiting, start, stop)
    return back, waiting, work


@pointwise
def _free(
    net: Network, nodes: Nodes, node: int, orphans: int, freed: int, start: int, stop: int
) -> tuple[int, int]:
    """Take the node out of its tree, orphaning its children. Returns the two stacks' tops."""
    nodes.scratch[at(freed - 1)] = node if nodes.label[at(node)] > 0 else ~node
    nodes.label[at(node)] = 0
    nodes.parent[at(node)] = ORPHAN
    first, end = slots(net, node)
    for slot in range(first, end):
        other, twin, _, _ = arc(net, node, slot)
        if start <= other < stop and nodes.parent[at(other)] == twin:
            orphans = _orphan(nodes, other, orphans)
    return orphans, freed - 1


@pointwise
def _has_parent(net: Network, nodes: Nodes, node: int) -> bool:
    slot = wide(nodes.parent[at(node)])
    if slot == ROOT:
        return False
    _, _, out, in_ = any_arc(net, node, slot)
    return bool(net.residual[in_ if nodes.label[at(node)] > 0 else out] > 0)


@pointwise
def _orphan(nodes: Nodes, node: int, orphans: int) -> int:
    nodes.parent[at(node)] = ORPHAN
    nodes.scratch[at(orphans)] = node
    return orphans + 1


@pointwise
def _activate(
    nodes: Nodes, node: int, back: int, waiting: int, start: int, stop: int
) -> tuple[int, int]:
    if nodes.active[at(node)]:
        return back, waiting
    nodes.active[at(node)] = True
    nodes.queue[at(back)] = node
    return _wrap(back + 1, start, stop), waiting + 1


@pointwise
def _wrap(position: int, start: int, stop: int) -> int:
    return start if position == stop else position
