"""The rows that a regression is fitted to, and the predictors read from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.errors import LoglinError
from loglin.core.labels import Levels
from loglin.core.words import counted, listing
from loglin.formula.atoms import Atom
from loglin.formula.regression import Terms
from loglin.io.rows import Factor, Rows
from loglin.models.regression.excerpt import Excerpt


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


@dataclass(frozen=True, eq=False)
class Sample:
    """Everything about the rows but their response and their slopes."""

    terms: Terms
    levels: Levels
    """Of the factors in the terms."""
    response: str
    kept: Mask
    """Which rows of the input are used."""
    excerpt: Excerpt
    notes: tuple[str, ...] = ()
    name: str | None = None
    frequency: Floats | None = None
    weights_column: str | None = None
    size_column: str | None = None
    """The column of the exposure or the trials."""
    absorbed: Sequence[Grouping] = ()
    """Largest first."""
    clusters: Grouping | None = None
    dates: frozenset[str] = frozenset()
    """The columns that are read as days since 1970."""
    is_amount: bool = False
    """Whether the response is not whole, so that it has a unit and is no count."""

    @property
    def n_rows(self) -> int:
        return int(np.count_nonzero(self.kept))

    @property
    def formula(self) -> str:
        """With its terms spelled out."""
        terms = self.terms
        parts = [
            ":".join(f"C({atom.name})" if atom.kind == "factor" else atom.name for atom in term)
            for term in terms.terms
        ]
        parts += [f"offset({atom.name})" for atom in terms.offsets]
        text = f"{self.response} ~ {' + '.join(parts) or '1'}{'' if terms.intercept else ' - 1'}"
        return f"{text} | {' + '.join(map(':'.join, terms.absorbed))}" if terms.absorbed else text

    def weighted(self, values: Floats) -> Floats:
        return values if self.frequency is None else values * self.frequency

    def aligned(self, values: Floats) -> Floats:
        """One value, or row of values, for each row of the input; NaN for those left out."""
        every = np.full((len(self.kept), *values.shape[1:]), np.nan)
        every[self.kept] = values
        return every


@dataclass
class RowReader:
    """Reads columns, and keeps track of the rows that must be left out, and why."""

    rows: Rows
    notes: list[str] = field(default_factory=list)
    _left_out: dict[str, Mask] = field(default_factory=dict)
    _missing: dict[str, Mask] = field(default_factory=dict)
    _numbers: dict[str, Floats] = field(default_factory=dict)

    def is_factor(self, atom: Atom) -> bool:
        column = self.rows[atom.columns[0]]
        is_labelled = atom.kind == "variable" and not column.is_slope
        if is_labelled:
            column.refuse_ambiguous_dates()
        return atom.kind == "factor" or is_labelled

    def factor(self, name: str) -> Factor:
        factor = self.rows[name].factor()
        if factor.codes.min() < 0:
            self._missing[name] = factor.codes < 0
        return factor

    def numbers(self, name: str, takes_times: bool = True) -> Floats:
        if name not in self._numbers:
            column = self.rows[name]
            is_time = takes_times and column.is_time
            values = self._numbers[name] = column.days() if is_time else column.numbers()
            if not _is_finite(values):
                self.refuse(np.isinf(values), name, values, "Correct it, or leave the row out.")
                self._missing[name] = np.isnan(values)
        return self._numbers[name]

    def amounts(self, name: str, what: str) -> Floats:
        values = self.numbers(name, takes_times=False)
        self.refuse(values < 0, name, values, f"{what} cannot be negative.")
        return values

    def evaluated(self, atom: Atom, may_vanish: bool = False) -> Floats:
        """A slope or an offset. Only if it `may_vanish` is −∞ accepted."""
        inputs = {name: self.numbers(name) for name in atom.columns}
        values = np.broadcast_to(atom.evaluate(inputs), self.rows.n_rows)
        if atom.kind != "variable" and not _is_finite(values):
            undefined = ~np.isfinite(values) & ~(may_vanish & np.isneginf(values))
            for given in inputs.values():
                undefined &= ~np.isnan(given)
            self.refuse(undefined, atom.name, values, "Change the transform, or leave the row out.")
        return values

    def refuse(self, bad: Mask, name: str, values: Floats, remedy: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise LoglinError(f"{name} is {values[row]:g} in {self.rows.row_name(row)}. {remedy}")

    def leave_out(self, rows: Mask, reason: str) -> None:
        if rows.any():
            self._left_out[reason] = rows

    def finish(self) -> Mask:
        """The rows that remain. The notes then count the others."""
        dropped = np.zeros(self.rows.n_rows, bool)
        for rows in self._missing.values():
            dropped |= rows
        if dropped.any():
            each = (f"{name} in {int(rows.sum()):,}" for name, rows in self._missing.items())
            n = counted(int(dropped.sum()), "row")
            self.notes.append(f"Left out for missing values: {n} ({listing(each)}).")
        for reason, rows in self._left_out.items():
            if n_more := int((rows & ~dropped).sum()):
                self.notes.append(f"Left out for {reason}: {counted(n_more, 'row')}.")
            dropped |= rows
        return ~dropped


def _is_finite(values: Floats) -> bool:
    return math.isfinite(values.min()) and math.isfinite(values.max())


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
