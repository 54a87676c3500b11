"""Categorical variables, held as a code for each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loglin.core.arrays import Integers, Mask
from loglin.core.labels import label_of


@dataclass(frozen=True, eq=False)
class Factor:
    """A categorical variable: each row's position among the levels, or -1 where it is missing."""

    codes: Integers
    values: Sequence[Any] | NDArray[Any]
    """Labels, or an array of numbers that become labels only when someone asks."""
    ordered: bool = False

    @property
    def n_levels(self) -> int:
        return len(self.values)

    @cached_property
    def levels(self) -> tuple[str, ...]:
        if not isinstance(self.values, np.ndarray):
            return tuple(self.values)
        if self.values.dtype.kind in "iu":
            return tuple(map(str, self.values.tolist()))
        return tuple(map(label_of, self.values))


@dataclass(frozen=True, eq=False)
class Grouping:
    """The combinations of some columns that occur: an absorbed factor, or the clusters."""

    parts: Mapping[str, Factor]
    codes: Integers
    size: int

    @property
    def name(self) -> str:
        return ":".join(self.parts)

    @classmethod
    def of(cls, parts: Mapping[str, Factor]) -> "Grouping":
        first, *others = parts.values()
        codes: Integers = first.codes.astype(np.intp)
        size = first.n_levels
        for other in others:
            codes, size = _crossed(codes, other.codes, other.n_levels)
        return cls(parts, codes, size)

    def labels(self) -> dict[str, NDArray[Any]]:
        """For each column, its label in each group."""
        rows = np.empty(self.size, np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return {name: np.array(f.levels, object)[f.codes[rows]] for name, f in self.parts.items()}

    def is_like(self, other: "Grouping") -> bool:
        """Whether both sort the same rows into the same groups, under whatever labels."""
        codes = self.codes.astype(np.intp)
        return self.size == other.size == _crossed(codes, other.codes, other.size)[1]

    def narrowed(self) -> "Grouping":
        """The same in the least memory, for codes that are only looked up."""
        return Grouping(self.parts, self.codes.astype(np.min_scalar_type(-self.size)), self.size)

    def within(self, outer: "Grouping") -> "Grouping":
        """The same labels, as different groups in each of the outer ones."""
        return Grouping(
            {**outer.parts, **self.parts}, *_crossed(outer.codes, self.codes, self.size)
        )


def _crossed(outer: Integers, inner: Integers, n_inner: int) -> tuple[Integers, int]:
    """Number the pairs of codes that occur, in order, and count them."""
    pairs = outer * n_inner + inner
    if pairs.max(initial=0) > 8 * len(pairs):
        occurring, codes = np.unique(pairs, return_inverse=True)
        return codes, len(occurring)
    numbers = np.cumsum(np.bincount(pairs) > 0)
    return numbers[pairs] - 1, int(numbers[-1])


def on_rows(factor: Factor, kept: Mask) -> tuple[Factor, Sequence[str]]:
    """The factor on the kept rows, with only the levels that occur there; and the others."""
    codes = factor.codes if kept.all() else factor.codes[kept]
    occurs = np.zeros(factor.n_levels, bool)
    # A few rows usually show all of a few levels.
    for part in (codes[:: max(len(codes) // 5000, 1)], codes):
        occurs[part] = True
        if occurs.all():
            return Factor(codes, factor.values, factor.ordered), ()
    labels = np.array(factor.levels, object)
    renumbered = (np.cumsum(occurs) - 1).astype(codes.dtype)[codes]
    return Factor(renumbered, tuple(labels[occurs]), factor.ordered), tuple(labels[~occurs])
