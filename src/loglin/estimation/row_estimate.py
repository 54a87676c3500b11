"""What regressions of every family share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from loglin.core.arrays import Floats, Mask, ratio, sums_by
from loglin.core.errors import LoglinError
from loglin.core.labels import Levels
from loglin.core.parallel import own_threads
from loglin.core.words import counted, listing
from loglin.design.absorbed import AbsorbedDesign
from loglin.design.base import Design
from loglin.design.coding import Coding
from loglin.design.matrices import dense
from loglin.design.scaling import Scaling
from loglin.design.terms import Layout
from loglin.estimation.cells import Origin
from loglin.estimation.columns import Columns
from loglin.estimation.estimate import CellEstimate, Profile
from loglin.estimation.fit_statistics import dissimilarity, small_counts_notes
from loglin.estimation.parameters import Effects, Parameters
from loglin.estimation.sample import Sample
from loglin.formula.atoms import columns_in
from loglin.formula.model import Model
from loglin.solvers.newton import Likelihood, Optimum

# X²/df above this, and beyond chance, is worth a note.
_OVERDISPERSED = 1.2
_MOST_FREE_EFFECTS = 20


@dataclass(frozen=True, eq=False)
class RowEstimate(CellEstimate):
    sample: Sample
    family: str
    coding: Coding
    is_robust: bool
    layout: Layout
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
    def remedy_for_overdispersion(self) -> str | None:
        """None if the family leaves no room for it."""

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
    def sample_size(self) -> float:
        return self.over_rows(np.ones(self.sample.n_rows))

    @property
    def levels(self) -> Levels:
        return self.sample.levels

    @property
    def origin(self) -> Origin:  # type: ignore[override]
        return Origin(self.sample.name, self.sample.response, (), False, self.sample.notes)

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
        if self.sample.absorbed:
            is_same = self.mle_exists or (self._supported == self.face).all()
            _, null = (
                self._inverse if is_same else self._whole_design.inverse(1.0 * self._supported)
            )
            return Columns.of(self.layout, self.scaling.unscale, null).without_intercept()
        return Columns.of(self.layout, self.scaling.unscale, self._whole_design.null_space())

    @cached_property
    def _supported(self) -> Mask:
        """The possible cells, but for those in absorbed levels without events."""
        rows = self.possible.copy()
        for grouping in self.sample.absorbed if not self.mle_exists else ():
            rows &= (sums_by(grouping.codes, self.counts, grouping.size) > 0)[grouping.codes]
        return rows

    @cached_property
    def parameters(self) -> Parameters:
        """The design's own coefficients, with the errors that were asked for."""
        root, null = self._inverse
        root = self._sandwich(root) if self.is_robust else root * np.sqrt(self.dispersion)
        design, emptied = self.optimum.design, self._supported & ~self.face
        if isinstance(design, AbsorbedDesign) and emptied.any():
            # The absorbed effects can run off too, and that bears on which way the slopes do.
            n_free = design.on(self._supported).factor_rank() - design.factor_rank()
            if n_free <= _MOST_FREE_EFFECTS:
                null = np.hstack(
                    [null, design.null_effects(self.face.astype(np.float64), n_free + 1)]
                )
            else:
                emptied = np.zeros_like(emptied)
        return Parameters.at(self.optimum.beta, root, null, design, emptied)

    def _sandwich(self, root: Floats) -> Floats:
        design = self.optimum.design
        clusters = self.sample.clusters
        frequency = self.sample.frequency
        scores = self.scores
        if clusters is None and frequency is not None:
            scores = (scores.reshape(-1, len(frequency)) / np.sqrt(frequency)).ravel()
        if isinstance(design, AbsorbedDesign):
            sums = np.empty((len(scores) if clusters is None else clusters.size, root.shape[1]))
            for column, direction in zip(sums.T, root.T, strict=True):
                values = scores * design.times(direction)
                column[:] = sums_by(clusters.codes, values, len(sums)) if clusters else values
            meat = sums.T @ sums
        elif clusters is None:
            meat = root.T @ design.products(scores) @ root
        else:
            sums = design.cross(clusters.codes, clusters.size, scores)
            meat = root.T @ dense(sums.T @ sums) @ root
        values, vectors = np.linalg.eigh(meat)
        correction = 1 if clusters is None else clusters.size / (clusters.size - 1)
        return root @ vectors * np.sqrt(np.maximum(values, 0) * correction)

    @property
    def t_df(self) -> float | None:
        return self.df if self.family == "quasipoisson" else None

    @cached_property
    def effects(self) -> Effects:
        reported = self.columns.reported(self.parameters)
        errors = reported.std_error
        if self.is_robust:
            # A coefficient that fits its own rows, or cluster, exactly leaves no residual to go by.
            usual = self.columns.reported(replace(self.parameters, root=self.root)).std_error
            errors = np.where(errors > 1e-6 * usual, errors, np.nan)
        return Effects(self.columns.terms, reported.estimate, errors)

    def covariance(self) -> Floats:
        return self.columns.reported(self.parameters).covariance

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
        if self.is_testable and self.df > 0:
            remedy, excess = self.remedy_for_overdispersion, self.pearson / self.df
            if (
                remedy
                and not self.is_robust
                and excess > _OVERDISPERSED
                and self.pearson_p_value < 0.05
            ):
                notes.append(
                    f"The counts are overdispersed: X²/df is {excess:,.2f}, so these errors "
                    f"are too small. Look for a missing term, or use {remedy}."
                )
            notes += small_counts_notes(
                self.mean[self.face], "cell" if self.counts.ndim > 1 else "row"
            )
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
