"""Our own files: a ZIP of one JSON document and some .npy arrays. Nothing in one is ever run."""

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from numpy.lib import format as npy
from numpy.typing import NDArray

from delineo.core.checks import require_memory
from delineo.core.errors import InputError
from delineo.io.files import PathLike, reading, replacing

_FACTS = "delineo.json"


class Archive(NamedTuple):
    facts: dict[str, Any]
    arrays: Mapping[str, NDArray[Any]]


def write_archive(path: PathLike, kind: str, version: int, archive: Archive) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
            with zipped.open(_FACTS, "w") as member:
                facts = {"kind": kind, "version": version, **archive.facts}
                member.write(json.dumps(facts, indent=1).encode())
            for name, array in archive.arrays.items():
                with zipped.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file


@contextlib.contextmanager
def opened_archive(path: PathLike, kind: str, version: int) -> Iterator[Archive]:
    """Whatever goes wrong in making sense of it is reported as a fault of the file."""
    with reading(path, f"a {kind}") as source, zipfile.ZipFile(source) as zipped:
        require_memory("opening it", sum(each.file_size for each in zipped.infolist()))
        facts = json.loads(zipped.read(_FACTS))
        if facts["kind"] != kind:
            raise InputError(f"it holds a {facts['kind']}: give a {kind}")
        if facts["version"] > version:
            raise InputError("a later version of Delineo wrote it: upgrade to read it")
        arrays = {}
        for name in filter(lambda name: name.endswith(".npy"), zipped.namelist()):
            with zipped.open(name) as member:
                arrays[name.removesuffix(".npy")] = npy.read_array(member, allow_pickle=False)
        yield Archive(facts, arrays)
