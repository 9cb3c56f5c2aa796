import re
from pathlib import Path

import delineo as dl


def test_the_example_runs(capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})
    assert 400 < float(capsys.readouterr().out.split()[0]) < 500
    assert dl.read("mask.nii.gz").shape == dl.samples.brain()[0].shape
