"""Names for the array types that pass between layers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Axes = tuple[int, ...]
Shape = tuple[int, ...]


def frozen(array: Floats) -> Floats:
    """A read-only view, so that results can be handed out without copying."""
    view = array.view()
    view.flags.writeable = False
    return view


def is_whole(values: Floats) -> bool:
    """Whether all are whole numbers, but for the rounding of arithmetic. NaN is passed over."""
    gaps = np.abs(np.rint(values) - values)
    return not gaps.any() or not (gaps > fraction_floor(np.abs(values))).any()


def fraction_floor(size: Any) -> Any:
    """The least distance from a whole number that is a fraction, in a value of this size."""
    return size * 1e-13


def sums_by(codes: Integers, values: Floats | None, size: int) -> Floats:
    """The sum of the values for each code; without values, how often it occurs."""
    return np.bincount(codes, values, size).astype(np.float64, copy=False)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, with 0 where the denominator is 0: an empty margin stays empty."""
    if denominator.all():
        return numerator / denominator
    return numerator / np.where(denominator == 0, np.inf, denominator)


def generic() -> np.random.Generator:
    """The same random numbers each time, for vectors in general position.

    The seed is one that no simulated data will share.
    """
    return np.random.default_rng(0x106_11E_A4)
