"""How often each count occurs, and how often a regression expects it to."""

from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats, sums_by
from loglin.core.errors import LoglinError
from loglin.models.fitted import Fitted
from loglin.models.observations import Regressors

_MOST_CLASSES = 40
_WIDE_CLASSES = 30
_MOST_MEANS = 4000
_POOL_WIDTH = 0.04
_TAIL = 0.005


@dataclass(frozen=True)
class CountFrequencies:
    """The first class takes in all lower counts, and the last all higher ones."""

    response: str
    starts: Floats
    observed: Floats
    expected: Floats


def count_frequencies(fitted: Fitted) -> CountFrequencies:
    fit = fitted.require(Regressors, "A rootogram")
    counts, response, cdf = fit.counts, fit.sample.response, fit.family.cdf
    # A family without a distribution of counts refuses.
    cdf(np.zeros(1), fit.distribution[..., :1])
    if fit.sample.is_amount:
        raise LoglinError(f"A rootogram needs whole counts, unlike {response}. Plot the residuals.")
    weights = fit.sample.weighted(np.ones(len(counts)))
    starts = _class_starts(counts, weights)
    observed = sums_by(np.searchsorted(starts[1:], counts, "right"), weights, len(starts))
    means, weights = _pooled(fit.distribution, weights)
    below = cdf(starts[1:, None] - 1, means)
    expected = np.diff(below @ weights, prepend=0, append=weights.sum())
    return CountFrequencies(response, starts, observed, np.maximum(expected, 0))


def _class_starts(counts: Floats, weights: Floats) -> Floats:
    """A class for each count where that is few enough, and otherwise classes that widen."""
    low, high = np.quantile(counts, [_TAIL, 1 - _TAIL], weights=weights, method="inverted_cdf")
    low = 0 if low < _MOST_CLASSES / 4 else low
    if high - low < _MOST_CLASSES:
        return np.arange(low, high + 2, dtype=np.float64)
    # Zero keeps a class of its own, since an excess of zeros is what readers look for.
    widths = np.diff(np.unique([low, *np.geomspace(low + 1, high + 1, _WIDE_CLASSES).round()]))
    return np.cumsum([low, *np.sort(widths)])


def _pooled(means: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Nearly equal means as one, so that the cost does not grow with rows times classes."""
    if means.shape[-1] <= _MOST_MEANS:
        return means, weights
    if means.ndim > 1:
        return _pooled_predictors(means, weights)
    scaled = np.log1p(means)
    pools = ((scaled - scaled.min()) * (_MOST_MEANS / (np.ptp(scaled) or 1))).astype(np.intp)
    totals, sums = (sums_by(pools, part, _MOST_MEANS + 1) for part in (weights, weights * means))
    return sums[totals > 0] / totals[totals > 0], totals[totals > 0]


def _pooled_predictors(eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The same for a distribution that several linear predictors set."""
    eta, pools = np.clip(eta, -40, 40), np.zeros(len(weights), np.int64)
    for own in eta:
        pools = pools * 10_000 + ((own + 40) / _POOL_WIDTH).astype(np.int64)
    pools = np.unique(pools, return_inverse=True)[1]
    totals = sums_by(pools, weights, 0)
    return np.array([sums_by(pools, weights * own, 0) for own in eta]) / totals, totals
