"""The evidence for each edge of a model's graph."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.system.progress import progress
from loglin.core.words import listing
from loglin.design.coding import term_slices
from loglin.formula.atoms import columns_in
from loglin.formula.model import Model
from loglin.inference.findings import Findings, Part, Row
from loglin.inference.hypotheses.nesting import Test, nested_test, wald_test
from loglin.models.fitted import Fitted
from loglin.models.table.complete import TableFit
from loglin.models.table_models import fit_table
from loglin.models.wide.fit import WideFit


def without(model: Model, term: Sequence[str]) -> Model:
    """The model less a term and all that contain it."""
    terms = [
        [name for name in generator if name != dropped]
        for generator in model.generators
        for dropped in (term if set(term) <= set(generator) else (None,))
    ]
    special = [other for other in model.special if not set(term) <= set(columns_in(other))]
    return Model.assemble(model.variables, filter(None, terms), special)


def dropping(estimate: TableFit | WideFit) -> Callable[[Sequence[str]], Test]:
    """The function that tests a term, with all that contain it.

    In a wide model only the pieces that hold the term are refitted. Where they are too large for
    that to be quick, the test is Wald's, if that is defined.
    """
    if isinstance(estimate, TableFit):
        return partial(_refitting, _with_main_effects(estimate))

    @cache
    def coefficients() -> tuple[Floats, Mapping[tuple[str, ...], slice]]:
        return estimate.covariance(), term_slices(estimate.effects.terms)

    collapsed = cache(estimate.collapsed)

    def test(term: Sequence[str]) -> Test:
        if (fit := estimate.local_fit(term)) is not None:
            return _refitting(fit, term)
        covariance, spans = coefficients()
        own = [np.arange(s.start, s.stop) for other, s in spans.items() if set(term) <= set(other)]
        rows = np.concatenate(own)
        if np.isfinite(estimate.effects.estimate[rows]).all():
            return wald_test(estimate, rows, covariance)
        region = estimate.region(term)
        return nested_test(estimate.collapsed(without(region, term)), collapsed(region))

    return test


def _refitting(fit: TableFit, term: Sequence[str]) -> Test:
    return nested_test(fit_table(without(fit.model, term), fit.cells, scores=fit.given_scores), fit)


def _with_main_effects(fit: TableFit) -> TableFit:
    """A term such as symm stands in for main effects too, and those are no evidence for an edge."""
    model = fit.model
    terms = [*model.generators, *([name] for name in model.variables)]
    whole = Model.assemble(model.variables, terms, model.special)
    return fit if whole == model else fit_table(whole, fit.cells, scores=fit.given_scores)


def edge_tests(estimate: Fitted) -> Findings:
    """The part `edges` has `a`, `b`, `statistic`, `df` and `p_value`, strongest first."""
    if not isinstance(estimate, TableFit | WideFit):
        raise LoglinError("A regression has no independence graph. Use term_tests().")
    estimate.origin.require_sample_size()
    edges = [edge for edge in estimate.model.edges if not set(edge) <= set(estimate.fixed or ())]
    test, tests = dropping(estimate), []
    with progress("Testing edges", len(edges)) as advance:
        for edge in edges:
            tests.append(test(edge))
            advance(len(tests))
    rows: list[Row] = [
        {"a": a, "b": b, **found.row()} for (a, b), found in zip(edges, tests, strict=True)
    ]
    rows.sort(key=lambda row: (row["p_value"] if row["p_value"] >= 0 else 1, -row["statistic"]))
    title = f"Edge tests ({listing(dict.fromkeys(found.method for found in tests))})"
    lead = "Each row drops every term that holds both variables."
    return Findings(
        {"edges": Part(title, rows, lead=lead)}, [] if rows else ["The model has no edge to test."]
    )
