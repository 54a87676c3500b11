"""Tell the axes of a table from columns that only describe its cells.

A dummy for the diagonal is such a column. Taken as an axis, it would add cells that cannot occur,
and they would count as zeros.
"""

import math
from dataclasses import replace

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.records import Records, joint_codes
from loglin.core.words import listing
from loglin.io.counts import Counts

_DENSE_CELLS = 2**22


def refuse_cell_properties(counts: Counts) -> None:
    """Refuse frequency rows that list the whole grid of some variables, which fix the others."""
    records = counts.counts
    if counts.count_column is None or counts.has_named_axes or not isinstance(records, Records):
        return
    listed = replace(records, counts=None)
    if math.prod(map(len, records.levels.values())) > _DENSE_CELLS:
        listed = listed.distinct()
    elif (table := listed.margin(*listed.variables)).array.all():
        return
    else:
        listed = Records.of(table)
    sizes = {name: int(np.count_nonzero(np.bincount(at))) for name, at in listed.codes.items()}
    axes = _complete_grid(listed, sizes)
    # Of two variables that match level for level, neither describes the other.
    most = listed.n_rows + (len(axes) > 1)
    described = [name for name, size in sizes.items() if name not in axes and 1 < size < most]
    if axes and described:
        it = "it" if len(described) == 1 else "them"
        raise LoglinError(
            f"The rows list each cell of {' × '.join(axes)} with just one value of "
            f"{listing(described, most=6)}. As an axis, such a column would add cells that cannot "
            f"occur, and count them as zeros. Leave {it} out, or use {it} as a predictor in glm. "
            "If those cells can occur and are empty, name all the axes in variables=."
        )


def _complete_grid(listed: Records, sizes: dict[str, int]) -> list[str]:
    """Variables whose combinations are the listed cells, once each; none if there are no such."""
    n_cells = listed.n_rows
    axes: list[str] = []
    for name in sorted(sizes, key=lambda name: (sizes[name] == n_cells, -sizes[name])):
        trial = [*axes, name]
        n_combinations = math.prod(sizes[axis] for axis in trial)
        if sizes[name] == 1 or n_cells % n_combinations:
            continue
        shape = [len(listed.levels[axis]) for axis in trial]
        cells = joint_codes([listed.codes[axis] for axis in trial], shape, n_cells)
        if np.unique(cells, return_counts=True)[1].max() * n_combinations == n_cells:
            axes = trial
            if n_combinations == n_cells:
                return [name for name in sizes if name in axes]
    return [name for name in sizes if sizes[name] == n_cells > 1][:1]
