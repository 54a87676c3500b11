"""A model fitted to a complete table."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, ratio
from loglin.core.errors import LoglinError
from loglin.core.labels import Levels
from loglin.core.margins import margin
from loglin.core.system.memory import require_room
from loglin.core.table import Table
from loglin.design.coding import Coding, TermLabels
from loglin.design.matrices import Matrix
from loglin.families import statistics as fit_statistics
from loglin.families.objective import Poisson
from loglin.formula.model import Model
from loglin.models.fitted import Observations, Profile
from loglin.models.table.cells import Cells, Origin
from loglin.models.table.emptied_cells import describe_emptied
from loglin.models.table.special_terms import Scores
from loglin.solvers.newton import Likelihood
from loglin.solvers.parameters import MAX_COVARIANCE_ORDER, Effects, Parameters

if TYPE_CHECKING:
    from loglin.design.rows import RowDesign
    from loglin.design.table.yates import YatesDesign

TableDesign: TypeAlias = "YatesDesign | RowDesign"


@dataclass(frozen=True, eq=False)
class TableFit(Observations):
    """All that follows from the fitted counts. Subclasses know the design."""

    model: Model
    cells: Cells
    coding: Coding
    mean: Floats
    """The fitted counts, flat."""
    rank: int
    """Of the design on the facial set."""

    @abstractmethod
    def build_design(self) -> TableDesign: ...

    @abstractmethod
    def design_rows(self, cells: Integers) -> Matrix:
        """The rows of X for some cells."""

    @abstractmethod
    def labels(self) -> list[TermLabels]: ...

    @abstractmethod
    def reported(self, parameters: Parameters) -> Parameters:
        """The design's coefficients in the coding that was asked for."""

    @property
    def given_scores(self) -> Scores | None:
        """What a submodel needs to use the same scores."""
        return None

    @property
    def levels(self) -> Levels:
        return self.observed.levels

    @property
    def origin(self) -> Origin:  # type: ignore[override]
        return self.cells.origin

    @property
    def fixed(self) -> tuple[str, ...] | None:
        return self.cells.fixed

    @property
    def counts(self) -> Floats:
        return self.cells.observed.array.ravel()

    @property
    def observed(self) -> Table:
        return self.cells.observed

    @cached_property
    def fitted(self) -> Table:
        return self.observed.with_values(self.mean)

    @cached_property
    def face(self) -> Mask:
        return self.mean > 0

    @property
    def possible(self) -> Mask:
        return self.cells.possible

    @property
    def offset(self) -> Floats:
        return self.cells.offset

    @property
    def n_params(self) -> int:
        return self.full_rank - self.cells.n_fixed

    @property
    def dissimilarity(self) -> float:
        return fit_statistics.dissimilarity(self.counts, self.mean)

    @cached_property
    def df(self) -> int:
        return int(np.count_nonzero(self.face)) - self.rank

    @property
    def mle_exists(self) -> bool:
        return self.df + self.rank == self.cells.n_possible

    @cached_property
    def deviance(self) -> float:
        return fit_statistics.poisson_deviance(self.counts, self.mean) if self.df else 0.0

    @cached_property
    def pearson(self) -> float:
        return fit_statistics.pearson_statistic(self.counts, self.mean) if self.df else 0.0

    @property
    def loglik(self) -> float:
        return self.cells.saturated_loglik - self.deviance / 2

    @cached_property
    def null_deviance(self) -> float:
        shares = np.ones_like(self.counts) if self.cells.seed is None else self.cells.seed.ravel()
        mean = shares * (self.sample_size / shares.sum())
        return fit_statistics.poisson_deviance(self.counts, mean)

    @property
    def null_df(self) -> int:
        return self.cells.n_possible - 1

    @property
    def sample_size(self) -> float:
        return self.observed.total

    @property
    def is_testable(self) -> bool:
        return self.cells.origin.has_sample_size

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.cells.origin.notes)
        if not self.mle_exists:
            possible, face = (
                mask.reshape(self.observed.shape) for mask in (self.possible, self.face)
            )
            emptied = describe_emptied(possible & ~face, possible, self.observed, self.model)
            notes.append(
                "The maximum likelihood estimate lies on the boundary. Fitted as exactly 0, and "
                f"not counted in df: {emptied}."
            )
        if self.is_testable and self.df:
            notes += fit_statistics.small_counts_notes(self.counts, self.mean)
        return tuple(notes)

    def margin(self, variables: Sequence[str]) -> Table:
        return self.fitted.margin(*variables)

    def residuals(self, kind: str) -> Table:
        values = raw = self.counts - self.mean
        if kind == "deviance":
            deviances = fit_statistics.poisson_deviances(self.counts, self.mean)
            values = fit_statistics.signed_roots(deviances, raw)
        elif kind != "raw":
            values = ratio(raw, np.sqrt(self.mean))
        if kind == "adjusted":
            values = fit_statistics.adjusted(
                values * self.origin.error_scale,
                np.where(self.face, self.mean * self.variances(), 1),
            )
        return self.observed.with_values(np.where(self.cells.possible, values, np.nan))

    def variances(self) -> Floats:
        """Of the log of each positive fitted count, under Poisson sampling."""
        root = self.parameters.root
        return self.design.quadratic(root @ root.T)

    def sampled_variances(self) -> Floats:
        """Of the log of each fitted count under the sampling scheme; NaN where it is 0."""
        variances = self.variances().reshape(self.observed.shape)
        if (fixed := self.cells.fixed) is not None:
            totals = margin(self.observed.array, self.observed.axes(fixed))
            variances = np.maximum(variances - ratio(np.ones(1), totals), 0)
        return np.where(self.face, variances.ravel() * self.origin.error_scale, np.nan)

    @property
    def fitted_errors(self) -> Table:
        return self.observed.with_values(self.mean * np.sqrt(self.sampled_variances()))

    def linear_predictor(self, cells: Integers) -> tuple[Floats, Floats]:
        """The log count, or log rate, of some cells, and its standard error."""
        eta = np.where(self.face, self.log_rates, -np.inf)[cells]
        errors = np.sqrt(self.sampled_variances()[cells])
        if self.cells.has_exposure and (unexposed := ~self.possible[cells]).any():
            # A cell without exposure has a rate all the same, if the others determine it.
            rates = self.sampled_parameters.mapped(self.design_rows(cells[unexposed]).__matmul__)
            eta[unexposed], errors[unexposed] = rates.estimate, rates.std_error
        return eta, errors

    @property
    def probabilities(self) -> Table:
        return self.fitted.proportions()

    @cached_property
    def design(self) -> TableDesign:
        """On the facial set."""
        order = sum(term.size for term in self.labels())
        if self.full_rank > MAX_COVARIANCE_ORDER:
            raise LoglinError(
                f"This needs the covariance of {self.full_rank:,} parameters, and the limit is "
                f"{MAX_COVARIANCE_ORDER:,}. Merge levels, or fit a smaller model."
            )
        require_room(5 * order**2, "The covariance matrix", "Fit a smaller model.")
        return self.build_design().on(self.face)

    @property
    def log_rates(self) -> Floats:
        """The linear predictor without the exposure, and 0 off the facial set."""
        seed = self.cells.seed
        rates = self.mean if seed is None else ratio(self.mean, seed.ravel())
        return np.log(rates + ~self.face)

    @cached_property
    def parameters(self) -> Parameters:
        """The design's own coefficients."""
        design, log_rates = self.design, self.log_rates
        factor = design.normal_equations(self.mean)
        weights, solver = self.mean, factor
        if not factor.is_exact:
            # The least means are lost beside the greatest, but any weights give the coefficients.
            weights = self.face.astype(np.float64)
            solver = design.normal_equations(weights)
            if factor.is_degenerate:
                factor = design.normal_equations(self.mean + 1e-15 * self.mean.max() * weights)
        beta = solver.solve(design.transposed(weights * log_rates))
        # One round of refinement restores the digits lost where counts differ vastly.
        beta += solver.solve(design.transposed(weights * (log_rates - design.times(beta))))
        emptied = self.cells.possible & ~self.face
        return Parameters.of_design(design, beta, factor.root, design.null_space(), emptied)

    @cached_property
    def sampled_parameters(self) -> Parameters:
        """Under the sampling scheme: each fixed total takes one direction out of the covariance."""
        if self.cells.fixed is None:
            return self.parameters
        totals = margin(self.observed.array, self.observed.axes(self.cells.fixed))
        strata = np.broadcast_to(
            np.arange(totals.size).reshape(totals.shape), self.observed.shape
        ).ravel()
        moments = [
            self.design.transposed(self.mean * (strata == at)) / math.sqrt(totals.flat[at])
            for at in np.flatnonzero(totals).tolist()
        ]
        root = self.parameters.root
        directions = np.array(moments) @ root
        return replace(self.parameters, root=root - root @ directions.T @ directions)

    def profile(self) -> Profile:
        self.cells.origin.require_sample_size()
        likelihood = Likelihood(self.design, Poisson(self.counts), self.offset)
        each = replace(self.parameters, root=np.eye(self.design.n_columns))
        return Profile(likelihood, self.face, self.parameters, self.reported(each).root)

    @cached_property
    def effects(self) -> Effects:
        effects = self.find_effects()
        errors = effects.std_error
        if self.cells.fixed is not None:
            # What the fixed totals determine has no error, only rounding.
            errors = np.where(errors**2 * self.sample_size < 1e-12, 0, errors)
        return replace(effects, std_error=errors * self.origin.error_scale)

    def find_effects(self) -> Effects:
        reported = self.reported(self.sampled_parameters)
        return Effects(self.labels(), reported.estimate, reported.std_error)

    def covariance(self) -> Floats:
        return self.reported(self.sampled_parameters).covariance * self.origin.error_scale
