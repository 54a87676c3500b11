"""What a regression is compared with: another fit to the same rows, and its null model."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from loglin.design.rows import intercept_design
from loglin.families.objective import LogLikelihood
from loglin.models.fitted import different_data
from loglin.solvers.newton import Likelihood
from loglin.solvers.starts import start

if TYPE_CHECKING:
    from loglin.models.regression.fit import RegressionFit


def require_same_rows(fit: "RegressionFit", other: "RegressionFit") -> None:
    if not np.array_equal(fit.sample.kept, other.sample.kept):
        remedy = "Leave out the rows with missing values before fitting either."
        if fit.origin.survey:
            remedy = "Give both the same where=, so that they leave out the same records."
        raise different_data(
            f"One uses {fit.sample.n_rows:,} rows and the other {other.sample.n_rows:,}, or "
            f"other rows. {remedy}"
        )
    if fit.origin.survey != other.origin.survey:
        raise different_data("Their survey designs differ.")
    one, another = (own.solution.repeated(own.counts) for own in (fit, other))
    if not (np.array_equal(fit.counts, other.counts) and np.array_equal(one, another)):
        raise different_data("Their responses or weights differ.")


def null_deviance_of(fit: "RegressionFit") -> float:
    # As in R, the null model has an intercept if this one does.
    objective = LogLikelihood(fit.family, fit.counts, fit.frequency)
    if fit.sample.has_intercept:
        ones = intercept_design(fit.sample.n_rows)
        null = Likelihood(fit.family.design(ones, fit.counts), objective, fit.offset)
        mean = null.maximum(start(ones, objective, fit.offset.reshape(fit.counts.shape))).mean
    else:
        mean = objective.at(fit.offset).mean
    return replace(fit.solution, mean=mean.reshape(fit.counts.shape)).deviance
