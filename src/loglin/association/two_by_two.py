"""Intervals for 2×2 tables of independent records, which hold where counts are small or 0."""

import math
from collections.abc import Callable

import numpy as np

from loglin.core.arrays import Floats

# A count that is 0 with a probability of 10⁻¹⁶ or more is all but certain to be below this.
_TERMS = 128
_WIDEST_LOG = 150.0


def exact_at_zero(counts: Floats, is_infinite: bool, level: float) -> tuple[float, float]:
    """Cornfield's exact limits for a common odds ratio whose estimate is 0 or infinite.

    Every stratum is then the most extreme that its margins allow, and the one finite limit is where
    that has half the probability left out. Only the tables near that extreme matter, so the cost
    does not grow with the counts, as that of SciPy's `odds_ratio` does.
    """
    from scipy.special import logsumexp

    tables, repeats = np.unique(
        counts[:, ::-1] if is_infinite else counts, axis=0, return_counts=True
    )
    (a, b), (c, d) = tables.transpose(1, 2, 0)[..., None]
    steps = np.arange(1, _TERMS)
    odds = np.maximum(b + 1 - steps, 0) * np.maximum(c + 1 - steps, 0) / (a + steps) / (d + steps)
    with np.errstate(divide="ignore"):
        logs = np.cumsum(np.log(odds), axis=1)

    def excess(log_ratio: float) -> float:
        others = logsumexp(logs + steps * log_ratio, axis=1)
        return float(repeats @ np.logaddexp(0, others)) + math.log((1 - level) / 2)

    limit = math.exp(_root(excess, -_WIDEST_LOG, _WIDEST_LOG))
    return (1 / limit, math.inf) if is_infinite else (0.0, limit)


def koopman(counts: Floats, z: float) -> tuple[float, float]:
    """The risk ratios that a score test does not reject (Koopman, 1984)."""
    (x0, x1), (n0, n1) = counts[:, 1].tolist(), counts.sum(axis=1).tolist()

    def score(log_ratio: float) -> float:
        ratio = math.exp(log_ratio)
        # The likeliest risks with this ratio solve a quadratic.
        left, right = ratio * (n1 + x0), x1 + n0
        root = math.sqrt((left - right) ** 2 + 4 * ratio * (n0 - x0) * (n1 - x1))
        first = 2 * (x0 + x1) / (left + right + root)
        second = ratio * first
        variance = second * (1 - second) / n1 + ratio**2 * first * (1 - first) / n0
        return (x1 / n1 - ratio * x0 / n0) / math.sqrt(max(variance, 1e-300))

    low = math.exp(_root(lambda at: score(at) - z, -_WIDEST_LOG, _WIDEST_LOG)) if x1 else 0.0
    high = math.exp(_root(lambda at: score(at) + z, -_WIDEST_LOG, _WIDEST_LOG)) if x0 else math.inf
    return low, high


def newcombe(counts: Floats, z: float) -> tuple[float, float]:
    """Limits for the difference of risks, from Wilson's for each risk (Newcombe, 1998)."""
    sizes = counts.sum(axis=1)
    risks = counts[:, 1] / sizes
    shift = z**2 * (0.5 - risks) / (sizes + z**2)
    width = z * np.sqrt(sizes * risks * (1 - risks) + z**2 / 4) / (sizes + z**2)
    below, above, difference = width - shift, width + shift, risks[1] - risks[0]
    low = difference - math.hypot(below[1], above[0])
    return max(low, -1), min(difference + math.hypot(above[1], below[0]), 1)


def pooled_errors(counts: Floats, difference: float) -> list[float]:
    """The errors of the Mantel-Haenszel log odds ratio, log risk ratio and risk difference.

    Unlike the delta method's, they also hold for many small strata. They are those of Robins,
    Breslow and Greenland (1986), Greenland and Robins (1985), and Sato (1989).
    """
    (a, b), (c, d) = counts.transpose(1, 2, 0)
    n0, n1, n = a + b, c + d, a + b + c + d
    agreeing, opposed, share = a * d / n, b * c / n, (a + d) / n
    slope = ((n1**2 * b - n0**2 * d + n0 * n1 * (n0 - n1) / 2) / n**2).sum()
    base = ((d * a + b * c) / (2 * n)).sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        parts = agreeing / agreeing.sum() + opposed / opposed.sum()
        odds = parts @ (share / agreeing.sum() + (1 - share) / opposed.sum()) / 2
        risks = ((n0 * n1 * (b + d) - b * d * n) / n**2).sum() / (d @ (n0 / n) * (b @ (n1 / n)))
        variances = [odds, risks, (difference * slope + base) / (n0 @ (n1 / n)) ** 2]
    return [math.sqrt(own) if 0 < own < math.inf else math.nan for own in variances]


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq

    return float(brentq(function, low, high, xtol=1e-13, maxiter=500))
