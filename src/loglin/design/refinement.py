"""Solve the normal equations where forming X'WX has lost the digits that matter.

X'WX squares the condition of X. If the rows with weight differ only in the sixth digit of a slope,
it cannot tell that slope from the intercept. So the columns that it leaves in doubt are taken back
to the rows: their residuals on the others are computed there, and factored by QR.
"""

from typing import TYPE_CHECKING

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.design.equations import Cholesky

if TYPE_CHECKING:
    from loglin.design.base import DirectDesign

# A column is in doubt if the others leave less than this share of its sum of squares.
_DOUBTFUL = 1e-8
# It is dependent if they leave less than this share of its length.
_DEPENDENT = 1e-11
_FEW_COLUMNS, _FEW_ENTRIES = 8, 10**6


class RefinedFactor:
    """What a `Cholesky` factor offers, with twice the digits."""

    def __init__(
        self,
        design: "DirectDesign",
        weights: Floats,
        gram: Floats,
        coarse: Cholesky,
        doubtful: Integers,
        n_offered: int,
    ) -> None:
        from scipy.linalg import qr, solve_triangular

        directions = coarse.eliminating(gram, doubtful)
        noise = weights.sum() * (100 * design.rounding / _DEPENDENT) ** 2
        directions /= np.sqrt((gram.diagonal() + noise) @ directions**2)
        residuals = np.empty((len(weights), len(doubtful)), order="F")
        for direction, column in zip(directions.T, residuals.T, strict=True):
            for _ in range(2):
                left = design.centred(weights, design.times(direction))
                direction -= coarse.solve(design.transposed(weights * left))
            column[:] = np.sqrt(weights) * design.centred(weights, design.times(direction))
        upper, order = qr(residuals, mode="r", pivoting=True, overwrite_a=True)
        rank = int(np.count_nonzero(np.abs(upper.diagonal()) > _DEPENDENT))
        root = solve_triangular(upper[:rank, :rank], directions[:, order[:rank]].T, trans="T").T

        self.kept = np.concatenate([coarse.kept, doubtful[order[:rank]]])
        self.root = np.hstack([coarse.root, root])
        self.is_degenerate = len(self.kept) < n_offered
        self.is_exact = not self.is_degenerate
        self._null = directions[:, order[rank:]] - root @ upper[:rank, rank:]
        self._null /= np.abs(self._null).max(axis=0, initial=0)

    def solve(self, score: Floats, tolerance: float = 0.0) -> Floats:
        return self.root @ (self.root.T @ score)

    def null_space(self, gram: Floats) -> Floats:
        """Of the matrix that was factored, if all its columns were offered."""
        empty = np.flatnonzero(gram.diagonal() <= 0)
        return np.hstack([self._null, np.arange(len(gram))[:, None] == empty])


def refined(
    design: "DirectDesign", weights: Floats, gram: Floats, columns: Integers | None, plain: Cholesky
) -> RefinedFactor | None:
    """None if no column is in doubt, or so many that it would take too long."""
    offered = np.arange(len(gram)) if columns is None else columns
    # Beside a column this faint, the rounding of its entries would pass for a residual.
    is_faint = gram.diagonal()[offered] * _DOUBTFUL < weights.sum() * (100 * design.rounding) ** 2
    if plain.least_pivot >= _DOUBTFUL and not is_faint.any():
        return None
    coarse = Cholesky(gram, offered[~is_faint], _DOUBTFUL)
    doubtful = np.setdiff1d(offered[gram.diagonal()[offered] > 0], coarse.kept)
    if not 0 < len(doubtful) <= max(_FEW_COLUMNS, _FEW_ENTRIES // len(weights)):
        return None
    return RefinedFactor(design, weights, gram, coarse, doubtful, len(offered))
