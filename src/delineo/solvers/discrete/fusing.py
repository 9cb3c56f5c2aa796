"""Moves in which each node chooses between two labels, on any model that can be cut."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from delineo.core.checks import counting
from delineo.core.errors import InputError
from delineo.core.results import Solution
from delineo.energies.cliques import Labels
from delineo.energies.mrf import MRF
from delineo.runtime.reporting import report
from delineo.solvers.discrete.choices import Chooser
from delineo.solvers.discrete.model import Best, Model
from delineo.solvers.discrete.roof import roof_dual


def fusion(
    mrf: MRF,
    *,
    start: ArrayLike | None = None,
    proposals: Iterable[ArrayLike] | None = None,
    iterations: int = 100,
) -> Solution:
    """Fusion moves (Lempitsky and others, 2010): take the best of each proposal, by QPBO."""
    mover = Mover(Best(Model(mrf, "fusion")), start)
    sweeps = counting("iterations", iterations)
    if proposals is None:
        mover.sweep_labels(sweeps, with_shifts=True)
    elif isinstance(proposals, Iterable):
        given = [mrf.flat_labels("a proposal", each) for each in proposals]
        mover.best.converged = until_at_rest(mover.fuse, given, sweeps)
    else:
        raise InputError(f"proposals is {proposals!r}: give a list of labellings")
    return mover.best.solution()


def swap(mrf: MRF, *, start: ArrayLike | None = None, iterations: int = 100) -> Solution:
    """Swap moves (Boykov, Veksler and Zabih, 2001): each pair of labels in turn, by one cut."""
    mover = Mover(Best(Model(mrf, "swap")), start)
    pairs = list(itertools.combinations(scattered(mrf.label_count), 2))
    mover.best.converged = until_at_rest(mover.swap, pairs, counting("iterations", iterations))
    return mover.best.solution()


def scattered(count: int) -> list[int]:
    """The labels, each far from the last few, so that the first moves give a rough answer.

    >>> scattered(6)
    [0, 4, 2, 1, 5, 3]
    """
    return sorted(range(count), key=lambda label: f"{label:016b}"[::-1])


def until_at_rest[T](move: Callable[[T], object], moves: Sequence[T], sweeps: int) -> bool:
    """Go round the `moves` until none changes anything. Returns whether that came about."""
    in_vain = 0
    for sweep in range(sweeps):
        for each in moves:
            if in_vain == len(moves):
                return True
            report(f"Making moves: sweep {sweep + 1}")
            in_vain = 0 if move(each) else in_vain + 1
    return in_vain == len(moves)


class Mover:
    """Each move returns whether it lowered the energy. What QPBO cannot decide stays."""

    def __init__(self, best: Best, start: ArrayLike | None = None) -> None:
        self.best, self._chooser = best, Chooser(best.model)
        if start is not None or not len(best.labels):
            best.offer(best.model.start(start))

    def sweep_labels(self, sweeps: int, with_shifts: bool = False) -> None:
        """Propose each label everywhere, and perhaps every label plus and minus one."""
        top = self.best.model.mrf.label_count - 1

        def propose(move: tuple[int, int]) -> bool:
            keeps, step = move
            labels = np.clip(keeps * self.best.labels.astype(np.int32) + step, 0, top)
            return self.fuse(labels.astype(np.uint16))

        moves = [(0, label) for label in scattered(top + 1)] + [(1, 1), (1, -1)] * with_shifts
        self.best.converged = until_at_rest(propose, moves, sweeps)

    def fuse(self, proposal: Labels) -> bool:
        choice = self._chooser.between(self.best.labels, proposal)
        ones, decided, _ = roof_dual(choice.energy)
        is_better = self.best.offer(choice.labels(ones))
        return is_better | (not decided.all() and self.best.offer(choice.labels(ones | ~decided)))

    def swap(self, pair: tuple[int, int]) -> bool:
        labels = self.best.labels
        is_in = (labels == pair[0]) | (labels == pair[1])
        first, second = (np.where(is_in, np.uint16(each), labels) for each in pair)
        choice = self._chooser.between(first, second, is_local=True)
        ones, decided, _ = roof_dual(choice.energy)
        moved = choice.labels(ones, decided, labels)
        return not np.array_equal(moved, labels) and self.best.offer(moved)
