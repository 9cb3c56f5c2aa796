"""The list of labels."""

from collections.abc import Collection, Mapping

from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from delineo.core.legend import Colour, colour_of, name_of
from delineo.viewer.widgets import tip

_ID = Qt.ItemDataRole.UserRole
_EDITABLE = Qt.ItemFlag.ItemIsEditable | Qt.ItemFlag.ItemIsUserCheckable


class Legend(QListWidget):
    picked = Signal(int)
    renamed = Signal(int, str)
    hidden = Signal(int, bool)

    def __init__(self) -> None:
        super().__init__()
        self._shown: list[tuple[int, str, Colour, bool]] = []
        self.setFixedHeight(92)
        self.setToolTip(
            tip("Click to paint with a label, double-click to name it, untick to hide.")
        )
        self.currentRowChanged.connect(self._on_row)
        self.itemChanged.connect(self._on_changed)

    def display(
        self,
        ids: Collection[int],
        names: Mapping[int, str],
        colours: Mapping[int, Colour],
        hidden: Collection[int],
        current: int,
    ) -> None:
        rows = [(n, name_of(n, names), colour_of(n, colours), n in hidden) for n in sorted(ids)]
        with QSignalBlocker(self):
            if rows != self._shown:
                self._shown = rows
                while self.count() > len(rows):
                    self.takeItem(len(rows))
                for row, entry in enumerate(rows):
                    self._fill(self.item(row) or QListWidgetItem(self), *entry)
            self.setCurrentRow(sorted(ids).index(current))

    def _fill(self, item: QListWidgetItem, label: int, name: str, rgb: Colour, hide: bool) -> None:
        swatch = QPixmap(12, 12)
        swatch.fill(QColor(*rgb))
        icon = QIcon(swatch)
        icon.addPixmap(swatch, QIcon.Mode.Selected)
        item.setIcon(icon)
        item.setText(name)
        item.setData(_ID, label)
        item.setFlags(item.flags() | _EDITABLE)
        item.setCheckState(Qt.CheckState.Unchecked if hide else Qt.CheckState.Checked)

    def _on_row(self, row: int) -> None:
        if row >= 0:
            self.picked.emit(self._shown[row][0])

    def _on_changed(self, item: QListWidgetItem) -> None:
        label, name, _, was_hidden = self._shown[self.row(item)]
        self._shown[self.row(item)] = label, item.text(), _, was_hidden
        if (item.checkState() == Qt.CheckState.Unchecked) != was_hidden:
            self.hidden.emit(label, not was_hidden)
        elif item.text() != name:
            self.renamed.emit(label, item.text())
