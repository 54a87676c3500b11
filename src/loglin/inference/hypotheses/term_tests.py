"""The test of each term that a model could do without."""

from collections.abc import Iterator

import numpy as np

from loglin.design.submodels import recoded
from loglin.formula.atoms import columns_in, term_name
from loglin.formula.model import Model
from loglin.inference.findings import Findings, Part
from loglin.inference.hypotheses.edges import dropping, without
from loglin.inference.hypotheses.nesting import Test, nested_test
from loglin.inference.hypotheses.robust_tests import functions_test, unanswered_notes
from loglin.models.fitted import Fitted
from loglin.models.regression.fit import RegressionFit
from loglin.models.table.complete import TableFit
from loglin.models.table_models import fit_table
from loglin.models.wide.fit import WideFit


def term_tests(estimate: Fitted) -> Findings:
    estimate.origin.require_sample_size()
    if isinstance(estimate, RegressionFit):
        found = list(_of_regression(estimate))
    elif isinstance(estimate, WideFit):
        test = dropping(estimate)
        terms = [g for g in estimate.model.generators if set(g) != set(estimate.fixed or ())]
        found = [(":".join(term), test(term), None) for term in terms]
    else:
        assert isinstance(estimate, TableFit)
        found = [(name, nested_test(less, estimate), less) for name, less in _submodels(estimate)]
    rows = [
        {
            "term": name,
            **test.row(),
            **({"aic": less.aic, "bic": less.bic} if less and less.has_criteria else {}),
        }
        for name, test, less in found
    ]
    if not rows:
        return Findings({"terms": Part("Term tests", rows)}, ["The model has no term to drop."])
    lead = "Each row drops one term" + (
        "; AIC and BIC are those without it." if "aic" in rows[0] else "."
    )
    part = Part(f"Term tests ({found[0][1].method})", rows, lead=lead)
    return Findings({"terms": part}, unanswered_notes(test for _, test, _ in found))


def _submodels(estimate: TableFit) -> Iterator[tuple[str, TableFit]]:
    model, fixed = estimate.model, set(estimate.cells.fixed or ())
    smaller = [
        (":".join(generator), without(model, generator))
        for generator in model.generators
        if set(generator) != fixed
        and not any({*generator} <= {*columns_in(t)} for t in model.special)
    ]
    for term in model.special:
        if not any(set(term) < set(other) for other in model.special):
            rest = [other for other in model.special if other != term]
            smaller.append(
                (term_name(term), Model.assemble(model.variables, model.generators, rest))
            )
    for name, less in smaller:
        yield name, fit_table(less, estimate.cells, scores=estimate.given_scores)


def _of_regression(estimate: RegressionFit) -> Iterator[tuple[str, Test, Fitted | None]]:
    from scipy.linalg import null_space

    layout, columns = estimate.layout, estimate.columns
    terms = [frozenset(name for name, _ in block.labels.parts) for block in layout.blocks]
    for at, (block, term) in enumerate(zip(layout.blocks, terms, strict=True)):
        if not term or any(term < other for other in terms):
            continue
        order = columns.unscale.shape[0]
        own = np.arange(order).reshape(-1, layout.n_columns)[
            :, layout.starts[at] : layout.starts[at + 1]
        ]
        functions = columns.unscale[own.ravel()] @ np.eye(order)
        functions /= np.abs(functions).max(axis=1, keepdims=True, initial=0)
        if estimate.is_robust:
            yield block.labels.name, functions_test(estimate, functions), None
            continue
        less = estimate.within(recoded(estimate.space, null_space(functions)))
        yield block.labels.name, nested_test(less, estimate), less
