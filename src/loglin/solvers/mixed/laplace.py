"""Laplace's approximation to the likelihood of a model with random intercepts, and its gradient.

With η = Xβ + ZΛu and û the mode of the penalised likelihood, it is

    L = loglik(η̂) − |û|²/2 − log det M / 2,    M = I + ΛZ'WZΛ,

where W is the observed information. The first two terms are stationary in û. The last has the
derivative c = −h (dW/dη)/2 in η, for h = diag(ZΛM⁻¹ΛZ'), and what it gains through û takes one
more solve, r = ZΛM⁻¹ΛZ'c. So ∂L/∂β = X'(score + c − Wr), and likewise for the scales.

The parameters are the coefficients of a basis, then the scales: the standard deviations, and any
spread.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loglin.core.arrays import Floats, Mask, ratio, sums_by
from loglin.design.absorbed.penalised import Levels, PenalisedEquations
from loglin.design.matrices import dense
from loglin.design.rows import RowDesign
from loglin.families.row_likelihoods import RowLikelihood

_SLICE = 2**14
_MAX_STEPS = 200
# Of the largest change that Newton's method would still make to a group's effect.
_TOLERANCE = 1e-11


class Point(NamedTuple):
    parameters: Floats
    mode: Floats
    """û."""
    loglik: float
    gradient: Floats
    information: Floats
    """A cheap approximation to minus the Hessian; empty unless it was asked for."""


class _Rows(NamedTuple):
    penalised: float
    score: Floats
    """Of the penalised likelihood, in u."""
    weights: Floats


@dataclass(frozen=True, eq=False)
class Laplace:
    likelihood: RowLikelihood
    design: RowDesign
    origin: Floats
    basis: Floats
    """The design's coefficients are `origin` + `basis` × the first parameters."""
    levels: Levels
    offset: Floats
    frequency: Floats | None
    separated: Mask | None
    """The rows that the fixed part fits exactly, which say nothing of the rest."""

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    def split(self, parameters: Floats) -> tuple[Floats, Floats, float]:
        """The design's coefficients, the standard deviations and the spread."""
        own, sds, spread = np.split(parameters, [self.rank, self.rank + len(self.levels.codes)])
        return self.origin + self.basis @ own, sds, float(spread.sum())

    def effects(self, parameters: Floats, mode: Floats) -> Floats:
        return self.split(parameters)[1][self.levels.owners] * mode

    def fixed_part(self, beta: Floats) -> Floats:
        eta = self.design.times(beta)
        eta += self.offset
        if self.separated is not None:
            eta[self.separated] = 0
        return eta

    def slices(self, fixed: Floats, effects: Floats) -> Iterator[tuple[slice, Floats]]:
        """Some rows at a time, with their η."""
        for start in range(0, len(fixed), _SLICE):
            rows = slice(start, start + _SLICE)
            yield rows, self.levels.times(effects, rows) + fixed[rows]

    def _repeated(self, values: Floats, rows: slice) -> Floats:
        values = values if self.frequency is None else values * self.frequency[rows]
        return values if self.separated is None else values * ~self.separated[rows]

    def _rows(self, fixed: Floats, scales: Floats, spread: float, mode: Floats) -> _Rows:
        penalised, scores, weights = (
            -float(mode @ mode) / 2,
            np.empty(len(fixed)),
            np.empty(len(fixed)),
        )
        for rows, eta in self.slices(fixed, scales * mode):
            found = self.likelihood.derivatives(rows, eta, spread)
            loglik, scores[rows], weights[rows] = (self._repeated(own, rows) for own in found)
            penalised += loglik.sum()
        return _Rows(penalised, scales * self.levels.transposed(scores) - mode, weights)

    def equations(self, point: Point) -> PenalisedEquations:
        beta, sds, spread = self.split(point.parameters)
        found = self._rows(self.fixed_part(beta), sds[self.levels.owners], spread, point.mode)
        return PenalisedEquations(self.levels, found.weights, sds)

    def _mode(
        self,
        fixed: Floats,
        sds: Floats,
        spread: float,
        mode: Floats,
        equations: PenalisedEquations | None,
        tolerance: float,
    ) -> tuple[Floats, _Rows]:
        """By Newton's method, which keeps its factors for as long as they serve."""
        scales, last = sds[self.levels.owners], np.inf
        here = self._rows(fixed, scales, spread, mode)
        for _ in range(_MAX_STEPS):
            if not np.isfinite(here.penalised):
                break
            is_fresh = equations is None
            equations = equations or PenalisedEquations(self.levels, here.weights, sds)
            step = equations.solve(here.score)
            size = float(np.abs(step).max() * sds.max())
            # A fresh step that has stopped shrinking is rounding.
            if size < tolerance or (is_fresh and last / 2 < size < 1e-7):
                return mode if sds.any() else np.zeros(len(mode)), here
            if size > min(last / 4, 0.5) or not self.levels.others:
                equations = None
            step, last, least = step * min(1, 3 / size), size, here.penalised
            for _ in range(30):
                del here
                here = self._rows(fixed, scales, spread, mode + step)
                if here.penalised >= least - 1e-11 * abs(least) - 1e-9 or size < 1e-4:
                    break
                step /= 2
            mode = mode + step
        raise FloatingPointError

    def at(
        self,
        parameters: Floats,
        mode: Floats,
        near: PenalisedEquations | None = None,
        informed: bool = True,
        tolerance: float = _TOLERANCE,
    ) -> tuple[Point, PenalisedEquations]:
        """L and its derivatives, from a guess at the mode and the equations of a point nearby."""
        (beta, sds, spread), levels = self.split(parameters), self.levels
        mode, (penalised, _, weights) = self._mode(
            self.fixed_part(beta), sds, spread, mode, near, tolerance
        )
        equations = PenalisedEquations(levels, weights, sds)
        scales, (diagonal, variances) = equations.scales, equations.variances()
        constant, spread_slope = self.likelihood.constant(spread)

        # Made again, so that it is not held at the peak of memory, just above.
        fixed = self.fixed_part(beta)
        bend, spread_information = np.zeros(levels.size), 0.0
        for rows, eta in self.slices(fixed, scales * mode):
            slopes = self.likelihood.information_slope(eta, spread)
            bend += levels.transposed(weights[rows] * variances[rows] * slopes, rows)
        pull = equations.solve(scales * bend / -2)
        # Each row's variance gives way to the derivative of L in its η.
        for rows, eta in self.slices(fixed, scales * mode):
            shift, own = levels.times(scales * pull, rows), variances[rows]
            if spread:
                loglik, score, curve, rough = self.likelihood.spread_slopes(rows, eta, spread)
                spread_slope += self._repeated(loglik + score * shift - own * curve / 2, rows).sum()
                spread_information += self._repeated(rough, rows).sum()
            shift += own * self.likelihood.information_slope(eta, spread) / 2
            score = self._repeated(self.likelihood.derivatives(rows, eta, spread)[1], rows)
            variances[rows] = score - weights[rows] * shift
        by_level = mode * levels.transposed(variances) + ratio(pull * mode + diagonal - 1, scales)
        gradient = np.r_[
            self.design.transposed(variances) @ self.basis,
            sums_by(levels.owners, by_level, len(sds)),
            [2 * spread * spread_slope] * self.likelihood.has_spread,
        ]
        del fixed, variances
        information = np.empty((0, 0))
        if informed:
            information = np.diag(np.full(len(parameters), 4 * spread**2 * spread_information))
            information[: self.rank, : self.rank] = self.fixed_information(weights, equations)[0]
            own_sds = slice(self.rank, self.rank + len(sds))
            information[own_sds, own_sds] = self._sd_information(weights, equations, mode)
            # For a scale that vanishes at 0, where the curvature is gradient/scale.
            at = np.arange(self.rank, len(parameters))
            information[at, at] += np.abs(ratio(gradient[at], parameters[at]))
        marginal = penalised + constant - equations.log_determinant / 2
        return Point(parameters, mode, marginal, gradient, information), equations

    def fixed_information(
        self, weights: Floats, equations: PenalisedEquations
    ) -> tuple[Floats, Floats]:
        """X'WX with the effects eliminated; and how far û falls as each coefficient rises."""
        levels = self.levels
        crossed = sum(dense(self.design.cross(at, levels.size, weights)) for at in levels.codes)
        crossed = equations.scales[:, None] * (crossed @ self.basis)
        solved = np.reshape([*map(equations.solve, crossed.T)], (-1, levels.size)).T
        return self.basis.T @ self.design.gram(weights) @ self.basis - crossed.T @ solved, solved

    def _sd_information(
        self, weights: Floats, equations: PenalisedEquations, mode: Floats
    ) -> Floats:
        """The average of observed and expected information, as it is in a normal model."""
        levels = self.levels
        parts = np.array([mode * (levels.owners == k) for k in range(len(levels.codes))])
        totals = np.zeros(parts.shape)
        for own, codes, total in zip(parts, levels.codes, totals, strict=True):
            values = own[codes]
            values *= weights
            total += levels.transposed(values)
        scaled = totals * equations.scales
        return 2 * (totals @ parts.T - scaled @ np.transpose([*map(equations.solve, scaled)]))
