"""The loop of every primal-dual run: iterate and measure until the duality gap is small."""

import math
from typing import NamedTuple, Protocol

from delineo.runtime.reporting import record, report

#: The share of each change that is made once more. It converges for any share below 1.
BEYOND = 0.9

_FEWEST, _MOST = 4, 16  # iterations between two measurements


class Run(Protocol):
    #: An energy this small counts as none: no share of a minimum of 0 could be reached.
    trifle: float
    #: No energy is below 0.
    is_positive: bool

    def advance(self, done: int, count: int) -> None:
        """The last iteration leaves both variables within their domains."""

    def measure(self) -> tuple[float, float]:
        """The energy, and by how much it may exceed the minimum."""

    def neglect(self, gap: float) -> None:
        """Until it is next measured, parts that hold this much of the gap may be left alone."""


class Outcome(NamedTuple):
    energy: float
    bound: float
    converged: bool
    iterations: int


def converge(run: Run, tolerance: float, iterations: int, is_warm: bool = False) -> Outcome:
    """A warm run is measured at once, to find where there is work."""
    done, count, before = 0, 1 if is_warm else _MOST, math.inf
    while True:
        count = min(count, iterations - done)
        run.advance(done, count)
        done += count
        energy, gap = run.measure()
        gap = max(gap, 0) if math.isfinite(energy + gap) else math.inf
        record("Duality gap, as a share of the energy", gap / (abs(energy) or 1))
        enough = tolerance * max(abs(energy), run.trifle)
        is_close = bool(gap <= enough < math.inf) or (run.is_positive and energy == 0)
        if is_close or done == iterations:
            bound = energy - gap if gap < math.inf else -math.inf
            return Outcome(energy, max(bound, 0) if run.is_positive else bound, is_close, done)
        report(f"Solving: the gap is {gap / (abs(energy) or 1):.2%} after {done:,} steps")
        run.neglect(max(0.02 * gap, 0.3 * enough) if gap < before else 0)
        if enough > 0 and gap < before < math.inf:
            needed = count * math.log(gap / enough) / math.log(before / gap)
            count = int(min(max(1.3 * needed + 2, _FEWEST), _MOST))
        else:
            count = _MOST
        before = gap
