"""The command that removes noise: `denoise`."""

import time
from pathlib import Path
from typing import Any

from delineo import restoration
from delineo.cli.batch import in_batches
from delineo.cli.options import Output, paths, with_options_of
from delineo.cli.reading import Reader, with_reading_options
from delineo.cli.terminal import print_json, printable, working
from delineo.io.formats import write
from delineo.io.outputs import check_outputs
from delineo.io.suffixes import writable_format
from delineo.runtime.reporting import report


@in_batches(None)
@with_reading_options()
@with_options_of(restoration.METHODS.values())
def denoise(
    image: Path,
    /,
    *,
    output: Output[Path],
    method: str = "auto",
    threads: int | None = None,
    json: bool = False,
    **options: Any,
) -> None:
    """Remove noise from an image and keep its edges.

    Parameters
    ----------
    output
        Where the result goes. It holds floats, except in a .png or .jpg.
    method
        tv, for total variation. The default picks one.
    """
    start, reader = time.perf_counter(), Reader(options)
    check_outputs([image, *paths(options).values()], values=output)
    with working(threads):
        scan = reader.image_or_segments(image)
        result = restoration.denoise(scan, method=method, **reader.files(options))
        report("Writing")
        if scan.data.dtype.kind != "f" and writable_format(output, labels=False) in ("png", "jpeg"):
            result.data = result.data.round().astype(scan.data.dtype)
        write(output, result)
    facts = {name: result.metadata[name] for name in ("strength", "gap", "converged")}
    seconds = time.perf_counter() - start
    if json:
        print_json({**facts, "seconds": round(seconds, 3), "output": str(output)})
    else:
        print(printable(f"wrote {output} at strength {facts['strength']:.4g} in {seconds:.1f} s"))
