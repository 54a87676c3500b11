"""Counts held as coded rows: the form of a table that is too large, or not yet needed, in full."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from loglin.core.arrays import Floats, Integers, sums_by
from loglin.core.factor import Factor
from loglin.core.labels import Levels, match_name, n_cells
from loglin.core.system.memory import require_room_for_table
from loglin.core.table import Table


@dataclass(frozen=True, eq=False)
class Records:
    """Rows of level positions, each with a count. Rows may repeat; absent cells are zeros."""

    levels: Levels
    codes: Mapping[str, Integers]
    counts: Floats | None = None
    """None when every row counts once."""
    ordered: frozenset[str] = frozenset()

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.levels)

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.codes.values())) if self.counts is None else self.counts)

    @property
    def total(self) -> float:
        return float(self.n_rows if self.counts is None else self.counts.sum())

    @classmethod
    def of(cls, counts: "Table | Records") -> "Records":
        """The occupied cells of a table."""
        if isinstance(counts, Records):
            return counts
        cells = np.nonzero(counts.array)
        codes = dict(zip(counts.variables, cells, strict=True))
        return cls(dict(counts.levels), codes, counts.array[cells], counts.ordered)

    @classmethod
    def of_factors(cls, factors: Mapping[str, Factor], counts: Floats | None) -> "Records":
        levels = {name: factor.levels for name, factor in factors.items()}
        ordered = frozenset(name for name, factor in factors.items() if factor.ordered)
        return cls(levels, {name: f.codes for name, f in factors.items()}, counts, ordered)

    def copied(self) -> "Records":
        """A copy that shares no array with the user's data, which can change after a fit."""
        codes = {name: column.copy() for name, column in self.codes.items()}
        counts = None if self.counts is None else self.counts.copy()
        return replace(self, codes=codes, counts=counts)

    def cell_numbers(self) -> tuple[Integers, Integers]:
        """Number the cells that occur. Returns each row's cell, and each cell's first row."""
        cells, n_codes = np.zeros(self.n_rows, np.int64), 1
        for name, labels in self.levels.items():
            if n_codes * len(labels) >= 2**62:
                occurring, cells = np.unique(cells, return_inverse=True)
                n_codes = len(occurring)
                if n_codes == self.n_rows:
                    break
            cells *= len(labels)
            cells += self.codes[name]
            n_codes *= len(labels)
        _, first, cells = np.unique(cells, return_index=True, return_inverse=True)
        return cells, first

    def distinct(self) -> "Records":
        """One row for each cell that has a positive count."""
        cells, first = self.cell_numbers()
        counts = sums_by(cells, self.counts, len(first))
        if len(first) == self.n_rows and counts.all():
            return replace(self, counts=counts[cells])
        rows = first[counts > 0]
        codes = {name: column[rows] for name, column in self.codes.items()}
        return replace(self, codes=codes, counts=counts[counts > 0])

    def to_frame(self) -> Any:
        """A pandas frame with a categorical column for each variable."""
        import pandas as pd

        columns = {
            name: pd.Categorical.from_codes(self.codes[name], labels, name in self.ordered)
            for name, labels in self.levels.items()
        }
        return pd.DataFrame(columns)

    def margin(self, *variables: str) -> Table:
        """The table of these variables, in this order."""
        known = self.levels
        names = [n if n in known else match_name(n, self.variables, "variable") for n in variables]
        levels = {name: self.levels[name] for name in names}
        require_room_for_table(levels)
        counts = sums_by(self.flat_positions(list(levels)), self.counts, n_cells(levels))
        return Table.wrap(counts.reshape([*map(len, levels.values())]), levels, self.ordered)

    def flat_positions(self, variables: Sequence[str]) -> Integers:
        """Each row's position in the flattened table of these variables."""
        sizes = [len(self.levels[name]) for name in variables]
        return joint_codes([self.codes[name] for name in variables], sizes, self.n_rows)


def joint_codes(codes: Sequence[Integers], sizes: Sequence[int], n_rows: int) -> Integers:
    """Each row's position in the flattened table of several coded variables."""
    if len(codes) == 1:
        return codes[0].astype(np.intp, copy=False)
    # Arithmetic in the narrowest type that holds the result moves the least memory.
    dtype = np.min_scalar_type(-math.prod(sizes) - 1)
    joint = np.zeros(n_rows, dtype)
    for column, size in zip(codes, sizes, strict=True):
        joint *= size
        np.add(joint, column, out=joint, casting="unsafe")
    return joint.astype(np.intp, copy=False)
