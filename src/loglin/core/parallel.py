"""Use every core on long arrays. NumPy's loops release the interpreter lock, so threads do."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from loglin.core.arrays import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

# A slice of this many floats stays in cache through a chain of operations.
_SLICE = 2**15
_WORTH_THREADS = 2**17
_N_THREADS = min(os.cpu_count() or 1, 8)
_changing_blas = threading.Lock()


def each(task: Callable[[Item], Result], items: Sequence[Item], size: int) -> list[Result]:
    """The task's result for each item, in order. `size` is the length of the arrays involved."""
    if size < _WORTH_THREADS or len(items) < 2:
        return [task(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    results: dict[int, Result] = {}
    pending = enumerate(items)

    def work() -> None:
        for position, item in pending:
            results[position] = task(item)

    n_helpers = min(_N_THREADS, len(items)) - 1
    with ThreadPoolExecutor(max(n_helpers, 1)) as pool:
        helpers = [pool.submit(work) for _ in range(n_helpers)]
        work()
        for helper in helpers:
            helper.result()
    return [results[position] for position in range(len(items))]


def over_slices(task: Callable[[slice], Result], size: int) -> list[Result]:
    """The task's result for each of consecutive slices that cover `range(size)`."""
    return each(task, [slice(start, start + _SLICE) for start in range(0, size, _SLICE)], size)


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


@contextmanager
def own_threads(n_rows: int, n_columns: int) -> Iterator[None]:
    """Keep BLAS to one thread while passes over many rows, not factorisations, are the work.

    Between its calls BLAS's threads spin, and so take the cores from ours. Only one caller at a
    time changes the setting, so it is always restored.
    """
    is_worth_it = n_rows >= _WORTH_THREADS and n_columns**3 < 2000 * n_rows
    if not (is_worth_it and _changing_blas.acquire(blocking=False)):
        yield
        return
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _changing_blas.release()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def accumulate(
    add: Callable[[slice, list[Floats]], None], shapes: Sequence[tuple[int, ...]], size: int
) -> list[Floats]:
    """Arrays of these shapes, to which `add` has added what each slice of the rows contributes."""

    def run(share: slice) -> list[Floats]:
        totals = [np.zeros(shape) for shape in shapes]
        stop = min(share.stop, size)
        for start in range(share.start, stop, _SLICE):
            add(slice(start, min(start + _SLICE, stop)), totals)
        return totals

    first, *others = each(run, shares(size) if size >= _WORTH_THREADS else [slice(0, size)], size)
    for totals in others:
        for total, part in zip(first, totals, strict=True):
            total += part
    return first
