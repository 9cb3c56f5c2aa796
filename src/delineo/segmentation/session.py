"""Segmenting by turns: paint, look, correct."""

import dataclasses
import inspect
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import counting, non_negative
from delineo.core.errors import InputError
from delineo.core.image import as_image
from delineo.core.labels import labels_on
from delineo.core.results import Segmentation
from delineo.segmentation.automatic import Model, auto
from delineo.segmentation.methods import resolve


class _Edit(NamedTuple):
    """What to put where, and the options to have."""

    pixels: NDArray[np.intp]
    ids: NDArray[Any]
    options: dict[str, Any]


class Session:
    """An image and its strokes, which can be edited. The result is always that of a fresh run.

    The default method keeps what it has worked out, so a correction takes a fraction of the first
    run. Any other runs afresh. `method` and `options` are as for `segment`. The image is not
    copied, so leave it unchanged; and use a session from one thread at a time.

    >>> session = Session([0, 0, 5, 5, 9, 9])
    >>> session.update([1, 0, 0, 0, 0, 2]).labels.tolist()[::5]
    [1, 2]
    >>> session.add(2, 3)
    >>> session.result.labels.tolist()
    [1, 1, 3, 3, 2, 2]
    """

    def __init__(self, image: ArrayLike, *, method: str = "auto", **options: Any) -> None:
        self._function, self._options = resolve(method, options)
        self._given, self._image = image, as_image(image, self._options.get("channel_axis"))
        self._model = None
        if self._function is auto:
            self._model = Model(image, *map(options.get, ("mask", "spacing", "channel_axis")))
        self._seeds = np.zeros(self._image.spatial_shape, np.uint8)
        self._done: list[_Edit] = []
        self._undone: list[_Edit] = []
        self._result: Segmentation | None = None

    @property
    def result(self) -> Segmentation:
        """Worked out when first asked for after an edit. If that fails, the edit still stands.

        The labels are a copy, and the other arrays are read-only.
        """
        if self._result is None:
            if self._model is not None:
                self._result = self._model.segment(self._seeds, self.smoothness)
            else:
                seeds = self._seeds if self._seeds.any() else None
                self._result = self._function(self._given, seeds, **self._options)
            for array in (self._result.confidence, self._result.probabilities):
                if array is not None:
                    array.flags.writeable = False
        return dataclasses.replace(self._result, labels=self._result.labels.copy())

    @property
    def seeds(self) -> NDArray[Any]:
        """A copy of the strokes."""
        return self._seeds.copy()

    @property
    def smoothness(self) -> float:
        """Setting it is an edit, which can be undone."""
        return float(self._options.get("smoothness", 1.0))

    @smoothness.setter
    def smoothness(self, value: float) -> None:
        if "smoothness" not in inspect.signature(self._function).parameters:
            raise InputError("this method has no smoothness: choose one that has, such as auto")
        options = self._options | {"smoothness": non_negative("smoothness", value)}
        self._record(_Edit(np.zeros(0, np.intp), np.zeros(0, np.uint8), options))

    def update(self, seeds: ArrayLike) -> Segmentation:
        """Replace all the strokes, and return the result."""
        ids = labels_on(self._image, "seeds", seeds).ravel()
        pixels = np.flatnonzero(ids != self._seeds.ravel())
        self._record(_Edit(pixels, ids[pixels], self._options))
        return self.result

    def add(self, where: Any, label: int) -> None:
        """Paint a list of points, or whatever ``seeds[where]`` is for another NumPy index."""
        self._paint(where, counting("label", label))

    def erase(self, where: Any) -> None:
        """`where` is as for `add`."""
        self._paint(where, 0)

    def undo(self) -> bool:
        """Take back the last edit. False if there is none."""
        return self._replay(self._done, self._undone)

    def redo(self) -> bool:
        """Make again the last edit that was taken back. False if there is none."""
        return self._replay(self._undone, self._done)

    def _paint(self, where: Any, label: int) -> None:
        chosen = np.zeros(self._seeds.shape, bool)
        try:
            if isinstance(where, list | np.ndarray) and (points := np.asarray(where)).ndim == 2:
                where = where if points.dtype == bool else self._as_index(points)
            chosen[where] = True
        except (IndexError, ValueError) as error:
            raise InputError(f"where does not index the shape {chosen.shape}: {error}") from None
        pixels = np.flatnonzero(chosen)
        pixels = pixels[self._seeds.ravel()[pixels] != label]
        self._record(_Edit(pixels, np.full(len(pixels), label), self._options))

    def _as_index(self, points: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        if points.shape[1] != self._seeds.ndim:
            raise IndexError(f"its points have {points.shape[1]} indices each")
        return tuple(points.T)

    def _record(self, edit: _Edit) -> None:
        if len(edit.pixels) or edit.options is not self._options:
            self._done.append(self._apply(edit))
            self._undone.clear()

    def _replay(self, source: list[_Edit], target: list[_Edit]) -> bool:
        if not source:
            return False
        target.append(self._apply(source.pop()))
        return True

    def _apply(self, edit: _Edit) -> _Edit:
        """Returns the edit that takes it back."""
        reverse = _Edit(edit.pixels, self._seeds.ravel()[edit.pixels], self._options)
        wide_enough = np.promote_types(
            self._seeds.dtype, np.min_scalar_type(edit.ids.max(initial=0))
        )
        self._seeds = self._seeds.astype(wide_enough, copy=False)
        self._seeds.ravel()[edit.pixels] = edit.ids
        self._options, self._result = edit.options, None
        return reverse
