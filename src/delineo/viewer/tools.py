"""What the mouse does: napari's own brushes, and a box, a live-wire and merging."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.segmentation.livewire import LiveWire
from delineo.segmentation.project import CLEARED
from delineo.viewer.worker import Worker
from delineo.viewer.workspace import Workspace

Point = NDArray[np.intp]  # in the layers' coordinates

_MODES = {"brush": "paint", "eraser": "erase", "polygon": "polygon", "release": "erase"}
_OWN = ("box", "live-wire", "merge")
_NEAR = 8  # pixels on the screen, within which a click closes the outline


class Tools(QObject):
    """A tool works on a `target`: the "strokes" or the "corrections"."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.target, self.tool, self.label = "strokes", "", 1
        self._workspace, self._viewer = workspace, workspace.viewer
        self._overlays, self._is_choosing = workspace.overlays, False
        self._chosen = ""  # it is in use again whenever its layer is selected again
        self._merging: tuple[int, ...] = ()
        self._anchors: list[Point] = []
        self._trace: _Tracer | None = None
        self._withheld: list[Any] = []
        self.changed.connect(lambda: self._let_zoom(self.tool not in _OWN))
        self.tracer = Worker()  # its own, or the wire would wait for every solve
        self.tracer.failed.connect(workspace.failed)
        workspace.overlays.added.connect(self._connect)
        workspace.configured.connect(self._draw_box)
        for name in ("point", "order", "ndisplay"):
            getattr(self._viewer.dims.events, name).connect(self._on_view)
        self._viewer.layers.selection.events.active.connect(self._on_mode)

    def close(self) -> None:
        self.tracer.cancel()
        self._viewer.dims.events.disconnect(self._on_view)
        self._let_zoom(True)
        self._viewer.layers.selection.events.active.disconnect(self._on_mode)

    def choose(self, target: str, tool: str) -> None:
        self._is_choosing = True
        try:
            layer = self._workspace.layer(target)
            is_clearing = (target, tool) == ("corrections", "eraser")
            if self.label > np.iinfo(layer.data.dtype).max:
                layer.data = layer.data.astype(np.min_scalar_type(self.label))
            self._viewer.layers.selection.active = layer
            layer.visible = layer.visible or bool(tool)
            layer.mode = "paint" if is_clearing else _MODES.get(tool, "pan_zoom")
            layer.selected_label = CLEARED if is_clearing else self.label
            layer.mouse_pan = tool not in _OWN and layer.mode == "pan_zoom"
            layer.cursor = "cross" if tool in _OWN else layer.cursor
        finally:
            self._is_choosing = False
        self.target, self.tool, self._chosen = target, tool, tool
        self.reset()
        self.changed.emit()

    def pick_label(self, label: int) -> None:
        """Go on with the same tool, if it is one that paints."""
        self.label = label
        self.choose(self.target, self.tool if self.tool in ("polygon", "live-wire") else "brush")

    def reset(self) -> None:
        """Forget the clicks so far."""
        self.tracer.cancel()
        self._anchors, self._trace = [], None
        self._draw_box()

    def _on_view(self) -> None:
        """It adds no layer, as napari may be removing them all."""
        if self._overlays.get("guide") is not None:
            self.reset()
        elif self.tool == "live-wire":
            self._anchors = []

    def _let_zoom(self, is_allowed: bool) -> None:
        """On a double click, which our own tools need."""
        callbacks = self._viewer.mouse_double_click_callbacks
        every = [*callbacks, *self._withheld]
        callbacks[:], self._withheld = (every, []) if is_allowed else ([], every)

    def _connect(self, name: str, layer: Any) -> None:
        if name in ("strokes", "corrections", "segmentation"):
            layer.events.mode.connect(self._on_mode)
        if name in ("strokes", "corrections"):
            layer.brush_size = max(round(max(layer.data.shape[-2:]) / 100), 2)
            layer.events.selected_label.connect(self._on_mode)
            layer.mouse_drag_callbacks.append(self._on_press)
            layer.mouse_move_callbacks.append(self._on_move)
            layer.mouse_double_click_callbacks.append(self._on_double_click)
            layer.bind_key("Escape", self._on_escape, overwrite=True)

    def _on_mode(self, event: Any) -> None:
        """Follow what the user picks in napari's own controls."""
        active = self._viewer.layers.selection.active
        if self._is_choosing:
            return
        names = ("strokes", "corrections", "segmentation")
        name = next((each for each in names if self._overlays.get(each) is active), None)
        mode = None if active is None or name is None else active.mode
        tool = next((tool for tool, each in _MODES.items() if each == mode), "")
        if name == "segmentation" and tool:
            # Painted there, the pixels that are right for now would not be noted.
            active.mode = "pan_zoom"
            self.choose("corrections", tool)
            return
        if name in ("strokes", "corrections") and active is not None:
            is_clearing = name == "corrections" and active.selected_label == CLEARED
            self.label = self.label if is_clearing else active.selected_label or self.label
            if name == "corrections" and tool in ("eraser", "brush"):
                tool = "release" if tool == "eraser" else "eraser" if is_clearing else tool
            if not tool and self._chosen in _OWN and not active.mouse_pan:
                tool = self._chosen
            self.target = name
        self.tool = tool
        self.changed.emit()

    def _on_escape(self, _: Any) -> None:
        self.reset()

    def _on_press(self, layer: Any, event: Any) -> Iterator[None]:
        if self.tool not in _OWN or layer.mouse_pan or event.button != 1:
            return
        if self._viewer.dims.ndisplay == 3:
            self._workspace.failed.emit("this tool works on a slice: switch to the 2D view")
            return
        point = self._overlays.sight.cursor(event.position)
        if self.tool == "merge":
            self._merge(point)
        elif self.tool == "live-wire":
            self._anchor(point)
        else:
            yield
            while event.type == "mouse_move":
                self._outline(point, self._overlays.sight.cursor(event.position))
                yield
            self._set_box(point, self._overlays.sight.cursor(event.position))

    def _on_move(self, _: Any, event: Any) -> None:
        if self.tool == "live-wire" and self._anchors:
            self._follow(self._overlays.sight.cursor(event.position))

    def _on_double_click(self, _: Any, event: Any) -> None:
        if self.tool == "live-wire" and len(self._anchors) > 2:
            self._fill()

    def _merge(self, point: Point) -> None:
        index = tuple(self._overlays.placement.index(point).astype(int).tolist())
        with self._workspace.editing() as session:
            if self._overlays.get("objects") is None or not self._overlays.shown("objects")[index]:
                raise InputError("there is no object there: split first, and click on one")
            if self._anchors:
                session.merge(self._merging, index)
                self._anchors = []
            else:
                self._merging, self._anchors = index, [point]
                self._workspace.told.emit("Now click the object to merge it with.")

    def _set_box(self, first: Point, last: Point) -> None:
        """In a volume it is as deep as it is long; redrawn over itself, it keeps its depth."""
        plane, placement = self._overlays.sight.plane(), self._overlays.placement
        low, high = np.minimum(first, last), np.maximum(first, last) + 1
        if (high - low)[plane].min() < 3:
            self._draw_box()
            return
        spacing, old = np.abs(self._workspace.layer("strokes").scale), self._box()
        reach = np.rint(((high - low) * spacing)[plane].max() / spacing / 2).astype(int)
        deep = np.array([low - reach, high + reach])
        if old is not None and (low < old[1]).all() and (old[0] < high).all():
            deep = old
        deep[:, plane] = low[plane], high[plane]
        shape = self._workspace.session.project.seeds.shape
        box = np.clip(placement.index(deep), 0, shape)[:, placement.is_series :]
        with self._workspace.editing() as session:
            session.configure("grab-cut", box=box.astype(int).ravel().tolist())

    def _box(self) -> Point | None:
        """Its two corners."""
        placement, project = self._overlays.placement, self._workspace.session.project
        box = np.asarray(project.options.get("box", ()))
        if box.size != 2 * len(placement.order) or box.dtype.kind not in "iuf":
            return None
        corners = np.sort(box.reshape(2, -1).astype(np.intp), axis=0)[:, placement.order]
        frames = [[0], [len(project.seeds)]]
        return np.hstack([frames, corners]) if placement.is_series else corners

    def _draw_box(self) -> None:
        if self._anchors and self.tool == "live-wire":
            return
        box = self._box()
        if box is not None and self._overlays.get("guide") is None:
            self._overlays.show_guide(box)  # so that it is there for the slices that cross the box
        if box is None or self._viewer.dims.ndisplay == 3:
            self._overlays.show_guide(None)
            return
        here, plane = self._overlays.sight.cursor(), self._overlays.sight.plane()
        first, last = here.copy(), here.copy()
        first[plane], last[plane] = box[0, plane], box[1, plane] - 1
        if (box[0] <= first).all() and (first < box[1]).all():
            self._outline(first, last)
        else:
            self._overlays.show_guide(None)

    def _outline(self, first: Point, last: Point) -> None:
        corners, (down, across) = np.tile(first, (5, 1)), self._overlays.sight.plane()
        corners[1:3, down], corners[2:4, across] = last[down], last[across]
        self._overlays.show_guide(corners)

    def _anchor(self, point: Point) -> None:
        if len(self._anchors) > 2:
            gap = np.linalg.norm(
                (point - self._anchors[0]) * self._workspace.layer("strokes").scale
            )
            if gap * self._viewer.scene.camera.zoom < _NEAR:
                self._fill()
                return
        if not self._anchors:
            self._trace = _Tracer(self._workspace, point, self._overlays.sight.plane())
        self._anchors.append(point)
        self._follow(point)

    def _follow(self, point: Point) -> None:
        assert self._trace is not None
        work = functools.partial(self._trace, [*self._anchors, point])
        self.tracer.start(work, self._overlays.show_guide, "wire")

    def _fill(self) -> None:
        trace, anchors, target, label = self._trace, self._anchors, self.target, self.label
        assert trace is not None
        self.reset()

        def paint(inside: Point) -> None:
            where = self._overlays.placement.index(inside).astype(np.intp)
            with self._workspace.editing() as session:
                (session.add if target == "strokes" else session.correct)(where, label)

        self.tracer.start(lambda: trace.enclosed(anchors), paint)


class _Tracer:
    """The live-wire on the slice through a point."""

    def __init__(self, workspace: Workspace, point: Point, plane: list[int]) -> None:
        image, placement = workspace.session.image, workspace.overlays.placement
        pixels = image.data[..., np.newaxis]
        if image.channel_axis is not None:
            pixels = np.moveaxis(image.data, image.channel_axis, -1)
        at = tuple(slice(None) if axis in plane else each for axis, each in enumerate(point))
        spacing = np.abs(workspace.layer("strokes").scale)[plane]
        self._slice = Image(placement.shown(pixels)[at], spacing=spacing, channel_axis=-1)
        self._point, self._plane = point, plane
        self._path = functools.lru_cache(4096)(lambda start, end: self._wire.path(start, end))

    @functools.cached_property
    def _wire(self) -> LiveWire:
        return LiveWire(self._slice)

    def __call__(self, anchors: list[Point]) -> Point:
        ends = [tuple(each[self._plane].tolist()) for each in anchors]
        return self._lifted(np.vstack([*map(self._path, ends[:-1], ends[1:], strict=True)]))

    def enclosed(self, anchors: list[Point]) -> Point:
        outline = self([*anchors, anchors[0]])[:, self._plane]
        return self._lifted(np.argwhere(self._wire.filled(outline)))

    def _lifted(self, in_plane: Point) -> Point:
        points = np.tile(self._point, (len(in_plane), 1))
        points[:, self._plane] = in_plane
        return points
