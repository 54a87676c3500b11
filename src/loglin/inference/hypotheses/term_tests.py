"""The evidence for each term of a model, and for each edge of its graph."""

import math
from collections.abc import Iterable

from loglin.core.words import listing
from loglin.covariance.base import Test
from loglin.inference.findings import Findings, Part, Row
from loglin.models.fitted import Fitted
from loglin.models.margins import Margins


def term_tests(fit: Fitted) -> Findings:
    fit.origin.require_sample_size()
    if not (found := list(fit.term_tests())):
        return Findings({"terms": Part("Term tests", [])}, ["The model has no term to drop."])
    rows = [
        {"term": name, **test.row()}
        | ({"aic": less.aic, "bic": less.bic} if less and less.has_criteria else {})
        for name, test, less in found
    ]
    lead = "Each row drops one term" + "; AIC and BIC are those without it" * ("aic" in rows[0])
    methods = "; ".join(dict.fromkeys(term.test.method for term in found))
    part = Part(f"Term tests ({methods})", rows, lead=f"{lead}.")
    return Findings({"terms": part}, unanswered_notes(term.test for term in found))


def edge_tests(fit: Fitted) -> Findings:
    """The part `edges` has `a`, `b`, `statistic`, `df` and `p_value`, strongest first."""
    tests = fit.require(Margins, "An independence graph").edge_tests
    rows: list[Row] = [{"a": a, "b": b, **test.row()} for (a, b), test in tests.items()]
    rows.sort(key=lambda row: (row["p_value"] if row["p_value"] >= 0 else 1, -row["statistic"]))
    title = f"Edge tests ({listing(dict.fromkeys(test.method for test in tests.values()))})"
    part = Part(title, rows, lead="Each row drops every term that holds both variables.")
    return Findings(
        {"edges": part},
        unanswered_notes(tests.values()) if rows else ["The model has no edge to test."],
    )


def unanswered_notes(tests: Iterable[Test]) -> list[str]:
    """Why a test has no p-value, if one has none."""
    note = (
        "A test has no answer where the clusters are too few for it, one cluster or the design "
        "decides what is tested, or that has no finite estimate."
    )
    return [note] * any(test.df and math.isnan(test.p_value) for test in tests)
