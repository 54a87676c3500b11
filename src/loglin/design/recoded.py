"""The design XQ, whose coefficients b stand for Qb: a submodel, as for a profile likelihood."""

from loglin.core.arrays import Floats, Integers
from loglin.design.base import DirectDesign
from loglin.design.matrices import Matrix
from loglin.design.rows import RowDesign


class RecodedDesign(DirectDesign):
    def __init__(self, original: DirectDesign, recoding: Matrix) -> None:
        self._original, self._recoding = original, recoding
        self.n_columns, self.rounding = recoding.shape[1], original.rounding

    def times(self, beta: Floats) -> Floats:
        return self._original.times(self._recoding @ beta)

    def transposed(self, values: Floats) -> Floats:
        return self._original.transposed(values) @ self._recoding

    def centred(self, weights: Floats, values: Floats) -> Floats:
        return self._original.centred(weights, values)

    def gram(self, weights: Floats) -> Floats:
        return self._recoding.T @ self._original.gram(weights) @ self._recoding

    def cross(self, codes: Integers, size: int, values: Floats) -> Matrix:
        assert isinstance(self._original, RowDesign)
        return self._original.cross(codes, size, values) @ self._recoding
