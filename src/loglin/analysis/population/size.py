"""The hidden count that a model implies, and its profile-likelihood interval (Cormack 1992).

Put a trial number into the hidden cell, and the table is complete, with a multinomial likelihood
of total N. The interval holds the N for which that likelihood, maximised over the model, is close
enough to its highest. For a total over strata, it is also maximised over how they share the number.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import softmax

from loglin.analysis.population.lists import Lists
from loglin.core.arrays import Floats, Integers
from loglin.core.distributions import critical_value
from loglin.estimation.fit_statistics import saturated_logliks
from loglin.estimation.hierarchical import HierarchicalEstimate, fit_hierarchical

# An upper limit beyond this multiple of the people seen is reported as infinite.
_UNBOUNDED = 1e6


def hidden_counts(fit: HierarchicalEstimate, lists: Lists) -> Floats:
    """For each stratum: infinite, or NaN, where the data give no finite or no single answer."""
    logs = fit.parameters.mapped(fit.design_rows(np.arange(lists.n_strata)).__matmul__).estimate
    return np.where(seen_counts(lists) > 0, np.exp(logs), 0)


def seen_counts(lists: Lists) -> Floats:
    return lists.cells.observed.array.reshape(-1, lists.n_strata).sum(axis=0)


def interval(
    fit: HierarchicalEstimate, lists: Lists, strata: Integers, hidden: Floats, level: float
) -> tuple[float, float]:
    """For the total population of some strata, whose estimated hidden counts are given."""
    seen, drop = float(seen_counts(lists)[strata].sum()), critical_value(level) ** 2 / 2
    if not seen or (np.isnan(hidden).any() and not np.isposinf(hidden).any()):
        return math.nan, math.nan
    # The search is on the scale of log(1 + hidden), where the likelihood is nearly quadratic.
    height, far = _profile(fit, lists, strata, hidden), math.log1p(_UNBOUNDED * seen)
    guess = math.log1p(hidden.sum())
    reach = min(guess + 1, far) if math.isfinite(guess) else far
    peak = minimize_scalar(lambda at: -height(at), bounds=(0, reach), options={"xatol": 1e-4})
    top, at_top = max((-peak.fun, peak.x), (height(0), 0.0))

    def limit(end: float) -> float | None:
        """The crossing between the peak and one end, approached in growing steps."""
        inside, step = at_top, math.copysign(0.5, end - at_top)
        while inside != end:
            outside = inside + step if abs(step) < abs(end - inside) else end
            if height(outside) < top - drop:
                return math.expm1(
                    brentq(lambda at: height(at) - top + drop, inside, outside, xtol=1e-7)
                )
            inside, step = outside, 2 * step
        return None

    low, high = limit(0.0), None if np.isposinf(hidden).any() else limit(far)
    return seen + (low or 0), math.inf if high is None else seen + high


def _profile(
    fit: HierarchicalEstimate, lists: Lists, strata: Integers, hidden: Floats
) -> Callable[[float], float]:
    table, seen = lists.cells.observed, seen_counts(lists)
    strata, hidden = strata[seen[strata] > 0], hidden[seen[strata] > 0]
    seed = lists.cells.possible.astype(np.float64)
    seed[strata] = 1
    cells = replace(lists.cells, seed=None if seed.all() else seed.reshape(table.shape))
    logits = np.log(np.clip(np.nan_to_num(hidden, nan=1), 0.01, 100 * seen.sum()))

    def misfit(log_shares: Floats, total: float) -> tuple[float, Floats]:
        """Half of G², and its gradient in the logits of the strata's shares."""
        counts, shares = table.array.ravel().copy(), softmax(log_shares)
        counts[strata] = total * shares
        filled = fit_hierarchical(fit.model, replace(cells, observed=table.with_values(counts)))
        slopes = np.log(counts[strata] / filled.mean[strata]) if total else shares
        return filled.deviance / 2, counts[strata] * (slopes - shares @ slopes)

    @cache
    def height(at: float) -> float:
        total = math.expm1(at)
        if len(strata) == 1 or not total:
            least = misfit(logits, total)[0]
        else:
            limits = [(-15, 25)] * len(strata)
            found = minimize(
                misfit,
                logits,
                (total,),
                jac=True,
                bounds=limits,
                options={"ftol": 1e-9, "gtol": 1e-3},
            )
            least = found.fun
        own, whole = saturated_logliks(np.array([total, total + seen[strata].sum()]))
        return float(own - whole - least)

    return height
