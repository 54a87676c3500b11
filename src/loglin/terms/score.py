"""`score(a)`: a slope over the ordered levels of a table's variable."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.labels import level_position, number_in
from loglin.core.ranges import are_ordered_ranges
from loglin.core.table import Table
from loglin.core.words import amount, listing
from loglin.terms.base import CellData, State, Term

Scores = Mapping[str, Iterable[float] | Mapping[object, float]]


class Score(Term):
    parameters = ("a",)
    is_for_tables = takes_scores = True

    def learn(self, data: CellData) -> State:
        [name] = self.atom.columns
        if (given := data.given_scores(name)) is None:
            return {"scores": _own_scores(name, data.table).tolist()}
        return {"scores": given_scores(name, data.table, given).tolist()}

    def columns(self, state: State, data: CellData) -> Floats:
        return np.take(state["scores"], data.factor(self.atom.columns[0]).codes)

    def notes(self, state: State) -> list[str]:
        scores = listing(map(amount, state["scores"]), most=10)
        return [f"The scores of {self.atom.columns[0]} are {scores}."]


def _own_scores(name: str, table: Table) -> Floats:
    numbers = [number_in(label) for label in table.levels[name]]
    if None not in numbers:
        return np.array(numbers)
    if name not in table.ordered and not are_ordered_ranges(table.levels[name]):
        raise LoglinError(
            f"score({name}) needs the order of {listing(table.levels[name], most=6)}, and "
            f"alphabetical order would be a guess. Declare it with levels= for {name}."
        )
    return np.arange(1.0, len(numbers) + 1)


def given_scores(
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
