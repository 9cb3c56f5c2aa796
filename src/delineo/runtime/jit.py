"""The one policy for compiling kernels."""

import functools
import hashlib
import tempfile
from collections.abc import Callable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

_config: Any = numba.config

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would
# otherwise stay in their loops.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINED: Any = {**_OPTIONS, "forceinline": True}

#: Cast a subscript with this to spare it the test for a negative index.
at = np.uint64
#: Cast a narrow array item with this, so that a variable keeps one type.
wide = cast(Callable[[Any], int], np.int64)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on its first call, cache it on disk and run it without the GIL."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    folder = _cache_folder()
    if folder is not None and not _config.DISABLE_JIT:
        saved, _config.CACHE_DIR = _config.CACHE_DIR, folder
        try:
            compiled.enable_caching()
        finally:
            _config.CACHE_DIR = saved
    return cast(F, compiled)


def pointwise[F: Callable[..., Any]](function: F) -> F:
    """Let kernels call `function`, which is compiled into them."""
    return register_jitable(**_INLINED)(function)


def compiled_as[F: Callable[..., Any]](function: Callable[..., Any]) -> Callable[[F], F]:
    """Kernels that call `function` get the body that the decorated one picks for their types."""
    return cast(Callable[[F], F], overload(function, jit_options=_INLINED, strict=False))


def specialised[F: Callable[..., Any]](kind: type, special: Callable[..., Any]) -> Callable[[F], F]:
    """Like `pointwise`, but `special` runs instead if the first argument is a `kind` named tuple.

    The choice is made while compiling, so one algorithm serves several data layouts at no cost.
    """

    def decorate(general: F) -> F:
        bodies = {None: general, **getattr(general, "bodies", {}), kind: special}

        @functools.wraps(general)
        def choose(first: Any, *rest: Any) -> Any:
            return (special if isinstance(first, kind) else general)(first, *rest)

        @compiled_as(choose)
        def _compile(first: Any, *rest: Any) -> Any:
            return bodies.get(first.instance_class, bodies[None])

        choose.bodies = bodies  # type: ignore[attr-defined]  # for a decorator above this one
        return cast(F, choose)

    return decorate


def prefetch(array: NDArray[Any], index: int) -> None:
    """In a kernel, start loading `array[index]` into the cache. Any index is safe."""


@intrinsic
def _emit_prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        call = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(call, [address, word(0), word(3), word(1)])  # read, keep close, data

    return types.void(array, types.int64), emit


@compiled_as(prefetch)
def _compile_prefetch(array: Any, index: Any) -> Any:
    return lambda array, index: _emit_prefetch(array, index)  # type: ignore[call-arg]


def lowest_bit(word: int) -> int:
    """The position of the lowest set bit of a 64-bit integer other than 0."""
    return (int(word) & -int(word)).bit_length() - 1


@compiled_as(lowest_bit)
def _compile_lowest_bit(word: Any) -> Any:
    return lambda word: trailing_zeros(word)  # type: ignore[call-arg]


@functools.cache
def _cache_folder() -> str | None:
    """A writable folder named after all kernel sources, or None if there is none.

    Numba watches only a kernel's own file, and would keep running a callee edited elsewhere.
    """
    package = resources.files("delineo")
    if not isinstance(package, Path):  # zipped
        return None
    digest = hashlib.sha256(f"bounds checks: {_config.BOUNDSCHECK}".encode())
    for source in _sources(package):
        if b"runtime.jit" in source:
            digest.update(source)
    root = _config.CACHE_DIR or platformdirs.user_cache_dir("delineo")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)
