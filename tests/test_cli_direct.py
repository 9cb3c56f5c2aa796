import json

import numpy as np
import pytest

import delineo as dl
from delineo.cli.app import main
from tests.segmentation.test_pitfalls import noisy_ball


@pytest.fixture
def run(capsys):
    def run(options):
        status = main(f"segment a.npy -o m.npy --preview p.png {options}".split())
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
        return out

    return run


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("threshold --low -20 --high 5.5", {"low": -20, "high": 5.5}),
        ("threshold --low -20 0 --channel-axis 0", {"low": (-20, 0), "channel_axis": 0}),
        ("threshold --reference 9 --distance gaussian", {"reference": 9, "distance": "gaussian"}),
        ("threshold --classes 3", {"classes": 3}),
        ("k-means --texture both --texture-scale 2", {"texture": "both", "texture_scale": 2}),
        ("split-merge --tolerance 9 --min-size 5", {"tolerance": 9, "min_size": 5}),
        ("components --largest 3 --each-slice 0", {"largest": 3, "each_slice": 0}),
        ("edges --operator laplacian --blur 2", {"operator": "laplacian", "blur": 2}),
    ],
)
def test_the_command_writes_what_python_gives(run, line, options):
    image = noisy_ball((2, 40, 44))[0].astype(np.int16) - 110
    dl.write("a.npy", image)
    run(f"--method {line}")
    expected = dl.segment(image, method=line.split()[0], **options)
    np.testing.assert_array_equal(np.load("m.npy"), expected)
    assert expected.labels.any()


@pytest.mark.parametrize(
    ("line", "shares"),
    [("threshold", [0.25]), ("threshold --classes 2", [0.75, 0.25]), ("components", [0.25])],
)
def test_shares_are_of_the_pixels_in_the_mask(run, line, shares):
    dl.write("a.npy", [[0, 0, 0, 8, 8, 8]])
    dl.write("inside.npy", [[1, 1, 1, 1, 0, 0]])
    summary = json.loads(run(f"--method {line} --mask inside.npy --json"))
    assert [each["fraction"] for each in summary["labels"]] == shares


def test_the_chosen_thresholds_are_told(run):
    dl.write("a.npy", [[0, 0, 8, 8, 20, 20]])
    assert "thresholds: 4 14\n" in run("--method threshold --classes 3")
    assert json.loads(run("--method threshold --json"))["thresholds"] == [14]


def test_no_object_is_no_error(run):
    dl.write("a.npy", np.eye(4))
    assert json.loads(run("--method threshold --low 2 --json"))["labels"] == []
    assert "wrote" in run("--method threshold --low 2")
