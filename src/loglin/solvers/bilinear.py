"""Newton's method for Poisson counts whose log mean is Xβ + Σ sign θ[first] θ[second].

The likelihood is concave in β, which is eliminated from each step. In θ it is not, and it is flat
along the changes that leave the products as they are. So the step uses the exact curvature with the
least damping that makes it definite or, where that is much, the expected information.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.design.equations import Cholesky
from loglin.design.explicit import ExplicitDesign
from loglin.design.matrices import Matrix, dense, from_entries
from loglin.families.poisson import poisson_deviance

# On twice the gain that a step predicts.
_TOLERANCE = 1e-10
_LEAST_DAMPING, _MOST_DAMPING = 1e-10, 1e-2
_LONGEST_RISE = 5.0
# Newton's equations are reused until η has moved this far.
_STALE = 0.05
# Two runs whose fitted counts differ by less G² than this share of their own are on one peak.
_SAME_PEAK = 1e-3
# The share of the information that the residuals' curvature must stay below at a clear peak.
_CLEAR_BEND = 0.5


@dataclass(frozen=True)
class Point:
    beta: Floats
    theta: Floats
    signs: Floats
    """Of each product."""
    eta: Floats
    deviance: float = math.inf
    is_settled: bool = False
    is_clear: bool = False
    """Whether the residuals bend the likelihood so little that another peak is not to be feared."""


class _Equations(NamedTuple):
    """Newton's equations for θ, once β is eliminated, scaled to a unit diagonal."""

    lower: Floats
    """The factor of X'WX."""
    crossed: Floats
    of_beta: Floats
    information: Floats
    curvature: Floats
    score: Floats
    scale: Floats
    is_free: Mask


@dataclass(frozen=True, eq=False)
class Bilinear:
    linear: Matrix
    """X, with independent columns."""
    factors: Integers
    """The positions `first` and `second`, with shape (2, products, cells)."""
    is_positive: Mask
    """The parts of θ that cannot be negative."""
    counts: Floats
    offset: Floats

    def point(self, beta: Floats, theta: Floats, signs: Floats) -> Point:
        eta = self.linear @ beta + products(self.factors, theta, signs) + self.offset
        return Point(beta, theta, signs, eta)

    def climb(self, point: Point, most_steps: int, known: Point | None = None) -> Point:
        """The peak above a point; or the `known` one, as soon as the run is near that."""
        tolerance = _TOLERANCE * min(self.counts[self.counts > 0].mean(), 1)
        damping, drift, is_settled = 1e-6, math.inf, False
        equations = None
        for _ in range(most_steps):
            mean = np.exp(point.eta)
            if known and mean @ (point.eta - known.eta) ** 2 < _SAME_PEAK * known.deviance:
                return known
            if equations is None or drift > _STALE:
                equations, drift = self._equations(point, mean), 0.0
            else:
                equations, damping = self._rescored(equations, point, mean), max(damping, 1e-3)
            if equations is None:
                break
            beta, theta, decrement, damping = _step(equations, max(damping / 100, _LEAST_DAMPING))
            moved, length = self._along(point, mean, beta, theta)
            damping = min(damping * (1 if length == 1 else 1e3 if length > 0.1 else 1e5), 1e4)
            change = np.abs(moved.eta - point.eta).max()
            # Equations serve again only while the steps shrink fast, and no bound is in play.
            is_quick = (
                length == 1 and (not drift or change < drift / 20) and equations.is_free.all()
            )
            point, drift = moved, max(drift, change) if is_quick else math.inf
            if is_settled := decrement < tolerance or (length == 0 and damping > 1):
                break
        is_clear = is_settled and equations is not None and self._is_clear(equations)
        deviance = poisson_deviance(self.counts, np.maximum(np.exp(point.eta), 1e-300))
        return replace(point, deviance=deviance, is_settled=is_settled, is_clear=is_clear)

    def balanced(self, point: Point) -> Point:
        """The point with β at its best for θ, so that an unsettled run keeps the margins."""
        for _ in range(3):
            mean = np.exp(point.eta)
            step = Cholesky(self._design.gram(mean)).solve((self.counts - mean) @ self.linear)
            moved, _ = self._along(point, mean, step, 0 * point.theta)
            point = replace(point, beta=moved.beta, eta=moved.eta)
        return point

    @cached_property
    def _design(self) -> ExplicitDesign:
        return ExplicitDesign(self.linear)

    def _equations(self, point: Point, mean: Floats) -> _Equations | None:
        residuals = self.counts - mean
        slopes = jacobian(self.factors, point.theta, point.signs)
        weighted, gram = slopes * mean[:, None], self._design.gram(mean)
        gram.flat[:: len(gram) + 1] *= 1 + 1e-13
        lower, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
        if failed:
            return None
        sides = np.column_stack([dense(self.linear.T @ weighted), residuals @ self.linear])
        solved = blas.dtrsm(1.0, lower, sides, lower=True)
        crossed, of_beta = solved[:, :-1], solved[:, -1]
        information, score = dense(slopes.T @ weighted), residuals @ slopes - of_beta @ crossed
        is_free = (information.diagonal() > 0) & ~(
            self.is_positive & (point.theta <= 0) & (score < 0)
        )
        scale = np.sqrt(information.diagonal()[is_free])

        def scaled(matrix: Floats) -> Floats:
            free = matrix if is_free.all() else matrix[np.ix_(is_free, is_free)]
            return free / np.outer(scale, scale)

        matrices = scaled(information - crossed.T @ crossed), scaled(self._bend(point, residuals))
        return _Equations(
            lower, crossed, of_beta, *matrices, score[is_free] / scale, scale, is_free
        )

    def _rescored(self, equations: _Equations, point: Point, mean: Floats) -> _Equations:
        """The equations of a nearby point, with this one's residuals."""
        residuals = self.counts - mean
        of_beta = blas.dtrsv(equations.lower, residuals @ self.linear, lower=True)
        entries = point.theta[self.factors[::-1]] * np.outer(point.signs, residuals)
        score = sums_by(self.factors.ravel(), entries.ravel(), len(point.theta))
        score -= of_beta @ equations.crossed
        curvature = self._bend(point, residuals) / np.outer(equations.scale, equations.scale)
        return equations._replace(
            of_beta=of_beta, score=score / equations.scale, curvature=curvature
        )

    def _bend(self, point: Point, residuals: Floats) -> Floats:
        """What the residuals add to the log-likelihood's second derivatives in θ."""
        size = len(point.theta)
        pairs = (self.factors[0] * size + self.factors[1]).ravel()
        half = sums_by(pairs, np.outer(point.signs, residuals).ravel(), size**2).reshape(size, size)
        return half + half.T

    def _along(
        self, point: Point, mean: Floats, beta: Floats, theta: Floats
    ) -> tuple[Point, float]:
        """The step, halved until it gains; and what part of it that is."""
        for length in 0.5 ** np.arange(30):
            new = point.theta + length * theta
            new[self.is_positive & (new < 0)] = 0
            moved = self.point(point.beta + length * beta, new, point.signs)
            change = moved.eta - point.eta
            is_safe = moved.eta.max() < point.eta.max() + _LONGEST_RISE
            if is_safe and self.counts @ change >= mean @ np.expm1(np.minimum(change, 700)):
                return moved, length
        return point, 0

    def _is_clear(self, equations: _Equations) -> bool:
        room = _CLEAR_BEND * equations.information
        return all(_factor(room + side * equations.curvature, 1e-3) is not None for side in (-1, 1))


def products(factors: Integers, theta: Floats, signs: Floats) -> Floats:
    return signs @ (theta[factors[0]] * theta[factors[1]])


def jacobian(factors: Integers, theta: Floats, signs: Floats) -> Matrix:
    """The derivative of each cell's sum of products in θ."""
    cells = np.broadcast_to(np.arange(factors.shape[-1]), factors.shape)
    entries = theta[factors[::-1]] * signs[:, None]
    return from_entries(
        cells.ravel(), factors.ravel(), entries.ravel(), (cells.shape[-1], len(theta))
    )


def _factor(matrix: Floats, damping: float) -> Floats | None:
    damped = matrix.copy()
    damped.flat[:: len(matrix) + 1] += damping
    lower, failed = lapack.dpotrf(damped.T, lower=True, overwrite_a=True)
    return None if failed else lower


def _step(equations: _Equations, least: float) -> tuple[Floats, Floats, float, float]:
    """The changes in β and θ, twice the gain that they predict, and the damping that it took."""
    exact, damping = equations.information - equations.curvature, least
    while (lower := _factor(exact, damping)) is None and damping < _MOST_DAMPING:
        damping *= 30
    if lower is None:
        damping = least
        while (lower := _factor(equations.information, damping)) is None:
            damping *= 30
    elif damping > least:
        # Barely definite, it would send the step far along the flat directions.
        lower = _factor(exact, 3 * damping)
    theta = np.zeros(len(equations.is_free))
    step = lapack.dpotrs(lower, equations.score, lower=True)[0] if len(exact) else equations.score
    theta[equations.is_free] = step / equations.scale
    left = equations.of_beta - equations.crossed @ theta
    beta = blas.dtrsv(equations.lower, left, lower=True, trans=1)
    return (
        beta,
        theta,
        float(equations.score @ step + equations.of_beta @ equations.of_beta),
        damping,
    )
