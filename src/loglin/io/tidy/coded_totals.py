"""Totals under any label, such as sex 0 or county 000, among rows that list the cells of a table."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.errors import LoglinError
from loglin.core.labels import natural_key
from loglin.core.words import listing
from loglin.io.columns.column import Column
from loglin.io.store import Rows
from loglin.io.tidy.level_sums import LevelSum, level_sums, multipliers
from loglin.io.tidy.total_proof import addends, without
from loglin.io.tidy.total_words import BLANK, CERTAIN, POSSIBLE, total_mark

# A long table is first searched in whole groups that hold about so many rows.
_SAMPLE_ROWS = 20_000
# A table lists at least one in so many combinations of its labels.
_SPARSEST = 100


def without_coded_totals(rows: Rows, labels: Sequence[str], count: str) -> Rows:
    """The rows without the levels that are sums of others. `labels` may include measures."""
    keys, values = cell_keys(rows, labels), np.abs(addends(rows, count))
    if not keys:
        return rows
    is_total, named = np.zeros(rows.n_rows, bool), []
    for name, groups, levels in _arrangements(rows, keys, labels):
        column, at = rows[name], np.flatnonzero(~is_total)
        sample = at[_sampled(groups[at], int(levels.max()) + 1)]
        if len(sample) < len(at) and not _sums(column, groups, levels, values, sample):
            continue
        for total in _sums(column, groups, levels, values, at):
            is_level = (levels == total.level) & ~is_total
            label = column.label_at(int(is_level.argmax()))
            if _is_left_out(column, label, total, count):
                _require_parts(column, is_level, groups, values * ~is_total)
                is_total |= is_level
                named.append(f"{name} = {label or '(empty)'}")
    return without(rows, is_total, f": {listing(named, most=6)}")


def cell_keys(rows: Rows, labels: Sequence[str]) -> list[str]:
    """The fewest columns that tell the cells apart; none if the rows are records."""
    keys = dict(zip(labels, _hashes(rows, labels), strict=True))
    cells = sum(keys.values(), np.zeros(rows.n_rows, np.uint64))
    # Measures and identifiers have the most values, and measures stand to the right.
    for name in sorted(reversed(labels), key=lambda name: -len(rows[name].coded.values)):
        merged = cells - keys[name]
        at = _sampled(merged, len(rows[name].coded.values))
        if _n_distinct(merged[at]) == _n_distinct(cells[at]):
            cells = merged
            del keys[name]
    at = _sampled(cells, 1)
    times = np.bincount(np.unique(cells[at], return_inverse=True)[1], rows.weights()[at])
    is_table = len(times) > 3 and ((times == 1).mean() > 0.9 or times.min() == times.max())
    return list(keys) if is_table else []


def may_list_cells(head: Rows, labels: Sequence[str], n_rows: float) -> bool:
    """Whether these first rows could be those of a table with so many rows in all."""
    keys = cell_keys(head, labels)
    return bool(keys) and n_cells(head, keys) <= _SPARSEST * n_rows


def n_cells(rows: Rows, names: Sequence[str]) -> int:
    return math.prod(max(len(rows[name].coded.values), 1) for name in names)


def _hashes(rows: Rows, names: Sequence[str]) -> Iterator[Integers]:
    """A number for each label, such that the sum over some columns identifies a combination."""
    for name, multiplier in zip(names, multipliers(len(names)), strict=True):
        spread = np.arange(1, len(rows[name].coded.values) + 1, dtype=np.uint64) * multiplier
        yield rows[name].coded.spread((spread ^ spread >> np.uint64(29)) * multiplier, 0, np.uint64)


def _sampled(groups: Integers, group_size: int) -> Integers:
    """The rows of some whole groups, chosen by their hashes."""
    share = max(_SAMPLE_ROWS, 64 * group_size) / max(len(groups), 1)
    if share > 0.5:
        return np.arange(len(groups))
    return np.flatnonzero(groups < np.uint64(share * 2**64))


def _n_distinct(numbers: Integers) -> int:
    return int(np.count_nonzero(np.diff(np.sort(numbers)))) + 1


def _arrangements(
    rows: Rows, keys: Sequence[str], labels: Sequence[str]
) -> Iterator[tuple[str, Integers, Integers]]:
    """Each key, with every row's group and level."""
    hashes = dict(zip(labels, _hashes(rows, labels), strict=True))
    cells = sum((hashes[name] for name in keys), np.zeros(rows.n_rows, np.uint64))
    for name in keys:
        yield name, cells - hashes[name], rows[name].coded.codes.astype(np.intp) + 1
    if len(keys) > 1:
        return
    # Codes such as 01000 and 02000 occur once each, as the first or last level of their state.
    for parent in (name for name in labels if 1 < len(rows[name].coded.values) <= rows.n_rows / 3):
        order = np.argsort(hashes[parent], kind="stable")
        for listed in (order, order[::-1]):
            _, starts, at = np.unique(hashes[parent][listed], True, True)
            places = np.empty(rows.n_rows, np.intp)
            places[listed] = np.arange(rows.n_rows) - starts[at]
            yield keys[0], hashes[parent], np.where(places, places + 1, 0)


def _sums(
    column: Column, groups: Integers, levels: Integers, values: Floats, at: Integers
) -> list[LevelSum]:
    distinct, group = np.unique(groups[at], return_inverse=True)
    shape = len(distinct), int(levels.max()) + 1
    if shape[0] < 2 or shape[1] < 3 or math.prod(shape) > _SPARSEST * len(at):
        return []
    cell = group * shape[1] + levels[at]
    matrix = np.bincount(cell, values[at], math.prod(shape)).reshape(shape)
    present = np.bincount(cell, None, math.prod(shape)).reshape(shape) > 0
    first = np.full(shape[1], len(levels))
    np.minimum.at(first, levels[at], at)
    listed = np.argsort(first)[: np.count_nonzero(first < len(levels))]
    by_label = sorted(listed, key=lambda level: natural_key(column.label_at(first[level]) or ""))
    return level_sums(matrix, present, [listed, np.array(by_label)])


def _is_left_out(column: Column, label: str | None, total: LevelSum, count: str) -> bool:
    """Whether a sum is a total, given its label and what the user has said. Doubts are refused."""
    settings, mark = column.reading.settings, total_mark(label)
    if column.name in settings.levels and label:
        return label not in settings.levels[column.name]
    if mark == BLANK:
        return total.is_proved and not settings.blank_is_missing
    if mark >= CERTAIN or (mark == POSSIBLE and total.is_of_all):
        # A Total of some levels only is a fault, which the check of labelled totals names.
        return total.is_of_all
    if total.is_proved:
        return True
    raise _doubt(column, label, f"its {count} is the sum of other levels in every group")


def _require_parts(column: Column, is_level: Mask, groups: Integers, values: Floats) -> None:
    """Where a total has no parts, it must be the total of all the rest, as a nation's row is."""
    is_alone = is_level & ~np.isin(groups, groups[~is_level])
    if (alone := values[is_alone].sum()) and not np.isclose(alone, values[~is_level].sum(), 1e-4):
        row = int(is_alone.argmax())
        reason = f"it is the sum of other levels, but in {column.row_name(row)} it stands alone"
        raise _doubt(column, column.label_at(row), reason)


def _doubt(column: Column, label: str | None, reason: str) -> LoglinError:
    return LoglinError(
        f"{column.name} = {label} may be a total: {reason}. List the levels of {column.name} in "
        f"levels=, with {label} if it is a level and without it if it is a total; or remove it."
    )
