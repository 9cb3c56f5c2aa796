"""The priority flood: each node goes to the seed that reaches it most cheaply.

The rules are those of the image foresting transform (Falcão, Stolfi and Lotufo, 2004).
Costs are compared exactly, as float32, and of equal ones the first to arrive wins.
"""

import enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.ops.layout import Layout, Nodes
from delineo.ops.ordering import unmarked
from delineo.ops.queue import BATCH, LOW_BITS, Integers, Queue, empty_queue, put, take, with_room
from delineo.runtime.jit import at, kernel, lowest_bit, pointwise, prefetch, wide
from delineo.runtime.reporting import report
from delineo.runtime.threads import spans
from delineo.solvers.seeded.costs import Costs, Floats, Steps, step_cost

Owners = NDArray[np.unsignedinteger[Any]]

_SLICE = 1 << 18  # nodes between two chances to cancel
_FEW_REPEATS, _MANY_REPEATS = 0.05, 0.3  # shares of a slice, between which the slack stays
_AHEAD = 3  # nodes by which the cache is warned
_TINY, _HUGE = np.float32(2.0**-126), np.float32(2.0**127)
_ONE, _WEAKEST = np.float32(1), np.float32(2.0**-10)


class Rule(enum.IntEnum):
    """What a path costs."""

    SUM = 0  # of its steps: Dijkstra's algorithm
    MAX = 1  # its dearest step
    FOREST = 2  # its last step: Prim's algorithm, whose cut also meets MAX
    PRODUCT = 3  # one over the product of (1 - step), for steps from 0 to 1


class Flood(NamedTuple):
    """Flat arrays over a layout. Where `owners` is 0 the flood did not come."""

    owners: Owners
    keys: Integers  # the bits of each cost, complemented once it is final

    def costs(self, nodes: Any) -> Floats:
        """The costs of the paths to `nodes`, under SUM or MAX; infinite for those not reached."""
        return np.where(self.owners[nodes] > 0, (~self.keys[nodes]).view(np.float32), np.inf)


def flood(
    layout: Layout,
    steps: Steps,
    costs: Costs,
    rule: Rule,
    seeds: Nodes,
    owners: Owners,
    *,
    inside: NDArray[np.bool_] | None = None,
    starts: Floats | None = None,
    limit: float = np.inf,
) -> Flood:
    """Spread `owners`, which count from 1, from `seeds` over the pixels `inside`.

    A seed whose `starts` is above 0 may lose its node. Paths that cost `limit` or more end.
    """
    bound = np.float32(limit).view(np.int32)
    keys = layout.spread(bound if inside is None else np.where(inside, bound, -1), -1, np.int32)
    state = Flood(np.zeros(layout.size, owners.dtype), keys)
    first = np.float32(_TINY if rule == Rule.PRODUCT else 0) if starts is None else starts
    keys[seeds], state.owners[seeds] = first.view(np.int32), owners
    room = min(_SLICE + BATCH, layout.size) * len(steps)
    queue = with_room(empty_queue(), len(seeds) + room)
    for span in spans(0, len(seeds), _SLICE):
        _put_all(queue, seeds[slice(*span)], keys)
    if rule in (Rule.MAX, Rule.FOREST):
        stack = np.empty(layout.size + BATCH, np.int32)
        scratch, cursor = np.array([steps, steps], np.int32), np.zeros(2, np.int64)
        while cursor[0] >= 0:
            report("Flooding")
            queue = with_room(queue, room)
            _rise(state, steps, costs, rule == Rule.FOREST, queue, stack, cursor, scratch)
        return state
    scratch, slack, repeats = np.empty((4, BATCH * len(steps) + 1), np.int32), LOW_BITS, 0
    while repeats >= 0:
        report("Flooding")
        queue = with_room(queue, (_SLICE + BATCH) * len(steps))
        repeats = _relax(state, steps, costs, rule == Rule.SUM, queue, slack, scratch)
        if repeats > _SLICE * _MANY_REPEATS:
            slack = max(slack - 2, 0)
        elif repeats < _SLICE * _FEW_REPEATS:
            slack = min(slack + 1, LOW_BITS)
    return state


@kernel
def _put_all(queue: Queue, nodes: Nodes, keys: Integers) -> None:
    for index in range(len(nodes)):
        put(queue, nodes[index], wide(keys[at(nodes[index])]), 0)


@kernel
def _rise(
    state: Flood,
    steps: Steps,
    costs: Costs,
    spills: bool,
    queue: Queue,
    stack: Nodes,
    cursor: NDArray[np.int64],
    scratch: Integers,
) -> None:
    """Settle a slice of nodes, in the exact order of the dearest step on the path to each."""
    (owners, keys), jumps, offers = state, scratch[0], scratch[1]
    top, level, done = cursor[0], cursor[1], 0
    while done < _SLICE and top >= 0:
        if top == 0:
            top, soon = take(queue, keys, stack, 0)
            _warn_cache(state, costs, steps, soon)
            for slot in range(top // 2):
                stack[slot], stack[at(top - 1 - slot)] = stack[at(top - 1 - slot)], stack[slot]
            continue
        top -= 1
        node = wide(stack[at(top)])
        if top >= _AHEAD:
            _warn_cache(state, costs, steps, wide(stack[at(top - _AHEAD)]))
        if keys[at(node)] < 0:
            continue
        level = max(level, wide(keys[at(node)]))
        keys[at(node)], owner = ~level, owners[at(node)]
        done += 1
        # Noting the winners first spares a branch for each neighbour that no one could predict.
        winners, least = 0, 0 if spills else level
        for way in range(len(steps)):
            other = node + steps[way]
            step = step_cost(costs, way % (len(steps) // 2), node, other, wide(owner))
            offer = offers[way] = max(wide(np.float32(step).view(np.int32)), least)
            winners |= (offer < keys[at(other)]) << way
        while winners:
            winner = at(lowest_bit(winners))
            winners &= winners - 1
            taken, key = node + wide(jumps[winner]), wide(offers[winner])
            owners[at(taken)] = owner
            if key < level:  # all that lies below the level goes to whoever spills into it first
                keys[at(taken)], stack[at(top)] = 0, taken
                top += 1
                _warn_cache(state, costs, steps, taken)
            else:
                keys[at(taken)] = key
                put(queue, taken, key, 0)
    cursor[0], cursor[1] = top, level


@kernel
def _relax(
    state: Flood,
    steps: Steps,
    costs: Costs,
    adds: bool,
    queue: Queue,
    slack: int,
    scratch: Integers,
) -> int:
    """Extend a slice of paths. Returns how many nodes it had to reopen, or -1 at the end.

    Nodes of nearly equal cost go together, in loops with no branch that hangs on the data (Meyer
    and Sanders, 2003). One that is then reached more cheaply goes again, so the costs are exact.
    """
    (owners, keys), batch, sources, targets, offers = (
        state,
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
    )
    done = repeats = 0
    while done < _SLICE:
        count, open_, wins = take(queue, keys, batch, slack)[0], 0, 0
        if count < 0:
            return -1
        for slot in range(count):
            entry = batch[at(open_)] = batch[slot]
            open_ += keys[at(entry)] >= 0
        for slot in range(open_):
            _warn_cache(state, costs, steps, wide(batch[slot]))
        for slot in range(open_):
            node = wide(batch[slot])
            key = unmarked(keys[at(node)])
            keys[at(node)], so_far, owner = ~key, np.int32(key).view(np.float32), owners[at(node)]
            for way in range(len(steps)):
                other = node + steps[way]
                step = step_cost(costs, way % (len(steps) // 2), node, other, wide(owner))
                cost = so_far + step if adds else min(so_far / max(_ONE - step, _WEAKEST), _HUGE)
                offer = wide(np.float32(cost).view(np.int32))
                sources[at(wins)], targets[at(wins)], offers[at(wins)] = owner, other, offer
                wins += offer < unmarked(keys[at(other)])
        for slot in range(wins):
            target, was = wide(targets[slot]), wide(keys[at(targets[slot])])
            if offers[slot] < unmarked(was):
                keys[at(target)], owners[at(target)] = offers[slot], sources[slot]
                put(queue, target, wide(offers[slot]), slack)
                repeats += was < 0
        done += open_
    return repeats


@pointwise
def _warn_cache(state: Flood, costs: Costs, steps: Steps, node: int) -> None:
    prefetch(state.owners, node)
    for way in range(len(steps)):
        prefetch(state.keys, node + steps[way])
        prefetch(costs.values, node + steps[way])
