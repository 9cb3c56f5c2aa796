"""The napari plugin: a thin front over `Session`."""
