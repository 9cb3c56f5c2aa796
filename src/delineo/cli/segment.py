"""The commands that segment, `segment` and `demo`; and `samples`."""

import dataclasses
import time
from pathlib import Path
from typing import Any

from delineo import samples, segmentation
from delineo.cli.batch import in_batches
from delineo.cli.extras import write_extras
from delineo.cli.options import Names, Output, parsed_names, paths, with_options_of
from delineo.cli.reading import Reader, with_reading_options
from delineo.cli.sessions import session_for
from delineo.cli.summary import print_summary
from delineo.cli.terminal import printable, working
from delineo.core.errors import InputError
from delineo.core.image import Image, as_image
from delineo.io.formats import write
from delineo.io.outputs import check_outputs
from delineo.io.suffixes import is_project
from delineo.runtime import reporting
from delineo.segmentation.textures import Kind


@in_batches(None)
@with_reading_options()
@with_options_of(segmentation.METHODS.values())
def segment(
    image: Path,
    /,
    *,
    output: Output[Path],
    seeds: Path | None = None,
    project: Path | None = None,
    method: str | None = None,
    each_slice: int | None = None,
    texture: Kind | None = None,
    texture_scale: float | None = None,
    names: Names = None,
    preview: Path | None = None,
    confidence: Path | None = None,
    table: Path | None = None,
    report: Path | None = None,
    unit: str | None = None,
    threads: int | None = None,
    json: bool = False,
    **options: Any,
) -> None:
    """Segment an image from strokes, points, a number of classes, a box, a polygon or a threshold.

    Parameters
    ----------
    output
        Where the labels go, such as .nii.gz, .seg.nrrd, .tif, .png, or .dcm for a DICOM SEG.
    seeds
        An image of strokes: 0 where unmarked, and a label's id elsewhere. Or points, in a table
        or in Slicer's markups.
    project
        A .delineo file from the viewer, to get its labels again. It needs no image, and other
        options amend it.
    method
        One of those that 'delineo methods' lists. The default picks one for the input.
    each_slice
        Segment each slice across this axis on its own; 0 is z.
    texture
        Segment by texture and not by value: by direction with structure-tensor, by the size of
        the grains with granulometry, or by both.
    texture_scale
        The size of the texture's window in pixels, about the pattern's period; by default 4.
    confidence
        Also write how sure each pixel's label is, from 0 to 1: .nii, .nrrd, .tif or .npy.
    unit
        The unit of the spacing, such as mm or um; by default the image's.
    """
    start, named = time.perf_counter(), parsed_names(names)
    inputs = image, seeds, project, *paths(options).values()
    outputs = {"picture": preview, "values": confidence, "table": table, "report": report}
    check_outputs(inputs, labels=output, **outputs)
    options |= {"each_slice": each_slice, "texture": texture, "texture_scale": texture_scale}
    with working(threads), reporting.convergence() as curves:
        strokes: Image | None
        if project or is_project(image):
            session = session_for(image, project, seeds, method, named, options)
            check_outputs([session.source and session.source.path], labels=output, **outputs)
            scan, options, result = session.image, dict(session.project.options), session.result
            strokes = Image(session.seeds, time_axis=scan.time_axis, geometry=scan.geometry)
        else:
            reader = Reader(options)
            scan = as_image(reader.image(image), options.get("channel_axis"))
            strokes, options = reader.seeds(seeds, scan), reader.files(options)
            result = segmentation.segment(scan, strokes, method=method or "auto", **options)
        if confidence and result.confidence is None:
            raise InputError(f"{result.method} gives no confidence: use auto or random-walker")
        geometry = result.geometry.with_spacing(None, unit)
        result = dataclasses.replace(result, geometry=geometry, names={**result.names, **named})
        reporting.report("Writing")
        write(output, result, names=named)
        if confidence and result.confidence is not None:
            write(confidence, Image(result.confidence, time_axis=scan.time_axis, geometry=geometry))
        inputs_read = {"image": scan, "seeds": strokes, "mask": options.get("mask")}
        write_extras(result, preview, table, report, **inputs_read, curves=curves)
    print_summary(result, output, preview, time.perf_counter() - start, json)


def demo(*, output: Output[Path] = Path("delineo-demo"), json: bool = False) -> None:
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


def copy_samples(*, output: Output[Path] = Path("delineo-samples")) -> None:
    """Write the scans that the tutorials use.

    Parameters
    ----------
    output
        The folder for them.
    """
    for path in samples.copy_all(output):
        print(printable(f"wrote {path}"))
