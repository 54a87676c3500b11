"""The several predictors of new rows, with their errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.design.blocks import BlockDesign
from loglin.design.matrices import dense
from loglin.design.rows import row_design
from loglin.models.covariates import Values
from loglin.models.observations import Counterfactual
from loglin.models.regression.blocks.description import lacks_excess
from loglin.models.regression.covariates import reader_of
from loglin.models.regression.sample import RowReader

if TYPE_CHECKING:
    from loglin.models.regression.blocks.fit import BlockFit


@dataclass(frozen=True, eq=False)
class BlockRows:
    fit: "BlockFit"
    design: BlockDesign
    is_known: Mask

    @classmethod
    def read(cls, fit: "BlockFit", reader: RowReader) -> "BlockRows":
        made = reader.predictors(fit.sample.states)
        codes = {name: reader.codes(name, f, fit.levels[name]) for name, f in made.factors.items()}
        slopes = {name: np.nan_to_num(values) for name, values in made.slopes.items()}
        parts = [
            row_design(layout, codes, scaling.applied(layout, slopes), reader.rows.n_rows)
            for layout, _, scaling in fit.parts
        ]
        return cls(fit, fit.family.block_design(parts, len(fit.outcomes)), reader.finish())

    def _weights(self, i: int, j: int) -> Floats:
        numbers = np.arange(1, self.design.shape[0] + 1)
        return (numbers == i) - 1.0 * (numbers == j)

    def _times(self, i: int, j: int, rows: slice, matrix: Floats) -> Floats:
        batch, weights = self.design.select(rows), self._weights(i, j)
        images = [batch.combination(weights, beta) for beta in matrix.T]
        return np.reshape(images, (-1, batch.shape[1])).T

    def predictors(self, i: int, j: int) -> Floats:
        if (i - 1, j) == (self.fit.family.optional_predictor, 0) and lacks_excess(self.fit):
            # It has vanished as a whole, whichever way its coefficients ran.
            return np.where(self.is_known, -np.inf, np.nan)
        parameters = replace(self.fit.parameters, root=self.fit.parameters.root[:, :0])
        step = 2**22 // (parameters.slopes.shape[1] + 8)
        batches = (slice(start, start + step) for start in range(0, len(self.is_known), step))
        eta = [parameters.mapped(partial(self._times, i, j, rows)).estimate for rows in batches]
        return np.where(self.is_known, np.concatenate(eta), np.nan)

    def with_errors(self, offset: Floats | int, i: int, j: int) -> tuple[Floats, Floats]:
        """The `offset` is the first predictor's."""
        fit, weights = self.fit, self._weights(i, j)
        root = np.hstack([fit.parameters.root, fit.covariance.unseen_root])
        variances = sum(self.design.combination(weights, beta) ** 2 for beta in root.T)
        eta = self.predictors(i, j) + (weights[0] * offset if weights[0] else 0)
        return eta, np.sqrt(variances + np.zeros(len(eta))) * fit.origin.error_scale

    def gradients(self, groups: Integers, size: int, slopes: Floats) -> Floats:
        if size == 1:
            return self.design.transposed(slopes)[None]
        return dense(self.design.cross(groups, size, slopes))


def settings(fit: "BlockFit", rows: Values, n_rows: int) -> Callable[[Values], Counterfactual]:
    return lambda own: BlockRows.read(fit, reader_of(fit.covariates, {**rows, **own}, n_rows))
