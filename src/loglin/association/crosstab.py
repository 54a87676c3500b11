"""A table as the classical tests see it: strata, rows and columns, with nothing empty."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.core.errors import LoglinError
from loglin.core.labels import match_name, number_in
from loglin.core.table import Table, is_in_order
from loglin.core.words import listing
from loglin.design.coding import Coding, References
from loglin.terms.score import Scores, given_scores
from loglin.terms.square import shared_scale


@dataclass(frozen=True, eq=False)
class Side:
    """The rows or the columns."""

    name: str
    labels: tuple[str, ...]
    """Those that occur. Of two, the reference is the first."""
    scores: Floats | None
    """None if the levels have no order."""


@dataclass(frozen=True, eq=False)
class Crosstab:
    table: Table
    """With shape (strata, rows, columns). That of a survey keeps its errors."""
    rows: Side
    columns: Side
    given: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def counts(self) -> Floats:
        return self.table.array

    @property
    def is_two_by_two(self) -> bool:
        return self.table.shape[1:] == (2, 2)

    @property
    def is_ordered(self) -> bool:
        return self.rows.scores is not None and self.columns.scores is not None

    @property
    def varies(self) -> bool:
        """Whether both variables take more than one value."""
        return min(self.table.shape[1:]) > 1


@dataclass(frozen=True, eq=False)
class Square:
    """A two-way table whose rows and columns have the same labels, in the same order."""

    table: Table
    """With shape (1, labels, labels)."""
    scores: Floats | None
    notes: tuple[str, ...]


def crosstab_of(table: Table, references: References | None, scores: Scores | None) -> Crosstab:
    """The last two variables of `table` are the rows and columns, and any others the strata."""
    *given, a, b = table.variables
    coding, chosen = Coding.of("treatment", references, table.levels), _scores_of(table, scores)
    counts = table.array.reshape(-1, *table.shape[-2:])
    occupied = [counts.sum(axis=2) > 0, counts.sum(axis=1) > 0]
    strata, notes = np.flatnonzero(occupied[0].any(axis=1)), []
    n_varying = np.count_nonzero((occupied[0].sum(axis=1) > 1) & (occupied[1].sum(axis=1) > 1))
    if given and not n_varying:
        raise LoglinError(
            f"No stratum of {listing(given)} has two values of both {a} and {b}, so none "
            "shows an association. Merge strata, or give fewer variables in given=."
        )
    if given and n_varying < len(strata):
        notes.append(
            f"In {len(strata) - n_varying:,} of {len(strata):,} strata, {a} or {b} takes a single "
            "value, which adds nothing to the tests or the odds ratio."
        )

    sides, positions = [], []
    for name, seen in zip((a, b), occupied, strict=True):
        labels, at = table.levels[name], np.flatnonzero(seen.any(axis=0))
        if len(at) < len(labels):
            empty = listing(np.delete(np.array(labels), at), most=6)
            notes.append(f"Left out for having no counts: {name} = {empty}.")
        own = chosen.get(name)
        if own is None and (table.has_order(name) or len(at) == 2):
            own = _default_scores(labels)
        if own is not None:
            own = own[at] if len(at) > 2 else np.arange(float(len(at)))
        side = Side(name, tuple([labels[i] for i in at]), own)
        if name in coding.chosen:
            if len(at) != 2 or coding.reference(name) not in at:
                raise LoglinError(
                    f"reference= picks one of two levels, but {name} has "
                    f"{listing(side.labels, most=6)}. To put levels in order, give levels=."
                )
            if coding.reference(name) == at[1]:
                side, at = replace(side, labels=side.labels[::-1]), at[::-1]
        sides.append(side)
        positions.append(at)
    if stray := [name for name in given if name in coding.chosen]:
        raise LoglinError(f"{stray[0]} forms strata, so it has no reference level. Leave it out.")

    def arranged(tables: Floats) -> Floats:
        stacked = tables.reshape(*tables.shape[: tables.ndim - len(table.shape)], *counts.shape)
        return stacked.take(strata, -3).take(positions[0], -2).take(positions[1], -1)

    levels = _levels(len(strata), *map(len, positions))
    return Crosstab(table.remapped(arranged, levels), sides[0], sides[1], (*given,), (*notes,))


def square_of(table: Table, scores: Scores | None) -> Square | None:
    """The table on one scale, if its sides share their labels, or each lacks only a few."""
    a, b = table.variables
    try:
        labels, rows, columns = shared_scale(table, a, b)
    except LoglinError:
        return None
    size, fewest = len(labels), min(table.shape)
    n_shared = len(rows) + len(columns) - size
    if size < 2 or n_shared < min(2, fewest) or size - fewest > max(1, size // 4):
        return None

    def padded(tables: Floats) -> Floats:
        square = np.zeros((*tables.shape[:-2], 1, size, size))
        square[..., 0, rows[:, None], columns] = tables
        return square

    chosen, sides = _scores_of(table, scores), {a: rows, b: columns}
    scales = [_default_scores(tuple(labels))] if is_in_order(labels) else []
    for name, at in sides.items():
        if len(at) == size and (name in chosen or table.has_order(name)):
            own = chosen.get(name, _default_scores(table.levels[name]))
            scales.insert(0 if name in chosen else len(scales), own[np.argsort(at)])
    notes = [
        f"For symmetry and agreement, {name} = {listing(np.delete(np.array(labels), at), most=6)} "
        "is added with counts of 0."
        for name, at in sides.items()
        if len(at) < size
    ]
    scale = scales[0] if scales and np.ptp(scales[0]) > 0 else None
    if scale is not None and not all(
        _is_monotone(scale[at]) for name, at in sides.items() if name in table.ordered
    ):
        scale = None
        notes.append(f"There is no weighted kappa, since {a} and {b} differ in their order.")
    return Square(table.remapped(padded, _levels(1, size, size)), scale, tuple(notes))


def expected(counts: Floats) -> Floats:
    """The counts under independence within each stratum."""
    rows, columns = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    return rows * ratio(columns, rows.sum(axis=1, keepdims=True))


def _levels(*shape: int) -> dict[str, tuple[str, ...]]:
    names = ("stratum", "row", "column")
    return {name: tuple(map(str, range(n))) for name, n in zip(names, shape, strict=True)}


def _scores_of(table: Table, scores: Scores | None) -> dict[str, Floats]:
    if not isinstance(scores, Mapping | None):
        raise LoglinError('scores must be a dict, such as {"dose": [0, 1, 5]}.')
    pair = table.variables[-2:]
    named = {match_name(name, pair, "variable"): own for name, own in (scores or {}).items()}
    found = {name: given_scores(name, table, own) for name, own in named.items()}
    if flat := [name for name, own in found.items() if not np.ptp(own)]:
        raise LoglinError(f"The scores of {flat[0]} are all equal. Give some that differ.")
    return found


def _default_scores(labels: tuple[str, ...]) -> Floats:
    """The labels themselves if they are numbers, as in `score()`, and otherwise 1, 2, 3, ..."""
    numbers = [number_in(label) for label in labels]
    return np.arange(1.0, len(labels) + 1) if None in numbers else np.array(numbers, np.float64)


def _is_monotone(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
