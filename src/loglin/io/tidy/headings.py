"""Which columns of a cross-tab hold its counts, and which levels they stand for."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.labels import match_name
from loglin.core.words import amount, listing
from loglin.io.columns.cells import Numbers
from loglin.io.columns.column import Column
from loglin.io.columns.notation import is_number
from loglin.io.store import HEADING_JOINT, Rows, Store
from loglin.io.tidy.amounts import COUNT_NAMES, checked_amounts
from loglin.io.tidy.level_sums import Precision
from loglin.io.tidy.outline import filled_down
from loglin.io.tidy.total_words import CERTAIN, POSSIBLE, total_mark

Headings = dict[str, tuple[str, ...]]
"""The columns of counts, each with its level of each variable that runs across."""

# N is left out: beside Y, it is a level.
_NOT_LEVELS = {"year", "id", "age", *COUNT_NAMES} - {"n"}
_SHARE_PREFIXES = ("%", "percent", "pct")
_CENSORED_PREFIXES = ("<", "*", "-", "–", ".")


def heading_mark(name: str) -> int:
    """How strongly any of a column's headings says "total"."""
    return max(total_mark(part) for part in name.split(HEADING_JOINT))


def listed_headings(store: Store) -> Headings:
    """The columns that across= lists; none in its short form."""
    across = store.reading.settings.across
    listed = [labels for labels in across.values() if labels]
    if not listed:
        return {}
    if len(listed) < len(across):
        raise LoglinError("across= must list the levels of all its variables, or of none.")
    return {
        match_name(HEADING_JOINT.join(levels), store.columns): levels for levels in product(*listed)
    }


def found_headings(
    rows: Rows, named: Sequence[str], variables: Sequence[str]
) -> tuple[Rows, Headings, list[str]]:
    """The rows with their labels filled in, the columns of counts, and the columns of totals."""
    names = _numeric_columns(rows, named, variables)
    several = len(variables) > 1
    headings = {name: tuple(name.split(HEADING_JOINT)) if several else (name,) for name in names}
    counts = {name: checked_amounts(rows, name, "count") for name in names}
    totals = _total_columns(rows, headings, counts, variables)
    for name in totals:
        del headings[name], counts[name]
    for name, levels in headings.items():
        if len(levels) != len(variables):
            raise LoglinError(
                f"The column {name!r} needs a heading for each of {listing(variables)}. "
                "Give one header row for each variable in across=."
            )
    stub = [name for name in rows.columns if name not in names]
    rows = filled_down(rows, stub)
    if doubtful := _possible_variable(rows, stub, counts):
        raise _unclear(doubtful, variables)
    return rows, headings, totals


def _numeric_columns(rows: Rows, named: Sequence[str], variables: Sequence[str]) -> list[str]:
    """Those to the right of the named columns and of the labels."""
    names = list(rows.columns)
    numeric = [at for at, name in enumerate(names) if at and _has_numbers(rows[name])]
    if len(variables) > 1:
        # Under several header rows, a column with one heading is a variable or a total.
        numeric = [at for at in numeric if HEADING_JOINT in names[at] or heading_mark(names[at])]
    last_named = max([0, *(names.index(name) for name in named if name in names)])
    last_label = max([0, *(at for at in range(max(numeric, default=0)) if at not in numeric)])
    if stranded := [at for at in numeric if named and last_named < at < last_label]:
        raise _unclear(names[stranded[0]], variables)
    last = max(last_named, last_label)
    chosen = [names[at] for at in numeric if at > last]
    if len(chosen) < 2:
        raise LoglinError(
            f"across= needs two or more numeric columns to the right of {names[last]}. "
            f"List the columns of counts: {_example(variables)}."
        )
    return chosen


def _has_numbers(column: Column) -> bool:
    """One number is enough, so that a column with `<5` in it is refused and not skipped."""
    if column.is_declared or isinstance(column.cells, Numbers):
        return not column.is_declared
    labels = [label for label in column.labels if label]
    is_censored = bool(labels) and all(label.startswith(_CENSORED_PREFIXES) for label in labels)
    return is_censored or any(map(is_number, labels))


def _total_columns(
    rows: Rows, headings: Headings, counts: dict[str, Floats], variables: Sequence[str]
) -> list[str]:
    """The columns that are headed as totals and add up."""
    suspects = [n for n in headings if heading_mark(n) >= POSSIBLE or n.casefold() in COUNT_NAMES]
    others = [name for name in headings if name not in suspects]
    adds_up = Precision.of(np.concatenate(list(counts.values()))).adds_up

    def sum_of(names: Sequence[str]) -> Floats:
        return sum((counts[name] for name in names), np.zeros(rows.n_rows))

    totals = []
    for name in suspects:
        fixed = [(at, level) for at, level in enumerate(headings[name]) if not total_mark(level)]
        group = [other for other in others if set(enumerate(headings[other])).issuperset(fixed)]
        # A grand total that is headed on the lower row only has taken the heading to its left.
        fits = [adds_up(counts[name], sum_of(parts), len(parts)) for parts in (group, others)]
        if len(others) > 1 and any(fit.all() for fit in fits):
            totals.append(name)
        elif heading_mark(name) >= CERTAIN:
            row = int(fits[0].argmin())
            raise LoglinError(
                f"{name} is {amount(counts[name][row])} in {rows.row_name(row)}, but the other "
                f"columns add up to {amount(sum_of(group)[row])}. Correct it, or list the columns "
                f"of counts: {_example(variables)}."
            )
    return totals


def _possible_variable(rows: Rows, stub: Sequence[str], counts: dict[str, Floats]) -> str | None:
    """A column that would be taken for counts, but may be a variable or a percentage."""
    first, *rest = counts
    keys = set(zip(*(rows[name].coded.codes.tolist() for name in stub), strict=True))
    tells_rows_apart = len(keys) < rows.n_rows
    numbers_rows = rows.n_rows > 2 and counts[first][0] <= 1 and (np.diff(counts[first]) == 1).all()
    is_headed_apart = first.isalpha() and len(rest) > 1 and all(map(is_number, rest))
    if tells_rows_apart or numbers_rows or is_headed_apart:
        return first
    whole = np.sum(list(counts.values()), axis=0)
    for name, values in counts.items():
        is_year = values.min() >= 1900 and values.max() <= 2100 and (whole < 1.5 * values).all()
        is_share = name.casefold().startswith(_SHARE_PREFIXES) or name.endswith(("(%)", " %"))
        if is_year or is_share or name.casefold() in _NOT_LEVELS:
            return name
    return None


def _unclear(name: str, variables: Sequence[str]) -> LoglinError:
    return LoglinError(
        f"The column {name} may be a variable or a total, not a level of {listing(variables)}. "
        f"Name it in the model, or list the columns of counts: {_example(variables)}."
    )


def _example(variables: Sequence[str]) -> str:
    return "across={" + ", ".join(f'"{variable}": [...]' for variable in variables) + "}"
