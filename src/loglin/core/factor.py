"""Categorical variables, held as a code for each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loglin.core.arrays import Integers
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
        codes, size = first.codes.astype(np.intp), first.n_levels
        for other in others:
            occurring, codes = np.unique(codes * other.n_levels + other.codes, return_inverse=True)
            size = len(occurring)
        return cls(parts, codes, size)
