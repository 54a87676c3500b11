"""Which search suits the data."""

from dataclasses import replace

from loglin.core.errors import LoglinError
from loglin.core.records import Records
from loglin.design.coding import TREATMENT, Coding, References
from loglin.formula.model import Model
from loglin.inference.findings import Findings
from loglin.io.counts import Counts
from loglin.models.fitted import Fitted
from loglin.models.origin import Origin
from loglin.models.table.cells import StructuralZeros, cells_of
from loglin.models.table_models import fit_models, fit_table, is_wide
from loglin.selection.plan import CAUTION, FEW_VARIABLES, Plan
from loglin.selection.stepwise import search_table
from loglin.selection.wide import search_wide

# Past either, the neighbours of a model are too many, or too slow, to refit on the full table.
_MOST_VARIABLES = 15
_MOST_CELLS = 2**21


def search_counts(
    counts: Counts,
    plan: Plan,
    start: Model | None,
    keep: Model | None,
    structural_zeros: StructuralZeros | None,
    exposure: object,
    fixed: tuple[str, ...] | None,
    references: References | None,
) -> tuple[Fitted, Findings]:
    """The best fit and the way to it: on the full table or, if that is too large, on margins."""
    n_variables = len(counts.counts.levels)
    if Origin.of(counts).survey:
        plan = replace(plan, criterion=plan.criterion or "test", is_survey=True)
    elif plan.criterion is None:
        plan = replace(plan, criterion="bic" if n_variables <= FEW_VARIABLES else "ebic")
    closing = [*plan.notes(n_variables), CAUTION]
    is_large = n_variables > _MOST_VARIABLES or is_wide(counts, _MOST_CELLS)
    if is_large and plan.is_survey:
        raise LoglinError(
            f"A survey's search takes up to {_MOST_VARIABLES} variables and {_MOST_CELLS:,} cells. "
            "Name fewer in variables=."
        )
    if not is_large or structural_zeros is not None or exposure is not None:
        cells = cells_of(counts, structural_zeros, exposure, fixed)
        coding = Coding.of("treatment", references, cells.observed.levels)
        best, findings = search_table(cells, plan, start, keep)
        if coding != TREATMENT:
            best = fit_table(best.model, cells, coding)
        return best, replace(findings, notes=[*findings.notes, *closing])
    Origin.of(counts).require_sample_size()
    model, findings = search_wide(Records.of(counts.counts), plan, start, keep, fixed)
    [fit] = fit_models([model], counts, None, None, fixed, "treatment", None, references)
    return fit, replace(findings, notes=[*counts.notes, *findings.notes, *closing])
