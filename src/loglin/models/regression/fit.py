"""What regressions of every family share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from loglin.core.arrays import Floats, Mask, ratio
from loglin.core.distributions import chi2_tail
from loglin.core.errors import LoglinError
from loglin.core.labels import Levels
from loglin.core.notes import Kind, Note
from loglin.core.system.parallel import own_threads
from loglin.core.words import counted, listing
from loglin.covariance.sandwich import Sandwich
from loglin.design.absorbed.design import AbsorbedDesign
from loglin.design.base import Design
from loglin.design.coding import Coding
from loglin.design.layout import ColumnLayout
from loglin.design.scaling import Scaling
from loglin.families.statistics import dissimilarity, small_counts_notes
from loglin.formula.atoms import columns_in
from loglin.formula.model import Model
from loglin.models.columns import Columns
from loglin.models.fitted import Observations, Profile
from loglin.models.regression.sample import Sample
from loglin.models.table.cells import Origin
from loglin.solvers.newton import Likelihood, Optimum
from loglin.solvers.parameters import Effects, Parameters

# X²/df above this, and beyond chance, is worth a note.
_OVERDISPERSED = 1.2
_MOST_FREE_EFFECTS = 20


@dataclass(frozen=True, eq=False)
class RegressionFit(Observations):
    sample: Sample
    family: str
    coding: Coding
    is_robust: bool
    layout: ColumnLayout
    scaling: Scaling
    counts: Floats
    likelihood: Likelihood
    optimum: Optimum[Any]

    @property
    @abstractmethod
    def information_weights(self) -> Floats:
        """W in the expected information X'WX."""

    @property
    @abstractmethod
    def scores(self) -> Floats:
        """The derivative of the log-likelihood in each cell's linear predictor."""

    @property
    @abstractmethod
    def has_dispersion(self) -> bool:
        """Whether X²/df means something. It does not for amounts, or for outcomes of 0 and 1."""

    @property
    @abstractmethod
    def remedy_for_overdispersion(self) -> str: ...

    @property
    def steady_pearson(self) -> float:
        """X², in a form that is still near chi-squared when the means are small."""
        return self.pearson

    @cached_property
    def model(self) -> Model:  # type: ignore[override]
        terms = [*map(columns_in, self.sample.terms.terms), *self.sample.terms.absorbed]
        return Model.assemble(self.sample.terms.columns, terms)

    @property
    def face(self) -> Mask:
        return self.optimum.design.rows

    @cached_property
    def possible(self) -> Mask:
        return self.likelihood.offset > -np.inf

    @cached_property
    def mle_exists(self) -> bool:
        return bool((self.face == self.possible).all())

    @cached_property
    def _whole_design(self) -> Any:
        """On all possible cells."""
        return self.optimum.design if self.mle_exists else self.likelihood.design.on(self.possible)

    @property
    def full_rank(self) -> int:
        return self._whole_design.rank

    @property
    def rank(self) -> int:  # type: ignore[override]
        return self.optimum.design.rank

    @property
    def space(self) -> Design:
        return self.likelihood.design

    @property
    def offset(self) -> Floats:
        return self.likelihood.offset

    @property
    def formula(self) -> str:
        return self.sample.formula

    @property
    def dissimilarity(self) -> float:
        return dissimilarity(self.likelihood.family.response, self.optimum.mean)

    def within(self, design: Design) -> Self:
        """The fit of a submodel, for its likelihood only. It starts from this one, projected."""
        likelihood = replace(self.likelihood, design=design)
        weights = self.information_weights
        predictor = self.space.centred(weights, self.space.times(self.optimum.beta))
        start = design.normal_equations(weights).solve(design.transposed(weights * predictor))
        return replace(self, likelihood=likelihood, optimum=likelihood.maximum(start))

    @property
    def n_repeated_rows(self) -> float:
        """The rows, each counted as often as it occurred."""
        return self.over_rows(np.ones(self.sample.n_rows))

    @property
    def sample_size(self) -> float:
        return self.n_repeated_rows

    @property
    def has_criteria(self) -> bool:
        return not self.sample.is_amount

    @property
    def is_testable(self) -> bool:
        return self.has_dispersion and self.has_fixed_variance

    @property
    def has_fixed_variance(self) -> bool:
        """Whether the errors rest on a variance that the mean alone sets."""
        return not self.is_robust and self.family not in ("quasipoisson", "negbin")

    @property
    def levels(self) -> Levels:
        return self.sample.levels

    @property
    def origin(self) -> Origin:  # type: ignore[override]
        return Origin(self.sample.name, self.sample.response, (), True, self.sample.notes)

    @property
    def has_intercept(self) -> bool:
        """As in R, the null model has an intercept if this one does."""
        return self.sample.terms.intercept or bool(self.sample.absorbed)

    def over_rows(self, values: Floats | Mask) -> float:
        """The sum with the rows' frequencies, as an integer if it is one."""
        total = float(self.sample.weighted(values.astype(np.float64, copy=False)).sum())
        return int(total) if total.is_integer() else total

    def margin(self, variables: Sequence[str]) -> NoReturn:
        raise LoglinError("A regression has no table of fitted counts. Use predict, or ll.fit.")

    @cached_property
    def _inverse(self) -> tuple[Floats, Floats]:
        with own_threads(self.sample.n_rows, self.layout.n_columns):
            return self.optimum.design.inverse(self.information_weights)

    @property
    def root(self) -> Floats:
        """Of the inverse information."""
        return self._inverse[0]

    @cached_property
    def columns(self) -> Columns:
        if not self.sample.absorbed:
            return Columns.of(self.layout, self.scaling.unscale, self._whole_design.null_space())
        _, null = self._inverse
        # The intercept is always aliased with the factors.
        if not self.mle_exists and null.shape[1] > 1:
            _, null = self._whole_design.inverse(1.0 * self.possible)
        return Columns.of(self.layout, self.scaling.unscale, null).without_intercept()

    @cached_property
    def parameters(self) -> Parameters:
        """The design's own coefficients, with the errors that were asked for."""
        root, null = self._inverse
        root = self.sandwich.robust_root if self.is_robust else root * np.sqrt(self.dispersion)
        design, emptied = self.optimum.design, self.possible & ~self.face
        if isinstance(design, AbsorbedDesign) and emptied.any():
            null = np.hstack([null, design.null_effects(self.face.astype(float), 3)])
        return Parameters.of_design(design, self.optimum.beta, root, null, emptied)

    @cached_property
    def sandwich(self) -> Sandwich:
        sample, scores = self.sample, self.scores
        if sample.clusters is None and sample.frequency is not None:
            scores = (scores.reshape(-1, sample.n_rows) / np.sqrt(sample.frequency)).ravel()
        design, weights = self.optimum.design, self.information_weights
        return Sandwich(design, weights, self.root, scores, sample.clusters, sample.n_rows)

    @property
    def t_df(self) -> float | None:
        if self.sample.clusters is not None:
            return self.sample.clusters.size - 1
        return self.df if self.family == "quasipoisson" else None

    @cached_property
    def effects(self) -> Effects:
        reported = self.columns.reported(self.parameters)
        errors = reported.std_error
        if self.is_robust:
            errors[self.sandwich.is_blind_to(self.columns.listed(self.root))] = np.nan
        return Effects(self.columns.terms, reported.estimate, errors)

    def covariance(self) -> Floats:
        covariance = self.columns.reported(self.parameters).covariance
        unknown = np.isnan(self.effects.std_error)
        covariance[unknown] = covariance[:, unknown] = np.nan
        return covariance

    def profile(self) -> Profile:
        if self.is_robust:
            raise LoglinError('Robust errors have no likelihood to profile. Use interval="wald".')
        functions = self.columns.listed(np.eye(self.columns.unscale.shape[0]))
        return Profile(self.likelihood, self.face, self.parameters, functions)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = [*self.sample.notes, *self.columns.notes(), *self._boundary_notes()]
        if (
            self.is_robust
            and (np.isnan(self.effects.std_error) & np.isfinite(self.effects.estimate)).any()
        ):
            notes.append("Some coefficients rest on too few clusters or rows for a robust error.")
        if self.sample.is_amount:
            errors = "The errors are robust, and free of it" if self.is_robust else "Errors do too"
            notes.append(
                f"{self.sample.response} is not whole, so it is an amount, and G² and X² depend on "
                "its unit." + f" {errors}." * (self.is_robust or self.family != "quasipoisson")
            )
        if self.is_testable and self.df > 0:
            excess = self.pearson / self.df
            if (
                excess > _OVERDISPERSED
                and chi2_tail(min(self.pearson, self.steady_pearson), self.df) < 0.05
            ):
                wording = (
                    f"The counts are overdispersed: X²/df is {excess:,.2f}, so these errors are "
                    f"too small. Look for a missing term, or use {self.remedy_for_overdispersion}."
                )
                notes.append(Note(wording, Kind.OVERDISPERSED, dispersion=excess))
            unit = "cell" if self.counts.ndim > 1 else "row"
            notes += small_counts_notes(self.counts.ravel(), self.mean, unit)
        return tuple(notes)

    @property
    def mean(self) -> Floats:
        """The fitted count of each cell, for a frequency of 1."""
        frequency = self.sample.frequency
        if frequency is None:
            return self.optimum.mean
        return ratio(self.optimum.mean.reshape(-1, len(frequency)), frequency).ravel()

    def _boundary_notes(self) -> list[str]:
        if self.mle_exists:
            return []
        emptied = (self.possible & ~self.face).reshape(-1, self.sample.n_rows).any(axis=0)
        rows = (f"{row + 1:,}" for row in np.flatnonzero(self.sample.kept)[emptied][:6].tolist())
        first = ", ".join(rows) + (", ..." if emptied.sum() > 6 else "")
        what = "an outcome's probability" if self.counts.ndim > 1 else "the count"
        note = (
            "The maximum likelihood estimate lies on the boundary (separation): "
            f"{what} is fitted as exactly 0 in {counted(int(emptied.sum()), 'row')} ({first}), "
            "which df does not count."
        )
        infinite = ~np.isfinite(self.effects.estimate) & ~self.columns.is_aliased
        if infinite.any():
            names = listing(np.array(self.effects.names())[infinite], most=10)
            note += f" There is no finite estimate of {names}."
        return [note]
