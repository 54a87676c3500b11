"""Raking where proportional fitting alone will not do: at the edge of what is possible, or bounded.

Given any weights that meet the targets, the raked ones are the Poisson fit to them, with the seed
as the exposure. So a linear programme finds some, and Newton's method does the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from loglin.core.arrays import Floats, Integers
from loglin.design.absorbed.design import AbsorbedDesign
from loglin.design.absorbed.equations import Absorbed
from loglin.design.rows import intercept_design
from loglin.families.objective import LogLikelihood, Objective, Point
from loglin.families.poisson import POISSON
from loglin.solvers.newton import maximize, newton_steps


def nearest_feasible(
    seed: Floats,
    codes: Sequence[Integers],
    targets: Sequence[Floats],
    bounds: tuple[float, float] | None,
) -> Floats:
    """Weights within the bounds whose margins miss the targets by the least, in total."""
    wanted, n = np.concatenate(targets, axis=None), len(seed)
    scale = targets[0].sum() / 1000
    sums = sparse.vstack(
        [
            sparse.coo_array((np.ones(n), (c, np.arange(n))), (t.size, n))
            for c, t in zip(codes, targets, strict=True)
        ]
    )
    slack = sparse.eye_array(len(wanted))
    limits = np.tile([0, np.inf], (n + 2 * len(wanted), 1))
    limits[:n] = np.outer(seed / scale, bounds) if bounds else limits[:n]
    cost = np.concatenate([np.zeros(n), np.ones(2 * len(wanted))])
    solution = linprog(
        cost, A_eq=sparse.hstack([sums, slack, -slack]), b_eq=wanted / scale, bounds=limits
    ).x[:n]
    return np.where(solution > 1e-9, solution * scale, 0)


def _design(codes: Sequence[Integers]) -> AbsorbedDesign:
    factors = sorted(
        (Absorbed(c, int(c.max()) + 1) for c in codes), key=lambda factor: -factor.size
    )
    return AbsorbedDesign(factors, intercept_design(len(codes[0])))


def raked_like(feasible: Floats, seed: Floats, codes: Sequence[Integers]) -> Floats:
    """The raked weights that have the margins of `feasible`."""
    eta = np.log(seed * feasible.sum() / seed.sum())
    return maximize(
        _design(codes), LogLikelihood(POISSON, feasible), eta, np.ones(len(seed), bool)
    ).mean


@dataclass(frozen=True)
class _Truncated(Objective):
    """The Poisson family with each mean held within limits (Deville and Särndal 1992)."""

    # At a kink even a short step can lose.
    safe_step = 1e-7

    response: Floats
    low: Floats
    high: Floats

    def at(self, eta: Floats) -> Point:
        held = np.clip(eta, self.low, self.high)
        mean = np.exp(held)
        # A mean at its limit has no curvature. A trace of it keeps the steps finite.
        weights = np.where(held == eta, mean, 1e-6 * mean)
        loglik = float(self.response @ eta - mean @ (1 + eta - held))
        return Point(mean, self.response - mean, weights, loglik)


def raked_within(
    feasible: Floats, seed: Floats, codes: Sequence[Integers], bounds: tuple[float, float]
) -> Floats:
    """As `raked_like`, with each weight within `bounds` times its seed. It may miss the margins."""
    with np.errstate(divide="ignore"):
        low, high = np.log(np.outer(bounds, seed))
    design, objective = _design(codes).on(np.ones(len(seed), bool)), _Truncated(feasible, low, high)
    eta = np.log(seed * feasible.sum() / seed.sum())
    newton_steps(design, objective, eta, np.zeros(design.n_columns), exists=True)
    return objective.at(eta).mean
