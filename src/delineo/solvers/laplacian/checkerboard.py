"""A grid's system with no matrix, and with half its unknowns.

An even node has only odd neighbours, so it is their weighted mean and drops out. The two colours
are stored apart, which turns each pass into a plain loop over shifted rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import at, kernel, pointwise
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers.laplacian.multigrid import LongStep
from delineo.solvers.laplacian.networks import Doubles, Floats, Lattice

#: The weights as (axis, colour, node), the ground as (colour, node), and each axis's step.
Board = tuple[Floats, Floats, tuple[int, ...]]

_EVEN, _ODD = range(2)
_CHUNK = 1 << 15


class Checkerboard:
    """The system of the odd nodes, as `conjugate_gradients` wants it. It takes over `net`."""

    def __init__(self, net: Lattice) -> None:
        self.correction = LongStep(net)
        self.correction.groups = self.correction.groups[_ODD::2].copy()
        for row in (*net.weights, net.ground):
            row[:] = np.concatenate([row[_EVEN::2], row[_ODD::2]])
        self._half = half = len(net.ground) // 2
        # Node 2i + c has the neighbours 2(i + s + c) + 1 - c and 2(i - s - 1 + c) + 1 - c.
        shifts = tuple(step // 2 for step in net.steps[: len(net.weights)])
        self.board = net.weights.reshape(-1, 2, half), net.ground.reshape(2, half), shifts
        self._reach = reach = max(shifts) + 1
        self.nodes = range(reach, half - reach)
        self._pieces = spans(reach, half - reach, max(_CHUNK, 12 * reach))
        self.inverse = self._inverse_diagonal(_ODD)

    def reduce(self, sources: Floats) -> Doubles:
        """The right-hand side for the odd nodes, from that for all."""
        passed_on = (sources[_EVEN::2] * self._inverse_diagonal(_EVEN)).astype(np.float64)
        out, nothing = np.zeros(self._half), np.zeros(self._half, np.float32)
        self._each(lambda a, b: _outflow(self.board, nothing, passed_on, 0, a, b, out))
        return np.asarray(np.subtract(sources[_ODD::2], out, out=out))

    def complete(self, odd: Floats, sources: Floats) -> None:
        """Turn `sources` into the solution at all nodes, given that at the odd ones."""
        means = np.zeros(self._half)
        self._each(lambda a, b: _means(self.board, odd, a, b, means[a:b]))
        sources[_EVEN::2] *= self._inverse_diagonal(_EVEN)
        sources[_EVEN::2] += means
        sources[_ODD::2] = odd

    def apply(self, values: Floats, out: Doubles) -> None:
        self._each(lambda start, stop: self._apply(values, start, stop, out))

    def precondition(self, residual: Doubles, out: Floats, scratch: Doubles) -> None:
        def leave(start: int, stop: int) -> None:
            self._apply(out, start, stop, scratch)
            np.subtract(residual[start:stop], scratch[start:stop], out=scratch[start:stop])

        self._each(lambda a, b: _relax(self.inverse[a:b], residual[a:b], False, out[a:b]))
        self._each(leave)
        self.correction.add(scratch, out)
        self._each(leave)
        self._each(lambda a, b: _relax(self.inverse[a:b], scratch[a:b], True, out[a:b]))

    def _apply(self, values: Floats, start: int, stop: int, out: Doubles) -> None:
        reach = self._reach
        means, origin = np.empty(stop - start + 2 * reach), start - reach
        means[:reach] = means[-reach:] = 0
        low, high = max(origin, reach), min(stop + reach, self._half - reach)
        _means(self.board, values, low, high, means[low - origin :])
        _outflow(self.board, values, means, origin, start, stop, out)

    def _inverse_diagonal(self, colour: int) -> Floats:
        out = np.zeros(self._half, np.float32)
        self._each(lambda start, stop: _invert(self.board, colour, start, stop, out))
        return out

    def _each(self, work: Callable[[int, int], None]) -> None:
        parallel_map(lambda span: work(*span), self._pieces)


@pointwise
def _ties(
    board: Board,
    colour: int,
    node: int,
    others: NDArray[Any],
    origin: int,
) -> tuple[float, float]:
    """The diagonal, and the weighted sum of the neighbours. `others` starts at `origin`."""
    weights, ground, shifts = board
    diagonal, pull = np.float64(ground[at(colour), at(node)]), 0.0
    for axis in range(len(shifts)):
        after, before = node + shifts[axis] + colour, node - shifts[axis] - 1 + colour
        forward = np.float64(weights[axis, at(colour), at(node)])
        backward = np.float64(weights[axis, at(1 - colour), at(before)])
        diagonal += forward + backward
        pull += forward * others[at(after - origin)] + backward * others[at(before - origin)]
    return diagonal, pull


@pointwise
def mean_at(node: int, board: Board, odd: Floats) -> float:
    """Of an even node."""
    diagonal, pull = _ties(board, _EVEN, node, odd, 0)
    return pull / (diagonal + 1e-300)


@pointwise
def outflow_at(node: int, board: Board, odd: Floats, even: Doubles, origin: int) -> float:
    """Of an odd node."""
    diagonal, pull = _ties(board, _ODD, node, even, origin)
    return diagonal * odd[at(node)] - pull


@pointwise
def relax_at(node: int, inverse: Floats, residual: Doubles, keep: bool, guess: Floats) -> None:
    guess[node] = keep * guess[node] + inverse[node] * residual[node]


@kernel
def _means(
    board: Board,
    odd: Floats,
    start: int,
    stop: int,
    out: Doubles,
) -> None:
    for index in range(stop - start):
        out[index] = mean_at(start + index, board, odd)


@kernel
def _outflow(
    board: Board,
    odd: Floats,
    even: Doubles,
    origin: int,
    start: int,
    stop: int,
    out: Doubles,
) -> None:
    for node in range(start, stop):
        out[at(node)] = outflow_at(node, board, odd, even, origin)


@kernel
def _invert(
    board: Board,
    colour: int,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    for node in range(start, stop):
        diagonal = _ties(board, colour, node, board[1][0], 0)[0]
        out[at(node)] = (diagonal > 0) / (diagonal + 1e-300)


@kernel
def _relax(inverse: Floats, residual: Doubles, keep: bool, guess: Floats) -> None:
    for node in range(len(guess)):
        relax_at(node, inverse, residual, keep, guess)
