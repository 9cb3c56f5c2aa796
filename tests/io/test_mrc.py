import io
import itertools
import struct
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import SimpleITK as sitk

import delineo as dl
from tests.io.test_round_trips import again, ramp


def test_a_real_map_and_its_mask_have_one_header(data):
    path = data / "formats/mrc/EMD-3197.map"
    image = dl.read(path)
    np.testing.assert_array_equal(image.data, mrcfile.read(path))
    assert (image.spacing, image.unit) == (pytest.approx([11.4] * 3), "Å")
    np.testing.assert_allclose(image.geometry.origin, [-22.8, 0, 0])
    dl.write("a.map", dl.segment(image, classes=2))
    assert mrcfile.validate("a.map", io.StringIO())
    with mrcfile.open(path) as theirs, mrcfile.open("a.map") as ours:
        for field in ("nxstart", "origin", "cella", "cellb", "mx", "mapc"):
            assert ours.header[field] == theirs.header[field]


@pytest.mark.parametrize("mapping", list(itertools.permutations([1, 2, 3])))
def test_axis_mapping_and_start(mapping):
    with mrcfile.new("a.mrc", ramp(dtype="f4")) as file:
        header = file.header
        header.mapc, header.mapr, header.maps = mapping
        header.nxstart, header.nystart, header.nzstart = 1, 2, 3  # of columns, rows and sections
        header.mx, header.my, header.mz, header.cella = 10, 10, 10, (10, 20, 30)
    numbers = dict(zip(mapping, (1 + 9, 2 + 5, 3 + 1), strict=True))
    for image in (dl.read("a.mrc"), again("b.mrc", dl.read("a.mrc"))):
        np.testing.assert_array_equal(image.data, ramp())
        np.testing.assert_allclose(image.to_world([1, 5, 9]), [numbers[a] * a for a in (1, 2, 3)])


def test_a_hexagonal_cell():
    with mrcfile.new("a.map", ramp(dtype="f4")) as file:
        file.voxel_size, file.header.cellb = 2, (90, 90, 120)
    for image in (dl.read("a.map"), again("b.map", dl.read("a.map"))):
        np.testing.assert_allclose(image.to_world([1, 1, 0]), [-1, 3**0.5, 2], atol=1e-6)


@pytest.mark.parametrize("direction", [1, -1])
def test_simpleitk_finds_our_voxels_in_place(direction):
    steps = np.diag([3, 2 * direction, 1])[:, ::-1]
    image = dl.Image(ramp(), geometry=dl.Geometry(steps, [10, -20, 30], "nm"))
    dl.write("a.mrc", image)
    theirs = sitk.ReadImage("a.mrc")
    point = 10 * image.to_world([1, 2, 3])
    assert theirs[theirs.TransformPhysicalPointToIndex(point.tolist())] == ramp()[1, 2, 3]
    assert theirs.GetSpacing() == (10, 20, 30)


@pytest.mark.parametrize(
    ("imod_flags", "highest", "expected"),
    [(None, 100, -56), (None, 200, 200), (0, 0, 200), (1, 200, -56)],
)
def test_the_sign_of_bytes(imod_flags, highest, expected):
    with mrcfile.new("a.rec", np.full((2, 3, 4), -56, np.int8)) as file:
        file.header.dmax = highest
    content = bytearray(Path("a.rec").read_bytes())
    if imod_flags is not None:
        content[152:160] = struct.pack("<ii", 1146047817, imod_flags)
    Path("a.rec").write_bytes(content)
    assert dl.read("a.rec").data.max() == expected


@pytest.mark.parametrize("name", ["a.mrcs", "a.mrc.gz"])
def test_big_endian_with_an_extended_header_and_no_voxel_size(name):
    with mrcfile.new(name, compression="gzip" if "gz" in name else None) as file:
        file.set_data(ramp(dtype=">i2"))
        file.set_extended_header(np.zeros(100, "u1"))
    image = dl.read(name)
    np.testing.assert_array_equal(image.data, ramp())
    assert (image.spacing, image.unit) == ((1, 1, 1), None)


def test_a_stack_of_volumes_is_time():
    image = dl.Image(ramp((5, 3, 10, 11)), time_axis=0, spacing=(3, 2, 1), unit="Å")
    back = again("a.mrc", image)
    np.testing.assert_array_equal(mrcfile.read("a.mrc"), image.data)
    assert (back.shape, back.time_axis, back.spacing) == (image.shape, 0, (3, 2, 1))
