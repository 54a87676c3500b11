"""Cross-tabs, whose columns are the levels of a variable, turned into frequency rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.words import listing
from loglin.io.columns.cells import ColumnValues, Numbers, code_objects
from loglin.io.sources.arrays import count_name
from loglin.io.store import MemoryStore, Rows, Store, heads_of, require_rows
from loglin.io.tidy.amounts import checked_amounts
from loglin.io.tidy.headings import found_headings, heading_mark, listed_headings
from loglin.io.tidy.outline import filled_down
from loglin.io.tidy.total_words import POSSIBLE
from loglin.io.tidy.totals import without_labelled_totals, without_unnamed_total


def crosstab_columns(store: Store) -> tuple[str, ...]:
    """The names that a formula may use."""
    across = store.reading.settings.across
    listed = listed_headings(store)
    others = [name for name in store.columns if name not in listed]
    if clash := set(across).intersection(others):
        raise LoglinError(
            f"{clash.pop()} is already a column. across= names a new variable, "
            "whose levels are the headings of the columns of counts."
        )
    return (*others, *across)


def unstacked(store: Store, named: Sequence[str]) -> MemoryStore:
    """One row for each cell of the cross-tab. The count is the last column."""
    across = store.reading.settings.across
    rows = store.rows(store.columns)
    require_rows(rows)
    if headings := listed_headings(store):
        unlisted = [name for name in store.columns if name not in headings and name not in named]
        totals = [name for name in unlisted if heading_mark(name) >= POSSIBLE]
    else:
        rows, headings, totals = found_headings(rows, named, list(across))
        rows = rows.noting(
            f"The columns {listing(headings, most=8)} are taken as the counts of {listing(across)}."
        )
    if totals:
        rows = rows.noting(f"Left out the totals in the column {listing(totals, most=4)}.")
    stub = [name for name in store.columns if name not in headings and name not in totals]
    rows = _without_total_rows(filled_down(rows, stub), stub, list(headings))

    long = rows.take(np.repeat(np.arange(rows.n_rows), len(headings)))
    cells: dict[str, ColumnValues] = {name: long[name].cells for name in stub}
    for variable, labels in zip(across, zip(*headings.values(), strict=True), strict=True):
        coded = code_objects(labels * rows.n_rows)
        cells[variable] = replace(coded, kind="ordered") if across[variable] else coded
    counts = np.column_stack([checked_amounts(rows, name, "count") for name in headings])
    cells[count_name(list(cells))] = Numbers(counts.ravel())
    return MemoryStore(
        tuple(cells), long.n_rows, heads_of(cells), store.reading, long.row_name, rows.notes
    )


def _without_total_rows(rows: Rows, stub: Sequence[str], counts: Sequence[str]) -> Rows:
    """A row of totals adds up in every column, so the column that drops the fewest decides."""
    with_counts = [name for name in counts if checked_amounts(rows, name, "count").any()]
    results = [
        without_labelled_totals(rows, stub, stub, n, is_only_count=False) for n in with_counts
    ]
    longest = max(results, key=lambda result: result.n_rows, default=rows)
    return without_unnamed_total(rows, stub, counts) if longest is rows else longest
