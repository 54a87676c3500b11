"""`cell(x)`: a column that describes the cells of a table, as a factor or a slope."""

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.descriptor import on_cells
from loglin.core.factor import Factor
from loglin.core.table import Table
from loglin.terms.base import CellData, State, Term


class Cell(Term):
    """Its atom has the column's name. Its `columns` are the variables that the values vary with."""

    parameters = ("x",)
    is_for_tables = True

    def learn(self, data: CellData) -> State:
        descriptor, name = data.descriptor(self.atom.name), self.atom.name
        varying, remarks = descriptor.varying(), []
        if not varying.variables:
            remarks.append(f"{name} is the same in every cell, so it has no coefficient.")
        elif len(varying.variables) == 1 and data.has_margins(self.atom):
            remarks.append(
                f"{name} depends on {varying.variables[0]} alone, which the model already has, so "
                "it has no coefficient of its own."
            )
        return {
            "variables": {variable: list(own) for variable, own in varying.levels.items()},
            # A cell without a value cannot occur, so any will do.
            "values": np.nan_to_num(varying.array).tolist(),
            "levels": None if descriptor.labels is None else list(descriptor.labels),
            "remarks": remarks,
        }

    def columns(self, state: State, data: CellData) -> Factor | Floats:
        varying = Table.wrap(np.array(state["values"]), state["variables"])
        values = np.nan_to_num(on_cells(varying, data.table))
        labels = state["levels"]
        return values if labels is None else Factor(values.astype(np.intp), labels)

    def notes(self, state: State) -> list[str]:
        return list(state["remarks"])
