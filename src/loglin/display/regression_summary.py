"""The summary of a regression."""

import math

from loglin.core.words import amount, counted, decimal, listing, significant
from loglin.display.coefficients import Detail, coefficient_blocks
from loglin.display.render.blocks import Block, Fields, Heading, Paragraph
from loglin.display.sections import fit_blocks, note_blocks, shortened
from loglin.models.regression.fit import RegressionFit
from loglin.models.regression.logit_regression import LogitEstimate

TITLES = {
    "poisson": "Poisson regression",
    "quasipoisson": "Quasi-Poisson regression",
    "negbin": "Negative binomial regression",
    "binomial": "Logit model",
    "multinomial": "Multinomial logit model",
}


def regression_summary(estimate: RegressionFit, detail: Detail) -> list[Block]:
    is_logit = isinstance(estimate, LogitEstimate)
    blocks: list[Block] = [Heading(TITLES[estimate.family]), Fields(regression_fields(estimate))]
    blocks += fit_blocks(estimate)
    if spread := _spread(estimate):
        blocks.append(Paragraph(spread))
    if len(estimate.effects.estimate):
        ratio = "odds ratio" if is_logit else "rate ratio"
        blocks += coefficient_blocks(estimate, estimate.sample.levels, detail, ratio)
    return blocks + note_blocks(estimate.notes)


def regression_fields(estimate: RegressionFit) -> list[tuple[str, str]]:
    sample = estimate.sample
    size = counted(sample.n_rows, "row")
    if sample.frequency is not None:
        repeated = amount(estimate.n_repeated_rows)
        size += f", which stand for {repeated} (weights {sample.weights_column})"
    fields = [("Data", f"{sample.name}: {size}" if sample.name else size)]
    fields.append(("Model", shortened(sample.formula)))
    if isinstance(estimate, LogitEstimate):
        baseline, *others = estimate.outcomes
        odds = f"{sample.response}={listing(others, 'or', most=6)} against {baseline}"
        trials = f"{sample.response} out of {sample.size_column}"
        fields.append(("", f"log odds of {trials if sample.size_column else odds}"))
    elif sample.size_column:
        fields.append(("", f"{sample.response} per unit of {sample.size_column}"))
    if sample.absorbed:
        sizes = (f"{group.name} ({counted(group.size, 'level')})" for group in sample.absorbed)
        fields.append(("", f"absorbing {listing(sizes)}"))
    if sample.clusters is not None:
        groups = counted(sample.clusters.size, "cluster")
        fields.append(
            ("Errors", f"clustered by {sample.clusters.name} ({groups}; t on {estimate.t_df:,} df)")
        )
    elif estimate.is_robust:
        fields.append(("Errors", "robust (HC0)"))
    return fields


def _spread(estimate: RegressionFit) -> str | None:
    if estimate.theta is not None and math.isfinite(estimate.theta):
        error = significant(estimate.theta_std_error or math.nan)
        return f"theta {significant(estimate.theta)} (std. error {error}); variance μ + μ²/theta"
    is_quasi = estimate.family == "quasipoisson"
    if not ((estimate.has_dispersion or is_quasi) and estimate.df > 0):
        return None
    use = ", which scales the variances" if is_quasi and not estimate.is_robust else ""
    return f"Dispersion X²/df {decimal(estimate.pearson / estimate.df)}{use}"
