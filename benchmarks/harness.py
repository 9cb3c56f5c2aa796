"""Times calls side by side, and prints the tables."""

import ctypes
import gc
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(__file__).parents[2] / "shared" / "data"

_ENOUGH_SECONDS = 1.5


class Run(NamedTuple):
    result: Any
    seconds: float
    peak_bytes: int  # resident, beyond what the process held before


def measure(call, repeats=3):
    """The best of up to `repeats` runs; slow calls run once. Memory is read as Linux gives it."""
    runs = []
    while len(runs) < repeats and sum(run.seconds for run in runs) < _ENOUGH_SECONDS:
        gc.collect()
        if not runs:
            ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before = _status("VmRSS")
        start = time.perf_counter()
        result = call()
        runs.append(Run(result, time.perf_counter() - start, _status("VmHWM") - before))
    return Run(result, min(run.seconds for run in runs), max(run.peak_bytes for run in runs))


def command(folder, *arguments, **environment):
    """The seconds that `delineo` takes in a process of its own."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "delineo", *arguments]
    subprocess.run(line, cwd=folder, env=os.environ | environment, check=True, capture_output=True)
    return time.perf_counter() - start


def race(title, cases, ours, peers):
    """Run `ours` and the `peers` on each (name, arguments), and check that the flows agree."""
    heading(title, "case", "ours, s", "bytes a node", *(f"{name}, s" for name in peers),
            "peer's bytes", "ratio")  # fmt: skip
    ratios, seconds = [], []
    for name, arguments in cases:
        ours(*arguments)  # so that compiling is not timed
        own = measure(lambda arguments=arguments: ours(*arguments))
        rivals = [measure(lambda p=peer, a=arguments: p(*a)) for peer in peers.values()]
        if any(rival.result.flow != own.result.flow for rival in rivals):
            raise SystemExit(f"{name}: the flows differ")
        best, nodes = min(rivals, key=lambda run: run.seconds), arguments[0].size
        ratios.append(best.seconds / own.seconds)
        seconds.append((best.seconds, own.seconds))
        row(name, f"{own.seconds:.3f}", round(own.peak_bytes / nodes),
            *(f"{rival.seconds:.2f}" for rival in rivals), round(best.peak_bytes / nodes),
            f"{ratios[-1]:.1f}")  # fmt: skip
    theirs, own = map(sum, zip(*seconds, strict=True))
    mean = statistics.geometric_mean(ratios)
    print(f"\nGeometric mean {mean:.1f}x, least {min(ratios):.1f}x, in total {theirs / own:.1f}x.")


def heading(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])
