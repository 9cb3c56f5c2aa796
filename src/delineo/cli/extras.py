"""What a command that makes labels can write beside them."""

from pathlib import Path
from typing import Any

from delineo.cli.preview import draw_preview
from delineo.cli.report import write_report
from delineo.core.image import Image
from delineo.core.labelling import Labelling
from delineo.core.results import Segmentation
from delineo.io.formats import write
from delineo.measurement.properties import measure


def write_extras(
    result: Segmentation,
    preview: Path | None,
    table: Path | None,
    report: Path | None,
    *,
    image: Image | None = None,
    seeds: Image | None = None,
    mask: Image | None = None,
    **for_report: Any,
) -> None:
    if preview:
        write(preview, draw_preview(image, list(Labelling.frames("labels", result, image)), seeds))
    if not (table or report):
        return
    measured = measure(result, image, mask=mask)
    if table:
        write(table, measured)
    if report:
        write_report(report, result, measured, image, seeds, **for_report)
