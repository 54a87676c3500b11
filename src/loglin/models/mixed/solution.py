"""A regression with random intercepts at the maximum of its marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.covariance.solution import Solution
from loglin.design.absorbed.penalised import Levels, PenalisedEquations
from loglin.design.matrices import Matrix
from loglin.design.rows import RowDesign
from loglin.families.objective import total
from loglin.families.row_likelihoods import RowLikelihood
from loglin.solvers.mixed.laplace import Laplace
from loglin.solvers.mixed.search import Peak, maximum


@dataclass(frozen=True, eq=False)
class MixedSolution(Solution):
    """Its means are those given the groups' effects, and its likelihood the marginal one."""

    peak: Peak
    null: Floats

    @classmethod
    def of(
        cls,
        plain: Solution,
        likelihood: RowLikelihood,
        design: RowDesign,
        levels: Levels,
        recoding: Matrix | None = None,
    ) -> "MixedSolution":
        """From the fit without groups, whose coefficients a `recoding` takes to the `design`'s.

        Penalised effects cannot run off, so separation and aliasing are the same as in that fit.
        """
        origin, basis = (
            own if recoding is None else recoding @ own for own in (plain.beta, plain.root)
        )
        is_open = plain.design.rows.reshape(-1, design.n_rows)
        separated = None if is_open.all() else ~is_open.all(axis=0)
        offset = plain.offset[-design.n_rows :]
        laplace = Laplace(
            likelihood, design, origin, basis, levels, offset, plain.frequency, separated
        )
        information = total(plain.family.variance, plain.frequency, plain.y, plain.mean)
        peak = maximum(laplace, information / len(is_open))
        parameters = peak.point.parameters
        beta = plain.beta + plain.root @ parameters[: laplace.rank]
        family = likelihood.family(laplace.split(parameters)[2])
        same = plain.y, plain.frequency, plain.offset, plain.design
        found = cls(family, *same, beta, plain.mean, peak, plain.inverse[1])
        return replace(found, mean=found.means_given(found.effects))

    @property
    def sds(self) -> Floats:
        return self.peak.laplace.split(self.peak.point.parameters)[1]

    @property
    def effects(self) -> Floats:
        """The groups' conditional modes."""
        return self.peak.laplace.effects(self.peak.point.parameters, self.peak.point.mode)

    def means_given(self, effects: Floats) -> Floats:
        laplace, mean = self.peak.laplace, np.empty(self.y.shape)
        fixed = laplace.fixed_part(laplace.split(self.peak.point.parameters)[0])
        face = self.design.rows.reshape(self.y.shape)
        for rows, eta in laplace.slices(fixed, effects):
            cells = np.where(face[..., rows], laplace.likelihood.cells(eta), -np.inf)
            mean[..., rows] = self.family.derivatives(self.y[..., rows], cells).mean
        return mean

    @cached_property
    def inverse(self) -> tuple[Floats, Floats]:
        laplace = self.peak.laplace
        return laplace.basis @ self.peak.roots[0][: laplace.rank], self.null

    @property
    def scale_root(self) -> Floats:
        """The rows that each standard deviation, and then any spread, adds to the `root`."""
        return self.peak.roots[0][self.peak.laplace.rank :]

    @property
    def variance_root(self) -> Floats:
        """The same for each variance."""
        return 2 * self.sds[:, None] * self.scale_root[: len(self.sds)]

    @property
    def effect_root(self) -> Floats:
        """The same for the groups' modes, as functions of the parameters."""
        return self.peak.roots[1]

    @property
    def equations(self) -> PenalisedEquations:
        return self.peak.laplace.equations(self.peak.point)

    def group_effects(self) -> Sequence[tuple[Floats, Floats]]:
        equations = self.equations
        given_parameters = equations.scales**2 * equations.variances()[0]
        errors = np.sqrt(given_parameters + np.square(self.effect_root).sum(axis=1))
        return [(self.effects[at] + 0, errors[at]) for at in self.peak.laplace.levels.positions]

    def log_variances(self) -> Floats:
        """Of each cell's log mean, with the variances known: the leverages' share of the model."""
        laplace = self.peak.laplace
        variance, slopes = (
            self.family.variance(self.y, self.mean),
            laplace.likelihood.log_mean_slopes(self.mean),
        )
        weights = self.repeated(ratio((self.mean * slopes) ** 2, variance))[-self.y.shape[-1] :]
        equations = PenalisedEquations(laplace.levels, weights, self.sds)
        information, falls = laplace.fixed_information(weights, equations)
        variances = equations.variances()[1]
        for own in np.linalg.inv(np.linalg.cholesky(information)):
            effects = laplace.levels.times(equations.scales * (falls @ own))
            variances += (laplace.design.times(laplace.basis @ own) - effects) ** 2
        return (slopes**2 * variances).ravel()

    @cached_property
    def df(self) -> int:
        return self.n_free(self.design.rows) - self.design.rank - len(self.sds)

    @cached_property
    def loglik(self) -> float:
        return float(self.peak.point.loglik)

    @cached_property
    def deviance(self) -> float:
        saturated = total(self.family.saturated_loglik, self.frequency, self.y)
        return max(2 * (saturated - self.loglik), 0.0)
