"""A priority queue for floods: exact on 31-bit keys, first in first out among equal ones.

A key that is put in is never less than the last one taken out. That allows a radix heap (Ahuja,
Mehlhorn, Orlin and Tarjan, 1990): nodes wait in a list for their key's high bits, and when its turn
comes are dealt into lists for the low bits. The keys themselves stay in the caller's array.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import at, lowest_bit, pointwise, wide

Integers = NDArray[np.int32]

#: The most nodes that `take` gives at once, and the slot of a chunk that links to the next.
BATCH = 31
#: `put` and `take` ignore the lowest `slack` bits of the keys, up to this many.
LOW_BITS = 15

_AHEAD = 2  # lists
_FINE = 1 << LOW_BITS  # lists for the low bits; those for the high bits follow
_LISTS = _FINE + (1 << 31 - LOW_BITS)
_FREE, _TOP, _OPEN = range(3)


class Queue(NamedTuple):
    pool: Integers  # chunks of nodes
    ends: Integers  # (list, 2): where each list starts and ends in the pool; 0 if it is empty
    filled: NDArray[np.int64]  # a bit for each list
    summary: NDArray[np.int64]  # a bit for each word of `filled`
    state: NDArray[np.int64]  # the first free chunk, the first unused one, the high bits now open


def empty_queue() -> Queue:
    words = _LISTS // 64
    return Queue(
        np.empty(0, np.int32),
        np.zeros((_LISTS, 2), np.int32),
        np.zeros(words, np.int64),
        np.zeros(words // 64, np.int64),
        np.array([0, BATCH + 1, 0]),
    )


def with_room(queue: Queue, puts: int) -> Queue:
    """The queue, able to take `puts` more nodes. Memory that is never reached is never used."""
    top = int(queue.state[_TOP])
    needed = top + (puts // BATCH + 2 + min(_LISTS, top + puts)) * (BATCH + 1)
    if needed <= len(queue.pool):
        return queue
    pool = np.empty(min(3 * needed, 2**31 - 1), np.int32)
    used = queue.pool[:top]
    pool[: len(used)] = used
    return queue._replace(pool=pool)


@pointwise
def put(queue: Queue, node: int, key: int, slack: int) -> None:
    """Add `node`. If it is already in with a higher key, that entry is dropped or repeats it."""
    high = key >> LOW_BITS
    is_open = (high == queue.state[_OPEN]) & (slack < LOW_BITS)
    _append(queue, (key & _FINE - 1) >> slack if is_open else _FINE + high, node)


@pointwise
def take(queue: Queue, keys: Integers, out: Integers, slack: int) -> tuple[int, int]:
    """Move some of the nodes with the least key into `out`, in order. Returns how many, which may
    be none, or -1 once the queue is empty; and a node whose turn will come soon.
    """
    group = 0
    while queue.summary[at(group)] == 0:
        group += 1
        if group == len(queue.summary):
            return -1, 0
    word = 64 * group + lowest_bit(queue.summary[at(group)])
    bits = queue.filled[at(word)]
    index = 64 * word + lowest_bit(bits)
    if index < _FINE or slack == LOW_BITS:
        for _ in range(_AHEAD):
            bits = bits & bits - 1 or bits
        soon = wide(queue.pool[at(queue.ends[at(64 * word + lowest_bit(bits)), 0])])
        return _remove_chunk(queue, index, out), soon
    high = queue.state[_OPEN] = index - _FINE
    while queue.ends[at(index), 0]:
        kept = 0
        for slot in range(_remove_chunk(queue, index, out)):
            node = out[at(kept)] = out[slot]
            kept += keys[at(node)] >> LOW_BITS == high
        for slot in range(kept):
            _append(queue, (wide(keys[at(out[slot])]) & _FINE - 1) >> slack, out[slot])
    return 0, 0


@pointwise
def _append(queue: Queue, index: int, node: int) -> None:
    end = wide(queue.ends[at(index), 1])
    if end == 0:
        end = queue.ends[at(index), 0] = _new_chunk(queue)
        queue.filled[at(index >> 6)] |= wide(1) << (index & 63)
        queue.summary[at(index >> 12)] |= wide(1) << (index >> 6 & 63)
    elif end & BATCH == BATCH:
        chunk = queue.pool[at(end)] = _new_chunk(queue)
        end = chunk
    queue.pool[at(end)] = node
    queue.ends[at(index), 1] = end + 1


@pointwise
def _new_chunk(queue: Queue) -> int:
    chunk = queue.state[_FREE]
    if chunk:
        queue.state[_FREE] = queue.pool[at(chunk)]
        return chunk
    queue.state[_TOP] += BATCH + 1
    return queue.state[_TOP] - BATCH - 1


@pointwise
def _remove_chunk(queue: Queue, index: int, out: Integers) -> int:
    chunk, end = wide(queue.ends[at(index), 0]), wide(queue.ends[at(index), 1])
    count = BATCH
    if chunk == end & ~BATCH:
        count = end - chunk
        queue.ends[at(index), 0] = queue.ends[at(index), 1] = 0
        left = queue.filled[at(index >> 6)] = queue.filled[at(index >> 6)] ^ wide(1) << (index & 63)
        queue.summary[at(index >> 12)] ^= wide(left == 0) << (index >> 6 & 63)
    else:
        queue.ends[at(index), 0] = queue.pool[at(chunk + BATCH)]
    for slot in range(count):
        out[slot] = queue.pool[at(chunk + slot)]
    queue.pool[at(chunk)] = queue.state[_FREE]
    queue.state[_FREE] = chunk
    return count
