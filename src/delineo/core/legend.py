"""What labels are called, and how they are shown."""

from collections.abc import Mapping

Colour = tuple[int, int, int]  # red, green and blue, from 0 to 255

# Okabe and Ito's, which stay apart for the colour-blind.
_COLOURS = (
    (86, 180, 233),
    (230, 159, 0),
    (0, 158, 115),
    (204, 121, 167),
    (240, 228, 66),
    (213, 94, 0),
)


def name_of(label: int, names: Mapping[int, str]) -> str:
    return names.get(label) or f"Label {label}"


def colour_of(label: int, colours: Mapping[int, Colour]) -> Colour:
    return colours.get(label) or _COLOURS[(label - 1) % len(_COLOURS)]
