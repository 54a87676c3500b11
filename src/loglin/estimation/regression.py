"""Fit a regression of any family."""

from loglin.core.errors import LoglinError
from loglin.design.coding import Coding
from loglin.design.terms import lay_out
from loglin.estimation.count_regression import fit_counts
from loglin.estimation.logit_regression import fit_logit
from loglin.estimation.regression_reading import LOGIT_FAMILIES, RegressionData
from loglin.estimation.row_estimate import RowEstimate


def fit_regression(
    data: RegressionData, family: str, coding: Coding, robust: bool = False
) -> RowEstimate:
    sample = data.sample
    if sample.clusters is not None and sample.clusters.size < 2:
        raise LoglinError(f"{sample.clusters.name} has one value. Clustering needs at least two.")
    terms = [[atom.name for atom in term] for term in sample.terms.terms]
    # Absorbed factors hold an intercept, whatever the formula says.
    layout = lay_out(terms, sample.levels, sample.terms.intercept or bool(sample.absorbed), coding)
    fit = fit_logit if family in LOGIT_FAMILIES else fit_counts
    return fit(data, layout, family, coding, robust or sample.clusters is not None)
