"""Reading each format, beside the format's own library."""

import tempfile
from functools import partial
from pathlib import Path

import h5py
import mrcfile
import nibabel
import nrrd
import numpy as np
import PIL.Image
import SimpleITK as sitk
import tifffile

import delineo as dl
from benchmarks.harness import heading, measure, row

_SHAPE = (200, 512, 512)


def reading():
    """A noisy 16-bit volume of 105 MB; the pictures hold as many bytes in colour."""
    heading("Reading files", "file", "ours, s", "library", "its time, s", "ratio",
            "our peak / array", "its peak / array")  # fmt: skip
    ramp = np.linspace(0, 2000, _SHAPE[-1]).astype(np.int16)
    volume = np.random.default_rng(0).integers(0, 16, _SHAPE, np.int16) + ramp
    for name, save, library, load, options in _cases(volume):
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder, name))
            save(path)
            calls = partial(dl.read, path, **options), partial(load, path)
            size = _agreed_bytes(name, *(call() for call in calls))
            ours, theirs = _in_turns(calls)
        row(name, f"{ours.seconds:.3f}", library, f"{theirs.seconds:.3f}",
            f"{ours.seconds / theirs.seconds:.2f}", f"{ours.peak_bytes / size:.2f}",
            f"{theirs.peak_bytes / size:.2f}")  # fmt: skip


def _agreed_bytes(name, ours, theirs):
    pixels = sitk.GetArrayViewFromImage(theirs) if isinstance(theirs, sitk.Image) else theirs
    if not np.array_equal(ours.data, pixels):
        raise SystemExit(f"{name}: the pixels differ")
    return ours.data.nbytes


def _in_turns(calls):
    """Each call's best run. No result is kept, so that all find the memory in the same state."""
    rounds = []
    while len(rounds) < 9 and sum(run.seconds for runs in rounds for run in runs) < 1.5:
        rounds.append([measure(call, repeats=1)._replace(result=None) for call in calls])
    return [min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]


def _cases(volume):
    """The file's name, how to save it, the library, how that loads it, and our options."""
    picture = PIL.Image.fromarray((volume.reshape(-1, 8192)[:4256] // 8).astype(np.uint8))
    picture = picture.convert("RGB")

    def own(path):
        dl.write(path, volume)

    def scaled(path):
        file = nibabel.Nifti1Image(volume[:50].T, np.eye(4))
        file.header.set_slope_inter(0.5, -1024)
        nibabel.save(file, path)

    def plain_hdf5(path):
        with h5py.File(path, "w") as file:
            file["data"] = volume

    def hdf5(path):
        with h5py.File(path) as file:
            return file["data"][()]

    def by_mrcfile(path):
        with mrcfile.open(path) as file:
            return file.data

    def by_pillow(path):
        with PIL.Image.open(path) as file:
            return np.asarray(file)

    savers = {
        ("nibabel", lambda path: np.asarray(nibabel.load(path, mmap=False).dataobj).T): {
            "raw.nii": own,
            "scaled.nii": scaled,
            "gzip.nii.gz": own,
        },
        ("pynrrd", lambda path: nrrd.read(path, index_order="C")[0]): {
            "raw.nrrd": lambda path: nrrd.write(path, volume.T, {"encoding": "raw"}),
            "gzip.nrrd": own,
            "labels.seg.nrrd": lambda path: dl.write(path, (volume // 500).repeat(2, 0)),
        },
        ("SimpleITK", sitk.ReadImage): {
            "raw.mha": lambda path: sitk.WriteImage(sitk.GetImageFromArray(volume), path),
            "zlib.mha": own,
        },
        ("mrcfile", by_mrcfile): {"raw.mrc": own, "gzip.mrc.gz": own},
        ("h5py", hdf5): {"raw.h5": plain_hdf5, "gzip.h5": own},
        ("tifffile", tifffile.imread): {
            "raw.ome.tif": own,
            "zlib.tif": lambda path: tifffile.imwrite(
                path, volume, compression="zlib", compressionargs={"level": 1}
            ),
        },
        ("Pillow", by_pillow): {
            "colour.png": lambda path: picture.save(path, compress_level=1),
            "colour.jpg": picture.save,
        },
        ("NumPy", np.load): {"raw.npy": own},
    }
    for (library, load), files in savers.items():
        for name, save in files.items():
            yield name, save, library, load, {}
    options = {"shape": _SHAPE, "dtype": "int16"}
    yield (
        "bare.raw",
        volume.tofile,
        "NumPy",
        lambda p: np.fromfile(p, "i2").reshape(_SHAPE),
        options,
    )
