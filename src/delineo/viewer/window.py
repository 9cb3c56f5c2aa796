"""Opens napari with the panel."""

from pathlib import Path

import napari

from delineo.io.suffixes import is_project, stem_of
from delineo.segmentation.session import Session
from delineo.viewer.panel import Panel


def open_window() -> Panel:
    viewer = napari.Viewer(title="Delineo", show=False)
    panel = Panel(viewer)
    viewer.window.add_dock_widget(panel, name="Delineo", area="right", add_vertical_stretch=False)
    viewer.show()
    top = panel.window()
    top.resize(top.size().boundedTo(top.screen().availableSize()))
    return panel


def run(
    session: Session | None, image: Path | None, project: Path | None, notes: list[str]
) -> None:
    """Until the user closes the window. The `image` may be the project."""
    panel = open_window()
    if session is not None and image is not None:
        file = image.expanduser().resolve()
        panel.show_session(session, stem_of(file), file if is_project(file) else project)
    panel.footer.notify(notes)
    napari.run()
