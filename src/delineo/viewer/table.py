"""The measurements, as a table that can be sorted."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, Qt
from qtpy.QtWidgets import QTableView

from delineo.core.figures import figure, head
from delineo.core.table import Table


class Measurements(QTableView):
    def __init__(self) -> None:
        super().__init__()
        self._model = _Model()
        self.setModel(self._model)
        self.setSortingEnabled(True)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.verticalHeader().hide()
        self.horizontalHeader().setResizeContentsPrecision(20)

    def display(self, table: Table | None) -> None:
        header = self.horizontalHeader()
        self._model.columns = {head(n, table.unit): table[n] for n in table} if table else {}
        self._model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        self.resizeColumnsToContents()


class _Model(QAbstractTableModel):
    """Formats only the cells in view."""

    def __init__(self) -> None:
        super().__init__()
        self.columns: dict[str, Any] = {}
        self._rows = np.arange(0)

    def rowCount(self, parent: Any = None) -> int:
        return len(self._rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Any, role: int = 0) -> Any:
        is_name = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return list(self.columns)[section] if is_name else None

    def data(self, index: Any, role: int = 0) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = list(self.columns.values())[index.column()][self._rows[index.row()]]
        return figure(np.asarray(value).item() if value == value else None)

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        columns = list(self.columns.values()) or [np.arange(0)]
        self._rows = np.argsort(columns[column % len(columns)], kind="stable")
        if order == Qt.SortOrder.DescendingOrder:
            self._rows = self._rows[::-1]
        self.endResetModel()
