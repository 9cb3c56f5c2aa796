"""The one call that reaches all the solvers of an MRF. It loads only the one that it needs."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from delineo.core.checks import one_of
from delineo.core.errors import InputError
from delineo.core.results import Solution
from delineo.solvers import discrete

if TYPE_CHECKING:
    from delineo.energies.mrf import MRF

SOLVERS = tuple(name.replace("_", "-") for name in dir(discrete))


def minimize(
    mrf: "MRF",
    *,
    method: str = "auto",
    start: ArrayLike | None = None,
    iterations: int | None = None,
    temperature: float | None = None,
    probe: bool | None = None,
    improve: int | None = None,
    proposals: Iterable[ArrayLike] | None = None,
    subproblems: Literal["chains", "cliques"] | Sequence[ArrayLike] | None = None,
    rng: int | np.random.Generator | None = None,
) -> Solution:
    """Find labels of low energy, with a bound on the least if the solver has one.

    Parameters
    ----------
    mrf
        The model.
    method
        auto, graph-cut, qpbo, elimination, expansion, fast-pd, swap, fusion, trw-s,
        belief-propagation, dual-decomposition, icm, hcf, mean-field or annealing.
    start
        Labels to start from.
    iterations
        The most sweeps over the nodes or the moves. The result says whether they were enough.
    temperature
        For mean-field, by default 1. For annealing the first, by default chosen from the costs.
    probe
        For qpbo: try both labels of each undecided node, which decides more of them.
    improve
        For qpbo: how many rounds to spend on lowering the energy of the undecided nodes.
    proposals
        For fusion: labellings to take parts from. By default each label everywhere, and the
        present labels plus and minus one.
    subproblems
        For dual-decomposition: "chains", "cliques" for one to each edge and clique, or your own as
        lists of nodes.
    rng
        The seed of annealing, improving and auto; by default 0.

    Examples
    --------
    >>> from delineo import MRF
    >>> best = minimize(MRF([[0, 9, 9], [9, 9, 9], [9, 9, 0]], "quadratic"))
    >>> best.labels.tolist(), best.energy, best.bound
    ([0, 1, 2], 11, 11)
    """
    given = {
        "start": start, "iterations": iterations, "temperature": temperature, "probe": probe,
        "improve": improve, "proposals": proposals, "subproblems": subproblems, "rng": rng,
    }  # fmt: skip
    options = {name: value for name, value in given.items() if value is not None}
    one_of("method", method, SOLVERS)
    for name in options:
        if name not in _options_of(method):
            others = ", ".join(other for other in SOLVERS if name in _options_of(other))
            raise InputError(f"{method} has no option {name}: choose a method that has: {others}")
    return _solver(method)(mrf, **options)


def _solver(method: str) -> Callable[..., Solution]:
    return getattr(discrete, method.replace("-", "_"))


def _options_of(method: str) -> list[str]:
    return list(inspect.signature(_solver(method)).parameters)
