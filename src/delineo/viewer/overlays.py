"""The layers that a session lays over its image."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Surface, Vectors
from napari.utils.colormaps import Colormap
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QSignalBlocker, Signal

from delineo.core.geometry import Geometry
from delineo.core.image import Image
from delineo.core.legend import colour_of
from delineo.core.mesh import Mesh
from delineo.core.results import Segmentation
from delineo.viewer.colours import MOST_COLOURED, label_colormap, label_features
from delineo.viewer.placement import KEY, Placement, Scan
from delineo.viewer.sight import Sight
from delineo.viewer.widgets import later

_STACK = ("segmentation", "objects", "confidence", "surface", "corrections", "strokes", "guide")
_PAINTED = ("strokes", "corrections", "segmentation")
_OPACITY = {"segmentation": 0.3, "objects": 0.6, "corrections": 0.35, "strokes": 0.9}
_TRANSFORM = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


class Overlays(QObject):
    """Each is made when first needed, and again if its user has removed it."""

    added = Signal(str, object)  # a layer, by our name for it
    painted = Signal(str)
    rescaled = Signal(object)  # the geometry that the user gave the image's layer

    def __init__(self, viewer: Any, base: Any, image: Image) -> None:
        super().__init__()
        self.base, self.placement, self._viewer = base, Placement.of(image), viewer
        self.sight = Sight(viewer, base, image)
        self._grid, self._geometry = Scan(image), self._base_geometry()
        self._layers: dict[str, Any] = {}
        self._shown: dict[str, NDArray[Any]] = {}
        self._legend: tuple[Any, ...] = ({}, {}, frozenset())
        self._early: dict[int, NDArray[Any]] = {}
        self._covering: list[Any] = []
        viewer.dims.events.ndisplay.connect(self._uncover_surface)
        for name in _TRANSFORM:
            getattr(base.events, name).connect(self._follow_base)

    def get(self, name: str) -> Any:
        """None if it is not in the viewer."""
        layer = self._layers.get(name)
        return layer if layer is not None and layer in self._viewer.layers else None

    def holds(self, layer: Any) -> bool:
        return any(layer is each for each in self._layers.values())

    def pixels(self, name: str) -> NDArray[Any]:
        """What the layer holds now, in the image's own order."""
        return self.placement.stored(np.asarray(self._layers[name].data))

    def shown(self, name: str) -> NDArray[Any]:
        """What it was last given."""
        if name == "segmentation" and self._early:
            self._shown[name] = self._shown[name].copy()
            while self._early:
                index, self._shown[name][index] = self._early.popitem()
        return self._shown[name]

    def show_early(self, index: int, ids: NDArray[Any]) -> None:
        """One slice of the segmentation, ahead of the rest."""
        layer = self.get("segmentation")
        if layer is not None and ids.max() <= np.iinfo(layer.data.dtype).max:
            self.pixels("segmentation")[index] = self._early[index] = ids
            layer.refresh(extent=False, thumbnail=False)

    def keep(self, name: str, ids: NDArray[Any]) -> None:
        """Note that the layer holds these already."""
        self._shown[name] = ids

    def show_labels(self, name: str, ids: NDArray[Any]) -> Any:
        layer, is_mixed = self.get(name), name == "segmentation" and bool(self._early)
        if is_mixed:
            self._early = {}
        if layer is None:
            data = self.placement.shown(ids.copy())
            layer = Labels(data, opacity=_OPACITY[name], **self._state(name))
            self._shown[name] = ids
            self._dress(name, layer, ids)
            self._add(name, layer)
        elif is_mixed or ids is not self._shown[name]:
            is_fit = self.placement.shown(ids).shape == layer.data.shape
            if is_fit and np.can_cast(ids.dtype, layer.data.dtype):
                np.copyto(self.pixels(name), ids)
                layer.refresh(extent=False)
            else:
                with QSignalBlocker(self):
                    layer.data = self.placement.shown(ids.copy())
            if ids.dtype != self._shown[name].dtype:
                self._dress(name, layer, ids)
        self._shown[name] = ids
        return layer

    def show_legend(self, names: Any, colours: Any, hidden: Collection[int]) -> None:
        if (legend := (names, colours, frozenset(hidden))) != self._legend:
            self._legend = legend
            for name in _OPACITY:
                if (layer := self.get(name)) is not None:
                    self._dress(name, layer, self._shown[name])

    def show_confidence(self, confidence: NDArray[np.float32]) -> None:
        """Red where it is low, and clear where it is high."""
        data = self.placement.shown(confidence)
        if (layer := self.get("confidence")) is not None:
            layer.data = data
            return
        colormap = Colormap([(1, 0, 0, 0.9), (1, 0.3, 0, 0.5), (1, 1, 0, 0)], name="doubt")
        look = {"colormap": colormap, "contrast_limits": (0, 1), "rgb": False}
        self._add("confidence", ImageLayer(data, **look, **self._state("confidence")))

    def show_surface(self, mesh: Mesh, result: Segmentation) -> None:
        order = list(self.placement.order)
        # In napari's world, as it lights a layer wrongly whose axes are reversed.
        corners = [
            self.base.data_to_world(np.r_[[0] * (self.base.ndim - 3), each])[-3:]
            for each in np.eye(4, 3, -1)
        ]
        steps = np.subtract(corners[1:], corners[0])
        vertices = result.geometry.to_index(mesh.vertices)[:, order] @ steps + corners[0]
        ids, which = np.unique(mesh.labels, return_inverse=True)
        colours = np.array([colour_of(each, mesh.colours) for each in ids.tolist()], np.float32)
        look = {"vertex_colors": colours[which] / 255, "shading": "smooth", "blending": "opaque"}
        if (old := self.get("surface")) is not None:
            self._viewer.layers.remove(old)
        look |= {"name": "surface", "units": self.base.units[-3:], "axis_labels": list("zyx")}
        is_mirrored = np.linalg.det(result.geometry.steps[order]) * np.linalg.det(steps) > 0
        faces = mesh.faces[:, ::-1] if is_mirrored else mesh.faces
        self._add("surface", Surface((vertices, faces), **look))
        self._uncover_surface()

    def show_guide(self, points: NDArray[Any] | None) -> None:
        """A line through points, which are in the layers' coordinates."""
        layer, ndim = self.get("guide"), len(self.placement.axes)
        if points is None or len(points) < 2:
            if layer is not None and len(layer.data):
                layer.data = np.zeros((0, 2, ndim))
            return
        steps = np.stack([points[:-1], np.diff(points, axis=0)], axis=1).astype(float)
        if layer is None:
            layer = Vectors(steps, edge_color="yellow", vector_style="line", **self._state("guide"))
            self._add("guide", layer)
        layer.data = steps
        layer.edge_width = 2 / self._viewer.scene.camera.zoom / np.abs(layer.scale[-2:]).min()

    def remove(self, *names: str) -> None:
        """With none named, all."""
        for name in names or _STACK:
            if (layer := self.get(name)) is not None:
                self._viewer.layers.remove(layer)
            self._layers.pop(name, None)
            self._shown.pop(name, None)
        self._uncover_surface()

    def _uncover_surface(self) -> None:
        """In 3D, the volumes would hide it."""
        surface = self.get("surface")
        is_alone = surface is not None and self._viewer.dims.ndisplay == 3
        if surface is not None:
            surface.visible = is_alone
        if is_alone:
            self._covering += [n for n in self._viewer.layers if n.visible and n is not surface]
        for layer in self._covering:
            layer.visible = not is_alone
        self._covering = self._covering if is_alone else []

    def rescale(self, geometry: Geometry) -> None:
        """Draw the image with another spacing and unit, and stay on its slice."""
        if geometry.has_scale_of(self._geometry):
            return
        here = self.sight.cursor()
        old, new = (
            replace(self.placement, geometry=each).transform()
            for each in (self._geometry, geometry)
        )
        first = self.base.ndim - len(new["scale"])
        with QSignalBlocker(self):
            self.base.scale *= np.r_[np.ones(first), np.divide(new["scale"], old["scale"])]
            self.base.units = [*self.base.units[:first], *new["units"]]
        for axis, index in enumerate(here.tolist()):
            self.sight.go_to(axis, index)
        self.sight.fit()

    def _on_paint(self, name: str) -> None:
        """napari tells of a drag after it, but of a polygon just before."""
        if not self.signalsBlocked():
            self.painted.emit(name)
            later(self, lambda: self.painted.emit(name))

    def _base_geometry(self) -> Geometry:
        return self.placement.as_in(self.base.as_layer_data_tuple()[1]).geometry

    def _follow_base(self) -> None:
        for layer in set(self._layers.values()) - {self.get("surface")}:
            for name, value in self._transform().items():
                setattr(layer, name, value)
        before, self._geometry = self._geometry, self._base_geometry()
        if not before.has_scale_of(self._geometry):
            self.rescaled.emit(self._geometry)

    def _state(self, name: str) -> dict[str, Any]:
        return self._transform() | {"name": name, "metadata": {KEY: self._grid}}

    def _transform(self) -> dict[str, Any]:
        """That of the image's last axes."""
        base, ndim = self.base, len(self.placement.axes)
        if ndim == base.ndim:
            return {name: getattr(base, name) for name in _TRANSFORM}
        by_axis = ("scale", "translate", "units", "axis_labels")
        return {name: getattr(base, name)[-ndim:] for name in by_axis}

    def _dress(self, name: str, layer: Any, ids: NDArray[Any]) -> None:
        names, colours, hidden = self._legend
        if name == "objects":
            return
        layer.features = label_features(names)
        if name != "segmentation":
            layer.colormap = label_colormap(colours)
        elif colours or hidden or ids.max() <= MOST_COLOURED:
            layer.colormap = label_colormap(colours, hidden)
        else:
            layer.new_colormap(0)

    def _add(self, name: str, layer: Any) -> None:
        layers = self._viewer.layers
        selected = list(layers.selection)
        above = [
            each for each in map(self.get, _STACK[_STACK.index(name) + 1 :]) if each is not None
        ]
        self._layers[name] = layer
        layers.append(layer)  # inserting it lower makes Qt print warnings
        if above:
            layers.move(len(layers) - 1, min(map(layers.index, above)))
        layers.selection = selected
        if name in _PAINTED:
            # Or the list of layers would be redrawn unchanged, just as the solve starts.
            layer.events.paint.disconnect(layer.events)
            for event in (layer.events.paint, layer.events.data):
                event.connect(lambda _: self._on_paint(name))
        self.added.emit(name, layer)
