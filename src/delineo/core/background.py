"""Which label is the background, where it has an id like the others."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.counts import pixel_counts


def surrounding_label(labels: NDArray[Any]) -> int:
    """The one that keeps the others from the border, as air does an organ. In a material that
    fills the image, it is the one with the most concave outline, as the matrix among grains has.
    """
    counts = {label: count for label, count in pixel_counts(labels).items() if label}
    border = np.concatenate([labels.take([0, -1], axis).ravel() for axis in range(labels.ndim)])
    at_border = {label: count for label, count in pixel_counts(border).items() if label}
    if at_border:
        outer = max(at_border, key=at_border.__getitem__)
        on_it, within = (1 - each[outer] / sum(each.values()) for each in (at_border, counts))
        if on_it < within / 2:
            return outer
    turns = _turns(labels)
    return min(counts, key=lambda label: (turns.get(label, 0), -counts[label]))


def _turns(labels: NDArray[Any]) -> dict[int, int]:
    """For each label, the convex corners of its outline in slices, less the concave ones."""
    turns: dict[int, int] = {}
    for plane in itertools.combinations(range(labels.ndim), 2):
        slices = np.moveaxis(labels, plane, (-2, -1))
        slices = slices[:: 1 + len(slices) // 32] if labels.ndim == 3 else slices
        ring = (
            slices[..., :-1, :-1],
            slices[..., :-1, 1:],
            slices[..., 1:, 1:],
            slices[..., 1:, :-1],
        )
        for start in range(4):
            odd, *rest = ring[start:] + ring[:start]
            is_corner = (rest[0] == rest[1]) & (rest[1] == rest[2]) & (odd != rest[0])
            for side, turn in ((odd, 1), (rest[0], -1)):
                for label, count in pixel_counts(side[is_corner]).items():
                    turns[label] = turns.get(label, 0) + turn * count
    return turns
