"""The profile-likelihood interval for the size of a population (Cormack 1992).

Put a trial number into the hidden cell, and the table is complete, with a multinomial likelihood
of total N. The interval holds the N for which that likelihood, maximised over the model, is close
enough to its highest. For a total over strata, it is also maximised over how they share the number.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma

from loglin.core.arrays import Floats
from loglin.core.distributions import critical_value
from loglin.families.poisson import saturated_logliks
from loglin.population.fit import ListsFit

# An upper limit beyond this multiple of the people seen is reported as infinite.
_UNBOUNDED = 1e6
# So far above its start, the likelihood of an infinite estimate can only approach its limit.
_FLAT = 5
# A start whose log-likelihood is this far behind a maximum already found is not followed up.
_MOST_BEHIND = 4


def interval(fit: ListsFit, level: float, stratum: int | None = None) -> tuple[float, float]:
    """The confidence limits for the size of one stratum or, by default, of all together."""
    z, profile = critical_value(level), _SizeProfile(fit, stratum)
    seen, hidden = profile.seen, profile.hidden[profile.chosen]
    is_infinite = np.isposinf(hidden).any()
    if not seen or (np.isnan(hidden).any() and not is_infinite):
        return math.nan, math.nan
    # The search is on the scale of log(1 + hidden), where the likelihood is nearly quadratic.
    loglik, far = cache(profile.loglik), math.log1p(_UNBOUNDED * seen)
    guess = min(math.log1p(hidden[np.isfinite(hidden)].sum() + is_infinite * seen), far)
    step = min(0.3, 6 * math.exp(-guess / 2))
    highest = min(guess + _FLAT, far) if is_infinite else far
    end = highest if loglik(guess)[1] > 0 else 0.0
    peak = _first_root(lambda at: loglik(at)[1], guess, end, step / 3, 1e-5)
    peak = end if peak is None else peak
    top = max(loglik(peak)[0], profile.loglik_at_infinity() if is_infinite else -math.inf)

    def beyond(at: float) -> float:
        return math.sqrt(2 * max(top - loglik(at)[0], 0)) - z

    if is_infinite:
        start = min(peak, guess)
        end = 0.0 if beyond(start) < 0 else far
        return seen + math.expm1(_first_root(beyond, start, end, 0.3, 1e-7) or end), math.inf
    low, high = (_first_root(beyond, peak, end, step, 1e-7) for end in (0.0, far))
    return seen + math.expm1(low or 0), math.inf if high is None else seen + math.expm1(high)


def _first_root(
    function: Callable[[float], float], start: float, end: float, step: float, tolerance: float
) -> float | None:
    """The first root between `start` and `end`: bracketed in doubling steps, found by SciPy."""
    while start != end:
        ahead = start + math.copysign(step, end - start) if step < abs(end - start) else end
        if function(start) * function(ahead) <= 0:
            return float(brentq(function, start, ahead, xtol=tolerance))
        start, step = ahead, 2 * step
    return None


class _SizeProfile:
    """The likelihood of the number hidden in the chosen strata. Each fit starts from the last."""

    def __init__(self, fit: ListsFit, stratum: int | None) -> None:
        self.table, self.log_means = fit.table, fit.log_means
        if stratum is not None:
            self.table, kept = fit.table.around(int(np.argwhere(fit.table.strata == stratum)[0, 0]))
            self.log_means = fit.log_means[kept]
        strata = self.table.strata
        self.chosen = (fit.lists.seen[strata] > 0) & (stratum is None or strata == stratum)
        self.seen = float(fit.lists.seen[strata][self.chosen].sum())
        self.hidden = np.where(self.chosen, fit.hidden[strata], 0)
        self.estimated_log_means = self.log_means

    def loglik(self, at: float) -> tuple[float, float]:
        """The log-likelihood of a hidden total of exp(at) − 1, and its derivative in the total."""
        total = math.expm1(at)
        loss, start = math.inf, self.log_means
        for filled in self._starts(total):
            log_means, losses = self.table.fit(start, filled)
            if self.chosen.sum() > 1 and losses.sum() < loss + _MOST_BEHIND:
                log_means, losses = self.table.fit(log_means, filled, self.chosen)
            if losses.sum() < loss:
                loss, self.log_means = float(losses.sum()), log_means
        mean = np.exp(self.table.hidden(self.log_means)[self.chosen]).sum()
        size = total + self.seen
        own, whole = saturated_logliks(np.array([total, size]))
        slope = math.log(mean / size) + digamma(size + 1) - digamma(total + 1)
        return float(own - whole - loss), float(slope)

    def loglik_at_infinity(self) -> float:
        """The log-likelihood's limit for an infinite estimate: the misfit of the seen cells."""
        return -float(self.table.fit(self.estimated_log_means)[1].sum())

    def _starts(self, total: float) -> list[Floats]:
        """Ways to share the total, from which to look for the best.

        Up to the estimate there is one maximum. Beyond it, the excess may be spread over all
        strata, or go mostly to the one whose likelihood has the heaviest tail.
        """
        is_open = ~np.isfinite(self.hidden)
        base = np.where(is_open, 1, np.maximum(self.hidden, 0.01)) * self.chosen
        excess = max(total - base.sum(), 0)
        base[~self.chosen] = np.nan
        if is_open.any():
            base += is_open * excess / is_open.sum()
        spread = base * total / np.nansum(base)
        if is_open.any() or not excess or self.chosen.any(axis=1).sum() < 2:
            return [spread]
        alone = replace(self.table, shared=self.table.shared[..., :0])
        raised = base * (1 + excess / np.maximum(np.nansum(base, axis=1, keepdims=True), 0.01))
        _, before = alone.fit(self.estimated_log_means)
        _, after = alone.fit(self.estimated_log_means, raised)
        block = np.argmin(np.where(self.chosen.any(axis=1), after - before, np.inf))
        base[block] = raised[block]
        return [spread, base]
