"""An NVIDIA GPU as a `Device`. No other module imports CUDA."""

import functools
import warnings
from typing import Any

import numba.cuda
import numpy as np
from numpy.typing import NDArray

from delineo.runtime.devices import Body
from delineo.runtime.jit import pointwise
from delineo.runtime.threads import parallel_map, spans

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 names it, and NumPy 2.5 has none
cuda: Any = numba.cuda  # the simulator finds it by this name
_IS_SIMULATED = bool(getattr(numba.config, "ENABLE_CUDASIM", False))
# The simulator starts a Python thread for each of the GPU's.
_THREADS, _MOST_BLOCKS, _MOST_FOLDING = (2, 2, 1) if _IS_SIMULATED else (256, 1 << 15, 512)
_PAGE, _PAGES = 1 << 12, 1 << 12


def is_available() -> bool:
    return bool(cuda.is_available())


class Gpu:
    def free_bytes(self) -> float:
        return cuda.current_context().get_memory_info().free

    def put(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self.put, value))
        return cuda.to_device(np.ascontiguousarray(value)) if np.ndim(value) else value

    def get(self, array: Any) -> NDArray[Any]:
        host = np.empty(array.shape, array.dtype)
        # The driver would take the new pages' faults on one thread, which is slower than the copy.
        pages = host.reshape(-1).view(np.uint8)[::_PAGE]
        parallel_map(lambda span: pages[slice(*span)].fill(0), spans(0, len(pages), _PAGES))
        array.copy_to_host(host)
        return host

    def copy(self, array: Any) -> Any:
        twin = cuda.device_array(array.size, array.dtype)
        self.each(_assign, range(array.size), twin, array.reshape(array.size))
        return twin.reshape(array.shape)

    def blank(self, unused: NDArray[Any]) -> Any:
        flat = cuda.device_array(unused.size, unused.dtype)
        self.each(_clear, range(unused.size), flat)
        return flat.reshape(unused.shape)

    def each(self, body: Body, nodes: range, *arguments: Any) -> None:
        _launch(_for_each(body), _blocks(nodes, _MOST_BLOCKS), nodes.start, nodes.stop, arguments)

    def sums(self, body: Body, nodes: range, *arguments: Any) -> tuple[float, float]:
        first, second = self._fold(body, _added, nodes, arguments).sum(axis=1)
        return float(first), float(second)

    def largest(self, values: Any) -> float:
        """The greatest size among the items of a flat array."""
        return float(self._fold(_both_signs, _greater, range(len(values)), (values,)).max())

    def _fold(self, body: Body, combine: Body, nodes: range, arguments: Any) -> NDArray[Any]:
        """One pair for each thread. Atomic additions would give other sums from run to run."""
        blocks = _blocks(nodes, _MOST_FOLDING)
        pairs = cuda.device_array((2, blocks * _THREADS), np.float64)
        _launch(_folding(body, combine), blocks, nodes.start, nodes.stop, arguments, pairs)
        return self.get(pairs)


def _blocks(nodes: range, most: int) -> int:
    return min(len(nodes) // _THREADS + 1, most)


def _launch(loop: Any, blocks: int, *arguments: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # a small image cannot fill a GPU
        loop[blocks, _THREADS](*arguments)


@functools.cache
def _for_each(body: Body) -> Any:
    def loop(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
        for node in range(start + cuda.grid(1), stop, cuda.gridsize(1)):
            body(node, *arguments)

    return cuda.jit(loop)


@functools.cache
def _folding(body: Body, combine: Body) -> Any:
    def loop(start: int, stop: int, arguments: tuple[Any, ...], pairs: Any) -> None:
        first = second = 0.0
        for node in range(start + cuda.grid(1), stop, cuda.gridsize(1)):
            own = body(node, *arguments)
            first = combine(first, np.float64(own[0]))
            second = combine(second, np.float64(own[1]))
        pairs[0, cuda.grid(1)], pairs[1, cuda.grid(1)] = first, second

    return cuda.jit(loop)


@pointwise
def _clear(node: int, values: Any) -> None:
    values[node] = 0


@pointwise
def _assign(node: int, target: Any, source: Any) -> None:
    target[node] = source[node]


@pointwise
def _both_signs(node: int, values: Any) -> tuple[float, float]:
    return values[node], -values[node]


@pointwise
def _added(first: float, second: float) -> float:
    return first + second


@pointwise
def _greater(first: float, second: float) -> float:
    return max(first, second)
