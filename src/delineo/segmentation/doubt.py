"""Where another stroke would help most."""

from collections.abc import Sequence

import numpy as np

from delineo.core.results import Segmentation

_APART = 0.03  # of an axis: a stroke also settles the slices this near


def doubtful_slices(result: Segmentation, axes: Sequence[int]) -> list[tuple[int, ...]]:
    """Indices along the `axes`, the least certain slice first, without those beside a worse one.

    Doubt is squared, so that a few pixels at even odds outweigh many that are fairly sure.
    """
    from scipy import ndimage  # slow to import

    assert result.confidence is not None
    doubt = np.square(1 - result.confidence)
    if not result.background:  # then 0 marks what was left out
        doubt *= result.labels > 0
    totals = np.einsum(doubt, range(doubt.ndim), list(axes))
    reach = [2 * int(_APART * size + 1) + 1 for size in totals.shape]
    peaks = np.argwhere(totals == ndimage.maximum_filter(totals, reach))
    return [tuple(each) for each in peaks[np.argsort(-totals[*peaks.T], kind="stable")].tolist()]
