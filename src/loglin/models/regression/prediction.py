"""The linear predictors of new rows, with their errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.core.factor import Grouping
from loglin.core.words import cell_name
from loglin.design.matrices import dense, from_entries
from loglin.design.rows import RowDesign, row_design
from loglin.models.regression.sample import RowReader

if TYPE_CHECKING:
    from loglin.models.regression.fit import RegressionFit


@dataclass(frozen=True, eq=False)
class NewRows:
    fit: "RegressionFit"
    design: RowDesign
    codes: Sequence[Integers]
    """Their levels of the absorbed factors."""
    offset: Floats | int
    is_known: Mask

    @classmethod
    def read(cls, fit: "RegressionFit", reader: RowReader, with_offsets: bool) -> "NewRows":
        (layout, _, scaling), made = fit.standardised, reader.predictors(fit.sample.states)
        codes = {name: reader.codes(name, f, fit.levels[name]) for name, f in made.factors.items()}
        groups = [_group_codes(reader, grouping) for grouping in fit.sample.absorbed]
        atoms = fit.sample.terms.offsets * with_offsets
        offset = sum(reader.offset(atom, not fit.outcomes) for atom in atoms)
        is_known, slopes = reader.finish(), made.slopes
        if not is_known.all():
            slopes = {name: np.nan_to_num(values) for name, values in slopes.items()}
        design = row_design(layout, codes, scaling.applied(layout, slopes), reader.rows.n_rows)
        return cls(fit, design, groups, offset, is_known)

    @cached_property
    def positions(self) -> list[Integers]:
        """Of each row's effects among the coefficients."""
        starts = np.cumsum([0, *(grouping.size for grouping in self.fit.sample.absorbed)])
        return [levels + start for levels, start in zip(self.codes, starts, strict=False)]

    def slopes_of(self, matrix: Floats, i: int, j: int) -> Floats:
        """From the design's coefficients to those of the columns, in predictor i less j."""
        listed = matrix[self.fit.space.n_effects :]
        blocks = np.split(listed, len(listed) // self.design.n_columns)
        return blocks[i - 1] - blocks[j - 1] if j else blocks[i - 1]

    def _times(self, i: int, j: int, rows: slice, matrix: Floats) -> Floats:
        batch = self.design.select(rows)
        images = np.reshape([*map(batch.times, self.slopes_of(matrix, i, j).T)], (-1, batch.n_rows))
        return sum((matrix[own[rows]] for own in self.positions), images.T)

    def _effects_times(self, beta: Floats) -> Floats:
        return self._times(1, 0, slice(None), beta[:, None])[:, 0]

    def predictors(self, i: int, j: int) -> Floats:
        parameters = replace(self.fit.parameters, root=self.fit.parameters.root[:, :0])
        step = 2**22 // (parameters.slopes.shape[1] + 8)
        batches = (slice(start, start + step) for start in range(0, self.design.n_rows, step))
        eta = np.concatenate(
            [parameters.mapped(partial(self._times, i, j, rows)).estimate for rows in batches]
        )
        if self.codes:
            self._mend_absorbed(eta)
        eta[~self.is_known] = np.nan
        return eta + self.offset

    def _mend_absorbed(self, eta: Floats) -> None:
        fit = self.fit
        if len(self.codes) > 1:
            # Levels that the data never link have no common scale.
            null = fit.solution.design.null_effects(fit.solution.weights, 1)[:, 0]
            eta[np.isfinite(eta) & (np.abs(self._effects_times(null)) > 1e-5)] = np.nan
        if np.isnan(eta).any() and np.isfinite(fit.effects.estimate).all():
            for grouping, levels in zip(fit.sample.absorbed, self.codes, strict=True):
                is_empty = (sums_by(grouping.codes, fit.counts, grouping.size) == 0)[levels]
                eta[is_empty & np.isnan(eta)] = -np.inf

    def with_errors(self, i: int, j: int) -> tuple[Floats, Floats]:
        fit, eta = self.fit, self.predictors(i, j)
        root = np.hstack([fit.parameters.root, fit.covariance.unseen_root])
        if not self.codes:
            # A root of many columns is costly to carry to every row, and look-ups do as well.
            root = self.slopes_of(root, i, j)
            variances = self.design.quadratic(root @ root.T)
        elif fit.solution.design.has_variances:
            variances = fit.covariance.effect_variances(self.codes, self._effects_times)
            variances = variances + sum(self._effects_times(beta) ** 2 for beta in root.T)
        else:
            variances = np.full(len(eta), np.nan)
        errors = np.sqrt(np.maximum(variances, 0)) * fit.origin.error_scale
        return eta, np.where(np.isfinite(eta), errors, np.nan)

    def gradients(self, groups: Integers, size: int, slopes: Floats) -> Floats:
        effects = [
            dense(from_entries(groups, levels, slopes[0], (size, grouping.size)))
            if size > 1
            else sums_by(levels, slopes[0], grouping.size)[None]
            for grouping, levels in zip(self.fit.sample.absorbed, self.codes, strict=True)
        ]
        design = self.design
        listed = [
            dense(design.cross(groups, size, own)) if size > 1 else design.transposed(own)[None]
            for own in slopes
        ]
        return np.hstack([*effects, *listed])


def _group_codes(reader: RowReader, grouping: Grouping) -> Integers:
    codes = {
        name: reader.codes(name, reader.factor(name), part.levels)
        for name, part in grouping.parts.items()
    }
    if len(codes) == 1:
        return next(iter(codes.values()))
    sizes = [part.n_levels for part in grouping.parts.values()]
    seen = np.unique(np.ravel_multi_index([part.codes for part in grouping.parts.values()], sizes))
    wanted = np.ravel_multi_index(list(codes.values()), sizes)
    unseen = ~np.isin(wanted, seen) & reader.finish()
    row = int(unseen.argmax())
    cell = cell_name({name: grouping.parts[name].levels[at[row]] for name, at in codes.items()})
    reader.unseen(unseen, f"{cell}.")
    return np.minimum(np.searchsorted(seen, wanted), len(seen) - 1)
