"""Numbers and meshes from labels."""
