"""A conditional logit at its maximum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from loglin.core.arrays import Floats, Mask, ratio, sums_by
from loglin.covariance.solution import Solution
from loglin.design.equations import Cholesky
from loglin.design.matched import MatchedDesign
from loglin.families.conditional.likelihood import (
    Allotments,
    ConditionalLikelihood,
    ConditionalLogit,
)
from loglin.solvers.matched import matched_facial_set
from loglin.solvers.newton import Likelihood


@dataclass(frozen=True, eq=False)
class ConditionalSolution(Solution):
    """Its `weights` only approximate the information, but its `root` is exact.

    Its statistics are those of individuals, so they do not depend on how rows group them.
    """

    objective: ConditionalLikelihood

    @classmethod
    def of(cls, design: MatchedDesign, y: Floats, frequency: Floats | None, offset: Floats) -> Self:
        objective = ConditionalLikelihood(y, frequency, design.sets)
        likelihood = Likelihood(design, objective, offset, matched_facial_set)
        optimum = likelihood.maximum(np.zeros(design.n_columns))
        found = optimum.design, optimum.beta, optimum.mean.reshape(y.shape)
        return cls(ConditionalLogit(), y, frequency, offset, *found, objective)

    def _allotments(self) -> Allotments:
        eta = self.design.times(self.beta) + self.offset
        return self.objective.allotments(np.where(self.design.rows, eta, -np.inf))

    @cached_property
    def inverse(self) -> tuple[Floats, Floats]:
        # In terms of the approximate root, the information is close to the identity.
        rough, null = self.design.inverse(self.weights)
        information = self._allotments().information(self.design.matrix @ rough)
        return rough @ Cholesky(information).root, null

    def unexplained(self, values: Floats) -> Floats:
        return self.design.least_squares(self.weights)(values)

    def _set_sizes(self, cells: Mask) -> Floats:
        """How many members of each set could have either outcome, among these cells."""
        members = self.objective.counts.sum(axis=0) * np.logical_and(*cells.reshape(2, -1))
        return sums_by(self.design.sets.codes, members, self.design.sets.size)

    def n_free(self, cells: Mask) -> int:
        return round(np.maximum(self._set_sizes(cells) - 1, 0).sum())

    @cached_property
    def loglik(self) -> float:
        return min(self._allotments().loglik, 0.0)

    @cached_property
    def deviance(self) -> float:
        return abs(2 * self.loglik)

    @cached_property
    def pearson(self) -> float:
        """The members' squared residuals, each set's scaled to have its df as their mean."""
        sizes, (controls, cases) = self._set_sizes(self.design.rows), self.objective.counts
        squares = cases * ratio(*self.mean) + controls * ratio(*self.mean[::-1])
        return float(sums_by(self.design.sets.codes, squares, 0) @ ratio(sizes - 1, sizes))
