"""A picture of a segmentation's outlines over its image."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.counts import pixel_counts
from delineo.core.geometry import Geometry
from delineo.core.image import Image, squeezed
from delineo.core.labelling import Labelling
from delineo.core.labels import mask_on
from delineo.core.legend import Colour, colour_of

Picture = NDArray[np.uint8]

#: Beyond so many, labels are objects of one kind.
MANY = 12

_PANEL, _LONE_PANEL, _GAP = 520, 1000, 8  # pixels of the picture
_SMALL_PANEL, _CAPTION, _COLUMNS = 400, 24, 4


def palette(labels: Labelling) -> dict[int, Colour]:
    """The labels' own colours, or else one for each in turn."""
    ranked = enumerate(labels.ids, 1)
    return {label: labels.colours.get(label) or colour_of(rank, {}) for rank, label in ranked}


def draw_preview(image: Image | None, frames: list[Labelling], seeds: Image | None) -> Image:
    """The image, or three orthogonal slices through its smallest label, at one physical scale.

    A time series shows its first frame above its last.
    """
    rows = []
    for index in (0, -1)[: len(frames)]:
        own = frames[index]
        labels = np.maximum.reduce(own.layers).reshape(own.grid.spatial_shape)
        scan = Image(labels > 0, geometry=own.geometry) if image is None else image.frames[index]
        strokes = seeds.frames[index] if seeds and (index == 0 or seeds.time_axis == 0) else None
        (panels,) = _panels(scan, own.geometry, strokes, [labels], palette(frames[0]), 1)
        height = max(len(panel) for panel in panels)
        for place, panel in enumerate(panels):
            above = (height - len(panel)) // 2
            panels[place] = np.pad(
                panel, [(above, height - len(panel) - above + _GAP), (0, _GAP), (0, 0)]
            )
        rows.append(np.hstack(panels))
    return Image(np.vstack(rows)[:-_GAP, :-_GAP], channel_axis=2)


def draw_comparison(
    image: Image, geometry: Geometry, seeds: Image | None, results: Mapping[str, NDArray[Any]]
) -> Image:
    """One slice of each of the labellings, under its caption. The first picks the slice."""
    from PIL import Image as Pillow
    from PIL import ImageDraw

    zoom = _SMALL_PANEL / (_PANEL if len(squeezed(image.spatial_shape)) == 3 else _LONE_PANEL)
    views = _panels(image, geometry, seeds, list(results.values()), {}, zoom)
    widest = int(np.argmax([panel.size for panel in views[0]]))
    height, width, _ = np.add(views[0][widest].shape, (_CAPTION + _GAP, _GAP, 0))
    width, columns = max(width, _SMALL_PANEL * 3 // 4), min(len(views), _COLUMNS)
    sheet = Pillow.new("RGB", (columns * width, -(-len(views) // columns) * height))
    for index, (caption, panels) in enumerate(zip(results, views, strict=True)):
        left, top = index % columns * width, index // columns * height
        sheet.paste(Pillow.fromarray(panels[widest]), (left, top + _CAPTION))
        ImageDraw.Draw(sheet).text((left + 2, top + 3), caption, font_size=_CAPTION - 8)
    return Image(np.asarray(sheet), channel_axis=2)


def _panels(
    image: Image,
    geometry: Geometry,
    seeds: Image | None,
    results: list[NDArray[Any]],
    colours: Mapping[int, Colour],
    zoom: float,
) -> list[list[Picture]]:
    """For each labelling, the same slices in the same colours."""
    counts = {label: n for label, n in pixel_counts(results[0]).items() if label}
    painted = (
        np.zeros(image.spatial_shape, bool) if seeds is None else mask_on(image, "seeds", seeds)
    )
    layers = image.channels, painted[np.newaxis], *(each[np.newaxis] for each in results)
    volumes, spacing = _upright(geometry, layers)
    least = min(counts, key=counts.__getitem__, default=0)
    wanted = (lambda ids: ids != 0) if len(counts) > MANY else (lambda ids: ids == least)
    indices = _slices(wanted(volumes[2][0]), spacing, zoom)
    views = [[each[:, *index] for each in volumes] for index in indices]
    window = _window(views, wanted)
    # Unless it is 0, the background is the largest label.
    background = max(counts, key=counts.__getitem__) if len(counts) > 1 and results[0].all() else 0
    ids = np.array([0, *counts], results[0].dtype)
    inks = np.array(
        [colours.get(n) or colour_of(rank, {}) for rank, n in enumerate(ids.tolist())], np.uint8
    )
    return [
        [
            _outlined(_as_colour(v[0], window), v[2 + n][0], v[1][0], ids, inks, background)
            for v in views
        ]
        for n in range(len(results))
    ]


def _slices(
    wanted: NDArray[np.bool_], spacing: NDArray[np.float64], zoom: float
) -> Iterator[list[Any]]:
    """For each panel, the index that picks the slice with most `wanted` and scales it."""
    thin = [axis for axis, size in enumerate(wanted.shape) if size == 1]
    extents = np.multiply(wanted.shape, spacing)
    zoom *= _LONE_PANEL / np.delete(extents, thin[0]).max() if thin else _PANEL / extents.max()
    for axis in thin[:1] or range(3):
        others = tuple(other for other in range(3) if other != axis)
        counts = np.count_nonzero(wanted, axis=others)
        # A phase that every slice holds would be thickest at the rim, as air is.
        index: list[Any] = [len(counts) // 2 if counts.all() else int(counts.argmax())] * 3
        for other, line in zip(others, ((-1, 1), (1, -1)), strict=True):
            size = max(round(extents[other] * zoom), 1)
            nearest = (np.arange(size) + 0.5) * (wanted.shape[other] / size)
            index[other] = nearest.astype(int).reshape(line)
        yield index


def _upright(
    geometry: Geometry, layers: tuple[NDArray[Any], ...]
) -> tuple[list[NDArray[Any]], NDArray[np.float64]]:
    """(channel, z, y, x) views and their spacing; a patient is turned as radiologists look."""
    lift = (slice(None),) + (np.newaxis,) * (3 - geometry.ndim)
    volumes = [layer[lift] for layer in layers]
    spacing = np.array((1.0, 1.0, *geometry.spacing)[-3:])
    if geometry.ndim < 3 or not geometry.placed:
        return volumes, spacing
    directions = (geometry.steps / spacing[:, np.newaxis])[:, ::-1] * (-1, 1, 1)  # head up
    order = max(
        itertools.permutations(range(3)), key=lambda o: np.abs(directions[o, range(3)]).sum()
    )
    flipped = tuple(1 + world for world, axis in enumerate(order) if directions[axis, world] < 0)
    turned = [np.flip(each.transpose(0, *np.add(order, 1)), flipped) for each in volumes]
    return turned, spacing[list(order)]


def _window(views: list[list[NDArray[Any]]], wanted: Callable[[Any], Any]) -> tuple[float, float]:
    """The range to show: the slices', narrowed lest an organ be lost between air and bone."""
    shown = np.hstack([channels[:3].reshape(len(channels[:3]), -1) for channels, *_ in views])
    inside = np.concatenate([wanted(labels.ravel()) for _, _, labels, *_ in views])
    values = shown[np.isfinite(shown)].astype(np.float64)
    low, high = np.percentile(values, (0.5, 99.5))
    dark, bright = (
        np.percentile(shown[:, inside].astype(np.float64), (10, 90)) if inside.any() else (0, 0)
    )
    if margin := 6 * (bright - dark):
        low, high = max(low, dark - margin), min(high, bright + margin)
    return (low, high) if high > low else (values.min(), values.max())


def _as_colour(channels: NDArray[Any], window: tuple[float, float]) -> Picture:
    shown = channels[:3] if len(channels) > 2 else channels[[0, 0, 0]]
    scaled = (np.moveaxis(shown, 0, -1).astype(np.float64) - window[0]) / (
        window[1] - window[0] or 1
    )
    return np.asarray(255 * np.clip(np.nan_to_num(scaled), 0, 1), np.uint8)


def _outlined(
    picture: Picture,
    labels: NDArray[Any],
    strokes: NDArray[np.bool_],
    ids: NDArray[Any],
    inks: Picture,
    background: int,
) -> Picture:
    """Tint the strokes, and line the inside of each label but the background."""
    padded = np.pad(labels, 2, mode="edge")
    height, width = labels.shape
    is_rim = np.zeros(labels.shape, bool)
    for y, x in ((0, 2), (4, 2), (2, 0), (2, 4)):
        is_rim |= padded[y : y + height, x : x + width] != labels
    is_rim &= (labels != 0) & (labels != background)
    colours = inks.take(np.searchsorted(ids, labels), axis=0, mode="clip")
    painted = strokes & (labels != 0)
    picture[painted] = picture[painted] // 4 + colours[painted] // 4 * 3
    picture[is_rim] = colours[is_rim]
    return picture
