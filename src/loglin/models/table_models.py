"""Fit any model to a table of counts."""

import math
from collections.abc import Mapping, Sequence

from loglin.core.errors import LoglinError
from loglin.core.labels import n_cells
from loglin.core.records import Records
from loglin.core.system.memory import MAX_TABLE_VARIABLES, has_room
from loglin.design.coding import TREATMENT, Coding, References, Scheme
from loglin.formula.model import Model
from loglin.io.counts import Counts
from loglin.models.fitted import Fitted
from loglin.models.origin import Origin
from loglin.models.table.cell_properties import refuse_cell_properties
from loglin.models.table.cells import WORKING_COPIES, Cells, StructuralZeros, cells_of
from loglin.models.table.complete import TableFit
from loglin.models.table.descriptors import with_descriptors, with_scopes
from loglin.models.table.hierarchical import fit_hierarchical
from loglin.terms import term_of
from loglin.terms.score import Scores

# Records of more cells than this are not tabulated in full.
DENSE_CELLS = 2**24


def fit_table(
    model: Model,
    cells: Cells,
    coding: Coding = TREATMENT,
    scores: Scores | None = None,
    exists: bool = False,
) -> TableFit:
    """`exists` vouches for the estimate, which saves looking for the facial set."""
    require_fixed_margin(model, cells.fixed)
    if cells.origin.survey:
        from loglin.models.table.survey_fit import fit_survey

        return fit_survey(cells, lambda plain: fit_table(model, plain, coding, scores))
    if not model.special:
        return fit_hierarchical(model, cells, coding, exists)
    from loglin.models.table.bradley_terry import fit_bradley_terry, is_tournament
    from loglin.models.table.structured import fit_structured

    if is_tournament(model, cells):
        return fit_bradley_terry(model, cells, coding)
    return fit_structured(model, cells, coding, scores or {})


def require_fixed_margin(model: Model, fixed: tuple[str, ...] | None) -> None:
    if fixed and not model.includes(fixed):
        term = ":".join(fixed)
        raise LoglinError(
            f"The design fixed the totals of {term}, so the model must reproduce them. "
            f"Add the term {term}."
        )


def require_scored(models: Sequence[Model], scores: Scores | None) -> None:
    """Refuse scores that no term would use."""
    if not isinstance(scores, Mapping | None):
        raise LoglinError('scores must be a dict, such as {"dose": [0, 1, 5]}.')
    atoms = [atom for model in models for term in model.special for atom in term]
    if scores and not any(term_of(atom).takes_scores for atom in atoms):
        raise LoglinError("scores is given, but no term uses it. Add one, as in score(a):score(b).")


def is_wide(counts: Counts, limit: float) -> bool:
    """Whether the table has more cells than the limit, or than memory can work on."""
    levels = counts.counts.levels
    size = n_cells(levels)
    return size > limit or len(levels) > MAX_TABLE_VARIABLES or not has_room(WORKING_COPIES * size)


def _is_worth_splitting(counts: Counts, models: Sequence[Model]) -> bool:
    """Not while the table is small, or fits in memory and is needed whole by a complete graph."""
    n_pairs = math.comb(len(counts.counts.levels), 2)
    if not is_wide(counts, DENSE_CELLS):
        return False
    return is_wide(counts, math.inf) or all(len(model.edges) < n_pairs for model in models)


def fit_models(
    models: Sequence[Model],
    counts: Counts,
    structural_zeros: StructuralZeros | None,
    exposure: object,
    fixed: tuple[str, ...] | None,
    scheme: Scheme,
    scores: Scores | None,
    references: References | None = None,
) -> Sequence[Fitted]:
    """Fit models to the same counts, building their full table only if it is small or needed."""
    require_scored(models, scores)
    atoms = [atom for model in models for term in model.special for atom in term]
    is_plain = structural_zeros is None and exposure is None and not atoms
    if isinstance(counts.counts, Records) and is_plain and _is_worth_splitting(counts, models):
        from loglin.models.wide.fit import fit_wide

        refuse_cell_properties(counts)
        for model in models:
            require_fixed_margin(model, fixed)
        records, origin = counts.counts.copied(), Origin.of(counts)
        coding = Coding.of(scheme, references, records.levels)
        return [fit_wide(model, records, origin, coding, fixed) for model in models]
    cells = cells_of(counts, structural_zeros, exposure, fixed)
    if atoms:
        from loglin.models.table.structured import with_needed_levels

        cells = with_needed_levels(cells, models)
    if counts.descriptors:
        cells = with_descriptors(cells, counts.descriptors)
        models = [with_scopes(model, cells) for model in models]
    factors = {name: own.labels for name, own in cells.descriptors.items() if own.labels}
    coding = Coding.of(scheme, references, {**cells.observed.levels, **factors})
    return [fit_table(model, cells, coding, scores) for model in models]
