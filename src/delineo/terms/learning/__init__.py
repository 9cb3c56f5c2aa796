"""A data term that is learnt: features at many scales, and the classifiers that read them."""

from delineo.runtime.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__)
