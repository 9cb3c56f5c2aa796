"""Roof duality: the variables that one cut of a doubled graph proves optimal.

Node 2p stands for variable p, and 2p + 1 for its negation (Boros and Hammer, 2002). Probing and
improving are from Rother, Kolmogorov, Lempitsky and Szummer (2007).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.energies.cliques import Floats, Numbers
from delineo.ops.unionfind import components
from delineo.runtime.jit import at, kernel, wide
from delineo.runtime.reporting import report
from delineo.solvers.discrete.binary import Binary, Capacities, Flags
from delineo.solvers.discrete.presolve import presolved
from delineo.solvers.maxflow.engine import Engine
from delineo.solvers.maxflow.graph import Graph
from delineo.solvers.maxflow.network import Sparse
from delineo.solvers.maxflow.units import Units

_PINNED_AT_ONCE = 0.1  # of the undecided, while improving


class Partial(NamedTuple):
    """Putting the `decided` values into any labelling makes it no worse."""

    ones: Flags  # False where undecided
    decided: Flags
    bound: float


def roof_dual(energy: Binary) -> Partial:
    values, core = presolved(energy.capacities())
    ones, decided, is_left = values > 0, np.ones(len(values), bool), values == 0
    if not len(core.terminal):
        return Partial(ones, decided, core.constant)
    if (core.heads & 1).any():
        ones[is_left], decided[is_left], bound = _Doubled(core).weakly()
        return Partial(ones, decided, bound)
    cut = Graph(core.terminal, core.tails, core.heads >> 1, core.forward, core.backward).solve()
    ones[is_left] = cut.source_side
    return Partial(ones, decided, core.floor + cut.flow)


def probed(energy: Binary) -> Partial:
    """Try both values of each undecided variable, and keep what follows from either.

    The decided values are then part of an optimum, but may not suit every other labelling.
    """
    targets = np.arange(len(energy.slopes), dtype=np.int32)
    flips, bound = np.zeros(len(targets), bool), -math.inf
    while True:
        ones, decided, found = roof_dual(energy)
        bound = max(bound, found)
        if decided.any() or not len(decided):
            step = np.where(decided, -1, np.cumsum(~decided) - 1).astype(np.int32), ones
        else:
            step = _implications(energy)
            if step[0].max() + 1 == len(decided):
                return Partial(flips & (targets < 0), targets < 0, bound)
        flips ^= np.append(step[1], False)[targets]
        targets = np.append(step[0], np.int32(-1))[targets]
        if decided.all():
            return Partial(flips, targets < 0, bound)
        energy = energy.substituted(*step)


def improved(
    energy: Binary, ones: Flags, is_open: Flags, rounds: int, random: np.random.Generator
) -> Flags:
    """Hold ever more of the `is_open` variables, and take what that decides. Never worse.

    The two arrays cover the first variables; any others are left free.
    """
    graph, ones = _Doubled(energy.capacities()), ones.copy()
    graph.pin(np.flatnonzero(~is_open), ones)
    for done in range(rounds if is_open.any() else 0):
        report(f"Improving: round {done + 1} of {rounds}")
        waiting = random.permutation(np.flatnonzero(is_open))
        while len(waiting):
            graph.pin(waiting[: math.ceil(_PINNED_AT_ONCE * len(waiting))], ones)
            values, decided, _ = graph.weakly()
            np.copyto(ones, values[: len(ones)], where=decided[: len(ones)])
            waiting = waiting[~decided[waiting]]
        graph.release(np.flatnonzero(is_open))
    return ones


def _implications(energy: Binary) -> tuple[Numbers, Flags]:
    """What holds in every optimum, for `Binary.substituted`."""
    graph, count = _Doubled(energy.capacities()), len(energy.slopes)
    false, values = 2 * count, (np.zeros(count, bool), np.ones(count, bool))
    equals = [(np.zeros(0, int), np.zeros(0, int))]  # nodes of the doubled graph
    is_news = np.zeros(count, bool)
    for variable in range(count):
        if is_news[variable]:
            continue
        report(f"Probing: {variable:,} of {count:,}")
        sides = []
        for value in values:
            graph.pin(np.array([variable]), value)
            sides.append(graph.solve().source_side)
        graph.release(np.array([variable]))
        always = np.flatnonzero(sides[0] & sides[1])
        alike = np.flatnonzero(sides[1] & sides[0].reshape(-1, 2)[:, ::-1].ravel())
        for nodes, other in ((always, false + 1), (alike, 2 * variable)):
            equals.append((nodes, np.full(len(nodes), other)))
            is_news[nodes >> 1] = True
    ends = np.concatenate(equals, axis=1).astype(np.int32)
    # Numbered by their first nodes, a class and its negation are 2k and 2k + 1.
    classes = components(false + 2, *np.concatenate([ends, ends ^ 1], axis=1))[::2]
    pairs, flips, constant = classes[:-1] >> 1, classes[:-1] & 1 == 1, classes[-1]
    targets = np.where(pairs == constant >> 1, -1, pairs - (pairs > constant >> 1))
    return targets.astype(np.int32), flips ^ ((targets < 0) & (constant & 1 == 1))


class _Doubled(Graph):
    def __init__(self, parts: Capacities) -> None:
        terminal, forward, backward = map(
            _narrowed, (parts.terminal, parts.forward, parts.backward)
        )
        self._own, self._floor = np.stack([terminal, -terminal], axis=1), parts.floor
        tails, heads = 2 * parts.tails, parts.heads
        pairs = (tails, heads ^ 1), (heads, tails ^ 1), [forward] * 2, [backward] * 2
        super().__init__(self._own.ravel(), *(np.stack(each, axis=1).ravel() for each in pairs))

    def _build(self, units: Units) -> Engine:
        engine = super()._build(units)
        engine.is_repeatable = True  # as the flow breaks ties between components
        return engine

    def pin(self, variables: NDArray[np.intp], values: Flags) -> None:
        pulls = np.where(values[variables], math.inf, -math.inf)
        self.set_terminal(np.append(2 * variables, 2 * variables + 1), np.append(pulls, -pulls))

    def release(self, variables: NDArray[np.intp]) -> None:
        self.set_terminal(
            np.append(2 * variables, 2 * variables + 1), self._own[variables].T.ravel()
        )

    def weakly(self) -> Partial:
        """As many variables as any minimum cut decides."""
        cut = self.solve()
        assert self._engine is not None
        assert isinstance(self._engine.net, Sparse)
        sides = cut.source_side.reshape(-1, 2)
        ranks = np.where(sides, 1, np.where(sides[:, ::-1], 2, 0)).astype(np.int32)
        _rank_components(self._engine.net, ranks.ravel(), *np.zeros((5, ranks.size), np.int32))
        return Partial(
            ranks[:, 0] < ranks[:, 1], ranks[:, 0] != ranks[:, 1], self._floor + cut.flow / 2
        )


def _narrowed(values: Floats) -> NDArray[Any]:
    """Small whole numbers make a graph sooner as integers."""
    small = np.clip(values, -(2**30), 2**30).astype(np.int32)
    return small if np.array_equal(small, values) else values


@kernel
def _rank_components(
    net: Sparse, ranks: Numbers, found: Numbers, lowest: Numbers, slots: Numbers, path: Numbers,
    stack: Numbers,
) -> None:  # fmt: skip
    """Number the strong components of the nodes of rank 0, each after all that it reaches.

    By Tarjan's algorithm (1972), on the arcs that have capacity left.
    """
    clock, rank, depth, height = 0, 0, 0, 0
    for root in range(len(ranks)):
        entering = -1 if ranks[root] else root
        while entering >= 0 or depth:
            if entering >= 0:
                clock += 1
                found[at(entering)] = lowest[at(entering)] = clock
                slots[at(entering)] = net.first[at(entering)]
                path[at(depth)] = stack[at(height)] = entering
                depth, height, entering = depth + 1, height + 1, -1
            node = at(path[at(depth - 1)])
            slot, stop = wide(slots[node]), net.first[node + at(1)]
            while slot < stop and entering < 0:
                other = wide(net.heads[at(slot)])
                if net.residual[at(slot)] > 0 and not ranks[at(other)]:
                    if found[at(other)]:
                        lowest[node] = min(lowest[node], lowest[at(other)])
                    else:
                        entering, slot = other, slot - 1  # to come back to
                slot += 1
            slots[node] = slot
            if entering < 0:
                depth -= 1
                if lowest[node] == found[node]:
                    rank += 1
                    while not ranks[node]:
                        height -= 1
                        ranks[at(stack[at(height)])] = rank
