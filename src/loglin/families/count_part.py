"""The Poisson or negative binomial part of a model for zeros, in η = log μ and τ = log θ.

The log of a count's probability is split as log f(0) + log(f(y)/f(0)), since the models for zeros
change only how the first term enters. Every formula keeps its digits as θ grows without limit.
"""

import math
from typing import NamedTuple

import numpy as np

from loglin.core.arrays import Floats

# Beyond this size a predictor is as good as infinite, and nothing overflows yet.
_FARTHEST = 150.0
POISSON_LIMIT = 1e12
_LISTED = 1024


class Expansion(NamedTuple):
    """A function of each row's η, and τ if there is one."""

    value: Floats
    first: list[Floats]
    second: dict[tuple[int, int], Floats]
    """Minus the second derivatives."""


class CountPart:
    def __init__(self, eta: Floats, tau: float | None) -> None:
        self.eta = np.clip(eta, -_FARTHEST, _FARTHEST)
        self.mean, self.has_theta = np.exp(self.eta), tau is not None
        self.theta = math.inf if tau is None else math.exp(min(max(tau, -_FARTHEST), _FARTHEST))
        if self.has_theta:
            odds = self.mean / self.theta
            self._log, self._rest = np.log1p(odds), 1 / (1 + odds)
            self._share = odds * self._rest

    def zero(self) -> Expansion:
        """log f(0)."""
        if not self.has_theta:
            return Expansion(-self.mean, [-self.mean], {(0, 0): self.mean})
        value, shrunk = -self.theta * self._log, self.mean * self._rest
        in_tau, mixed = shrunk + value, shrunk * self._share
        second = {(0, 0): shrunk * self._rest, (0, 1): mixed, (1, 1): -mixed - in_tau}
        return Expansion(value, [-shrunk, in_tau], second)

    def events(self, y: Floats) -> Expansion:
        """log(y! f(y)/f(0))."""
        if not self.has_theta:
            return Expansion(y * self.eta, [y], {(0, 0): np.zeros(1)})
        rising, slope, bend = _rising(y, self.theta)
        shared = y * self._share
        spread = shared * self._rest
        second = {(0, 0): spread, (0, 1): -spread, (1, 1): spread - bend}
        value = y * (self.eta - self._log) + rising
        return Expansion(value, [y * self._rest, shared + slope], second)

    def above(self, counts: Floats) -> Floats:
        """The probability of more than so many events."""
        from scipy.special import betainc, pdtrc

        if self.theta > POISSON_LIMIT:
            return pdtrc(counts, self.mean)
        return betainc(counts + 1, self.theta, self._share)


def _rising(y: Floats, theta: float) -> Floats:
    """The sum of log(1 + j/θ) over j < y, and its first two derivatives in τ."""
    most = float(y.max(initial=0))
    steps = np.arange(min(most, _LISTED))
    shares = steps / (theta + steps)
    table = np.zeros((3, len(steps) + 1))
    np.cumsum([np.log1p(steps / theta), -shares, shares * (1 - shares)], axis=1, out=table[:, 1:])
    sums = table.take((y + 0.5).astype(np.intp), axis=1, mode="clip")
    if most > _LISTED:
        sums += _stirling(np.maximum(y, _LISTED), theta) - _stirling(np.full(1, _LISTED), theta)
    return sums


def _stirling(y: Floats, theta: float) -> Floats:
    """The same for large counts, but for a constant."""
    size, log = theta + y, np.log1p(y / theta)
    share, last = y / size, 1 / (12 * size)
    return np.array(
        [
            (size - 0.5) * log - y + last,
            theta * log - y + share / 2 - last * (1 - share),
            theta * (log - share) - (share / 2 + last * (2 * share - 1)) * (1 - share),
        ]
    )
