"""Use every core on long arrays. NumPy's loops release the interpreter lock, so threads do."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A slice of this many floats stays in cache through a chain of operations.
_SLICE = 2**15
_WORTH_THREADS = 2**17
_MAX_THREADS = 8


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

    n_helpers = min(os.cpu_count() or 1, _MAX_THREADS, len(items)) - 1
    with ThreadPoolExecutor(max(n_helpers, 1)) as pool:
        helpers = [pool.submit(work) for _ in range(n_helpers)]
        work()
        for helper in helpers:
            helper.result()
    return [results[position] for position in range(len(items))]


def over_slices(task: Callable[[slice], Result], size: int) -> list[Result]:
    """The task's result for each of consecutive slices that cover `range(size)`."""
    return each(task, [slice(start, start + _SLICE) for start in range(0, size, _SLICE)], size)
