"""Rows of totals are known by a label and proved by their sums."""

from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.core.errors import LoglinError
from loglin.core.words import amount, counted
from loglin.io.columns.cells import Numbers, code_objects
from loglin.io.columns.column import Column
from loglin.io.store import Rows
from loglin.io.tidy.level_sums import Precision
from loglin.io.tidy.total_words import BLANK, CERTAIN, ORDINARY, POSSIBLE, is_total_word, total_mark

# In a shorter table, the last count is too often the sum of the others by chance.
ROWS_FOR_PROOF = 4
# And so is a smaller count.
LEAST_PROOF = 50


def addends(rows: Rows, name: str) -> Floats:
    """What each row adds to a column's sum: 0 where it has no finite number."""
    return rows.summed(name, np.nan_to_num(rows[name].parsed[0], posinf=0, neginf=0))


def marks_of(rows: Rows, names: Sequence[str], least: int) -> dict[str, Integers]:
    """Each cell's mark, by column; nothing if no mark reaches `least`."""
    per_value = {name: _value_marks(rows[name]) for name in names}
    if not any(max(marks, default=ORDINARY) >= least for marks in per_value.values()):
        return {}
    return {
        name: rows[name].coded.spread(marks, BLANK, np.int8)
        if marks
        else rows[name].missing().astype(np.int8) * BLANK
        for name, marks in per_value.items()
    }


def _value_marks(column: Column) -> list[int]:
    if isinstance(column.cells, Numbers):
        return []
    declared = set(column.reading.settings.levels.get(column.name, ()))
    return [ORDINARY if label in declared else total_mark(label) for label in column.labels]


def says_total(column: Column) -> Mask:
    """The rows whose label may be that of a total."""
    return column.coded.spread([is_total_word(label or "") for label in column.labels], False, bool)


def strongest_marks(marks: dict[str, Integers]) -> Integers:
    return np.maximum.reduce(list(marks.values()))


def proved_totals(
    rows: Rows, marks: dict[str, Integers], keys: Sequence[str], count: str, trust_labels: bool
) -> tuple[Mask, str | None]:
    """The rows of totals, and a message if one that is certainly labelled does not add up.

    A label such as `All`, or a blank, marks totals only if all rows with such labels add up.
    """
    values = addends(rows, count)
    strongest = strongest_marks(marks)
    keeps_blanks = rows[count].reading.settings.blank_is_missing
    for least in (POSSIBLE, CERTAIN) if keeps_blanks else (BLANK, POSSIBLE, CERTAIN):
        marked = strongest >= least
        if not marked.any():
            break
        wrong = _first_wrong_total(
            rows, marks, keys, values, marked, trust_labels and least == CERTAIN
        )
        if wrong is None:
            return marked, None
        if least == CERTAIN:
            row, stated, expected = wrong
            name = max(marks, key=lambda name: marks[name][row])
            return marked, (
                f"{name} is {rows[name].label_at(row)!r} in {rows.row_name(row)}, but that total "
                f"of {count} is {amount(stated)} and the other rows add up to {amount(expected)}. "
                f"Correct or remove it; if it is a level, list the levels of {name} in levels=."
            )
    return np.zeros(rows.n_rows, bool), None


def _first_wrong_total(
    rows: Rows,
    marks: dict[str, Integers],
    keys: Sequence[str],
    values: Floats,
    marked: Mask,
    is_certain: bool,
) -> tuple[int, float, float] | None:
    """The first marked row that is not the sum of the rows with its other labels, and both sums.

    Marked rows that look the same are added first: they differ in columns that are summed over.
    """
    patterns = np.column_stack(list(marks.values()))
    parts, precision = rows.weights() * ~marked, Precision.of(values)
    for pattern in dict.fromkeys(map(bytes, patterns[marked])):
        wanted = np.frombuffer(pattern, np.int8)
        alike = marked & (patterns == wanted).all(axis=1)
        fixed = [
            name for name, mark in zip(marks, wanted, strict=True) if not mark and name in keys
        ]
        group = label_groups(rows, fixed)
        stated, sums, n_terms, n_stated = (
            sums_by(group, terms, 0)
            for terms in (values * alike, values * ~marked, parts, rows.weights() * alike)
        )
        proved = precision.adds_up(stated, sums, n_terms)
        if not is_certain:
            # One row that equals one other row proves nothing, and nor do zeros.
            proved &= (n_terms > n_stated) & stated.any()
        if (wrong := alike & ~proved[group]).any():
            row = int(wrong.argmax())
            return row, stated[group[row]], sums[group[row]]
    return None


def label_groups(rows: Rows, names: Sequence[str]) -> Integers:
    """A number for each combination of labels."""
    group = np.zeros(rows.n_rows, np.intp)
    for name in names:
        labels = code_objects([label and label.casefold() for label in rows[name].labels])
        codes = rows[name].coded.spread(labels.codes, -1, np.intp)
        _, group = np.unique(group * (len(labels.values) + 1) + codes, return_inverse=True)
    return group


def without(rows: Rows, is_total: Mask, which: str = "") -> Rows:
    if not is_total.any():
        return rows
    n_totals = counted(rows.weights()[is_total].sum(), "row")
    return rows.take(np.flatnonzero(~is_total)).noting(f"Left out {n_totals} of totals{which}.")


def doubtful_total(rows: Rows, row: int, labelled: str, count: str) -> LoglinError:
    """The refusal of a row that adds up, but whose label does not settle what it is."""
    label = rows[labelled].label_at(row)
    return LoglinError(
        f"{count} in {rows.row_name(row)} is the sum of all other rows, so "
        f"{repr(label) if label else f'its empty {labelled}'} may be a total. "
        "Label it Total if it is; if not, "
        + (f"list the levels of {labelled} in levels=." if label else 'give missing=["", "NA"].')
    )
