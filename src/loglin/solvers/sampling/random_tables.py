"""Random tables with given margins: the exact null distribution of a decomposable model."""

import math
from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import Axes, Floats, Integers
from loglin.core.margins import ordered_margin

# Drawing one cell costs about as much as shuffling this many records.
_RECORDS_PER_CELL = 6


def with_clique_margins(
    counts: Floats, cliques: Sequence[Axes], draws: int, random: np.random.Generator
) -> Integers:
    """Tables with the counts' margins on cliques that are in junction order, one in each row.

    Each clique is joined to the table so far: within each level of their separator, that is a
    two-way table with both margins fixed.
    """

    def whole_margin(of: Sequence[int]) -> Integers:
        return np.rint(ordered_margin(counts, of)).astype(np.int64)

    axes = list(cliques[0] if cliques else ())
    first = whole_margin(axes)
    tables: Integers = np.broadcast_to(first, (draws, *first.shape))

    def size(of: Sequence[int]) -> int:
        return math.prod(counts.shape[axis] for axis in of)

    for clique in cliques[1:]:
        shared, own = [a for a in axes if a in clique], [a for a in axes if a not in clique]
        new = [axis for axis in clique if axis not in axes]
        rows = tables.transpose([0, *(1 + axes.index(axis) for axis in shared + own)])
        rows = rows.reshape(draws, size(shared), size(own))
        columns = whole_margin(shared + new).reshape(-1, size(new))
        free_cells = size(shared) * (size(own) - 1) * (size(new) - 1)
        join = _by_shuffling if first.sum() < _RECORDS_PER_CELL * free_cells else _cell_by_cell
        axes = shared + own + new
        tables = join(rows, columns, random).reshape(draws, *(counts.shape[axis] for axis in axes))
    if uniform := [axis for axis in range(counts.ndim) if axis not in axes]:
        tables = random.multinomial(tables, np.full(size(uniform), 1 / size(uniform)))
        axes += uniform
        tables = tables.reshape(draws, *(counts.shape[axis] for axis in axes))
    return tables.transpose([0, *(1 + np.argsort(axes))]).reshape(draws, -1)


def _cell_by_cell(rows: Integers, columns: Integers, random: np.random.Generator) -> Integers:
    """Two-way tables with these margins. Each cell is hypergeometric, given those before it."""
    *lead, n_rows = rows.shape
    tables = np.empty((n_rows, columns.shape[1], *lead), np.int64)
    left = np.broadcast_to(columns.T[:, None], tables.shape[1:]).copy()
    for row in range(n_rows - 1):
        wanted, later = rows[..., row].copy(), left.sum(axis=0)
        for column, available in enumerate(left[:-1]):
            later -= available
            tables[row, column] = random.hypergeometric(available, later, wanted)
            wanted -= tables[row, column]
        tables[row, -1] = wanted
        left -= tables[row]
    tables[-1] = left
    return tables.transpose(2, 3, 0, 1)


def _by_shuffling(rows: Integers, columns: Integers, random: np.random.Generator) -> Integers:
    """Two-way tables with these margins, by dealing the column labels within each stratum."""
    n_columns = columns.shape[1]
    labels = np.repeat(np.tile(np.arange(n_columns), len(columns)), columns.ravel())
    labels = np.tile(labels, (len(rows), 1))
    for stratum in np.split(labels, np.cumsum(columns.sum(axis=1))[:-1], axis=1):
        random.permuted(stratum, axis=1, out=stratum)
    cells = np.repeat(np.arange(0, rows.size * n_columns, n_columns), rows.ravel())
    cells += labels.ravel()
    return np.bincount(cells, minlength=rows.size * n_columns)
