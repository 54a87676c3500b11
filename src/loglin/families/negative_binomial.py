"""The negative binomial's shape θ, alternating with the coefficients.

The two are nearly orthogonal, so a few rounds are enough. But the likelihood can have several peaks
in θ, if a few rows decide a coefficient, so in small data and at the Poisson limit all are sought.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import digamma, gammaln, xlogy, zeta

from loglin.core.arrays import Floats, sums_by
from loglin.core.errors import LoglinError
from loglin.core.system.parallel import over_slices
from loglin.design.base import Design
from loglin.families.objective import NegativeBinomial
from loglin.solvers.newton import TOLERANCE, Optimum, converge

# Beyond this multiple of the mean count, θ cannot be told from the Poisson limit.
_POISSON_LIMIT = 1e5
_MAX_ROUNDS = 200
_FEW_ROWS_EACH = 100
_GRID_RATIO, _LEAST_THETA = 2.0, 1e-4


class ShapeLikelihood:
    """The log-likelihood as a function of θ."""

    def __init__(self, counts: Floats, frequency: Floats) -> None:
        self.counts, self.frequency, self._response = counts, frequency, counts * frequency
        self._limit = _POISSON_LIMIT * max(float(self._response.sum() / frequency.sum()), 1)
        whole = counts.astype(np.intp) if counts.max() < len(counts) else None
        if whole is not None and (whole == counts).all():
            self._tally = sums_by(whole, frequency, 0)
            self._values = np.arange(len(self._tally), dtype=np.float64)
        else:
            self._values, positions = np.unique(counts, return_inverse=True)
            self._tally = sums_by(positions, frequency, 0)

    def family(self, theta: float) -> NegativeBinomial:
        return NegativeBinomial(self._response, self.frequency, theta)

    def loglik(self, theta: float, mean: Floats) -> float:
        values = self._values
        events = float(xlogy(self._response, mean).sum() - self._tally @ gammaln(values + 1))
        if theta == math.inf:
            return events - float(self.frequency @ mean)
        rising = gammaln(values + theta) - gammaln(theta) - values * math.log(theta)
        sizes = self._response + theta * self.frequency
        return events + float(self._tally @ rising - sizes @ np.log1p(mean / theta))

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

    def maximum(self, theta: float, mean: Floats, tolerance: float) -> float:
        """By Newton's method on log θ, within a bracket. Infinite beyond the limit."""
        low, high = 0.0, math.inf
        for _ in range(_MAX_ROUNDS):
            slope, information = self.derivatives(theta, mean)
            low, high = (theta, high) if slope > 0 else (low, theta)
            if low >= self._limit:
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
    start = replace(poisson, mean=poisson.mean / frequency)
    # A few large means can hide the overdispersion of the rest, so the search starts low.
    excess = float(frequency @ ((counts - start.mean) ** 2 - counts))
    theta = min(float(frequency @ start.mean**2) / excess, 10) if excess > 0 else 10
    peaks = [_nearest_peak(start, theta, shape) or (start, math.inf)]
    if peaks[0][1] == math.inf or len(counts) < _FEW_ROWS_EACH * poisson.design.n_columns:
        for optimum, theta in _below_peaks(*peaks[0], shape):
            peaks += filter(None, [_nearest_peak(optimum, theta, shape)])
        peaks.append((start, math.inf))
        peaks = [max(peaks, key=lambda peak: round(shape.loglik(peak[1], peak[0].mean), 8))]
    [(optimum, theta)] = peaks
    return poisson if theta == math.inf else replace(optimum, mean=optimum.mean * frequency), theta


def _refitted(
    optimum: Optimum[Design], theta: float, shape: ShapeLikelihood, eta: Floats, tolerance: float
) -> Optimum[Design]:
    """The best coefficients for this θ. `eta` is the start, and is overwritten."""
    step = converge(optimum.design, shape.family(theta), eta, tolerance)
    return replace(step, beta=optimum.beta + step.beta)


def _log(mean: Floats) -> Floats:
    return np.log(np.maximum(mean, np.finfo(float).tiny))


def _nearest_peak(
    optimum: Optimum[Design], theta: float, shape: ShapeLikelihood
) -> tuple[Optimum[Design], float] | None:
    """The local maximum that this start leads to; None if that is the Poisson limit."""
    eta, change = _log(optimum.mean), 1.0
    for done in range(_MAX_ROUNDS):
        tolerance = min(max(change**2 / 1000, TOLERANCE), 1e-3)
        theta, previous = shape.maximum(theta, optimum.mean, tolerance), theta
        if theta == math.inf:
            return None
        change = abs(math.log(theta / previous)) if done else 1
        optimum = _refitted(optimum, theta, shape, eta, tolerance if change > 1e-6 else TOLERANCE)
        if change <= 1e-6:
            return optimum, theta
    raise LoglinError('The estimate of theta did not converge. Try family="quasipoisson".')


def _below_peaks(
    best: Optimum[Design], best_theta: float, shape: ShapeLikelihood
) -> Iterator[tuple[Optimum[Design], float]]:
    """A start just below each other peak of θ's profile likelihood, which is followed downwards."""
    to_beat = shape.loglik(best_theta, best.mean)
    optimum, eta, was_rising = best, _log(best.mean), False
    theta = 10 * float(shape.counts.max())
    # Once not even means equal to the counts would do, no smaller θ will.
    while theta > _LEAST_THETA and shape.loglik(theta, shape.counts) > to_beat:
        optimum = _refitted(optimum, theta, shape, eta, 1e-3)
        is_rising = shape.derivatives(theta, optimum.mean)[0] > 0
        if is_rising and not was_rising and not theta < best_theta < _GRID_RATIO * theta:
            yield optimum, theta
        theta, was_rising = theta / _GRID_RATIO, is_rising
