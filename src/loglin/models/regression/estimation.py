"""Fit a regression of any family."""

from dataclasses import replace

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.design.coding import Coding
from loglin.design.layout import lay_out
from loglin.models.regression.count_regression import fit_counts
from loglin.models.regression.fit import RegressionFit
from loglin.models.regression.logit_regression import fit_logit
from loglin.models.regression.offsets import refuse_unlogged
from loglin.models.regression.reading import LOGIT_FAMILIES, RegressionData


def fit_regression(
    data: RegressionData, family: str, coding: Coding, robust: bool | None = None
) -> RegressionFit:
    sample = data.sample
    if sample.clusters is not None and sample.clusters.size < 2:
        raise LoglinError(f"{sample.clusters.name} has one value. Clustering needs at least two.")
    if robust is None:
        # Quasi-Poisson errors are free of the unit as they are.
        robust = sample.is_amount and family != "quasipoisson"
    robust = robust or sample.clusters is not None
    terms = [[atom.name for atom in term] for term in sample.terms.terms]
    # Absorbed factors hold an intercept, whatever the formula says.
    layout = lay_out(terms, sample.levels, sample.terms.intercept or bool(sample.absorbed), coding)
    if family in LOGIT_FAMILIES:
        return fit_logit(data, layout, family, coding, robust)

    def misfit(offset: Floats) -> tuple[float, float]:
        fit = fit_counts(replace(data, offset=offset), layout, "poisson", coding, False)
        return fit.deviance, fit.df

    for name, values in data.unlogged.items():
        refuse_unlogged(name, values, data.counts, data.offset - values, misfit)
    return fit_counts(data, layout, family, coding, robust)
