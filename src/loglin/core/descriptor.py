"""A column that describes the cells of a table, and is none of its axes."""

from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.table import Table


@dataclass(frozen=True, eq=False)
class Descriptor:
    values: Table
    """Each cell's number, or its position among the labels; NaN where the rows give none."""
    labels: tuple[str, ...] | None
    """None for numbers."""

    def varying(self) -> Table:
        """The values over just the variables that they depend on, as far as the rows show."""
        table = self.values
        idle = tuple(axis for axis in range(len(table.shape)) if self._is_constant((axis,)))
        # Where few cells are listed, either of two variables may seem idle. Then neither is.
        if not idle or not self._is_constant(idle):
            return table
        levels = {n: own for at, (n, own) in enumerate(table.levels.items()) if at not in idle}
        return Table.wrap(np.fmax.reduce(table.array, idle), levels)

    def _is_constant(self, axes: tuple[int, ...]) -> bool:
        values = self.values.array
        return not (np.fmax.reduce(values, axes) > np.fmin.reduce(values, axes)).any()


def on_cells(values: Table, table: Table) -> Floats:
    """The values of some of a table's variables in each of its cells; NaN at other labels."""
    array = values.array
    for axis, (name, labels) in enumerate(values.levels.items()):
        position = {label: at for at, label in enumerate(labels)}
        unknown = np.full_like(array.take([0], axis), np.nan)
        wanted = [position.get(label, -1) for label in table.levels[name]]
        array = np.concatenate([array, unknown], axis).take(wanted, axis)
    others = tuple(at for at, name in enumerate(table.variables) if name not in values.levels)
    array = np.expand_dims(array.transpose(np.argsort(table.axes(values.variables))), others)
    return np.broadcast_to(array, table.shape).ravel()
