"""The design XQ, whose coefficients b stand for Qb: a submodel, as for a profile likelihood."""

from loglin.core.arrays import Floats, Integers
from loglin.design.base import DirectDesign
from loglin.design.matrices import Matrix
from loglin.design.rows import RowDesign


class RecodedDesign(DirectDesign):
    def __init__(self, original: DirectDesign, recoding: Matrix) -> None:
        self.original, self.recoding = original, recoding
        self.n_columns, self.rounding = recoding.shape[1], original.rounding

    def times(self, beta: Floats) -> Floats:
        return self.original.times(self.recoding @ beta)

    def transposed(self, values: Floats) -> Floats:
        return self.original.transposed(values) @ self.recoding

    def centred(self, weights: Floats, values: Floats) -> Floats:
        return self.original.centred(weights, values)

    def gram(self, weights: Floats) -> Floats:
        return self.recoding.T @ self.original.gram(weights) @ self.recoding

    def quadratic(self, matrix: Floats) -> Floats:
        return self.original.quadratic(self.recoding @ (self.recoding @ matrix).T)

    def cross(self, codes: Integers, size: int, values: Floats) -> Matrix:
        assert isinstance(self.original, RowDesign)
        return self.original.cross(codes, size, values) @ self.recoding
