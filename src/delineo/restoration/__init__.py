"""Better images from noisy ones. `denoise` reaches each method by its name."""

from delineo.runtime.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__)
