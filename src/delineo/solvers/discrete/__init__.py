"""Solvers of an `MRF`. Each is also a method of `minimize`."""

from delineo.runtime.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__)
