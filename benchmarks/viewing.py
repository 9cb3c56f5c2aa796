"""From a stroke to its overlay, in a real napari window. It needs a display."""

import os
import statistics
import tempfile
import time
from functools import partial

import numpy as np
from scipy import ndimage

import delineo as dl
from benchmarks.harness import DATA, heading, row
from benchmarks.seeded import cases

_STROKES, _LENGTH = 15, 20


def _pictures():
    """Of one megapixel, with their strokes and truth."""
    for name in ("llama", "doll"):
        photo, seeds, truth = (
            dl.read(next((DATA / "grabcut" / part).glob(f"{name}.*")), labels=part != "images").data
            for part in ("images", "seeds", "truth")
        )
        zoom = np.divide(1024, seeds.shape)
        photo = dl.Image(ndimage.zoom(photo, (*zoom, 1), order=1), channel_axis=2)
        seeds, truth = (ndimage.zoom(each, zoom, order=0) for each in (seeds, 2 - (truth > 0)))
        yield f"{name}, 1024² RGB", photo, seeds, truth


class _GrowCut:
    """As 3D Slicer uses it: the filter keeps its distances, and floods only from new seeds."""

    def __init__(self, image, seeds):
        import itk

        grey = image.channels.mean(axis=0).reshape(-1, *seeds.shape[-2:])
        if len(grey) == 1:  # it takes no fewer than three slices
            grey = np.repeat(grey, 3, axis=0)
        self._itk = itk
        self._grower = itk.FastGrowCut.New(itk.image_from_array(grey.astype(np.float32)))
        self.update(seeds)

    def update(self, seeds):
        padded = seeds if seeds.ndim == 3 else np.pad(seeds[np.newaxis], ((1, 1), (0, 0), (0, 0)))
        marks = self._itk.image_from_array(padded.astype(np.uint8))
        start = time.perf_counter()
        self._grower.SetSeedImage(marks)
        self._grower.Update()
        seconds = time.perf_counter() - start
        if (self._itk.array_view_from_image(self._grower.GetOutput()) != padded)[padded > 0].any():
            raise SystemExit("itk-growcut missed the edit")
        return seconds


def viewer():
    from benchmarks.driving import Driver
    from delineo.viewer.window import open_window

    heading("From a stroke to its overlay", "case", "first result, s", "in view, s", "on screen, s",
            "all slices, s", "itk-growcut, s", "ratio", "itk-growcut afresh, s")  # fmt: skip
    volumes = [(f"{name}, 256³", *rest) for name, *rest in list(cases(256))[::2]]
    os.environ["XDG_STATE_HOME"] = (recovery := tempfile.TemporaryDirectory()).name
    for name, image, seeds, truth in [*_pictures(), *volumes]:
        panel, session = open_window(), dl.Session(image)
        panel.viewer.window.resize(1400, 900)
        driver = Driver(panel)
        driver.wait()
        session.set_seeds(seeds)
        start = time.perf_counter()
        panel.show_session(session, name)
        driver.wait()
        first = time.perf_counter() - start
        ours, edits = zip(*_strokes(driver, truth), strict=True)
        if (driver.pixels("segmentation") != dl.segment(image, session.seeds).labels).any():
            raise SystemExit(f"{name}: the overlay and a fresh run differ")
        panel.viewer.close()
        start = time.perf_counter()
        peer = _GrowCut(session.image, seeds)
        afresh = time.perf_counter() - start
        theirs = statistics.median(map(peer.update, edits))
        layer, screen, whole = np.median(ours, axis=0)
        row(name, f"{first:.2f}", f"{layer:.3f}", f"{screen:.3f}", f"{whole:.3f}", f"{theirs:.3f}",
            f"{theirs / layer:.1f}", f"{afresh:.2f}")  # fmt: skip
    recovery.cleanup()


def _strokes(driver, truth):
    """The seconds from letting go of the mouse, and the seeds then, for each of some strokes."""
    from qtpy.QtCore import QTimer

    rng, workspace, marks = np.random.default_rng(0), driver.panel.workspace, {}

    def on_refreshed(_):
        marks["whole"] = time.perf_counter()
        marks.setdefault("layer", marks["whole"])

    def on_drawn():
        if "layer" in marks:
            marks.setdefault("screen", time.perf_counter())

    overlay = driver.viewer.layers["segmentation"]
    overlay.events.set_data.connect(on_refreshed, position="last")
    driver.canvas.native.frameSwapped.connect(on_drawn)
    for _ in range(_STROKES):
        while True:
            *line, x = rng.integers(_LENGTH, np.subtract(truth.shape, 2 * _LENGTH))
            if np.ptp(truth[*line, x : x + _LENGTH]) == 0:
                break
        ends = (*line, x), (*line, x + _LENGTH)
        driver.panel.controls.tools.pick_label(int(truth[ends[0]]))
        driver.drag(*ends, release=False)
        driver.wait()
        marks.clear()
        start = time.perf_counter()
        QTimer.singleShot(0, partial(driver.release, ends[1]))
        driver.until(lambda: "screen" in marks)
        driver.wait()
        yield [marks[n] - start for n in ("layer", "screen", "whole")], workspace.session.seeds
