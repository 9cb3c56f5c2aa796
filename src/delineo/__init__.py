"""Segment 2D and 3D scientific and medical images by minimising energies."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, which keeps Numba out of start-up.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
