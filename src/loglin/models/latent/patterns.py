"""The distinct patterns of answers in some records, with their counts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.core.labels import Levels
from loglin.core.records import Records
from loglin.design.matrices import scatter
from loglin.io.columns.factor import MISSING_LEVEL


class Skip(NamedTuple):
    """No record with this level of the variable answers the item."""

    variable: str
    level: int
    item: str


@dataclass(frozen=True, eq=False)
class Patterns:
    levels: Levels
    codes: Mapping[str, Integers]
    """−1 where an answer is missing."""
    counts: Floats
    ordered: frozenset[str] = frozenset()
    covariates: Floats | None = None
    """A row for each pattern."""

    @classmethod
    def of(cls, records: Records, has_gaps: bool, covariates: Floats | None = None) -> "Patterns":
        """If the records have gaps, those are the level that `keep_missing` makes."""
        levels, codes = dict(records.levels), dict(records.codes)
        for name, labels in records.levels.items():
            if has_gaps and MISSING_LEVEL in labels:
                at, own = labels.index(MISSING_LEVEL), codes[name].astype(np.int32)
                levels[name] = (*labels[:at], *labels[at + 1 :])
                codes[name] = np.where(own == at, -1, own - (own > at))
        counts = np.ones(records.n_rows) if records.counts is None else records.counts
        return cls(levels, codes, counts, records.ordered, covariates).distinct()

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    def take(self, rows: Integers | Mask) -> "Patterns":
        codes = {name: own[rows].astype(np.int32) for name, own in self.codes.items()}
        covariates = None if self.covariates is None else self.covariates[rows]
        return replace(self, codes=codes, counts=self.counts[rows], covariates=covariates)

    def distinct(self) -> "Patterns":
        """Equal patterns merged, and those without a count left out."""
        cells, first = self.as_records().cell_numbers()
        if self.covariates is not None:
            keys = cells * len(self) + self._covariate_rows[1]
            _, first, cells = np.unique(keys, return_index=True, return_inverse=True)
        counts = sums_by(cells, self.counts, len(first))
        return replace(self.take(first[counts > 0]), counts=counts[counts > 0])

    def as_records(self) -> Records:
        """With a last level for the missing answers of each variable that has some."""
        levels, codes = dict(self.levels), dict(self.codes)
        for name, own in self.codes.items():
            if own.min() < 0:
                codes[name] = np.where(own < 0, len(levels[name]), own)
                levels[name] = (*levels[name], MISSING_LEVEL)
        return Records(levels, codes, self.counts, self.ordered)

    @cached_property
    def _covariate_rows(self) -> tuple[Floats, Integers]:
        assert self.covariates is not None
        rows, which = np.unique(self.covariates, axis=0, return_inverse=True)
        return rows, which.ravel()

    @property
    def strata(self) -> tuple[Floats | None, Floats]:
        """The distinct rows of covariates, and the count of each."""
        if self.covariates is None:
            return None, np.array([self.total])
        rows, which = self._covariate_rows
        return rows, sums_by(which, self.counts, len(rows))

    @cached_property
    def is_complete(self) -> bool:
        return all(own.min() >= 0 for own in self.codes.values())

    @cached_property
    def answered(self) -> tuple[Mask, Integers, Floats]:
        """The distinct sets of variables answered, as rows; each pattern's; and their counts."""
        shown = {name: (own >= 0).astype(np.int8) for name, own in self.codes.items()}
        which, first = Records(dict.fromkeys(shown, ("", "")), shown).cell_numbers()
        masks = np.column_stack([own[first] > 0 for own in shown.values()])
        return masks, which, sums_by(which, self.counts, len(first))

    @cached_property
    def skips(self) -> list[Skip]:
        """The answers after which another question is never answered, though it is after others."""
        if self.is_complete:
            return []
        names, found = list(self.codes), []
        answered = np.column_stack([own >= 0 for own in self.codes.values()]).astype(np.float64)
        for at, (name, own) in enumerate(self.codes.items()):
            is_seen = scatter(own + 1, self.counts, len(self.levels[name]) + 1, answered)[1:] > 0
            never = ~is_seen & is_seen[:, [at]] & is_seen.any(axis=0)
            found += [Skip(name, level, names[item]) for level, item in np.argwhere(never).tolist()]
        return found

    def skipped(self, codes: Mapping[str, Integers]) -> dict[str, Integers]:
        """Other patterns, without the answers that the `skips` leave out."""
        left = dict(codes)
        for name, level, item in self.skips:
            left[item] = np.where(codes[name] == level, -1, left[item])
        return left

    def matches(self, other: "Patterns") -> bool:
        """Whether the two have the same answers, in any order of variables and levels."""
        if {n: set(own) for n, own in self.levels.items()} != {
            n: set(own) for n, own in other.levels.items()
        }:
            return False
        codes = {
            name: np.array([*map(labels.index, other.levels[name]), -1])[other.codes[name]]
            for name, labels in self.levels.items()
        }
        one = replace(self, covariates=None).distinct()
        two = Patterns(self.levels, codes, other.counts).distinct()
        same = all(np.array_equal(one.codes[name], two.codes[name]) for name in codes)
        return same and np.allclose(one.counts, two.counts, rtol=1e-12, atol=0)
