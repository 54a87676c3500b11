"""Distributions of counts, as far as Newton's method needs them.

Each has the log-likelihood  response · η − cumulant(η)  up to a constant, where η is the linear
predictor. A cell that is fitted as 0 has η = −∞.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.parallel import over_slices


@dataclass(frozen=True)
class Point:
    """The likelihood at one value of η."""

    mean: Floats
    residual: Floats
    """The first derivative of the log-likelihood in η."""
    weights: Floats
    """Minus the second."""
    cumulant: float


class Family(Protocol):
    @property
    def response(self) -> Floats: ...

    def at(self, eta: Floats) -> Point: ...


@dataclass(frozen=True)
class Poisson:
    response: Floats

    def at(self, eta: Floats) -> Point:
        mean, residual = np.empty_like(eta), np.empty_like(eta)

        def fill(rows: slice) -> float:
            np.subtract(self.response[rows], np.exp(eta[rows], out=mean[rows]), out=residual[rows])
            return mean[rows].sum()

        return Point(mean, residual, mean, sum(over_slices(fill, len(eta))))
