"""The saturated model of what was observed, against which G² is taken.

With complete records it is their table. Otherwise it is the table that is likeliest for records
with answers missing at random. The same table against each set of answers' own margin gives
Fuchs's test that they are missing completely at random.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.distributions import chi2_tail, log_factorial
from loglin.core.labels import n_cells
from loglin.covariance.base import Test
from loglin.formula.model import Model
from loglin.models.latent.patterns import Patterns
from loglin.solvers.latent.blocks import MAX_COMPLETIONS, Blocks
from loglin.solvers.latent.em import EM

MAX_CELLS = 2**16
"""Of a table that is estimated from incomplete records."""
_MOST_SUMS = 2**27
_MOST_CELLS_WITH_SKIPS = 1024


@dataclass(frozen=True, eq=False)
class Saturated:
    patterns: Patterns
    loglik: float
    """NaN if the table is too large to estimate."""
    table: Floats | None = None
    """Its probabilities, if they had to be estimated."""

    @classmethod
    def of(cls, patterns: Patterns) -> "Saturated":
        counts, names = patterns.counts, tuple(patterns.levels)
        if patterns.is_complete:
            return cls(patterns, float(counts @ np.log(counts / patterns.total)))
        masks, which, _ = patterns.answered
        sizes = {name: len(labels) for name, labels in patterns.levels.items()}
        size, shape = n_cells(patterns.levels), list(sizes.values())
        if (
            size > MAX_CELLS
            or size * len(masks) > _MOST_SUMS
            or np.where(masks, 1, shape).prod(axis=1)[which].sum() > MAX_COMPLETIONS / 8
        ):
            return cls(patterns, math.nan)
        blocks = Blocks(sizes, [(), names])
        offset = np.zeros(blocks.shape)
        em = EM(blocks, [names], offset, blocks.evidence(patterns.codes, len(counts)), counts)
        # The likelihood is concave in the probabilities, so one start finds its peak.
        tolerance = 1e-14 * max(patterns.total, 1000) * size**0.5
        [loglik], tables = em.run(blocks.normalised(offset)[None], tolerance, 3000)
        return cls(patterns, float(loglik), tables[0, 0, 1:].reshape(shape))

    def has_known_rank(self, n_possible: int) -> bool:
        """If not, `rank` is only an upper bound."""
        size = n_cells(self.patterns.levels)
        return not self.patterns.skips or n_possible == size <= _MOST_CELLS_WITH_SKIPS

    def rank(self, n_possible: int) -> int:
        """Its free parameters, which are fewer if a skip hides some cells from all records."""
        if not (self.patterns.skips and self.has_known_rank(n_possible)):
            return self._rank_by_sets(n_possible)
        levels = self.patterns.levels
        shape = np.array([*map(len, levels.values())])
        cells = np.indices(tuple(shape)).reshape(len(shape), -1)
        # Counts the sets of answers under which two cells look alike.
        alike = np.zeros((cells.shape[1],) * 2)
        for mask in self.patterns.answered[0]:
            codes = dict(zip(levels, np.where(mask[:, None], cells, -1), strict=True))
            shown = [own + 1 for own in self.patterns.skipped(codes).values()]
            numbers = np.ravel_multi_index(shown, tuple(shape + 1))
            alike += numbers[:, None] == numbers
        return int(np.linalg.matrix_rank(alike, hermitian=True)) - 1

    def _rank_by_sets(self, n_possible: int) -> int:
        """Without skips: fewer than the possible cells if no record answers everything."""
        masks, names = self.patterns.answered[0], np.array(list(self.patterns.levels))
        if masks.all(axis=1).any():
            return n_possible - 1
        model = Model.assemble(names.tolist(), [names[mask].tolist() for mask in masks])
        return min(model.n_params(self.patterns.levels), n_possible) - 1

    def _margins(self, table: Floats) -> Iterator[Floats]:
        """The expected counts of the records that answer each set of variables."""
        masks, _, totals = self.patterns.answered
        for mask, total in zip(masks, totals, strict=True):
            yield total * table.sum(axis=tuple(np.flatnonzero(~mask))).ravel()

    @property
    def log_probabilities(self) -> Floats:
        """Of the patterns."""
        patterns = self.patterns
        if self.table is None:
            return np.log(patterns.counts / patterns.total)
        masks, which, _ = patterns.answered
        codes, found = np.maximum([*patterns.codes.values()], 0), np.empty(len(patterns))
        for at, mask in enumerate(masks):
            margin = self.table.sum(axis=tuple(np.flatnonzero(~mask)), keepdims=True)
            found[which == at] = margin[tuple(codes[:, which == at])]
        return np.log(found)

    def mcar_test(self, possible: Floats, n_possible: int) -> Test:
        """`possible` is a table that is positive in the cells that can occur."""
        assert self.table is not None
        _, which, totals = self.patterns.answered
        counts = self.patterns.counts
        statistic = max(2 * float(counts @ np.log(counts / totals[which]) - self.loglik), 0.0)
        n_seen = sum(int(np.count_nonzero(own)) for own in self._margins(possible))
        df = n_seen - len(totals) - self._rank_by_sets(n_possible)
        means = np.concatenate([*self._margins(np.where(possible > 0, self.table + 1e-300, 0))])
        if not df or suits_chi_squared(means[means > 0], df):
            return Test(statistic, df, chi2_tail(statistic, df))
        obstacle = "The tables of the incomplete records are too sparse for a p-value."
        return Test(statistic, df, math.nan, obstacle=obstacle)


def suits_chi_squared(means: Floats, df: int) -> bool:
    """Whether G² of counts with these means is centred within half a standard deviation of χ²."""
    grid, counts = np.geomspace(1e-3, 20, 60)[:, None], np.arange(1.0, 70)
    chances = np.exp(counts * np.log(grid) - grid - log_factorial(counts))
    expected = 2 * (chances * counts * np.log(counts / grid)).sum(axis=1)
    bias = np.interp(np.log(means), np.log(grid[:, 0]), expected - 1, left=-1, right=0)
    # The cells' shares of the bias go with their shares of the df.
    return bool(means.mean() >= 2 and abs(bias.mean()) * df <= 0.5 * math.sqrt(2 * df))
