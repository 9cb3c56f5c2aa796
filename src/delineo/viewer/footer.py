"""The foot of the panel: progress and messages."""

from collections.abc import Sequence

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QLabel, QProgressBar, QVBoxLayout, QWidget

_AMBER = "color: #e69f00"
_PATIENCE = 300  # milliseconds of work before its progress shows


class Footer(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.notice, self.status, self.message = (
            QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText) for _ in range(3)
        )
        self.bar = QProgressBar(maximum=0, textVisible=False)
        self.bar.setMaximumHeight(6)
        self._progress = ""
        self._ticker = QTimer(self, interval=_PATIENCE)
        self._ticker.timeout.connect(self._display_progress)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        for widget in (self.bar, self.status, self.notice, self.message):
            column.addWidget(widget)
        self.notice.setStyleSheet(_AMBER)
        self.notify([])
        self.rest()

    def notify(self, notes: Sequence[str]) -> None:
        """Of the image in use. They stay while messages come and go."""
        self.notice.setText("\n".join(dict.fromkeys(notes)))
        self.notice.setVisible(bool(notes))

    def tell(self, text: str) -> None:
        self._say(text, "")

    def complain(self, text: str) -> None:
        self._say(text, _AMBER)

    def note_progress(self, status: str) -> None:
        self._progress = status
        if not self._ticker.isActive():
            self._ticker.start()

    def rest(self) -> None:
        self._ticker.stop()
        self.bar.hide()
        self.status.hide()

    def _display_progress(self) -> None:
        self.status.setText(self._progress)
        self.bar.show()
        self.status.show()

    def _say(self, text: str, style: str) -> None:
        if style != self.message.styleSheet():
            self.message.setStyleSheet(style)
        self.message.setText(text)
