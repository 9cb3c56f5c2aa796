"""The dock widget: the choice of an image and its files."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.layers import Image as ImageLayer
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFrame,
    QLabel,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from delineo.core.errors import InputError, warnings_as_notes
from delineo.io.suffixes import (
    MESH_SUFFIXES,
    PROJECT_SUFFIX,
    TABLE_SUFFIXES,
    WRITTEN_SUFFIXES,
    is_project,
    stem_of,
)
from delineo.segmentation.project_file import ProjectFile, digest
from delineo.segmentation.session import Session
from delineo.viewer.controls import Controls
from delineo.viewer.files import SAMPLE_STROKES, image_layers, read_layers
from delineo.viewer.footer import Footer
from delineo.viewer.placement import KEY, Scan, scan_of
from delineo.viewer.widgets import Manners, button, later, row
from delineo.viewer.worker import is_python_alive, message_of
from delineo.viewer.workspace import Workspace

_EXPORTS = {"Labels": WRITTEN_SUFFIXES, "Measurements": TABLE_SUFFIXES, "Surface": MESH_SUFFIXES}


class Panel(QWidget):
    """Works on one image at a time: at first, the first that the viewer has."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        # napari's proxy swaps the warning filters at each access, which other threads would feel.
        self.viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.controls: Controls | None = None
        self._listed: list[Any] = []
        self._left_over: Path | None = None
        self.images = QComboBox()
        self.images.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.images.activated.connect(lambda index: self.work_on(self._listed[index]))
        self.buttons = {
            text: button(text, help, action)
            for text, help, action in (
                ("Open…", "An image or a project.", self._ask_open),
                ("Save as…", "Strokes, names and options, as a project.", self._ask_save),
                ("Export…", "The labels, the measurements or the surface.", self._ask_export),
                ("Restore", "Go on from there, in place of the present strokes.", self._restore),
                ("Discard", "Delete that work.", self._discard),
            )
        }
        self.footer = Footer()
        self._offer, self._offer_text = QWidget(), QLabel(wordWrap=True)
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._manners = Manners(self)
        self._lay_out()
        self._manners.teach(self)
        layers = self.viewer.layers.events
        layers.inserted.connect(self._on_inserted)
        layers.removing.connect(self._make_canvas_current)
        layers.removed.connect(self._on_layers)
        self.destroyed.connect(_leaver(self))
        self._on_layers()
        self._start_by_itself()

    @property
    def workspace(self) -> Workspace:
        if self.controls is None:
            raise InputError("there is no image: open one")
        return self.controls.workspace

    @property
    def is_busy(self) -> bool:
        """Whether the layers have yet to catch up with the last edit."""
        controls = self.controls
        return bool(controls and (self.workspace.worker.is_busy or controls.tools.tracer.is_busy))

    def open(self, path: Path) -> None:
        """An image or a project, in place of the last; or labels, to take as strokes or a mask."""

        def load() -> None:
            if self.controls is not None and is_project(path):
                saved, image = ProjectFile.read(path), self.workspace.session.image
                if saved.digest == digest(image):  # so its file may have moved
                    session = Session.open(path, image)
                    session.source = self.workspace.session.source
                    self._begin(self.workspace.overlays.base, session, saved.path)
                    return
            layers = read_layers(str(path))
            if layers[0][2] == "image" and not self._close_file():
                return
            added = [self._add(*each) for each in layers]
            if isinstance(added[0], ImageLayer):
                self._work_on(added[0])

        self._guarded(load)

    def show_session(self, session: Session, name: str, project: Path | None = None) -> None:
        """Add its image to the viewer, and go on with it."""
        layers = image_layers(Scan(session.image, session.source, project), name)
        first, *_ = (self._add(*each) for each in layers)
        self._begin(first, session, project)

    def work_on(self, layer: Any) -> None:
        self._guarded(lambda: self._work_on(layer))
        self._on_layers()

    def _work_on(self, layer: Any) -> None:
        if self.controls is not None and layer is self.workspace.overlays.base:
            return
        scan = scan_of(layer, self.viewer.layers)
        session = Session.open(scan.project, scan.image) if scan.project else Session(scan.image)
        session.source = scan.source
        self._begin(layer, session, scan.project)

    def _close_file(self) -> bool:
        """False if its strokes could not be saved. An image that has no file stays."""
        if self.controls is None:
            return True
        if not self.workspace.autosave.flush():
            return False
        scan = self.workspace.overlays.base.metadata.get(KEY)
        self._end()
        for layer in self._images() if scan and (scan.source or scan.project) else ():
            if layer.metadata.get(KEY) is scan:
                self.viewer.layers.remove(layer)
        return True

    def _add(self, data: Any, state: dict[str, Any], kind: str) -> Any:
        return getattr(self.viewer, f"add_{kind}")(data, **state)

    def _lay_out(self) -> None:
        column, buttons = QVBoxLayout(self), self.buttons
        column.setContentsMargins(4, 4, 4, 4)
        column.setSpacing(4)
        column.addWidget(self.images)
        column.addLayout(row(buttons["Open…"], buttons["Save as…"], buttons["Export…"]))
        self._offer.setLayout(row(self._offer_text, buttons["Restore"], buttons["Discard"]))
        column.addWidget(self._offer)
        column.addWidget(self._scroll, 1)
        column.addWidget(self.footer)
        self._offer.hide()
        self.setMinimumWidth(330)
        self.footer.tell("Open an image, or drop one on the window.")

    def _guarded(self, action: Callable[[], None]) -> None:
        with warnings_as_notes() as notes:
            try:
                action()
            except Exception as error:
                self.footer.complain(message_of(error))
        if notes:
            self.footer.notify(notes)

    def _begin(self, layer: Any, session: Session, project: Path | None) -> None:
        if self.controls is not None and not self.workspace.autosave.flush():
            return
        self._end()
        workspace = Workspace(self.viewer, layer, session, project)
        self.controls = Controls(workspace)
        self._scroll.setWidget(self.controls)
        self.footer.tell("")
        workspace.configured.connect(lambda: self._manners.teach(self))
        workspace.told.connect(self.footer.tell)
        workspace.failed.connect(self.footer.complain)
        workspace.worker.progressed.connect(self.footer.note_progress)
        workspace.worker.rested.connect(self.footer.rest)
        workspace.overlays.sight.bring_into_view()
        workspace.start()
        self.controls.tools.choose("strokes", "brush")
        self._display_offer()
        self._on_layers()

    def _end(self) -> None:
        if (controls := self.controls) is not None:
            self.controls = None
            controls.workspace.close()
            controls.release()
            controls.workspace.overlays.remove()
            self._scroll.takeWidget().deleteLater()
            self._offer.hide()
            self.footer.notify(controls.workspace.autosave.whereabouts())
            controls.workspace.worker.progressed.disconnect(self.footer.note_progress)
            controls.workspace.worker.rested.disconnect(self.footer.rest)
            self.footer.rest()

    def _make_canvas_current(self) -> None:
        """napari frees a layer's buffers in whichever OpenGL context Qt used last, and crashes."""
        top: Any = self
        while top.parent() is not None:
            top = top.parent()
        for canvas in top.findChildren(QOpenGLWidget)[:1]:
            canvas.makeCurrent()

    def _images(self) -> list[Any]:
        holds = self.workspace.overlays.holds if self.controls else lambda _: False
        return [n for n in self.viewer.layers if isinstance(n, ImageLayer) and not holds(n)]

    def _on_inserted(self, event: Any) -> None:
        self._on_layers()
        if self.controls is None or not self.workspace.overlays.holds(event.value):
            later(self, self._start_by_itself)  # once napari has added them all

    def _has_strangers(self) -> bool:
        """Whether some image is not a channel of the one in use."""
        return len({id(each.metadata.get(KEY, each)) for each in self._images()}) > 1

    def _start_by_itself(self) -> None:
        if self.controls is None and (images := self._images()):
            self.work_on(images[0])
        elif self.controls and self._has_strangers():
            self.footer.tell("To work on another image, choose it in the list at the top.")
        if self.controls and SAMPLE_STROKES in self.viewer.layers:
            strokes = self.viewer.layers[SAMPLE_STROKES]
            is_blank = KEY in strokes.metadata and not self.workspace.session.project.seeds.any()
            if is_blank and strokes.data.shape == self.workspace.layer("strokes").data.shape:
                self.controls.import_strokes(strokes)
                self.viewer.layers.remove(strokes)
                self.controls.tools.choose("strokes", "brush")

    def _on_layers(self) -> None:
        base = self.controls and self.workspace.overlays.base
        if base is not None and base not in self.viewer.layers:
            # Not while napari is still removing layers.
            self.workspace.close()
            later(self, self._end_if_gone)
        self._listed = self._images()
        self.images.clear()
        self.images.addItems([each.name for each in self._listed])
        self.images.setCurrentIndex(self._listed.index(base) if base in self._listed else -1)

    def _end_if_gone(self) -> None:
        if self.controls and self.workspace.overlays.base not in self.viewer.layers:
            self._end()
            self.footer.tell("The image was closed.")

    def _display_offer(self) -> None:
        self._left_over = self.workspace.autosave.left_over()
        self._offer.setVisible(self._left_over is not None)
        if self._left_over is not None:
            when = time.strftime("%d %b, %H:%M", time.localtime(self._left_over.stat().st_mtime))
            self._offer_text.setText(f"Unsaved work from {when}")

    def _restore(self) -> None:
        if self._left_over is not None:
            self.workspace.restore(self._left_over)
        self._offer.hide()

    def _discard(self) -> None:
        if self._left_over is not None:
            self._left_over.unlink(missing_ok=True)
        self._display_offer()

    def _ask_open(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open an image or a project")[0]:
            self.open(Path(path))

    def _ask_save(self) -> None:
        self._ask(
            "Save the project", {"Projects": (PROJECT_SUFFIX,)}, PROJECT_SUFFIX, Workspace.save
        )

    def _ask_export(self) -> None:
        self._ask("Export", _EXPORTS, ".seg.nrrd", Workspace.export)

    def _ask(
        self,
        title: str,
        kinds: dict[str, tuple[str, ...]],
        suffix: str,
        action: Callable[[Workspace, Path], None],
    ) -> None:
        def ask() -> None:
            source = self.workspace.session.source
            near = self.workspace.autosave.path or (source.path if source else Path("image"))
            filters = ";;".join(f"{k} (*{' *'.join(endings)})" for k, endings in kinds.items())
            start = near.with_name(stem_of(near) + suffix)
            if not (path := QFileDialog.getSaveFileName(self, title, str(start), filters)[0]):
                return
            if not Path(path).suffix and Path(path := path + suffix).exists():
                raise InputError(f"{path} exists: to replace it, choose it by its full name")
            action(self.workspace, Path(path))

        self._guarded(ask)


def _leaver(panel: Panel) -> Callable[[], None]:
    """Qt does not call a method of an object that it is destroying."""

    def leave() -> None:
        events = panel.viewer.layers.events
        events.inserted.disconnect(panel._on_inserted)
        events.removing.disconnect(panel._make_canvas_current)
        events.removed.disconnect(panel._on_layers)
        if panel.controls is not None and is_python_alive():
            panel.workspace.close()
            panel.controls.tools.close()

    return leave
