"""3D Slicer's markups: .mrk.json, and what its tables have in common with it."""

import json
import re
from typing import Any

import numpy as np

from delineo.core.errors import InputError
from delineo.core.geometry import Floats
from delineo.core.image import Image
from delineo.core.legend import Colour
from delineo.core.lengths import METRES, conversion, standard_unit
from delineo.io.headers import RAS_TO_LPS
from delineo.io.points.clicks import Clicks, indices_of, require_count

REMEDY = "check that it was placed on this image, and in this coordinate system"


def read_markups(text: str, image: Image) -> Clicks:
    document = json.loads(text)
    if not isinstance(document, dict) or "markups" not in document:
        raise InputError('it has no "markups": save the points from Slicer as .mrk.json')
    markups = document["markups"]
    require_count(sum(len(markup.get("controlPoints") or ()) for markup in markups))
    world: list[Floats] = []
    places: list[tuple[int, int, Any]] = []
    labels: list[float | str] = []
    colours: list[Colour | None] = []
    for number, markup in enumerate(markups, 1):
        if markup.get("type") in ("ROI", "Plane"):
            raise InputError(
                f"markup {number} is of type {markup['type']}: save only points, lines and curves"
            )
        name = markup.get("name") or (f"Markup {number}" if len(markups) > 1 else "")
        first, colour = len(places), _colour(markup)
        for index, point in enumerate(markup.get("controlPoints") or (), 1):
            if point.get("positionStatus", "defined") == "defined":
                places.append((number, index, point.get("position")))
                labels.append(label_of(str(point.get("label") or name)))
                colours.append(colour)
        positions = np.reshape([_position(*place) for place in places[first:]], (-1, 3))
        system = markup.get("coordinateSystem", "LPS")
        world.append(in_lps(positions, system) * _scale(markup, image))
    return Clicks(
        indices_of(np.vstack([np.zeros((0, 3)), *world]), image),
        lambda point: _where(*places[point]),
        REMEDY,
        labels,
        colours=colours,
    )


def label_of(label: str) -> float | str:
    """A control point's label without the count that Slicer adds to the name of its list."""
    stem = re.sub(r"(?<=.)-\d+$", "", label.strip())
    return float(stem) if stem.isdecimal() else stem


def in_lps(points: Floats, system: str) -> Floats:
    if system.upper() not in ("LPS", "RAS"):
        raise InputError(f"its coordinate system is {system}: save it in LPS or RAS")
    return points * RAS_TO_LPS if system.upper() == "RAS" else points


def _where(markup: int, index: int, position: Any) -> str:
    return f"point {index} of markup {markup} (at {position})"


def _position(markup: int, index: int, position: Any) -> list[float]:
    match position:
        case [int() | float(), int() | float(), int() | float()]:
            return position
    raise InputError(f"{_where(markup, index, position)} has no position: give it three numbers")


def _scale(markup: dict[str, Any], image: Image) -> float:
    unit = markup.get("coordinateUnits") or "mm"
    unit = standard_unit(unit if isinstance(unit, str) else unit[0])  # or a DICOM code triple
    if unit not in METRES:
        raise InputError(f"its coordinateUnits are {markup['coordinateUnits']}: use mm or um")
    return conversion(unit, image.unit)


def _colour(markup: dict[str, Any]) -> Colour | None:
    """Points are shown as selected unless the user says otherwise."""
    display = markup.get("display") or {}
    if shares := display.get("selectedColor") or display.get("color"):
        red, green, blue = (min(max(round(255 * float(share)), 0), 255) for share in shares)
        return red, green, blue
    return None
