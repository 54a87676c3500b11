"""Totals among records, where it is not known which columns were added up."""

from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import Integers, Mask
from loglin.core.errors import LoglinError
from loglin.io.columns.cells import Numbers
from loglin.io.columns.column import Column
from loglin.io.store import Rows
from loglin.io.tidy.level_sums import Precision
from loglin.io.tidy.total_proof import (
    ROWS_FOR_PROOF,
    addends,
    doubtful_total,
    marks_of,
    proved_totals,
    strongest_marks,
    without,
)
from loglin.io.tidy.total_words import BLANK, CERTAIN, ORDINARY, POSSIBLE, total_mark


def records_without_totals(rows: Rows, names: Sequence[str], hints: Sequence[str]) -> Rows:
    """The records alone. `Total` may also be an ordinary level, as of a kind of surgery."""
    marks = marks_of(rows, [*names, *hints], POSSIBLE)
    if not marks or strongest_marks(marks).max(initial=ORDINARY) < CERTAIN:
        return _without_last_sum(rows, names, hints)
    numeric = [name for name in names if rows[name].is_numeric]
    keys = [name for name in names if name not in numeric]
    strongest = strongest_marks(marks)
    for name in numeric:
        is_total, fault = proved_totals(rows, marks, keys, name, trust_labels=False)
        if not fault and strongest[is_total].max(initial=ORDINARY) >= CERTAIN:
            is_total &= strongest >= POSSIBLE
            if _are_unlike_records(rows, is_total, name, numeric):
                return without(rows, is_total)
    return without(rows, _lone_total(rows, marks, names))


def _are_unlike_records(rows: Rows, is_total: Mask, summed: str, numeric: Sequence[str]) -> bool:
    """Whether rows that add up in one column show more than a chance tie between two levels."""
    if rows.weights()[is_total].sum() == 1:
        row = int(is_total.argmax())
        return all(_is_sum(rows, name, row) for name in _stated(rows, numeric, row))
    values = np.abs(np.nan_to_num(rows[summed].parsed[0]))
    return bool(values[is_total].max() > values[~is_total].max(initial=0))


def _without_last_sum(rows: Rows, names: Sequence[str], hints: Sequence[str]) -> Rows:
    """Without a last row that sums the others, and alone has a blank or a label such as `All`."""
    last = rows.n_rows - 1
    if rows.n_rows < ROWS_FOR_PROOF or rows.repeats is not None:
        return rows
    least = POSSIBLE if any(rows[n].reading.settings.blank_is_missing for n in names) else BLANK
    labelled = [n for n in (*names, *hints) if _mark_at(rows[n], last) >= least]
    if not labelled:
        return rows
    marks = marks_of(rows, labelled, least)
    labelled = [name for name in marks if marks[name][last] and not marks[name][:last].any()]
    summed = _stated(rows, [name for name in names if rows[name].is_numeric], last)
    if not labelled or not summed:
        return rows
    if not all(_is_sum(rows, n, last) and _is_beyond_others(rows[n], last) for n in summed):
        return rows
    if len(summed) == 1:
        raise doubtful_total(rows, last, labelled[0], summed[0])
    return without(rows, np.arange(rows.n_rows) == last)


def _mark_at(column: Column, row: int) -> int:
    """Numbers are not asked for their labels, which a large file would have to fetch."""
    if isinstance(column.cells, Numbers):
        return BLANK if np.isnan(column.cells.array[row]) else ORDINARY
    return total_mark(column.label_at(row))


def _stated(rows: Rows, numeric: Sequence[str], row: int) -> list[str]:
    """The columns in which the row has a number."""
    return [name for name in numeric if np.isfinite(rows[name].parsed[0][row])]


def _is_sum(rows: Rows, name: str, row: int) -> bool:
    values = addends(rows, name)
    others = values.sum() - values[row]
    return bool(Precision.of(values).adds_up(values[row], others, rows.n_rows - 1))


def _lone_total(rows: Rows, marks: dict[str, Integers], names: Sequence[str]) -> Mask:
    """The only row labelled Total, unless it is filled in like any other record."""
    is_total = strongest_marks(marks) >= CERTAIN
    if rows.weights()[is_total].sum() != 1:
        return np.zeros(rows.n_rows, bool)
    row = int(is_total.argmax())
    labelled = max(marks, key=lambda name: marks[name][row])
    filled = [name for name in names if not marks[name][row]]
    blanks = [column == BLANK for column in marks.values() if column[row] == BLANK]
    # A blank says nothing in a column that most records leave empty, such as one of remarks.
    if not filled and any(np.average(blank, weights=rows.weights()) <= 0.5 for blank in blanks):
        return is_total
    if rows[labelled].is_numeric or any(_is_beyond_others(rows[name], row) for name in filled):
        raise LoglinError(
            f"{labelled} is {rows[labelled].label_at(row)!r} in {rows.row_name(row)}, but that row "
            f"is not the sum of the others. Correct or remove it; if it is a record, list the "
            f"levels of {labelled} in levels=."
        )
    return np.zeros(rows.n_rows, bool)


def _is_beyond_others(column: Column, row: int) -> bool:
    if not column.is_numeric:
        return False
    numbers = np.nan_to_num(column.parsed[0])
    return bool(numbers[row] > np.delete(numbers, row).max(initial=-np.inf))
