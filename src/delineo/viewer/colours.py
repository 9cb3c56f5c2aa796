"""Labels' names and colours, as napari's layers hold them."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from napari.utils.colormaps import DirectLabelColormap

from delineo.core.legend import Colour, colour_of
from delineo.segmentation.project import CLEARED

#: Up to this id, labels have our colours. Among more, napari's own tell neighbours apart better.
MOST_COLOURED = 255


def label_colormap(colours: Mapping[int, Colour], hidden: Collection[int] = ()) -> Any:
    table: dict[int | None, Any] = {None: (0.6, 0.6, 0.6, 1), 0: (0, 0, 0, 0)}
    table[CLEARED] = (0.2, 0.2, 0.2, 1)
    for label in {*range(1, MOST_COLOURED + 1), *colours, *hidden} - {0}:
        table[label] = (*np.divide(colour_of(label, colours), 255), label not in hidden)
    return DirectLabelColormap(color_dict=table)


def label_features(names: Mapping[int, str]) -> dict[str, list[Any]]:
    """With which napari names the label under the pointer."""
    return {"index": list(names), "name": list(names.values())} if names else {}


def legend_in(state: Mapping[str, Any]) -> dict[str, Any]:
    """A labels layer's names, and the colours that differ from our usual ones."""
    features, table = state["features"], getattr(state["colormap"], "color_dict", {})
    names = {}
    if "index" in features and "name" in features:
        names = dict(zip(map(int, features["index"]), map(str, features["name"]), strict=True))
    shown = {
        int(label): tuple(round(255 * float(each)) for each in rgba[:3])
        for label, rgba in table.items()
        if label and label != CLEARED
    }
    colours = {label: rgb for label, rgb in shown.items() if rgb != colour_of(label, {})}
    return {"names": names, "colours": colours}
