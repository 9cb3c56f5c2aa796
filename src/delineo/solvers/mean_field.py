"""Mean-field inference for Potts energies on a `Layout`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.ops.layout import Layout, Nodes
from delineo.runtime.jit import at, kernel
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map, spans, thread_count

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

#: A duel's odds count in this many steps to a unit of log odds.
STEPS = 16

_SURE = 3 * STEPS  # the odds at which a neighbour has its full say
_SPARE_BITS = 2  # so that the says of all neighbours add up within 16 bits
_HELD = (1 << 15) - 1
_UNIT = np.float32(STEPS * (1 << _SPARE_BITS) / (255 * _SURE))
_CHUNK, _THINNEST = 1 << 18, 7  # of a slab: in nodes, and in the margins that are worked twice
_WITNESS = np.float32(0.5)  # a neighbour's say in the confidence
_HEAT = 2.5  # by which the odds overstate it
_LEADS = np.tanh(np.arange(256) / (2 * _HEAT * STEPS)).astype(np.float32)
_LEADS[-1] = 1


def softmax(scores: Floats) -> Floats:
    """Over axis 0."""
    beliefs = np.exp(np.maximum(scores - scores.max(axis=0), np.float32(-30)))
    beliefs /= beliefs.sum(axis=0)
    return beliefs


def support(weights: Floats, steps: tuple[int, ...], beliefs: Floats) -> Floats:
    """The sum of the neighbours' (label, node) beliefs, by (forward step, node) weights."""
    out = np.zeros_like(beliefs)
    _support(weights, np.array(steps), beliefs, out)
    return out


class Duels(NamedTuple):
    """For each node: its two likeliest owners, and the odds for the first in `STEPS`."""

    first: Bytes
    second: Bytes
    odds: NDArray[np.int16]


class _Beliefs(NamedTuple):
    owners: Bytes
    sureness: Bytes  # the odds for them


class Settler:
    """Decides duels, in any slab of the grid alone just as it would in the whole.

    With only two candidates a node's work is a few bytes', however many labels there are. A sure
    neighbour adds `say` to the log odds across an edge whose (axis, node) weight is 255.
    """

    def __init__(
        self,
        layout: Layout,
        duels: Callable[[slice], tuple[Bytes, Bytes, NDArray[np.int16]]],
        held: tuple[Nodes, Bytes],
        weights: Bytes,
        say: float,
        rounds: int,
    ) -> None:
        self._layout, self._duels, self._held, self._weights = layout, duels, held, weights
        self._gain, self._rounds = np.float32(say) * _UNIT, rounds

    def whole(self) -> tuple[Bytes, Floats]:
        """The owners, and their leads in probability."""
        shape, stride = self._layout.shape, self._layout.strides[0]
        owners, leads = np.empty(shape, np.uint8), np.empty(shape, np.float32)
        lift = (np.newaxis,) * (3 - leads.ndim)

        def fill(span: tuple[int, int]) -> None:
            owners[slice(*span)], sureness = self.slab(*span)
            _look_up(_LEADS, sureness[lift], leads[slice(*span)][lift])

        threads, depth = thread_count(), max(_CHUNK // stride, _THINNEST * self._rounds)
        turns = -(-shape[0] // (depth * threads))
        slabs = spans(0, shape[0], max(-(-shape[0] // (turns * threads)), self._rounds))
        for start, stop in spans(0, len(slabs), 4 * threads):
            report("Smoothing the borders")
            parallel_map(fill, slabs[start:stop])
        return owners, leads

    def slab(self, start: int, stop: int) -> tuple[Bytes, Bytes]:
        """The owners and their odds, between two indices on the first axis."""
        whole, rounds, stride = self._layout, self._rounds, self._layout.strides[0]
        low, high = max(start - rounds, 0), min(stop + rounds, whole.shape[0])
        shift, size = low * stride, (high - low) * stride + 2 * whole.margin
        duels = Duels(*self._duels(slice(shift, shift + size)))
        among = slice(*np.searchsorted(self._held[0], np.array([shift, shift + size], np.int32)))
        nodes, owners = self._held[0][among] - shift, self._held[1][among]
        duels.first[nodes], duels.second[nodes], duels.odds[nodes] = owners, owners, _HELD
        now, then = (_Beliefs(*np.zeros((2, size), np.uint8)) for _ in range(2))

        def within(reach: int) -> tuple[int, int]:
            """The nodes that can still sway the slab."""
            first, last = max(start - reach, low) - low, min(stop + reach, high) - low
            return whole.margin + first * stride, whole.margin + last * stride

        _start(duels, *within(rounds), now)
        weights = tuple(row[shift:] for row in self._weights)
        for left in reversed(range(rounds)):
            # Neighbours mostly repeat one another, so in the end they count for little as evidence.
            tally = (self._gain, _SURE) if left else (min(self._gain, _WITNESS * _UNIT), 255)
            sure_gain, cap = np.array(tally, np.float32)
            _round(
                duels, weights, whole.strides, self._gain, sure_gain, cap, now, then, within(left)
            )
            now, then = then, now
        pixels, own = Layout((high - low, *whole.shape[1:])).pixels, slice(start - low, stop - low)
        return pixels(now.owners)[own], pixels(now.sureness)[own]


@kernel
def _support(weights: Floats, steps: NDArray[np.int64], beliefs: Floats, out: Floats) -> None:
    for label in range(len(beliefs)):
        own, total = beliefs[label], out[label]
        for way in range(len(weights)):
            row, step = weights[way], steps[way]
            for node in range(len(row) - step):
                total[node] += row[node] * own[at(node + step)]
            for node in range(len(row) - step):
                total[at(node + step)] += row[node] * own[node]


@kernel
def _start(duels: Duels, start: int, stop: int, now: _Beliefs) -> None:
    for node in range(start, stop):
        odds, one, two = duels.odds[at(node)], duels.first[at(node)], duels.second[at(node)]
        now.owners[at(node)] = one if odds >= 0 else two
        now.sureness[at(node)] = min(np.int16(abs(odds)), np.int16(_SURE))


@kernel
def _round(
    duels: Duels,
    weights: tuple[Bytes, ...],
    strides: tuple[int, ...],
    gain: np.float32,
    sure_gain: np.float32,
    cap: np.float32,
    now: _Beliefs,
    then: _Beliefs,
    span: tuple[int, int],
) -> None:
    zero = np.int16(0)
    for node in range(span[0], span[1]):
        one, two, says = duels.first[at(node)], duels.second[at(node)], zero
        for axis in range(len(strides)):
            for side in range(2):
                edge = node - side * strides[axis]
                other = at(edge + (1 - side) * strides[axis])
                owner, sure = now.owners[other], now.sureness[other]
                say = np.int16(np.uint16(np.uint16(sure) * weights[axis][at(edge)]) >> _SPARE_BITS)
                says = np.int16(says + (say if owner == one else zero))
                says = np.int16(says - (say if owner == two else zero))
        total = np.float32(duels.odds[at(node)]) + gain * np.float32(says)
        then.owners[at(node)] = one if total >= 0 else two
        sureness = np.float32(duels.odds[at(node)]) + sure_gain * np.float32(says)
        then.sureness[at(node)] = np.int32(
            min(max(sureness if total >= 0 else -sureness, np.float32(0)), cap)
        )


@kernel
def _look_up(table: Floats, entries: Bytes, out: Floats) -> None:
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            for x in range(out.shape[2]):
                out[z, y, x] = table[entries[z, y, x]]
