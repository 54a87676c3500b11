"""Distributions of counts, as far as Newton's method needs them.

Each has the log-likelihood  response · η − cumulant(η)  up to a constant, where η is the linear
predictor. A cell that is fitted as 0 has η = −∞.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.system.parallel import over_slices


@dataclass(frozen=True)
class Point:
    """The likelihood at one value of η."""

    mean: Floats
    residual: Floats
    """The first derivative of the log-likelihood in η."""
    weights: Floats
    """Minus the second."""
    cumulant: float


@dataclass(frozen=True)
class Family(ABC):
    response: Floats

    can_overflow: ClassVar[bool] = True
    safe_step: ClassVar[float] = 0.5
    """A Newton step that changes no η by more than this is sure to gain."""

    @abstractmethod
    def at(self, eta: Floats) -> Point: ...


@dataclass(frozen=True)
class Poisson(Family):
    can_overflow: ClassVar[bool] = True

    def at(self, eta: Floats) -> Point:
        mean, residual = np.empty_like(eta), np.empty_like(eta)

        def fill(rows: slice) -> float:
            np.subtract(self.response[rows], np.exp(eta[rows], out=mean[rows]), out=residual[rows])
            return mean[rows].sum()

        return Point(mean, residual, mean, sum(over_slices(fill, len(eta))))


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """With variance μ + μ²/θ, for a fixed θ. The response is each count times its frequency."""

    can_overflow: ClassVar[bool] = True
    frequency: Floats
    theta: float

    def at(self, eta: Floats) -> Point:
        mean, residual, weights = (np.empty_like(eta) for _ in range(3))

        def fill(rows: slice) -> float:
            odds = np.exp(eta[rows], out=mean[rows]) / self.theta
            size = self.response[rows] + self.theta * self.frequency[rows]
            shrink = 1 / (1 + odds)
            residual[rows] = (self.response[rows] - self.frequency[rows] * mean[rows]) * shrink
            weights[rows] = size * odds * shrink**2
            return np.einsum("i,i", size, np.log1p(odds))

        return Point(mean, residual, weights, sum(over_slices(fill, len(eta))))


@dataclass(frozen=True)
class Multinomial(Family):
    """Counts with a fixed total in each row, laid out outcome by outcome."""

    can_overflow = False
    totals: Floats

    def at(self, eta: Floats) -> Point:
        eta = eta.reshape(-1, len(self.totals))
        response = self.response.reshape(-1, len(self.totals))
        mean, residual = np.empty_like(eta), np.empty_like(eta)

        def fill(rows: slice) -> float:
            largest = eta[:, rows].max(axis=0)
            odds = np.subtract(eta[:, rows], largest, out=mean[:, rows])
            np.exp(odds, out=odds)
            total = odds.sum(axis=0)
            odds *= self.totals[rows] / total
            np.subtract(response[:, rows], odds, out=residual[:, rows])
            return np.einsum("i,i", self.totals[rows], largest + np.log(total))

        cumulant = sum(over_slices(fill, len(self.totals), 2 * len(eta)))
        return Point(mean.ravel(), residual.ravel(), mean.ravel(), cumulant)
