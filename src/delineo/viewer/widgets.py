"""Small pieces of the panel."""

import html
from collections.abc import Callable

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QHBoxLayout,
    QListWidget,
    QPushButton,
    QScrollArea,
    QSlider,
    QWidget,
)


def tip(text: str) -> str:
    """Qt wraps a tooltip only if it is rich text."""
    return f"<p>{html.escape(text)}</p>"


def button(text: str, help: str, action: Callable[[], object]) -> QPushButton:
    own = QPushButton(text)
    own.setToolTip(tip(help))
    own.clicked.connect(lambda: action())
    return own


def later(owner: QObject, action: Callable[[], object]) -> None:
    """Once the present event is over, unless the owner is gone by then."""
    timer = QTimer(owner, singleShot=True)
    timer.timeout.connect(lambda: action())
    timer.timeout.connect(timer.deleteLater)
    timer.start(0)


def row(*widgets: QWidget) -> QHBoxLayout:
    line = QHBoxLayout()
    line.setContentsMargins(0, 0, 0, 0)
    line.setSpacing(3)
    for each in widgets:
        line.addWidget(each)
    return line


class Manners(QObject):
    """A click leaves the keys with napari, and the wheel scrolls without changing a value."""

    def teach(self, parent: QWidget) -> None:
        for each in parent.findChildren(QWidget):
            if isinstance(each, QAbstractButton | QComboBox | QListWidget | QScrollArea | QSlider):
                each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            if isinstance(each, QAbstractSpinBox):
                each.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            if isinstance(each, QAbstractSpinBox | QComboBox | QSlider):
                each.installEventFilter(self)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if is_wheel := event.type() == QEvent.Type.Wheel:
            event.ignore()  # which passes it on to the parent
        return is_wheel
