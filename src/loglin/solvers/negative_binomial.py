"""The negative binomial's shape θ, alternating with the coefficients.

The two are nearly orthogonal, so a few rounds are enough.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import digamma, zeta

from loglin.core.arrays import Floats, sums_by
from loglin.core.errors import LoglinError
from loglin.core.parallel import over_slices
from loglin.design.base import Design
from loglin.solvers.families import NegativeBinomial
from loglin.solvers.newton import TOLERANCE, Optimum, climb_to_top

# Beyond this multiple of the mean count, θ cannot be told from the Poisson limit.
_POISSON_LIMIT = 1e5
_MAX_ROUNDS = 200


class ShapeLikelihood:
    """The log-likelihood as a function of θ."""

    def __init__(self, counts: Floats, frequency: Floats) -> None:
        self.counts, self.frequency = counts, frequency
        whole = counts.astype(np.intp) if counts.max() < len(counts) else None
        if whole is not None and (whole == counts).all():
            self._tally = sums_by(whole, frequency, 0)
            self._values = np.arange(len(self._tally), dtype=np.float64)
        else:
            self._values, positions = np.unique(counts, return_inverse=True)
            self._tally = sums_by(positions, frequency, 0)

    def derivatives(self, theta: float, mean: Floats) -> tuple[float, float]:
        """The first derivative, and minus the second."""

        def of(rows: slice) -> Floats:
            inverse = 1 / (mean[rows] + theta)
            excess = (mean[rows] - self.counts[rows]) * inverse
            first = excess - np.log1p(mean[rows] / theta)
            second = (excess - mean[rows] / theta) * inverse
            return np.array([np.einsum("i,i", self.frequency[rows], d) for d in (first, second)])

        first, second = np.sum(over_slices(of, len(mean)), axis=0)
        first += self._tally @ (digamma(self._values + theta) - digamma(theta))
        second += self._tally @ (zeta(2, theta) - zeta(2, self._values + theta))
        return float(first), float(second)

    def maximum(self, theta: float, mean: Floats, limit: float, tolerance: float) -> float:
        """By Newton's method on log θ, within a bracket. Infinite beyond the limit."""
        low, high = 0.0, math.inf
        for _ in range(_MAX_ROUNDS):
            slope, information = self.derivatives(theta, mean)
            low, high = (theta, high) if slope > 0 else (low, theta)
            if low >= limit:
                return math.inf
            curvature = theta * information - slope
            step = slope / curvature if curvature > abs(slope) else math.copysign(1, slope)
            theta *= math.exp(step)
            if step**2 < tolerance or high < low * (1 + 1e-9):
                break
            if not low < theta < high:
                theta = math.sqrt(low * high)
        return theta


def fit_shape(poisson: Optimum[Design], shape: ShapeLikelihood) -> tuple[Optimum[Design], float]:
    """The optimum and θ, from the Poisson fit. In both, the means include the frequencies."""
    counts, frequency = shape.counts, shape.frequency
    mean, optimum = poisson.mean / frequency, poisson
    eta = np.log(np.maximum(mean, np.finfo(float).tiny))
    limit = _POISSON_LIMIT * max(float(frequency @ counts / frequency.sum()), 1)
    # A few large means can hide the overdispersion of the rest, so the search starts low.
    excess = float(frequency @ ((counts - mean) ** 2 - counts))
    theta = min(float(frequency @ mean**2) / excess, 10) if excess > 0 else 10
    change, response = 1.0, counts * frequency
    for _ in range(_MAX_ROUNDS):
        tolerance = min(max(change**2 / 1000, TOLERANCE), 1e-3)
        theta, previous = shape.maximum(theta, mean, limit, tolerance), theta
        if theta == math.inf:
            return poisson, theta
        change = abs(math.log(theta / previous)) if optimum is not poisson else 1
        family = NegativeBinomial(response, frequency, theta)
        step = climb_to_top(optimum.design, family, eta, tolerance if change > 1e-6 else TOLERANCE)
        optimum, mean = replace(step, beta=optimum.beta + step.beta), step.mean
        if change <= 1e-6:
            return replace(optimum, mean=mean * frequency), theta
    raise LoglinError('The estimate of theta did not converge. Try family="quasipoisson".')
