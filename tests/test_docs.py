import re
import shlex
from pathlib import Path

import pytest
import trimesh

import delineo as dl
from delineo.cli.app import main

ROOT = Path(__file__).parents[1]


def words(line):
    """Numbers may differ a little from one processor to another. "..." stands for the rest."""
    found = re.findall(r"[\d.]*\d|[A-Za-z_]+", line.replace(",", "").removesuffix("..."))
    return [word if word[0].isalpha() else float(word) for word in found]


def test_the_example_runs(capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})
    assert 400 < float(capsys.readouterr().out.split()[0]) < 500
    assert dl.read("mask.nii.gz").shape == dl.samples.brain()[0].shape


@pytest.mark.parametrize("page", ["microct.md", "organ.md"])
def test_a_tutorials_commands_print_what_it_says(page, capsys):
    blocks = re.findall(
        r"```console\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL
    )
    steps = re.findall(r"^\$ delineo (.*)\n((?:[^$].*\n|\n)*)", "".join(blocks), re.MULTILINE)
    assert len(steps) >= 6
    for line, expected in steps:
        assert main(shlex.split(line)) == 0, line
        printed = [words(each) for each in capsys.readouterr().out.splitlines()]
        for shown in map(words, expected.splitlines()):
            close = [each if isinstance(each, str) else pytest.approx(each, 0.02) for each in shown]
            assert close in [each[: len(shown)] for each in printed]
    (mesh,) = [*Path().glob("*.ply"), *Path().glob("*.stl")]
    assert trimesh.load(mesh).is_volume
