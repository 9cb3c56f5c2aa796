"""All that a user has said about an image, at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.legend import Colour

#: Among corrections, 0 means that there is none, and this that the pixel is to have no label.
CLEARED = 65535


@dataclass(frozen=True, eq=False)
class Project:
    """Nothing in it changes, so another thread may solve or save it. An edit makes a new one,
    which shares the parts that stayed.
    """

    seeds: NDArray[np.unsignedinteger[Any]]
    corrections: NDArray[np.uint16] | None = None
    method: str = "auto"
    options: Mapping[str, Any] = field(default_factory=dict)
    splitting: Mapping[str, Any] | None = None  # the options of `split`
    merges: tuple[tuple[int, int], ...] = ()  # flat indices, which outlast the objects' ids
    names: Mapping[int, str] = field(default_factory=dict)
    colours: Mapping[int, Colour] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for array in (self.seeds, self.corrections):
            if array is not None:
                array.flags.writeable = False
