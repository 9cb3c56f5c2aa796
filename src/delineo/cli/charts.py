"""Histograms and curves as inline SVG."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.legend import Colour

_WIDTH, _HEIGHT, _LEFT, _BELOW, _MARGIN = 520, 260, 66, 44, 14
_BINS, _MOST_POINTS = 64, 2000
_INK = (60, 90, 130)


def histogram(title: str, groups: Sequence[tuple[NDArray[Any], Colour]], counted: str) -> str:
    """The groups' finite values, stacked. A lone peak, such as the air's, is cut off."""
    every = np.concatenate([values for values, _ in groups])
    if not every.size:
        return ""
    low, high = np.quantile(every, (0.0005, 0.9995), method="nearest").tolist()
    bins = min(_BINS, 2 + 2 * math.isqrt(every.size))
    edges = np.linspace(low, high, bins + 1)
    if low == high or not (every % 1).any():  # whole bins, or some would hold one value more
        step = math.ceil((high - low + 1) / bins)
        edges = low - 0.5 + step * np.arange(math.ceil((high - low + 1) / step) + 1)
    counts = [np.histogram(np.clip(values, low, high), edges)[0] for values, _ in groups]
    tops = np.cumsum(counts, axis=0)
    highest = np.sort(tops[-1])[-2:]
    plot = _Plot((edges[0], edges[-1]), (0, 1.05 * min(highest[-1], 3 * highest[0] or np.inf)))
    xs = np.concatenate([edges[:1], np.repeat(edges, 2)[1:-1], edges[-1:]])
    shapes = [
        f'<polygon points="{plot.points(xs, [0, *np.repeat(top, 2), 0])}" fill="rgb{colour}"/>'
        for top, (_, colour) in zip(tops[::-1], groups[::-1], strict=True)
    ]
    return plot.drawn(shapes, title, counted, "{:,.0f}")


def curve(title: str, values: Sequence[float]) -> str:
    """On a logarithmic scale, where 0 lies at the foot."""
    steps = np.flatnonzero(np.isfinite(values))[:: 1 + len(values) // _MOST_POINTS]
    own = np.take(values, steps)
    if not (own > 0).any():
        return ""
    logs = np.log10(np.maximum(own, own[own > 0].min() / 10))
    plot = _Plot((1, max(len(values), 2)), (math.floor(logs.min()), math.floor(logs.max()) + 1))
    points = plot.points(steps + 1, logs)
    line = f'<polyline points="{points}" fill="none" stroke="rgb{_INK}" stroke-width="2"/>'
    dots = [
        '<circle cx="{}" cy="{}" r="3" fill="rgb{}"/>'.format(*point.split(","), _INK)
        for point in points.split()[-_BINS:]
    ]
    return plot.drawn([line, *dots], f"{title}, at each check", "", "1e{:.0f}", whole=True)


class _Plot:
    def __init__(self, across: tuple[float, float], up: tuple[float, float]) -> None:
        self._across, self._up = across, up

    def points(self, xs: Any, ys: Any) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(self._x(xs), self._y(ys), strict=True))

    def drawn(
        self, shapes: list[str], below: str, beside: str, form: str, whole: bool = False
    ) -> str:
        foot, marks = _HEIGHT - _BELOW, []
        for tick in _ticks(*self._up, whole=True):
            y, text = self._y(tick), form.format(tick)
            marks.append(
                f'<path d="M{_LEFT} {y:.1f}H{_WIDTH - _MARGIN}" stroke="#ddd"/>'
                f'<text x="{_LEFT - 5}" y="{y + 4:.1f}" text-anchor="end">{text}</text>'
            )
        for tick in _ticks(*self._across, whole=whole):
            x = self._x(tick)
            marks.append(
                f'<path d="M{x:.1f} {foot}v4" stroke="#555"/>'
                f'<text x="{x:.1f}" y="{foot + 17}">{tick + 0:.6g}</text>'
            )
        return (
            f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(below)}" '
            f'font-size="12" text-anchor="middle">{"".join(marks + shapes)}'
            f'<text x="{(_WIDTH + _LEFT) / 2}" y="{_HEIGHT - 6}">{escape(below)}</text>'
            f'<text transform="translate(11 {foot / 2}) rotate(-90)">{escape(beside)}</text></svg>'
        )

    def _x(self, values: Any) -> Any:
        return np.interp(values, self._across, (_LEFT, _WIDTH - _MARGIN))

    def _y(self, values: Any) -> Any:
        return np.interp(values, self._up, (_HEIGHT - _BELOW, _MARGIN))


def _ticks(low: float, high: float, whole: bool) -> list[float]:
    rough = max((high - low) / 6, float(whole))
    decade = 10 ** math.floor(math.log10(rough))
    step = next(each * decade for each in (1, 2, 5, 10) if each * decade >= rough)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
