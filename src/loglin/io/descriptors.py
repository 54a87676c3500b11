"""Read the columns that `cell()` names: one value for each cell of the table."""

from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.descriptor import Descriptor
from loglin.core.errors import LoglinError
from loglin.core.factor import on_rows
from loglin.core.labels import n_cells
from loglin.core.records import Records
from loglin.core.system.memory import require_room_for_table
from loglin.core.table import Table
from loglin.core.words import cell_name
from loglin.io.columns.column import Column
from loglin.io.store import Rows


def read_descriptors(rows: Rows, names: Sequence[str], coded: Records) -> dict[str, Descriptor]:
    """`coded` has each row's cell. A row with a missing value takes that of its cell."""
    return {name: _descriptor(rows[name], coded) for name in names}


def _descriptor(column: Column, coded: Records) -> Descriptor:
    require_room_for_table(coded.levels, 4)
    values, labels = _values(column)
    stated = np.flatnonzero(~np.isnan(values))
    cells, values = coded.flat_positions(coded.variables)[stated], values[stated]
    array = np.full(n_cells(coded.levels), np.nan)
    array[cells] = values
    table = Table.wrap(array.reshape([*map(len, coded.levels.values())]), coded.levels)
    if (differs := array[cells] != values).any():
        at = int(differs.argmax())
        other = int(((cells == cells[at]) & (values != values[at])).argmax())
        first, second = (column.label_at(int(stated[row])) for row in (at, other))
        raise LoglinError(
            f"{column.name} is both {first!r} and {second!r} in the cell "
            f"{cell_name(table.labels_at(int(cells[at])))}, but cell() needs one value for each "
            "cell. Add what tells those rows apart to the model or to variables=, or use glm."
        )
    return Descriptor(table, labels)


def _values(column: Column) -> tuple[Floats, tuple[str, ...] | None]:
    """Each row's number or code, with NaN where it is missing, and a factor's labels."""
    if column.missing().all():
        raise LoglinError(f"{column.name} has no value in any row. Leave out its cell() term.")
    if column.is_slope:
        numbers = column.days() if column.is_time else column.numbers()
        if np.isinf(numbers).any():
            row = column.row_name(int(np.isinf(numbers).argmax()))
            raise LoglinError(f"{column.name} is infinite in {row}. Give it a finite value.")
        return numbers, None
    factor = column.factor()
    occurring, _ = on_rows(factor, factor.codes >= 0)
    codes = np.full(len(factor.codes), np.nan)
    codes[factor.codes >= 0] = occurring.codes
    return codes, occurring.levels
