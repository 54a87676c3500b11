"""The large-sample tests: of independence, trend, a common odds ratio and symmetry."""

import math

import numpy as np

from loglin.association.crosstab import Crosstab, Square, expected
from loglin.association.measures import log_odds_ratio
from loglin.association.sampling import Sampling
from loglin.core.arrays import Floats, ratio
from loglin.core.distributions import chi2_tail
from loglin.core.system.memory import require_room
from loglin.covariance.base import Test
from loglin.covariance.rao_scott import rao_scott
from loglin.survey.weighted_table import WeightedTable

MOST_CMH_DF = 2500


def independence(crosstab: Crosstab, sampling: Sampling) -> tuple[Test, Test]:
    """Pearson's test and the likelihood ratio's, of independence within each stratum."""
    if sampling.origin.survey:
        return sampling.test_of_fit("stratum*row + stratum*column", crosstab.table)
    counts, means = crosstab.counts, expected(crosstab.counts)
    df = int((counts.any(axis=2).sum(axis=1) - 1) @ (counts.any(axis=1).sum(axis=1) - 1))
    misses = counts - means
    logs = np.log1p(ratio(misses, means), where=counts > 0, out=np.zeros(counts.shape))
    deviance = max(2 * float((counts * logs - misses).sum()), 0)
    scale = sampling.origin.error_scale
    return _test(scale * ratio(misses**2, means).sum(), df), _test(scale * deviance, df)


def linear_trend(crosstab: Crosstab, sampling: Sampling) -> Test:
    """Mantel's test of the scores' correlation. In one stratum, it is (n − 1) r²."""
    rows, columns = crosstab.rows.scores, crosstab.columns.scores
    assert rows is not None and columns is not None
    return _score_test(
        crosstab, sampling, (rows - rows[0])[:, None], (columns - columns[0])[:, None]
    )


def trend_direction(crosstab: Crosstab) -> float:
    """The sign of the scores' covariance within the strata."""
    assert crosstab.rows.scores is not None
    misses = (crosstab.counts - expected(crosstab.counts)).sum(axis=0)
    return float(np.sign(crosstab.rows.scores @ misses @ crosstab.columns.scores))


def general_association(crosstab: Crosstab, sampling: Sampling) -> Test:
    """Cochran, Mantel and Haenszel's test, without a correction for continuity."""
    n_strata, n_rows, n_columns = crosstab.table.shape
    require_room(3 * n_strata * (n_rows**2 + n_columns**2), "The CMH test", "Merge levels.")
    return _score_test(crosstab, sampling, np.eye(n_rows)[:, 1:], np.eye(n_columns)[:, 1:])


def breslow_day(crosstab: Crosstab, sampling: Sampling) -> tuple[Test, Floats] | None:
    """The test of one odds ratio in all strata, and the counts that it expects, if it has one."""
    counts = sampling.counts(crosstab.table)
    counts = counts[(expected(counts) > 0).all(axis=(1, 2))]
    with np.errstate(divide="ignore", invalid="ignore"):
        common = np.exp(log_odds_ratio(counts)[0])
    if len(counts) < 2 or not 0 < common < math.inf:
        return None
    # Moving t from one diagonal to the other gives the common ratio: a quadratic in t.
    (a, b), (c, d) = counts.transpose(1, 2, 0)
    slope, excess = a + d + common * (b + c), a * d - common * b * c
    moved = 2 * excess / (slope + np.sqrt(slope**2 - 4 * (1 - common) * excess))
    means = counts - moved[:, None, None] * [[1, -1], [-1, 1]]
    if sampling.origin.survey:
        return sampling.test_of_fit("(stratum + row + column)^2", crosstab.table)[0], means
    return _test(((counts - means) ** 2 / means).sum(), len(counts) - 1), means


def symmetry(square: Square, sampling: Sampling) -> tuple[Test, Floats]:
    """McNemar's or Bowker's test, on the pairs of cells that are not empty; and their means."""
    counts = sampling.counts(square.table)[0]
    means = (counts + counts.T) / 2
    is_tested = (means > 0) & ~np.eye(len(counts), dtype=bool)
    if sampling.origin.survey and is_tested.any():
        return sampling.test_of_fit("symm(row, column)", square.table)[0], means[is_tested]
    statistic = ((counts - means)[is_tested] ** 2 / means[is_tested]).sum()
    return _test(statistic, int(is_tested.sum()) // 2), means[is_tested]


def exact_symmetry(square: Square) -> Test:
    """McNemar's test of a 2×2 table, by the binomial distribution."""
    from scipy.special import betainc

    fewer, more = sorted(np.rint(square.table.array[0, [0, 1], [1, 0]]))
    p_value = min(2 * float(betainc(more, fewer + 1, 0.5)), 1) if more else 1.0
    return Test(math.nan, math.nan, p_value)


def is_sparse(means: Floats) -> bool:
    """Cochran's rule: an expected count is below 1, or over a fifth of them are below 5."""
    means = means[means > 0]
    return bool(means.min(initial=1) < 1 or 5 * np.count_nonzero(means < 5) > means.size)


def _test(statistic: float, df: int) -> Test:
    return Test(float(statistic), df, chi2_tail(float(statistic), df))


def _score_test(crosstab: Crosstab, sampling: Sampling, left: Floats, right: Floats) -> Test:
    """The test of left' (Σ observed − expected) right, whose columns are scores for the levels."""
    table, counts = crosstab.table, sampling.counts(crosstab.table)
    rows, columns, sizes = counts.sum(axis=2), counts.sum(axis=1), counts.sum(axis=(1, 2))
    # Only whole records are drawn without replacement; scaled shares may be less than one.
    divisors = sizes if sampling.origin.survey else np.where(sizes >= 2, sizes - 1, sizes / 2)
    across, down = _scatter(rows, left) / divisors[:, None, None], _scatter(columns, right)
    covariance = np.tensordot(across, down, (0, 0)).transpose(0, 2, 1, 3)
    root = _inverse_root(covariance.reshape(left.shape[1] * right.shape[1], -1))
    standardised = (left.T @ (counts - expected(counts)).sum(axis=0) @ right).ravel() @ root
    statistic, df = float(standardised @ standardised), root.shape[1]
    if not isinstance(table, WeightedTable):
        return _test(statistic, df)

    changes = table._scaled_deviations.reshape(-1, *table.shape)
    # To first order, a residual changes as the counts do, with scores centred in each stratum.
    left, right = (
        scores - (margin @ scores / sizes[:, None])[:, None]
        for scores, margin in ((left, rows), (right, columns))
    )
    moved = np.einsum("dkij,kia,kjb->dab", changes, left, right, optimize=True)
    effects = moved.reshape(len(changes), -1) @ root
    return rao_scott(statistic, statistic, df, effects, effects[:, :0], table._facts.df)


def _scatter(margins: Floats, scores: Floats) -> Floats:
    """In each stratum, the sums of squares and products of the scores about their means."""
    centred = scores - (margins @ scores / margins.sum(axis=1, keepdims=True))[:, None]
    centred *= (np.count_nonzero(margins, axis=1) > 1)[:, None, None]
    return (centred * margins[..., None]).transpose(0, 2, 1) @ centred


def _inverse_root(covariance: Floats) -> Floats:
    """R such that R R' is a generalised inverse, with a column for each degree of freedom."""
    scale = ratio(np.ones(1), np.sqrt(np.diag(covariance)))
    sizes, vectors = np.linalg.eigh(covariance * np.outer(scale, scale))
    is_kept = sizes > 1e-11 * sizes.max()
    return scale[:, None] * vectors[:, is_kept] / np.sqrt(sizes[is_kept])
