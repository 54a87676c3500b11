"""Fit any model to a complete table."""

from loglin.core.errors import LoglinError
from loglin.design.coding import Coding
from loglin.estimation.cells import Cells
from loglin.estimation.hierarchical import fit_hierarchical
from loglin.estimation.special_terms import Scores, scores_for
from loglin.estimation.table_estimate import TableEstimate
from loglin.formula.model import Model


def fit_table(
    model: Model, cells: Cells, coding: Coding = "treatment", scores: Scores | None = None
) -> TableEstimate:
    if cells.fixed and not model.includes(cells.fixed):
        term = ":".join(cells.fixed)
        raise LoglinError(
            f"The design fixed the totals of {term}, so the model must reproduce them. "
            f"Add the term {term}."
        )
    if not model.special:
        return fit_hierarchical(model, cells, coding)
    from loglin.estimation.structured import fit_structured

    return fit_structured(model, cells, coding, scores_for(model, cells.observed, scores))
