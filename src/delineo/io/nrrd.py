"""NRRD, whose header lists one world vector for each axis, the fastest axis first."""

import re
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.io.files import require_room
from delineo.io.headers import RAS_TO_LPS, placed_image

_TO_LPS = {
    name: signs
    for names, signs in {
        ("left-posterior-superior", "lps"): (1, 1, 1),
        ("right-anterior-superior", "ras"): tuple(RAS_TO_LPS),
        ("left-anterior-superior", "las"): (1, -1, 1),
    }.items()
    for name in names
}
_SPATIAL_KINDS = {"domain", "space", "???", "none"}


def read(path: Path) -> Image:
    require_room(nrrd.read_header(str(path))["sizes"], np.uint8)
    data, header = nrrd.read(str(path), index_order="C")
    directions = header.get("space directions")
    if directions is None:
        kinds = header.get("kinds", ["domain"] * data.ndim)
        spatial = np.array([kind.lower() in _SPATIAL_KINDS for kind in kinds[::-1]])
    else:
        directions = np.array(directions, np.float64)[::-1]
        spatial = np.asarray(~np.isnan(directions).all(axis=1))
    others = np.flatnonzero(~spatial)
    if len(others) > 1 or spatial.sum() > 3:
        raise InputError(
            f"it has {data.ndim} axes: save a 2D or 3D image, with or without channels"
        )
    channel_axis = int(others[0]) if len(others) else None

    units = {unit for unit in header.get("space units", header.get("units", ())) if unit}
    if len(units) > 1:
        raise InputError(f"its axes have different units, {sorted(units)}: save it with one")
    space = header.get("space", "").lower()
    unit = units.pop() if units else "mm" if space in _TO_LPS else None
    if directions is None:
        spacing = np.abs(header.get("spacings", np.ones(data.ndim)))[::-1][spatial]
        return Image(
            data, spacing=np.nan_to_num(spacing, nan=1), unit=unit, channel_axis=channel_axis
        )
    signs = np.array(_TO_LPS.get(space, 1))
    origin = header.get("space origin", np.zeros(directions.shape[1]))
    return placed_image(data, directions[spatial] * signs, origin * signs, unit, channel_axis)


def write(path: Path, image: Image) -> None:
    geometry, ndim = image.geometry, image.geometry.ndim
    data, directions, kinds = image.data, geometry.steps[::-1], ["domain"] * ndim
    if image.channel_axis is not None:
        data = np.moveaxis(data, image.channel_axis, -1)
        directions, kinds = np.vstack([np.full(ndim, np.nan), directions]), ["vector", *kinds]
    header: dict[str, Any] = {
        "space directions": directions,
        "space origin": geometry.origin,
        "kinds": kinds,
    }
    if ndim == 3:
        header["space"] = "left-posterior-superior"
    else:
        header["space dimension"] = ndim
    unit = {None: "pixel", "Å": "angstrom"}.get(geometry.unit, geometry.unit)
    header["space units"] = [re.sub(r"[^A-Za-z0-9]", "_", str(unit))] * ndim  # a quoted ASCII word
    if data.dtype == np.float16:
        data = data.astype(np.float32)
    nrrd.write(str(path), data, header, index_order="C", compression_level=1)
