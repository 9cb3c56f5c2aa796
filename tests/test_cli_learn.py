import json
from pathlib import Path

import numpy as np
import pytest

import delineo as dl
from tests.segmentation.test_learning import blobs

QUICKLY = "--classifier logistic"


@pytest.fixture(autouse=True)
def _folders():
    for seed in range(3):
        image, truth = blobs(seed, (48, 50), noise=10)
        dl.write(f"images/{seed}.tif", np.float32(image))
        dl.write(f"labels/{seed}.png", np.uint8(truth) * 5)
    Path("images/notes.txt").touch()


def test_learn_from_folders_and_apply_in_a_batch(run):
    dl.write("view.png", np.pad(np.ones((40, 42), np.uint8), 4))
    status, out, _ = run(
        f"learn images labels -o p.model --mask view.png --names 5=pore --json {QUICKLY}"
    )
    facts = json.loads(out)
    assert (status, facts["images"], facts["ndim"], facts["zero"]) == (0, 3, 2, "background")
    assert facts["labels"][1] == {"label": 5, "name": "pore"}
    assert "images" not in json.dumps(dl.Classifier.read("p.model").to_archive().facts)
    assert run("segment images/0.tif images/1.tif --model p.model -o out")[0] == 0
    found = dl.read("out/1.tif")
    assert np.mean(found.data == dl.read("labels/1.png", labels=True).data) > 0.97
    assert found.metadata["names"] == {5: "pore"}


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ("images/0.tif labels/0.png", "1, 2D"),
        ("images labels --stack", "1, 3D"),
        ("images whole.nii", "1, 3D"),
    ],
)
def test_what_counts_as_one_image(run, inputs, said):
    dl.write("whole.nii", dl.read("labels", labels=True))
    status, out, _ = run(f"learn {inputs} -o p.model {QUICKLY}")
    assert (status, said in out, "full masks" in out) == (0, True, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learn images few -o p.model", "few has no file named like 1.tif, 2.tif"),
        ("learn few labels -o p.model", "few has no file named like 1.png, 2.png"),
        ("learn images labels --mask few -o p.model", "few has no file named like"),
        ("learn images/0.tif labels -o p.model", "two files or two folders"),
        ("learn images labels -o labels/0.png", ".model"),
        ("learn images labels --mask old.model -o old.model", "also an input"),
        (f"learn images labels --names 4=x -o p.model {QUICKLY}", "names has the id 4"),
        ("segment images/0.tif --model old.model -o m.png", "cannot read old.model"),
    ],
)
def test_refusals(run, line, message):
    dl.write("few/0.png", np.ones((48, 50), np.uint8))
    Path("old.model").write_text("old")
    status, _, errors = run(line)
    assert (status, message in errors) == (2, True), errors
    assert not Path("p.model").exists()


def test_a_folder_of_masks_pairs_by_name_in_a_batch(run):
    assert run("segment images/0.tif images/1.tif --classes 1 --mask labels -o out")[0] == 0
    for name in "01":
        inside = dl.read(f"labels/{name}.png", labels=True).data > 0
        assert np.array_equal(dl.read(f"out/{name}.tif").data, inside)
