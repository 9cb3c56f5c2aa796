"""Segmentation from strokes, with the defaults: how good, how fast, and how soon it starts."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from scipy import ndimage

import delineo as dl
from benchmarks import problems
from benchmarks.harness import DATA, heading, measure, row
from benchmarks.strokes import dice, thin_strokes


def _brains(paint):
    for path in sorted((DATA / "brain_ibsr/images").iterdir()):
        tissue = dl.read(DATA / "brain_ibsr/truth" / path.name).data
        yield dl.read(path), paint(np.uint8(1) + (tissue == 3), tissue), tissue == 3


def _in_box(labels, tissue):
    box = ndimage.find_objects(np.minimum(tissue, 1))[0]
    strokes = np.zeros_like(labels)
    strokes[box] = thin_strokes(labels[box], margin=0, axis=0)
    return strokes


def _organs():
    scan, organs = (dl.read(DATA / f"abdomen/ct_3mm/{n}.nii.gz") for n in ("image", "reference"))
    for organ in (1, 2, 5):  # spleen, right kidney, liver
        truth = organs.data == organ
        yield scan, thin_strokes(1 + truth, plane_step=6, line_step=10, margin=2), truth


def _embryo():
    scan, truth = (dl.read(DATA / f"nuclei_3d/{n}/embryo_16cell.tif") for n in ("images", "truth"))
    yield scan, thin_strokes(1 + (truth.data > 0)), truth.data > 0


def quality():
    sets = {
        "white matter, lines across the volume": _brains(lambda labels, _: thin_strokes(labels)),
        "white matter, lines up to the borders": _brains(_in_box),
        "white matter, lines in the brain only": _brains(lambda a, b: thin_strokes(a * (b > 0))),
        "abdominal organs": _organs(),
        "embryo nuclei": _embryo(),
        "photographs": (
            (im, seeds, truth == 255) for _, im, seeds, truth in problems.photographs()
        ),
    }
    heading("Graph cut from strokes", "set", "cases", "painted", "mean Dice", "least", "mean s")
    for name, cases in sets.items():
        results = []
        for image, seeds, truth in cases:
            dl.segment(image, seeds)  # so that compiling is not timed
            run = measure(lambda image=image, seeds=seeds: dl.segment(image, seeds), 2)
            results.append((np.mean(seeds > 0), dice(run.result.labels == 2, truth), run.seconds))
        painted, scores, seconds = np.transpose(results)
        row(name, len(scores), f"{painted.mean():.2%}", f"{scores.mean():.3f}",
            f"{scores.min():.3f}", f"{seconds.mean():.2f}")  # fmt: skip


def end_to_end():
    heading("From strokes to labels", "input", "Python, s", "bytes a voxel", "command line, s")
    with tempfile.TemporaryDirectory() as folder:
        for side in (64, 128, 256, 512):
            volume = problems.cube("fibres", side)
            middle = ndimage.gaussian_filter(volume[:64, :64, :64], 1)
            seeds = np.zeros_like(volume)
            seeds[:64, :64, :64] = thin_strokes(np.uint8(1) + (middle > middle.mean()))
            dl.write(f"{folder}/scan.tif", volume)
            dl.write(f"{folder}/seeds.tif", seeds)
            dl.segment(volume[:64, :64, :64], seeds[:64, :64, :64])
            run = measure(lambda volume=volume, seeds=seeds: dl.segment(volume, seeds))
            seconds = _command(folder, "segment", "scan.tif", "--seeds", "seeds.tif", "-o", "o.tif")
            row(f"fibres, {side}³", f"{run.seconds:.2f}", round(run.peak_bytes / side**3),
                f"{seconds:.2f}")  # fmt: skip


def start_up():
    heading("Start-up", "command", "s")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("--help", "demo, compiling included", "demo"):
            row(name, f"{_command(folder, name.split(',')[0], NUMBA_CACHE_DIR=folder):.2f}")


def _command(folder, *arguments, **environment):
    start = time.perf_counter()
    command = [sys.executable, "-m", "delineo", *arguments]
    subprocess.run(
        command, cwd=folder, env=os.environ | environment, check=True, capture_output=True
    )
    return time.perf_counter() - start
