"""Terms turn images into the costs of an energy."""

from delineo.runtime.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__)
