"""The command that solves a graphical model: `minimize`."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from delineo import energies
from delineo.cli.options import with_options_of
from delineo.cli.terminal import print_json, print_table, showing_progress
from delineo.io.files import replacing
from delineo.io.outputs import check_outputs
from delineo.runtime.reporting import report
from delineo.runtime.threads import threads as thread_limit
from delineo.solvers.discrete import methods


@with_options_of(
    [methods.minimize], only=("method", "iterations", "temperature", "probe", "improve")
)
def minimize(
    model: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    subproblems: Literal["chains", "cliques"] | None = None,
    rng: int | None = None,
    threads: int | None = None,
    json: bool = False,
    **options: Any,
) -> None:
    """Find the labels of least energy in a Markov random field.

    Parameters
    ----------
    model
        A file in the UAI format.
    output
        A text file for the labels: one line, with a number from 0 for each variable.
    subproblems
        For dual-decomposition: chains, or one for each edge and clique.
    rng
        The seed of the methods that draw random numbers; by default 0.
    threads
        How many to use; by default one for each core.
    json
        Print the result as JSON, with the labels.
    """
    start = time.perf_counter()
    check_outputs([model], listing=output)
    with showing_progress(), thread_limit(threads):
        report("Reading")
        mrf = energies.MRF.read_uai(model)
        found = methods.minimize(mrf, subproblems=subproblems, rng=rng, **options)
    labels = found.labels.tolist()
    if output:
        with replacing(output) as draft:
            draft.write_text(" ".join(map(str, labels)) + "\n", encoding="ascii")
    facts = {
        "method": found.method,
        "variables": mrf.size,
        "energy": found.energy,
        "bound": found.bound,
        "converged": found.converged,
        "undecided": None if found.undecided is None else int(found.undecided.sum()),
        "seconds": round(time.perf_counter() - start, 3),
    }
    if json:
        print_json({**facts, "labels": labels})
    else:
        print_table([(name, _plain(value)) for name, value in facts.items() if value is not None])


def _plain(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)
