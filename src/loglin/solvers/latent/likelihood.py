"""The likelihood of patterns that show only some of the variables, and its derivatives.

A pattern's probability is S(pattern)/S(blank), where S sums exp(η) over the cells that agree with
it, and a blank pattern shows only its covariates. The gradient of log S is the mean of the design's
rows over those cells, and its Hessian is their covariance. So the blanks give the information of
complete data, the patterns give what is missing of it, and the observed information is the
difference (Louis's identity).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.design.matrices import Matrix, dense, from_entries, side_by_side
from loglin.solvers.latent.blocks import Evidence

# Stands for log 0, which a product with 0 would turn into NaN.
NEVER = -1e6


def set_sums(evidence: Evidence, tables: Floats) -> tuple[Floats, Floats]:
    """The sum of the tables over each set, with shape (..., K, E), and its log."""
    sums = (tables.reshape(-1, tables.shape[-1]) @ evidence.sets.T).reshape(*tables.shape[:-1], -1)
    return sums, np.log(sums, out=np.full(sums.shape, NEVER), where=sums > 0)


def classified(joint: Floats) -> tuple[Floats, Floats]:
    """From logs of shape (..., K, patterns), which are overwritten: log S, and the posterior."""
    top = joint.max(axis=-2, keepdims=True)
    joint -= top
    np.exp(joint, out=joint)
    totals = joint.sum(axis=-2, keepdims=True)
    joint *= 1 / totals
    return (np.log(totals) + top)[..., 0, :], joint


def spread(evidence: Evidence, tables: Floats, sums: Floats, counts: Floats) -> Floats:
    """The counts of the sets, shared among their cells in proportion to the tables."""
    rates = ratio(counts, sums).reshape(-1, sums.shape[-1])
    return tables * (rates @ evidence.sets).reshape(tables.shape)


def _scaled(matrix: Matrix, rows: Floats) -> Matrix:
    return matrix * rows[:, None]


class Completion:
    """The distribution of what some patterns do not show, at one η."""

    def __init__(self, evidence: Evidence, eta: Floats, tilt: Floats | None = None) -> None:
        """`tilt` is added to the log mean of each cell of the core."""
        self.evidence, self.tables = evidence, np.exp(eta)
        self.sums, self.logs = set_sums(evidence, self.tables)
        shift = 0 if tilt is None else tilt[:, None]
        parts = [classified(self.logs @ shown.T + shift) for _, shown in evidence.chunks]
        logs, self.posterior = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
        self.log_sums = np.where(logs < NEVER / 2, -np.inf, logs)

    def _set_counts(self, weights: Floats) -> Floats:
        weighted = self.posterior * weights
        return np.sum([weighted[:, rows] @ shown for rows, shown in self.evidence.chunks], axis=0)

    def expected(self, weights: Floats) -> Floats:
        """The count of each cell of η, if each pattern occurs so often."""
        return spread(self.evidence, self.tables, self.sums, self._set_counts(weights))

    @cached_property
    def _shares(self) -> Matrix:
        """Each cell's share of each set, with shape (K·E, K·R)."""
        (n_core, width), n_sets = self.tables.shape, self.sums.shape[1]
        sets, columns = self.evidence.sets.nonzero()
        shares, core = (
            ratio(self.tables[:, columns], self.sums[:, sets]),
            np.arange(n_core)[:, None],
        )
        down, across = core * n_sets + sets, core * width + columns
        shape = (self.sums.size, self.tables.size)
        return from_entries(down.ravel(), across.ravel(), shares.ravel(), shape)

    def set_means(self, design: Matrix) -> Matrix:
        """The mean row of the design in each set, for each cell of the core."""
        return self._shares @ design

    def memberships(self) -> Iterator[tuple[slice, Matrix, Matrix]]:
        """Each chunk, and each of its patterns' probability of being in each of the K·E sets."""
        for rows, shown in self.evidence.chunks:
            yield rows, shown, side_by_side([_scaled(shown, p) for p in self.posterior[:, rows]])

    def means(self, design: Matrix) -> Floats:
        """The mean row of the design for each pattern: the gradient of its log S."""
        of_sets = self.set_means(design)
        return np.vstack([dense(joint @ of_sets) for _, _, joint in self.memberships()])

    def covariance(self, design: Matrix, weights: Floats) -> Floats:
        """The sum of each pattern's covariance of the design's rows, times its weight."""
        of_sets, counts = self.set_means(design), self._set_counts(weights)
        expected = spread(self.evidence, self.tables, self.sums, counts)
        within = dense(design.T @ _scaled(design, expected.ravel()))
        within = within - dense(of_sets.T @ _scaled(of_sets, counts.ravel()))
        n_core, n_sets = counts.shape
        if n_core == 1:
            return within
        # Between the cells of the core. A sum over the second of each pair gives the first term.
        pairs: Matrix = 0
        for rows, _, joint in self.memberships():
            joint = _scaled(joint, np.sqrt(weights[rows]))
            pairs = joint.T @ joint + pairs
        between = -dense(of_sets.T @ (pairs @ of_sets))
        spans = [slice(at * n_sets, (at + 1) * n_sets) for at in range(n_core)]
        pairs = pairs if isinstance(pairs, np.ndarray) else pairs.tocsr()
        summed: Matrix = sum(pairs[:, span] for span in spans)
        for span in spans:
            between += dense(of_sets[span].T @ (summed[span] @ of_sets[span]))
        return within + between


@dataclass(frozen=True, eq=False)
class PatternLikelihood:
    design: Matrix
    """With a row for each entry of η."""
    patterns: Evidence
    counts: Floats
    blanks: Evidence
    """One for each distinct row of covariates."""
    totals: Floats

    def eta(self, beta: Floats, offset: Floats) -> Floats:
        return (self.design @ beta).reshape(offset.shape) + offset

    def at(self, eta: Floats) -> tuple[float, Completion, Completion]:
        """The log-likelihood, and the completions of the patterns and of the blanks."""
        with np.errstate(all="ignore"):
            seen, blank = Completion(self.patterns, eta), Completion(self.blanks, eta)
            return float(self.counts @ seen.log_sums - self.totals @ blank.log_sums), seen, blank

    def projected(self, eta: Floats, at: Floats) -> Floats:
        """The coefficients whose distribution is nearest to η's, weighted by that of `at`."""
        joined = side_by_side([self.design, np.where(eta > -np.inf, eta, 0).reshape(-1, 1)])
        moments = Completion(self.blanks, at).covariance(joined, self.totals)
        root, _ = whitening(moments[:-1, :-1], 1e-13, self.counts.sum())
        return root @ (root.T @ moments[:-1, -1])


def whitening(information: Floats, tolerance: float, total: float) -> tuple[Floats, Floats]:
    """A root of the inverse of the information of so many records, and its null space."""
    # The floor keeps a constant column, whose variance is rounding, from being scaled up.
    scale = 1 / np.sqrt(np.maximum(information.diagonal(), 0) + 0.1 * total)[:, None]
    sizes, vectors = np.linalg.eigh(information * scale * scale.T)
    kept, vectors = sizes > tolerance, vectors * scale
    return vectors[:, kept] / np.sqrt(sizes[kept]), vectors[:, ~kept]
