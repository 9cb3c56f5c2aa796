"""The commands, and how their failures reach the user."""

import os
import sys
from collections.abc import Sequence

import cyclopts

import delineo
from delineo.cli import compare, denoise, describe, minimize, segment
from delineo.cli.terminal import tell, warnings_as_lines
from delineo.core.errors import InputError

app = cyclopts.App(
    name="delineo",
    help=delineo.__doc__,
    version=f"delineo {delineo.__version__}",
    default_parameter=cyclopts.Parameter(negative=()),
    help_format="plaintext",
    exit_on_error=False,
    print_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
app.command(segment.segment, sort_key=0)
app.command(compare.compare, sort_key=1)
app.command(denoise.denoise, sort_key=2)
app.command(minimize.minimize, sort_key=3)
app.command(describe.info, sort_key=4)
app.command(describe.methods, sort_key=5)
app.command(segment.demo, sort_key=6)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, or 2 for bad input, or 130 if interrupted."""
    try:
        with warnings_as_lines():
            app(arguments)
    except (InputError, cyclopts.CycloptsError) as error:
        tell("error", str(error))
        return 2
    except MemoryError:
        tell("error", "the memory ran out: crop or downsample the input")
        return 2
    except KeyboardInterrupt:
        tell("stopped", "no file was left half written")
        return 130
    except BrokenPipeError:  # as with `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
