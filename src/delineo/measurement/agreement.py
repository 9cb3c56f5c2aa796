"""How well a segmentation agrees with a reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.neighbourhood import edge_ends, neighbour_offsets

Mask = NDArray[np.bool_]


def dice(first: Mask, second: Mask) -> float:
    """1 if both are empty.

    >>> dice(np.array([True, True, False]), np.array([False, True, True]))
    0.5
    """
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else 1.0


def boundary_error(first: Mask, second: Mask, spacing: Sequence[float]) -> float | None:
    """The mean distance from each mask's rim to the other's; None if either has none.

    >>> boundary_error(np.arange(9) < 3, np.arange(9) < 5, [0.5])
    1.0
    """
    from scipy.spatial import KDTree  # slow to import

    one, other = (np.argwhere(_rim(mask)) * spacing for mask in (first, second))
    if not len(one) or not len(other):
        return None
    gaps = [KDTree(to).query(points, workers=-1)[0] for points, to in ((one, other), (other, one))]
    return float(np.concatenate(gaps).mean())


def values_under(ids: NDArray[Any], reference: NDArray[Any]) -> dict[int, int]:
    """For each id but 0, the value that `reference` most often has where `ids` has it."""
    painted = ids != 0
    pairs, counts = np.unique([ids[painted], reference[painted]], axis=1, return_counts=True)
    return dict(sorted(dict(pairs[:, np.argsort(counts, kind="stable")].T.tolist()).items()))


def _rim(mask: Mask) -> Mask:
    """Its pixels beside one that is not in it. The image's own border is no rim."""
    rim = np.zeros_like(mask)
    for offset in neighbour_offsets(mask.ndim):
        here, there = edge_ends(mask.shape, offset)
        differs = mask[here] != mask[there]
        rim[here] |= differs
        rim[there] |= differs
    return rim & mask
