"""The design of a hierarchical model with too many parameters for X'WX to be formed.

It has one indicator column for every cell of every generator's margin. That is redundant, but far
better conditioned than treatment coding, so conjugate gradients converge in few steps.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from loglin.core.arrays import Axes, Floats, Shape, generic, ratio
from loglin.core.margins import margin, ordered_margin
from loglin.design.base import Design
from loglin.design.equations import ConjugateGradients, span_dimension
from loglin.design.table.margin_plan import MarginPlan


class IndicatorDesign(Design):
    def __init__(self, shape: Shape, generators: Sequence[Axes]) -> None:
        self._blocks = MarginPlan(shape, generators)
        self._shapes = [self._blocks.shape_of(axes) for axes in generators]
        self._bounds = list(pairwise(np.cumsum([0, *map(math.prod, self._shapes)]).tolist()))
        self.n_columns = self._bounds[-1][1]

    def tables(self, beta: Floats) -> list[Floats]:
        """The coefficients as one array for each generator, with its axes in its order."""
        pairs = zip(self._parts(beta), self._blocks.generators, strict=True)
        return [ordered_margin(part, axes) for part, axes in pairs]

    def _parts(self, beta: Floats) -> list[Floats]:
        return [
            beta[start:stop].reshape(shape)
            for (start, stop), shape in zip(self._bounds, self._shapes, strict=True)
        ]

    def times(self, beta: Floats) -> Floats:
        return self._blocks.combine(np.add, self._parts(beta)).ravel()

    def transposed(self, values: Floats) -> Floats:
        return np.concatenate(self._blocks.margins(values.reshape(self._blocks.shape)), axis=None)

    def normal_equations(self, weights: Floats) -> ConjugateGradients:
        def product(beta: Floats) -> Floats:
            values = self.times(beta)
            return self.transposed(np.multiply(values, weights, out=values))

        diagonal = self.transposed(weights)
        return ConjugateGradients(product, lambda score: ratio(score, diagonal))

    @cached_property
    def rank(self) -> int:
        weights = self.rows.astype(np.float64).reshape(self._blocks.shape)
        return sum(self._rank_added(at, weights) for at in range(len(self._shapes)))

    def _rank_added(self, at: int, weights: Floats) -> int:
        """The dimensions that a generator adds to those before it.

        It has one for each occupied cell of its margin. It shares with the earlier ones all
        functions of their common variables, and on a sparse table perhaps more: random vectors
        from the null space reveal those.
        """
        generators = self._blocks.generators
        occupied = margin(weights, generators[at]).ravel() > 0
        if at == 0:
            return int(occupied.sum())
        common = {frozenset(generators[at]).intersection(axes) for axes in generators[:at]}
        largest = [tuple(axes) for axes in common if not any(axes < other for other in common)]
        shared = IndicatorDesign(self._shapes[at], largest).on(occupied)
        added = int(occupied.sum()) - shared.rank
        so_far = IndicatorDesign(self._blocks.shape, generators[: at + 1])
        equations = so_far.normal_equations(weights.ravel())
        residuals = shared.least_squares(occupied.astype(np.float64))
        random = generic()

        def unexplained_part_of_null_vector() -> Floats:
            beta = random.standard_normal(so_far.n_columns)
            null = beta - equations.solve(equations.product(beta))
            own = null[self._bounds[at][0] :] * occupied
            return occupied * residuals(own)

        return added - span_dimension(unexplained_part_of_null_vector)
