"""The known margins of a raking, from dicts, frames, tables and files."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.labels import label_of, match_name
from loglin.core.records import Records
from loglin.core.table import Table, names_in
from loglin.core.words import listing
from loglin.io.columns.cells import code_objects
from loglin.io.options import ReadOptions
from loglin.io.rows import read_rows
from loglin.io.source import Source, open_source

Entry = tuple[tuple[str, ...], float]
_FORM = 'Give each target by label, as in targets={"sex": {"F": 510, "M": 490}}.'


def read_targets(targets: Any, columns: Sequence[str], options: ReadOptions) -> dict[Records, Any]:
    """Each margin, with what it was read from. Those without a key name their own `columns`."""
    found: dict[Records, Any] = {}
    if isinstance(targets, Mapping):
        for key, given in targets.items():
            names = tuple(match_name(label_of(name), columns) for name in names_in(key))
            with naming_files(given):
                found[_target(names, given, options)] = given
    elif isinstance(targets, list | tuple):
        for given in targets:
            found |= read_targets(given, columns, options)
    else:
        with naming_files(targets):
            found = dict.fromkeys(_self_naming(_opened(targets, options), columns), targets)
    if not found:
        raise LoglinError(f"There are no targets. {_FORM}")
    return found


@contextmanager
def naming_files(*given: Any) -> Iterator[None]:
    """Have a refusal name those of these targets that are files, lest the data get the blame."""
    try:
        yield
    except LoglinError as error:
        files = dict.fromkeys(os.fsdecode(g) for g in given if isinstance(g, str | os.PathLike))
        if not files:
            raise
        raise LoglinError(f"In the targets of {listing(files)}: {error}") from None


def _opened(target: Any, options: ReadOptions) -> Source:
    # The targets are their own files: only what the user says of notation carries over.
    return open_source(target, {name: options.get(name) for name in ("decimal", "case")})


def _records(names: Sequence[str], entries: Sequence[Entry]) -> Records:
    [(labels, times)] = Counter(labels for labels, _ in entries).most_common(1) or [((), 0)]
    if times != 1:
        problem = f"{', '.join(labels)} {times} times" if times else "nothing"
        raise LoglinError(
            f"The targets for {':'.join(names)} list {problem}. Give each level once."
        )
    coded = [code_objects([labels[at] for labels, _ in entries]) for at in range(len(names))]
    levels = {name: tuple(column.values) for name, column in zip(names, coded, strict=True)}
    codes = {name: column.codes for name, column in zip(names, coded, strict=True)}
    return Records(levels, codes, np.array([value for _, value in entries]))


def _of_table(names: Sequence[str], table: Table) -> Records:
    """`names` are the data's spellings of the table's variables."""
    table.require_counts("target")
    cells = np.indices(table.shape).reshape(len(names), -1)
    levels = dict(zip(names, table.levels.values(), strict=True))
    return Records(levels, dict(zip(names, cells, strict=True)), table.array.ravel())


def _target(names: tuple[str, ...], target: Any, options: ReadOptions) -> Records:
    if len(set(names)) < max(len(names), 1):
        raise LoglinError(f"The target {':'.join(names)!r} must name each of its variables once.")
    is_series = (
        hasattr(target, "index") and hasattr(target, "items") and getattr(target, "ndim", 0) == 1
    )
    if is_series and set(target.index.names) == set(names):
        target = target.reorder_levels(names) if len(names) > 1 else target
    if is_series or isinstance(target, Mapping):
        return _records(names, list(_flattened(names, target, ())))
    if isinstance(target, list | tuple | Real) or type(target).__name__ == "ndarray":
        raise LoglinError(f"The target for {':'.join(names)} has no labels. {_FORM}")
    source = _opened(target, options)
    if isinstance(source.content, Table):
        return _of_table(names, source.content.margin(*names))
    return _records(names, _rows_of(source, [match_name(name, source.columns) for name in names]))


def _flattened(names: tuple[str, ...], target: Any, above: tuple[str, ...]) -> Iterator[Entry]:
    """Keys are labels or tuples of them, and dicts may nest."""
    for key, value in target.items():
        labels = (
            *above,
            *(label_of(part).strip() for part in (key if isinstance(key, tuple) else [key])),
        )
        if isinstance(value, Mapping):
            yield from _flattened(names, value, labels)
        elif len(labels) != len(names):
            raise LoglinError(
                f"A target for {':'.join(names)} needs {len(names)} labels, not {key!r}."
            )
        else:
            yield labels, _checked(value, f"for {', '.join(labels)}")


def _checked(value: Any, where: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise LoglinError(
            f"The target {where} is {value!r}. It must be a finite number, 0 or more."
        )
    return float(value)


def _rows_of(source: Source, names: Sequence[str]) -> list[Entry]:
    left_over = [name for name in source.columns if name not in names]
    rows = read_rows(source, source.columns, left_over[-1] if left_over else None)
    if len(left_over) > 1:
        left_over = [name for name in left_over if rows[name].is_numeric]
    if len(left_over) != 1:
        raise LoglinError(
            f"A table of targets needs {listing(names)} and one column of numbers, but has "
            f"{listing(source.columns, most=8)}."
        )
    entries = []
    for row, value in enumerate(rows[left_over[0]].numbers().tolist()):
        labels = [rows[name].label_at(row) for name in names]
        if None in labels:
            raise LoglinError(f"The target in {rows.row_name(row)} lacks a label. Fill it in.")
        entries.append((tuple(map(str, labels)), _checked(value, f"in {rows.row_name(row)}")))
    return entries


def _self_naming(source: Source, columns: Sequence[str]) -> Iterator[Records]:
    """One margin under its variables' names, or several as rows of variable, level and target."""
    if isinstance(source.content, Table):
        yield _of_table([match_name(name, columns) for name in source.columns], source.content)
        return
    known = {name.casefold() for name in columns}
    own = [name for name in source.columns[:-1] if name.casefold() in known]
    # Only the first column tells the two layouts apart: the data may have one named `level` too.
    if own[:1] == [source.columns[0]]:
        yield _records([match_name(name, columns) for name in own], _rows_of(source, own))
        return
    entries = _rows_of(source, source.columns[:2]) if len(source.columns) == 3 else []
    if not any(labels[0].casefold() in known for labels, _ in entries):
        raise LoglinError(
            f"The targets' columns are {listing(source.columns, most=8)}, but the data have no "
            f"{source.columns[0]}. Give variables of the data and then the target, or three "
            "columns: variable, level and target."
        )
    by_variable: dict[str, list[Entry]] = {}
    for (variable, level), value in entries:
        by_variable.setdefault(match_name(variable, columns), []).append(((level,), value))
    yield from (_records([name], entries) for name, entries in by_variable.items())
