"""Nothing loses strokes."""

import os
import shutil
import subprocess
import sys

import numpy as np

import delineo as dl


def test_unsaved_work_is_offered_when_the_image_is_opened_again(window, painted, ball, tmp_path):
    strokes = painted.pixels("strokes")
    driver = window(shutil.copy(ball[0], tmp_path / "moved.nii.gz"))
    assert not driver.pixels("strokes").any()
    (kept,) = (tmp_path / "unsaved").iterdir()
    assert set(np.load(kept)) == {"delineo.json", "seeds"}
    assert b"ball" not in np.load(kept)["delineo.json"]
    driver.press("Restore")
    driver.wait()
    np.testing.assert_array_equal(driver.pixels("strokes"), strokes)
    assert driver.pixels("segmentation").all()
    driver.panel.workspace.save(tmp_path / "work.delineo")
    assert not list((tmp_path / "unsaved").iterdir())


def test_a_project_is_saved_as_it_changes(painted, tmp_path):
    path = tmp_path / "work.delineo"
    painted.panel.workspace.save(path)
    painted.paint(3, (2, 5, 5))
    painted.until(lambda: np.load(path)["seeds"][2, 5, 5] == 3, seconds=30)


def test_a_project_that_another_window_saved_is_left_alone(painted, ball, tmp_path):
    path = tmp_path / "work.delineo"
    painted.panel.workspace.save(path)
    dl.Session(dl.read(ball[0])).save(path)
    painted.paint(3, (2, 5, 5))
    painted.wait()
    painted.panel.workspace.autosave.flush()
    assert "from elsewhere" in painted.panel.footer.message.text()
    assert not np.load(path)["seeds"].any()
    assert np.load(next((tmp_path / "unsaved").iterdir()))["seeds"][2, 5, 5] == 3


def test_files_that_cannot_be_read_or_written_are_messages(painted, tmp_path):
    strokes = painted.pixels("strokes")
    for name in ("bad.delineo", "bad.nii.gz"):
        (tmp_path / name).write_bytes(b"nonsense")
        painted.panel.open(tmp_path / name)
        assert name in painted.panel.footer.message.text()
    painted.panel.workspace.save(tmp_path / "bad.nii.gz" / "work.delineo")
    assert "cannot write" in painted.panel.footer.message.text()
    np.testing.assert_array_equal(painted.pixels("strokes"), strokes)


def test_removed_layers_come_back(painted, ball):
    strokes, layers = painted.pixels("strokes"), painted.viewer.layers
    for name in ("strokes", "segmentation"):
        layers.remove(name)
    painted.press("strokes", "brush")
    np.testing.assert_array_equal(painted.pixels("strokes"), strokes)
    layers.remove("ball")
    painted.wait()
    assert not len(layers)
    painted.panel.open(ball[0])
    painted.press("Restore")
    np.testing.assert_array_equal(painted.pixels("strokes"), strokes)


def test_the_command_opens_a_window_whose_last_stroke_is_saved_at_exit(ball, tmp_path):
    script = """
import sys, napari
from delineo.cli.app import main
def paint():
    with (layer := napari.current_viewer().layers["strokes"]).block_history():
        layer.paint((10, 20, 24), 4)
napari.run = paint
sys.exit(main("view ball.nii.gz --project new.delineo --smoothness 3 --names 4=ball".split()))
"""
    state = {"XDG_STATE_HOME": str(tmp_path), "NAPARI_CONFIG": ""}
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | state, timeout=300,
                          capture_output=True, text=True)  # fmt: skip
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    session = dl.Session.open("new.delineo")
    assert (session.seeds[10, 20, 24], session.smoothness) == (4, 3)
    assert session.project.names == {4: "ball"}
