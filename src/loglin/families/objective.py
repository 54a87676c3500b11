"""A log-likelihood as a function of the linear predictor: all that Newton's method sees."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.system.parallel import over_slices
from loglin.design.equations import Solver
from loglin.families.base import Family

_FEW_ROWS = 2**15


class Point(NamedTuple):
    """The log-likelihood, and each cell's mean and derivatives, at one flat array η."""

    mean: Floats
    score: Floats
    weights: Floats
    loglik: float
    equations: Callable[[Any], Solver] | None = None
    """A design's exact normal equations, if cells depend on each other and X'WX is only close."""


class Objective(ABC):
    response: Floats
    """Flat. Only a cell where it is 0 can be fitted as 0."""
    can_overflow = True
    safe_step = 0.5
    """A Newton step that changes no η by more than this is sure to gain."""
    stale_after = 0.03
    """X'WX is reused until η has moved this far."""

    @abstractmethod
    def at(self, eta: Floats) -> Point: ...


class LogLikelihood(Objective):
    """A family's, for rows that may each have occurred several times."""

    def __init__(self, family: Family, y: Floats, frequency: Floats | None = None) -> None:
        self.family, self.y, self.frequency = family, y, frequency
        self.response, self.can_overflow = y.reshape(-1), not family.most_outcomes

    def at(self, eta: Floats) -> Point:
        y, eta = self.y, eta.reshape(self.y.shape)
        first = self._on(slice(None if y.shape[-1] <= _FEW_ROWS else 1), eta)
        if first.mean.size == y.size:
            return Point(
                first.mean.ravel(), first.score.ravel(), first.weights.ravel(), first.loglik
            )
        # The weights are often the means, and then need no array of their own.
        wholes = [np.empty(y.shape) for _ in range(2 + (first.weights is not first.mean))]

        def fill(rows: slice) -> float:
            part = self._on(rows, eta)
            for whole, values in zip(wholes, part[:3], strict=False):
                whole[..., rows] = values
            return part.loglik

        loglik = sum(over_slices(fill, y.shape[-1], 2 * y.size // y.shape[-1]))
        mean, score, *weights = (whole.ravel() for whole in wholes)
        return Point(mean, score, weights[0] if weights else mean, loglik)

    def _on(self, rows: slice, eta: Floats) -> Point:
        mean, score, weights, loglik = self.family.derivatives(self.y[..., rows], eta[..., rows])
        if self.frequency is not None:
            score, weights, loglik = (x * self.frequency[rows] for x in (score, weights, loglik))
        return Point(mean, score, weights, float(loglik.sum()))


def total(function: Callable[..., Floats], frequency: Floats | None, *arrays: Floats) -> float:
    """The sum of a function of the cells over all rows, each as often as it occurred."""

    def of(rows: slice) -> float:
        values = function(*(array[..., rows] for array in arrays))
        return (values if frequency is None else values * frequency[rows]).sum(dtype=np.float64)

    return float(sum(over_slices(of, arrays[0].shape[-1])))
