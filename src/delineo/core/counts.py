"""How much of each label there is."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.threads import parallel_map, spans


def pixel_counts(labels: NDArray[np.unsignedinteger[Any]]) -> dict[int, int]:
    """The number of pixels of each id that occurs, 0 included, by rising id."""
    flat = labels.ravel()

    def count(span: tuple[int, int]) -> Counter[int]:
        part = flat[slice(*span)]
        ids: NDArray[Any]
        if part.itemsize > 2 and part.max(initial=0) >= len(part):
            ids, counts = np.unique(part, return_counts=True)
        else:
            every = np.bincount(part.astype(np.intp))
            ids, counts = np.flatnonzero(every), every[every > 0]
        return Counter(dict(zip(ids.tolist(), counts.tolist(), strict=True)))

    return dict(sorted(sum(parallel_map(count, spans(0, len(flat), 1 << 20)), Counter()).items()))
