"""Minimum cuts, from arrays in to mask out."""

import statistics

import numpy as np

import delineo as dl
from benchmarks import peers, problems
from benchmarks.harness import heading, measure, race, row

_PYMAXFLOW = {"PyMaxflow": peers.pymaxflow_grid}


def _volume_cases(names, side, connectivity):
    for name in names:
        volume = problems.cube(name, side)
        for kind in problems.KINDS:
            yield f"{name}, {kind}", problems.volume_problem(volume, kind, connectivity)


def volumes():
    race("128³, 6-connected", _volume_cases(problems.VOLUMES, 128, 6), dl.mincut, _PYMAXFLOW)


def held_out():
    cases = _volume_cases(problems.HELD_OUT, 128, 6)
    race("128³, 6-connected, not tuned on", cases, dl.mincut, _PYMAXFLOW)


def diagonals():
    cases = _volume_cases(("brain MRI", "bone", "cement"), 80, 26)
    race("80³, 26-connected", cases, dl.mincut, _PYMAXFLOW)


def floats():
    cases = (
        (
            name,
            (terminal.astype(np.float32) / 64, [each.astype(np.float32) / 64 for each in weights]),
        )
        for name, (terminal, weights) in _volume_cases(("brain MRI",), 128, 6)
    )
    race("128³, 6-connected, float32", cases, dl.mincut, _PYMAXFLOW)


def photographs():
    cases = (
        (name, problems.photograph_problem(image, seeds))
        for name, image, seeds, _ in problems.photographs()
    )
    race("Photographs, hard seeds, 4-connected", cases, dl.mincut, _PYMAXFLOW)


def graphs():
    def cases():
        for name, problem in _volume_cases(("brain MRI", "bone"), 96, 6):
            yield f"{name}, as edges", problems.as_graph(*problem)
            if "strokes" not in name:
                yield f"{name}, point cloud", problems.point_cloud(*problem)
        yield "directed mesh", problems.layered_mesh()

    rivals = {"PyMaxflow": peers.pymaxflow_graph, "thinhpf": peers.thinhpf_graph}
    race("General graphs", cases(), lambda *graph: dl.Graph(*graph).solve(), rivals)


def scale():
    heading("Size and threads", "case", "threads", "s", "ns a voxel", "bytes a voxel")
    dl.mincut(*problems.volume_problem(problems.cube("brain template", 128), "strong"))  # compiles
    for kind, side in (("weak", 128), ("weak", 512), ("strong", 128), ("strong", 512)):
        problem = problems.volume_problem(problems.cube("brain template", side), kind)
        for count in (1, 2) if side == 128 else (2,):
            with dl.threads(count):
                run = measure(lambda problem=problem: dl.mincut(*problem))
            row(f"brain template, {kind}, {side}³", count, f"{run.seconds:.2f}",
                round(run.seconds / side**3 * 1e9), round(run.peak_bytes / side**3))  # fmt: skip


def edits():
    heading("Solving again after a stroke, 128³", "case", "fresh, s", "again, s (median)", "ratio")
    rng = np.random.default_rng(0)
    for name, (terminal, weights) in _volume_cases(("brain MRI",), 128, 6):
        grid, times = dl.Grid(terminal, weights), []
        side = grid.solve().source_side
        for z, y, x in rng.integers(20, 88, (9, 3)):
            stroke = np.s_[z, y, x : x + 20]
            terminal[stroke] = value = -problems.HARD if side[z, y, x] else problems.HARD
            run = measure(lambda g=grid, s=stroke, v=value: (g.set_terminal(s, v), g.solve()), 1)
            times.append(run.seconds)
        fresh = measure(lambda t=terminal, w=weights: dl.mincut(t, w))
        if not np.array_equal(fresh.result.source_side, run.result[1].source_side):
            raise SystemExit(f"{name}: the cuts differ")
        again = statistics.median(times)
        row(name, f"{fresh.seconds:.3f}", f"{again:.3f}", f"{fresh.seconds / again:.1f}")
