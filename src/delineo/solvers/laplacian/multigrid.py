"""The K-cycle of Notay and Vassilevski (2008), on sparse networks."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import at, kernel, wide
from delineo.solvers.laplacian.coarsening import coarsen
from delineo.solvers.laplacian.networks import Doubles, Floats, Integers, Network, Sparse

_WORTH_TWO_VISITS = 3  # times fewer arcs than the last level that was visited twice
_DAMPING = 0.35


class Correction:
    """Solves roughly for the part of an error that is constant on each of a network's groups."""

    def __init__(self, net: Network, credit: float = 1) -> None:
        self.groups, coarse = coarsen(net)
        credit *= net.weights.size / max(coarse.weights.size, 1)
        self._twice = credit >= _WORTH_TWO_VISITS
        self.count = len(coarse.ground)
        self._level = Level(coarse, 1 if self._twice else credit) if self.count else None

    @cached_property
    def _vectors(self) -> Doubles:
        """Made late, once the memory for building is free again."""
        return np.zeros((5, self.count + 1))

    def add(self, residual: Doubles, guess: NDArray[Any]) -> None:
        if self.count:
            _restrict(self.groups, residual, wanted := self._vectors[0])
            _prolong(self.groups, self.solve(wanted), guess)

    def solve(self, wanted: Doubles) -> Doubles:
        """Each group's change, from its residual, which is used up."""
        _, first, left, second, left_again = self._vectors
        if (level := self._level) is None:
            return first
        level.cycle(wanted, first, left)
        length, curvature = _first_step(wanted, first, left)
        lengths = length, 0.0
        if self._twice and curvature > 0:
            level.cycle(wanted, second, left_again)
            lengths = _second_step(wanted, left, second, left_again, length, curvature)
        _combine(*lengths, first, second)
        return first


class LongStep:
    """A `Correction` two levels down. The level between keeps only its diagonal: its arcs would
    take as much memory as all the rest, and more time than they save.
    """

    def __init__(self, net: Network) -> None:
        self.groups, between = coarsen(net)
        self.factors = np.zeros(len(between.ground) + 1)
        _invert_diagonal(between, self.factors[:-1])
        self.factors *= _DAMPING
        self.coarse = Correction(between)

    def add(self, residual: Doubles, guess: Floats) -> None:
        wanted = np.empty_like(self.factors)
        _restrict(self.groups, residual, wanted)
        change = wanted * self.factors
        self.coarse.add(wanted, change)
        _prolong(self.groups, change, guess)


class Level:
    """A sparse network, as `conjugate_gradients` wants it."""

    def __init__(self, net: Sparse, credit: float = 1) -> None:
        self.net = net
        self._inverse = np.empty(len(net.ground))
        _invert_diagonal(net, self._inverse)
        self._correction = Correction(net, credit)

    def cycle(self, wanted: Doubles, guess: Doubles, left: Doubles) -> None:
        """A rough solution, and the residual that it leaves."""
        _sweep_from_zero(self.net, self._inverse, wanted, guess, left)
        self._correction.add(left, guess)
        _sweep_back(self.net, self._inverse, wanted, guess, left)

    def precondition(self, residual: Doubles, out: Floats, scratch: Doubles) -> None:
        guess = np.empty_like(residual)
        self.cycle(residual, guess, scratch)
        out[:] = guess

    def apply(self, values: Floats, out: Doubles) -> None:
        _apply(self.net, values, out)


@kernel
def _invert_diagonal(net: Sparse, inverse: Doubles) -> None:
    for node in range(len(inverse)):
        total = np.float64(net.ground[node])
        for index in range(net.starts[node], net.starts[node + 1]):
            total += net.weights[at(index)]
        inverse[node] = 1 / total if total > 0 else 0


@kernel
def _apply(net: Sparse, values: Floats, out: Doubles) -> None:
    for node in range(len(out)):
        own = np.float64(values[node])
        total = own * net.ground[node]
        for index in range(net.starts[node], net.starts[node + 1]):
            total += net.weights[at(index)] * (own - values[at(net.heads[at(index)])])
        out[node] = total


@kernel
def _sweep_from_zero(
    net: Sparse, inverse: Doubles, wanted: Doubles, guess: Doubles, left: Doubles
) -> None:
    """Gauss-Seidel, with each node handing its residual on to its neighbours."""
    for node in range(len(inverse)):
        left[node] = wanted[node]
    for node in range(len(inverse)):
        change = guess[node] = left[node] * inverse[node]
        left[node] = 0
        for index in range(wide(net.starts[node]), wide(net.starts[node + 1])):
            left[at(net.heads[at(index)])] += net.weights[at(index)] * change


@kernel
def _sweep_back(
    net: Sparse, inverse: Doubles, wanted: Doubles, guess: Doubles, left: Doubles
) -> None:
    for node in range(len(inverse) - 1, -1, -1):
        first, last = wide(net.starts[at(node)]), wide(net.starts[at(node + 1)])
        total = wanted[at(node)]
        for index in range(first, last):
            total += net.weights[at(index)] * guess[at(net.heads[at(index)])]
        change = total * inverse[at(node)] - guess[at(node)]
        guess[at(node)] += change
        left[at(node)] = 0
        for index in range(first, last):
            left[at(net.heads[at(index)])] += net.weights[at(index)] * change


@kernel
def _restrict(groups: Integers, residual: Doubles, wanted: Doubles) -> None:
    for group in range(len(wanted)):
        wanted[group] = 0
    for node in range(len(groups)):
        wanted[at(groups[node])] += residual[node]


@kernel
def _combine(one: float, two: float, first: Doubles, second: Doubles) -> None:
    for group in range(len(first)):
        first[group] = one * first[group] + two * second[group]


@kernel
def _prolong(groups: Integers, change: Doubles, guess: NDArray[Any]) -> None:
    for node in range(len(groups)):
        guess[node] += change[at(groups[node])]


@kernel
def _first_step(wanted: Doubles, first: Doubles, left: Doubles) -> tuple[float, float]:
    """Go as far along `first` as is best. `left` becomes its image and `wanted` the residual."""
    slope = curvature = 0.0
    for node in range(len(wanted) - 1):
        left[node] = wanted[node] - left[node]
        slope += first[node] * wanted[node]
        curvature += first[node] * left[node]
    length = slope / curvature if curvature > 0 else 0.0
    for node in range(len(wanted) - 1):
        wanted[node] -= length * left[node]
    return length, curvature


@kernel
def _second_step(
    wanted: Doubles, image: Doubles, second: Doubles, left: Doubles, length: float, curvature: float
) -> tuple[float, float]:
    """How far to go along both directions."""
    slope = own = shared = 0.0
    for node in range(len(wanted) - 1):
        slope += second[node] * wanted[node]
        own += second[node] * (wanted[node] - left[node])
        shared += second[node] * image[node]
    apart = own - shared * shared / curvature
    further = slope / apart if apart > 1e-12 * own else 0.0
    return length - further * shared / curvature, further
