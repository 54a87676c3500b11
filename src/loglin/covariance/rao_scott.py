"""Rao and Scott's (1984) second-order correction of a chi-squared test for a survey's design.

Under the hypothesis the statistic is Σ δ χ²₁, where the δ are the design effects of the contrasts
that it tests. Their mean scales it, and their spread sets the df of an F distribution.
"""

import math

import numpy as np

from loglin.core.arrays import Floats
from loglin.covariance.base import Test

# A mean design effect below this is rounding: the design fixes what is tested.
_FIXED = 1e-9


def rao_scott(
    deviance: float, statistic: float, df: float, large: Floats, small: Floats, design_df: float
) -> Test:
    """Test by the `statistic`, and report the `deviance`.

    `large` and `small` hold the design's deviations along orthonormal bases of the two models,
    in units of a simple sample's error. They differ by `df` columns, or fewer if cells are empty.
    """
    from scipy.special import fdtrc

    n_effects = large.shape[1] - small.shape[1]
    total = float(np.square(large).sum() - np.square(small).sum())
    ratio = first = math.nan
    if df and n_effects > 0 and total > _FIXED * n_effects:
        squares = _overlap(large, large) - 2 * _overlap(large, small) + _overlap(small, small)
        ratio, first = statistic / df * n_effects / total, total**2 / squares * df / n_effects
    correction = {"F": ratio, "df1": first, "df2": first * design_df}
    p_value = float(fdtrc(first, first * design_df, ratio))
    return Test(deviance, df, p_value, "Rao-Scott F", correction)


def _overlap(one: Floats, other: Floats) -> float:
    """The trace of A A' B B', by way of the smaller products."""
    if len(one) ** 2 < one.shape[1] * other.shape[1]:
        return float(((one @ one.T) * (other @ other.T)).sum())
    return float(np.square(one.T @ other).sum())
