"""The controls for one workspace."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image as ImageLayer
from napari.layers import Labels
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QComboBox,
    QLabel,
    QVBoxLayout,
    QWidget,
)

from delineo.core.docstrings import documented_options, summary_of
from delineo.core.image import Image
from delineo.core.legend import colour_of
from delineo.io.formats import read
from delineo.io.points import read_seeds
from delineo.segmentation.methods import METHODS, segment
from delineo.segmentation.project import GENERAL
from delineo.segmentation.session import Session
from delineo.segmentation.splitting import split
from delineo.viewer.files import as_written
from delineo.viewer.forms import Choice, Dial, Form
from delineo.viewer.legend import Legend
from delineo.viewer.table import Measurements
from delineo.viewer.tools import Tools
from delineo.viewer.widgets import button, row, tip
from delineo.viewer.workspace import Workspace

_TOOLS = {
    "strokes": {
        "brush": "Paint strokes, from which the method finds the rest.",
        "eraser": "Erase strokes.",
        "polygon": "Click corners, and double-click to fill them as a stroke.",
        "live-wire": "Click along an edge, and double-click to fill the outline as a stroke.",
        "box": "Drag a box round one object. Label 1 then marks it, and any other the rest.",
    },
    "corrections": {
        "brush": "Paint the result itself. It stays so, whatever the method finds.",
        "eraser": "Leave the result with no label.",
        "polygon": "Click corners, and double-click to fill them in the result.",
        "live-wire": "Click along an edge, and double-click to fill the outline in the result.",
        "release": "Hand corrected pixels back to the method.",
    },
}
_TABLE_HEIGHT = 150
_SELDOM = ("spacing", *GENERAL)


class Controls(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.tools = workspace, Tools(workspace)
        #: By their tool's (target, name), or else by their text.
        self.buttons: dict[Any, Any] = {}
        self._ids, self._method, self._dock = {1, 2}, "", None
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(4)
        for add in (self._add_labels, self._add_tools, self._add_method, self._add_objects):
            add()
        self._add_views()
        self._column.addStretch()
        workspace.configured.connect(self._display)
        workspace.counted.connect(self._display_labels)
        workspace.measured.connect(self.table.display)
        self.tools.changed.connect(self._display_tools)

    def release(self) -> None:
        self.tools.close()
        self._display_table_dock(False)

    def _button(self, text: str, help: str, action: Callable[[], object]) -> Any:
        self.buttons[text] = button(text, help, action)
        return self.buttons[text]

    def _check(self, text: str, help: str, action: Callable[[bool], object]) -> Any:
        box = self.buttons[text] = QCheckBox(text)
        box.setToolTip(tip(help))
        box.clicked.connect(lambda: action(box.isChecked()))
        return box

    def _tool(self, target: str, name: str, help: str) -> Any:
        own = button(name.capitalize(), help, partial(self._toggle_tool, target, name))
        own.setCheckable(True)
        self.buttons[target, name] = own
        return own

    def _add_labels(self) -> None:
        self.legend = Legend()
        self.legend.picked.connect(self.tools.pick_label)
        self.legend.renamed.connect(lambda label, name: self._edit(Session.rename, label, name))
        self.legend.hidden.connect(self.workspace.hide_label)
        self.importer = Choice(partial(self._layers, Labels), "Import…")
        self.importer.setToolTip(tip("Replace the strokes by a labels layer, an image or points."))
        self.importer.chosen.connect(self.import_strokes)
        self._column.addWidget(self.legend)
        add = self._button("Add label", "Paint with a new label.", self._add_label)
        colour = self._button("Colour…", "Choose this label's colour.", self._choose_colour)
        self._column.addLayout(row(add, colour, self.importer))

    def _add_tools(self) -> None:
        for target, title in zip(_TOOLS, ("Strokes", "Correct the result"), strict=True):
            self._column.addWidget(QLabel(title))
            self._column.addLayout(row(*(self._tool(target, *t) for t in _TOOLS[target].items())))
        undo = self._button("Undo", "Take back the last edit: Ctrl+Z.", self.workspace.undo)
        redo = self._button("Redo", "Make it again: Ctrl+Shift+Z.", self.workspace.redo)
        self._column.addLayout(row(undo, redo))

    def _add_method(self) -> None:
        self.methods = QComboBox()
        self.methods.addItems(list(METHODS))
        self.methods.textActivated.connect(partial(self._edit, Session.configure))
        self._summary = QLabel(wordWrap=True)
        self._summary.setEnabled(False)
        self.smoothness = Dial("Smoothness", 0)
        self.smoothness.turned.connect(partial(self._turn, self._set_option, "smoothness"))
        self.options, self.more = (Form(partial(self._layers, ImageLayer | Labels)) for _ in "ab")
        for form in (self.options, self.more):
            form.changed.connect(self._set_option)
        self.more.hide()
        more = self._check("More options", "Those that go with any method.", self.more.setVisible)
        self._column.addLayout(row(QLabel("Method"), self.methods))
        for widget in (self._summary, self.smoothness, self.options, more, self.more):
            self._column.addWidget(widget)

    def _add_objects(self) -> None:
        options = {option.name: (option, text) for option, text in documented_options(split)}
        self.sensitivity = Dial("Sensitivity", 0.01)
        self.sensitivity.setToolTip(tip(options.pop("sensitivity")[1]))
        self.sensitivity.turned.connect(partial(self._turn, self._set_splitting, "sensitivity"))
        self.splitting = Form(list)
        self.splitting.build(each for name, each in options.items() if name != "spacing")
        self.splitting.changed.connect(self._set_splitting)

        def switch(is_on: bool) -> None:
            self._edit(Session.split if is_on else Session.unsplit)

        check = self._check("Split objects", summary_of(split), switch)
        merge = self._tool("strokes", "merge", "Click two objects to make them one.")
        self._column.addLayout(row(check, merge))
        self._column.addWidget(self.sensitivity)
        self._column.addWidget(self.splitting)

    def _add_views(self) -> None:
        self.table = Measurements()
        show = self.workspace.show_extra
        doubt = "Go where a stroke would help most. Press again for the next."
        self._column.addLayout(
            row(
                self._check("Confidence", "Red where it is low.", partial(show, "confidence")),
                self._button("Least certain slice", doubt, self.workspace.go_to_doubt),
            )
        )
        self._column.addLayout(
            row(
                self._check("Measurements", "A row for each label.", self._display_table_dock),
                self._check("3D surface", "Of the ticked labels.", self._show_surface),
            )
        )

    def import_strokes(self, source: Any) -> None:
        with self.workspace.editing() as session:
            is_file = isinstance(source, Path)
            session.set_seeds(read_seeds(source, session.image) if is_file else self._of(source))

    def _of(self, layer: Any) -> Image:
        """A copy, as the layer may be painted later."""
        data, state, _ = layer.as_layer_data_tuple()
        image = as_written(data, state)
        image.data = image.data.copy()
        return image

    def _layers(self, kind: Any) -> list[Any]:
        layers, overlays = self.workspace.viewer.layers, self.workspace.overlays
        return [each for each in layers if isinstance(each, kind) and not overlays.holds(each)]

    def _edit(self, action: Callable[..., object], *arguments: Any, **options: Any) -> None:
        with self.workspace.editing() as session:
            action(session, *arguments, **options)
        self._display()

    def _turn(self, put: Callable[[str, Any], None], name: str, value: float, amends: bool) -> None:
        """One drag is one edit."""
        if amends:
            self.workspace.session.undo()
        put(name, value)

    def _set_option(self, name: str, value: Any) -> None:
        def put(session: Session) -> None:
            own = value
            if isinstance(value, Path) and name != "model":
                own = read(value, labels=name == "mask")
            elif isinstance(value, ImageLayer | Labels):
                own = self._of(value)
            session.configure(**{name: own})

        self._edit(put)

    def _set_splitting(self, name: str, value: Any) -> None:
        self._edit(
            Session.split, **{**(self.workspace.session.project.splitting or {}), name: value}
        )

    def _toggle_tool(self, target: str, name: str) -> None:
        self.tools.choose(
            target, "" if (target, name) == (self.tools.target, self.tools.tool) else name
        )

    def _add_label(self) -> None:
        self.tools.pick_label(max(self._listed()) + 1)

    def _choose_colour(self) -> None:
        label = self.tools.label
        now = QColor(*colour_of(label, self.workspace.session.project.colours))
        if (new := QColorDialog.getColor(now, self)).isValid():
            self._edit(Session.rename, label, colour=(new.red(), new.green(), new.blue()))

    def _show_surface(self, is_on: bool) -> None:
        self.workspace.show_extra("surface", is_on)
        dims = self.workspace.viewer.dims
        if self.workspace.session.image.geometry.ndim == 3:
            dims.order = tuple(range(dims.ndim)) if is_on else dims.order  # or it may be mirrored
            dims.ndisplay = 3 if is_on else 2
            self.tools.choose("strokes", "" if is_on else "brush")

    def _listed(self) -> set[int]:
        project, outcome = self.workspace.session.project, self.workspace.outcome
        self._ids |= {self.tools.label}
        named = outcome.labels if outcome else project
        return {*self._ids, *named.names, *named.colours, *self.workspace.ids} - {0}

    def _display(self) -> None:
        project = self.workspace.session.project
        options = {
            option.name: (option, text)
            for option, text in documented_options(METHODS[project.method])
        }
        if project.method != self._method:
            self._method, function = project.method, METHODS[project.method]
            self.methods.setCurrentText(project.method)
            self._summary.setText(summary_of(function))
            self.smoothness.setVisible("smoothness" in options)
            self.smoothness.setToolTip(tip(options.pop("smoothness", (None, ""))[1]))
            options |= {
                each[0].name: each
                for each in documented_options(segment)
                if each[0].name in GENERAL
            }
            options.pop("channel_axis", None)
            self.options.build(each for name, each in options.items() if name not in _SELDOM)
            self.more.build(each for name, each in options.items() if name in _SELDOM)
        self.smoothness.display(self.workspace.session.smoothness)
        self.options.display(project.options)
        self.more.display(project.options)
        is_split = project.splitting is not None
        self.buttons["Split objects"].setChecked(is_split)
        self.buttons["strokes", "merge"].setEnabled(is_split)
        self.sensitivity.setVisible(is_split)
        self.splitting.setVisible(is_split)
        self.sensitivity.display((project.splitting or {}).get("sensitivity", 1.0))
        self.splitting.display(project.splitting or {})
        self._display_labels()

    def _display_labels(self) -> None:
        workspace = self.workspace
        named = workspace.outcome.labels if workspace.outcome else workspace.session.project
        self.legend.display(
            self._listed(), named.names, named.colours, workspace.hidden, self.tools.label
        )

    def _display_tools(self) -> None:
        for key, each in self.buttons.items():
            if isinstance(key, tuple):
                each.setChecked(key == (self.tools.target, self.tools.tool))
        self._display_labels()

    def _display_table_dock(self, is_on: bool) -> None:
        self.workspace.show_extra("table", is_on)
        if is_on and self._dock is None:
            window = self.workspace.viewer.window
            self._dock = window.add_dock_widget(self.table, name="Measurements", area="bottom")
            self._dock.parent().resizeDocks([self._dock], [_TABLE_HEIGHT], Qt.Orientation.Vertical)
        elif self._dock is not None:
            self._dock.setVisible(is_on)
