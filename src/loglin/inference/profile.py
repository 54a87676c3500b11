"""Profile-likelihood intervals: the values of a coefficient that a deviance test accepts."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.distributions import critical_value
from loglin.design.base import Design
from loglin.design.matrices import from_entries
from loglin.families.objective import Point
from loglin.models.fitted import Fitted
from loglin.models.observations import Observations, Profile
from loglin.solvers.newton import converge

_MAX_STEPS = 300


def profile_limits(fit: Fitted, level: float, rows: Sequence[int]) -> dict[str, Floats]:
    """An infinite estimate has an infinite limit on its side; an undetermined one has none."""
    effects, profile = fit.effects, _profile_of(fit)
    rise = _allowed_rise(fit, level)
    limits = np.full((2, len(rows)), np.nan)
    for at, row in enumerate(rows):
        value, function = effects.estimate[row], profile.functions[row]
        if math.isinf(value):
            limits[:, at] = one_sided_limits(fit, function, value, level, profile)
        elif effects.std_error[row] == 0:
            limits[:, at] = value
        elif math.isfinite(effects.std_error[row]):
            path = _Path(profile, function)
            held = path.held.on(profile.face)
            limits[:, at] = [path.limit(held, value, path.top_eta, side, rise) for side in (-1, 1)]
    return {"conf_low": limits[0], "conf_high": limits[1]}


def one_sided_limits(
    fit: Fitted, function: Floats, value: float, level: float, profile: Profile | None = None
) -> list[float]:
    """For a linear function of the design's coefficients whose estimate, `value`, is infinite."""
    path = _Path(profile or _profile_of(fit), function)
    held, eta = path.at_zero()
    side = -math.copysign(1, value)
    return sorted([value, path.limit(held, 0.0, eta, side, _allowed_rise(fit, level))])


def _profile_of(fit: Fitted) -> Profile:
    fit.origin.require_likelihood("A profile interval", "Use the Wald interval.")
    observations = fit.require(Observations, 'interval="profile"')
    if not fit.has_profile:
        fit.refuse_profile()
    return observations.profile()


def _allowed_rise(fit: Fitted, level: float) -> float:
    return critical_value(level, fit.t_df) ** 2 * fit.dispersion


class _Path:
    """The best fits with a linear function of the coefficients held at one value after another.

    Each starts from the last, along the path's tangent, and no further than keeps the deviance
    moderate. So Newton's method never has far to go, however skewed the predictors are.
    """

    def __init__(self, profile: Profile, function: Floats) -> None:
        self._likelihood = likelihood = profile.likelihood
        self.held = _holding(likelihood.design, function)
        unit = np.zeros(likelihood.design.n_columns)
        unit[-len(function) :] = function / (function @ function)
        self._column = likelihood.design.times(unit)
        eta = likelihood.design.times(profile.parameters.values) + likelihood.offset
        self.top_eta = np.where(profile.face, eta, -np.inf)
        self._top_loglik = likelihood.objective.at(self.top_eta).loglik

    def at_zero(self) -> tuple[Design, Floats]:
        """The design on its facial set, and the linear predictor, with the function held at 0."""
        likelihood, offset = replace(self._likelihood, design=self.held), self._likelihood.offset
        weights = np.isfinite(offset).astype(np.float64)
        rate = math.log(likelihood.objective.response.sum() / np.exp(offset - offset.max()).sum())
        level = self.held.centred(weights, weights * (rate - offset.max()))
        start = self.held.normal_equations(weights).solve(self.held.transposed(level))
        optimum = likelihood.maximum(start)
        eta = self.held.times(optimum.beta) + offset
        return optimum.design, np.where(optimum.design.rows, eta, -np.inf)

    def _rise(self, eta: Floats) -> tuple[float, Point]:
        """How far the deviance is above its least value."""
        with np.errstate(over="ignore", invalid="ignore"):
            point = self._likelihood.objective.at(eta)
        return 2 * (self._top_loglik - point.loglik), point

    def limit(self, held: Design, value: float, eta: Floats, side: float, target: float) -> float:
        """The value at which the deviance, which rises towards `side`, has risen by the target."""
        inside, outside, moved = -math.inf, math.inf, 0.0
        tolerance = 1e-7 * target + 1e-14 * abs(self._top_loglik)
        for _ in range(_MAX_STEPS):
            rise, point = self._rise(eta)
            inside, outside = (moved, outside) if rise < target else (inside, moved)
            if abs(rise - target) < tolerance or outside - inside < 1e-11 * abs(moved):
                return value + side * moved
            tangent = side * held.least_squares(point.weights)(self._column) * held.rows
            slope, curvature = -float(point.score @ tangent), float(point.weights @ tangent**2)
            # The root of the quadratic that matches the deviance here, or else its lowest point.
            root = math.sqrt(max(slope**2 + curvature * (target - rise), 0))
            step = (target - rise) / max(slope + root, 1e-30)
            if not inside < moved + step < outside:
                step = (inside + outside) / 2 - moved
            while not self._rise(eta + step * tangent)[0] < 2 * max(rise, target) + 10 * tolerance:
                step /= 2
            eta, moved = eta + step * tangent, moved + step
            converge(held, self._likelihood.objective, eta)
        return math.nan


def _holding(design: Design, function: Floats) -> Design:
    """The design of the changes to the coefficients that leave the function as it is."""
    pivot, p = int(np.abs(function).argmax()), len(function)
    others, columns = np.delete(np.arange(p), pivot), np.arange(p - 1)
    rows = np.concatenate([others, np.full(p - 1, pivot)])
    values = np.concatenate([np.ones(p - 1), -function[others] / function[pivot]])
    return design.recoded(from_entries(rows, np.tile(columns, 2), values, (p, p - 1)))
