"""Continuous max-flow: against geometry, against graph cuts, at scale, and against the memory."""

import statistics

import numpy as np
from scipy import special

import delineo as dl
from benchmarks import peers, problems, surfaces
from benchmarks.harness import heading, measure, row
from delineo import terms
from delineo.energies import Linear, TotalVariation
from delineo.runtime.devices import Cpu
from delineo.runtime.threads import parallel_map, spans
from delineo.solvers import primal_dual
from delineo.solvers.convex.pace import Pace
from delineo.solvers.convex.passes import Passes
from delineo.solvers.convex.tiles import Tiles

_NORMALS = ((1, 0, 0), (1, 1, 0), (1, -1, 0), (1, 1, 1), (1, -1, 1), (3, 2, 1), (3, -2, 1))
_AREA = 1.5  # what a unit of it costs in a 6-connected cut of weight 1, on average
_LOOP_BYTES = 60  # x, its extrapolation, the cost, 16-bit weights and three flows, in two steps


def both(costs, weights, **options):
    """The energy and the inside, by continuous max-flow and by the nearest-neighbour cut."""
    found = primal_dual(TotalVariation(Linear(costs), weights), **options)
    return (found.energy, found.x > 0.5), dl.mincut(*surfaces.as_cut(costs, weights))


def shapes():
    heading("Measured over analytic", "quantity", "continuous", "nearest-neighbour cut")
    costs, weights, waist, area = surfaces.catenoid(80, 72)
    found = both(costs, weights)
    row("catenoid's area", *(f"{energy / area:.3f}" for energy, _ in found))
    waists = (np.sqrt(inside.sum(axis=(1, 2)).min() / np.pi) for _, inside in found)
    row("catenoid's waist", *(f"{each / waist:.3f}" for each in waists))
    row("disc's threshold", *(f"{_threshold(100, solver):.3f}" for solver in range(2)))
    angles = np.radians(range(0, 180, 5))
    lines = np.column_stack([np.cos(angles), np.sin(angles)])
    for name, normals in (("line", lines), ("plane", _NORMALS)):
        planes = (surfaces.tilted_disc(normal, 80) for normal in normals)
        costs = np.array([[e / area for e, _ in both(c, w)] for c, w, area in planes])
        row(f"{name}'s cost", *(f"{each.min():.3f} to {each.max():.3f}" for each in costs.T))


def _threshold(radius, solver, low=0.9, high=1.4):
    """The least gain a pixel at which a disc stays, over 2 / radius."""
    disc = np.linalg.norm(np.indices((3 * radius,) * 2) - (3 * radius - 1) / 2, axis=0) < radius
    for _ in range(9):
        middle = (low + high) / 2
        _, inside = both(np.where(disc, -2, 2) * middle / radius, 1.0, tolerance=1e-4)[solver]
        low, high = (low, middle) if inside.any() else (middle, high)
    return middle


def _relaxed(terminal, weights):
    """A cut's problem as a call. A pixel's weight is the geometric mean of its edges'."""
    costs = np.where(np.abs(terminal) < problems.HARD, -terminal, np.copysign(np.inf, -terminal))
    costs, own = costs.astype(np.float32), np.rint(np.cbrt(np.prod(weights, 0))).astype(np.uint16)

    def solve():
        found = primal_dual(TotalVariation(Linear(costs), own, strength=_AREA), keep_dual=False)
        return found.x > 0.5, found

    return solve


def _data_problems():
    """The name, the costs, what a unit of flat boundary costs, the volume, and any truth."""
    for width, noise in ((4, 1.0), (2, 0.5), (8, 2.0)):
        image, truth = surfaces.noisy_blobs(128, width, noise)
        terminal = np.rint(300 * (image - 0.5) / noise).astype(np.int32)
        yield f"blobs, noise {noise}", terminal, 225, None, truth
    for name in problems.HELD_OUT:
        volume = problems.cube(name, 128)
        for kind, cost in (("weak", 45), ("strong", 600)):
            yield f"{name}, {kind}", problems.volume_problem(volume, kind)[0], cost, volume, None


def _cut_weights(volume, shape, cost, connectivity):
    lengths = terms.crofton_weights(dl.neighbour_offsets(3, connectivity), (1, 1, 1))
    if volume is None:
        return [np.full(shape, round(cost * each), np.int32) for each in lengths]
    eases = problems.contrast_weights(volume[np.newaxis], connectivity, 1000)
    return [
        np.ceil(w * (cost * each / 1000)).astype(np.int32)
        for w, each in zip(eases, lengths, strict=True)
    ]


def data_term():
    heading("128³ with a data term", "case", "ours, s", "iterations", "6-connected, s", "ratio",
            "26-connected, s", "ratio", "wrong: ours, 6, 26")  # fmt: skip
    ratios = []
    for name, terminal, cost, volume, truth in _data_problems():
        nearest, full = (_cut_weights(volume, terminal.shape, cost, n) for n in (6, 26))
        solve = _relaxed(terminal, nearest)
        solve()
        own = measure(solve)
        runs = [
            measure(lambda w=w, t=terminal: peers.pymaxflow_grid(t, w)) for w in (nearest, full)
        ]
        ratios.append([run.seconds / own.seconds for run in runs])
        masks = own.result[0], *(run.result.source_side for run in runs)
        wrong = "" if truth is None else ", ".join(f"{np.mean(m != truth):.2%}" for m in masks)
        cells = [(f"{run.seconds:.2f}", f"{run.seconds / own.seconds:.1f}") for run in runs]
        row(name, f"{own.seconds:.3f}", own.result[1].iterations, *cells[0], *cells[1], wrong)
    _summarise(ratios)


def seeds_only():
    heading("128³ with seeds only, against dl.mincut", "case", "ours, s", "iterations",
            "6-connected, s", "ratio", "26-connected, s", "ratio")  # fmt: skip
    for kind in ("ball", "strokes"):
        ratios = []
        for name in ("brain MRI", "bone", "cement", *problems.HELD_OUT):
            cuts = [problems.volume_problem(problems.cube(name, 128), kind, n) for n in (6, 26)]
            calls = _relaxed(*cuts[0]), *(lambda cut=cut: dl.mincut(*cut) for cut in cuts)
            if not ratios:
                [call() for call in calls]
            own, *runs = map(measure, calls)
            assert own.result[1].converged
            ratios.append([run.seconds / own.seconds for run in runs])
            cells = [(f"{run.seconds:.2f}", f"{run.seconds / own.seconds:.1f}") for run in runs]
            row(
                f"{name}, {kind}",
                f"{own.seconds:.2f}",
                own.result[1].iterations,
                *cells[0],
                *cells[1],
            )
        _summarise(ratios)


def _summarise(ratios):
    for name, each in zip((6, 26), np.transpose(ratios), strict=True):
        mean = statistics.geometric_mean(each)
        print(f"{name}-connected: geometric mean {mean:.1f}x, least {each.min():.1f}x.")


def _large_problems(side):
    image, truth = surfaces.noisy_blobs(side)
    yield "noisy blobs, probabilities", image, {"probabilities": special.expit(image - 0.5)}
    lines = np.zeros(image.shape, np.uint8)
    lines[8::32, 8::32] = 1 + truth[8::32, 8::32]
    yield "noisy blobs, strokes", image, {"seeds": lines}
    del image, truth, lines
    volume = problems.cube("bone", side)
    yield "bone, two classes", volume, {"classes": 2}
    seeds = np.pad(np.zeros((side - 2,) * 3, np.uint8), 1, constant_values=1)
    seeds[(slice(3 * side // 8, 5 * side // 8),) * 3] = 2
    yield "bone, edges alone", volume, {"seeds": seeds, "appearance": False}


def continuous_at_scale():
    heading("dl.segment at 512³", "input", "s", "bytes a voxel", "gap")
    for side in (64, 512):  # the first compiles
        for name, image, options in _large_problems(side):
            run = measure(
                lambda i=image, o=options: dl.segment(i, method="continuous-max-flow", **o), 1
            )
            if side > 64:
                row(
                    name,
                    f"{run.seconds:.1f}",
                    f"{run.peak_bytes / side**3:.1f}",
                    f"{run.result.gap:.3%}",
                )
            del run


def bandwidth():
    source, target = np.ones((2, 1 << 28), np.float32)
    pieces = [slice(*span) for span in spans(0, len(source), 1 << 25)]
    copy = measure(lambda: parallel_map(lambda s: np.copyto(target[s], source[s]), pieces), 5)
    most = 2 * source.nbytes / copy.seconds
    heading(f"The inner loop, nothing skipped; a copy moves {most / 1e9:.0f} GB/s", "size", "loop",
            "billion voxel-iterations a second", "GB/s", "share of the copy's")  # fmt: skip
    for side in (128, 512):
        image = surfaces.noisy_blobs(side)[0]
        problem = TotalVariation(Linear(0.5 - image), (image > 1) + np.uint16(1))
        schedule = Pace(problem).schedule(0, 16, is_cold=False)
        for name in ("plain passes", "waves"):
            known = problem, problem.spread("x", 0.5), None
            engine = Tiles(*known) if name == "waves" else Passes(*known, 1, Cpu())
            engine.advance(schedule)
            rate = 16 * side**3 / measure(lambda e=engine, s=schedule: e.advance(s), 5).seconds
            moved = rate * _LOOP_BYTES
            row(f"{side}³", name, f"{rate / 1e9:.2f}", f"{moved / 1e9:.0f}", f"{moved / most:.0%}")
