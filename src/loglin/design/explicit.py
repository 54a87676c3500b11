"""A design whose matrix is at hand, as the Jacobian of a model that is not linear."""

import numpy as np

from loglin.core.arrays import Floats
from loglin.design.base import DirectDesign
from loglin.design.matrices import Matrix, dense


class ExplicitDesign(DirectDesign):
    # The entries come from an iteration.
    rounding = 1e-10

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.n_columns = matrix, matrix.shape[1]

    def times(self, beta: Floats) -> Floats:
        return self.matrix @ beta

    def transposed(self, values: Floats) -> Floats:
        return values @ self.matrix

    def gram(self, weights: Floats) -> Floats:
        return dense(self.matrix.T @ (self.matrix * weights[:, None]))

    def quadratic(self, matrix: Floats) -> Floats:
        step = max(2**22 // self.n_columns, 1)
        batches = (
            self.matrix[start : start + step] for start in range(0, self.matrix.shape[0], step)
        )
        return np.concatenate([((rows @ matrix) * dense(rows)).sum(axis=1) for rows in batches])
