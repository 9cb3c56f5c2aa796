import json
from pathlib import Path

import numpy as np
import pytest

import delineo as dl

sitk = pytest.importorskip("SimpleITK")

VOXELS = [(1, 2, 3), (4, 10, 7), (5, 0, 11)]  # (z, y, x)
COLUMNS = "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"


@pytest.fixture
def scene():
    """An oblique scan, and where ITK says that the voxels are."""
    scan = sitk.Image(12, 11, 6, sitk.sitkUInt8)
    scan.SetSpacing((0.7, 1.1, 3))
    scan.SetOrigin((-40, 17, 230))
    scan.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.3, -0.2, 2).GetMatrix())
    sitk.WriteImage(scan, "scan.nii")
    return dl.read("scan.nii"), np.array(
        [scan.TransformIndexToPhysicalPoint(voxel[::-1]) for voxel in VOXELS]
    )


def read(name, text, scan):
    Path(name).write_text(text)
    return dl.read_seeds(name, scan, radius=0)


def ids(seeds):
    assert np.count_nonzero(seeds.data) == len(VOXELS)
    return [seeds.data[voxel] for voxel in VOXELS]


@pytest.mark.parametrize(
    ("fields", "factor"),
    [
        ({}, 1),
        ({"coordinateSystem": "RAS"}, (-1, -1, 1)),
        ({"coordinateUnits": "um"}, 1000),
        ({"coordinateUnits": ["um", "UCUM", "micrometer"]}, 1000),
    ],
)
def test_markups(scene, fields, factor):
    scan, world = scene
    first, second, third = (world * factor).tolist()
    liver = [
        {"label": "liver-1", "position": first, "positionStatus": "defined"},
        {"label": "liver-2", "position": "", "positionStatus": "undefined"},
        {"label": "liver-10", "position": second},
    ]
    markups = [
        {"type": "Fiducial", "controlPoints": liver, "display": {"selectedColor": [1, 0.2, 0]}},
        {"type": "Fiducial"},
        {"type": "Curve", "name": "rest", "controlPoints": [{"position": third}]},
    ]
    text = json.dumps({"markups": [markup | fields for markup in markups]})
    seeds = read("a.mrk.json", text, scan)
    assert ids(seeds) == [1, 1, 2]
    assert seeds.metadata == {"names": {1: "liver", 2: "rest"}, "colours": {1: (255, 51, 0)}}


@pytest.mark.parametrize(("system", "sign"), [(None, -1), ("0", -1), ("1", 1), ("LPS", 1)])
def test_fcsv(scene, system, sign):
    scan, world = scene
    lines = [f"# CoordinateSystem = {system}" if system else "# version = 2", COLUMNS]
    for (x, y, z), label in zip(world, ["F_1-1", "300-2", "F_1-3"], strict=True):
        lines.append(f'9,{sign * x},{sign * y},{z},0,0,0,1,1,1,0,{label},"a, b",node,2,0')
    lines.append("9,0,0,0,0,0,0,1,1,1,0,undefined-1,,,0,0")
    assert ids(read("a.fcsv", "\n".join(lines), scan)) == [1, 300, 1]


def test_a_picture_lies_in_the_plane_z_0():
    text = json.dumps({"markups": [{"controlPoints": [{"position": [3.2, 1.9, 0]}]}]})
    assert np.argwhere(read("a.mrk.json", text, np.zeros((5, 5))).data).tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("markup", "message"),
    [
        ({}, "no points"),
        ({"type": "ROI"}, "type ROI"),
        ({"coordinateSystem": "IJK"}, "LPS or RAS"),
        ({"coordinateUnits": "px"}, "mm or um"),
        ({"controlPoints": [{"position": [1, 2]}]}, "three numbers"),
        ({"controlPoints": [{"position": [1, 2, 3]}]}, r"point 1 .*\[1, 2, 3\]\) is outside"),
    ],
)
def test_bad_markups(scene, markup, message):
    with pytest.raises(dl.InputError, match=message):
        read("a.mrk.json", json.dumps({"markups": [markup]}), scene[0])
