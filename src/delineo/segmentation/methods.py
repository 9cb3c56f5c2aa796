"""The list of methods, and the one call that reaches them all."""

import inspect
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from delineo.core.checks import one_of
from delineo.core.errors import InputError
from delineo.core.results import Segmentation
from delineo.segmentation.boykov_jolly import graph_cut
from delineo.segmentation.family import power_watershed
from delineo.segmentation.forests import shortest_path, spanning_forest, voronoi
from delineo.segmentation.growing import grow_cut, region_growing
from delineo.segmentation.walker import random_walker
from delineo.segmentation.watersheds import watershed

#: The command line takes its methods and options from these functions' signatures and docstrings.
METHODS: dict[str, Callable[..., Segmentation]] = {
    function.__name__.replace("_", "-"): function
    for function in (
        graph_cut,
        random_walker,
        power_watershed,
        spanning_forest,
        shortest_path,
        voronoi,
        watershed,
        grow_cut,
        region_growing,
    )
}


def segment(
    image: ArrayLike, seeds: ArrayLike | None = None, *, method: str = "auto", **options: Any
) -> Segmentation:
    """Label every pixel of a 2D or 3D image.

    Parameters
    ----------
    image
        An array in (z, y, x) order, or an `Image`.
    seeds
        Strokes: 0 where unmarked, and elsewhere the id that the result is to have there.
    method
        One of `delineo methods`. The default picks one for the input.
    **options
        The method's own, such as `mask`, `spacing`, `channel_axis` and `smoothness`.

    Examples
    --------
    >>> segment([[0, 0, 0, 1, 1, 1]], [[3, 0, 0, 0, 0, 7]]).labels.tolist()
    [[3, 3, 3, 7, 7, 7]]
    """
    name = "graph-cut" if one_of("method", method, ("auto", *METHODS)) == "auto" else method
    known = list(inspect.signature(METHODS[name]).parameters)[2:]
    if unknown := [option for option in options if option not in known]:
        raise InputError(f"{name} has no option {unknown[0]}: it takes {', '.join(known)}")
    return METHODS[name](image, seeds, **options)
