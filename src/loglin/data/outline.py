"""Tables typed as an outline, where a label stands only on the first row of its group."""

from dataclasses import replace

import numpy as np

from loglin.data.cells import Coded
from loglin.data.column import Column
from loglin.data.store import Rows
from loglin.data.total_words import is_total_word


def filled_down(rows: Rows) -> Rows:
    """Frequency rows in which such labels are repeated on every row, with a note."""
    if rows.repeats is not None:
        return rows
    for name, column in rows.columns.items():
        if column.reading.is_text and (cells := _filled(column)):
            rows = replace(rows, columns={**rows.columns, name: replace(column, cells=cells)})
            rows = rows.noting(f"Each empty cell of {name} is given the label above it.")
    return rows


def _filled(column: Column) -> Coded | None:
    """The filled cells, if there are several labels and an empty cell follows every one."""
    cells = column.cells
    if not isinstance(cells, Coded) or "" not in cells.values:
        return None
    is_empty = cells.codes == list(cells.values).index("")
    is_total = cells.spread([is_total_word(value) for value in cells.values], False, bool)
    starts = np.flatnonzero(~is_empty & ~is_total)
    if is_empty[0] or len(set(cells.codes[starts].tolist())) < 2:
        return None
    if not np.append(is_empty, False)[starts + 1].all():
        return None
    above = np.maximum.accumulate(np.where(is_empty, 0, np.arange(len(is_empty))))
    return cells.take(above)
