"""Rows of totals, which are known by a label and proved by their sums."""

from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.errors import LoglinError
from loglin.core.words import amount, counted
from loglin.data.cells import Numbers, code_objects
from loglin.data.column import Column
from loglin.data.notation import is_number
from loglin.data.store import Rows
from loglin.data.total_words import BLANK, CERTAIN, ORDINARY, POSSIBLE, total_mark

# In a shorter table, the last count is too often the sum of the others by chance.
_ROWS_FOR_PROOF = 4


def rounding_unit(values: Floats) -> float:
    """The last decimal place that the values use, or 0 if they are whole or not rounded."""
    for places in range(7):
        scaled = values * 10**places
        if (np.abs(scaled - np.rint(scaled)) < 1e-6).all():
            return 10.0**-places if places else 0.0
    return 0.0


def adds_up(totals: Floats, sums: Floats, n_terms: Floats | int, unit: float) -> Mask:
    """Whether the totals equal the sums, allowing for the rounding of each term."""
    return np.abs(totals - sums) <= unit * (n_terms + 1) / 2 + 1e-9 * np.abs(sums)


def without_totals(rows: Rows, keys: Sequence[str], hints: Sequence[str], count: str) -> Rows:
    """Frequency rows without their totals. A row labelled Total must add up."""
    marks = _marks(rows, [*keys, *hints], BLANK)
    if not marks:
        return rows
    is_total, fault = _proved_totals(rows, marks, keys, count, trust_labels=True)
    if fault:
        raise LoglinError(fault)
    return _without(rows, is_total)


def without_unnamed_total(rows: Rows, labels: Sequence[str], counts: Sequence[str]) -> Rows:
    """A typed table without a last row that sums the others, under any label such as `Base`."""
    last = rows.n_rows - 1
    if rows.n_rows < _ROWS_FOR_PROOF or rows.repeats is not None:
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
        raise LoglinError(
            f"{counts[0]} in {rows.row_name(last)} is the sum of all rows above, so "
            f"{worded[0].label_at(last)!r} may be a total. Label it Total if it is; if not, list "
            f"the levels of {worded[0].name} in levels=."
        )
    return _without(rows, np.arange(rows.n_rows) == last)


def records_without_totals(rows: Rows, names: Sequence[str], hints: Sequence[str]) -> Rows:
    """Records without their totals, where it is not known which columns were added up."""
    marks = _marks(rows, [*names, *hints], POSSIBLE)
    if not marks:
        return rows
    numeric = [name for name in names if rows[name].is_numeric]
    keys = [name for name in names if name not in numeric]
    for name in numeric:
        is_total, fault = _proved_totals(rows, marks, keys, name, trust_labels=False)
        if not fault and _strongest(marks)[is_total].max(initial=ORDINARY) >= CERTAIN:
            return _without(rows, is_total & (_strongest(marks) >= POSSIBLE))
    return _without(rows, _lone_total(rows, marks, names))


def _marks(rows: Rows, names: Sequence[str], least: int) -> dict[str, Integers]:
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


def _strongest(marks: dict[str, Integers]) -> Integers:
    return np.maximum.reduce(list(marks.values()))


def _proved_totals(
    rows: Rows, marks: dict[str, Integers], keys: Sequence[str], count: str, trust_labels: bool
) -> tuple[Mask, str | None]:
    """The rows of totals, and a message if one that is certainly labelled does not add up.

    A label such as `All`, or a blank, marks totals only if all rows with such labels add up.
    """
    values = rows.summed(count, np.nan_to_num(rows[count].parsed[0], posinf=0, neginf=0))
    strongest = _strongest(marks)
    keeps_blanks = rows[count].reading.settings.keep_missing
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
    parts, unit = rows.weights() * ~marked, rounding_unit(values)
    for pattern in dict.fromkeys(map(bytes, patterns[marked])):
        wanted = np.frombuffer(pattern, np.int8)
        alike = marked & (patterns == wanted).all(axis=1)
        fixed = [
            name for name, mark in zip(marks, wanted, strict=True) if not mark and name in keys
        ]
        group = _groups(rows, fixed)
        stated, sums, n_terms, n_stated = (
            np.bincount(group, terms).astype(np.float64)
            for terms in (values * alike, values * ~marked, parts, rows.weights() * alike)
        )
        proved = adds_up(stated, sums, n_terms, unit)
        if not is_certain:
            # One row that equals one other row proves nothing, and nor do zeros.
            proved &= (n_terms > n_stated) & stated.any()
        if (wrong := alike & ~proved[group]).any():
            row = int(wrong.argmax())
            return row, stated[group[row]], sums[group[row]]
    return None


def _groups(rows: Rows, names: Sequence[str]) -> Integers:
    """A number for each combination of labels."""
    group = np.zeros(rows.n_rows, np.intp)
    for name in names:
        labels = code_objects([label and label.casefold() for label in rows[name].labels])
        codes = rows[name].coded.spread(labels.codes, -1, np.intp)
        _, group = np.unique(group * (len(labels.values) + 1) + codes, return_inverse=True)
    return group


def _lone_total(rows: Rows, marks: dict[str, Integers], names: Sequence[str]) -> Mask:
    """The only row labelled Total, unless it is filled in like any other record."""
    is_total = _strongest(marks) >= CERTAIN
    if rows.weights()[is_total].sum() != 1:
        return np.zeros(rows.n_rows, bool)
    row = int(is_total.argmax())
    labelled = max(marks, key=lambda name: marks[name][row])
    filled = [name for name in names if not marks[name][row]]
    if not filled and any(column[row] == BLANK for column in marks.values()):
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


def _without(rows: Rows, is_total: Mask) -> Rows:
    if not is_total.any():
        return rows
    n_totals = counted(rows.weights()[is_total].sum(), "row")
    return rows.take(np.flatnonzero(~is_total)).noting(f"Left out {n_totals} of totals.")
