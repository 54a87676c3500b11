"""Models with terms that multiply parameters. Near its peak, such a model is its Jacobian's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from loglin.core.arrays import Floats, Integers, generic
from loglin.core.distributions import chi2_tail
from loglin.core.errors import LoglinError
from loglin.core.system.parallel import single_blas_thread
from loglin.core.words import decimal, listing
from loglin.covariance.base import Test
from loglin.design.coding import TermLabels
from loglin.design.explicit import ExplicitDesign
from loglin.design.matrices import Matrix
from loglin.design.recoded import RecodedDesign
from loglin.formula.model import Model
from loglin.models.table.cells import Cells
from loglin.models.table.complete import TableFit
from loglin.models.table.products.largest_roots import largest_roots_tail
from loglin.models.table.products.search import Placed, Search, all_factors
from loglin.solvers.bilinear import products
from loglin.solvers.parameters import Effects, Parameters
from loglin.terms.atom import Atom
from loglin.terms.base import State

Fitter = Callable[[Model, Cells], TableFit]

# So many starts on the best peak make a higher one unlikely.
_CONVINCING = 4


@dataclass(frozen=True, eq=False)
class MultiplicativeFit(TableFit):
    """Its design has columns for the `moves` of θ, and then those of the `base`."""

    base: TableFit
    terms: Sequence[Placed]
    search: Search
    theta: Floats
    """In its normal form."""
    moves: Matrix
    tangent: RecodedDesign
    generic_tangent: ExplicitDesign
    """At a random θ. Its rank counts the parameters, also those that the peak holds at 0."""
    fit_model: Fitter

    has_profile = False

    def refit(self, model: Model) -> TableFit:
        return self.fit_model(model, self.cells)

    @property
    def states(self) -> Mapping[Atom, State]:
        return {own.term.atom: own.state for own in self.terms}

    @property
    def space(self) -> RecodedDesign:  # type: ignore[override]
        return self.tangent

    def build_design(self) -> RecodedDesign:
        return self.tangent

    @property
    def design(self) -> RecodedDesign:
        return self.tangent

    @cached_property
    def full_rank(self) -> int:
        return self.rank if self.mle_exists else self.generic_tangent.on(self.possible).rank

    @property
    def is_saturated(self) -> bool:
        # With no df it may yet miss, as where a strength would have to be negative.
        return not self.df and bool(np.allclose(self.mean, self.counts, rtol=1e-4, atol=0))

    def rank_on(self, small: Self) -> int:
        return self.generic_tangent.on(small.face[self.cell_order(small)]).rank

    def design_rows(self, cells: Integers) -> Matrix:
        slopes = self.tangent.original
        assert isinstance(slopes, ExplicitDesign)
        return slopes.matrix[cells] @ self.tangent.recoding

    def whole_rows(self, cells: Integers) -> Matrix:
        raise LoglinError(
            f"A Monte Carlo test keeps a model's totals, but none determine "
            f"{self.terms[0].term.atom.name}. Fix the scores, with score()."
        )

    @cached_property
    def _blocks(self) -> list[tuple[TermLabels, str]]:
        """With several terms, a coefficient's name starts with its term's."""
        return [
            (
                TermLabels((*[(own.term.atom.name, None)] * (len(self.terms) > 1), *block.parts)),
                block.role,
            )
            for own in self.terms
            for block in own.term.blocks(own.state)
        ]

    def labels(self) -> list[TermLabels]:
        return [*self.base.labels(), *(labels for labels, _ in self._blocks)]

    @property
    def term_roles(self) -> Mapping[str, str]:
        return {labels.name: role for labels, role in self._blocks}

    def _coefficients(self, theta: Floats) -> tuple[Floats, Floats]:
        from scipy.linalg import block_diag

        signs = self.search.best.signs
        values, slopes = zip(
            *(
                own.term.coefficients(
                    own.state,
                    own.term.normalised(own.state, theta[own.span]),
                    signs[own.products.start],
                )
                for own in self.terms
            ),
            strict=True,
        )
        return np.concatenate(values), block_diag(*slopes)

    def find_effects(self) -> Effects:
        # The matrices are too small to repay BLAS's threads.
        with single_blas_thread():
            return super().find_effects()

    def reported(self, parameters: Parameters) -> Parameters:
        return self._joined(parameters, self.base.reported)

    def unreduced(self, parameters: Parameters) -> Parameters:
        return self._joined(parameters, self.base.unreduced)

    def _joined(self, parameters: Parameters, of_base: Any) -> Parameters:
        values, slopes = self._coefficients(self.theta)
        slopes, n_moves = slopes @ self.moves, self.moves.shape[1]
        linear = of_base(parameters.mapped(lambda matrix: matrix[n_moves:]))
        joined = parameters.mapped(lambda m: np.vstack([linear.apply(m), slopes @ m[:n_moves]]))
        limits = np.r_[np.full(len(linear.values), np.nan), values]
        is_open = np.r_[np.zeros(len(linear.values), bool), ~np.isfinite(values)]
        if self.search.earlier is not None:
            # Nothing has an error then, and what is still growing has no end.
            before, _ = self._coefficients(self.search.earlier)
            with np.errstate(invalid="ignore"):
                is_growing = np.abs(values) - np.abs(before) > 0.1 * np.maximum(np.abs(before), 1)
            is_growing &= np.repeat(
                [role != "score" for _, role in self._blocks], [own.size for own, _ in self._blocks]
            )
            limits[-len(values) :] = np.where(is_growing, np.copysign(np.inf, values), values)
            is_open[:] = True
        aliased = None if linear.is_aliased is None else np.pad(linear.is_aliased, (0, len(values)))
        known = np.r_[linear.values, np.where(np.isfinite(values), values, 0)]
        return replace(joined, values=known, is_aliased=aliased).with_limits(is_open, limits)

    @cached_property
    def term_notes(self) -> list[str]:
        own = [note for placed in self.terms for note in placed.term.notes(placed.state)]
        search, base = self.search, self.base
        own += base.term_notes
        if rivals := search.rivals:
            n_best = len(search.deviances) - len(rivals)
            own.append(
                f"The likelihood has several peaks: {n_best} of {len(search.deviances)} starts "
                f"reached this G², and the next best {decimal(min(rivals))}."
                + " A better fit may exist."
                * (n_best < _CONVINCING)
            )
        values = self._coefficients(self.theta)[0]
        if search.earlier is not None or not (self.mle_exists and np.isfinite(values).all()):
            names = np.array(self.effects.names()[-len(values) :])
            if infinite := listing(names[np.isinf(self.effects.estimate[-len(values) :])], most=6):
                own.append(f"The likelihood rises as these run off to infinity: {infinite}.")
        if np.isposinf(values).any():
            own.append("The reference layer has no trace of the pattern. Give another reference=.")
        if search.earlier is not None:
            own.append(
                "The likelihood has no finite peak, so no coefficient has an error, and G² is near "
                "its limit. That is usual where a level has few counts and an extreme score. Merge "
                "it with another, or fit a simpler model."
            )
        return own

    def random_member(self) -> Floats:
        random, signs = generic(), self.search.best.signs
        theta = random.uniform(0.2, 1, len(self.theta))
        return self.base.random_member() + products(all_factors(self.terms), theta, signs)

    def holds(self, member: Floats) -> bool:
        return self._is_member(member, self.model)

    def _is_member(self, member: Floats, model: Model) -> bool:
        """Whether the model fits these log means exactly, once they are shrunk to a few units."""
        logs = member - np.where(self.possible, self.offset, 0)
        logs = (logs - logs[self.possible].mean()) / max(np.ptp(logs[self.possible]) / 3, 1)
        counts = self.observed.with_values(100 * np.exp(logs + self.offset - self.offset.max()))
        fit = self.fit_model(model, replace(self.cells, observed=counts))
        runs_off = isinstance(fit, MultiplicativeFit) and fit.search.earlier is not None
        return fit.deviance < 1e-8 * fit.sample_size / fit.mean.size and not runs_off

    def idle_products(self, small: TableFit) -> list[tuple[int, int, int]]:
        # Estimates of φ would not tell: a product that diag() takes up is idle at any size.
        member, found = small.random_member()[self.cell_order(small)], []
        needed = {own.term.atom: own.term.dimensions for own in self.terms}
        for own in self.terms:
            atom = own.term.atom
            while needed[atom] and self._is_member(
                member, self._with_dimensions({**needed, atom: needed[atom] - 1})
            ):
                needed[atom] -= 1
            if n_idle := own.term.dimensions - needed[atom]:
                found.append((n_idle, *own.term.noise_shape(own.state, needed[atom])))
        return found

    def _with_dimensions(self, dimensions: Mapping[Atom, int]) -> Model:
        """The model with so many dimensions of each multiplicative term, which may be none."""
        kept = [
            (replace(atom, constants=(float(n),)) if atom.constants else atom,)
            for atom, n in dimensions.items()
            if n
        ]
        others = [term for term in self.model.special if term[0] not in dimensions]
        return Model.assemble(self.model.variables, self.model.generators, [*others, *kept])

    def test(self, small: Self) -> Test:
        test = super().test(small)
        if not (idle := self.idle_products(small)):
            return test
        # No model gains more than the smaller one's G², whose distribution is known.
        bound = chi2_tail(test.statistic, small.df)
        p_value = min(largest_roots_tail(test.statistic, test.df, idle), bound)
        return test._replace(p_value=p_value, method="Haberman's largest roots")
