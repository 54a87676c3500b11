"""Poisson, quasi-Poisson and negative binomial regression."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import betaln

from loglin.core.arrays import Floats, ratio
from loglin.core.errors import LoglinError
from loglin.core.system.parallel import own_threads
from loglin.design.absorbed.design import AbsorbedDesign
from loglin.design.absorbed.equations import MAX_DENSE_LEVELS, Absorbed
from loglin.design.base import Design
from loglin.design.coding import Coding
from loglin.design.layout import ColumnLayout
from loglin.design.rows import intercept_design
from loglin.families import statistics as fit_statistics
from loglin.families.negative_binomial import ShapeLikelihood, fit_shape
from loglin.families.objective import NegativeBinomial, Poisson
from loglin.models.columns import standardised_design
from loglin.models.regression.fit import RegressionFit
from loglin.models.regression.reading import RegressionData
from loglin.solvers.newton import Likelihood
from loglin.solvers.starts import (
    absorbed_start,
    poisson_start,
    reachable_rows,
)


def fit_counts(
    data: RegressionData, layout: ColumnLayout, family: str, coding: Coding, is_robust: bool
) -> "CountEstimate":
    sample, n_rows = data.sample, len(data.counts)
    # For a Poisson count, a frequency is the same as more events and more exposure.
    events = sample.weighted(data.counts)
    offset = data.offset if sample.frequency is None else data.offset + np.log(sample.frequency)
    with own_threads(n_rows, layout.n_columns):
        design: Any
        design, scaling = standardised_design(layout, data.codes, data.slopes, n_rows)
        if sample.absorbed:
            design = AbsorbedDesign([Absorbed(g.codes, g.size) for g in sample.absorbed], design)
            start = absorbed_start(design, events, offset)
        else:
            start = poisson_start(design, events, offset)
        likelihood = Likelihood(design, Poisson(events), offset)
        possible = reachable_rows(events, [grouping.codes for grouping in sample.absorbed])
        optimum = likelihood.maximum(start, possible)
        fit = CountEstimate(
            sample, family, coding, is_robust, layout, scaling, data.counts, likelihood, optimum
        )
        return fit.with_shape() if family == "negbin" else fit


@dataclass(frozen=True, eq=False)
class CountEstimate(RegressionFit):
    shape: float = math.inf
    """The negative binomial's θ, of which the Poisson is the limit."""

    def with_shape(self) -> Self:
        """The negative binomial fit that starts from this Poisson one."""
        frequency = self.sample.weighted(np.broadcast_to(1.0, len(self.counts)))
        optimum, theta = fit_shape(self.optimum, ShapeLikelihood(self.counts, frequency))
        if theta == math.inf:
            return self
        family = NegativeBinomial(self.likelihood.family.response, frequency, theta)
        likelihood = Likelihood(self.space, family, self.own_offset)
        return replace(self, likelihood=likelihood, optimum=optimum, shape=theta)

    @property
    def own_offset(self) -> Floats:
        frequency = self.sample.frequency
        return (
            self.offset
            if frequency is None or self.shape < math.inf
            else self.offset - np.log(frequency)
        )

    def within(self, design: Design) -> Self:
        offset = self.own_offset + np.log(self.sample.weighted(np.ones(1)))
        poisson = Likelihood(self.space, Poisson(self.likelihood.family.response), offset)
        fit = RegressionFit.within(replace(self, likelihood=poisson, shape=math.inf), design)
        return fit.with_shape() if self.family == "negbin" else fit

    @property
    def theta(self) -> float | None:
        return self.shape if self.family == "negbin" else None

    @cached_property
    def theta_std_error(self) -> float | None:
        if self.shape == math.inf:
            return None if self.theta is None else math.nan
        shape = ShapeLikelihood(self.counts, self.sample.weighted(np.ones_like(self.counts)))
        return shape.derivatives(self.shape, self.mean)[1] ** -0.5

    @property
    def _inflation(self) -> Floats | float:
        """The variance over the mean."""
        return 1 + self.mean / self.shape if self.shape < math.inf else 1.0

    @property
    def information_weights(self) -> Floats:
        return self.optimum.mean / self._inflation if self.shape < math.inf else self.optimum.mean

    @property
    def scores(self) -> Floats:
        return (self.likelihood.family.response - self.optimum.mean) / self._inflation

    @property
    def remedy_for_overdispersion(self) -> str:
        return 'family="quasipoisson" or "negbin", or robust=True'

    @cached_property
    def has_dispersion(self) -> bool:
        return not self.sample.is_amount and bool(self.counts.max() > 1)

    @property
    def steady_pearson(self) -> float:
        # Farrington (1996). Without this, one event in a brief exposure passes for overdispersion.
        return self.pearson - self.over_rows(ratio(self.counts - self.mean, self.mean))

    @cached_property
    def df(self) -> float:
        return self.over_rows(self.face) - self.optimum.design.rank

    @property
    def null_df(self) -> float:
        return self.sample_size - self.has_intercept

    def _deviances(self, mean: Floats) -> Floats:
        y, theta = self.counts, self.shape
        if theta == math.inf:
            return fit_statistics.poisson_deviances(y, mean)
        # The first term is y log(y (μ + θ) / (μ (y + θ))), in a form that keeps its digits.
        excess = np.where(y > 0, ratio(theta * (y - mean), mean * (y + theta)), 0)
        return 2 * (y * np.log1p(excess) - theta * np.log((y + theta) / (mean + theta)))

    def _deviance(self, weighted_mean: Floats) -> float:
        if self.shape == math.inf:
            return fit_statistics.poisson_deviance(self.likelihood.family.response, weighted_mean)
        mean = weighted_mean / self.sample.weighted(np.ones(1))
        return max(float(self.over_rows(self._deviances(mean))), 0.0)

    @cached_property
    def deviance(self) -> float:
        return self._deviance(self.optimum.mean)

    @cached_property
    def null_deviance(self) -> float:
        offset, events = self.likelihood.offset, self.likelihood.family.response
        if not self.has_intercept:
            return self._deviance(self.sample.weighted(np.exp(self.own_offset)))
        mean = np.exp(offset - offset.max())
        if self.shape == math.inf:
            return self._deviance(mean * (events.sum() / mean.sum()))
        start = np.log([events.sum() / self.over_rows(mean)]) - offset.max()
        null = replace(self.likelihood, design=intercept_design(len(offset)))
        return self._deviance(self.sample.weighted(null.maximum(start).mean))

    @cached_property
    def pearson(self) -> float:
        return float(self.over_rows(self._pearson_residuals**2))

    @property
    def _pearson_residuals(self) -> Floats:
        return ratio(self.counts - self.mean, np.sqrt(self.mean * self._inflation))

    @property
    def dispersion(self) -> float:
        if self.family != "quasipoisson":
            return 1.0
        return self.pearson / self.df if self.df > 0 else math.nan

    @cached_property
    def loglik(self) -> float:
        if self.family == "quasipoisson":
            return math.nan
        y, theta = self.counts, self.shape
        if theta == math.inf:
            saturated = fit_statistics.saturated_logliks(y)
        else:
            saturated = -betaln(y + 1, theta) - np.log(y + theta) - theta * np.log1p(y / theta)
            saturated -= y * np.log1p(ratio(np.full(1, theta), y))
        return self.over_rows(saturated) - self.deviance / 2

    @property
    def observed(self) -> Floats:
        return self.sample.aligned(self.counts)

    @property
    def fitted(self) -> Floats:
        return self.sample.aligned(self.mean)

    def residuals(self, kind: str) -> Floats:
        values = self.counts - self.mean
        if kind == "deviance":
            values = fit_statistics.signed_roots(self._deviances(self.mean), values)
        elif kind != "raw":
            values = self._pearson_residuals
        if kind == "adjusted":
            leverage = np.where(self.face, self.mean / self._inflation * self._variances(), 1)
            values = fit_statistics.adjusted(values, leverage) / math.sqrt(self.dispersion)
        return self.sample.aligned(values)

    def _variances(self) -> Floats:
        """Of each row's linear predictor."""
        design = self.optimum.design
        if not isinstance(design, AbsorbedDesign):
            return design.quadratic(self.root @ self.root.T)
        if not design.has_variances:
            raise LoglinError(
                f"Adjusted residuals allow {MAX_DENSE_LEVELS:,} absorbed levels besides the "
                'largest factor\'s. Use residuals("pearson").'
            )
        equations = design.factor_equations(self.information_weights)
        variances = equations.variances([factor.codes for factor in design.factors])
        return variances + sum(design.times(direction) ** 2 for direction in self.root.T)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        if self.theta != math.inf:
            return super().notes
        limit = "The counts show no overdispersion, so theta is infinite: this is the Poisson fit."
        return (*super().notes, limit)
