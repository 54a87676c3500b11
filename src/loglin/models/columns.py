"""The coefficients of a design's columns as users know them: unscaled, and with no aliases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.errors import LoglinError
from loglin.core.notes import Kind, Note
from loglin.core.system.memory import require_room
from loglin.core.words import listing
from loglin.design.coding import TermLabels
from loglin.design.layout import ColumnLayout
from loglin.design.matrices import Matrix, identity, kronecker
from loglin.design.rows import RowDesign, row_design
from loglin.design.scaling import Scaling, standardised
from loglin.solvers.parameters import MAX_COVARIANCE_ORDER, Parameters
from loglin.terms import Predictors


class StandardisedDesign(NamedTuple):
    """A design whose slopes are centred and scaled, with what it takes to undo that."""

    layout: ColumnLayout
    design: RowDesign
    scaling: Scaling

    @classmethod
    def of(
        cls, layout: ColumnLayout, predictors: Predictors, n_rows: int, copies: int = 1
    ) -> "StandardisedDesign":
        """A logit has several `copies` of each coefficient."""
        order = copies * layout.n_columns
        if not order:
            raise LoglinError("The model has no terms and no intercept. Leave out the - 1.")
        if order > MAX_COVARIANCE_ORDER:
            widest = max(layout.blocks, key=lambda block: block.n_columns).labels.name
            raise LoglinError(
                f"The model has {order:,} coefficients, and the limit is {MAX_COVARIANCE_ORDER:,}. "
                f'Its largest term is {widest}. Leave that out, or absorb it: "y ~ x | {widest}".'
            )
        require_room(6 * order**2, f"A model of {order:,} coefficients", "Fit a smaller one.")
        slopes, scaling = standardised(layout, predictors.slopes, n_rows)
        design = row_design(layout, predictors.codes, slopes, n_rows, scaling.rounding)
        return cls(layout, design, scaling)


@dataclass(frozen=True, eq=False)
class Columns:
    """The last coefficients of a design: all of them but the effects of absorbed factors."""

    terms: Sequence[TermLabels]
    unscale: Matrix
    listing: Matrix
    aliasing: Floats
    """The null space of these columns on all possible rows."""

    @classmethod
    def of(cls, standardised: StandardisedDesign, null_space: Floats) -> "Columns":
        layout, _, scaling = standardised
        labels = [labels for labels, _ in layout.spans()]
        return cls(labels, scaling.unscale, layout.listing(), null_space)

    def by_outcome(self, name: str, outcomes: Sequence[str]) -> "Columns":
        """A copy for each outcome, named as the log-linear terms of the response."""
        labels = [TermLabels(((name, outcomes), *term.parts)) for term in self.terms]
        each = identity(len(outcomes))
        order = (
            np.arange(len(outcomes) * self.listing.shape[0]).reshape(len(outcomes), -1).T.ravel()
        )
        listing = kronecker(each, self.listing)[order]
        return Columns(labels, kronecker(each, self.unscale), listing, self.aliasing)

    def without_intercept(self) -> "Columns":
        return replace(self, terms=self.terms[1:], listing=self.listing[1:])

    @cached_property
    def _dropped(self) -> Integers:
        """As in R, of columns that depend on each other the last gives way."""
        null, dropped = self.aliasing.T.copy(), []
        while len(null):
            null /= np.abs(null).max(axis=1, keepdims=True)
            last = int(np.flatnonzero((np.abs(null) > 1e-6).any(axis=0))[-1])
            pivot = int(np.abs(null[:, last]).argmax())
            null = np.delete(
                null - np.outer(null[:, last] / null[pivot, last], null[pivot]), pivot, 0
            )
            dropped.append(last)
        return np.array(dropped, np.intp)

    @cached_property
    def is_aliased(self) -> Mask:
        dropped = np.zeros(self.listing.shape[1])
        dropped[self._dropped] = 1
        return abs(self.listing) @ dropped > 0

    def listed(self, matrix: Floats) -> Floats:
        """From the design's coefficients, one set in each column, to those that are listed."""
        raw = self.unscale @ matrix[len(matrix) - self.unscale.shape[0] :]
        if len(self._dropped):
            null = self.unscale @ self.aliasing
            raw = raw - null @ np.linalg.solve(null[self._dropped], raw[self._dropped])
        return self.listing @ raw

    def unreduced(self, matrix: Floats) -> Floats:
        """The same with no column given way, so that what aliasing leaves open shows."""
        return self.listing @ (self.unscale @ matrix[len(matrix) - self.unscale.shape[0] :])

    def without_aliases(self, matrix: Floats, null: Floats) -> Floats:
        """The design's coefficients, moved along its whole `null` space to put the aliased at 0."""
        order = self.unscale.shape[0]
        raw, moves = ((self.unscale @ own[-order:])[self._dropped] for own in (matrix, null))
        return matrix - null @ np.linalg.solve(moves, raw)

    def unaliased(self, functions: Floats) -> Callable[[Floats], Floats]:
        """The combinations of some functions of these columns that aliasing leaves determined."""
        from scipy.linalg import null_space

        if self.aliasing.size:
            moves = functions @ (self.aliasing / np.abs(self.aliasing).max(axis=0))
            functions = null_space(np.where(np.abs(moves) > 1e-7, moves, 0).T, 1e-7).T @ functions
        return lambda matrix: functions @ matrix[-functions.shape[1] :]

    def reported(self, parameters: Parameters) -> Parameters:
        return replace(parameters.mapped(self.listed), is_aliased=self.is_aliased)

    @cached_property
    def is_arbitrary(self) -> Mask:
        """The listed coefficients whose values depend on which columns gave way."""
        null = self.aliasing / np.abs(self.aliasing).max(axis=0)
        scale = abs(self.listing) @ (abs(self.unscale) @ np.ones(len(null)))
        moves = np.abs(self.listing @ (self.unscale @ null)) > 1e-8 * scale[:, None]
        return moves.any(axis=1) & ~self.is_aliased

    def notes(self) -> list[str]:
        if not self.is_aliased.any():
            return []
        names = np.array([name for term in self.terms for name in term.names()])
        it = "it" if self.is_aliased.sum() == 1 else "them"
        wording = (
            f"Aliased with other terms, and so not estimable: "
            f"{listing(names[self.is_aliased], most=10)}. The other coefficients are those of the "
            f"model without {it}."
        )
        if self.is_arbitrary.any():
            owners = np.repeat([term.name for term in self.terms], [t.size for t in self.terms])
            named = listing(names[self.is_arbitrary])
            if self.is_arbitrary.sum() > 10:
                terms = dict.fromkeys(owners[self.is_arbitrary])
                named = f"{self.is_arbitrary.sum():,} coefficients, of {listing(terms, most=10)}"
            wording += (
                f" That choice is arbitrary, and these depend on it, so they are no effects of "
                f"their own: {named}."
            )
        return [Note(wording, Kind.ALIASED, is_arbitrary=self.is_arbitrary)]
