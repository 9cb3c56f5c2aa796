from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest

import delineo as dl

NAMES = ["a.nii", "a.nii.gz", "a.nrrd", "a.tif", "a.ome.tif", "a.png", "a.jpg", "a.npy"]
NOISE = np.random.default_rng(0).integers(0, 255, (6, 64, 64), np.uint8)


@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
@pytest.mark.parametrize("name", NAMES)
def test_a_file_cut_short_is_refused(name, kept):
    dl.write(name, NOISE[0] if name in ("a.png", "a.jpg") else NOISE)
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(dl.InputError, match=f"cannot read {name}"):
        dl.read(name)


def test_a_header_that_claims_too_much_is_refused_at_once():
    header = nibabel.Nifti1Header()
    header.set_data_shape((30_000,) * 3)
    Path("a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(dl.InputError, match="GB of memory"):
        dl.read("a.nii")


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


def test_geometry_is_dropped_once_another_program_has_resized_the_image():
    dl.write("a.png", dl.Image(NOISE[0], spacing=2, unit="mm"))
    with PIL.Image.open("a.png") as file:
        kept = PIL.PngImagePlugin.PngInfo()
        kept.add_text("delineo", file.info["delineo"])
        file.resize((32, 32)).save("b.png", pnginfo=kept)
    assert (dl.read("a.png").unit, dl.read("b.png").unit) == ("mm", None)
