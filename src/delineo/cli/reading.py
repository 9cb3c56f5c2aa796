"""The options that say how to read a file, and the files that go with it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from delineo.cli.options import paths, with_options_of
from delineo.core.docstrings import documented_options
from delineo.core.errors import InputError
from delineo.core.image import Image
from delineo.io.formats import read
from delineo.io.points import read_seeds

_NAMES = [option.name for option, _ in documented_options(read) if option.name != "labels"]
_OF_RAW_FILES = "shape", "dtype", "offset"


def with_reading_options[F: Callable[..., Any]](raw: bool = True) -> Callable[[F], F]:
    names = [name for name in _NAMES if raw or name not in _OF_RAW_FILES]
    return with_options_of([read], only=names, group="Options for reading")


class Reader:
    """Takes its own out of a command's `options`. They describe the command's main file, but
    `segments` is for labels, and `frame` for every time series.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        self._own = {name: options.pop(name) for name in _NAMES if name in options}
        self._segments = self._own.pop("segments", None)

    def image(self, path: Path) -> Image:
        return read(path, **self._own)

    def labels(self, path: Path) -> Image:
        return read(path, labels=True, segments=self._segments, **self._own)

    def image_or_segments(self, path: Path) -> Image:
        return self.labels(path) if self._segments else self.image(path)

    def further(self, path: Path, *, labels: bool, chosen: bool = False) -> Image:
        """Another file. `segments` applies if it is the `chosen` one."""
        return self._at_frame(
            read(path, labels=labels, segments=self._segments if chosen else None)
        )

    def seeds(self, path: Path | None, image: Image) -> Image | None:
        if path is None:
            if self._segments:
                raise InputError("segments picks among the seeds: give seeds, or leave it out")
            return None
        if self._segments:
            return self.further(path, labels=True, chosen=True)
        return self._at_frame(read_seeds(path, image))

    def files(self, options: dict[str, Any]) -> dict[str, Any]:
        """The options, with the images that their paths name. A model is no image."""
        named = [each for each in paths(options).items() if each[0] != "model"]
        return options | {name: self.further(path, labels=name == "mask") for name, path in named}

    def _at_frame(self, image: Image) -> Image:
        frames = image.frames
        if len(frames) == 1 or (index := self._own.get("frame")) is None:
            return image
        if index >= len(frames):
            raise InputError(f"frame is {index}, and a file has {len(frames)}: count from 0")
        return frames[index]
