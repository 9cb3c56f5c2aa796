import threading
from inspect import signature

import numpy as np
import pytest

import delineo as dl
from delineo.runtime.reporting import report
from delineo.segmentation import METHODS


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def type_in(field, text):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    field.selectAll()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)


def choose_method(driver, name):
    driver.panel.controls.methods.textActivated.emit(name)
    driver.wait()


def test_open_paint_erase_undo_save_reopen_export(window, painted, ball, answer, run, tmp_path):
    driver, (path, truth) = painted, ball
    strokes, labels = driver.pixels("strokes"), driver.pixels("segmentation")
    assert (strokes[10, 20, 18:31] == 1).all()
    assert not np.delete(strokes, 10, axis=0).any()
    assert dice(labels == 1, truth) > 0.97
    np.testing.assert_array_equal(labels, dl.segment(dl.read(path), strokes))
    red, _, blue, _ = driver.viewer.screenshot(flash=False).astype(int).T
    assert (blue - red > 30).mean() > 0.05 < (red - blue > 30).mean()

    driver.press("strokes", "eraser")
    driver.viewer.layers["strokes"].brush_size = 7
    driver.drag((10, 20, 16), (10, 20, 32))
    driver.wait()
    assert "two labels" in driver.panel.footer.message.text()
    assert not driver.pixels("segmentation").any()
    driver.press("Undo")
    driver.wait()
    assert not driver.panel.footer.message.text()
    np.testing.assert_array_equal(driver.pixels("strokes"), strokes)
    driver.press("Redo")
    assert not (driver.pixels("strokes") == 1).any()
    driver.viewer.layers["strokes"].undo()  # as Ctrl+Z does

    controls = driver.panel.controls
    controls.legend.item(0).setText("<b>ball</b>")
    controls.smoothness.number.setValue(2.5)
    driver.wait()
    labels = driver.pixels("segmentation")
    answer(tmp_path / "work")
    driver.press("Save as…")

    driver = window()
    answer(tmp_path / "work.delineo")
    driver.press("Open…")
    driver.wait()
    np.testing.assert_array_equal(driver.pixels("strokes"), strokes)
    np.testing.assert_array_equal(driver.pixels("segmentation"), labels)
    assert driver.panel.controls.legend.item(0).text() == "<b>ball</b>"
    assert driver.panel.controls.smoothness.number.value() == 2.5
    for name in ("mask.seg.nrrd", "sizes.csv", "ball.stl"):
        answer(tmp_path / name)
        driver.press("Export…")
        driver.wait()
        assert driver.panel.footer.message.text() == f"Wrote {name}."
    assert run("segment --project work.delineo -o again.nii.gz")[0] == 0
    for name in ("mask.seg.nrrd", "again.nii.gz"):
        mask = dl.read(name, labels=True)
        np.testing.assert_array_equal(mask, labels)
        np.testing.assert_allclose(mask.to_world([3, 4, 5]), dl.read(path).to_world([3, 4, 5]))
        assert mask.metadata["names"][1] == "<b>ball</b>"
    assert "<b>ball</b>" in (tmp_path / "sizes.csv").read_text()


def test_an_export_never_replaces_the_image(painted, ball):
    before = ball[0].read_bytes()
    painted.panel.workspace.export(ball[0])
    painted.wait()
    assert "also an input" in painted.panel.footer.message.text()
    assert ball[0].read_bytes() == before


def test_a_newer_stroke_cancels_a_solve_that_shows_its_progress(painted, monkeypatch):
    threads, tick = [], threading.Event()

    def endless(image, seeds=None):
        threads.append(threading.current_thread())
        while not seeds[10, 5, 5]:
            report("Thinking")
            tick.wait(0.005)
        return dl.segmentation.voronoi(image, seeds)

    monkeypatch.setitem(METHODS, "endless", endless)
    with painted.panel.workspace.editing() as session:
        session.configure("endless")
    painted.until(lambda: painted.panel.footer.status.text() == "Thinking")
    assert painted.panel.footer.bar.isVisible()
    painted.paint(3, (10, 5, 5))
    painted.wait()
    assert len(threads) == 2
    assert threading.main_thread() not in threads
    assert painted.pixels("segmentation")[0, 0, 0] == 3
    assert not painted.panel.footer.bar.isVisible()


def test_the_slice_in_view_comes_first_and_is_final(painted):
    seen, layer = [], painted.viewer.layers["segmentation"]
    painted.panel.workspace.session.correct((14, 1, 1), 0)
    painted.look_at((14, 0, 0))
    layer.events.set_data.connect(lambda _: seen.append(painted.pixels("segmentation")))
    painted.paint(3, (14, 5, 3), (14, 30, 3))
    painted.wait()
    early, final = seen[-2:]
    assert (early != final).any()
    np.testing.assert_array_equal(early[14], final[14])


def test_a_bug_in_a_method_is_a_message_and_the_strokes_stay(painted, monkeypatch):
    strokes = painted.pixels("strokes")
    monkeypatch.setitem(METHODS, "broken", lambda image, seeds: 1 / 0)
    with painted.panel.workspace.editing() as session:
        session.configure("broken")
    painted.wait()
    assert "ZeroDivisionError" in painted.panel.footer.message.text()
    assert not painted.pixels("segmentation").any()
    np.testing.assert_array_equal(painted.panel.workspace.session.seeds, strokes)


def test_every_method_has_a_field_for_each_option(painted):
    controls = painted.panel.controls
    assert [controls.methods.itemText(n) for n in range(controls.methods.count())] == list(METHODS)
    for name, function in METHODS.items():
        painted.panel.workspace.worker.start = lambda *_: None  # only the form is in question
        controls.methods.textActivated.emit(name)
        own = {k: v for k, v in signature(function).parameters.items() if v.kind is v.KEYWORD_ONLY}
        fields = {*controls.options.fields, *controls.more.fields, "smoothness", "channel_axis"}
        assert fields >= own.keys()
        assert controls.smoothness.isHidden() != ("smoothness" in own)


def test_options_are_typed_chosen_and_undone(painted, ball):
    controls, scan = painted.panel.controls, dl.read(ball[0])
    choose_method(painted, "threshold")
    type_in(controls.options.fields["low"], "120")
    painted.wait()
    np.testing.assert_array_equal(painted.pixels("segmentation"), scan.data >= 120)
    assert "no use for strokes" in painted.panel.footer.message.text()
    type_in(controls.options.fields["low"], "1,5")
    painted.wait()
    assert painted.panel.footer.message.text().count("low") == 1
    painted.press("Undo")
    assert controls.options.fields["low"].text() == "120"

    half = np.zeros(scan.shape, np.uint8)
    half[:10] = 1
    base = painted.viewer.layers["ball"]
    painted.viewer.add_labels(half, name="half", scale=base.scale, translate=base.translate,
                              units=base.units)  # fmt: skip
    menu = controls.options.fields["mask"]
    menu.showPopup()
    menu.hidePopup()
    menu.activated.emit(menu.findText("half"))
    painted.wait()
    np.testing.assert_array_equal(painted.pixels("segmentation"), (scan.data >= 120) * half)


def test_one_drag_of_the_slider_is_one_edit(painted):
    slider, session = painted.panel.controls.smoothness.slider, painted.panel.workspace.session
    slider.setSliderDown(True)
    for step in (5, 10, 20):
        slider.setValue(step)
    slider.setSliderDown(False)
    assert session.smoothness == 10
    painted.press("Undo")
    assert (session.smoothness, slider.value()) == (1, 0)
    assert (session.seeds == 2).any()


def test_corrections_outlast_later_solves(painted):
    painted.viewer.layers.selection.active = painted.viewer.layers["segmentation"]
    painted.viewer.layers["segmentation"].mode = "paint"
    painted.paint(1, (10, 14, 24), (10, 3, 24))  # from inside the ball
    painted.press("corrections", "eraser")
    painted.drag((10, 35, 8))
    painted.press("corrections", "polygon")
    for corner in ((4, 30, 40), (4, 40, 40), (4, 40, 50)):
        painted.drag(corner)
    painted.double_click((4, 30, 50))
    painted.press("strokes", "brush")
    painted.paint(3, (10, 12, 20), (10, 12, 21))
    painted.paint(3, (9, 14, 20), (9, 10, 28))
    painted.wait()
    labels = painted.pixels("segmentation")
    assert (labels[10, 3:15, 24] == 1).all()
    assert labels[10, 35, 8] == 0
    assert (labels[4, 31:40, 41:50] == 1).all()
    painted.press("corrections", "release")
    painted.drag((10, 14, 24), (10, 3, 24))
    painted.wait()
    assert painted.pixels("segmentation")[10, [3, 11], 24].tolist() == [2, 3]


def test_filling_the_result_corrects_it(painted):
    painted.viewer.layers["segmentation"].fill((8, 20, 24), 5)
    painted.wait()
    assert painted.panel.workspace.session.result.labels[7:10, 20, 24].tolist() == [1, 5, 1]


def test_a_box_finds_the_object(window, ball):
    driver = window(ball[0])
    driver.press("strokes", "box")
    driver.drag((10, 5, 9), (10, 20, 20), (10, 35, 39))
    driver.wait()
    assert driver.panel.controls.options.fields["box"].text() == "2 5 9 19 36 40"
    assert dice(driver.pixels("segmentation") == 1, ball[1]) > 0.97
    assert len(driver.viewer.layers["guide"].data) == 4
    driver.look_at((0, 0, 0))
    assert not len(driver.viewer.layers["guide"].data)


@pytest.mark.parametrize(("target", "layer"), [("corrections", "segmentation"), ("strokes",) * 2])
def test_the_live_wire_follows_the_edge_in_any_view(window, ball, target, layer):
    driver = window(ball[0])
    driver.viewer.dims.order = 1, 0, 2
    driver.viewer.reset_view()
    driver.press(target, "live-wire")
    for point in ((10, 20, 13), (5, 20, 24), (10, 20, 35)):
        driver.drag(point)
    driver.move((15, 20, 24))
    driver.wait()
    assert len(driver.viewer.layers["guide"].data) > 20
    zoom = driver.viewer.scene.camera.zoom
    driver.double_click((15, 20, 24))
    driver.wait()
    inside = driver.pixels(layer) == 1
    assert inside.sum() == inside[:, 20].sum()
    assert dice(inside[:, 20], ball[1][:, 20]) > 0.9
    assert driver.viewer.scene.camera.zoom == zoom


def test_phases_are_split_merged_and_measured(window, tmp_path):
    y, x = np.indices((60, 100))
    discs = np.min([np.hypot(y - 30, x - each) for each in (20, 43, 80)], axis=0) < 13
    dl.write(
        "discs.png",
        (150 * discs + np.random.default_rng(0).integers(20, size=y.shape)).astype("u1"),
    )
    driver = window(tmp_path / "discs.png")
    choose_method(driver, "phases")
    np.testing.assert_array_equal(driver.pixels("segmentation"), 1 + discs)
    driver.press("Split objects")
    driver.press("Measurements")
    driver.wait()
    table = driver.panel.controls.table.model()
    assert (driver.panel.footer.message.text(), table.rowCount()) == ("Objects: 3", 3)
    driver.panel.controls.sensitivity.slider.setValue(-20)
    driver.wait()
    assert table.rowCount() == 2
    driver.press("Undo")
    driver.wait()
    driver.press("strokes", "merge")
    driver.drag((30, 43))
    driver.drag((30, 80))
    driver.wait()
    left, middle, right = driver.pixels("objects")[30, [20, 43, 80]]
    assert left != middle == right
    areas = [float(table.data(table.index(row, 1))) for row in range(table.rowCount())]
    assert sum(areas) == discs.sum()


def test_confidence_leads_to_the_least_certain_slice(window, ball):
    scan = dl.read(ball[0])
    scan.data[3, 10:35, 10:40] = np.random.default_rng(0).normal(100, 15, (25, 30))
    dl.write(ball[0], scan)
    driver = window(ball[0])
    choose_method(driver, "random-walker")
    driver.paint(1, (10, 20, 18), (10, 20, 30))
    driver.paint(2, (10, 42, 5), (10, 42, 50), (10, 5, 50))
    driver.press("Confidence")
    driver.wait()
    confidence = driver.panel.workspace.session.result.confidence
    np.testing.assert_array_equal(driver.viewer.layers["confidence"].data, confidence)
    driver.press("Least certain slice")
    driver.wait()
    worst = np.square(1 - confidence).sum(axis=(1, 2)).argmax()
    assert driver.panel.workspace.overlays.sight.cursor()[0] == worst != 10


def test_the_surface_lies_on_its_voxels(painted, ball):
    painted.press("3D surface")
    painted.wait()
    layers = painted.viewer.layers
    assert [each.name for each in layers if each.visible] == ["surface"]
    centre = layers["ball"].data_to_world(np.argwhere(ball[1]).mean(axis=0))
    np.testing.assert_allclose(
        np.linalg.norm(layers["surface"].vertices - centre, axis=1), 12, 0.15
    )
    assert painted.viewer.screenshot(flash=False)[..., 2].max() > 200  # lit from outside
    painted.press("3D surface")
    assert [each.name for each in layers if each.visible] == ["ball", "segmentation", "strokes"]


def test_the_layers_scale_is_the_sessions_spacing(painted):
    layers, session = painted.viewer.layers, painted.panel.workspace.session
    layers["ball"].scale = -4, -1, -1
    assert session.result.geometry.spacing == (4, 1, 1)
    assert layers["strokes"].scale.tolist() == [-4, -1, -1]
    painted.press("Undo")
    assert layers["ball"].scale.tolist() == layers["strokes"].scale.tolist() == [-2, -1, -1]


def test_a_time_series_is_followed_from_one_frame(window, tmp_path):
    y, x = np.indices((40, 60))
    truth = np.array([np.hypot(y - 20, x - 20 - 2 * t) < 9 for t in range(4)])
    film = 100 * truth + np.random.default_rng(0).integers(20, size=truth.shape)
    dl.write("film.tif", dl.Image(film.astype("u1"), time_axis=0))
    driver = window(tmp_path / "film.tif")
    driver.paint(1, (1, 20, 18), (1, 20, 26))
    driver.paint(2, (1, 4, 4), (1, 4, 55), (1, 36, 55))
    driver.wait()
    assert dice(driver.pixels("segmentation") == 1, truth) > 0.97
