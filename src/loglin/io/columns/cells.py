"""A column's cells before they are interpreted: an array of numbers, or coded values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from loglin.core.arrays import Integers, Mask

Values = Sequence[Any] | NDArray[Any]

_FEW_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Coded:
    """Each row's position among the distinct values, or -1 where it has none."""

    codes: Integers
    values: Values
    kind: Literal["plain", "boolean", "unordered", "categorical", "ordered"] = "plain"
    """The last three are categorical types; the last two list their values in their own order."""
    is_cast: bool = False
    """Whether an engine has written values of another type, such as dates, as text."""

    def take(self, rows: Mask | Integers) -> "Coded":
        """These rows. An array of plain numbers goes on listing only those that occur."""
        taken = replace(self, codes=self.codes[rows])
        if self.kind != "plain" or not isinstance(self.values, np.ndarray):
            return taken
        seen = taken.occurring()
        return Coded(taken.spread(np.cumsum(seen) - 1, -1, self.codes.dtype), self.values[seen])

    def spread(self, per_value: Values, absent: float, dtype: Any) -> NDArray[Any]:
        """Each row's entry of `per_value`, and `absent` for the rows with no value."""
        lookup = np.empty(len(per_value) + 1, dtype)
        lookup[:-1], lookup[-1] = per_value, absent
        return lookup.take(self.codes)

    def occurring(self) -> Mask:
        """Which values some row has."""
        seen = np.zeros(len(self.values) + 1, bool)
        seen[self.codes.astype(np.intp, copy=False)] = True
        return seen[:-1]


@dataclass(frozen=True, eq=False)
class Numbers:
    """Integers, or floats with NaN where a value is missing."""

    array: NDArray[Any]
    as_typed: Callable[[], Coded] | None = None
    """Fetches the text that the numbers were parsed from, since `01` is not the label `1`."""

    @classmethod
    def with_gaps(cls, array: NDArray[Any], absent: Mask) -> "Numbers":
        """Floats that are labelled from `array`, since long codes would lose their last digits."""
        return cls(np.where(absent, np.nan, array), lambda: _code_present(array, absent))

    def take(self, rows: Mask | Integers) -> "Numbers":
        as_typed = self.as_typed
        return Numbers(self.array[rows], (lambda: as_typed().take(rows)) if as_typed else None)


ColumnValues = Coded | Numbers


def code_type(n_values: int) -> np.dtype[Any]:
    """The narrowest signed type for positions among so many values."""
    return np.min_scalar_type(-n_values - 1)


def code_objects(objects: Sequence[Any]) -> Coded:
    """Code hashable objects, of which None is missing."""
    positions = dict.fromkeys(objects, -1)
    values = [value for value in positions if value is not None]
    positions.update(zip(values, range(len(values)), strict=True))
    codes = np.fromiter(map(positions.__getitem__, objects), code_type(len(values)), len(objects))
    return Coded(codes, values)


def joined(parts: Sequence[Coded]) -> Coded:
    """The rows of several parts, one after the other, with the values that occur in them."""
    seen = [list(compress(part.values, part.occurring().tolist())) for part in parts]
    positions = {value: at for at, value in enumerate(dict.fromkeys(chain(*seen)))}
    narrow = code_type(len(positions))
    codes = [part.spread([positions.get(v, -1) for v in part.values], -1, narrow) for part in parts]
    return Coded(np.concatenate([np.empty(0, narrow), *codes]), list(positions))


def code_numbers(array: NDArray[Any]) -> Coded:
    """Code numbers, listing just the values that occur, in ascending order."""
    if array.dtype.kind == "f":
        absent = np.isnan(array)
        if absent.any():
            return _code_present(array, absent)
        with np.errstate(invalid="ignore"):
            whole = array.astype(np.int64)
        if (whole != array).any():
            return _code_scattered(array)
        array = whole
    if not len(array):
        return Coded(np.empty(0, np.int8), array)
    array = np.ascontiguousarray(array)
    lowest = array.min()
    span = int(array.max()) - int(lowest) + 1
    if span > 8 * len(array) + 2**16 or span > np.iinfo(array.dtype).max:
        return _code_scattered(array)
    return _code_by_offset(array, lowest, span)


def _code_present(array: NDArray[Any], absent: Mask) -> Coded:
    """Code the numbers that are not marked as absent."""
    present = code_numbers(array[~absent])
    codes = np.full(len(array), -1, present.codes.dtype)
    codes[~absent] = present.codes
    return Coded(codes, present.values)


def _code_by_offset(array: Integers, lowest: np.integer[Any], span: int) -> Coded:
    offsets = array - lowest if lowest else array
    # The first rows usually show every value of a short span, which saves a pass.
    seen = Coded(offsets[:_FEW_ROWS], range(span)).occurring()
    if len(array) > _FEW_ROWS and not seen.all():
        seen = Coded(offsets, range(span)).occurring()
    values = np.flatnonzero(seen).astype(array.dtype) + lowest
    narrow = code_type(len(values))
    if len(values) == span:
        return Coded(offsets.astype(narrow), values)
    ranks = np.cumsum(seen, dtype=narrow) - 1
    return Coded(ranks.take(offsets.astype(np.intp, copy=False)), values)


def _code_scattered(array: NDArray[Any]) -> Coded:
    """Fractions and far-flung integers. Hashing beats sorting, but costs the import of pandas."""
    if len(array) <= _FEW_ROWS:
        values, codes = np.unique(array, return_inverse=True)
    else:
        import pandas as pd

        codes, values = pd.factorize(array, sort=True)
    return Coded(codes.astype(code_type(len(values))), values)
