"""Mean-field inference for Potts energies on a `Layout`."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.core.scene import row_chunks
from delineo.ops.layout import Layout, Nodes
from delineo.runtime.jit import at, kernel
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map, spans

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

#: A duel's odds count in this many steps to a unit of log odds.
STEPS = 16

_SURE = 3 * STEPS  # the odds at which a neighbour has its full say
_SPARE_BITS = 2  # so that the says of all neighbours add up within 16 bits
_HELD = (1 << 15) - 1
_CHUNK = 1 << 17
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


def settle(
    layout: Layout,
    duels: Duels,
    held: tuple[Nodes, Bytes],
    weights: Bytes,
    say: float,
    rounds: int,
) -> tuple[Bytes, Floats]:
    """Decide the `duels`, which are used up. Returns the owners and their leads in probability.

    With only two candidates a node's work is a few bytes', however many labels there are. A sure
    neighbour adds `say` to the log odds across an edge whose (axis, node) weight is 255.
    """
    nodes, owners = held
    duels.first[nodes], duels.second[nodes], duels.odds[nodes] = owners, owners, _HELD
    now, then = (_Beliefs(*np.zeros((2, layout.size), np.uint8)) for _ in range(2))
    unit = np.float32(STEPS * (1 << _SPARE_BITS) / (255 * _SURE))
    gain = np.float32(say) * unit
    pieces = spans(layout.margin, layout.size - layout.margin, _CHUNK)
    parallel_map(lambda span: _start(duels, *span, now), pieces)
    for turn in range(rounds):
        report("Smoothing the borders")
        # Neighbours mostly repeat one another, so in the end they count for little as evidence.
        tally = (
            (min(gain, _WITNESS * unit), np.float32(255))
            if turn == rounds - 1
            else (gain, np.float32(_SURE))
        )
        step = functools.partial(_round, duels, weights, layout.strides, gain, *tally, now, then)
        parallel_map(step, pieces)
        now, then = then, now
    leads, sureness = np.empty(layout.shape, np.float32), layout.pixels(now.sureness)
    lift = (np.newaxis,) * (3 - leads.ndim)
    parallel_map(
        lambda rows: _look_up(_LEADS, sureness[rows][lift], leads[rows][lift]),
        row_chunks(leads.shape),
    )
    return layout.pixels(now.owners), leads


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
    weights: Bytes,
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
                say = np.int16(np.uint16(np.uint16(sure) * weights[axis, at(edge)]) >> _SPARE_BITS)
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
