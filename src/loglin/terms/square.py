"""`diag`, `symm`, `same` and `crossings`: terms of a table whose two sides share their labels."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.core.errors import LoglinError
from loglin.core.factor import Factor
from loglin.core.labels import Levels, number_in
from loglin.core.ranges import in_natural_order
from loglin.core.table import Table, is_in_order
from loglin.core.words import listing
from loglin.terms.base import CellData, State, Term


class _SquareTerm(Term):
    parameters = ("a", "b")
    is_for_tables = True

    def columns(self, state: State, data: CellData) -> Factor:
        rows, columns = (data.factor(name).codes for name in self.atom.columns)
        return Factor(np.array(state["codes"])[rows, columns], state["levels"])


class Diagonal(_SquareTerm):
    """A level for each cell on the diagonal, after one for all the others."""

    def learn(self, data: CellData) -> State:
        labels, rows, columns = shared_scale(data.table, *self.atom.columns)
        return _state(np.where(rows[:, None] == columns, columns, -1), labels)


class Symmetric(_SquareTerm):
    """A level for each unordered pair of labels."""

    def learn(self, data: CellData) -> State:
        labels, rows, columns = shared_scale(data.table, *self.atom.columns)
        low, high = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
        # Margins already account for the pairs with the first label.
        pairs = np.where((low == 0) & data.has_margins(self.atom), -1, low * len(labels) + high)
        return _state(pairs, [f"{first},{second}" for first in labels for second in labels])

    def needed_levels(self, table: Table) -> Levels:
        labels, _, _ = shared_scale(table, *self.atom.columns)
        return dict.fromkeys(self.atom.columns, tuple(labels))


class Same(Term):
    """A slope that is 1 on the diagonal and 0 off it."""

    parameters = ("a", "b")
    is_for_tables = True

    def learn(self, data: CellData) -> State:
        _, rows, columns = shared_scale(data.table, *self.atom.columns)
        return {"positions": [rows.tolist(), columns.tolist()]}

    def columns(self, state: State, data: CellData) -> Floats:
        rows, columns = _positions(self, state, data)
        return (rows == columns).astype(np.float64)


class Crossings(Term):
    """A slope for each boundary between neighbouring labels: 1 in the cells that lie across it."""

    parameters = ("a", "b")
    is_for_tables = True

    def learn(self, data: CellData) -> State:
        labels = _ordered_scale(data.table, *self.atom.columns)
        position = {_key(label): at for at, label in enumerate(labels)}
        sides = [[position[_key(x)] for x in data.table.levels[n]] for n in self.atom.columns]
        return {"positions": sides, "boundaries": [*map("|".join, pairwise(labels))]}

    def columns(self, state: State, data: CellData) -> Floats:
        rows, columns = _positions(self, state, data)
        boundaries = np.arange(len(state["boundaries"]))[:, None]
        return ((rows <= boundaries) != (columns <= boundaries)).astype(np.float64)

    def labels(self, state: State) -> Sequence[str]:
        return list(state["boundaries"])


def _positions(term: Term, state: State, data: CellData) -> list[Integers]:
    """For both variables, where each cell's label stands on the shared scale."""
    sides = zip(state["positions"], term.atom.columns, strict=True)
    return [np.take(positions, data.factor(name).codes) for positions, name in sides]


def _ordered_scale(table: Table, a: str, b: str) -> Sequence[str]:
    """The labels of either variable, in an order that is declared or that they show."""
    labels, _, _ = shared_scale(table, a, b)
    if len(labels) < 2:
        raise LoglinError(f"{a} and {b} have one label, so there is no boundary to cross.")
    declared = [table.levels[name] for name in (a, b) if name in table.ordered]
    scale = next((own for own in declared if len(own) == len(labels)), None)
    if scale is None and not is_in_order(labels):
        raise LoglinError(
            f"crossings({a}, {b}) needs the order of {listing(labels, most=6)}, and alphabetical "
            f"order would be a guess. Declare it, with all the labels, in levels= for {a}."
        )
    position = {_key(label): at for at, label in enumerate(scale or labels)}
    for own in declared:
        if len({*np.sign(np.diff([position[_key(label)] for label in own]))}) > 1:
            raise LoglinError(
                f"{a} and {b} have their labels in different orders, so the boundaries of "
                "crossings are unclear. Give both the same levels=."
            )
    return scale or labels


def _state(keys: Integers, labels: Sequence[str]) -> State:
    """The levels, and the code of each pair, from positions among the labels or −1 for none."""
    used, codes = np.unique(keys, return_inverse=True)
    levels = ["other" if key < 0 else labels[key] for key in used]
    return {"levels": levels, "codes": codes.reshape(keys.shape).tolist()}


def _key(label: str) -> float | str:
    return label if (number := number_in(label)) is None else number


def shared_scale(table: Table, a: str, b: str) -> tuple[list[str], Integers, Integers]:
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
        labels = in_natural_order(labels)
    position = {_key(label): at for at, label in enumerate(labels)}
    rows, columns = (np.array([position[_key(x)] for x in table.levels[name]]) for name in (a, b))
    return labels, rows, columns
