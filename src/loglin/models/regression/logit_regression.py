"""Binomial and baseline-category multinomial logit models."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.core.errors import LoglinError
from loglin.core.system.parallel import own_threads
from loglin.design.coding import Coding
from loglin.design.layout import ColumnLayout
from loglin.design.logit import LogitDesign
from loglin.design.rows import intercept_design
from loglin.families import statistics as fit_statistics
from loglin.families.objective import Multinomial
from loglin.models.columns import Columns, standardised_design
from loglin.models.regression.fit import RegressionFit
from loglin.models.regression.reading import RegressionData
from loglin.solvers.newton import Likelihood
from loglin.solvers.starts import logit_start


def fit_logit(
    data: RegressionData, layout: ColumnLayout, family: str, coding: Coding, is_robust: bool
) -> "LogitEstimate":
    sample, (n_outcomes, n_rows) = data.sample, data.counts.shape
    if sample.absorbed:
        raise LoglinError("A logit model cannot absorb factors. Move them before the |, in C().")
    offset = np.broadcast_to(0.0, data.counts.shape)
    if data.offset.any():
        offset = data.offset if data.offset.ndim == 2 else np.stack([offset[0], data.offset])
    counts = sample.weighted(data.counts)
    with own_threads(n_rows, layout.n_columns):
        design, scaling = standardised_design(
            layout, data.codes, data.slopes, n_rows, n_outcomes - 1
        )
        likelihood = Likelihood(
            LogitDesign(design, n_outcomes),
            Multinomial(counts.ravel(), counts.sum(axis=0)),
            offset.reshape(-1),
        )
        optimum = likelihood.maximum(logit_start(design, counts, offset))
    fitted = (sample, family, coding, is_robust, layout, scaling, data.counts, likelihood, optimum)
    return LogitEstimate(*fitted, data.outcomes)


@dataclass(frozen=True, eq=False)
class LogitEstimate(RegressionFit):
    outcomes: tuple[str, ...]
    """The first is the baseline."""

    @cached_property
    def columns(self) -> Columns:
        if self.family == "binomial":
            return super().columns
        null, name = self._whole_design.null_space(), self.sample.response
        return Columns.by_outcome(self.layout, self.scaling.unscale, null, name, self.outcomes[1:])

    @property
    def information_weights(self) -> Floats:
        return self.optimum.mean

    @property
    def scores(self) -> Floats:
        return self.likelihood.family.response - self.optimum.mean

    @property
    def remedy_for_overdispersion(self) -> str:
        return "robust=True"

    @cached_property
    def _totals(self) -> Floats:
        return self.counts.sum(axis=0, dtype=np.float64)

    @property
    def _means(self) -> Floats:
        return self.mean.reshape(self.counts.shape)

    @property
    def has_dispersion(self) -> bool:
        return not self.sample.is_amount and bool(self._totals.max() > 1)

    @property
    def sample_size(self) -> float:
        return self.over_rows(self._totals)

    @cached_property
    def df(self) -> float:
        free = self.face.reshape(self.counts.shape).sum(axis=0) - 1
        return self.over_rows(free) - self.optimum.design.rank

    @property
    def null_df(self) -> float:
        free = self.possible.reshape(self.counts.shape).sum(axis=0) - 1
        return self.over_rows(free) - (len(self.outcomes) - 1) * self.has_intercept

    @cached_property
    def deviance(self) -> float:
        return fit_statistics.poisson_deviance(self.likelihood.family.response, self.optimum.mean)

    @cached_property
    def pearson(self) -> float:
        return fit_statistics.pearson_statistic(self.likelihood.family.response, self.optimum.mean)

    @cached_property
    def null_deviance(self) -> float:
        design = LogitDesign(intercept_design(self.sample.n_rows), len(self.outcomes))
        response = self.likelihood.family.response
        if not self.has_intercept:
            return fit_statistics.poisson_deviance(
                response, self.likelihood.family.at(self.offset.copy()).mean
            )
        totals = response.reshape(self.counts.shape).sum(axis=1, dtype=np.float64)
        start = np.log(totals[1:] / totals[0]) if totals.all() else np.zeros(design.n_columns)
        mean = replace(self.likelihood, design=design).maximum(start).mean
        return fit_statistics.poisson_deviance(response, mean)

    @cached_property
    def loglik(self) -> float:
        saturated = fit_statistics.saturated_logliks
        given_totals = saturated(self.counts).sum(axis=0) - saturated(self._totals)
        return self.over_rows(given_totals) - self.deviance / 2

    def by_row(self, values: Floats) -> Floats:
        """The successes' values, or a column for each outcome."""
        return self.sample.aligned(values[1] if self.family == "binomial" else values.T)

    @property
    def observed(self) -> Floats:
        return self.by_row(self.counts)

    @property
    def fitted(self) -> Floats:
        return self.by_row(self._means)

    @property
    def probabilities(self) -> Floats:
        return self.by_row(self._means / self._totals)

    def residuals(self, kind: str) -> Floats:
        mean = self._means
        values, shares = self.counts - mean, mean / self._totals
        if kind == "deviance":
            deviances = fit_statistics.poisson_deviances(self.counts, mean)
            if self.family == "binomial":
                deviances[:] = deviances.sum(axis=0)
            values = fit_statistics.signed_roots(deviances, values)
        elif kind != "raw":
            values = ratio(values, np.sqrt(mean * np.maximum(1 - shares, 0)))
        if kind == "adjusted":
            variances = self.optimum.design.variances(shares, self.root @ self.root.T)
            leverage = ratio(mean * variances.reshape(mean.shape), 1 - shares)
            values = fit_statistics.adjusted(values, np.where(shares % 1 > 0, leverage, 1))
        return self.by_row(values)
