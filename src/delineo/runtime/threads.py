"""Our own thread pool: unlike Numba's, it survives forks and concurrent callers."""

import contextlib
import functools
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

_MOST_THREADS = 256
_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """How many threads the caller's work runs on."""
    return _limit.get() or os.process_cpu_count() or 1


@contextlib.contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Run the enclosed work on `count` threads; None or 0 means one for each core.

    Results never depend on the count.
    """
    token = _limit.set(max(count or 0, 0))
    try:
        yield
    finally:
        _limit.reset(token)


@contextlib.contextmanager
def blas_on_one_thread() -> Iterator[None]:
    """For many small products: on a busy machine, BLAS's threads would take far longer to meet."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


def parallel_map[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` of each item, in order. Keep each call short: Ctrl-C waits for running ones."""
    pending = deque(enumerate(items))
    if len(pending) == 1:
        return [function(pending[0][1])]
    results: dict[int, R] = {}

    def work() -> None:
        try:
            while job := _take(pending):
                results[job[0]] = function(job[1])
        finally:
            pending.clear()  # after a failure, the other threads start nothing new

    count = min(thread_count(), len(pending))
    with ctrl_c_postponed(pending.clear) if count > 1 else contextlib.nullcontext():
        helpers = []
        with contextlib.suppress(RuntimeError):  # while Python exits, the caller works alone
            for _ in range(count - 1):
                helpers.append(_pool().submit(work))
        try:
            work()
        finally:
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
    return [results[index] for index in range(len(results))]


def spans(start: int, stop: int, length: int) -> list[tuple[int, int]]:
    """Split a range into the fewest nearly equal (start, stop) pieces of at most `length`.

    >>> spans(0, 10, 4)
    [(0, 3), (3, 6), (6, 10)]
    """
    size = stop - start
    count = -(-size // max(length, 1))
    return [(start + size * i // count, start + size * (i + 1) // count) for i in range(count)]


@contextlib.contextmanager
def ctrl_c_postponed(wind_down: Callable[[], None]) -> Iterator[None]:
    """Raised at just any point, KeyboardInterrupt can leave the pool's or Numba's locks held."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed = False

    def note(*_: object) -> None:
        nonlocal pressed
        pressed = True
        wind_down()

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            raise KeyboardInterrupt


def _take[T](pending: deque[T]) -> T | None:
    try:
        return pending.popleft()
    except IndexError:
        return None


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, "delineo")  # threads start only when needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
