"""Data as rows that stay apart, for regression and raking."""

from collections.abc import Sequence
from dataclasses import replace

from loglin.core.labels import match_name
from loglin.core.table import Table
from loglin.io.columns.column import Reading
from loglin.io.source import Source
from loglin.io.sources.arrays import table_rows
from loglin.io.store import Rows, require_rows
from loglin.io.tidy.crosstab import unstacked
from loglin.io.tidy.record_totals import records_without_totals


def read_rows(source: Source, names: Sequence[str]) -> Rows:
    """These columns, in the order of the input. Only a text file loses rows: its totals.

    A table or a cross-tab gives one row for each cell, with a column `count`.
    """
    store = source.content
    if isinstance(store, Table):
        return table_rows(store, Reading(source.settings))
    if source.settings.across:
        folded = {name.casefold() for name in names}
        store = unstacked(store, [name for name in store.columns if name.casefold() in folded])
    wanted = list(dict.fromkeys([match_name(name, store.columns) for name in names]))
    if store.reading.is_text:
        rows = store.rows(wanted, [name for name in store.columns if name not in wanted])
        hints = [name for name in rows.columns if name not in wanted]
        rows = records_without_totals(rows, wanted, hints)
    else:
        rows = store.rows(wanted)
    require_rows(rows)
    return replace(rows, columns={name: rows[name] for name in wanted})
