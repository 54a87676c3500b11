"""Data as the counts of a contingency table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from loglin.core.arrays import is_whole
from loglin.core.descriptor import Descriptor
from loglin.core.errors import LoglinError
from loglin.core.labels import match_name
from loglin.core.notes import Kind, Note, of_kind, without_kind
from loglin.core.records import Records
from loglin.core.table import Table
from loglin.io.source import Source
from loglin.io.sources.arrays import exposure_table, with_levels
from loglin.io.store import Store
from loglin.io.subset import EVERYTHING, Subset
from loglin.io.tabulation import tabulate_store
from loglin.io.tidy.amounts import NO_SAMPLE_SIZE, SCALED, scale_to
from loglin.io.tidy.count_column import explaining_guess, guess_count, guess_note
from loglin.io.tidy.crosstab import unstacked


@dataclass(frozen=True, eq=False)
class Counts:
    """The counts of some variables, and how they were arrived at."""

    counts: Table | Records
    exposure: Table | Records | None = None
    name: str | None = None
    count_column: str | None = None
    summed_over: tuple[str, ...] = ()
    has_sample_size: bool = True
    notes: tuple[str, ...] = ()
    has_named_axes: bool = False
    """Whether the user has listed the variables."""
    descriptors: Mapping[str, Descriptor] = field(default_factory=dict)
    """The columns that describe the cells."""

    def table(self) -> Table:
        """The counts in full, with the notes."""
        counts = self.counts
        dense = counts if isinstance(counts, Table) else counts.margin(*counts.variables)
        if dense.notes == self.notes:
            return dense
        return Table.wrap(dense.array, dense.levels, dense.ordered, self.notes)


@dataclass(frozen=True, eq=False)
class Counting:
    """A source whose count and exposure are settled, ready to be tabulated."""

    source: Source
    content: Table | Store
    candidates: tuple[str, ...]
    """The possible variables: what `.` stands for."""
    count: str | None = None
    exposure: str | Table | None = None
    notes: tuple[str, ...] = ()

    def tabulate(
        self, variables: Sequence[str], subset: Subset = EVERYTHING, descriptors: Sequence[str] = ()
    ) -> Counts:
        """The counts of these variables, summed over all others."""
        names = list(dict.fromkeys([self._variable(name) for name in variables]))
        kept = {*names, *map(self._variable, descriptors)}
        unnamed = tuple([name for name in self.candidates if name not in kept])
        summed_over = tuple([name for name in unnamed if name not in subset.constants])
        for name in subset.names:
            self._variable(name)
        if isinstance(self.content, Table):
            return self._of_table(subset.of_table(self.content), unnamed, summed_over, subset)
        exposure = self.exposure if isinstance(self.exposure, str) else None
        with explaining_guess(self.count, self.notes):
            found = tabulate_store(self.content, names, self.count, exposure, subset, descriptors)
        notes, size_note = (*self.notes, *found.notes), None if found.is_whole else NO_SAMPLE_SIZE
        counts = self._counts(found.counts, found.exposure, summed_over, notes, size_note)
        return replace(counts, descriptors=found.descriptors) if descriptors else counts

    def _variable(self, name: str) -> str:
        if name in self.candidates:
            return name
        column = match_name(name, self.source.columns)
        if column in self.candidates:
            return column
        role = "the exposure" if column == self.exposure else "counts"
        raise LoglinError(f"{column} holds {role}, so it cannot also be a variable. Leave it out.")

    def _of_table(
        self, table: Table, unnamed: Sequence[str], summed_over: tuple[str, ...], subset: Subset
    ) -> Counts:
        exposure = subset.of_table(self.exposure) if isinstance(self.exposure, Table) else None
        kinds = (Kind.SCALED, Kind.NO_SAMPLE_SIZE)
        notes, size_note = without_kind(table.notes, *kinds), None
        if known := of_kind(table.notes, *kinds):
            size_note = known[0]
        elif not is_whole(table.array):
            size_note = NO_SAMPLE_SIZE
        if unnamed:
            kept = [name for name in table.variables if name not in unnamed]
            table = table.margin(*kept)
            exposure = None if exposure is None else exposure.margin(*kept)
        return self._counts(table, exposure, summed_over, notes, size_note)

    def _counts(
        self,
        counts: Table | Records,
        exposure: Table | Records | None,
        summed_over: tuple[str, ...],
        notes: tuple[str, ...],
        size_note: Note | None,
    ) -> Counts:
        settings = self.source.settings
        if settings.total is not None:
            counts, size_note = _scaled(counts, settings.total), SCALED
        return Counts(
            counts,
            exposure,
            self.source.name,
            None if settings.across else self.count,
            summed_over,
            size_note is None or size_note.kind is Kind.SCALED,
            (*notes, size_note) if size_note else notes,
        )


def find_counts(
    source: Source,
    named: Sequence[str],
    count: str | bool | None = None,
    exposure: str | ArrayLike | Table | None = None,
) -> Counting:
    """Settle which columns are the count and the exposure, given the variables named so far."""
    if isinstance(source.content, Table):
        return _table_counting(source, source.content, exposure)
    if count is True or not isinstance(count, str | bool | None):
        raise LoglinError(f"count must be a column's name, or False to count rows, not {count!r}.")
    named = [match_name(name, source.columns) for name in named]
    if source.settings.across:
        if source.weight:
            raise LoglinError(
                f"The file is weighted by {source.weight}, so it is not a cross-tab. "
                "Leave out across=."
            )
        if count is False or exposure is not None:
            raise LoglinError(
                "The cells of a cross-tab are its counts, and it has no place for an exposure. "
                f"Leave out {'count=False' if count is False else 'exposure='} or across=."
            )
        long = unstacked(source.content, named)
        return Counting(source, long, long.columns[:-1], long.columns[-1])
    if not isinstance(exposure, str | None):
        raise LoglinError("With rows of data, exposure must be the name of a column.")

    store, notes = source.content, []
    exposure_column = None if exposure is None else match_name(exposure, store.columns)
    count_column = match_name(count, store.columns) if isinstance(count, str) else None
    if count is None and source.weight not in (None, *named, exposure_column):
        count_column = source.weight
        notes.append(f"The file is weighted by {count_column}, which is taken as the count.")
    elif count is None and (count_column := guess_count(store, named, exposure_column)):
        notes.append(guess_note(count_column))
    if source.weight not in (None, count_column):
        notes.append(f"The file is weighted by {source.weight}, but the counts are not.")
    if count_column is not None and count_column == exposure_column:
        raise LoglinError(
            f"{count_column} cannot be both the count and the exposure. Name two columns."
        )
    candidates = tuple([n for n in store.columns if n not in (count_column, exposure_column)])
    return Counting(source, store, candidates, count_column, exposure_column, tuple(notes))


def _table_counting(source: Source, table: Table, exposure: object) -> Counting:
    table.require_counts()
    exposures = None if exposure is None else exposure_table(exposure, table)
    if levels := source.settings.levels:
        recodings = source.settings.recodings
        new = {name: dict(zip(r.old, r.new, strict=True)) for name, r in recodings.items()}
        table = with_levels(table, levels).recode(**new)
        exposures = None if exposures is None else with_levels(exposures, levels).recode(**new)
    return Counting(source, table, source.columns, exposure=exposures)


def _scaled(counts: Table | Records, total: float) -> Table | Records:
    factor = scale_to(total, counts.total)
    if isinstance(counts, Table):
        return counts.with_values(counts.array * factor)
    weights = np.ones(counts.n_rows) if counts.counts is None else counts.counts
    return replace(counts, counts=weights * factor)
