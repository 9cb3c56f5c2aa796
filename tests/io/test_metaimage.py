from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import delineo as dl
from tests.io.test_round_trips import ramp

HEADER = "NDims = 3\nDimSize = 11 10 3\nElementType = MET_SHORT\n"


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("dtype", ["i1", "u4", "i8", "f4"])
@pytest.mark.parametrize("name", ["a.mha", "a.mhd"])
def test_vectors_from_simpleitk(name, dtype, compressed):
    pixels = ramp((3, 10, 11, 2), dtype)
    sitk.WriteImage(sitk.GetImageFromArray(pixels, isVector=True), name, compressed)
    image = dl.read(name)
    np.testing.assert_array_equal(image.data, pixels, strict=True)
    assert (image.channel_axis, image.unit) == (3, "mm")


@pytest.mark.parametrize(
    "lines",
    [
        "HeaderSize = 4\nElementSize = 1 2 3\nPosition = 4 5 6\nElementDataFile = all.raw",
        "HeaderSize = -1\nOrientation = 0 1 0 -1 0 0 0 0 1\nElementDataFile = all.raw",
        "ElementSpacing = 1 2 3\nElementDataFile = LIST\ns01.raw\ns02.raw\ns03.raw",
        "ElementSpacing = 1 2 3\nElementDataFile = s%02d.raw 1 3 1",
    ],
)
def test_typed_headers_read_as_in_simpleitk(lines):
    Path("all.raw").write_bytes(b"junk" + ramp(dtype=">i2").tobytes())
    for index, plane in enumerate(ramp(dtype=">i2"), 1):
        plane.tofile(f"s{index:02}.raw")
    text = f"ObjectType = Image\n{HEADER}ElementByteOrderMSB = True\n{lines}\n"
    Path("a.mhd").write_text(text)
    expected = sitk.ReadImage("a.mhd").TransformIndexToPhysicalPoint((3, 2, 1))
    Path("a.mhd").write_text(text, "utf-8-sig", newline="\r\n")
    image = dl.read("a.mhd")
    np.testing.assert_array_equal(image.data, ramp())
    np.testing.assert_allclose(image.to_world([1, 2, 3]), expected)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (HEADER + "ElementDataFile = gone.raw", "gone.raw is not there"),
        (HEADER + "ElementSpacing = 0,5 0,5 1\nElementDataFile = a.raw", "ElementSpacing is '0,5"),
        (HEADER.replace("SHORT", "UCHAR") + "ElementDataFile = a.raw", "holds more than the 330"),
        (HEADER.replace("SHORT", "FLOAT") + "ElementDataFile = a.raw", "1,320 bytes.* holds 660"),
        (HEADER, "ends in ElementDataFile"),
    ],
)
def test_a_header_that_is_wrong(header, message):
    ramp(dtype="<i2").tofile("a.raw")
    Path("a.mhd").write_text(header)
    with pytest.raises(dl.InputError, match=message):
        dl.read("a.mhd")
