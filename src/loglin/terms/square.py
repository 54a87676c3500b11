"""`diag(a, b)` and `symm(a, b)`: factors of a table whose two sides share their labels."""

from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import Integers
from loglin.core.errors import LoglinError
from loglin.core.factor import Factor
from loglin.core.labels import Levels, number_in
from loglin.core.ranges import in_natural_order
from loglin.core.table import Table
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
        labels, rows, columns = _shared_scale(data.table, *self.atom.columns)
        return _state(np.where(rows[:, None] == columns, columns, -1), labels)


class Symmetric(_SquareTerm):
    """A level for each unordered pair of labels."""

    def learn(self, data: CellData) -> State:
        labels, rows, columns = _shared_scale(data.table, *self.atom.columns)
        low, high = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
        # Margins already account for the pairs with the first label.
        pairs = np.where((low == 0) & data.has_margins(self.atom), -1, low * len(labels) + high)
        return _state(pairs, [f"{first},{second}" for first in labels for second in labels])

    def needed_levels(self, table: Table) -> Levels:
        labels, _, _ = _shared_scale(table, *self.atom.columns)
        return dict.fromkeys(self.atom.columns, tuple(labels))


def _state(keys: Integers, labels: Sequence[str]) -> State:
    """The levels, and the code of each pair, from positions among the labels or −1 for none."""
    used, codes = np.unique(keys, return_inverse=True)
    levels = ["other" if key < 0 else labels[key] for key in used]
    return {"levels": levels, "codes": codes.reshape(keys.shape).tolist()}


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
        labels = in_natural_order(labels)
    position = {_key(label): at for at, label in enumerate(labels)}
    rows, columns = (np.array([position[_key(x)] for x in table.levels[name]]) for name in (a, b))
    return labels, rows, columns
