"""A table's heads and numbers as people read them."""

from typing import Any

_POWERS = {
    3: ("volume", "volume_low", "volume_high"),
    2: ("area", "area_low", "area_high", "surface_area", "contact_area"),
    1: ("perimeter", "contact_length", "equivalent", "centroid", "axis", "hausdorff", "mean_surf"),
    -1: ("specific_surface",),
}


def figure(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.5g}"
    return "-" if value is None else str(value)


def head(name: str, unit: str | None) -> str:
    """
    >>> head("surface_area", "mm"), head("volume_ml", "mm"), head("axis_major", None)
    ('surface area (mm^2)', 'volume (mL)', 'axis major (px)')
    """
    words, unit = name.replace("_", " "), unit or "px"
    if name == "volume_ml":
        return "volume (mL)"
    for power, names in _POWERS.items():
        if name.startswith(names):
            return f"{words} ({ {1: unit, -1: f'1/{unit}'}.get(power, f'{unit}^{power}') })"
    return words
