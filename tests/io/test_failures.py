from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest

import delineo as dl
from tests.io.test_round_trips import OBLIQUE

NOISE = np.random.default_rng(0).integers(0, 255, (6, 64, 64), np.uint8)


def test_missing_unknown_and_pickled_files():
    Path("notes.txt").write_text("hello")
    Path("empty").mkdir()
    np.save("objects.npy", np.array([{}]))
    causes = {
        "no.nii": "not exist",
        "notes.txt": "unknown",
        "empty": "no DICOM",
        "objects.npy": "obj",
    }
    for name, cause in causes.items():
        with pytest.raises(dl.InputError, match=cause):
            dl.read(name)


@pytest.mark.parametrize(
    ("name", "image", "message"),
    [
        ("a.png", NOISE, "shape"),
        ("a.png", [[70_000]], "65535"),
        ("a.png", [[0.5]], "whole numbers"),
        ("a.png", [[-1]], "whole numbers"),
        ("a.jpg", dl.Segmentation(NOISE[0], dl.Image(NOISE[0]).geometry, ""), "alter the labels"),
        ("a.png", dl.Image(NOISE, time_axis=0), "shape"),
        ("a.seg.nrrd", dl.Image(NOISE, time_axis=0), "time series"),
        ("a.seg.nrrd", [[0.5]], "whole numbers"),
        ("a.mrc", [[0.1]], "would round"),
        ("a.mrc", [[2**24 + 1]], "would round"),
        ("a.mrc", dl.Image(NOISE, channel_axis=0), "channels"),
        ("a.mrc", dl.Image(NOISE, geometry=OBLIQUE), "oblique"),
        ("a.xyz", NOISE, r"\.nii\.gz"),
    ],
)
def test_a_write_that_would_lose_data_leaves_the_old_file(name, image, message):
    Path(name).write_text("old")
    with pytest.raises(dl.InputError, match=message):
        dl.write(name, image)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(name, "old")]


def test_an_interrupted_write_leaves_the_old_file(monkeypatch):
    def half(_, path):
        path.write_text("half")
        raise KeyboardInterrupt

    Path("a.nii").write_text("old")
    monkeypatch.setattr(nibabel, "save", half)
    with pytest.raises(KeyboardInterrupt):
        dl.write("a.nii", NOISE)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.nii", "old")]


def test_a_note_with_geometry_alone_is_read():
    text = PIL.PngImagePlugin.PngInfo()
    text.add_text(
        "delineo",
        '{"version": 1, "shape": [1, 64, 64], "steps": [[0, 0, 3], [0, 2, 0], [1, 0, 0]], '
        '"origin": [4, 5, 6], "unit": "mm", "placed": true}',
    )
    PIL.Image.fromarray(NOISE[0]).save("a.png", pnginfo=text)
    assert dl.read("a.png").to_world([0, 1, 1]).tolist() == [5, 7, 6]


def test_geometry_is_dropped_once_another_program_has_resized_the_image():
    dl.write("a.png", dl.Image(NOISE[0], spacing=2, unit="mm"))
    with PIL.Image.open("a.png") as file:
        kept = PIL.PngImagePlugin.PngInfo()
        kept.add_text("delineo", file.info["delineo"])
        file.resize((32, 32)).save("b.png", pnginfo=kept)
    assert (dl.read("a.png").unit, dl.read("b.png").unit) == ("mm", None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset": "data"}, "only for HDF5"),
        ({"shape": (6, 64, 64), "dtype": "u1"}, "only for RAW"),
        ({"axes": "YX"}, r"\(6, 64, 64\): give one letter for each"),
        ({"axes": "QYX"}, "any of T, C and Z"),
        ({"axes": "YYX"}, "each once"),
        ({"frame": 2}, "which one is time"),
        ({"axes": "TYX", "frame": 6}, "from 0 to 5"),
        ({"segments": []}, "segments is empty"),
    ],
)
def test_options_that_do_not_fit_the_file(options, message):
    dl.write("a.npy", NOISE)
    with pytest.raises(dl.InputError, match=message):
        dl.read("a.npy", **options)
