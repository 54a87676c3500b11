"""Robust and clustered variances, from the scores of independent units: rows, or clusters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loglin.core.arrays import Floats, Mask, ratio, sums_by
from loglin.design.absorbed.design import AbsorbedDesign
from loglin.design.matrices import Matrix, dense, from_entries, side_by_side
from loglin.models.regression.sample import Grouping

# The residuals cannot show the part of a variance that one cluster decides alone. Beyond this
# share, an error that leaves it out would mislead.
_MOST_UNSEEN = 0.25


@dataclass(frozen=True, eq=False)
class Sandwich:
    design: Any
    """On the facial set."""
    weights: Floats
    """W in the information X'WX."""
    root: Floats
    """R, where RR' is the inverse of the information."""
    scores: Floats
    """Each cell's; without clusters, over the root of its row's frequency."""
    clusters: Grouping | None
    n_rows: int

    @property
    def n_units(self) -> int:
        return self.n_rows if self.clusters is None else self.clusters.size

    @property
    def correction(self) -> float:
        return 1 if self.clusters is None else self.n_units / (self.n_units - 1)

    def unit_sums(self, values: Floats) -> Floats:
        """Each unit's sum of the cells' values times their scores."""
        by_row = (values * self.scores).reshape(-1, self.n_rows).sum(axis=0)
        return by_row if self.clusters is None else sums_by(self.clusters.codes, by_row, 0)

    def spread(self, sums: Floats) -> Floats:
        """The adjoint of `unit_sums`."""
        by_row = sums if self.clusters is None else sums[self.clusters.codes]
        return (self.scores.reshape(-1, self.n_rows) * by_row).ravel()

    def _slope_sums(self) -> Floats:
        sums = np.empty((self.n_units, self.root.shape[1]))
        for column, direction in zip(sums.T, self.root.T, strict=True):
            column[:] = self.unit_sums(self.design.times(direction))
        return sums

    def _cluster_meat(self, scores: Floats) -> Floats:
        assert self.clusters is not None
        sums = self.design.cross(self.clusters.codes, self.clusters.size, scores)
        if sums.shape[0] * sums.shape[1] > 2**22:
            return self.root.T @ dense(sums.T @ sums) @ self.root
        sums = sums @ self.root
        return sums.T @ sums

    @cached_property
    def meat(self) -> Floats:
        """M, where R M R' is the covariance."""
        if isinstance(self.design, AbsorbedDesign):
            sums = self._slope_sums()
            return sums.T @ sums * self.correction
        if self.clusters is None:
            return self.root.T @ self.design.products(self.scores) @ self.root
        return self._cluster_meat(self.scores) * self.correction

    @cached_property
    def robust_root(self) -> Floats:
        values, vectors = np.linalg.eigh(self.meat)
        return self.root @ vectors * np.sqrt(np.maximum(values, 0))

    def is_blind_to(self, loadings: Floats) -> Mask:
        """Which functions the units are too few for. `loadings` are the functions of R."""
        usual = np.einsum("ij,ij->i", loadings, loadings)
        robust = np.einsum("ij,ij->i", loadings @ self.meat, loadings)
        unseen = np.square(loadings @ self._lone_directions).sum(axis=1)
        return (robust <= 1e-12 * usual * self.scale) | (unseen > _MOST_UNSEEN * usual)

    def is_blind_to_any(self, loadings: Floats) -> bool:
        """Whether one cluster decides too much of some combination of functions of variance 1."""
        unseen = loadings @ self._lone_directions
        return bool(unseen.size and np.linalg.norm(unseen, 2) ** 2 > _MOST_UNSEEN)

    @cached_property
    def scale(self) -> float:
        """A rough ratio of robust variances to the model's, which has the response's unit."""
        mean_weight = self.weights.sum() / len(self.weights)
        return max(
            float(self.scores @ self.scores / self.weights.sum()), 1e-3 * min(mean_weight, 1)
        )

    @cached_property
    def _lone_directions(self) -> Floats:
        """An orthonormal basis, in terms of R, of the changes that one cluster decides alone."""
        order = self.root.shape[1]
        if self.clusters is None or not order:
            return np.empty((order, 0))
        if isinstance(self.design, AbsorbedDesign):
            return self._lost_without_a_cluster()
        # Whatever the residuals are, every cluster's sum along such a direction is 0.
        random, meat = np.random.default_rng(0), np.zeros((order, order))
        for _ in range(-(-(2 * order + 10) // (self.n_units - 1))):
            noise = ratio(random.standard_normal(len(self.weights)), np.sqrt(self.weights))
            score = self.weights * self.design.centred(self.weights, noise)
            fitted = self.design.times(self.root @ (self.design.transposed(score) @ self.root))
            meat += self._cluster_meat(
                self.weights * self.design.centred(self.weights, noise - fitted)
            )
        values, vectors = np.linalg.eigh(meat)
        return vectors[:, values < 1e-9]

    def _lost_without_a_cluster(self) -> Floats:
        """The same among the slopes, from each cluster that holds much of their information."""
        assert self.clusters is not None
        design, codes = self.design, self.clusters.codes
        columns = np.array([design.times(beta) * np.sqrt(self.weights) for beta in self.root.T])
        leverages = sums_by(codes, np.einsum("ji,ji->i", columns, columns), 0)
        lost = [np.empty((len(columns), 0))]
        for cluster in np.flatnonzero(leverages > _MOST_UNSEEN).tolist():
            own = columns[:, codes == cluster]
            if np.linalg.eigvalsh(own @ own.T)[-1] > _MOST_UNSEEN:
                _, null = design.inverse(self.weights * (codes != cluster))
                images = np.array([design.times(beta) for beta in null.T]).reshape(-1, len(codes))
                lost.append(
                    columns @ (images * np.sqrt(self.weights)).T / np.sqrt(self.weights.sum())
                )
        left, sizes, _ = np.linalg.svd(np.hstack(lost), full_matrices=False)
        return left[:, sizes > 1e-6]

    def effect_scores(self) -> tuple[list[Matrix], Floats]:
        """For absorbed factors: each one's sums of scores by unit and level; and C, such that the
        covariance of a sum of effects d'a with the slopes' part t'R'b of a prediction is d'C t.
        """
        design = self.design
        units = np.arange(self.n_rows) if self.clusters is None else self.clusters.codes
        scores = self.scores * np.sqrt(self.correction)
        sums = [
            from_entries(units, f.codes, scores, (self.n_units, f.size)) for f in design.factors
        ]
        crossed = side_by_side(sums).T @ self._slope_sums() * np.sqrt(self.correction)
        equations = design.factor_equations(self.weights)
        solved = [equations.solve(column) for column in crossed.T]
        return sums, np.reshape(solved, (-1, design.n_effects)).T
