"""Exports that load on first use, which keeps Numba and SciPy out of start-up."""

import ast
import importlib
import sys
from collections.abc import Callable
from importlib import resources
from typing import Any


def exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for the imports in the package's __init__.pyi.

    As lazy_loader's `attach_stub`, which cannot read a stub inside a zipped package.
    """
    stub = ast.parse((resources.files(package) / "__init__.pyi").read_bytes())
    homes = {
        alias.name: line.module
        for line in stub.body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f".{homes[name] or name}", package)
        value = getattr(module, name) if homes[name] else module
        setattr(sys.modules[package], name, value)
        return value

    return load, lambda: sorted(homes), sorted(homes)
