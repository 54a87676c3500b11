"""Tail areas and quantiles.

Importing scipy.special adds a third to the time of a small `loglin fit`, so what every summary
needs comes from the standard library.
"""

import math

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError

_FEW = 5000


def chi2_tail(statistic: float, df: float) -> float:
    """P(χ² > statistic); NaN without degrees of freedom.

    This is the upper incomplete gamma function, by its series below the mode and by its continued
    fraction above it. It is not `scipy.special.chdtrc`, whose import takes 100 ms.
    """
    a, x = df / 2, statistic / 2
    if not (a > 0 and x > 0 and x < math.inf):
        return math.nan if not a > 0 or math.isnan(x) else float(x <= 0)
    density = math.exp(a * math.log(x) - x - math.lgamma(a))
    if x < a + 1:
        term = total = 1 / a
        while term > 1e-17 * total:
            a += 1
            term *= x / a
            total += term
        return 1 - density * total
    fraction, depth = 0.0, 80 + int(3 * math.sqrt(a))
    for k in range(depth, 0, -1):
        fraction = k * (a - k) / (x + 2 * k + 1 - a + fraction)
    return density / (x + 1 - a + fraction)


def two_sided_tail(z: Floats, df: float | None = None) -> Floats:
    """P(|Z| > |z|) for a normal Z or, given `df`, for Student's t."""
    if df is None and z.size <= _FEW:
        return np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z.tolist()])
    from scipy import special

    return 2 * (special.ndtr(-np.abs(z)) if df is None else special.stdtr(df, -np.abs(z)))


def critical_value(level: float, df: float | None = None) -> float:
    """The multiple of a standard error on each side of an interval of this confidence level."""
    if not 0 < level < 1:
        raise LoglinError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    if df is None:
        from statistics import NormalDist

        return NormalDist().inv_cdf(0.5 + level / 2)
    from scipy.special import stdtrit

    return float(stdtrit(df, 0.5 + level / 2))


def log_factorial(counts: Floats) -> Floats:
    """log Γ(count + 1), which is finite for fractional counts too."""
    if counts.size <= _FEW:
        return np.reshape([math.lgamma(n + 1) for n in counts.ravel().tolist()], counts.shape)
    largest = int(counts.max())
    if largest < _FEW and np.array_equal(whole := counts.astype(np.intp), counts):
        return log_factorial(np.arange(largest + 1.0)).take(whole)
    from scipy.special import gammaln

    return gammaln(counts + 1)
