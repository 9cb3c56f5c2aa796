"""`score`: how well labels agree with the right ones."""

import dataclasses
import functools
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import one_of
from delineo.core.counts import pixel_counts
from delineo.core.errors import InputError
from delineo.core.image import as_image
from delineo.core.labelling import Labelling, densely
from delineo.core.scene import parts_of_labels
from delineo.core.table import Columns, Table
from delineo.measurement.agreement import Agreement, agreement
from delineo.runtime.reporting import progress, report

Match = Literal["auto", "id", "overlap"]

_SAME_OBJECT = 0.5  # the IoU to exceed, which no object can with two others
_MOST_CLASSES = 9


class _Overlaps(NamedTuple):
    """The pairs of ids that share a pixel, 0 included, by falling IoU."""

    own: NDArray[Any]
    true: NDArray[Any]
    iou: NDArray[np.float64]

    @property
    def is_hit(self) -> NDArray[np.bool_]:
        return np.asarray((self.iou > _SAME_OBJECT) & (self.own > 0) & (self.true > 0))


def score(
    labels: ArrayLike,
    truth: ArrayLike,
    *,
    match: Match = "auto",
    spacing: ArrayLike | None = None,
    unit: str | None = None,
) -> Table:
    """Dice, IoU and surface distances for each label. `overall` adds the objects' F1.

    >>> table = score([[1, 1, 0, 0, 1]], [[255, 255, 255, 0, 0]])
    >>> table["dice"].round(2).tolist(), table.overall["object_f1"].round(2).tolist()
    ([0.67], [0.67])

    Parameters
    ----------
    labels
        A segmentation, or whole numbers with 0 for no label.
    truth
        The right labels.
    match
        Which labels to compare: those of one id, or those that overlap most. By default those of
        one id, unless the two are plainly numbered differently.
    spacing
        The distance between pixels along each axis, in (z, y, x) order; by default the files'.
    unit
        The unit of the spacing, such as mm or um; by default the files'.
    """
    one_of("match", match, ("auto", "id", "overlap"))
    # One may be a crop of the other. Of two alike, the one that knows more of its place counts.
    grid = max(
        (as_image(each) for each in (truth, labels)),
        key=lambda each: (
            each.time_axis == 0,
            np.prod(each.spatial_shape),
            each.geometry.placed,
            bool(each.unit),
        ),
    )
    own, true = (
        list(Labelling.frames(name, each, grid, spacing, unit))
        for name, each in (("labels", labels), ("truth", truth))
    )
    if len(own) != len(true):
        raise InputError(f"labels has {len(own)} frames and truth {len(true)}: give as many")
    tables = [_scored(*pair, match) for pair in zip(own, true, strict=True)]
    return Table.of_frames(tables) if len(tables) > 1 else tables[0]


def _scored(own: Labelling, true: Labelling, match: Match) -> Table:
    if match != "id":
        own, true = _without_background(own, true), _without_background(true, own)
    overlaps = _overlaps(own.pixels, true.pixels)
    is_by_id = match == "id" or (match == "auto" and _ids_agree(own, true, overlaps))
    pairs = {label: label for label in sorted({*own.ids, *true.ids})}
    if not is_by_id:
        pairs = dict.fromkeys(true.ids, 0) | _partners(overlaps)
    # The file that states a spacing decides.
    placed = own if true.geometry.unit is None and set(true.geometry.spacing) == {1} else true
    found = []
    for count, (label, partner) in enumerate(pairs.items(), 1):
        report(f"Scoring label {count} of {len(pairs)}")
        with progress(lambda _: None):
            found.append(_compared(own, partner, true, label, placed.steps))
    kind = np.int64 if max([0, *own.ids, *true.ids]) < 2**63 else np.uint64
    columns = {"label": np.array(list(pairs), kind)}
    if names := {**own.names, **true.names} if is_by_id else true.names:
        columns["name"] = np.array([names.get(label, "") for label in pairs], object)
    columns["matched"] = np.array([each * (each in own.boxes) for each in pairs.values()], kind)
    overall = functools.partial(_overall, own, true, is_by_id, placed.steps)
    return Table(columns | _as_columns(found), placed.geometry.unit, overall)


def _as_columns(found: list[Agreement]) -> dict[str, NDArray[np.float64]]:
    values = np.reshape(found, (-1, len(Agreement._fields)))
    return dict(zip(Agreement._fields, values.T, strict=True))


def _compared(own: Labelling, partner: int, true: Labelling, label: int, steps: Any) -> Agreement:
    if partner not in own.boxes or label not in true.boxes:
        return Agreement(0, 0, np.nan, np.nan, np.nan)
    box = tuple(
        slice(max(min(a.start, b.start) - 1, 0), max(a.stop, b.stop) + 1)
        for a, b in zip(own.boxes[partner][1], true.boxes[label][1], strict=True)
    )
    return agreement(own.mask(partner, box), true.mask(label, box), steps)


def _overall(own: Labelling, true: Labelling, is_by_id: bool, steps: Any) -> Columns:
    """All labels as one mask, and the objects."""
    overlaps = _overlaps(_objects(own, is_by_id), _objects(true, is_by_id))
    found, wanted = (np.count_nonzero(np.unique(each)) for each in overlaps[:2])
    hits = np.count_nonzero(overlaps.is_hit)
    counted = {
        "objects": found,
        "true_objects": wanted,
        "object_precision": hits / found if found else np.nan,
        "object_recall": hits / wanted if wanted else np.nan,
        "object_f1": 2 * hits / (found + wanted) if found + wanted else 1.0,
    }
    whole = agreement(own.pixels != 0, true.pixels != 0, steps)
    return _as_columns([whole]) | {name: np.array([value]) for name, value in counted.items()}


def _objects(labels: Labelling, is_by_id: bool) -> NDArray[Any]:
    """Numbered objects as they are, or else the connected parts."""
    are_numbered = not is_by_id and len(labels.ids) > _MOST_CLASSES
    return labels.pixels if are_numbered else parts_of_labels(labels.pixels)[0]


def _overlaps(own: NDArray[Any], true: NDArray[Any]) -> _Overlaps:
    (first, first_ids), (second, second_ids) = densely(own), densely(true)
    keys = first.astype(np.min_scalar_type(-len(first_ids) * len(second_ids) - 1))
    keys *= len(second_ids)
    np.add(keys, second, out=keys, casting="unsafe")
    pairs, counts = np.array(list(pixel_counts(keys).items())).T
    sides = np.divmod(pairs, len(second_ids))
    iou = counts / (sum(np.bincount(side, counts)[side] for side in sides) - counts)
    order = np.argsort(-iou, kind="stable")
    return _Overlaps(first_ids[sides[0][order]], second_ids[sides[1][order]], iou[order])


def _without_background(labels: Labelling, other: Labelling) -> Labelling:
    """Strokes give the background an id, where the other may have 0."""
    if len(labels.ids) < 2 or not labels.pixels.all() or other.pixels.all():
        return labels
    overlaps = _overlaps(labels.pixels, other.pixels)
    empty = overlaps.own[overlaps.true == 0][0]  # the most like the other's 0
    return dataclasses.replace(labels, layers=[labels.pixels * (labels.pixels != empty)])


def _ids_agree(own: Labelling, true: Labelling, overlaps: _Overlaps) -> bool:
    """A few classes under each other's ids are a mistake, which is not to be hidden."""
    if set(own.ids).isdisjoint(true.ids):
        return False
    if max(len(own.ids), len(true.ids)) <= _MOST_CLASSES:
        return True
    is_same = (overlaps.own == overlaps.true)[overlaps.is_hit]
    return bool(2 * is_same.sum() >= len(is_same))


def _partners(overlaps: _Overlaps) -> dict[int, int]:
    """For the true ids, one each: the best pairs first."""
    partners: dict[int, int] = {}
    taken = {0}
    for own, true in zip(overlaps.own.tolist(), overlaps.true.tolist(), strict=True):
        if true and true not in partners and own not in taken:
            partners[true] = own
            taken.add(own)
    return partners
