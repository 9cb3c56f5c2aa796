import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import delineo as dl
from delineo.cli.app import main
from tests.mrf.truth import cases

# The last variable of a factor changes fastest.
MODEL = "MARKOV\n3\n2 2 3\n3\n1 0\n2 0 1\n2 2 1\n\n"
MODEL += "2\n0.4 0.6\n\n4\n0.1 0.9\n0.8 0.2\n\n6\n1 0 2 3 0.5 8\n"


def energies(mrf):
    return [mrf.energy(each) for each in itertools.product(range(2), range(2), range(3))]


def read(text):
    Path("model.uai").write_bytes(text if isinstance(text, bytes) else text.encode())
    return dl.MRF.read_uai("model.uai")


def test_entries_and_variables_of_different_sizes():
    mrf = read(MODEL)
    assert mrf.energy([1, 0, 2]) == pytest.approx(-math.log(0.6 * 0.8 * 0.5))
    assert mrf.energy([0, 1, 0]) == mrf.energy([2, 0, 0]) == math.inf
    for method in ("auto", "trw-s", "dual-decomposition", "elimination"):
        assert dl.minimize(mrf, method=method).labels.tolist() == [0, 1, 2]
    mrf.write_uai("copy.uai")
    assert energies(dl.MRF.read_uai("copy.uai")) == pytest.approx(energies(mrf))


@pytest.mark.parametrize(
    "text",
    [
        MODEL.replace("\n", "\r\n"),
        MODEL.replace("\n", "\r"),
        MODEL.replace("\n", " \t").strip(),
        "\ufeff" + MODEL.replace("MARKOV", "bayes"),
        "c by hand\n" + MODEL.replace("0.6", "6E-1 # größer"),
    ],
)
def test_as_people_save_it(text):
    assert energies(read(text)) == energies(read(MODEL))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cut short"),
        (MODEL[:-4], "cut short"),
        (MODEL + "7", "follows the last table"),
        (MODEL.encode("utf-16"), "in UTF-8"),
        (MODEL.replace("0.4", "0,4"), "table 0"),
        (MODEL.replace("0.4", "-0.4"), "not their logs"),
        (MODEL.replace("0.4", "nan"), "entries are finite"),
        (MODEL.replace("2 2 1", "2 3 1"), "0 to 2"),
        (MODEL.replace("2 2 1", "2 1 1"), "list each once"),
        (MODEL.replace("\n4\n", "\n5\n"), "needs 4"),
        ("MARKOV 1 2000000000 0", "limits"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(dl.InputError, match=message):
        read(text)


@settings(max_examples=40)
@given(cases([2, 3]))
def test_a_written_model_has_the_same_energies(case):
    case.mrf.write_uai("model.uai")
    mrf = dl.MRF.read_uai("model.uai")
    for labels in np.random.default_rng(0).integers(mrf.label_count, size=(9, mrf.size)):
        assert mrf.energy(labels) == pytest.approx(
            case.energies[tuple(labels)], rel=1e-9, abs=1e-12
        )


def test_the_command(capsys):
    read(MODEL)
    options = "-o labels.txt --method trw-s --iterations 9 --json"
    assert main(["minimize", "model.uai", *options.split()]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["labels"], Path("labels.txt").read_text()) == ([0, 1, 2], "0 1 2\n")
    assert (
        facts["energy"] == pytest.approx(-math.log(0.4 * 0.9 * 8)) == pytest.approx(facts["bound"])
    )
    assert main(["minimize", "model.uai"]) == 0
    assert "-1.05779" in capsys.readouterr().out
    for rest, message in (("-o model.uai", "also an input"), ("--method qpbo", "3 labels, not 2")):
        assert main(["minimize", "model.uai", *rest.split()]) == 2
        assert message in capsys.readouterr().err
