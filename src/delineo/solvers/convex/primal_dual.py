"""The one entry to the convex solver."""

from numpy.typing import ArrayLike

from delineo.core.checks import counting, positive
from delineo.core.device import DeviceName
from delineo.core.errors import InputError
from delineo.core.results import Optimum
from delineo.energies.convex import Convex
from delineo.energies.variation import TotalVariation
from delineo.solvers.convex.operators import solve_operators
from delineo.solvers.convex.variation import solve_variation


def primal_dual(
    problem: Convex | TotalVariation,
    *,
    start: Optimum | ArrayLike | None = None,
    tolerance: float = 1e-3,
    iterations: int = 10_000,
    device: DeviceName = "cpu",
    keep_dual: bool = True,
) -> Optimum:
    """Minimise f(x) + g(Kx) by the method of Chambolle and Pock (2011), over-relaxed.

    >>> from delineo.energies import Squares
    >>> found = primal_dual(TotalVariation(Squares([0, 0, 4, 4])), tolerance=1e-6)
    >>> found.x.round(2).tolist(), round(found.energy, 4), round(found.bound, 4)
    ([0.5, 0.5, 3.5, 3.5], 3.5, 3.5)

    Parameters
    ----------
    start
        A guess at x, or the result for a similar problem of the same shape.
    tolerance
        It stops once the energy is proved to be within this share of the minimum.
    iterations
        The most to run. The result says whether they were enough.
    device
        "cuda" solves a `TotalVariation` on an NVIDIA GPU.
    keep_dual
        False saves the dual variable's memory, which a later `start` then does without.
    """
    limits = positive("tolerance", tolerance), counting("iterations", iterations)
    if isinstance(problem, TotalVariation):
        return solve_variation(problem, start, *limits, device, keep_dual)
    if not isinstance(problem, Convex):
        raise InputError(
            f"problem is a {type(problem).__name__}: give a Convex or a TotalVariation"
        )
    if device != "cpu":
        raise InputError(f"device is {device!r}: a Convex runs on the cpu, with its own operators")
    return solve_operators(problem, start, *limits, keep_dual)
