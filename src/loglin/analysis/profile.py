"""Profile-likelihood intervals: the values of a coefficient that a deviance test accepts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from loglin.core.arrays import Floats, Mask
from loglin.core.distributions import critical_value
from loglin.design.base import Design
from loglin.design.matrices import from_entries
from loglin.design.submodels import recoded
from loglin.estimation.estimate import Estimate, Profile
from loglin.solvers.newton import Likelihood

_MAX_STEPS = 100


def profile_limits(estimate: Estimate, level: float, rows: Sequence[int]) -> dict[str, Floats]:
    """An infinite estimate has an infinite limit on its side; an undetermined one has none."""
    effects, profile = estimate.effects, estimate.profile()
    reach = _reach(estimate, level)
    limits = np.full((2, len(rows)), np.nan)
    for at, row in enumerate(rows):
        value = effects.estimate[row]
        error = effects.std_error[row]
        function = profile.functions[row]
        if math.isfinite(error):
            root = _deviance_root(profile, function, is_finite=True)
            limits[:, at] = [
                _crossing(root, value, side * reach * error, reach) for side in (-1, 1)
            ]
        elif math.isinf(value):
            limits[:, at] = _open_interval(profile, function, value, reach)
    return {"conf_low": limits[0], "conf_high": limits[1]}


def one_sided_limits(
    estimate: Estimate, function: Floats, value: float, level: float
) -> list[float]:
    """For a linear function of the design's coefficients whose estimate, `value`, is infinite."""
    return _open_interval(estimate.profile(), function, value, _reach(estimate, level))


def _reach(estimate: Estimate, level: float) -> float:
    return critical_value(level, estimate.t_df) * math.sqrt(estimate.dispersion)


def _open_interval(profile: Profile, function: Floats, value: float, reach: float) -> list[float]:
    root = _deviance_root(profile, function, is_finite=False)
    limit = _one_sided(root, -math.copysign(float(np.abs(function).max()), value), reach)
    return sorted([value, limit])


def _deviance_root(profile: Profile, function: Floats, is_finite: bool) -> Callable[[float], float]:
    """The root of the rise in deviance when a linear function is held at a value."""
    likelihood, parameters = profile.likelihood, profile.parameters
    predictor = likelihood.design.times(parameters.values)
    top, highest = _height(likelihood, predictor, profile.face), predictor[profile.face].max()
    held = _holding(likelihood.design, function)
    # Start each fit along the direction in which the quadratic approximation falls least.
    directions = parameters.root if is_finite else parameters.slopes
    slopes = function @ directions[-len(function) :]
    path = directions @ slopes / (slopes @ slopes)
    estimate = function @ parameters.values[-len(function) :]

    def root(value: float) -> float:
        fixed = likelihood.design.times(parameters.values + (value - estimate) * path)
        if (
            likelihood.family.can_overflow
            and fixed.max(where=likelihood.offset > -np.inf, initial=-np.inf) > highest + 30
        ):
            return math.inf
        within = replace(likelihood, design=held, offset=likelihood.offset + fixed)
        optimum = within.maximum(np.zeros(held.n_columns))
        height = _height(likelihood, fixed + held.times(optimum.beta), optimum.design.rows)
        return math.sqrt(max(2 * (top - height), 0))

    return root


def _height(likelihood: Likelihood, predictor: Floats, face: Mask) -> float:
    point = likelihood.family.at(np.where(face, predictor + likelihood.offset, -np.inf))
    return float(likelihood.family.response @ predictor) - point.cumulant


def _holding(design: Design, function: Floats) -> Design:
    """The design of the changes to the coefficients that leave the function as it is."""
    pivot, p = int(np.abs(function).argmax()), len(function)
    others, columns = np.delete(np.arange(p), pivot), np.arange(p - 1)
    rows = np.concatenate([others, np.full(p - 1, pivot)])
    values = np.concatenate([np.ones(p - 1), -function[others] / function[pivot]])
    return recoded(design, from_entries(rows, np.tile(columns, 2), values, (p, p - 1)))


def _crossing(
    root: Callable[[float], float], start: float, step: float, reach: float, height: float = 0.0
) -> float:
    """Where the root, which is `height` at `start` and rises along `step`, gets to `reach`.

    It is nearly straight, so the secant method needs few steps. A bracket keeps that safe.
    """
    low, high, last, at = 0.0, math.inf, 0.0, 1.0
    for done in range(_MAX_STEPS):
        height, before = root(start + at * step), height
        low, high = (at, high) if height < reach else (low, at)
        if high - low < 1e-12 * low:
            return start + low * step
        if height == math.inf:
            height, at = before, (low + high) / 2
            continue
        slope = (height - before) / (at - last) if at != last else 0
        last, at = at, at + (reach - height) / slope if slope > 0 else math.inf
        if abs(height - reach) < 1e-4 * reach and low <= at <= high:
            return start + at * step
        # The secant can crawl where the root is far from straight.
        if not low < at < min(high, 3 * last) or (done > 8 and done % 2):
            at = (low + high) / 2 if high < math.inf else 3 * last
    return math.nan


def _one_sided(root: Callable[[float], float], step: float, reach: float) -> float:
    """The finite limit of an infinite estimate. `step` leads away from the estimate."""
    start = 0.0
    for doubling in range(_MAX_STEPS):
        if (height := root(start)) < reach:
            return _crossing(root, start, step, reach, height)
        start -= step * 1.5**doubling
    return math.nan
