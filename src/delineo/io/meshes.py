"""Meshes as binary STL, binary PLY and glTF 2.0."""

import base64
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from delineo.core.legend import colour_of, name_of
from delineo.core.lengths import METRES
from delineo.core.mesh import Mesh, area_vectors
from delineo.runtime.threads import parallel_map, spans

_PIECES_AT_ONCE = 64
# The constants of glTF.
_FLOAT, _UINT, _VERTICES, _INDICES = 5126, 5125, 34962, 34963


def write(path: Path, mesh: Mesh) -> None:
    writers = {".stl": _stl, ".ply": _ply, ".glb": _glb, ".gltf": _gltf}
    with path.open("wb") as file:
        for piece in writers[path.suffix.lower()](mesh):
            file.write(piece)


def _remark(mesh: Mesh) -> bytes:
    """3D Slicer looks for these words. Neither format has a field for the unit."""
    unit = mesh.unit if mesh.unit in METRES else "pixel" if mesh.unit is None else "other"
    return f"SPACE=LPS UNIT={unit.replace('Å', 'angstrom')}".encode()


def _stl(mesh: Mesh) -> Iterator[Any]:
    def triangles(faces: Any) -> Any:
        normals = area_vectors(mesh.vertices, faces)
        normals /= np.sqrt(np.einsum("ij,ij->i", normals, normals))[:, np.newaxis] + 1e-300
        rows = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")])
        rows["normal"], rows["corners"] = normals, mesh.vertices.take(faces, axis=0)
        return rows

    yield struct.pack("<80sI", _remark(mesh), len(mesh.faces))
    pieces = mesh.pieces()
    for span in spans(0, len(pieces), _PIECES_AT_ONCE):
        yield from parallel_map(triangles, pieces[slice(*span)])


def _ply(mesh: Mesh) -> list[Any]:
    ids, owners = np.unique(mesh.labels, return_inverse=True)
    kind, word = ("<u4", b"uint") if ids[-1] < 2**32 else ("<f8", b"double")
    vertices = np.empty(len(owners), [("place", "<f4", 3), ("colour", "u1", 3), ("label", kind)])
    vertices["place"], vertices["label"] = mesh.vertices, mesh.labels
    vertices["colour"] = np.array([colour_of(each, mesh.colours) for each in ids.tolist()])[owners]
    faces = np.empty(len(mesh.faces), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, mesh.faces
    header = [
        b"ply",
        b"format binary_little_endian 1.0",
        b"comment " + _remark(mesh),
        b"element vertex %d" % len(vertices),
        *(b"property float " + axis for axis in (b"x", b"y", b"z")),
        *(b"property uchar " + colour for colour in (b"red", b"green", b"blue")),
        b"property %s label" % word,
        b"element face %d" % len(faces),
        b"property list uchar int vertex_indices",
        b"end_header\n",
    ]
    return [b"\n".join(header), vertices, faces]


def _glb(mesh: Mesh) -> list[Any]:
    scene, arrays = _scene(mesh)
    text, size = json.dumps(scene).encode(), scene["buffers"][0]["byteLength"]
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + size, len(text), b"JSON")
    return [header, text, struct.pack("<I4s", size, b"BIN\0"), *arrays]


def _gltf(mesh: Mesh) -> list[Any]:
    scene, arrays = _scene(mesh)
    data = base64.b64encode(b"".join(arrays)).decode()
    scene["buffers"][0]["uri"] = f"data:application/octet-stream;base64,{data}"
    return [json.dumps(scene).encode()]


def _scene(mesh: Mesh) -> tuple[dict[str, Any], list[Any]]:
    """A named node for each label, under one that turns LPS into glTF's metres with y up."""
    scene: dict[str, Any] = {
        key: [] for key in ("nodes", "meshes", "materials", "accessors", "bufferViews")
    }
    arrays: list[Any] = []
    size = 0

    def accessor(array: Any, target: int, **facts: Any) -> int:
        nonlocal size
        view = {"buffer": 0, "byteOffset": size, "byteLength": array.nbytes, "target": target}
        scene["bufferViews"].append(view)
        scene["accessors"].append({"bufferView": len(arrays), "count": len(array), **facts})
        arrays.append(np.ascontiguousarray(array))
        size += array.nbytes
        return len(arrays) - 1

    for index, (label, vertices, faces) in enumerate(mesh.parts()):
        points, name = vertices.astype("<f4"), name_of(label, mesh.names)
        vectors: dict[str, Any] = {"componentType": _FLOAT, "type": "VEC3"}
        ends = {"min": points.min(axis=0).tolist(), "max": points.max(axis=0).tolist()}
        attributes = {
            "POSITION": accessor(points, _VERTICES, **vectors, **ends),
            "NORMAL": accessor(_vertex_normals(vertices, faces), _VERTICES, **vectors),
        }
        corners = accessor(
            faces.astype("<u4").ravel(), _INDICES, componentType=_UINT, type="SCALAR"
        )
        primitive = {"attributes": attributes, "indices": corners, "material": index}
        linear = [(each / 255) ** 2.2 for each in colour_of(label, mesh.colours)]
        look = {"baseColorFactor": [*linear, 1], "metallicFactor": 0, "roughnessFactor": 0.6}
        scene["materials"].append({"pbrMetallicRoughness": look})
        scene["meshes"].append({"name": name, "primitives": [primitive]})
        scene["nodes"].append({"name": name, "mesh": index, "extras": {"label": label}})
    count, quarter_turn = len(scene["nodes"]), [-(0.5**0.5), 0, 0, 0.5**0.5]
    root = {"rotation": quarter_turn, "scale": [METRES.get(mesh.unit or "", 1.0)] * 3}
    scene["nodes"].append({"name": "LPS", "children": list(range(count)), **root})
    scene |= {"asset": {"version": "2.0", "generator": "Delineo"}, "scene": 0}
    return scene | {"scenes": [{"nodes": [count]}], "buffers": [{"byteLength": size}]}, arrays


def _vertex_normals(vertices: Any, faces: Any) -> Any:
    areas = area_vectors(vertices, faces)
    sums = np.column_stack([np.bincount(faces.ravel(), np.repeat(each, 3)) for each in areas.T])
    sums[~sums.any(axis=1)] = 1
    return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype("<f4")
