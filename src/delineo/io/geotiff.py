"""The tags that put a TIFF on a map."""

from typing import Any

import numpy as np
import tifffile

from delineo.core.geometry import Geometry
from delineo.core.image import NO_DATA, Image

#: The key in `Geometry.reference` of the tags that name the coordinate system, by their codes.
GEOTIFF = "geotiff"

_SCALE, _TIE_POINTS, _TRANSFORMATION, _GDAL_NO_DATA = 33550, 33922, 34264, 42113
_KEYS, _NUMBERS, _TEXTS = 34735, 34736, 34737
_MODEL, _RASTER, _ANGULAR_UNIT, _PROJECTION, _LINEAR_UNIT = 1024, 1025, 2054, 3072, 3076
_GEOGRAPHIC, _PIXEL_IS_POINT = 2, 2
_UNITS = {9001: "m", 9002: "foot", 9003: "us_survey_foot", 9101: "radian", 9102: "degree"}
_UTM_ZONES = range(32601, 32761)


def geometry(page: tifffile.TiffPage) -> Geometry | None:
    """The page's place on the map, if it has one."""
    value = page.tags.valueof
    system = {code: value(code) for code in (_KEYS, _NUMBERS, _TEXTS) if code in page.tags}
    if _TRANSFORMATION in page.tags:
        matrix = np.reshape(value(_TRANSFORMATION), (4, 4))
        steps, start = matrix[:2, 1::-1].T, matrix[:2, 3]
    elif _TIE_POINTS in page.tags and _SCALE in page.tags:
        (x, y, *_), tie = value(_SCALE), np.ravel(value(_TIE_POINTS))
        steps = np.array([[0, -y], [x, 0]])
        start = tie[3:5] - tie[1::-1] @ steps
    elif _TIE_POINTS in page.tags:  # control points give no grid, but hold for a result too
        reference = {GEOTIFF: {**system, _TIE_POINTS: value(_TIE_POINTS)}}
        return Geometry(np.eye(2)[::-1], np.zeros(2), placed=False, reference=reference)
    else:
        return None
    origin = start + _to_centre(system) * steps.sum(axis=0)
    return Geometry(steps, origin, _unit(_keys(system)), reference={GEOTIFF: system})


def no_data(page: tifffile.TiffPage) -> float | None:
    text = page.tags.valueof(_GDAL_NO_DATA)
    return float(text) if text else None


def tags(image: Image) -> list[tuple[Any, ...]]:
    """What tifffile is to write for an image that came from a GeoTIFF."""
    values = dict(image.geometry.reference[GEOTIFF])
    if _TIE_POINTS not in values:
        steps = image.geometry.steps
        (down_x, down_y), (right_x, right_y) = steps
        x, y = image.geometry.origin - _to_centre(values) * steps.sum(axis=0)
        if down_x == right_y == 0 and down_y < 0 < right_x:
            values |= {_SCALE: (right_x, -down_y, 0), _TIE_POINTS: (0, 0, 0, x, y, 0)}
        else:
            rows = [right_x, down_x, 0, x], [right_y, down_y, 0, y], [0] * 4, [0, 0, 0, 1]
            values[_TRANSFORMATION] = rows
    if NO_DATA in image.metadata:
        has_gaps = image.data.dtype.kind == "f" and np.isnan(image.data.min())
        values[_GDAL_NO_DATA] = "nan" if has_gaps else f"{image.metadata[NO_DATA]:.17g}"
    return [
        (code, "s", 0, value.encode(), False)
        if isinstance(value, str)
        else (code, "H" if code == _KEYS else "d", np.size(value), np.ravel(value).tolist(), False)
        for code, value in values.items()
    ]


def _keys(system: dict[int, Any]) -> dict[int, int]:
    """Those whose value is a code in the directory itself."""
    entries = np.reshape(system.get(_KEYS, ()), (-1, 4))[1:].tolist()
    return {key: value for key, location, _, value in entries if location == 0}


def _to_centre(system: dict[int, Any]) -> float:
    """How far a pixel's centre is from the point that the tags place, in pixels."""
    return 0 if _keys(system).get(_RASTER) == _PIXEL_IS_POINT else 0.5


def _unit(keys: dict[int, int]) -> str:
    if keys.get(_MODEL) == _GEOGRAPHIC:
        return _UNITS.get(keys.get(_ANGULAR_UNIT, 0), "degree")
    implied = "m" if keys.get(_PROJECTION) in _UTM_ZONES else "map_unit"
    return _UNITS.get(keys.get(_LINEAR_UNIT, 0), implied)
