"""The solvers of random fields."""

import csv
import statistics
import time

import numpy as np

import delineo as dl
from benchmarks import fields, peers, problems
from benchmarks.harness import DATA, heading, measure, row

_FIELDS = {
    "tsukuba, Potts": lambda: fields.stereo("tsukuba", 1, 30),
    "tsukuba, linear to 2": lambda: fields.stereo("tsukuba", 2, 20),
    "teddy, Potts": lambda: fields.stereo("teddy", 1, 30),
    "teddy, linear to 4": lambda: fields.stereo("teddy", 4, 10),
    "cement 96³, 4 labels": lambda: fields.potts_volume("cement"),
    "bone 96³, 6 labels": lambda: fields.potts_volume("bone", labels=6, weight=100),
}


def moves():
    heading("Expansion moves", "energy", "bkgco, s", "expansion, s", "ratio", "energy, %",
            "fast-pd, s", "ratio", "energy, %")  # fmt: skip
    for name, make in _FIELDS.items():
        field = make()
        peer, cells = measure(peers.bkgco_expansion(*field)), []
        for method in ("expansion", "fast-pd"):
            dl.minimize(field.mrf(), method=method, iterations=1)
            own = measure(
                lambda field=field, method=method: dl.minimize(field.mrf(), method=method)
            )
            cells += [f"{own.seconds:.2f}", f"{peer.seconds / own.seconds:.1f}",
                      f"{100 * (own.result.energy / peer.result - 1):+.2f}"]  # fmt: skip
        row(name, f"{peer.seconds:.1f}", *cells)


def binary_problems():
    for name in fields.DISPARITIES:
        yield f"{name}, fusion move", fields.fusion_move(name)
    photograph = dl.read(DATA / "stereo/teddy/left.png").data.mean(axis=2)
    yield "teddy, 10% repelling", fields.frustrated(photograph, 0.1, 40)
    yield "teddy, 50% repelling", fields.frustrated(photograph, 0.5, 30)
    yield "cement 64³, 10% repelling", fields.frustrated(problems.cube("cement", 64), 0.1, 20)
    yield "bone 96³, 50% repelling", fields.frustrated(problems.cube("bone", 96), 0.5, 15)


def qpbo():
    heading("QPBO", "energy", "thinqpbo, s", "ours, s", "ratio", "it labels", "we label")
    ratios = []
    for name, problem in binary_problems():
        seconds, mrf = [], problem.mrf()
        for _ in range(3):
            peer, start = peers.thinqpbo_solver(*problem), time.perf_counter()
            peer.solve()
            peer.compute_weak_persistencies()
            seconds.append(time.perf_counter() - start)
        dl.minimize(mrf, method="qpbo")
        own = measure(lambda mrf=mrf: dl.minimize(mrf, method="qpbo"))
        ratios.append(min(seconds) / own.seconds)
        labelled = sum(peer.get_label(node) >= 0 for node in range(mrf.size))
        row(name, f"{min(seconds):.3f}", f"{own.seconds:.3f}", f"{ratios[-1]:.1f}",
            f"{labelled:,}", f"{np.count_nonzero(~own.result.undecided):,}")  # fmt: skip
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x.")


def uai():
    heading("auto on UAI models", "model", "optimum", "energy", "bound", "s")
    with (DATA / "mrf_uai/optima.csv").open() as file:
        for line in csv.DictReader(file):
            mrf = dl.MRF.read_uai(DATA / f"mrf_uai/{line['instance']}.uai")
            dl.minimize(mrf)  # so that compiling is not timed
            run = measure(lambda mrf=mrf: dl.minimize(mrf))
            figures = float(line["min_energy"]), run.result.energy, run.result.bound, run.seconds
            row(line["instance"], *(f"{each:.2f}" for each in figures))
