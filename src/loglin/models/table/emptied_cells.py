"""Name the cells that are fitted as zero, by whole margins where that is shorter."""

import numpy as np

from loglin.core.arrays import Mask
from loglin.core.table import Table
from loglin.core.words import cell_name, counted
from loglin.design.table.margin_plan import MarginPlan
from loglin.formula.model import Model

_MOST_NAMED = 8


def describe_emptied(emptied: Mask, possible: Mask, observed: Table, model: Model) -> str:
    """For example `5 cells (all with Class=Crew, Age=Child; Class=1st, Age=Child, Sex=F)`."""
    left = emptied.copy()
    names: list[str] = []
    margins = [*((name,) for name in model.variables), *model.generators]
    sums = MarginPlan(observed.shape, list(map(observed.axes, margins))).margins(observed.array)
    for variables, total in zip(margins, sums, strict=True):
        if len(variables) == len(observed.variables) or total.all():
            continue
        margin = observed.margin(*variables)
        for at in np.flatnonzero(margin.array == 0).tolist():
            if len(names) == _MOST_NAMED:
                break
            labels = margin.labels_at(at)
            index = observed.index(labels)
            if left[index].any() and (emptied[index] | ~possible[index]).all():
                left[index] = False
                names.append(f"all with {cell_name(labels)}")
    for at in np.flatnonzero(left)[: _MOST_NAMED - len(names)].tolist():
        left.flat[at] = False
        names.append(cell_name(observed.labels_at(at)))
    if left.any():
        names.append(f"and {int(left.sum()):,} more")
    return f"{counted(int(emptied.sum()), 'cell')} ({'; '.join(names)})"
