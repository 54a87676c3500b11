"""A model fitted to a complete table."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, ratio
from loglin.core.descriptor import on_cells
from loglin.core.errors import LoglinError
from loglin.core.labels import Levels
from loglin.core.margins import margin
from loglin.core.records import Records, joint_codes
from loglin.core.system.memory import require_room
from loglin.core.table import Table
from loglin.covariance.base import Test
from loglin.covariance.estimates import Estimates
from loglin.design.base import DirectDesign
from loglin.design.coding import Coding, TermLabels
from loglin.design.matrices import Matrix
from loglin.families.base import Contrast
from loglin.families.logit import Multinomial
from loglin.families.objective import LogLikelihood, total
from loglin.families.poisson import poisson_deviance
from loglin.formula.model import Model
from loglin.models.covariates import Covariate, Values
from loglin.models.fitted import Description, Fitted, Outcome, TermTest, different_data
from loglin.models.margins import Margins, matching_cells
from loglin.models.observations import Observations, Profile, small_counts_notes
from loglin.models.origin import Origin
from loglin.models.table.cells import Cells
from loglin.models.table.description import table_description
from loglin.models.table.emptied_cells import describe_emptied
from loglin.models.table.prediction import ChosenCells
from loglin.solvers.newton import Likelihood
from loglin.solvers.parameters import MAX_COVARIANCE_ORDER, Effects, Parameters

if TYPE_CHECKING:
    from loglin.models.regression.sample import RowReader


@dataclass(frozen=True, eq=False)
class TableFit(Margins, Observations):
    """All that follows from the fitted counts. Subclasses know the design."""

    model: Model
    cells: Cells
    coding: Coding
    mean: Floats
    rank: int

    needs = "a complete table"
    instead = "Fit one with ll.glm, or use logit()."

    @abstractmethod
    def refit(self, model: Model) -> TableFit:
        """A submodel's fit to the same cells."""

    @abstractmethod
    def build_design(self) -> DirectDesign: ...

    @abstractmethod
    def design_rows(self, cells: Integers) -> Matrix:
        """The rows of X for some cells."""

    @abstractmethod
    def labels(self) -> list[TermLabels]: ...

    @abstractmethod
    def reported(self, parameters: Parameters) -> Parameters:
        """The design's coefficients in the coding that was asked for."""

    def unreduced(self, parameters: Parameters) -> Parameters:
        """The same, with no aliased coefficient set to 0."""
        return self.reported(parameters)

    def whole_rows(self, cells: Integers) -> Matrix:
        """The rows of X for some cells, with each column in units that make it whole."""
        return self.design_rows(cells)

    @property
    def levels(self) -> Levels:
        return self.observed.levels

    @property
    def origin(self) -> Origin:  # type: ignore[override]
        return self.cells.origin

    @property
    def fixed(self) -> tuple[str, ...] | None:  # type: ignore[override]
        return self.cells.fixed

    @property
    def counts(self) -> Floats:
        return self.cells.observed.array.ravel()

    @property
    def observed(self) -> Table:
        return self.cells.observed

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
    def size_column(self) -> str | None:
        return (self.cells.exposure_column or "exposure") if self.cells.has_exposure else None

    @property
    def outcome(self) -> Outcome | None:
        if not self.cells.has_exposure:
            return None
        name = "Rate" + f" of {self.origin.count_column}" * bool(self.origin.count_column)
        return Outcome("the rate", self.family.ratio_name, name, self.size_column)

    @property
    def references(self) -> dict[str, str]:
        factors = {name: self.cells.descriptors[name].labels for name in self.model.descriptors}
        bases = {n: labels[self.coding.reference(n)] for n, labels in factors.items() if labels}
        return super().references | bases

    def is_undescribed(self, cells: Integers) -> Mask:
        """Which of these cells the model says nothing of, as for want of a `cell()` value."""
        lacks = np.zeros(cells.shape, bool)
        for name in self.model.descriptors:
            values = on_cells(self.cells.descriptors[name].varying(), self.observed)
            lacks |= np.isnan(values[cells])
        return lacks

    @property
    def n_params(self) -> int:
        return self.full_rank - self.cells.n_fixed

    @property
    def effective_params(self) -> float:
        """What AIC counts: in a survey, the sum of the parameters' design effects."""
        return self.n_params

    @cached_property
    def df(self) -> int:
        return int(np.count_nonzero(self.face)) - self.rank

    @property
    def mle_exists(self) -> bool:
        return self.df + self.rank == self.cells.n_possible

    @cached_property
    def deviance(self) -> float:
        return poisson_deviance(self.counts, self.mean) if self.df else 0.0

    @cached_property
    def pearson(self) -> float:
        return total(self.family.pearson_terms, None, self.counts, self.mean) if self.df else 0.0

    @property
    def loglik(self) -> float:
        return self.cells.saturated_loglik - self.deviance / 2

    @cached_property
    def null_deviance(self) -> float:
        shares = np.ones_like(self.counts) if self.cells.seed is None else self.cells.seed.ravel()
        return poisson_deviance(self.counts, shares * (self.sample_size / shares.sum()))

    @property
    def null_df(self) -> int:
        return self.cells.n_possible - 1

    @property
    def sample_size(self) -> float:
        return self.observed.total

    @property
    def is_testable(self) -> bool:
        return self.origin.has_sample_size

    @property
    def has_profile(self) -> bool:
        return self.origin.has_sample_size

    @property
    def description(self) -> Description:
        return table_description(self, self.cells.has_exposure, self.cells.seed is None)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = [*self.term_notes, *self.origin.notes]
        if not self.mle_exists:
            possible, face = (m.reshape(self.observed.shape) for m in (self.possible, self.face))
            emptied = describe_emptied(possible & ~face, possible, self.observed, self.model)
            notes.append(
                "The maximum likelihood estimate lies on the boundary. Fitted as exactly 0, and "
                f"not counted in df: {emptied}."
            )
        if self.is_testable and self.df:
            notes += small_counts_notes(self.counts, self.mean)
        return tuple(notes)

    @property
    def term_notes(self) -> Sequence[str]:
        """What its terms have assumed, and which are aliased."""
        return ()

    def arranged(self, values: Floats) -> Table:
        return self.observed.with_values(values)

    def location(self, at: int) -> dict[str, str]:
        return self.observed.labels_at(at)

    def margin(self, variables: Sequence[str]) -> Table:
        return self.fitted.margin(*variables)

    def complete(self, purpose: str, term: Sequence[str] = ()) -> Self:
        return self

    def neighbourhood(self, variable: str) -> Self:
        return self

    def residuals(self, kind: str) -> Table:
        return self.arranged(np.where(self.possible, super().residuals(kind).array.ravel(), np.nan))

    def observed_errors(self, table: Table, corners: Integers, signs: Floats) -> Floats:
        """Errors of signed sums of a margin's log counts. The second last axis lists the cells."""
        with np.errstate(divide="ignore"):
            variances = (1 / table.array.ravel()[corners]).sum(axis=-2)
        return np.sqrt(variances)

    @property
    def probabilities(self) -> Table:
        return self.fitted.proportions()

    def log_variances(self) -> Floats:
        return self.design.log_variances(self.mean, self.parameters.root)

    def log_errors(self) -> Floats:
        """The standard error of each log mean under the sampling scheme; NaN where it is 0."""
        variances = self.log_variances().reshape(self.observed.shape)
        if self.fixed is not None:
            totals = margin(self.observed.array, self.observed.axes(self.fixed))
            variances = np.maximum(variances - ratio(np.ones(1), totals), 0)
        return np.sqrt(np.where(self.face, variances.ravel() * self.origin.error_scale, np.nan))

    def predictor(self, reader: RowReader, with_offsets: bool) -> Contrast:
        chosen = self.counterfactual({}, reader.rows.n_rows)(self.codes_in(reader))
        return lambda i, j: (chosen.predictors(i, j), chosen.errors())

    @cached_property
    def covariates(self) -> Mapping[str, Covariate]:
        table = self.observed
        codes = np.indices(table.shape, np.min_scalar_type(-max(table.shape)))
        return {
            name: Covariate(name, own.ravel(), labels, name in table.ordered)
            for (name, labels), own in zip(table.levels.items(), codes, strict=True)
        }

    @property
    def sizes(self) -> Floats:
        return np.exp(self.offset) if self.cells.has_exposure else np.ones(self.mean.size)

    def counterfactual(self, rows: Values, n_rows: int) -> Callable[[Values], ChosenCells]:
        def chosen(others: Values) -> ChosenCells:
            codes = [np.broadcast_to({**rows, **others}[name], n_rows) for name in self.levels]
            return ChosenCells(self, joint_codes(codes, self.observed.shape, n_rows))

        return chosen

    def linear(self, gradients: Floats) -> Estimates:
        return self._estimates(self.sampled_parameters.mapped(gradients.__matmul__))

    def combinations(self, matrix: Floats) -> Estimates:
        return self._estimates(self.unreduced(self.sampled_parameters).mapped(matrix.__matmul__))

    def _estimates(self, functions: Parameters) -> Estimates:
        return Estimates.of(functions.estimate, functions.root * self.origin.error_scale)

    def draw(self, random: np.random.Generator) -> Table:
        self.origin.require_likelihood("Simulating a table", "records= draws from its shares.")
        fitted, fixed = self.fitted, self.fixed
        if fixed is None:
            return self.arranged(self.family.draw(self.mean, random))
        strata = fitted.margin(*fixed, *(name for name in fitted.variables if name not in fixed))
        means = strata.array.reshape(fitted.margin(*fixed).array.size, -1)
        counts = Multinomial().draw(means.T, random).T
        return strata.with_values(counts).margin(*fitted.variables)

    def draw_records(self, n: int | None, random: np.random.Generator) -> Records:
        table = self.observed
        cells = random.choice(self.mean.size, n, p=self.mean / self.mean.sum())
        codes = dict(zip(table.variables, np.unravel_index(cells, table.shape), strict=True))
        return Records(dict(table.levels), codes, None, table.ordered)

    def cell_order(self, other: Fitted) -> Integers | slice:
        self.require_same_design(other)
        if not isinstance(other, TableFit):
            raise different_data("Only one was fitted to its complete table.")
        if self.cells is other.cells:
            return slice(None)
        if self.origin.survey != other.origin.survey:
            raise different_data("Their survey designs differ.")
        order = matching_cells(self.observed, other.observed)
        if not np.allclose(self.counts, other.counts[order], rtol=1e-12, atol=0):
            raise different_data("Their counts differ.")
        if not np.array_equal(self.possible, other.possible[order]):
            raise different_data(
                "They leave out different cells, as structural zeros or unexposed."
            )
        return order

    def contains(self, other: Fitted) -> bool:
        self.cell_order(other)
        assert isinstance(other, TableFit)
        if all(fit.model.is_hierarchical and fit.cells.seed is None for fit in (self, other)):
            return all(map(self.model.includes, other.model.generators))
        return super().contains(other)

    def idle_products(self, small: TableFit) -> list[tuple[int, int, int]]:
        """As `Product.idle`, for each multiplicative term with dimensions that a submodel lacks."""
        return []

    def term_tests(self) -> Iterator[TermTest]:
        for name, model in self.model.reductions().items():
            if model.includes(self.fixed or ()):
                yield TermTest(name, self.test(smaller := self.refit(model)), smaller)

    def test_of(self, term: Sequence[str]) -> Test:
        whole = self._with_main_effects or self
        return whole.test(whole.refit(whole.model.without(term)))

    @cached_property
    def _with_main_effects(self) -> TableFit | None:
        """The fit with the main effects that symm stands in for: they are no evidence for edges."""
        model = self.model.with_main_effects()
        return None if model == self.model else self.refit(model)

    @cached_property
    def design(self) -> DirectDesign:
        """The design on the facial set."""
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
        """The parameters under the sampling scheme: each fixed total removes one direction."""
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
        likelihood = Likelihood(self.design, LogLikelihood(self.family, self.counts), self.offset)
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

    def effects_covariance(self) -> Floats:
        return self.reported(self.sampled_parameters).covariance * self.origin.error_scale
