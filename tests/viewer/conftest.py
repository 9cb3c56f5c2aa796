import sys

import numpy as np
import pytest

import delineo as dl
from delineo.cli.view import has_display


@pytest.fixture(autouse=True)
def _sandbox(tmp_path, monkeypatch):
    """Qt would only print what a slot raises."""
    if not has_display():
        pytest.skip("there is no display for the viewer: run the tests under xvfb-run")
    monkeypatch.setenv("NAPARI_CONFIG", "")
    from delineo.viewer import autosave

    monkeypatch.setattr(autosave, "recovery_folder", lambda: tmp_path / "unsaved")
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: raised.append(error))
    yield
    if raised:
        raise raised[0]


@pytest.fixture
def window(_sandbox):
    """Opens a window, perhaps with a file, and gives its driver."""
    import napari

    from benchmarks.driving import Driver
    from delineo.viewer.window import open_window

    def open_with(path=None):
        napari.Viewer.close_all()
        driver = Driver(open_window())
        driver.viewer.window.resize(1200, 850)
        driver.wait()
        if path is not None:
            driver.panel.open(path)
            driver.wait()
        return driver

    yield open_with
    napari.Viewer.close_all()


@pytest.fixture
def answer(monkeypatch):
    """Sets what the file dialogs return."""
    from qtpy.QtWidgets import QFileDialog

    def choose(path):
        for name in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))

    return choose


@pytest.fixture
def ball(tmp_path):
    """A file with a noisy ball, stored as NIfTI's usually are, and the truth."""
    z, y, x = np.indices((20, 48, 56))
    truth = np.hypot(np.hypot(2 * (z - 10), y - 20), x - 24) < 12
    pixels = (100 * truth + np.random.default_rng(0).normal(50, 8, truth.shape)).astype(np.int16)
    geometry = dl.Geometry([[0, 0, 2], [0, -1, 0], [-1, 0, 0]], [30, 20, -10], "mm")
    dl.write(tmp_path / "ball.nii.gz", dl.Image(pixels, geometry=geometry))
    return tmp_path / "ball.nii.gz", truth


@pytest.fixture
def painted(window, ball):
    driver = window(ball[0])
    driver.paint(1, (10, 20, 18), (10, 20, 30))
    driver.paint(2, (10, 42, 5), (10, 42, 50), (10, 5, 50))
    driver.wait()
    return driver
