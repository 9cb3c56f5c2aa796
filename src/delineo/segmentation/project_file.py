"""A project on disk. docs/viewer.md describes the format."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import indices
from delineo.core.errors import InputError, warn
from delineo.core.geometry import Geometry
from delineo.core.image import MISSING, NO_DATA, Image, as_image, with_gaps
from delineo.core.labels import LAYERS, PALETTE_INDICES
from delineo.core.results import Segmentation
from delineo.io.archive import Archive, opened_archive, write_archive
from delineo.io.files import PathLike
from delineo.io.formats import read
from delineo.io.suffixes import PROJECT_SUFFIX, require_suffix
from delineo.segmentation.classifier import Classifier
from delineo.segmentation.methods import METHODS
from delineo.segmentation.project import Project, settings, split_options

_KIND, _VERSION = "project", 1
_PLACE = ("steps", "origin", "unit", "placed", "interval")
_AFFECTS_LABELS = (NO_DATA, MISSING, LAYERS, PALETTE_INDICES, "alpha")  # of an image's metadata

Arrays = dict[str, NDArray[Any]]


class Source(NamedTuple):
    """A file or folder, with the options of `read` that it needs."""

    path: Path
    options: Mapping[str, Any]

    def read(self) -> Image:
        options = dict(self.options)
        channel_axis = options.pop("channel_axis", None)
        return as_image(read(self.path, **options), channel_axis)

    def image_like(self, image: Image) -> Image | None:
        """What it holds, if that has the same pixels."""
        with contextlib.suppress(InputError):
            return own if digest(own := self.read()) == digest(image) else None
        return None

    def holds(self, image: Image) -> bool:
        """Under a header that does not contradict its geometry."""
        own = self.image_like(image)
        return own is not None and _agrees(own.geometry, image.geometry)


def _agrees(header: Geometry, known: Geometry) -> bool:
    return header.is_bare or header.is_like(known)


def digest(image: Image) -> str:
    """Tells apart the images that a user might mix up."""
    from isal.isal_zlib import crc32

    facts = image.shape, image.data.dtype.name, image.channel_axis, image.time_axis
    value = crc32(repr((*facts, image.metadata.get(NO_DATA), MISSING in image.metadata)).encode())
    for part in np.atleast_2d(image.data):
        value = crc32(np.ascontiguousarray(part, part.dtype.newbyteorder("<")).data, value)
    return f"{value:08x}"


def write_project(
    path: PathLike, project: Project, image: Image, source: Source | None, copy: bool = True
) -> None:
    """With no `source`, it holds a `copy` of the image, or else needs to be given the image."""
    require_suffix(path, (PROJECT_SUFFIX,))
    arrays: Arrays = {"seeds": project.seeds}
    if project.corrections is not None:
        arrays["corrections"] = project.corrections
    scan = {"digest": digest(image), "geometry": _place(image.geometry)}
    if source is not None:
        scan["path"] = _relative(source.path, Path(path).expanduser().resolve().parent)
        scan["reading"] = _packed_all(source.options, "reading", arrays)
    elif copy:
        scan["copy"] = _packed(image, "image", arrays)
    splitting = project.splitting
    facts = {
        "image": scan,
        "corrected": project.corrections is not None,
        "method": project.method,
        "options": _packed_all(project.options, "options", arrays),
        "splitting": None if splitting is None else _packed_all(splitting, "splitting", arrays),
        "merges": project.merges,
        "names": {int(label): name for label, name in project.names.items()},
        "colours": {int(label): list(map(int, rgb)) for label, rgb in project.colours.items()},
    }
    write_archive(path, _KIND, _VERSION, Archive(facts, arrays))


@dataclass(frozen=True)
class ProjectFile:
    path: Path
    project: Project
    source: Source | None
    digest: str
    _geometry: Geometry
    _copy: Image | None

    @classmethod
    def read(cls, path: PathLike) -> Self:
        with opened_archive(path, _KIND, _VERSION) as (facts, arrays):
            file, scan, source = Path(path).expanduser().resolve(), facts["image"], None
            if "path" in scan:
                options = _unpacked_all(scan["reading"], arrays)
                source = Source((file.parent / scan["path"]).resolve(), options)
            copy = _unpacked(scan["copy"], arrays) if "copy" in scan else None
            geometry = Geometry(**scan["geometry"])
            return cls(file, _project(facts, arrays), source, scan["digest"], geometry, copy)

    def image(self) -> Image:
        """The one that it was made on."""
        if self._copy is not None:
            return self.accepted(self._copy)
        remedy = "give the image as well as the project"
        if self.source is None:
            raise InputError(f"{self.path} does not say where its image is: {remedy}")
        if not self.source.path.exists():
            raise InputError(f"the project's image is no longer at {self.source.path}: {remedy}")
        if digest(image := self.source.read()) != self.digest:
            raise InputError(
                f"{self.source.path} has changed since the project was saved: "
                f"to use it all the same, {remedy}"
            )
        return self.accepted(image)

    def accepted(self, given: ArrayLike) -> Image:
        """Its own pixels get the geometry that they had, unless their header now says otherwise."""
        image = with_gaps(given, None)
        if image.grid_shape != self.project.seeds.shape:
            raise InputError(
                f"the project's strokes have shape {self.project.seeds.shape} and the image "
                f"{image.grid_shape}: give the image that they were painted on"
            )
        is_agreed = _agrees(image.geometry, self._geometry)
        if digest(image) != self.digest:
            if not is_agreed and image.geometry.placed and self._geometry.placed:
                raise InputError(
                    "the image lies on another grid than the project's, where its strokes would "
                    "be misplaced: give the image that they were painted on"
                )
            warn("the image is not the one that the project was made on, so the labels may differ")
            return image
        if not is_agreed:
            warn("the image's spacing or place has changed since the project was saved: it is used")
            return image
        reference = image.geometry.reference
        return image.with_geometry(dataclasses.replace(self._geometry, reference=reference))


def _project(facts: dict[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Project:
    seeds, corrections, splitting = arrays["seeds"], None, facts["splitting"]
    if facts["corrected"]:
        corrections = arrays["corrections"]
    is_sound = corrections is None or (corrections.shape, corrections.dtype) == (
        seeds.shape,
        np.dtype("u2"),
    )
    if seeds.dtype.kind != "u" or not is_sound:
        raise InputError("its strokes or corrections are damaged: use another copy")
    if facts["method"] not in METHODS:
        raise InputError(f"it uses the unknown method {facts['method']!r}: upgrade Delineo")
    pairs = indices("merges", facts["merges"], seeds.size).reshape(-1, 2).tolist()
    return Project(
        seeds,
        corrections,
        facts["method"],
        settings(facts["method"], _unpacked_all(facts["options"], arrays))["options"],
        None if splitting is None else split_options(_unpacked_all(splitting, arrays)),
        tuple((first, second) for first, second in pairs),
        {int(label): str(name) for label, name in facts["names"].items()},
        {int(label): (int(r), int(g), int(b)) for label, (r, g, b) in facts["colours"].items()},
    )


def _relative(path: Path, folder: Path) -> str:
    """So that a folder with both can be moved, and the folders above it are not named."""
    with contextlib.suppress(ValueError):  # they are on different drives
        path = Path(os.path.relpath(path, folder))
    return path.as_posix()


def _place(geometry: Geometry) -> dict[str, Any]:
    return {name: np.asarray(getattr(geometry, name)).tolist() for name in _PLACE}


def _packed_all(values: Mapping[str, Any], prefix: str, arrays: Arrays) -> dict[str, Any]:
    return {name: _packed(value, f"{prefix}/{name}", arrays) for name, value in values.items()}


def _packed(value: Any, name: str, arrays: Arrays) -> Any:
    """As JSON, in which an object stands for something that is kept among the `arrays`."""
    if isinstance(value, Image | Segmentation):
        image = as_image(value)
        arrays[name] = image.data
        metadata = {key: image.metadata[key] for key in _AFFECTS_LABELS if key in image.metadata}
        return {
            "image": name,
            "channel_axis": image.channel_axis,
            "time_axis": image.time_axis,
            "geometry": _place(image.geometry),
            "metadata": _packed_all(metadata, name, arrays),
        }
    if isinstance(value, Classifier):
        facts, own = value.to_archive()
        arrays |= {f"{name}/{key}": each for key, each in own.items()}
        return {"model": name, "facts": facts, "arrays": list(own)}
    if isinstance(value, list | tuple):
        return [_packed(each, f"{name}/{index}", arrays) for index, each in enumerate(value)]
    if (array := np.asarray(value)).ndim:
        arrays[name] = array
        return {"array": name}
    return array.item()


def _unpacked_all(values: dict[str, Any], arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    return {name: _unpacked(value, arrays) for name, value in values.items()}


def _unpacked(value: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return [_unpacked(each, arrays) for each in value]
    if not isinstance(value, dict):
        return value
    if "model" in value:
        own = {key: arrays[f"{value['model']}/{key}"] for key in value["arrays"]}
        return Classifier.from_archive(Archive(value["facts"], own))
    if "array" in value:
        return arrays[value["array"]]
    return Image(
        arrays[value["image"]],
        channel_axis=value["channel_axis"],
        time_axis=value["time_axis"],
        geometry=Geometry(**value["geometry"]),
        metadata=_unpacked_all(value["metadata"], arrays),
    )
