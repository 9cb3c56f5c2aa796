"""The segmentation methods. `segment` reaches each by its name."""

from delineo.runtime.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__)
