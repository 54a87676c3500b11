"""The maximum of Laplace's likelihood, its Hessian, and the profiles of the standard deviations.

The search is a quasi-Newton one: each point's rough information, corrected by the last few changes
in the gradient. L is even in each scale, so 0 is always a stationary point. The scales are
therefore kept above a floor at which they no longer matter, and one that ends there is 0.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from loglin.core.arrays import Floats, Mask, sums_by
from loglin.core.errors import LoglinError
from loglin.design.absorbed.penalised import PenalisedEquations
from loglin.solvers.mixed.laplace import Laplace, Point

_MAX_STEPS, _MEMORY = 300, 6
_FIRST_SCALE = 0.5
# A scale's floor, as a share of the standard error of one group's effect, or of one row's η.
_FLOOR = 1e-4
# Of twice the gain that is left.
_TOLERANCE = 1e-9
# The step of the differences that give the Hessian, in standard errors.
_DIFFERENCE = 1e-4
_LARGEST_SD = 100.0


@dataclass(frozen=True, eq=False)
class Peak:
    laplace: Laplace
    point: Point
    floors: Floats
    """The least value of each parameter in a search."""

    @property
    def is_free(self) -> Mask:
        """Which parameters are not scales of 0."""
        return (self.point.parameters != 0) | (self.floors < 0)

    @cached_property
    def roots(self) -> tuple[Floats, Floats]:
        """A root of the inverse of minus the Hessian; and how the effects move along its columns.

        A scale of 0 is held there, at no loss: L is even in it, so it is orthogonal to the rest.
        """
        laplace, top, free = self.laplace, self.point, self.is_free
        directions = np.eye(len(free))[:, free] @ _inverse_root(top.information[np.ix_(free, free)])
        near, effects = laplace.equations(top), laplace.effects(top.parameters, top.mode)
        moves = np.empty((len(effects), directions.shape[1]))
        slopes = np.empty((directions.shape[1],) * 2)
        for at, direction in enumerate(directions.T):
            parameters = top.parameters + _DIFFERENCE * direction
            moved = laplace.at(parameters, top.mode, near, informed=False)[0]
            slopes[at] = (top.gradient - moved.gradient) @ directions / _DIFFERENCE
            moves[:, at] = (laplace.effects(parameters, moved.mode) - effects) / _DIFFERENCE
        information = (slopes + slopes.T) / 2
        if np.linalg.eigvalsh(information).min(initial=1) <= 0:
            raise LoglinError(
                "The data cannot tell the variances apart, so there are no standard errors. "
                "Leave out a random intercept."
            )
        root = _inverse_root(information)
        return directions @ root, moves @ root

    def sd_limits(self, factor: int, critical: float) -> tuple[float, float]:
        """The standard deviations at which the profile's deviance has risen by critical²."""
        at = self.laplace.rank + factor
        low = self._limit(at, -1, critical) if self.is_free[at] else 0.0
        return low, self._limit(at, 1, critical)

    def _limit(self, at: int, side: int, critical: float) -> float:
        """Newton's method on the root of the rise, within a bracket. Its slope comes free."""
        top, floor, root = self.point, self.floors[at], self.roots[0]
        error = float(np.linalg.norm(root[at]))
        drift = root @ root[at] / error**2 if error else np.eye(len(root))[at]
        inside, outside, point = top.parameters[at], math.nan, top
        value = inside + side * critical * min(error or floor / _FLOOR / 2, max(inside, 0.5))
        for done in range(100):
            value = min(max(value, floor), _LARGEST_SD)
            start = point.parameters + drift * (value - point.parameters[at])
            # A scale that has sunk to its floor would be slow to rise again.
            start = np.maximum(start, self.floors * 300)
            start[at] = value
            point = _ascend(self.laplace, start, point.mode, self.floors, 1e-6, held=at)
            height = math.sqrt(max(2 * (top.loglik - point.loglik), 1e-12))
            if height < critical and value in (floor, _LARGEST_SD):
                return 0.0 if side < 0 else math.inf
            inside, outside = (value, outside) if height < critical else (inside, value)
            slope = -side * point.gradient[at] / height
            step = side * (critical - height) / slope if slope > 0 else side * math.inf
            if abs(critical - height) < 3e-3 and abs(step) < 0.01 * value:
                return float(value + step)
            if done >= 8 and math.isnan(outside):
                step = value * (2.0**side - 1)
            value = min(value + step, 4 * value + 0.1)
            # A profile with several peaks can jump, and then only bisection makes headway.
            is_sound = min(inside, outside) < value < max(inside, outside) and done < 8
            if not (is_sound or math.isnan(outside)):
                value = (inside + outside) / 2
            if abs(outside - inside) < 1e-4 * value:
                return float(value)
        return math.nan


def maximum(laplace: Laplace, information: float) -> Peak:
    """`information` is roughly the sum of the rows' information on their η."""
    levels, has_spread = laplace.levels, laplace.likelihood.has_spread
    sizes = np.r_[sums_by(levels.owners, None, 0), [laplace.design.n_rows] * has_spread]
    floors = np.r_[np.full(laplace.rank, -np.inf), _FLOOR * np.sqrt(sizes / max(information, 1))]
    start = np.r_[np.zeros(laplace.rank), np.full(len(sizes), _FIRST_SCALE)]
    point = _ascend(laplace, start, np.zeros(levels.size), floors, _TOLERANCE)
    is_zero = point.parameters < 3 * floors
    if is_zero.any():
        point = laplace.at(np.where(is_zero, 0, point.parameters), point.mode)[0]
    return Peak(laplace, point, floors)


def _ascend(
    laplace: Laplace,
    start: Floats,
    mode: Floats,
    floors: Floats,
    tolerance: float,
    held: int | None = None,
) -> Point:
    with np.errstate(all="ignore"):
        here, near = _tried(laplace, start, mode, None, 1e-4)
        path: list[tuple[Floats, Floats]] = []
        precision = 1e-4
        for _ in range(_MAX_STEPS):
            if here is None:
                break
            path = [*path[-_MEMORY:], (here.parameters, here.gradient)]
            free = (here.parameters > floors) | (here.gradient > 0)
            if held is not None:
                free[held] = False
            step, information = np.zeros(len(free)), _corrected(here.information, path)
            root = _inverse_root(information[np.ix_(free, free)])
            step[free] = root @ (here.gradient[free] @ root)
            gain = float(step @ here.gradient)
            # The mode need be no more exact than the parameters are.
            wanted = 1e-11 if gain < 1e4 * tolerance else min(1e-7 * gain, 1e-4)
            if gain < tolerance and precision <= 1e-11:
                return here
            precision, near = max(wanted, 1e-11), near if gain < 10 else None
            here, near = _along(laplace, here, step, floors, near, precision)
    raise LoglinError(
        "The random intercepts did not converge. That happens where the groups decide the "
        "response, so that a variance has no finite estimate. Leave out a random intercept."
    )


def _along(
    laplace: Laplace,
    here: Point,
    step: Floats,
    floors: Floats,
    near: PenalisedEquations | None,
    precision: float,
) -> tuple[Point | None, PenalisedEquations | None]:
    """A point that is no lower, along a step that is first kept from changing a scale too much."""
    gain, scales = float(step @ here.gradient), here.parameters[laplace.rank :]
    step = step / max(1, (np.abs(step[laplace.rank :]) / (scales + 0.2)).max())
    least = np.maximum(floors, np.r_[floors[: laplace.rank], scales / 30])
    slack = 1e-13 * abs(here.loglik) + 1e-9 + 1e-2 * min(gain, 1e-2)
    for _ in range(25):
        parameters = np.maximum(here.parameters + step, least)
        # The guess lets no effect grow with its standard deviation.
        before, after = (laplace.split(own)[1] for own in (here.parameters, parameters))
        guess = here.mode * np.minimum(before / after, 1)[laplace.levels.owners]
        there, equations = _tried(laplace, parameters, guess, near, precision)
        # Close to the peak, L's rounding hides a gain that its gradient still shows.
        if there and (
            there.loglik > here.loglik - slack
            or (gain < 1e-2 and abs(there.gradient @ step) < here.gradient @ step)
        ):
            return there, equations
        step, equations = step / 3, None
    return there, None


def _tried(
    laplace: Laplace,
    parameters: Floats,
    mode: Floats,
    near: PenalisedEquations | None,
    tolerance: float,
) -> tuple[Point | None, PenalisedEquations | None]:
    try:
        return laplace.at(parameters, mode, near, tolerance=tolerance)
    except (FloatingPointError, np.linalg.LinAlgError):
        return None, None


def _corrected(information: Floats, path: list[tuple[Floats, Floats]]) -> Floats:
    """By the BFGS update for each step along a path of parameters and gradients."""
    for (before, slope_before), (after, slope_after) in pairwise(path):
        step, fall = after - before, slope_before - slope_after
        expected = information @ step
        if 0.02 * (step @ expected) < step @ fall:
            information = information - np.outer(expected, expected) / (step @ expected)
            information += np.outer(fall, fall) / (step @ fall)
    return information


def _inverse_root(matrix: Floats) -> Floats:
    """R such that RR' is the inverse of a symmetric matrix, made positive definite if it is not."""
    norms = np.sqrt(np.maximum(np.abs(matrix.diagonal()), 1e-300))
    values, vectors = np.linalg.eigh(matrix / norms / norms[:, None])
    return vectors / norms[:, None] / np.sqrt(np.maximum(np.abs(values), 1e-10))
