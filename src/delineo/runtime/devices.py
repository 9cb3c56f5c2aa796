"""Where a formula of `runtime.lanes` runs for each node: on the CPU's vectors, or on a GPU."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from delineo.runtime.jit import kernel
from delineo.runtime.lanes import WIDTH, lanes_from, total
from delineo.runtime.threads import parallel_map, spans

#: A `@pointwise` function of a node's index and the arguments.
Body = Callable[..., Any]

_VECTORS = 1 << 12


class Device(Protocol):
    def put(self, value: Any) -> Any:
        """`value` with its arrays on the device, also those within tuples."""

    def get(self, array: Any) -> NDArray[Any]: ...

    def copy(self, array: Any) -> Any: ...

    def blank(self, unused: NDArray[Any]) -> Any:
        """As `put` for an array of zeros."""

    def each(self, body: Body, nodes: range, *arguments: Any) -> None:
        """In any order."""

    def sums(self, body: Body, nodes: range, *arguments: Any) -> tuple[float, float]:
        """Of the two numbers that `body` returns."""


class Cpu:
    """Its `nodes` are a whole number of vectors."""

    def put(self, value: Any) -> Any:
        return value

    get = blank = put

    def copy(self, array: Any) -> Any:
        return array.copy()

    def each(self, body: Body, nodes: range, *arguments: Any) -> None:
        self._share_out(_for_each(body), nodes, arguments)

    def sums(self, body: Body, nodes: range, *arguments: Any) -> tuple[float, float]:
        first, second = np.sum(self._share_out(_adding_up(body), nodes, arguments), axis=0)
        return float(first), float(second)

    def _share_out(self, loop: Body, nodes: range, arguments: tuple[Any, ...]) -> list[Any]:
        pieces = spans(nodes.start // WIDTH, nodes.stop // WIDTH, _VECTORS)
        return parallel_map(lambda piece: loop(*piece, arguments), pieces)


@functools.cache
def _for_each(body: Body) -> Body:
    def loop(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
        for vector in range(start, stop):
            body(lanes_from(vector * WIDTH), *arguments)

    return _kernel_for(body, loop)


@functools.cache
def _adding_up(body: Body) -> Body:
    def loop(start: int, stop: int, arguments: tuple[Any, ...]) -> tuple[float, float]:
        first = second = np.float64(0)
        for vector in range(start, stop):
            own = body(lanes_from(vector * WIDTH), *arguments)
            first, second = first + total(own[0]), second + total(own[1])
        return first, second

    return _kernel_for(body, loop)


def _kernel_for(body: Body, loop: Body) -> Body:
    # Under one name, two loops from the cache would share a symbol.
    loop.__qualname__ = f"{body.__module__}.{body.__name__}.loop"
    return kernel(loop)
