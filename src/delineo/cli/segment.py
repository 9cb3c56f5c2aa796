"""The commands that segment: `segment` and `demo`."""

import dataclasses
import time
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from delineo import samples, segmentation
from delineo.cli.options import paths, read_files, with_options_of
from delineo.cli.outputs import check_outputs
from delineo.cli.preview import draw_preview
from delineo.cli.summary import print_summary
from delineo.cli.terminal import showing_progress
from delineo.core.errors import InputError
from delineo.core.image import Image, as_image
from delineo.io.formats import read, write
from delineo.runtime.reporting import report
from delineo.runtime.threads import threads as thread_limit
from delineo.segmentation.textures import Kind


@with_options_of(segmentation.METHODS.values())
def segment(
    image: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    seeds: Path | None = None,
    method: str = "auto",
    each_slice: int | None = None,
    texture: Kind | None = None,
    texture_scale: float | None = None,
    preview: Path | None = None,
    confidence: Path | None = None,
    unit: str | None = None,
    series: str | None = None,
    threads: int | None = None,
    json: bool = False,
    **options: Any,
) -> None:
    """Segment an image from strokes, a number of classes, a box, a polygon or a threshold.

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
    each_slice
        Segment each slice across this axis on its own; 0 is z.
    texture
        Segment by texture and not by value: by direction with structure-tensor, by the size of
        the grains with granulometry, or by both.
    texture_scale
        The size of the texture's window in pixels, about the pattern's period; by default 4.
    preview
        Also write a picture of the outlines, over three orthogonal slices in 3D.
    confidence
        Also write how sure each pixel's label is, from 0 to 1: .nii, .nrrd, .tif or .npy.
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
    check_outputs(
        [image, seeds, *paths(options).values()], labels=output, picture=preview, values=confidence
    )
    with showing_progress(), thread_limit(threads):
        report("Reading")
        scan = read(image, series=series)
        strokes = read(seeds, labels=True) if seeds else None
        options = read_files(options)
        options |= {"texture": texture, "texture_scale": texture_scale}
        result = segmentation.segment(
            scan, strokes, method=method, each_slice=each_slice, **options
        )
        if confidence and result.confidence is None:
            raise InputError(f"{result.method} gives no confidence: use auto or random-walker")
        if unit:
            result = dataclasses.replace(result, geometry=result.geometry.with_spacing(None, unit))
        report("Writing")
        write(output, result)
        if confidence and result.confidence is not None:
            write(confidence, Image(result.confidence, geometry=result.geometry))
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
