"""The commands that segment: `segment` and `demo`."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from delineo import samples, segmentation
from delineo.cli.options import with_options_of
from delineo.cli.preview import draw_preview
from delineo.cli.summary import print_summary
from delineo.cli.terminal import showing_progress
from delineo.core.errors import InputError
from delineo.core.image import as_image
from delineo.io.formats import SLICE_FORMATS, read, writable_format, write
from delineo.runtime.reporting import report
from delineo.runtime.threads import threads as thread_limit


@with_options_of(segmentation.METHODS.values())
def segment(
    image: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    seeds: Path | None = None,
    method: str = "auto",
    preview: Path | None = None,
    unit: str | None = None,
    series: str | None = None,
    threads: int | None = None,
    json: bool = False,
    **options: Any,
) -> None:
    """Segment an image from strokes, or from a classifier's probabilities.

    Parameters
    ----------
    image
        A file, or a folder of slices or of DICOM files.
    output
        Where the labels go: .nii, .nii.gz, .nrrd, .tif, .png or .npy.
    seeds
        An image of strokes: 0 where unmarked, and a label's id elsewhere.
    method
        One of those that 'delineo methods' lists. The default picks one for the input.
    preview
        Also write a picture of the outlines, over three orthogonal slices in 3D.
    unit
        The unit of the spacing, such as mm or um; by default the image's.
    series
        The number or UID of the DICOM series, if the folder holds several.
    threads
        How many to use; by default one for each core.
    json
        Print the summary as JSON.
    """
    start = time.perf_counter()
    files = {name: value for name, value in options.items() if isinstance(value, Path)}
    _check_outputs(output, preview, [image, *files.values(), *([seeds] if seeds else [])])
    with showing_progress(), thread_limit(threads):
        report("Reading")
        scan = read(image, series=series)
        strokes = read(seeds, labels=True) if seeds else None
        options |= {name: read(path, labels=name == "mask") for name, path in files.items()}
        result = segmentation.segment(scan, strokes, method=method, **options)
        if unit:
            result = dataclasses.replace(result, geometry=result.geometry.with_spacing(None, unit))
        report("Writing")
        write(output, result)
        if preview:
            scan = as_image(scan, channel_axis=options.get("channel_axis"))
            write(preview, draw_preview(scan, result, strokes))
    print_summary(result, output, preview, time.perf_counter() - start, json)


def demo(
    *, output: Annotated[Path, Parameter(alias="-o")] = Path("delineo-demo"), json: bool = False
) -> None:
    """Segment the white matter of a brain MRI that ships with Delineo.

    Parameters
    ----------
    output
        The folder for the mask and the preview, and for copies of the scan and the strokes.
    json
        Print the summary as JSON.
    """
    scan, strokes = samples.copy_brain(output)
    segment(
        scan,
        seeds=strokes,
        output=output / "brain_mask.nii.gz",
        preview=output / "brain_preview.png",
        json=json,
    )


def _check_outputs(output: Path, preview: Path | None, inputs: Sequence[Path]) -> None:
    """Refuse, before any work, what could not be written or would overwrite an input."""
    writable_format(output, labels=True)
    taken = {path.expanduser().resolve(): "an input" for path in inputs}
    for path in filter(None, (output, preview)):
        target = path.expanduser().resolve()
        is_slice = writable_format(path, labels=False) in SLICE_FORMATS
        if path is preview and not is_slice:
            raise InputError(f"the preview is a picture: end {path} in .png, .jpg or .tif")
        if target.is_dir():
            raise InputError(f"cannot write {path}: it is a folder, so name a file")
        for other, role in taken.items():
            if other == target or (other.exists() and target.exists() and other.samefile(target)):
                raise InputError(f"cannot write {path}: it is also {role}, so choose another name")
            if is_slice and other == target.parent:
                raise InputError(f"cannot write {path} among the input's slices: choose a folder")
        taken[target] = "the output"
