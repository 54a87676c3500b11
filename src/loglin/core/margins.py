"""Margins of dense arrays, and their adjoint: spreading a margin back over the array.

NumPy is slow along many short axes. So neighbouring axes with the same fate are merged by
reshaping, sums are products with a vector of ones, and inner loops are kept long.
"""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from loglin.core.arrays import Axes, Floats, Shape

_SMALL = 256
_LONG_LOOP = 32


def margin(array: Floats, axes: Axes | frozenset[int]) -> Floats:
    """Sum over all other axes, which stay with length 1 so that the result broadcasts."""
    if array.size <= _SMALL:
        summed = tuple([axis for axis in range(array.ndim) if axis not in axes])
        return np.add.reduce(array, summed, keepdims=True)
    steps, shape = _summing_plan(array.shape, axes)
    for length, inner in steps:
        array = _sum_run(array, length, inner)
    return array.reshape(shape)


@lru_cache(maxsize=4096)
def _summing_plan(shape: Shape, axes: Axes | frozenset[int]) -> tuple[list[tuple[int, int]], Shape]:
    """Each run to sum over, as its length and that of all that follows it; and the final shape."""
    runs, steps = _runs(shape, axes), []
    while summed_runs := [i for i, (_, kept) in enumerate(runs) if not kept]:
        # Outer runs are one matrix-vector product, the quickest way to shrink the array.
        at = max(summed_runs, key=lambda i: runs[i][0] * (8 if i in (0, len(runs) - 1) else 1))
        length, _ = runs.pop(at)
        steps.append((length, math.prod(size for size, _ in runs[at:])))
    return steps, tuple([size if axis in axes else 1 for axis, size in enumerate(shape)])


def ordered_margin(array: Floats, axes: Sequence[int]) -> Floats:
    """The margin with just the given axes, in the given order."""
    ascending = sorted(axes)
    compact = margin(array, tuple(axes)).reshape([array.shape[axis] for axis in ascending])
    return compact.transpose([ascending.index(axis) for axis in axes])


def aligned(array: Floats, axes: Sequence[int], ndim: int) -> Floats:
    """Undo `ordered_margin`'s layout: a view that broadcasts against the whole array."""
    shape = [1] * ndim
    for axis, size in zip(axes, array.shape, strict=True):
        shape[axis] = size
    return array.transpose(sorted(range(len(axes)), key=axes.__getitem__)).reshape(shape)


def spread(operation: np.ufunc, array: Floats, part: Floats) -> None:
    """In place, combine each cell of a contiguous array with its cell of the margin `part`."""
    if array.size > 8 * _SMALL:
        shape, inner, axis = list(part.shape), 1, array.ndim
        last_kept = part.shape[-1] > 1
        while axis and inner < _LONG_LOOP:
            axis -= 1
            inner *= array.shape[axis]
        if any((size > 1) != last_kept for size in shape[axis:]) and inner * 8 <= array.size:
            shape[axis:] = array.shape[axis:]
            part = np.ascontiguousarray(np.broadcast_to(part, shape))
    operation(array, part, out=array)


def _runs(shape: Shape, axes: Collection[int]) -> list[tuple[int, bool]]:
    """The length of each run of neighbouring kept, or summed, axes, and whether it is kept."""
    runs: list[tuple[int, bool]] = []
    for axis, size in enumerate(shape):
        if size == 1:
            continue
        kept = axis in axes
        if runs and runs[-1][1] == kept:
            size *= runs.pop()[0]
        runs.append((size, kept))
    return runs


def _sum_run(flat: Floats, length: int, inner: int) -> Floats:
    """Sum over the middle axis of `flat` seen as (outer, length, inner)."""
    if inner == 1:
        return flat.reshape(-1, length) @ np.ones(length)
    if inner <= 8 and length * inner <= 256:
        return flat.reshape(-1, length * inner) @ _stacked_identities(length, inner)
    return np.ones(length) @ flat.reshape(-1, length, inner)


@lru_cache(maxsize=256)
def _stacked_identities(copies: int, order: int) -> Floats:
    return np.tile(np.eye(order), (copies, 1))
