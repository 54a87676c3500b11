"""What the tests show, and which way round the measures run, in plain words."""

import math
from collections.abc import Collection, Mapping

from loglin.association.chi_squared import trend_direction
from loglin.association.crosstab import Crosstab
from loglin.association.sampling import Estimate
from loglin.core.words import listing, p_equals, significant
from loglin.covariance.base import Test

_TITLES = {
    "pearson": "Pearson's test",
    "fisher": "Fisher's test",
    "cmh": "CMH test",
    "linear_trend": "trend test",
    "breslow_day": "Breslow-Day test",
    "symmetry": "test of symmetry",
    "exact_symmetry": "exact test of symmetry",
}


def directions(crosstab: Crosstab, measures: Collection[str], has_errors: bool) -> str | None:
    a, b, sentences = crosstab.rows, crosstab.columns, []
    if crosstab.is_two_by_two:
        sentences.append(
            f"Odds and risks are of {b.name} = {b.labels[1]}, for {a.name} = {a.labels[1]} "
            f"against {a.labels[0]}."
        )
        sentences += ["A ratio's error is that of its logarithm."] * has_errors
    elif "gamma" in measures:
        sentences.append(
            f"Ordinal measures are positive if {b.name} runs from {b.labels[0]} to {b.labels[-1]} "
            f"as {a.name} runs from {a.labels[0]} to {a.labels[-1]}."
        )
    if "somers_d" in measures:
        sentences.append(f"Somers' d takes {b.name} as the outcome.")
    return " ".join(sentences) or None


def conclusion(
    crosstab: Crosstab,
    tests: Mapping[str, Test],
    measures: Mapping[str, Estimate],
    doubtful: Collection[str],
    level: float,
) -> str:
    """A few sentences. The test that leads is chosen by the table's margins, never by its p."""
    a, b, sentences = crosstab.rows, crosstab.columns, []

    def cited(name: str) -> str:
        doubt = ", but counts are small" * (name in doubtful)
        return f"({_TITLES[name]}, {p_equals(tests[name].p_value)}{doubt})"

    def rejects(name: str) -> bool:
        return name in tests and tests[name].p_value < 1 - level

    def interval(own: Estimate) -> str:
        low, high = (significant(limit, 2) for limit in (own.conf_low, own.conf_high))
        return "" if math.isnan(own.conf_low) else f" ({100 * level:g}% interval {low} to {high})"

    main = "fisher" if "pearson" in doubtful and "fisher" in tests else "pearson"
    main = "cmh" if crosstab.given else main
    within = f" within the strata of {listing(crosstab.given)}" * bool(crosstab.given)
    if main not in tests or math.isnan(tests[main].p_value):
        sentences.append(f"These data cannot test whether {a.name} and {b.name} are associated.")
    elif rejects(main):
        sentences.append(
            f"There is evidence that {a.name} and {b.name} are associated{within} {cited(main)}."
        )
    else:
        kind = "a consistent" if crosstab.given else "an"
        sentences.append(
            f"There is no clear evidence of {kind} association between {a.name} and {b.name}"
            f"{within} {cited(main)}, which does not show that there is none."
        )

    if rejects("breslow_day") and "breslow_day" not in doubtful:
        sentences.append(
            f"There is evidence that the odds ratio differs between strata {cited('breslow_day')}, "
            "so no single one describes them."
        )
    elif odds := measures.get("odds_ratio") or measures.get("mh_odds_ratio"):
        size = f"is {significant(odds.estimate, 2)}" if odds.estimate < math.inf else "is infinite"
        sentences.append(
            f"The {'pooled ' * bool(crosstab.given)}odds ratio of {b.name} = {b.labels[1]}, for "
            f"{a.name} = {a.labels[1]} against {a.labels[0]}, {size}{interval(odds)}."
        )
    elif rejects("linear_trend") and a.scores is not None and b.scores is not None:
        end = b.labels[int((trend_direction(crosstab) * b.scores).argmax())]
        sentences.append(
            f"Taken in order, {b.name} tends towards {end} as {a.name} goes towards "
            f"{a.labels[int(a.scores.argmax())]} {cited('linear_trend')}."
        )

    if (kappa := measures.get("kappa")) and math.isfinite(kappa.estimate):
        name = "exact_symmetry" if "exact_symmetry" in tests else "symmetry"
        text = (
            "If both rate the same thing, their agreement beyond chance is kappa = "
            f"{significant(kappa.estimate, 2)}{interval(kappa)}"
        )
        if rejects(name):
            text += f", and disagreements run more one way than the other {cited(name)}"
        sentences.append(text + ".")
    return " ".join(sentences)
