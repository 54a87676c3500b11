"""The predictors that `score`, `diag` and `symm` stand for in a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.core.errors import LoglinError
from loglin.core.labels import level_position, match_name, natural_key, number_in
from loglin.core.table import Table
from loglin.core.words import listing
from loglin.formula.model import Model
from loglin.models.table.cells import Cells

Scores = Mapping[str, Iterable[float] | Mapping[object, float]]


def scores_for(model: Model, table: Table, given: Scores | None) -> dict[str, Floats]:
    """The score of each level, for every variable that the model scores."""
    if not isinstance(given, Mapping | None):
        raise LoglinError('scores must be a dict, such as {"dose": [0, 1, 5]}.')
    given = {match_name(k, table.variables, "variable"): v for k, v in (given or {}).items()}
    scored = {atom.columns[0]: None for t in model.special for atom in t if atom.kind == "score"}
    return {
        name: _given_scores(name, table, given[name]) if name in given else _own_scores(name, table)
        for name in scored
    }


def _own_scores(name: str, table: Table) -> Floats:
    numbers = [number_in(label) for label in table.levels[name]]
    if None not in numbers:
        return np.array(numbers)
    if name not in table.ordered:
        raise LoglinError(
            f"score({name}) needs the order of {listing(table.levels[name], most=6)}, and "
            f"alphabetical order would be a guess. Declare it with levels= for {name}."
        )
    return np.arange(1.0, len(numbers) + 1)


def _given_scores(
    name: str, table: Table, given: Iterable[float] | Mapping[object, float]
) -> Floats:
    levels = table.levels[name]
    if isinstance(given, Mapping):
        by_position = {level_position(name, levels, label): v for label, v in given.items()}
        given = [by_position.get(at, math.nan) for at in range(len(levels))]
    else:
        # A list follows the order of the levels, so there must be one.
        _own_scores(name, table)
    try:
        scores = np.array(list(given), np.float64)
    except (TypeError, ValueError):
        scores = np.empty(0)
    if scores.shape != (len(levels),) or not np.isfinite(scores).all():
        raise LoglinError(f"Give {name} one finite score for each of {listing(levels, most=8)}.")
    return scores


def _key(label: str) -> float | str:
    return label if (number := number_in(label)) is None else number


def _shared_scale(table: Table, a: str, b: str) -> tuple[list[str], Integers, Integers]:
    """The labels of either variable, and where each variable's levels stand among them."""
    longer, shorter = sorted([table.levels[a], table.levels[b]], key=lambda levels: -len(levels))
    scale = {_key(label): label for label in longer}
    if scale.keys().isdisjoint(map(_key, shorter)):
        raise LoglinError(
            f"{a} and {b} have no label in common, so they do not form a square table. "
            "Give both the same labels."
        )
    labels = [*scale.values(), *(label for label in shorter if _key(label) not in scale)]
    if len(labels) > len(longer) and not table.ordered & {a, b}:
        labels.sort(key=natural_key)
    position = {_key(label): at for at, label in enumerate(labels)}
    rows, columns = (np.array([position[_key(x)] for x in table.levels[name]]) for name in (a, b))
    return labels, rows, columns


def diagonal_factor(table: Table, a: str, b: str) -> tuple[tuple[str, ...], Integers]:
    """Its levels, with the cells off the diagonal first, and its code for each pair of levels."""
    labels, rows, columns = _shared_scale(table, a, b)
    return _factor(np.where(rows[:, None] == columns, columns, -1), labels)


def symmetric_factor(
    table: Table, a: str, b: str, has_margins: bool
) -> tuple[tuple[str, ...], Integers]:
    """A level for each unordered pair of labels.

    If the model `has_margins`, they already account for the pairs with the first label.
    """
    labels, rows, columns = _shared_scale(table, a, b)
    low, high = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
    pairs = np.where((low == 0) & has_margins, -1, low * len(labels) + high)
    return _factor(pairs, [f"{first},{second}" for first in labels for second in labels])


def _factor(keys: Integers, labels: Sequence[str]) -> tuple[tuple[str, ...], Integers]:
    used, codes = np.unique(keys, return_inverse=True)
    return tuple("other" if key < 0 else labels[key] for key in used), codes.reshape(keys.shape)


def squared(cells: Cells, models: Iterable[Model]) -> Cells:
    """Give both sides of each `symm` the same labels: one that a side lacks has counts of 0."""
    atoms = [atom for model in models for term in model.special for atom in term]
    for a, b in dict.fromkeys(atom.columns for atom in atoms if atom.kind == "symm"):
        labels, *positions = _shared_scale(cells.observed, a, b)
        for name, at in zip((a, b), positions, strict=True):
            if len(at) < len(labels):
                cells = _padded(cells, name, labels, at)
    return cells


def _padded(cells: Cells, name: str, labels: Sequence[str], positions: Integers) -> Cells:
    table, [axis] = cells.observed, cells.observed.axes([name])

    def pad(array: Floats, value: float) -> Floats:
        padded = np.full((*array.shape[:axis], len(labels), *array.shape[axis + 1 :]), value)
        np.moveaxis(padded, axis, 0)[positions] = np.moveaxis(array, axis, 0)
        return padded

    added = listing(np.delete(np.array(labels), positions), most=6)
    note = f"To make the table square, {name} = {added} is added with counts of 0."
    return replace(
        cells,
        observed=Table.wrap(
            pad(table.array, 0.0), {**table.levels, name: tuple(labels)}, table.ordered
        ),
        seed=None if cells.seed is None else pad(cells.seed, float(not cells.has_exposure)),
        origin=replace(cells.origin, notes=(*cells.origin.notes, note)),
    )
