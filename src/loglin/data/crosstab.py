"""Cross-tabs, whose columns are the levels of a variable, turned into frequency rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.labels import match_name
from loglin.core.words import amount, listing
from loglin.data.amounts import COUNT_NAMES, checked_amounts
from loglin.data.arrays import count_name
from loglin.data.cells import Cells, Coded, Numbers, code_objects
from loglin.data.column import Column
from loglin.data.notation import is_number
from loglin.data.outline import filled_down
from loglin.data.store import HEADING_JOINT, MemoryStore, Rows, Store
from loglin.data.total_words import CERTAIN, POSSIBLE, total_mark
from loglin.data.totals import adds_up, rounding_unit

Headings = dict[str, tuple[str, ...]]
"""The columns of counts, each with its level of each variable that runs across."""

_YEARS = range(1900, 2101)


def crosstab_columns(store: Store) -> tuple[str, ...]:
    """The names that a formula may use."""
    across = store.reading.settings.across
    listed = _listed_headings(store) or {}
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
    rows = filled_down(store.rows(store.columns))
    if not rows.n_rows:
        raise LoglinError("The cross-tab has no rows. Give at least one below the header.")
    listed = _listed_headings(store)
    headings = listed or _found_headings(rows, named, list(across))
    counts = {name: checked_amounts(rows, name, "count") for name in headings}
    if listed:
        totals = [name for name in rows.columns if name not in listed and _mark(name) >= POSSIBLE]
    else:
        totals = _total_columns(rows, headings, counts)
        headings = {name: levels for name, levels in headings.items() if name not in totals}
        _refuse_possible_variables(rows, headings, counts, list(across))

    stub = [name for name in rows.columns if name not in headings and name not in totals]
    long = rows.take(np.repeat(np.arange(rows.n_rows), len(headings)))
    cells: dict[str, Cells] = {name: long[name].cells for name in stub}
    for variable, labels in zip(across, zip(*headings.values(), strict=True), strict=True):
        coded = code_objects(labels)
        kind = "ordered" if across[variable] else "plain"
        cells[variable] = Coded(np.tile(coded.codes, rows.n_rows), coded.values, kind)  # type: ignore[arg-type]
    stacked = np.column_stack([counts[name] for name in headings]).ravel()
    cells[count_name(list(cells))] = Numbers(stacked)
    notes = [f"Left out the totals in {listing(totals, most=4)}."] if totals else []
    long = replace(Rows.of(cells, long.n_rows, store.reading, long.row_name), notes=rows.notes)
    return MemoryStore.holding(long.noting(*notes), store.reading)


def _listed_headings(store: Store) -> Headings | None:
    across = store.reading.settings.across
    listed = [labels for labels in across.values() if labels]
    if not listed:
        return None
    if len(listed) < len(across):
        raise LoglinError("across= must list the levels of all its variables, or of none.")
    return {
        match_name(HEADING_JOINT.join(levels), store.columns): levels for levels in product(*listed)
    }


def _found_headings(rows: Rows, named: Sequence[str], variables: list[str]) -> Headings:
    """The numeric columns to the right of the named ones and of the labels."""
    names = list(rows.columns)
    numeric = [at for at, name in enumerate(names) if at and _has_numbers(rows[name])]
    labels = [at for at in range(max(numeric, default=0)) if at not in numeric]
    if len(variables) > 1:
        labels += [
            at
            for at, name in enumerate(names)
            if HEADING_JOINT not in name and not _mark(name) and at < max(numeric, default=0)
        ]
    last_named = max([0, *(names.index(name) for name in named if name in names)])
    start = max([last_named, *labels]) + 1
    if stranded := [
        names[at] for at in numeric if last_named < at < start and named and len(variables) == 1
    ]:
        raise _unclear(stranded[0], variables)
    chosen = [names[at] for at in numeric if at >= start]
    if len(chosen) < 2:
        raise LoglinError(
            f"across= needs two or more numeric columns to the right of {names[start - 1]}. "
            f"List the columns of counts: {_example(variables)}."
        )
    if len(variables) == 1:
        return {name: (name,) for name in chosen}
    headings = {name: tuple(name.split(HEADING_JOINT)) for name in chosen}
    for name, levels in headings.items():
        if len(levels) != len(variables) and not _mark(name):
            raise LoglinError(
                f"The column {name!r} needs a heading for each of {listing(variables)}. "
                "Give one header row for each variable in across=."
            )
    return headings


def _has_numbers(column: Column) -> bool:
    """A single number is enough, so that a column with `<5` in it is refused and not skipped."""
    if isinstance(column.cells, Numbers):
        return True
    labels = [label for label in column.labels if label]
    censored = all(label[0] in "<*-–." for label in labels) and not column.is_declared
    return (
        column.cells.kind == "plain" and bool(labels) and (censored or any(map(is_number, labels)))
    )


def _mark(name: str) -> int:
    return max(total_mark(part) for part in name.split(HEADING_JOINT))


def _total_columns(rows: Rows, headings: Headings, counts: dict[str, Floats]) -> list[str]:
    """The columns that are headed as totals and add up."""
    suspects = [n for n in headings if _mark(n) >= POSSIBLE or n.casefold() in COUNT_NAMES]
    unit = rounding_unit(np.concatenate(list(counts.values())))
    totals = []
    for name in suspects:
        fixed = [(at, level) for at, level in enumerate(headings[name]) if not total_mark(level)]
        fixed = fixed if len(headings[name]) > 1 else []
        parts = [
            counts[other]
            for other, levels in headings.items()
            if other not in suspects and all(levels[at] == level for at, level in fixed)
        ]
        # A total headed on its lower row only has been given the heading to its left.
        everything = [counts[other] for other in headings if other not in suspects]
        checks = [
            adds_up(counts[name], sum(p, np.zeros(1)), len(p), unit) for p in (parts, everything)
        ]
        if any(check.all() for check in checks):
            totals.append(name)
        elif _mark(name) >= CERTAIN:
            row = int(checks[0].argmin())
            raise LoglinError(
                f"{name} is {amount(counts[name][row])} in {rows.row_name(row)}, but the other "
                f"columns add up to {amount(sum(part[row] for part in parts))}. Correct it, or "
                f"list the columns of counts: {_example(list(rows[name].reading.settings.across))}."
            )
    return totals


def _refuse_possible_variables(
    rows: Rows, headings: Headings, counts: dict[str, Floats], variables: list[str]
) -> None:
    """Refuse to take for counts a column that may be a variable, a percentage or a total."""
    names = list(headings)
    if len(names) < 2:
        raise _unclear(next(iter(counts)), variables)
    stub = [column for name, column in rows.columns.items() if name not in counts]
    keys = list(zip(*(column.coded.codes.tolist() for column in stub), strict=True))
    first = counts[names[0]]
    is_index = rows.n_rows > 2 and first[0] <= 1 and (np.diff(first) == 1).all()
    is_odd_heading = not is_number(names[0]) and all(map(is_number, names[1:])) and len(names) > 2
    if len(set(keys)) < len(keys) or is_index or (is_odd_heading and names[0].isalpha()):
        raise _unclear(names[0], variables)
    whole = sum(counts[name] for name in names)
    for name in names:
        is_year = np.isin(counts[name], _YEARS).all() and whole.max() < 1.5 * counts[name].max()  # type: ignore[attr-defined]
        is_sum = len(names) > 2 and rows.n_rows > 1 and (2 * counts[name] == whole).all()
        is_share = name.casefold().startswith(("%", "percent", "pct", "rate")) or "(%)" in name
        if (
            is_year
            or is_sum
            or is_share
            or name.casefold() in ("year", "id", "age", *COUNT_NAMES[:-1])
        ):
            raise _unclear(name, variables)


def _unclear(name: str, variables: list[str]) -> LoglinError:
    return LoglinError(
        f"The column {name} may be a variable or a total, not a level of {listing(variables)}. "
        f"Name it in the model, or list the columns of counts: {_example(variables)}."
    )


def _example(variables: list[str]) -> str:
    return "across={" + ", ".join(f'"{variable}": [...]' for variable in variables) + "}"
