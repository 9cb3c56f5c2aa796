"""Our note: one line of JSON with what a format has no field for."""

import json
from typing import Any

import numpy as np

from delineo.core.errors import InputError
from delineo.core.geometry import Geometry
from delineo.core.image import NO_DATA, Image, squeezed
from delineo.core.labels import LAYERS
from delineo.core.lengths import METRES, conversion
from delineo.io.axes import arranged, axes_of, in_order

#: The name under which files keep the note.
NOTE_KEY = "delineo"
#: What starts the note in a field of free text.
NOTE_PREFIX = NOTE_KEY + "="

_VERSION = 1


def legend_note(image: Image) -> str | None:
    """The names, colours and layering of labels, and the no-data value; None if there are none."""
    legend = _legend(image)
    return _line(legend) if legend else None


def full_note(image: Image) -> str:
    """The geometry as well as the legend."""
    geometry = image.geometry
    return _line(
        {
            "shape": image.spatial_shape,
            "steps": geometry.steps.tolist(),
            "origin": geometry.origin.tolist(),
            "unit": geometry.unit,
            "placed": geometry.placed,
            **_legend(image),
        }
    )


def with_note(image: Image, note: str | None) -> Image:
    """The image with what its note holds, and any axis of length 1 that its format dropped."""
    if not note:
        return image
    fields = json.loads(note)
    if fields["version"] > _VERSION:
        raise InputError("a later version of Delineo wrote it: upgrade to read it")
    metadata = dict(image.metadata)
    if "names" in fields:
        metadata["names"] = {int(label): name for label, name in fields["names"].items()}
    if "colours" in fields:
        metadata["colours"] = {int(label): tuple(rgb) for label, rgb in fields["colours"].items()}
    if NO_DATA in fields:
        metadata[NO_DATA] = fields[NO_DATA]
    if fields.get(LAYERS) and image.channel_axis is not None:
        metadata[LAYERS] = True

    data, axes, geometry = image.data, axes_of(image), image.geometry
    if "shape" in fields:
        shape = tuple(fields["shape"])
        place = {key: fields[key] for key in ("steps", "origin", "unit", "placed")}
        noted = Geometry(**place, interval=geometry.interval)
        if _is_current(noted, shape, image):
            geometry = noted
            if shape != image.spatial_shape:
                data, axes = _reshaped(image, shape)
    return arranged(data, axes, geometry, metadata)


def _is_current(noted: Geometry, shape: tuple[int, ...], image: Image) -> bool:
    """Another program may have resized or recalibrated the image, and kept our note."""
    if squeezed(shape) != squeezed(image.spatial_shape):
        return False
    if image.unit is None:
        return True
    ndim = min(noted.ndim, image.geometry.ndim)
    spacing = np.multiply(noted.spacing[-ndim:], conversion(noted.unit, image.unit))
    is_like = noted.unit == image.unit or {noted.unit, image.unit} <= METRES.keys()
    return is_like and np.allclose(spacing, image.spacing[-ndim:], 1e-4, 0)


def _reshaped(image: Image, shape: tuple[int, ...]) -> tuple[Any, str]:
    own = axes_of(image)
    after = "C" * own.endswith("C")
    before = "".join(letter for letter in own.removesuffix("C") if letter in "TC")
    data = in_order(image, f"{before}ZYX{after}")
    sizes = *data.shape[: len(before)], *shape, *data.shape[len(before) + 3 :]
    return data.reshape(sizes), before + "ZYX"[-len(shape) :] + after


def _legend(image: Image) -> dict[str, Any]:
    names, colours = (image.metadata.get(key, {}).items() for key in ("names", "colours"))
    legend = {
        "names": {int(label): str(name) for label, name in names},
        "colours": {int(label): list(map(int, rgb)) for label, rgb in colours},
        LAYERS: bool(image.metadata.get(LAYERS)),
    }
    legend = {key: value for key, value in legend.items() if value}
    if image.data.dtype.kind != "f" and NO_DATA in image.metadata:  # among floats it is NaN
        legend[NO_DATA] = image.metadata[NO_DATA]
    return legend


def _line(fields: dict[str, Any]) -> str:
    # ImageJ would split the line at an equals sign.
    return json.dumps({"version": _VERSION, **fields}).replace("=", r"\u003d")
