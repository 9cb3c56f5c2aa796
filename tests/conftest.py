import pytest

from delineo.cli.app import main


@pytest.fixture
def run(capsys):
    """Gives a command's exit status, output and error output."""

    def run(line, *more):
        return main([*line.split(), *more]), *capsys.readouterr()

    return run
