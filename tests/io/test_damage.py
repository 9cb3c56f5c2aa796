"""Damaged files of every format, read by one process that has little memory to spare."""

import gzip
import json
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import nrrd
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile

import delineo as dl

NOISE = np.random.default_rng(0).integers(0, 255, (6, 64, 64), np.uint8)
OURS = ["nii", "nii.gz", "nrrd", "seg.nrrd", "mha", "mrc", "map.gz", "h5", "tif", "ome.tif", "npy"]
READER = """
import json, pathlib, resource, sys
import h5py, imagecodecs, mrcfile, nibabel, nrrd, psutil, tifffile
import delineo as dl

cap = psutil.Process().memory_info().vms + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
outcomes = {}
for path in pathlib.Path("bad").iterdir():
    try:
        outcomes[path.name] = f"read as {dl.read(path)}"
    except dl.InputError as error:
        outcomes[path.name] = str(error)
print(json.dumps(outcomes))
"""


def sound_files():
    for suffix in OURS:
        dl.write(f"a.{suffix}", NOISE)
    dl.write("a.png", NOISE[0])
    dl.write("a.jpg", NOISE[0])
    PIL.Image.fromarray(NOISE[0]).convert("P").save("palette.png")
    for encoding in ("raw", "bzip2", "ascii"):
        nrrd.write(f"{encoding}.nrrd", NOISE, {"encoding": encoding}, index_order="C")
    sitk.WriteImage(sitk.GetImageFromArray(NOISE), "raw.mha")
    tifffile.imwrite("plane.tif", NOISE[0], metadata=None)
    tifffile.imwrite("lzw.tif", NOISE[0], compression="lzw", metadata=None)
    tifffile.imwrite("tiles.tif", NOISE, compression="zlib", tile=(32, 32), metadata=None)
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def patched(content, offset, layout, *values):
    return (
        content[:offset]
        + struct.pack(layout, *values)
        + content[offset + struct.calcsize(layout) :]
    )


def with_side(name, content, side):
    """The file with a header that claims planes of this side."""
    if name.endswith(".gz"):
        return gzip.compress(with_side(name[:-3], gzip.decompress(content), side))
    match name.rpartition(".")[2]:
        case "nii":
            return patched(content, 42, "<hh", *[min(side, 2**15 - 1)] * 2)
        case "mrc" | "map":
            return patched(content, 0, "<ii", side, side)
        case "nrrd" | "mha":
            return content.replace(b" 64 64 6", b" %d %d 6" % (side, side), 1)
        case "npy":
            return re.sub(rb"64, 64\), } {8}", b"%6d, %6d), }" % (side, side), content, count=1)
        case "png":
            content = patched(content, 16, ">II", side, side)
            return patched(content, 29, ">I", zlib.crc32(content[12:29]))
        case "jpg":
            return patched(content, content.index(b"\xff\xc0") + 5, ">HH", side, side)
        case "tif":
            for code in (256, 257):
                tag = struct.pack("<HHI", code, 4, 1)
                content = content.replace(
                    tag + struct.pack("<I", 64), tag + struct.pack("<I", side)
                )
            return content
        case "h5":
            with h5py.File("empty.h5", "w") as file:
                file.create_dataset("data", (6, side, side), "u1")
            return Path("empty.h5").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_each_is_refused_in_one_line_and_nothing_else_is_printed():
    bad = {}
    for name, content in sound_files().items():
        for kept in (0, 0.01, 0.6, 0.95):
            bad[f"cut-{kept}-{name}"] = content[: int(kept * len(content))]
        bad[f"noise-{name}"] = NOISE.tobytes()
        for side in (5_000, 25_000, 60_000):  # within the cap, beyond it, and beyond most machines
            bad[f"claims-{side}-{name}"] = with_side(name, content, side)
        if name in ("a.nii.gz", "a.nrrd", "a.mha", "a.map.gz", "a.png", "bzip2.nrrd", "tiles.tif"):
            bad[f"flipped-{name}"] = patched(content, len(content) * 3 // 4, "8s", b"garbage!")
    Path("bad").mkdir()
    for name, content in bad.items():
        Path("bad", name).write_bytes(content)

    run = subprocess.run(
        [sys.executable, "-c", READER], capture_output=True, text=True, timeout=120
    )
    assert (run.returncode, run.stderr) == (0, "")
    outcomes = json.loads(run.stdout)
    assert outcomes.keys() == bad.keys()
    is_clear = re.compile(r"cannot read bad/\S+( as \w+)?: .*(cut short|crop|save).*").fullmatch
    assert {name: text for name, text in outcomes.items() if not is_clear(text)} == {}
