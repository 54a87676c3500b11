"""Work on long arrays in threads, which run at once since NumPy releases the interpreter lock."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.system.limits import available_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")

# A slice of this many floats stays in cache through a chain of operations.
_SLICE = 2**16
_WORTH_THREADS = 2**17
# Work is divided the same way under any limit, so that sums are rounded the same way.
_MOST_THREADS = min(os.cpu_count() or 1, 8)
_changing_blas = threading.Lock()
# While BLAS is held to one thread, the limit that it had before.
_held_limit: int | None = None


def thread_limit() -> int:
    """How many threads may run now. A limit set with threadpoolctl shows in BLAS's setting."""
    if _held_limit:
        return _held_limit
    libraries = _blas("scipy.linalg" in sys.modules).info()
    limits = [lib["num_threads"] for lib in libraries if lib.get("threading_layer") != "disabled"]
    return min([available_cpus(), *filter(None, limits)])


def each(task: Callable[[Item], Result], items: Sequence[Item], size: int) -> list[Result]:
    """The task's result for each item, in order. `size` is the length of the arrays involved."""
    if size < _WORTH_THREADS or len(items) < 2 or (limit := thread_limit()) < 2:
        return [task(item) for item in items]
    results: dict[int, Result] = {}
    pending = enumerate(items)

    def work() -> None:
        for position, item in pending:
            results[position] = task(item)

    n_helpers = min(limit, _MOST_THREADS) - 1
    helpers = [_pool(os.getpid(), n_helpers).submit(work) for _ in items[1 : n_helpers + 1]]
    work()
    for helper in helpers:
        # One that has not started is not needed, and may be queued behind this very call.
        if not helper.cancel():
            helper.result()
    return [results[position] for position in range(len(items))]


@cache
def _pool(process: int, n_threads: int) -> Any:
    """Threads that nested calls share. Each process has its own, as none survive a fork."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(n_threads, "loglin")


def over_slices(task: Callable[[slice], Result], size: int, width: int = 1) -> list[Result]:
    """The task's result for each of consecutive slices of rows, each of `width` numbers."""
    step = max(_SLICE // width, 1)
    if 0 < size <= step:
        return [task(slice(0, size))]
    return each(task, [slice(start, start + step) for start in range(0, size, step)], size * width)


def shares(size: int) -> list[slice]:
    """`range(size)` in equal slices, one for each thread that the machine could run."""
    step = -(-size // _MOST_THREADS) if size >= _WORTH_THREADS // 64 else max(size, 1)
    return [slice(start, start + step) for start in range(0, size, step)]


def tall_product(tall: Floats, matrix: Floats) -> Floats:
    """`tall @ matrix`, for a left side with very many rows."""
    if tall.size < _WORTH_THREADS:
        return tall @ matrix
    product = np.empty((len(tall), matrix.shape[1]))
    each(lambda at: np.matmul(tall[at], matrix, out=product[at]), shares(len(tall)), tall.size)
    return product


def own_threads(n_rows: int, n_columns: int) -> AbstractContextManager[None]:
    """Keep BLAS to one thread if passes over the rows, not factorisations, are the main work."""
    is_worth_it = n_rows >= _WORTH_THREADS and n_columns**3 < 2000 * n_rows
    return single_blas_thread() if is_worth_it else nullcontext()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread for the time being.

    Between its calls BLAS's threads spin, and so take the cores from ours. Only one caller at a
    time changes the setting, so it is always restored.
    """
    global _held_limit
    if not _changing_blas.acquire(blocking=False):
        yield
        return
    try:
        _held_limit = thread_limit()
        with _blas("scipy.linalg" in sys.modules).limit(limits=1):
            yield
    finally:
        _held_limit = None
        _changing_blas.release()


@cache
def _blas(with_scipy: bool) -> Any:
    """The loaded BLAS libraries. `with_scipy` renews the cache once SciPy has loaded its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def accumulate(
    add: Callable[[slice, list[Floats]], None], shapes: Sequence[tuple[int, ...]], size: int
) -> list[Floats]:
    """Sum over `size` rows: `add(rows, totals)` adds a slice's part to arrays of these shapes."""
    if size <= _SLICE // 2:
        totals = [np.zeros(shape) for shape in shapes]
        add(slice(0, size), totals)
        return totals
    # Each slice pays for a pass over the totals, so large totals want long slices.
    step = _SLICE // 2 if max(map(math.prod, shapes)) < _SLICE // 4 else 2 * _SLICE

    def run(share: slice) -> list[Floats]:
        totals = [np.zeros(shape) for shape in shapes]
        stop = min(share.stop, size)
        for start in range(share.start, stop, step):
            add(slice(start, min(start + step, stop)), totals)
        return totals

    first, *others = each(run, shares(size) if size >= _WORTH_THREADS else [slice(0, size)], size)
    for totals in others:
        for total, part in zip(first, totals, strict=True):
            total += part
    return first
