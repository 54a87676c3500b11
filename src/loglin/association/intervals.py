"""The measures that apply to a table, each with the interval that suits it."""

import math

import numpy as np

from loglin.association import measures, two_by_two
from loglin.association.crosstab import Crosstab, Square
from loglin.association.sampling import Estimate, Sampling
from loglin.core.distributions import critical_value
from loglin.covariance.base import Test

# Beyond this, a noncentral chi-squared is as good as normal.
_LARGE_STATISTIC = 1e6


def of_two_way(
    crosstab: Crosstab, sampling: Sampling, pearson: Test, level: float
) -> dict[str, Estimate]:
    table, z = crosstab.table, critical_value(level, sampling.df)
    found = {}
    if crosstab.is_two_by_two:
        found = _of_risks(crosstab, sampling, level)
        if sampling.is_simple:
            counts = crosstab.counts[0]
            found["risk_ratio"] = _within(found["risk_ratio"], *two_by_two.koopman(counts, z))
            limits = two_by_two.newcombe(counts, z)
            found["risk_difference"] = _within(found["risk_difference"], *limits)
    found["cramers_v"] = _cramers_v(crosstab, sampling, pearson, level)
    if crosstab.is_ordered:
        for measure in (measures.gamma, measures.tau_b, measures.somers_d):
            found[measure.__name__] = _bounded(sampling.estimate(measure, table), z)
    if crosstab.is_two_by_two:
        # Here gamma is Yule's Q, and Somers' d the difference of risks: their intervals carry over.
        with np.errstate(divide="ignore"):
            found["gamma"] = _within(found["gamma"], *np.tanh(np.log(found["odds_ratio"][2:]) / 2))
        found["somers_d"] = found["risk_difference"]
    return found


def of_strata(crosstab: Crosstab, sampling: Sampling, level: float) -> dict[str, Estimate]:
    if not crosstab.is_two_by_two:
        return {}
    found = {f"mh_{name}": own for name, own in _of_risks(crosstab, sampling, level).items()}
    levels = {**crosstab.table.levels, "stratum": ("0",)}
    pooled = crosstab.table.remapped(lambda tables: tables.sum(axis=-3, keepdims=True), levels)
    crude = Crosstab(pooled, crosstab.rows, crosstab.columns, (), ())
    return found | {"crude_odds_ratio": _of_risks(crude, sampling, level)["odds_ratio"]}


def of_agreement(square: Square, sampling: Sampling, level: float) -> dict[str, Estimate]:
    distances = {"kappa": 1 - np.eye(square.table.shape[1])}
    if square.scores is not None:
        distances["weighted_kappa"] = np.abs(np.subtract.outer(square.scores, square.scores))
    z = critical_value(level, sampling.df)
    return {
        name: _bounded(sampling.estimate(measures.kappa(own), square.table), z)
        for name, own in distances.items()
    }


def _of_risks(crosstab: Crosstab, sampling: Sampling, level: float) -> dict[str, Estimate]:
    counts, z = crosstab.counts, critical_value(level, sampling.df)
    odds, risks, difference = (
        sampling.estimate(measure, crosstab.table)
        for measure in (measures.log_odds_ratio, measures.log_risk_ratio, measures.risk_difference)
    )
    if sampling.is_simple and len(counts) > 1:
        errors = two_by_two.pooled_errors(counts, difference.estimate)
        odds, risks, difference = (
            own._replace(std_error=error)
            for own, error in zip((odds, risks, difference), errors, strict=True)
        )
    odds = _ratio(odds, z)
    if sampling.is_simple and odds.estimate in (0, math.inf):
        odds = _within(odds, *two_by_two.exact_at_zero(counts, odds.estimate > 0, level))
    return {
        "odds_ratio": odds,
        "risk_ratio": _ratio(risks, z),
        "risk_difference": _bounded(difference, z),
    }


def _within(own: Estimate, low: float, high: float) -> Estimate:
    return own._replace(conf_low=float(low), conf_high=float(high))


def _ratio(log: Estimate, z: float) -> Estimate:
    """From a logarithm to the ratio. The error stays that of the logarithm."""
    with np.errstate(over="ignore"):
        value, low, high = np.exp(log.estimate + np.array([0, -z, z]) * [0, *[log.std_error] * 2])
    return Estimate(float(value), log.std_error, float(low), float(high))


def _bounded(own: Estimate, z: float) -> Estimate:
    """With limits on the scale of Fisher's z, which keeps them between −1 and 1."""
    if not abs(own.estimate) < 1:
        return own
    centre, width = math.atanh(own.estimate), z * own.std_error / (1 - own.estimate**2)
    return _within(own, math.tanh(centre - width), math.tanh(centre + width))


def _cramers_v(crosstab: Crosstab, sampling: Sampling, pearson: Test, level: float) -> Estimate:
    """With the limits at which X², as a scaled noncentral χ², lies in either tail.

    A noncentral χ² has a variance of about 4 X² when it is large. The scale is the design effect,
    or more if the delta method finds more variance than that.
    """
    square, error, *_ = sampling.estimate(measures.mean_square_contingency, crosstab.table)
    most, size = min(crosstab.table.shape[1:]) - 1, sampling.counts(crosstab.table).sum()
    value = math.sqrt(square / most)
    found = Estimate(value, error / (2 * most * value) if value else math.nan)
    statistic, scale, null_mean = size * square, 1.0, float(pearson.df)
    if math.isnan(pearson.p_value) or (pearson.correction and not pearson.correction["F"] > 0):
        return found
    if pearson.correction:
        null_mean = statistic / pearson.correction["F"]
        scale = null_mean / pearson.correction["df1"]
    if error > 0:
        scale = max(scale, (size * error) ** 2 / (4 * statistic))
    z, df = critical_value(level, sampling.df), null_mean / scale
    # An X² below its mean under independence is luck, and does not narrow the interval.
    low = _noncentrality(statistic / scale, df, -z)
    high = _noncentrality(max(statistic / scale, df), df, z)
    low, high = (math.sqrt(own * scale / (size * most)) for own in (low, high))
    return _within(found, min(low, value), min(max(high, value), 1))


def _noncentrality(statistic: float, df: float, z: float) -> float:
    """That at which the statistic lies as far in the lower tail as −z does in a normal's."""
    from scipy.special import chdtr, chndtrinc, ndtr

    if chdtr(df, statistic) <= ndtr(-z):
        return 0.0
    if statistic > _LARGE_STATISTIC:
        excess = statistic - df
        return max(excess + 2 * z**2 + z * math.sqrt(2 * df + 4 * (max(excess, 0) + z**2)), 0)
    return float(chndtrinc(statistic, df, ndtr(-z)))
