"""Saved models, and the probabilities that other programs save."""

import json
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import tifffile

import delineo as dl
from delineo.io.archive import Archive, write_archive

MODELS = Path(__file__).parent / "models"


def rings(ndim):
    """The image that the stored models were trained on, and its labels."""
    places = np.indices((48, 52) if ndim == 2 else (14, 30, 32))
    radius = np.sqrt(sum((each - each.mean()) ** 2 for each in places))
    labels = np.array([7, 3, 0])[np.digitize(radius, (5, 11))]
    return labels + 2 * np.sin(np.square(places.sum(axis=0)) + places[-1]), labels


@pytest.mark.parametrize(("name", "ndim"), [("network", 2), ("logistic", 3), ("trees", 2)])
def test_a_file_of_version_1_gives_what_it_gave(name, ndim):
    """If this fails, the features have changed, and with them the format."""
    image, labels = rings(ndim)
    model = dl.Classifier.read(MODELS / f"{name}.model")
    model.save("copy.model")
    found = dl.Classifier.read("copy.model").probabilities(image)
    expected = np.load(MODELS / f"{name}.npy")
    assert np.abs(found.reshape(3, -1)[:, ::23] - expected).mean() < 1e-4
    assert np.mean(dl.segment(image, model="copy.model").labels == labels) > 0.95


def damaged(archive):
    facts, arrays = archive
    for name in facts:
        yield Archive({key: facts[key] for key in facts.keys() - {name}}, arrays)
        for value in (-1, [[]], {"a": 1}, float("nan")):
            yield Archive(facts | {name: value}, arrays)
    for change in ({"ndim": 4}, {"channels": 2}, {"channels": 10**12}, {"ids": [0, 7, 3]}):
        yield Archive(facts | change, arrays)
    for name, array in arrays.items():
        yield Archive(facts, {key: arrays[key] for key in arrays.keys() - {name}})
        wild = np.full_like(array, np.nan if array.dtype.kind == "f" else 40)
        for other in (array[1:], array[..., 1:], array[np.newaxis], array.astype(np.int8), wild):
            yield Archive(facts, {**arrays, name: other})


@pytest.mark.parametrize("name", ["network", "trees"])
def test_damage_is_refused(name):
    for archive in damaged(dl.Classifier.read(MODELS / f"{name}.model").to_archive()):
        with pytest.raises(dl.InputError, match="damaged"):
            dl.Classifier.from_archive(archive)


def test_other_files_are_refused():
    Path("short.model").write_bytes((MODELS / "trees.model").read_bytes()[:-99])
    write_archive("later.model", "model", 2, Archive({}, {}))
    write_archive("project.model", "project", 1, Archive({}, {}))
    for name, message in {"short": "cut short", "later": "upgrade", "project": "holds a"}.items():
        with pytest.raises(dl.InputError, match=message):
            dl.Classifier.read(f"{name}.model")


def ilastik_hdf5(maps, axes):
    """`maps` has its classes first, as in all of these."""
    own = "c" + "zyx"[4 - maps.ndim :]
    order = [own.index(each) for each in axes if each in own]
    data = np.expand_dims(maps.transpose(order), [n for n, a in enumerate(axes) if a not in own])
    flags = {"c": 1, "t": 8}
    tags = [{"key": a, "typeFlags": flags.get(a, 2), "resolution": 0} for a in axes]
    with h5py.File("p.h5", "w") as file:
        file.create_dataset("exported_data", data=data).attrs["axistags"] = json.dumps(
            {"axes": tags}
        )
    return "p.h5"


def ilastik_tiff(maps):
    pages = np.moveaxis(maps.reshape(len(maps), -1, *maps.shape[-2:]), 0, 1)[np.newaxis]
    options = {"software": "ilastik", "photometric": "minisblack", "metadata": {"axes": "TZCYX"}}
    tifffile.imwrite("p.tiff", pages, ome=True, **options)
    return "p.tiff"


def npy(array):
    np.save("p.npy", array)
    return "p.npy"


def nnunet(maps, name="probabilities"):
    np.savez_compressed("p.npz", **{name: maps.reshape(len(maps), -1, *maps.shape[-2:])})
    return "p.npz"


def nifti(maps):
    volumes = maps.reshape(len(maps), -1, *maps.shape[-2:])
    nibabel.save(nibabel.Nifti1Image(volumes.T, np.eye(4)), "p.nii.gz")
    return "p.nii.gz"


@pytest.mark.parametrize(
    "save",
    [
        lambda maps: ilastik_hdf5(maps, "zyxc"[4 - maps.ndim :]),
        lambda maps: ilastik_hdf5(maps, "tzyxc"),
        lambda maps: ilastik_hdf5(np.uint8(255 * maps), "txyzc"),
        ilastik_tiff,
        lambda maps: npy(np.moveaxis(maps, 0, -1)),
        lambda maps: npy(np.moveaxis(maps, 0, -1)[np.newaxis]),
        lambda maps: npy(np.float16(maps)[np.newaxis]),
        nnunet,
        lambda maps: nnunet(np.float16(maps), "softmax"),
        nifti,
    ],
)
@pytest.mark.parametrize("shape", [(7, 9), (2, 7, 9), (6, 7, 9)])
@pytest.mark.parametrize("count", [2, 3, 6])
def test_probabilities_as_other_programs_save_them(save, shape, count):
    if count == shape[0] and len(shape) == 3:
        shape = (count + 1, *shape[1:])
    maps = np.random.default_rng(0).dirichlet([0.05] * count, shape).astype(np.float32)
    maps = np.moveaxis(0.5 * maps + 0.5 * (maps == maps.max(axis=-1, keepdims=True)), -1, 0)
    found = dl.segment(np.zeros(shape), probabilities=dl.read(save(maps)), smoothness=0)
    np.testing.assert_array_equal(found, 1 + maps.argmax(axis=0))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((2, 6, 5, 4)), "run the other way"),
        (np.ones((3, 2, 4, 5, 6)), "batch"),
        (np.ones((8, 5, 6)), "share one axis"),
        (np.full((4, 5, 6), 2, np.uint8), "look like labels"),
    ],
)
def test_what_is_wrong_with_probabilities_is_named(array, message):
    for given in (array, dl.read(npy(array))):
        with pytest.raises(dl.InputError, match=message):
            dl.segment(np.zeros((4, 5, 6)), probabilities=given)


def test_an_archive_of_several_arrays():
    np.savez("two.npz", first=np.zeros((2, 3)), second=np.ones((4, 5)), third=np.array([{}]))
    assert dl.read("two.npz", dataset="second").shape == (4, 5)
    with pytest.raises(dl.InputError, match="give dataset, from first, second"):
        dl.read("two.npz")
    with pytest.raises(dl.InputError, match="pickle"):
        dl.read("two.npz", dataset="third")
