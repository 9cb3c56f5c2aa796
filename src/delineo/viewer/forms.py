"""Controls for a function's options, made from its signature and its docstring."""

import contextlib
import inspect
import math
import typing
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import UnionType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QSlider,
    QWidget,
)

from delineo.viewer.widgets import row, tip

Option = tuple[inspect.Parameter, str]

_STEPS = 20  # of a dial, in a factor of ten
_NONE, _KEPT, _FILE = "none", "in use", "a file…"


class Dial(QWidget):
    """A slider from a tenth to ten, beside a box that takes any number."""

    #: With True if it only amends the last value, within one drag.
    turned = Signal(float, bool)

    def __init__(self, title: str, least: float) -> None:
        super().__init__()
        self.slider, self.number = QSlider(Qt.Orientation.Horizontal), QDoubleSpinBox()
        self.slider.setRange(-_STEPS, _STEPS)
        self.number.setRange(least, 1000)
        self.number.setSingleStep(0.1)
        self.number.setKeyboardTracking(False)
        self.number.setValue(1)
        self._has_moved = False
        self.setLayout(row(QLabel(title), self.slider, self.number))
        self.slider.valueChanged.connect(self._on_slid)
        self.slider.sliderPressed.connect(lambda: setattr(self, "_has_moved", False))
        self.number.valueChanged.connect(lambda value: self.turned.emit(value, False))

    def display(self, value: float) -> None:
        with QSignalBlocker(self.slider), QSignalBlocker(self.number):
            self.number.setValue(value)
            if not self.slider.isSliderDown():
                self.slider.setValue(round(_STEPS * math.log10(max(value, 0.1))))

    def _on_slid(self, step: int) -> None:
        amends, self._has_moved = self._has_moved and self.slider.isSliderDown(), True
        self.turned.emit(round(10 ** (step / _STEPS), 2), amends)


class Choice(QComboBox):
    """Of a layer or a file."""

    chosen = Signal(object)  # None, a layer or a path

    def __init__(self, layers: Callable[[], list[Any]], title: str = _NONE) -> None:
        super().__init__()
        self._layers, self._listed, self._title = layers, list[Any](), title
        self.display(None)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.activated.connect(self._on_activated)

    def display(self, value: Any) -> None:
        self._listed = self._layers()
        self.clear()
        self.addItems(
            [self._title if value is None else _KEPT, *(each.name for each in self._listed)]
        )
        self.addItems([_FILE] if value is None else [_FILE, _NONE])

    def showPopup(self) -> None:
        self.display(None if self.itemText(0) == self._title else True)
        super().showPopup()

    def _on_activated(self, index: int) -> None:
        self.setCurrentIndex(0)
        if 0 < index <= len(self._listed):
            self.chosen.emit(self._listed[index - 1])
        elif index > len(self._listed) + 1:
            self.chosen.emit(None)
        elif index and (path := QFileDialog.getOpenFileName(self, "Choose a file")[0]):
            self.chosen.emit(Path(path))


class Form(QWidget):
    """An empty field stands for the option's default. The method checks what is typed."""

    changed = Signal(str, object)

    def __init__(self, layers: Callable[[], list[Any]]) -> None:
        super().__init__()
        self.fields: dict[str, Any] = {}
        self._layers, self._rows = layers, QFormLayout(self)
        self._defaults: dict[str, Any] = {}
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setVerticalSpacing(2)

    def build(self, options: Iterable[Option]) -> None:
        while self._rows.rowCount():
            self._rows.removeRow(0)
        self.fields, self._defaults = {}, {}
        for option, text in options:
            field = self.fields[option.name] = self._field(option)
            field.setToolTip(tip(text))
            self._defaults[option.name] = option.default
            self._rows.addRow(option.name.replace("_", " "), field)

    def display(self, values: Mapping[str, Any]) -> None:
        for name, field in self.fields.items():
            value = values.get(name, self._defaults[name])
            if isinstance(field, Choice):
                field.display(value)
            elif isinstance(field, QComboBox):
                field.setCurrentIndex(max(field.findData(value), 0))
            elif isinstance(field, QCheckBox):
                field.setChecked(bool(value))
            elif not field.isModified():
                field.setText(as_text(values.get(name)))

    def _field(self, option: inspect.Parameter) -> QWidget:
        def tell(value: Any) -> None:
            self.changed.emit(option.name, value)

        kinds = _kinds(option.annotation)
        is_array = option.annotation == ArrayLike | None and option.name != "spacing"
        if is_array or option.name == "model":
            choice = Choice(self._layers if is_array else list)
            choice.chosen.connect(tell)
            return choice
        if all(typing.get_origin(each) is Literal for each in kinds):
            menu = QComboBox()
            values = [value for each in kinds for value in typing.get_args(each)]
            for value in [None] * (option.default is None) + values:
                menu.addItem("default" if value is None else str(value), value)
            menu.activated.connect(lambda index: tell(menu.itemData(index)))
            return menu
        if kinds == [bool]:
            box = QCheckBox()
            box.clicked.connect(tell)
            return box
        line = QLineEdit()
        line.setPlaceholderText(as_text(option.default) or "default")

        def on_finished() -> None:
            if line.isModified():
                line.setModified(False)
                tell(parsed(line.text()))

        line.editingFinished.connect(on_finished)
        return line


def parsed(text: str) -> Any:
    """Nothing, a number or several; or else the text itself."""
    # A comma with no space after it may be a decimal one, so it is left for the method to refuse.
    with contextlib.suppress(ValueError):
        words = text.replace(", ", " ").split()
        numbers = [int(each) if each.lstrip("+-").isdecimal() else float(each) for each in words]
        return numbers if len(numbers) > 1 else next(iter(numbers), None)
    return text.strip()


def as_text(value: Any) -> str:
    return "" if value is None else " ".join(map(str, np.ravel(np.array(value, object))))


def _kinds(annotation: Any) -> list[Any]:
    """The members of a union, but for None."""
    members = typing.get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    return [each for each in members if each is not type(None)]
