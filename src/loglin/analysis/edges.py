"""The evidence for each edge of a model's graph."""

from loglin.analysis.findings import Findings, Part, Row
from loglin.analysis.nesting import nested_test
from loglin.core.errors import LoglinError
from loglin.core.progress import progress
from loglin.estimation.estimate import Estimate
from loglin.estimation.table_estimate import TableEstimate
from loglin.estimation.tables import fit_table
from loglin.formula.atoms import columns_in
from loglin.formula.model import Model


def without_edge(model: Model, a: str, b: str) -> Model:
    terms = [
        [name for name in generator if name != end]
        for generator in model.generators
        for end in ((a, b) if a in generator and b in generator else (None,))
    ]
    special = [term for term in model.special if not {a, b} <= set(columns_in(term))]
    return Model.assemble(model.variables, terms, special)


def edge_tests(estimate: Estimate) -> Findings:
    """The part `edges` has `a`, `b`, `statistic`, `df` and `p_value`, strongest first."""
    if not isinstance(estimate, TableEstimate):
        raise LoglinError("A regression has no independence graph. Use term_tests().")
    estimate.cells.origin.require_sample_size()
    rows: list[Row] = []
    edges = [
        edge for edge in estimate.model.edges if not set(edge) <= set(estimate.cells.fixed or ())
    ]
    with progress("Testing edges", len(edges)) as advance:
        for a, b in edges:
            less = fit_table(
                without_edge(estimate.model, a, b), estimate.cells, scores=estimate.given_scores
            )
            rows.append({"a": a, "b": b, **nested_test(less, estimate).row()})
            advance(len(rows))
    rows.sort(key=lambda row: (row["p_value"] if row["df"] else 1, -row["statistic"]))
    lead = "Each row drops every term that holds both variables."
    return Findings({"edges": Part("Edge tests (likelihood ratio)", rows, lead=lead)})
