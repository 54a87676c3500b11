"""The measures, as functions of the counts.

Each takes counts with shape (strata, rows, columns), and returns its value and its gradient in the
counts, from which `sampling` finds the error. Ratios are given as logarithms. The rows are the
groups and the columns the outcome, and of two levels the second is set against the first.
"""

from collections.abc import Callable

import numpy as np

from loglin.association.crosstab import expected
from loglin.core.arrays import Floats, ratio

Linearised = tuple[float, Floats]
Measure = Callable[[Floats], Linearised]

_DIAGONAL = np.eye(2)


def mean_square_contingency(counts: Floats) -> Linearised:
    """φ², which is Pearson's X² over the sample size."""
    means, total = expected(counts), counts.sum()
    relative = ratio(counts, means) / total
    terms = relative * counts
    by_margin = sum(
        ratio(terms.sum(axis, keepdims=True), counts.sum(axis, keepdims=True)) for axis in (1, 2)
    )
    return ratio(np.square(counts - means), means).sum() / total, 2 * relative - by_margin


def log_odds_ratio(counts: Floats) -> Linearised:
    """Mantel and Haenszel's, which in one stratum is the plain cross-product ratio."""
    sizes, opposite = counts.sum(axis=(1, 2), keepdims=True), counts[:, ::-1, ::-1]
    return _log_ratio(
        _pooled(counts * opposite * _DIAGONAL / 2, opposite * _DIAGONAL, sizes),
        _pooled(counts * opposite * _DIAGONAL[::-1] / 2, opposite * _DIAGONAL[::-1], sizes),
    )


def log_risk_ratio(counts: Floats) -> Linearised:
    """Of the second column's share, pooled with Mantel and Haenszel's weights."""
    return _log_ratio(_weighted_risk(counts, 1), _weighted_risk(counts, 0))


def risk_difference(counts: Floats) -> Linearised:
    """Of the second column's share, pooled with Mantel and Haenszel's weights."""
    (second, of_second), (first, of_first) = _weighted_risk(counts, 1), _weighted_risk(counts, 0)
    groups = counts.sum(axis=2, keepdims=True)
    weight = _pooled(groups * groups[:, ::-1] / 2, groups[:, ::-1], groups.sum(1, keepdims=True))
    return _quotient((second - first, of_second - of_first), weight)


def gamma(counts: Floats) -> Linearised:
    """Goodman and Kruskal's: concordant less discordant pairs, over those with no tie."""
    concordant, discordant = _partners(counts)
    return _quotient(*(_pairs(counts, concordant + sign * discordant) for sign in (-1, 1)))


def somers_d(counts: Floats) -> Linearised:
    """Concordant less discordant pairs, over those in different rows."""
    return _quotient(_pairs(counts, np.subtract(*_partners(counts))), _untied(counts, 2))


def tau_b(counts: Floats) -> Linearised:
    """Kendall's: the geometric mean of Somers' d in the two directions."""
    (rows, of_rows), (columns, of_columns) = _untied(counts, 2), _untied(counts, 1)
    root = np.sqrt(rows * columns)
    mean = root, root * (of_rows / rows + of_columns / columns) / 2
    return _quotient(_pairs(counts, np.subtract(*_partners(counts))), mean)


def kappa(distances: Floats) -> Measure:
    """Cohen's: 1 less the mean distance between two ratings, over that of independent ones."""

    def measure(counts: Floats) -> Linearised:
        rows, columns, total = counts.sum(axis=(0, 2)), counts.sum(axis=(0, 1)), counts.sum()
        chance = rows @ distances @ columns / total
        of_chance = ((distances @ columns)[:, None] + rows @ distances - chance) / total
        value, gradient = _quotient(((distances * counts).sum(), distances), (chance, of_chance))
        return 1 - value, -gradient[None]

    return measure


def _quotient(top: Linearised, bottom: Linearised) -> Linearised:
    value = top[0] / bottom[0]
    return value, (top[1] - value * bottom[1]) / bottom[0]


def _log_ratio(top: Linearised, bottom: Linearised) -> Linearised:
    return np.log(top[0] / bottom[0]), top[1] / top[0] - bottom[1] / bottom[0]


def _pooled(terms: Floats, gradient: Floats, sizes: Floats) -> Linearised:
    """The sum over strata of their terms, each over its stratum's size."""
    each = ratio(terms.sum(axis=(1, 2), keepdims=True), sizes)
    return each.sum(), ratio(gradient - each, sizes)


def _weighted_risk(counts: Floats, row: int) -> Linearised:
    """The sum over strata of one row's events times the other row's share."""
    events, others = counts[:, row, 1], counts[:, 1 - row].sum(axis=1)
    gradient = np.zeros(counts.shape)
    gradient[:, row, 1], gradient[:, 1 - row] = others, events[:, None]
    sizes = counts.sum(axis=(1, 2), keepdims=True)
    return _pooled((events * others)[:, None, None], gradient, sizes)


def _partners(counts: Floats) -> tuple[Floats, Floats]:
    """For each cell, the records that are concordant with it, and those that are discordant."""

    def corner(down: int, across: int) -> Floats:
        sums = np.zeros(counts.shape)
        sums[:, 1:, 1:] = counts[:, ::down, ::across].cumsum(axis=1).cumsum(axis=2)[:, :-1, :-1]
        return sums[:, ::down, ::across]

    return corner(1, 1) + corner(-1, -1), corner(1, -1) + corner(-1, 1)


def _pairs(counts: Floats, partners: Floats) -> Linearised:
    return (counts * partners).sum(), 2 * partners


def _untied(counts: Floats, summed: int) -> Linearised:
    """The pairs that differ on the margin that is left when this axis is summed."""
    return _pairs(counts, counts.sum() - counts.sum(axis=summed, keepdims=True))
