"""The segmentation methods. `segment` reaches each by its name."""

from delineo.runtime.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__)

# Bound now, or importing the module of the same name would hide the function.
__getattr__("learned")
