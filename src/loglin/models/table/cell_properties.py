"""Tell the axes of a table from columns that only describe its cells.

A dummy for the diagonal is such a column. Taken as an axis, it would add cells that cannot occur,
and they would count as zeros.
"""

from dataclasses import replace

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.labels import n_cells
from loglin.core.records import Records
from loglin.core.words import listing
from loglin.formula.parser.tokens import quoted
from loglin.io.counts import Counts

_DENSE_CELLS, _MOST_VARIABLES = 2**22, 20
# Rows may leave out the diagonal, or a few empty cells.
_LEAST_SHARE, _FEWEST_ROWS = 0.75, 12
_FEWEST_IN_A_CELL = 3


def refuse_cell_properties(counts: Counts) -> None:
    """Refuse frequency rows that list the grid of some variables, which then fix the others."""
    records = counts.counts
    if counts.count_column is None or counts.has_named_axes or not isinstance(records, Records):
        return
    listed = replace(records, counts=None)
    if len(listed.levels) > _MOST_VARIABLES:
        return
    if n_cells(records.levels) > _DENSE_CELLS:
        listed = listed.distinct()
    elif (table := listed.margin(*listed.variables)).array.all():
        return
    else:
        listed = Records.of(table)
    # A few records can fall into such a pattern by chance.
    if counts.has_sample_size and records.total < _FEWEST_IN_A_CELL * listed.n_rows:
        return
    tallies = {name: np.unique(at, return_counts=True)[1] for name, at in listed.codes.items()}
    # The most uneven variables are the first to be left out, if the rest still tell the rows apart.
    axes = list(listed.levels)
    for name in sorted(axes, key=lambda name: tallies[name].max() / tallies[name].min())[::-1]:
        rest = {axis: listed.levels[axis] for axis in axes if axis != name}
        if len(replace(listed, levels=rest).cell_numbers()[1]) == listed.n_rows:
            axes = list(rest)
    size = n_cells(tallies, axes)
    if listed.n_rows < min(size, max(_LEAST_SHARE * size, _FEWEST_ROWS)):
        return
    # Of two variables that match level for level, neither describes the other.
    most = listed.n_rows + (len(axes) > 1)
    described = [name for name in tallies if name not in axes and 1 < len(tallies[name]) < most]
    if axes and described:
        it = "it" if len(described) == 1 else "them"
        terms = " + ".join(f"cell({quoted(name)})" for name in described[:6])
        raise LoglinError(
            f"The rows list the cells of {' × '.join(axes)} each with one value of "
            f"{listing(described, most=6)}. As an axis, such a column would add cells that cannot "
            f"occur, and count them as zeros. Leave {it} out, or write {terms} in a fit's model. "
            "If those cells can occur and are empty, name all the axes in variables=."
        )
