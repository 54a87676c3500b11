"""Use every core on long arrays. NumPy's loops release the interpreter lock, so threads do."""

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

Item = TypeVar("Item")
Result = TypeVar("Result")

# A slice of this many floats stays in cache through a chain of operations.
_SLICE = 2**16
_WORTH_THREADS = 2**17
_N_THREADS = min(os.cpu_count() or 1, 8)
_changing_blas = threading.Lock()


def each(task: Callable[[Item], Result], items: Sequence[Item], size: int) -> list[Result]:
    """The task's result for each item, in order. `size` is the length of the arrays involved."""
    if size < _WORTH_THREADS or len(items) < 2:
        return [task(item) for item in items]
    results: dict[int, Result] = {}
    pending = enumerate(items)

    def work() -> None:
        for position, item in pending:
            results[position] = task(item)

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(_N_THREADS, len(items)) - 1)]
    work()
    for helper in helpers:
        # One that has not started is not needed, and may be queued behind this very call.
        if not helper.cancel():
            helper.result()
    return [results[position] for position in range(len(items))]


@cache
def _pool(process: int) -> Any:
    """One for each process, since threads do not survive a fork."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(max(_N_THREADS - 1, 1), "loglin")


def over_slices(task: Callable[[slice], Result], size: int, width: int = 1) -> list[Result]:
    """The task's result for each of consecutive slices of rows, each of `width` numbers."""
    step = max(_SLICE // width, 1)
    if 0 < size <= step:
        return [task(slice(0, size))]
    return each(task, [slice(start, start + step) for start in range(0, size, step)], size * width)


def shares(size: int) -> list[slice]:
    """One slice of `range(size)` for each thread."""
    step = -(-size // _N_THREADS) if size >= _WORTH_THREADS // 64 else max(size, 1)
    return [slice(start, start + step) for start in range(0, size, step)]


def tall_product(tall: Floats, matrix: Floats) -> Floats:
    """`tall @ matrix`, for a left side with very many rows."""
    if tall.size < _WORTH_THREADS:
        return tall @ matrix
    product = np.empty((len(tall), matrix.shape[1]))
    each(lambda at: np.matmul(tall[at], matrix, out=product[at]), shares(len(tall)), tall.size)
    return product


def own_threads(n_rows: int, n_columns: int) -> AbstractContextManager[None]:
    """Hold BLAS back while passes over many rows, not factorisations, are the work."""
    is_worth_it = n_rows >= _WORTH_THREADS and n_columns**3 < 2000 * n_rows
    return single_blas_thread() if is_worth_it else nullcontext()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread for the time being.

    Between its calls BLAS's threads spin, and so take the cores from ours. Only one caller at a
    time changes the setting, so it is always restored.
    """
    if not _changing_blas.acquire(blocking=False):
        yield
        return
    try:
        with _thread_pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
            yield
    finally:
        _changing_blas.release()


@cache
def _thread_pools(with_scipy: bool) -> Any:
    """Looked for again once SciPy has brought its own BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def accumulate(
    add: Callable[[slice, list[Floats]], None], shapes: Sequence[tuple[int, ...]], size: int
) -> list[Floats]:
    """Arrays of these shapes, to which `add` has added what each slice of the rows contributes."""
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
