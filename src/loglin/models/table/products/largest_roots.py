"""The test that adds multiplicative dimensions, whose scores do not exist under its hypothesis.

The scores are then free to fit the noise, so the statistic is no χ². It is the sum of the largest
squared singular values of a matrix of standard normal residuals (Haberman 1981).
"""

from collections.abc import Sequence

import numpy as np

from loglin.core.arrays import generic
from loglin.core.distributions import chi2_tail

_DRAWS, _FEWEST_DRAWS, _WORK = 20_000, 500, 2e8


def largest_roots_tail(statistic: float, df: float, idle: Sequence[tuple[int, int, int]]) -> float:
    """`idle` has, for each term, the dimensions that it adds and the shape of its residuals."""
    other_df = max(df - sum(m * (rows + columns - m) for m, rows, columns in idle), 0)
    # All the roots together are χ², which bounds the tail where draws are too coarse.
    bound = chi2_tail(statistic, other_df + sum(rows * columns for _, rows, columns in idle))
    if not bound > 1e-6 or all(m >= min(shape) for m, *shape in idle):
        return bound
    work = sum(min(shape) ** 3 for _, *shape in idle)
    random, n_draws = generic(), int(np.clip(_WORK / work, _FEWEST_DRAWS, _DRAWS))
    draws = random.chisquare(other_df, n_draws) if other_df else np.zeros(n_draws)
    for m, *shape in idle:
        # A bidiagonal matrix of χ's has the same singular values.
        short, long, at = min(shape), max(shape), np.arange(min(shape))
        for batch in np.array_split(np.arange(n_draws), n_draws * short**2 // 2**22 + 1):
            matrices = np.zeros((len(batch), short, short))
            matrices[:, at, at] = np.sqrt(random.chisquare(long - at, (len(batch), short)))
            matrices[:, at[1:], at[:-1]] = np.sqrt(
                random.chisquare(short - at[1:], (len(batch), short - 1))
            )
            draws[batch] += np.square(np.linalg.svd(matrices, compute_uv=False)[:, :m]).sum(axis=1)
    return min((1 + np.count_nonzero(draws >= statistic)) / (1 + n_draws), bound)
