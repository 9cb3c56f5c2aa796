"""Segmenting by turns: paint, look, correct."""

import inspect
import numbers
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import counting, non_negative
from delineo.core.counts import differing
from delineo.core.errors import InputError
from delineo.core.image import legend_of, with_gaps
from delineo.core.labels import labels_on
from delineo.core.legend import Colour
from delineo.core.results import Segmentation
from delineo.io.files import PathLike
from delineo.segmentation.methods import METHODS, resolve
from delineo.segmentation.project import CLEARED, Project, settings, split_options
from delineo.segmentation.project_file import ProjectFile, Source, write_project
from delineo.segmentation.replay import Replayer
from delineo.segmentation.series import seeds_by_frame

_LASTING = ("mask", "spacing", "smoothness")  # they mean the same to every method that has them


class _Marks(NamedTuple):
    """What to put where, in one of a project's arrays."""

    pixels: NDArray[np.intp]
    ids: NDArray[Any]


_Edit = dict[str, Any]  # the new values of some of a project's fields


class Session:
    """An image with its strokes, options and corrections. Every edit can be undone.

    The result is always that of a fresh run, with the corrections laid over it. The methods
    `auto` and `learned` keep what they have worked out, so an edit takes a fraction of the first
    run. `method` and `options` are as for `segment`. The image is not copied, so leave it
    unchanged; and use a session from one thread at a time.

    >>> session = Session([0, 0, 5, 5, 9, 9])
    >>> session.update([1, 0, 0, 0, 0, 2]).labels.tolist()[::5]
    [1, 2]
    >>> session.add(2, 3)
    >>> session.result.labels.tolist()
    [1, 1, 3, 3, 2, 2]
    """

    def __init__(self, image: ArrayLike, *, method: str = "auto", **options: Any) -> None:
        self.image = with_gaps(image, options.pop("channel_axis", None))
        #: The file that the image came from, if that is known.
        self.source: Source | None = None
        self.replayer = Replayer(self.image)
        seeds = np.zeros(self.image.grid_shape, np.uint8)
        self._project = Project(seeds, **settings(method, options))
        self._done: list[_Edit] = []
        self._undone: list[_Edit] = []

    @classmethod
    def open(cls, path: PathLike, image: ArrayLike | None = None) -> Self:
        """The session that `save` wrote. Give the `image` if its file has moved."""
        saved = ProjectFile.read(path)
        session = cls(saved.image() if image is None else saved.accepted(image))
        session._project, session.source = saved.project, saved.source if image is None else None
        return session

    def save(self, path: PathLike, source: PathLike | None = None) -> None:
        """Write all but the history to a .delineo file.

        It refers to the image's file, the `source`, if that holds this very image. Otherwise it
        holds a copy.
        """
        known = self.source if source is None else Source(Path(source).expanduser().resolve(), {})
        self.source = known if known and known.holds(self.image) else None
        write_project(path, self._project, self.image, self.source)

    @property
    def project(self) -> Project:
        """The state as it is now, which later edits leave alone."""
        return self._project

    @property
    def result(self) -> Segmentation:
        """Worked out when first asked for after an edit. If that fails, the edit still stands.

        The labels are a copy, and the other arrays are read-only.
        """
        result = self.replayer.outcome(self._project).result
        return replace(result, labels=result.labels.copy())

    @property
    def seeds(self) -> NDArray[Any]:
        """A copy of the strokes."""
        return self._project.seeds.copy()

    @property
    def smoothness(self) -> float:
        return float(self._project.options.get("smoothness", 1.0))

    @smoothness.setter
    def smoothness(self, value: float) -> None:
        if "smoothness" not in inspect.signature(METHODS[self._project.method]).parameters:
            raise InputError("this method has no smoothness: choose one that has, such as auto")
        self.configure(smoothness=non_negative("smoothness", value))

    def configure(self, method: str | None = None, **options: Any) -> None:
        """Change the method or some options; None is an option's default.

        A new method keeps only the mask, the spacing, the unit and the smoothness.
        """
        kept = dict(self._project.options)
        if "channel_axis" in options:
            raise InputError("channel_axis would change the strokes' shape: start a new session")
        if method not in (None, self._project.method):
            own = inspect.signature(resolve(method or "", {})[0]).parameters
            lasting = {"unit", *own.keys() & _LASTING}
            kept = {name: value for name, value in kept.items() if name in lasting}
        self._record(settings(method or self._project.method, kept | options))

    def update(self, seeds: ArrayLike) -> Segmentation:
        """Replace all the strokes, and return the result."""
        self.set_seeds(seeds)
        return self.result

    def set_seeds(self, seeds: ArrayLike) -> None:
        """Replace all the strokes. Their names and colours, if they have any, come along."""
        legend = legend_of(seeds)
        ids = self._on_grid(seeds).ravel()
        pixels = differing(ids, self._project.seeds)
        named = {key: {**getattr(self._project, key), **new} for key, new in legend.items() if new}
        self._record(self._stroke(_Marks(pixels, ids[pixels])) | named)

    def add(self, where: Any, label: int) -> None:
        """Paint a list of points, or whatever ``seeds[where]`` is for another NumPy index."""
        self._record(self._stroke(self._marks(where, counting("label", label))))

    def erase(self, where: Any) -> None:
        """`where` is as for `add`."""
        self._record(self._stroke(self._marks(where, 0)))

    def correct(self, where: Any, label: int | None) -> None:
        """Give pixels of the result a label, or 0, whatever the method finds there.

        Nothing else changes. The label None, or a later stroke, hands them back to the method.
        """
        if label is not None and not (isinstance(label, numbers.Integral) and 0 <= label < CLEARED):
            raise InputError(f"label is {label!r}: correct with an id from 0 to {CLEARED - 1}")
        mark = 0 if label is None else label or CLEARED
        self._record({"corrections": self._marks(where, mark)})

    def rename(self, label: int, name: str | None = None, colour: Colour | None = None) -> None:
        """Give a label a name, a colour (red, green and blue, from 0 to 255), or both."""
        label, edit = counting("label", label), _Edit()
        if name is not None:
            names = {**self._project.names, label: str(name).strip()}
            edit["names"] = {each: text for each, text in names.items() if text}
        if colour is not None:
            if np.shape(colour) != (3,) or not all(each in range(256) for each in colour):
                raise InputError(f"colour is {colour!r}: give three whole numbers from 0 to 255")
            edit["colours"] = {**self._project.colours, label: tuple(map(int, colour))}
        self._record(edit)

    def split(self, **options: Any) -> None:
        """From now on the result is that of `dl.split` with these options."""
        self._record({"splitting": split_options(options)})

    def unsplit(self) -> None:
        """Go back from objects to labels. The merges are kept for a later `split`."""
        if self._project.splitting is not None:
            self._record({"splitting": None})

    def merge(self, first: Sequence[int], second: Sequence[int]) -> None:
        """Make one object of those at two points, however they are split later."""
        if self._project.splitting is None:
            raise InputError("there are no objects to merge: split first")
        one, other = (self._marks([each], 0).pixels.item() for each in (first, second))
        if self.image.time_axis is not None and first[0] != second[0]:
            raise InputError("the points are in different frames: merge within one")
        self._record({"merges": (*self._project.merges, (one, other))})

    def restore(self, project: Project) -> None:
        """Take on another state of the same image, as one edit."""
        self._record(dict(vars(project)))

    def undo(self) -> bool:
        """Take back the last edit. False if there is none."""
        return self._replay(self._done, self._undone)

    def redo(self) -> bool:
        """Make again the last edit that was taken back. False if there is none."""
        return self._replay(self._undone, self._done)

    def _on_grid(self, seeds: ArrayLike) -> NDArray[Any]:
        if self.image.time_axis is None:
            return labels_on(self.image, "seeds", seeds)
        ids = np.array(seeds_by_frame(seeds, self.image))
        return np.pad(ids, [(0, len(self.image.data) - len(ids))] + [(0, 0)] * (ids.ndim - 1))

    def _marks(self, where: Any, label: int) -> _Marks:
        chosen = np.zeros(self._project.seeds.shape, bool)
        try:
            if isinstance(where, list | np.ndarray) and (points := np.asarray(where)).ndim == 2:
                if points.dtype != bool and points.shape[1] != chosen.ndim:
                    raise IndexError(f"its points have {points.shape[1]} indices each")
                where = where if points.dtype == bool else tuple(points.T)
            chosen[where] = True
        except (IndexError, ValueError) as error:
            raise InputError(f"where does not index the shape {chosen.shape}: {error}") from None
        pixels = np.flatnonzero(chosen)
        return _Marks(pixels, np.full(len(pixels), label, np.min_scalar_type(label)))

    def _stroke(self, marks: _Marks) -> _Edit:
        if self._project.corrections is None:
            return {"seeds": marks}
        covered = marks.pixels[marks.ids != 0]
        return {"seeds": marks, "corrections": _Marks(covered, np.zeros(len(covered), np.uint8))}

    def _record(self, edit: _Edit) -> None:
        if reverse := self._apply(edit):
            self._done.append(reverse)
            self._undone.clear()

    def _replay(self, source: list[_Edit], target: list[_Edit]) -> bool:
        if not source:
            return False
        target.append(self._apply(source.pop()))
        return True

    def _apply(self, edit: _Edit) -> _Edit:
        """Returns the edit that takes it back, which is empty if nothing changed."""
        changes, reverse = {}, {}
        for name, new in edit.items():
            old = getattr(self._project, name)
            if not isinstance(new, _Marks):
                changes[name], reverse[name] = new, old
                continue
            array = np.zeros(self._project.seeds.shape, np.uint16) if old is None else old
            before = array.ravel()[new.pixels]
            if (is_new := before != new.ids).any():
                wide_enough = np.promote_types(array.dtype, np.min_scalar_type(new.ids.max()))
                changes[name] = array.astype(wide_enough, order="C")
                changes[name].ravel()[new.pixels] = new.ids
                reverse[name] = None if old is None else _Marks(new.pixels[is_new], before[is_new])
        if changes:
            self._project = replace(self._project, **changes)
        return reverse
