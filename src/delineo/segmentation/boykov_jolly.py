"""Graph-cut segmentation (Boykov and Jolly, 2001)."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo import solvers, terms
from delineo.core.checks import non_negative, one_of
from delineo.core.errors import InputError
from delineo.core.neighbourhood import Offset, connectivities, neighbour_offsets
from delineo.core.results import Segmentation
from delineo.core.scene import Mask, Scene, row_chunks
from delineo.core.seeds import Seeds
from delineo.runtime.reporting import report
from delineo.runtime.threads import parallel_map
from delineo.segmentation.reach import cut_off

# What a unit of flat boundary costs at smoothness 1, in log odds, by dimension.
_BOUNDARY_COST = {1: 1.0, 2: 4.0, 3: 0.75}
_HARD = np.iinfo(np.int32).max
_WIDEST_EDGE = 2**14 - 1  # the solver's fastest integers hold no more


def graph_cut(
    image: ArrayLike,
    seeds: ArrayLike | None = None,
    *,
    probabilities: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    smoothness: float = 1.0,
    boundary: Literal["contrast", "potts"] = "contrast",
    connectivity: int | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Segmentation:
    """Two labels, by the exact minimum of appearance plus boundary length.

    Each pixel that takes its less likely label costs the log of the odds against it, and the
    boundary costs its length or area. Seeds keep their labels, and ties go to the lower id.

    Parameters
    ----------
    image
        Grey or with channels, 2D or 3D.
    seeds
        Strokes with two ids, from which each label's appearance is learnt.
    probabilities
        A classifier's output, to use instead of the learnt appearance: both classes on axis 0,
        or the second alone. The labels are then 1 and 2.
    mask
        Only pixels where this is not 0 are segmented; the rest are labelled 0.
    smoothness
        The weight of the boundary. Raise it to remove specks, lower it to keep thin parts.
    boundary
        With "contrast" a boundary is cheap along the image's edges; with "potts" it is not.
    connectivity
        4 or 8 neighbours in 2D, by default 8. 6 or 26 in 3D, by default 6: 26 is less blocky,
        and slower.
    spacing
        The distance between pixels along each axis, in (z, y, x) order; by default the image's.
    channel_axis
        The axis that holds colours or other channels; by default the image's.
    """
    smoothness = non_negative("smoothness", smoothness)
    contrast = one_of("boundary", boundary, ("contrast", "potts")) == "contrast"
    if seeds is None and probabilities is None:
        raise InputError("there is nothing to go by: give seeds or probabilities")
    report("Preparing the image")
    scene = Scene.of(
        image,
        mask=mask,
        spacing=spacing,
        channel_axis=channel_axis,
        bytes_per_pixel=105 if connectivity == 26 else 50,
    )
    offsets = _offsets(scene, connectivity)
    strokes = None if seeds is None else Seeds.of(scene, seeds)
    valid, unreached = scene.valid, 0
    if probabilities is not None:
        ids, odds = np.array([1, 2], np.uint8), terms.given_by_probabilities(scene, probabilities)
        if strokes is not None and not set(strokes.ids.tolist()) <= {1, 2}:
            raise InputError(f"seeds has the ids {_listed(strokes.ids)}: the classes are 1 and 2")
    else:
        assert strokes is not None
        strokes.require_some(scene)
        ids = strokes.ids
        if len(ids) != 2:
            return _nothing_to_decide(scene, strokes)
        report("Learning from the strokes")
        odds = terms.learnt_from_strokes(scene, strokes)
        valid, unreached = cut_off(scene, strokes, offsets)

    costs = terms.crofton_weights(offsets, scene.spacing)
    costs *= smoothness * _BOUNDARY_COST[len(scene.shape)]
    scale = min(2.0**16, _WIDEST_EDGE / max(costs.max(), 1e-9))
    weights = terms.edge_weights(scene, offsets, (costs * scale).tolist(), contrast)
    terminal = _terminal(odds, scale, scene.shape, valid)
    if strokes is not None:
        is_second = strokes.ids[strokes.classes] == ids[1]
        terminal.ravel()[strokes.pixels] = np.where(is_second, _HARD, -_HARD)
    shape, geometry, non_finite = scene.image.spatial_shape, scene.geometry, scene.non_finite
    del scene, odds  # their pixels would add to the peak of memory

    cut = solvers.mincut(terminal, weights)
    labels = np.where(cut.source_side, ids[1], ids[0])
    if valid is not None:
        labels *= valid
    return Segmentation(
        labels.reshape(shape),
        geometry,
        "graph-cut",
        energy=cut.flow / scale,
        bound=cut.flow / scale,
        converged=True,
        non_finite=non_finite,
        unreached=unreached,
    )


def _offsets(scene: Scene, connectivity: int | None) -> list[Offset]:
    """A volume one voxel deep takes the connectivities of a volume, and of an image."""
    ndim = len(scene.shape)
    pairs = [connectivities(each) for each in range(ndim, len(scene.image.spatial_shape) + 1)]
    if connectivity is None:
        return neighbour_offsets(ndim, 8 if ndim == 2 else None)
    one_of("connectivity", connectivity, sorted({each for pair in pairs for each in pair}))
    is_full = any(connectivity == full for _, full in pairs)
    return neighbour_offsets(ndim, connectivities(ndim)[is_full])


def _terminal(
    odds: "terms.LogOdds", scale: float, shape: tuple[int, ...], valid: Mask | None
) -> NDArray[np.int32]:
    terminal = np.empty(shape, np.int32)

    def fill(rows: slice) -> None:
        values = np.rint(odds(rows) * np.float32(scale))
        terminal[rows] = values if valid is None else np.where(valid[rows], values, 0)

    parallel_map(fill, row_chunks(shape))
    return terminal


def _nothing_to_decide(scene: Scene, strokes: Seeds) -> Segmentation:
    """The strokes themselves if they cover the scene; otherwise two ids are a must."""
    labels = np.zeros(scene.shape, strokes.ids.dtype)
    if len(strokes.pixels) < (labels.size if scene.valid is None else scene.valid.sum()):
        remedy = "paint the background too, with another id" if len(strokes.ids) < 2 else "use two"
        where = "" if scene.valid is None else " on the pixels to segment"
        raise InputError(
            "graph-cut needs two labels, "
            f"and the ids in seeds are {_listed(strokes.ids)}{where}: {remedy}"
        )
    if len(strokes.ids) > 16:
        raise InputError(f"seeds marks every pixel, with {len(strokes.ids)} ids: is it the image?")
    labels.ravel()[strokes.pixels] = strokes.ids[strokes.classes]
    return Segmentation(
        labels.reshape(scene.image.spatial_shape),
        scene.geometry,
        "graph-cut",
        converged=True,
        non_finite=scene.non_finite,
    )


def _listed(ids: NDArray[Any]) -> str:
    more = f" and {len(ids) - 6} more" if len(ids) > 6 else ""
    return ", ".join(map(str, ids[:6])) + more
