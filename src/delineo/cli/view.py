"""The command that opens the viewer."""

import os
import sys
from pathlib import Path
from typing import Any

from delineo import segmentation
from delineo.cli.options import Names, parsed_names, with_options_of
from delineo.cli.reading import with_reading_options
from delineo.cli.sessions import session_for
from delineo.cli.terminal import working
from delineo.core.checks import require_extra
from delineo.core.errors import InputError, warn, warnings_as_notes
from delineo.io.suffixes import PROJECT_SUFFIX, require_suffix


def has_display() -> bool:
    """Without one, Qt would abort the process."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@with_reading_options()
@with_options_of(segmentation.METHODS.values())
def view(
    image: Path | None = None,
    /,
    *,
    project: Path | None = None,
    seeds: Path | None = None,
    method: str | None = None,
    names: Names = None,
    unit: str | None = None,
    **options: Any,
) -> None:
    """Paint strokes in napari, and see the segmentation follow.

    Parameters
    ----------
    image
        A file, a folder of slices or of DICOM files, or a project.
    project
        A .delineo file to go on with. One that does not exist yet is made.
    seeds
        Strokes or points to start from.
    method
        The one to start with.
    unit
        The unit of the spacing, such as mm or um; by default the image's.
    """
    require_extra("the viewer", "napari", "viewer")
    if not has_display():
        raise InputError("there is no display: use a desktop or ssh -X, or delineo segment")
    if project is not None:
        require_suffix(project, (PROJECT_SUFFIX,))
        project = project.expanduser().resolve()
    if image is None:
        image, project = project, None
    session, notes = None, list[str]()
    if image is not None:
        old = project if project and project.exists() else None
        with working(None), warnings_as_notes() as notes:
            options |= {"unit": unit}
            session = session_for(image, old, seeds, method, parsed_names(names), options)
        for note in notes:
            warn(note)
        if project and not old:
            session.save(project)
    elif seeds or method or names or unit or options:
        raise InputError("image is missing: name the file that the options are for")

    from delineo.viewer.window import run  # Qt takes seconds to load

    run(session, image, project, notes)
