"""The association of each pair of items that a model leaves unexplained.

Where the table can be listed, it is the score test of a direct effect: the part of X² that the
pair's table would take up, beyond what the model's own parameters can. With few items, the classes
bend to absorb a direct effect, and only this finds the right pair. Otherwise it is X² of the pair's
own table, the bivariate residual, which is close to it with many items and errs on the safe side.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.core.distributions import chi2_tail
from loglin.core.labels import n_cells
from loglin.design.matrices import scatter
from loglin.inference.findings import Part, Row
from loglin.models.unobserved import Unobserved

MOST_LEVELS = 1000
_MOST_ENTRIES, _MOST_PAIR_CELLS = 2**21, 400
_ALPHA, _MOST_SHOWN = 0.05, 10
_COLUMNS = ("a", "b", "statistic", "df", "p_adjusted")

Pair = tuple[str, str]


def unexplained_pairs(fit: Unobserved) -> Part:
    title, patterns, levels = "Unexplained pairs", fit.patterns, fit.patterns.levels
    if sum(sizes := [*map(len, levels.values())]) > MOST_LEVELS:
        lead = f"Pairs are checked for up to {MOST_LEVELS:,} answers in all."
        return Part(title, [], lead=lead, columns=_COLUMNS)
    if patterns.skips or (fit.mcar_test and fit.mcar_test.p_value < _ALPHA):
        lead = "Pairs are not checked, since those who answer both may differ from the rest."
        return Part(title, [], lead=lead, columns=_COLUMNS)
    joined = set(map(frozenset, fit.model.edges))
    pairs = [pair for pair in combinations(levels, 2) if frozenset(pair) not in joined]
    is_listed = (
        patterns.is_complete
        and not fit.covariate_columns
        and n_cells(levels) * (fit.n_params + 1) <= _MOST_ENTRIES
        and max(sizes) ** 2 <= _MOST_PAIR_CELLS
    )
    tests = (_score_tests if is_listed else _bivariate_residuals)(fit, pairs)
    found = [(*pair, *test) for pair, test in zip(pairs, tests, strict=True) if test[1] > 0]
    rows: list[Row] = [
        dict(zip(_COLUMNS, (*own, min(chi2_tail(*own[2:]) * len(found), 1.0)), strict=True))
        for own in found
    ]
    rows.sort(key=lambda row: (row["p_adjusted"], -row["statistic"] / row["df"]))
    if not (named := [row for row in rows if row["p_adjusted"] < _ALPHA]):
        lead = f"No pair of items has a clear association left unexplained ({len(rows):,} checked)."
        return Part(title, rows, [], lead if rows else None, columns=_COLUMNS)
    method = "score tests" if is_listed else "X² of their own tables"
    lead = (
        f"The model misses the association of {len(named):,} of {len(rows):,} pairs, by {method} "
        "with Bonferroni's adjustment. Add a class, or a direct effect such as "
        f"{named[0]['a']}*{named[0]['b']}."
    )
    return Part(title, rows, named[:_MOST_SHOWN], lead)


def _score_tests(fit: Unobserved, pairs: Sequence[Pair]) -> Iterator[tuple[float, int]]:
    levels = fit.patterns.levels
    counts = fit.observed.margin(*levels).array
    codes = dict(zip(levels, np.indices(counts.shape).reshape(len(levels), -1), strict=True))
    cells = fit.probabilities_of(codes)
    roots = np.sqrt(cells.values)
    residuals = ratio(counts.ravel() - fit.sample_size * cells.values, roots) / fit.sample_size**0.5
    tangent = np.column_stack([roots, ratio(cells.root, roots[:, None])])
    basis = np.linalg.qr(tangent)[0]
    residuals -= basis @ (basis.T @ residuals)
    columns = np.column_stack([roots, residuals, basis])
    for a, b in pairs:
        size = len(levels[a]) * len(levels[b])
        sums = scatter(codes[a] * len(levels[b]) + codes[b], roots, size, columns)
        sums = sums[sums[:, 0] > 0] / np.sqrt(sums[sums[:, 0] > 0, :1])
        left, vectors = np.linalg.eigh(np.eye(len(sums)) - sums[:, 2:] @ sums[:, 2:].T)
        kept = left > 1e-7
        yield float(np.square(sums[:, 1] @ vectors[:, kept]) @ (1 / left[kept])), int(kept.sum())


def _bivariate_residuals(fit: Unobserved, pairs: Sequence[Pair]) -> Iterator[tuple[float, int]]:
    levels = fit.patterns.levels
    starts = np.cumsum([0, *map(len, levels.values())]).tolist()
    spans = {name: slice(*starts[at : at + 2]) for at, name in enumerate(levels)}
    observed, fitted = _observed(fit), _fitted(fit, spans)
    for a, b in pairs:
        counts, shares = observed[spans[a], spans[b]], fitted[spans[a], spans[b]]
        margins = [counts.sum(axis=axis, keepdims=True) for axis in (0, 1)]
        # Those who answer both may differ from the rest, so only odds ratios are compared.
        for axis in (0, 1) * (1 if fit.patterns.is_complete else 6):
            shares = shares * ratio(margins[axis], shares.sum(axis=axis, keepdims=True))
        rows, columns = (max(int(np.count_nonzero(own)) - 1, 0) for own in margins)
        yield float(ratio((counts - shares) ** 2, shares).sum()), rows * columns


def _observed(fit: Unobserved) -> Floats:
    """All two-way tables, as blocks of one matrix."""
    patterns, total = fit.patterns, 0.0
    for first in range(0, len(patterns), 4096):
        rows = slice(first, first + 4096)
        answers = [
            patterns.codes[name][rows] == np.arange(len(labels))[:, None]
            for name, labels in patterns.levels.items()
        ]
        weighted = np.vstack(answers) * np.sqrt(patterns.counts[rows])
        total = total + weighted @ weighted.T
    return np.asarray(total)


def _fitted(fit: Unobserved, spans: dict[str, slice]) -> Floats:
    """The same for the fitted probabilities, above the diagonal."""
    owners = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans.values()])
    down, across = np.nonzero(owners[:, None] < owners)
    fitted = np.zeros((len(owners), len(owners)))
    for first in range(0, len(down), 8192):
        a, b = down[first : first + 8192], across[first : first + 8192]
        codes = {
            name: np.where(
                owners[a] == at, a - span.start, np.where(owners[b] == at, b - span.start, -1)
            )
            for at, (name, span) in enumerate(spans.items())
        }
        fitted[a, b] = fit.probabilities_of(codes, has_errors=False).values
    return fitted
