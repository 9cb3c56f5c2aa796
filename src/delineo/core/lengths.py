"""Units of length, as files and people spell them."""

#: Metres in each unit that can be converted.
METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "Å": 1e-10, "inch": 0.0254}

_PREFIXES = {"": "m", "centi": "cm", "milli": "mm", "micro": "um", "nano": "nm"}
_SPELLINGS = {
    **{prefix + stem: unit for prefix, unit in _PREFIXES.items() for stem in ("meter", "metre")},
    **dict.fromkeys(("µm", "μm", r"\u00b5m", "micron"), "um"),
    **dict.fromkeys(("å", r"\u00c5", "angstrom"), "Å"),
    **dict.fromkeys(("in", "inche"), "inch"),
    **dict.fromkeys(("", "pixel", "px", "voxel", "unknown")),
}


def standard_unit(name: str | None) -> str | None:
    """The short name of a unit, None for pixels, or `name` itself if it is unknown.

    >>> standard_unit("Microns"), standard_unit("pixel")
    ('um', None)
    """
    name = (name or "").strip()
    return _SPELLINGS.get(name.lower().removesuffix("s"), name)


def conversion(unit: str | None, to: str | None) -> float:
    """The factor from one unit to another; 1 if either is unknown."""
    return METRES[unit] / METRES[to] if unit in METRES and to in METRES else 1.0


def millilitres(unit: str | None, ndim: int) -> float | None:
    """In a cube of that unit; None where nobody would count in millilitres."""
    return conversion(unit, "cm") ** 3 if ndim == 3 and unit in ("mm", "cm") else None
