"""Data that are already a table: a Table, or an xarray DataArray."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.labels import Levels, label_of
from loglin.core.table import Table
from loglin.core.words import cell_name
from loglin.io.columns.cells import Coded, ColumnValues, Numbers, code_type
from loglin.io.columns.column import Reading
from loglin.io.columns.factor import declared_positions
from loglin.io.store import Rows


def as_table(data: Any) -> Table | None:
    """The data as a Table, if they are an array with named axes."""
    if isinstance(data, Table):
        return data
    xarray = sys.modules.get("xarray")
    if xarray is None or not isinstance(data, xarray.DataArray):
        return None
    return Table(data.values, {label_of(axis): data.get_index(axis) for axis in data.dims})


def with_levels(table: Table, declared: Levels) -> Table:
    """The table with the declared levels, in their order. New levels have zero counts."""
    array, levels = table.array, dict(table.levels)
    for variable, wanted in declared.items():
        axis = table.variables.index(variable)
        positions = declared_positions(variable, levels[variable], wanted, lambda _: "the table")
        source = np.moveaxis(array, axis, 0)
        target = np.zeros((len(wanted), *source.shape[1:]))
        np.add.at(target, list(positions.values()), source)
        array, levels[variable] = np.moveaxis(target, 0, axis), wanted
    return Table.wrap(array, levels, table.ordered.union(declared), table.notes)


def exposure_table(exposure: Any, table: Table) -> Table:
    """An exposure for each cell of the table, matched by label if it has labels."""
    if isinstance(exposure, str):
        raise LoglinError(
            f"A table has no column {exposure!r}. "
            "Give its exposure as an array or a Table of the same cells."
        )
    labelled = as_table(exposure)
    if labelled is None:
        try:
            array = np.array(exposure, dtype=np.float64)
        except (TypeError, ValueError):
            raise LoglinError("The exposure must be a rectangular array of numbers.") from None
        if array.shape != table.shape:
            raise LoglinError(
                f"The exposure has shape {array.shape}, but the table has shape {table.shape}. "
                "Give one exposure for each cell."
            )
    elif _cells_of(labelled) == _cells_of(table):
        array = with_levels(labelled, table.levels).margin(*table.variables).array
    else:
        raise LoglinError(
            "The exposure and the counts differ in their variables or levels. "
            "Give one exposure for each cell."
        )
    result = table.with_values(array)
    result.require_counts("exposure")
    return result


def _cells_of(table: Table) -> dict[str, set[str]]:
    return {variable: set(labels) for variable, labels in table.levels.items()}


def count_name(taken: Sequence[str]) -> str:
    """The name of the column of counts when cells become rows."""
    name = "count"
    while name in taken:
        name += "_"
    return name


def table_rows(table: Table, reading: Reading) -> Rows:
    """One row for each cell."""
    cells: dict[str, ColumnValues] = {}
    indices = np.indices(table.shape, sparse=True)
    for (variable, labels), index in zip(table.levels.items(), indices, strict=True):
        codes = np.broadcast_to(index.astype(code_type(len(labels))), table.shape).ravel()
        kind: Any = "ordered" if variable in table.ordered else "categorical"
        cells[variable] = Coded(codes, labels, kind)
    cells[count_name(table.variables)] = Numbers(table.array.ravel())

    def row_name(row: int) -> str:
        return f"the cell {cell_name(table.labels_at(row))}"

    return Rows.of(cells, table.array.size, reading, row_name).noting(*table.notes)
