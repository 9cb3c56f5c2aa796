"""Ids, names and colours for the labels that points carry."""

import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.io.points.clicks import Clicks

_LARGEST_ID = 2**32 - 1


def numbered(clicks: Clicks) -> tuple[NDArray[np.unsignedinteger[Any]], dict[str, Any]]:
    """Each point's id, and the metadata that names and colours the ids."""
    labels = clicks.labels
    if all(label == "" for label in labels):
        labels = range(1, len(clicks.labels) + 1)
    distinct = dict.fromkeys(labels)
    free = (number for number in itertools.count(1) if number not in distinct)
    by_spelling: dict[str, int] = defaultdict(lambda: next(free))
    id_of: dict[float | str, int] = {}
    names: dict[int, str] = {}
    for label in distinct:
        if isinstance(label, str) and label.strip():
            name = unicodedata.normalize("NFC", " ".join(label.split()))
            id_of[label] = by_spelling[name.casefold()]
            names.setdefault(id_of[label], name)
        elif isinstance(label, str):
            raise InputError(
                f"{clicks.where(labels.index(label))} has no label: label every point, or none"
            )
        elif label % 1 or not 1 <= label <= _LARGEST_ID:
            raise InputError(
                f"{clicks.where(labels.index(label))} has the label {label:.12g}: give names, or "
                f"whole numbers from 1 to {_LARGEST_ID:,}, to the background too"
            )
        else:
            id_of[label] = int(label)
    ids = [id_of[label] for label in labels]
    names |= _first(ids, clicks.names)
    colours = _first(ids, clicks.colours)
    # A colour that labels share is a program's default, and would not tell them apart.
    uses = Counter(colours.values())
    colours = {label: colour for label, colour in colours.items() if uses[colour] == 1}
    legend = {key: each for key, each in {"names": names, "colours": colours}.items() if each}
    return np.array(ids, np.min_scalar_type(max(ids))), legend


def _first(ids: list[int], values: Sequence[Any]) -> dict[int, Any]:
    first: dict[int, Any] = {}
    for label, value in zip(ids, values, strict=False):
        if value:
            first.setdefault(label, value)
    return first
