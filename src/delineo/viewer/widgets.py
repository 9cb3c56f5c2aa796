"""Small pieces of the panel."""

import html
from collections.abc import Callable

from qtpy.QtCore import QObject, QTimer
from qtpy.QtWidgets import QHBoxLayout, QPushButton, QWidget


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
