"""What the solvers and the methods return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from delineo.core.counts import pixel_counts
from delineo.core.geometry import Geometry
from delineo.core.legend import Colour


class Cut(NamedTuple):
    """A minimum cut: its value, and which nodes the source can still reach."""

    flow: float  # an int if every capacity has an integer dtype
    source_side: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Solution:
    """A label for each node of an `MRF`. What a solver lacks is None."""

    labels: NDArray[np.int32] = field(repr=False)
    method: str
    energy: float  # of `labels`
    bound: float | None  # no labelling has a lower energy
    converged: bool
    probabilities: NDArray[np.float64] | None = field(default=None, repr=False)  # labels last
    undecided: NDArray[np.bool_] | None = field(default=None, repr=False)  # by QPBO


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where the primal-dual solver stopped. It can `start` from here again."""

    x: NDArray[np.floating[Any]] = field(repr=False)
    dual: Any = field(repr=False)
    energy: float  # of `x`
    bound: float  # no x has a lower energy
    converged: bool
    iterations: int

    @property
    def gap(self) -> float:
        """The share of the energy by which it may exceed the minimum."""
        excess = self.energy - self.bound
        return excess / abs(self.energy) if 0 < abs(self.energy) < np.inf else excess


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A label for each pixel. `np.asarray` gives the labels; what a method lacks is None.

    For a time series, its arrays have the frames on axis 0.
    """

    labels: NDArray[np.unsignedinteger[Any]] = field(repr=False)
    geometry: Geometry = field(repr=False)
    method: str
    energy: float | None = None  # of `labels`
    bound: float | None = None  # no labelling has a lower energy
    converged: bool | None = None
    probabilities: NDArray[np.float32] | None = field(default=None, repr=False)
    confidence: NDArray[np.float32] | None = field(default=None, repr=False)  # from 0 to 1
    non_finite: int = 0  # NaN or infinite pixels, which are labelled 0
    unreached: int = 0  # pixels that the mask cuts off from every seed, which are labelled 0
    background: int = 0  # pixels that a direct method found in no object, which are labelled 0
    thresholds: tuple[float, ...] | None = None  # those that the method chose
    gap: float | None = None  # of a relaxed energy, that of `probabilities`, as a share of it
    names: Mapping[int, str] = field(default_factory=dict, repr=False)  # by id
    colours: Mapping[int, Colour] = field(default_factory=dict, repr=False)

    @cached_property
    def counts(self) -> dict[int, int]:
        """The number of pixels of each label but 0."""
        return {label: count for label, count in pixel_counts(self.labels).items() if label}

    @property
    def fractions(self) -> dict[int, float]:
        """Each label's share of the pixels that were segmented."""
        total = sum(self.counts.values()) + self.background
        return {label: count / total for label, count in self.counts.items()}

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.labels, dtype, copy=copy)
