"""The design of a binomial logit in which each matched set has an effect without a column.

Only differences within a set count, so X is held as each row less one of its set. A predictor that
is constant within sets is then exactly 0, however much it varies between them.
"""

from typing import Self

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, ratio, sums_by
from loglin.core.factor import Grouping
from loglin.core.system.memory import require_room
from loglin.design.logit import LogitDesign
from loglin.design.matrices import Matrix, dense, scatter
from loglin.design.rows import RowDesign


class MatchedDesign(LogitDesign):
    def __init__(self, matrix: Floats, sets: Grouping, rounding: float) -> None:
        self.matrix, self.sets = matrix, sets
        super().__init__(_plain_design(matrix, rounding), 2)

    @classmethod
    def of(cls, predictors: RowDesign, sets: Grouping) -> Self:
        what = f"A conditional logit of {predictors.n_columns:,} coefficients"
        require_room(3 * predictors.n_rows * predictors.n_columns, what, "Fit a smaller one.")
        matrix, rounding = dense(predictors.matrix()), max(predictors.rounding, 1e-16)
        return cls(_differences(matrix, sets, np.arange(len(matrix)), rounding), sets, rounding)

    def _by_row(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's weight, once its total is profiled out, and its share of its set's."""
        controls, cases = self._by_outcome(weights)
        own, codes = ratio(controls * cases, controls + cases), self.sets.codes
        return own, ratio(own, sums_by(codes, own, self.sets.size)[codes])

    def centred(self, weights: Floats, values: Floats) -> Floats:
        (controls, cases), (_, shares) = self._by_outcome(values), self._by_row(weights)
        effects = sums_by(self.sets.codes, shares * (cases - controls), self.sets.size)
        shifted = np.concatenate([controls, cases - effects[self.sets.codes]])
        return super().centred(weights, shifted)

    def gram(self, weights: Floats) -> Floats:
        (own, shares), codes = self._by_row(weights), self.sets.codes
        matrix = self.matrix
        if not own.all():
            matrix = _differences(matrix, self.sets, np.flatnonzero(own), self.rounding)
        within = scatter(codes, shares, self.sets.size, matrix).take(codes, axis=0)
        within -= matrix
        within *= np.sqrt(own)[:, None]
        return within.T @ within

    def is_surely_full_rank(self, rows: Mask) -> bool:
        return False

    def recoded(self, recoding: Matrix) -> "MatchedDesign":
        # Rounding would turn a column that is constant within sets into a faint copy of another.
        recoding = np.where(np.abs(recoding := dense(recoding)) > 1e-13, recoding, 0)
        return MatchedDesign(
            _cleaned(self.matrix @ recoding, self.rounding), self.sets, self.rounding
        )

    def of_pairs(self, cases: Integers, controls: Integers) -> RowDesign:
        """The design of the log odds that a pair's control, and not its case, is the case."""
        return _plain_design(self.matrix[controls] - self.matrix[cases], self.rounding)


def _differences(matrix: Floats, sets: Grouping, among: Integers, rounding: float) -> Floats:
    """Each row less one of its set, which is `among` these if any is."""
    chosen = np.zeros(sets.size, np.intp)
    chosen[sets.codes[among]] = among
    return _cleaned(matrix - matrix.take(chosen[sets.codes], axis=0), rounding)


def _cleaned(matrix: Floats, rounding: float) -> Floats:
    matrix[np.abs(matrix) < 100 * rounding] = 0
    return matrix


def _plain_design(matrix: Floats, rounding: float) -> RowDesign:
    return RowDesign(matrix, np.arange(matrix.shape[1]), [], rounding)
