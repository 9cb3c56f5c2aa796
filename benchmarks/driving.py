"""Works a real napari window with the mouse, for the benchmark, the screenshot and the tests."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

_LEFT, _NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


class Driver:
    """Points are indices into the image's array."""

    def __init__(self, panel):
        self.panel, self.viewer = panel, panel.viewer
        self.canvas = self.viewer.window._qt_viewer.canvas

    def until(self, is_so, seconds=180):
        """In Qt's own loop, as for a user: `processEvents` would keep the GIL while it draws."""
        deadline, loop, timer = time.monotonic() + seconds, QEventLoop(), QTimer(interval=2)
        timer.timeout.connect(lambda: (is_so() or time.monotonic() > deadline) and loop.quit())
        timer.start()
        loop.exec()
        timer.stop()
        if time.monotonic() > deadline:
            raise TimeoutError(f"the panel says {self.panel.footer.message.text()!r}")

    def wait(self):
        QApplication.processEvents()
        self.until(lambda: not self.panel.is_busy)
        QApplication.processEvents()

    def press(self, *name):
        """A button, by its text, or by a tool's target and name."""
        buttons = self.panel.buttons | (self.panel.controls.buttons if self.panel.controls else {})
        buttons[name if len(name) > 1 else name[0]].click()

    def pixels(self, layer):
        return self.panel.workspace.overlays.pixels(layer).copy()

    def look_at(self, point):
        world, dims = self._world(point), self.viewer.dims
        dims.set_point(dims.not_displayed, [world[axis] for axis in dims.not_displayed])

    def drag(self, *points, release=True):
        self.look_at(points[0])
        self.send(QEvent.Type.MouseButtonPress, points[0], _LEFT, _LEFT)
        for point in points[1:]:
            self.move(point, _LEFT)
        if release:
            self.release(points[-1])

    def release(self, point):
        self.send(QEvent.Type.MouseButtonRelease, point, _LEFT, _NONE)

    def move(self, point, held=_NONE):
        time.sleep(0.025)  # faster moves are dropped
        self.send(QEvent.Type.MouseMove, point, _NONE, held)
        QApplication.processEvents()

    def double_click(self, point):
        self.drag(point)
        self.send(QEvent.Type.MouseButtonDblClick, point, _LEFT, _LEFT)
        self.release(point)

    def paint(self, label, *points):
        self.panel.controls.tools.pick_label(label)
        self.drag(*points)

    def send(self, kind, point, button, held):
        camera, widget = self.viewer.scene.camera, self.canvas.native
        shown = np.take(self._world(point), self.viewer.dims.displayed)
        down, across = (shown - camera.center[-2:]) * camera.zoom
        at = QPointF(widget.width() / 2 + across, widget.height() / 2 + down)
        plain = Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(
            widget, QMouseEvent(kind, at, widget.mapToGlobal(at), button, held, plain)
        )

    def _world(self, point):
        overlays = self.panel.workspace.overlays
        own = np.take(point, overlays.placement.axes)
        return overlays.base.data_to_world(np.r_[np.zeros(overlays.base.ndim - len(own)), own])
