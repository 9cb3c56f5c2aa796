"""Segmentation from strokes, with the defaults: how fast, and how soon it starts."""

import tempfile

import numpy as np
from scipy import ndimage

import delineo as dl
from benchmarks import problems
from benchmarks.harness import command, heading, measure, row
from benchmarks.strokes import thin_strokes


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
            seconds = command(folder, "segment", "scan.tif", "--seeds", "seeds.tif", "-o", "o.tif")
            row(f"fibres, {side}³", f"{run.seconds:.2f}", round(run.peak_bytes / side**3),
                f"{seconds:.2f}")  # fmt: skip


def start_up():
    heading("Start-up", "command", "s")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("--help", "demo, compiling included", "demo"):
            row(name, f"{command(folder, name.split(',')[0], NUMBA_CACHE_DIR=folder):.2f}")
