"""Residuals against fitted values, and their local mean."""

from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats, sums_by
from loglin.core.errors import LoglinError
from loglin.inference.simulation import residuals as residuals_of
from loglin.models.fitted import Fitted
from loglin.models.observations import Grouped, Observations

_BINS = 200
_SPAN = 0.5
_FEWEST_TO_SMOOTH = 10


@dataclass(frozen=True)
class ResidualTrend:
    fitted: Floats
    residuals: Floats
    is_probability: bool
    label: str
    smooth: tuple[Floats, Floats] | None
    """Fitted values and the mean residual near each; None if there are too few."""


def residual_trend(whole: Fitted, kind: str, seed: int | None = 0) -> ResidualTrend:
    """The trend over the rows or cells that have a residual and a positive fitted value."""
    fit = whole.require(Observations, "A plot of residuals")
    is_logit = bool(fit.outcomes)
    fitted = np.asarray(fit.probabilities if is_logit else fit.fitted)
    residuals, weights = np.asarray(residuals_of(fit, kind, seed)), np.ones(fitted.shape)
    if fit.frequency is not None:
        weights = fit.arranged(np.broadcast_to(fit.frequency, fit.counts.shape))
    label = "Fitted probability" if is_logit else "Fitted count (log scale)"
    if grouped := fit.offering(Grouped):
        # A group's effect rises with its own residuals, which would show as a trend.
        fitted = grouped.typical
        label = (
            "Probability in a typical group" if is_logit else "Count in a typical group (log scale)"
        )
    if residuals.ndim < fitted.ndim:
        fitted, weights = fitted @ np.arange(1, fitted.shape[1] + 1), weights[:, 0]
        label = "Mean rank of the outcome, by the fit"
    shown = np.isfinite(residuals) & (fitted > 0)
    if not shown.any():
        raise LoglinError(f'The fit has no {kind} residuals. Use kind="pearson".')
    fitted, residuals, weights = fitted[shown], residuals[shown], weights[shown]
    x = fitted if is_logit else np.log(fitted)
    if len(x) < _FEWEST_TO_SMOOTH or np.ptp(x) < 1e-8:
        return ResidualTrend(fitted, residuals, is_logit, label, None)
    at, means = _local_means(x, residuals, weights)
    return ResidualTrend(
        fitted, residuals, is_logit, label, (at if is_logit else np.exp(at), means)
    )


def _local_means(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Local straight lines with tricube weights, as in loess, but through narrow bins."""
    bins = ((x - x.min()) * (_BINS / np.ptp(x))).astype(np.intp)
    sums = np.array([sums_by(bins, weights * part, _BINS + 1) for part in (1, x, y)])
    mass, x, y = sums[:, sums[0] > 0]
    x, y = x / mass, y / mass
    offsets = x - x[:, None]
    nearest = np.argsort(np.abs(offsets), axis=1)
    enough = (mass[nearest].cumsum(axis=1) >= _SPAN * mass.sum()).argmax(axis=1)
    bandwidth = np.sort(np.abs(offsets), axis=1)[np.arange(len(x)), enough]
    bandwidth = np.maximum(1.1 * bandwidth, np.ptp(x) / 4)[:, None]
    kernel = mass * np.maximum(1 - np.abs(offsets / bandwidth) ** 3, 0) ** 3
    kernel /= kernel.sum(axis=1, keepdims=True)
    shift = (kernel * offsets).sum(axis=1)
    centred = offsets - shift[:, None]
    spread = (kernel * centred**2).sum(axis=1) + 1e-12 * np.ptp(x) ** 2
    return x, kernel @ y - shift * ((kernel * centred) @ y) / spread
