"""What the heads of a table's columns mean."""

import re
import unicodedata

from delineo.core.errors import InputError
from delineo.core.lengths import METRES, standard_unit

#: The heads of each kind of coordinates, from the fastest axis. The last is left out in 2D.
SYSTEMS = {
    "LPS": ("l", "p", "s"),
    "RAS": ("r", "a", "s"),
    "napari": ("axis1", "axis0"),
    "xyz": ("x", "y", "z"),
    "ijk": ("i", "j", "k"),
    "rows": ("column", "row", "slice"),
}
PIXELS = "px"
FCSV_HEADER = re.compile(r"^#\s*columns\s*=", re.IGNORECASE)

_ALWAYS_3D = ("LPS", "RAS", "ijk")  # alone, i and j may be either way round
_FILLERS = {"position", "pos", "centroid", "coordinate", "coord", "index", "idx", "number", "no"}
_SYNONYMS = {
    "col": "column",
    "plane": "slice",
    "color": "colour",
    **dict.fromkeys(("t", "time", "timepoint"), "frame"),
    **dict.fromkeys(("labels", "labelid", "labelvalue"), "label"),
    **dict.fromkeys(("classid", "classification"), "class"),
    **dict.fromkeys(("labelname", "classname"), "name"),
}


class Heads:
    """Finds columns by name, whatever their case, order, unit and punctuation."""

    def __init__(self, cells: list[str]) -> None:
        self.cells = cells
        parsed = [_parse(cell) for cell in cells]
        self.names = [name for name, _ in parsed]
        self.units = [unit for _, unit in parsed]

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def column(self, name: str) -> int:
        column, *others = (index for index, each in enumerate(self.names) if each == name)
        if others:
            raise InputError(
                f"the columns {self.cells[column]!r} and {self.cells[others[0]]!r} mean the "
                "same: remove one"
            )
        return column

    @property
    def systems(self) -> list[str]:
        """Those whose heads are here."""
        return [
            system
            for system, names in SYSTEMS.items()
            if all(name in self for name in names[: 3 if system in _ALWAYS_3D else 2])
        ]


def _parse(head: str) -> tuple[str, str | None]:
    """The name, and the unit if there is one."""
    text = unicodedata.normalize("NFKC", head).casefold()
    text = FCSV_HEADER.sub("", text)
    unit = None
    if bracketed := re.fullmatch(r"(.+)[(\[](.+)[)\]]", text):
        text, unit = bracketed.groups()
    words = [word for word in re.findall(r"[^\W_]+", text) if word not in _FILLERS]
    if not unit and len(words) > 1 and standard_unit(words[-1]) in (None, *METRES):
        unit = words.pop()
        words = words[:-1] if words[-1] == "in" else words
    name = "".join(words)
    return _SYNONYMS.get(name, name), unit and (standard_unit(unit) or PIXELS)
