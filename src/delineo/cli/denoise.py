"""The command that removes noise: `denoise`."""

import time
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from delineo import restoration
from delineo.cli.options import paths, read_files, with_options_of
from delineo.cli.outputs import check_outputs
from delineo.cli.terminal import print_json, printable, showing_progress
from delineo.io.formats import read, writable_format, write
from delineo.runtime.reporting import report
from delineo.runtime.threads import threads as thread_limit


@with_options_of(restoration.METHODS.values())
def denoise(
    image: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    method: str = "auto",
    series: str | None = None,
    threads: int | None = None,
    json: bool = False,
    **options: Any,
) -> None:
    """Remove noise from an image and keep its edges.

    Parameters
    ----------
    image
        A file, or a folder of slices or of DICOM files.
    output
        Where the result goes. It holds floats, except in a .png or .jpg.
    method
        tv, for total variation. The default picks one.
    series
        The number or UID of the DICOM series, if the folder holds several.
    threads
        How many to use; by default one for each core.
    json
        Print the summary as JSON.
    """
    start = time.perf_counter()
    check_outputs([image, *paths(options).values()], values=output)
    with showing_progress(), thread_limit(threads):
        report("Reading")
        scan = read(image, series=series)
        options = read_files(options)
        result = restoration.denoise(scan, method=method, **options)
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
