"""Totals among frequency rows."""

from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import Integers
from loglin.core.errors import LoglinError
from loglin.io.columns.notation import is_number
from loglin.io.store import Rows
from loglin.io.tidy.total_proof import (
    ROWS_FOR_PROOF,
    addends,
    adds_up,
    doubtful_total,
    marks_of,
    proved_totals,
    without,
)
from loglin.io.tidy.total_words import BLANK, CERTAIN

# A smaller count is too often the sum of the others by chance.
_LEAST_PROOF = 50


def without_totals(
    rows: Rows, keys: Sequence[str], hints: Sequence[str], count: str, *, is_only_count: bool
) -> Rows:
    """Frequency rows without their totals. A row labelled Total must add up."""
    marks = marks_of(rows, [*keys, *hints], BLANK)
    if not marks:
        return rows
    is_total, fault = proved_totals(rows, marks, keys, count, trust_labels=True)
    if fault:
        raise LoglinError(fault)
    if is_only_count and rows.weights()[is_total].sum() == 1:
        _refuse_chance_sum(rows, marks, int(is_total.argmax()), count)
    return without(rows, is_total)


def _refuse_chance_sum(rows: Rows, marks: dict[str, Integers], row: int, count: str) -> None:
    """One small sum does not prove that a label such as `Both`, or a blank, marks a total."""
    labelled, *others = [name for name in marks if marks[name][row]]
    if not others and marks[labelled][row] < CERTAIN and addends(rows, count)[row] < _LEAST_PROOF:
        raise doubtful_total(rows, row, labelled, count)


def without_unnamed_total(rows: Rows, labels: Sequence[str], counts: Sequence[str]) -> Rows:
    """A typed table without a last row that sums the others, under any label such as `Base`."""
    last = rows.n_rows - 1
    if rows.n_rows < ROWS_FOR_PROOF or rows.repeats is not None:
        return rows
    if not rows[counts[0]].reading.is_text:
        return rows
    values = np.column_stack([rows[name].numbers() for name in counts])
    if not values[last].any() or not adds_up(values[last], values[:last].sum(0), 0, 0).all():
        return rows
    columns = [rows[name] for name in labels if not rows[name].is_declared]
    own = [c for c in columns if c.coded.codes[last] not in c.coded.codes[:last]]
    worded = [c for c in own if (label := c.label_at(last)) and not is_number(label)]
    if not worded:
        return rows
    if len(counts) == 1 and all(column.label_at(last) for column in own):
        raise doubtful_total(rows, last, worded[0].name, counts[0])
    return without(rows, np.arange(rows.n_rows) == last)
