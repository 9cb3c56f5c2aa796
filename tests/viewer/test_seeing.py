"""What the window shows, and where the keys and the wheel go."""

import numpy as np
import pytest

import delineo as dl


def test_a_given_spacing_and_unit_keep_the_image_in_view(window):
    driver, ramp = window(), np.arange(20 * 30 * 30.0).reshape(20, 30, 30)
    driver.panel.show_session(dl.Session(ramp, spacing=2.5, unit="um"), "ramp")
    driver.wait()
    overlays, canvas = driver.panel.workspace.overlays, driver.viewer.screenshot(flash=False)
    assert overlays.sight.cursor()[0] == 9
    assert canvas[..., :3].any(axis=2).mean() > 0.3
    assert driver.viewer.scene.camera.center[1:] == pytest.approx((36.25, 36.25))


def test_rolling_gives_three_upright_views(painted):
    orders = []
    for _ in range(3):
        painted.viewer.dims.roll()
        painted.wait()
        orders.append(painted.viewer.dims.order)
    assert sorted(orders) == [(0, 1, 2), (1, 0, 2), (2, 0, 1)]


def test_a_click_takes_no_keys_and_the_wheel_changes_nothing(painted):
    from qtpy.QtCore import QPoint, QPointF, Qt
    from qtpy.QtGui import QWheelEvent
    from qtpy.QtWidgets import QApplication

    controls, before = painted.panel.controls, painted.panel.workspace.session.project
    for each in (controls.legend, controls.methods, controls.buttons["Undo"]):
        assert each.focusPolicy() == Qt.FocusPolicy.TabFocus
    keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    for each in (controls.methods, controls.smoothness.slider, controls.smoothness.number):
        turn = QWheelEvent(QPointF(5, 5), QPointF(5, 5), QPoint(), QPoint(0, -120), *keys, False)
        QApplication.sendEvent(each, turn)
    assert painted.panel.workspace.session.project is before


def test_a_ct_starts_on_soft_tissue_and_its_warnings_stay(window, tmp_path):
    import nibabel

    scan = nibabel.Nifti1Image(np.resize(np.int16([-1000, 40, 60, 2000]), (9, 9, 9)), np.eye(4))
    scan.header.set_xyzt_units("mm")
    scan.set_qform(np.diag([1, 1, 3, 1]), 1)
    scan.set_sform(np.eye(4), 1)
    nibabel.save(scan, tmp_path / "ct.nii")
    driver = window(tmp_path / "ct.nii")
    assert driver.panel.workspace.overlays.base.contrast_limits == [-250, 350]
    assert "sform" in driver.panel.footer.notice.text()


def test_the_panel_says_where_closed_work_is(painted, tmp_path):
    painted.panel.workspace.save(tmp_path / "ball.delineo")
    painted.viewer.layers.remove(painted.panel.workspace.overlays.base)
    painted.wait()
    assert "ball.delineo" in painted.panel.footer.notice.text()
