"""Predictions for a group that the fit knows, and means over the population of groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from loglin.core.arrays import Floats, Integers, sums_by
from loglin.core.factor import Factor, Grouping
from loglin.core.labels import names_among, number_in
from loglin.families.row_likelihoods import Marginal, RowLikelihood
from loglin.models.observations import Counterfactual
from loglin.models.regression.prediction import NewRows
from loglin.models.regression.sample import RowReader

if TYPE_CHECKING:
    from loglin.models.mixed.fit import MixedFit


@dataclass(frozen=True, eq=False)
class OverGroups:
    """Rows whose means are averaged over all random intercepts, of this total variance."""

    rows: Counterfactual
    likelihood: RowLikelihood
    variance: float

    @cached_property
    def _marginal(self) -> Marginal:
        return self.likelihood.marginal(self.rows.predictors(1, 0), np.array([self.variance]))

    def predictors(self, i: int, j: int) -> Floats:
        return self._marginal.eta

    def gradients(self, groups: Integers, size: int, slopes: Floats) -> Floats:
        """In the variance, and then the coefficients."""
        slope, variance_slope = np.nan_to_num(self._marginal[1:])
        fixed = self.rows.gradients(groups, size, slopes * slope)
        return np.column_stack([sums_by(groups, slopes[0] * variance_slope, size), fixed])


@dataclass(frozen=True, eq=False)
class GroupedRows:
    """New rows, each with the effects of its known groups, and averaged over its new ones."""

    fit: "MixedFit"
    fixed: NewRows
    codes: Sequence[Integers]
    """Their groups in each grouping; −1 for a new one."""

    @classmethod
    def read(cls, fit: "MixedFit", reader: RowReader, with_offsets: bool) -> "GroupedRows":
        codes = [_group_codes(reader, grouping) for grouping in fit.groupings]
        return cls(fit, NewRows.read(fit.within_groups, reader, with_offsets), codes)

    @cached_property
    def _known(self) -> sparse.csr_array:
        """For each row, a 1 at each effect that it has."""
        levels, is_known = self.fit.solution.peak.laplace.levels, np.array(self.codes) >= 0
        at = np.array([own[codes] for own, codes in zip(levels.positions, self.codes, strict=True)])
        entries = np.ones(is_known.sum()), (is_known.nonzero()[1], at[is_known])
        return sparse.csr_array(entries, (at.shape[1], levels.size))

    def with_errors(self, i: int, j: int) -> tuple[Floats, Floats]:
        solution, known, is_new = self.fit.solution, self._known, np.transpose(self.codes) < 0
        eta, slope, variance_slope = solution.peak.laplace.likelihood.marginal(
            self.fixed.predictors(1, 0) + known @ solution.effects, is_new @ solution.sds**2
        )
        variances = slope**2 * solution.equations.variances_of(known)
        roots = solution.root.T, solution.effect_root.T, solution.variance_root.T
        for beta, effects, of_variances in zip(*roots, strict=True):
            moved = self.fixed.design.times(beta) + known @ effects
            variances += (slope * moved + variance_slope * (is_new @ of_variances)) ** 2
        return eta, np.where(np.isfinite(eta), np.sqrt(variances), np.nan)


def _group_codes(reader: RowReader, grouping: Grouping) -> Integers:
    """Each row's group; −1 for one that is new, and for all if the rows do not say."""
    if len(names_among(grouping.parts, tuple(reader.rows.columns))) < len(grouping.parts):
        return np.full(reader.rows.n_rows, -1)
    example = np.empty(grouping.size, np.intp)
    example[grouping.codes] = np.arange(len(grouping.codes))
    # The fit's groups and the new rows are numbered together, with 0 for a label that is new.
    both = {
        name: Factor(
            np.r_[own.codes[example], _positions(reader.factor(name), own.levels)] + 1,
            range(own.n_levels + 1),
        )
        for name, own in grouping.parts.items()
    }
    joint = Grouping.of(both)
    groups = np.full(joint.size, -1)
    groups[joint.codes[: grouping.size]] = np.arange(grouping.size)
    return groups[joint.codes[grouping.size :]]


def _positions(factor: Factor, levels: Sequence[str]) -> Integers:
    """Of each row's label among the levels, by its text or else as a number; or −1."""
    by_text = {label: at for at, label in enumerate(levels)}
    by_number = {n: at for label, at in by_text.items() if (n := number_in(label)) is not None}
    found = [by_text.get(own, by_number.get(number_in(own), -1)) for own in factor.levels]  # type: ignore[arg-type]
    return np.array([*found, -1])[factor.codes]
