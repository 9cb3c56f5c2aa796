"""One image's session, kept in step with its layers, its worker and its file."""

import contextlib
import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from qtpy.QtCore import QObject, Signal

from delineo.core.counts import differing
from delineo.core.errors import InputError, warn
from delineo.core.geometry import Geometry
from delineo.core.labelling import Labelling
from delineo.core.mesh import Mesh
from delineo.core.results import Segmentation
from delineo.core.table import Table
from delineo.io.formats import write
from delineo.io.outputs import check_outputs
from delineo.io.suffixes import MESH_SUFFIXES, TABLE_SUFFIXES
from delineo.measurement.meshing import mesh
from delineo.measurement.properties import measure
from delineo.runtime.reporting import Slicer, early_slices
from delineo.segmentation.doubt import doubtful_slices
from delineo.segmentation.methods import UNSEEDED
from delineo.segmentation.project import CLEARED, Project
from delineo.segmentation.project_file import ProjectFile
from delineo.segmentation.replay import Outcome
from delineo.segmentation.session import Session
from delineo.viewer.autosave import Autosave
from delineo.viewer.overlays import Overlays
from delineo.viewer.worker import Worker, message_of

_MOST_LISTED = 64
_SETTINGS = ("method", "options", "splitting", "names", "colours")
_HINT = "Paint the object with one label, and the background with another."


class Workspace(QObject):
    configured = Signal()
    counted = Signal()
    measured = Signal(object)
    told = Signal(str)
    failed = Signal(str)

    def __init__(self, viewer: Any, layer: Any, session: Session, path: Path | None) -> None:
        super().__init__()
        self.viewer, self.session, self.worker = viewer, session, Worker()
        self.overlays = Overlays(viewer, layer, session.image)
        self.autosave = Autosave(session, path, self.failed.emit)
        #: What the layers show; None while there is no result for the latest edit.
        self.outcome: Outcome | None = None
        #: Which of "confidence", "table" and "surface" follow the result.
        self.extras: set[str] = set()
        self.hidden: set[int] = set()
        #: The labels in use, or the first of very many.
        self.ids: list[int] = []
        self._turns = itertools.count()
        self._borrowed: WeakSet[Any] = WeakSet()
        self._followed: Project | None = None
        self.worker.failed.connect(self.failed)
        self.worker.warned.connect(self.failed)
        self.overlays.added.connect(self._connect)
        self.overlays.painted.connect(self._take_in)
        self.overlays.rescaled.connect(self._on_rescaled)

    def start(self) -> None:
        self.worker.start(partial(self.session.replayer.prepare, self.session.project), _no, "once")
        self._follow()

    def close(self) -> None:
        self.worker.cancel()
        self.autosave.flush()
        self.overlays.blockSignals(True)
        self.overlays.sight.close()
        while self._borrowed:
            layer = self._borrowed.pop()
            del layer.undo, layer.redo

    @contextlib.contextmanager
    def editing(self) -> Iterator[Session]:
        """What goes wrong becomes a message, and what changed is shown, solved and saved."""
        try:
            yield self.session
        except Exception as error:
            self._follow()
            self.failed.emit(message_of(error))
        else:
            self._follow()

    def undo(self) -> None:
        with self.editing() as session:
            session.undo()

    def redo(self) -> None:
        with self.editing() as session:
            session.redo()

    def restore(self, path: Path) -> None:
        """Take over work that was never saved."""
        with self.editing() as session:
            session.restore(ProjectFile.read(path).project)
            if self.autosave.flush():
                path.unlink()

    def layer(self, name: str) -> Any:
        """The "strokes" or the "corrections", to paint on."""
        project = self.session.project
        ids = project.seeds if name == "strokes" else project.corrections
        blank = np.zeros(project.seeds.shape, np.uint16)
        return self.overlays.show_labels(name, blank if ids is None else ids)

    def show_extra(self, name: str, is_on: bool) -> None:
        (self.extras.add if is_on else self.extras.discard)(name)
        if is_on:
            self._show_extras({name})
        else:
            self.worker.cancel(name)
            self.overlays.remove(name)

    def hide_label(self, label: int, is_hidden: bool) -> None:
        (self.hidden.add if is_hidden else self.hidden.discard)(label)
        self._show_legend()
        self._show_extras(self.extras & {"surface"})

    def go_to_doubt(self) -> None:
        """Asked again for the same result, it goes to the next such slice."""
        confidence = self.outcome and self.outcome.labels.confidence
        axes, plane = self.overlays.placement.axes, self.overlays.sight.plane()
        across = [axis for axis in range(len(axes)) if axis not in plane]
        if self.outcome is None or confidence is None or not across:
            self.failed.emit("this needs a result with a confidence, and a volume seen in slices")
            return
        labels, turn = self.outcome.labels, next(self._turns)

        def show(places: list[tuple[int, ...]]) -> None:
            for axis, index in zip(across, places[turn % len(places)], strict=True):
                self.overlays.sight.go_to(axis, index)

        self.worker.start(
            partial(doubtful_slices, labels, [axes[a] for a in across]), show, "doubt"
        )

    def save(self, path: Path) -> None:
        self._take_in("strokes")
        with self.editing():
            self.autosave.save_as(path)
            self.told.emit(f"Saved {path.name}. From now on it is saved as you work.")

    def export(self, path: Path) -> None:
        """The labels, the table or the surface, by the ending of the name."""
        self._take_in("strokes")
        session, project, suffix = self.session, self.session.project, path.suffix.lower()
        kind = "table" if suffix in TABLE_SUFFIXES else "mesh" if suffix in MESH_SUFFIXES else None
        surface = self._surface_maker()

        def work() -> None:
            inputs = session.source and session.source.path, self.autosave.path
            check_outputs(inputs, **{kind or "labels": path})
            result = session.replayer.outcome(project).result
            made: dict[str, Any] = {"table": partial(self._table, project), "mesh": surface}
            write(path, made[kind](result) if kind else result)

        self.worker.start(work, lambda _: self.told.emit(f"Wrote {path.name}."))

    def _connect(self, name: str, layer: Any) -> None:
        if name in ("strokes", "corrections", "segmentation", "objects"):
            layer.undo, layer.redo = self.undo, self.redo  # Ctrl-Z then walks the one history
            self._borrowed.add(layer)

    def _take_in(self, name: str) -> None:
        """Make an edit of what was painted on a layer."""
        if self.overlays.get(name) is None:
            return
        with self.editing() as session:
            painted = self.overlays.pixels(name)
            if name == "strokes":
                session.set_seeds(painted)
                self.overlays.keep(name, session.project.seeds)
                return
            pixels = differing(painted, self.overlays.shown(name))
            where = np.unravel_index(pixels, painted.shape)
            for mark in np.unique(marks := painted[where]).tolist():
                label = mark if name == "segmentation" else mark % CLEARED if mark else None
                session.correct(tuple(each[marks == mark] for each in where), label)
            if len(pixels):
                self.overlays.keep(name, painted.copy())

    def _on_rescaled(self, geometry: Geometry) -> None:
        with self.editing() as session:
            session.configure(spacing=list(geometry.spacing), unit=geometry.unit)

    def _follow(self) -> None:
        project, before = self.session.project, self._followed
        if project is before:
            return
        self._followed, self.outcome = project, None
        self.worker.cancel("table", "surface", "counts", "doubt")
        work = partial(self._solve, project, self.overlays.sight.slice_in_view())
        self.worker.start(work, self._show, "solve")
        self.autosave.schedule()
        old, new = (
            [o.get("spacing"), o.get("unit")]
            for o in (before.options if before else {}, project.options)
        )
        if any(map(operator.is_not, old, new, strict=True)):
            with contextlib.suppress(InputError):  # the solve will name it
                self.overlays.rescale(self.session.image.geometry.with_spacing(*new))
        self._show_legend()
        self.layer("strokes")
        if project.corrections is not None or self.overlays.get("corrections") is not None:
            self.layer("corrections")
        if before is None or any(getattr(before, n) is not getattr(project, n) for n in _SETTINGS):
            self.configured.emit()  # for a mere stroke, redrawing the panel would delay the solve

    def _solve(self, project: Project, in_view: int | None) -> Outcome | Segmentation:
        """If it fails, the corrections alone: an older result would mislead."""
        replayer = self.session.replayer

        def show_early(slicer: Slicer) -> None:
            if in_view is not None:
                ids = slicer(in_view)
                if project.corrections is not None:
                    ids = np.where(marks := project.corrections[in_view], marks % CLEARED, ids)
                self.worker.post(partial(self.overlays.show_early, in_view, ids))

        try:
            with early_slices(show_early):
                return replayer.outcome(project)
        except Exception as error:
            if project.method != "auto" or project.seeds.any():
                warn(message_of(error))
        return replayer.by_hand(replace(project, options={}))

    def _show(self, found: Outcome | Segmentation) -> None:
        outcome = self.outcome = found if isinstance(found, Outcome) else None
        self._turns = itertools.count()
        labels = found.labels if isinstance(found, Outcome) else found
        self.overlays.show_labels("segmentation", labels.labels)
        if outcome and outcome.objects:
            self.overlays.show_labels("objects", outcome.objects.labels)
        else:
            self.overlays.remove("objects")
        self._show_legend()
        self.told.emit("" if outcome else _HINT)
        self._show_extras(self.extras)
        self.worker.start(partial(_counted, labels, outcome), self._show_counts, "counts")

    def _show_counts(self, counted: tuple[list[int], int | None]) -> None:
        self.ids, objects = counted
        if objects is not None:
            self.told.emit(f"Objects: {objects:,}")
        self.counted.emit()

    def _show_legend(self) -> None:
        named = self.outcome.labels if self.outcome else self.session.project
        self.overlays.show_legend(named.names, named.colours, self.hidden)

    def _show_extras(self, names: set[str]) -> None:
        if self.outcome is None:
            self.overlays.remove("confidence", "surface")
            self.measured.emit(None)
            return
        result, confidence = self.outcome.result, self.outcome.labels.confidence
        if "confidence" in names and confidence is not None:
            self.overlays.show_confidence(confidence)
        elif "confidence" in names:
            self.overlays.remove("confidence")
            self.told.emit(f"{self.session.project.method} gives no confidence.")
        if "table" in names:
            work = partial(self._table, self.session.project, result)
            self.worker.start(work, self.measured.emit, "table")
        if "surface" in names:
            show = partial(self.overlays.show_surface, result=result)
            self.worker.start(partial(self._surface_maker(), result), show, "surface")

    def _table(self, project: Project, result: Segmentation) -> Table:
        return measure(result, self.session.image, mask=project.options.get("mask"))

    def _surface_maker(self) -> Callable[[Segmentation], Mesh]:
        """For the frame in view, and the labels that are not hidden."""
        hidden, frame = set(self.hidden), self.overlays.sight.cursor()[0]
        project = self.session.project

        def make(result: Segmentation) -> Mesh:
            if self.session.image.time_axis is not None:
                result = replace(result, labels=result.labels[frame])
            if result.method == "split":
                return mesh(result)
            shown = sorted(result.counts.keys() - hidden) if hidden else None
            if project.method not in UNSEEDED:  # the painted background would hide the rest
                own = next(Labelling.frames("labels", result))
                objects = own.objects(None, lambda counts: max(counts, key=counts.__getitem__))
                shown = sorted(set(objects) - hidden) or shown
            return mesh(result, label=shown)

        return make


def _counted(labels: Segmentation, outcome: Outcome | None) -> tuple[list[int], int | None]:
    """The ids to list, and how many objects there are."""
    top = int(labels.labels.max())
    ids = list(labels.counts if top > 2 else range(1, top + 1))[:_MOST_LISTED]
    return ids, len(outcome.objects.counts) if outcome and outcome.objects else None


def _no(_: object) -> None:
    """Nothing is to be done with it."""
