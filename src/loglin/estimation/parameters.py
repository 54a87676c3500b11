"""Coefficients with their uncertainty, and which of them the data determine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loglin.core.arrays import Floats, Mask
from loglin.design.base import Design
from loglin.design.coding import TermLabels

MAX_COVARIANCE_ORDER = 15_000
_NEGLIGIBLE = 1e-6
_MOST_DIRECTIONS_FOR_CONES = 32
_MOST_RAYS_FOR_CONES = 1000


@dataclass(frozen=True)
class Effects:
    """The coefficients as they are reported. One without a finite estimate has no error."""

    terms: Sequence[TermLabels]
    estimate: Floats
    std_error: Floats

    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.names()]


@dataclass(frozen=True)
class Boundary:
    """The directions in which the coefficients can move without changing the fitted counts."""

    design: Design
    null_space: Floats
    emptied: Mask
    """The cells that are possible, yet fitted as 0."""

    def limits(self, slopes: Floats) -> Floats:
        """Where linear functions go as the likelihood rises: −∞, +∞, or NaN if that is open.

        Each row of `slopes` holds a function's slope in each direction. It goes to −∞ if it is a
        positive combination of the log means of emptied cells, which all do.
        """
        n_directions = self.null_space.shape[1]
        is_small = n_directions <= _MOST_DIRECTIONS_FOR_CONES
        # Among many directions, only multiples of a single cell are recognised. For that, four
        # random directions tell as much as all.
        random = np.random.default_rng(0)
        view = np.eye(n_directions) if is_small else random.standard_normal((n_directions, 4))
        weights = self.design.rows.astype(np.float64)
        images = [
            self.design.centred(weights, self.design.times(beta))[self.emptied]
            for beta in (self.null_space @ view).T
        ]
        rays = _unit_rows(np.column_stack(images))
        # Sorting whole rows is slow, and one random projection tells them apart.
        rays = rays[np.unique(rays @ random.standard_normal(rays.shape[1]), return_index=True)[1]]
        known = {ray.tobytes() for ray in rays}
        use_cone = is_small and len(rays) <= _MOST_RAYS_FOR_CONES
        wanted, at = np.unique(_unit_rows(slopes @ view), axis=0, return_inverse=True)

        def limit(slope: Floats) -> float:
            sides = [(slope, -np.inf), (0.0 - slope, np.inf)]
            for side, value in sides:
                if side.tobytes() in known:
                    return value
            return next((v for side, v in sides if use_cone and _in_cone(rays, side)), np.nan)

        return np.array([limit(slope) for slope in wanted])[at.ravel()]


def _unit_rows(matrix: Floats) -> Floats:
    largest = np.abs(matrix).max(axis=1, keepdims=True)
    return np.round(matrix / np.where(largest > 0, largest, 1), 7) + 0.0


def _in_cone(rays: Floats, point: Floats) -> bool:
    from scipy.optimize import nnls

    return bool(nnls(rays.T, point, maxiter=50 * len(rays))[1] < 1e-5)


@dataclass(frozen=True)
class Parameters:
    """Linear functions of the coefficients of a design: at first, the coefficients themselves."""

    values: Floats
    """At one maximum of the likelihood, out of many if some are not estimable."""
    root: Floats
    """The covariance is this times its transpose."""
    slopes: Floats
    """How each value changes along each direction of the boundary."""
    gauge: Floats
    """How each value changes along a few random directions, which shows its scale."""
    boundary: Boundary | None
    """None if no cell is emptied."""
    is_aliased: Mask | None = None

    @classmethod
    def at(
        cls,
        beta: Floats,
        root: Floats,
        null: Floats,
        design: Design | None = None,
        emptied: Mask | None = None,
    ) -> "Parameters":
        null = null / np.abs(null).max(axis=0, initial=0)
        gauge = np.random.default_rng(0).standard_normal((len(beta), 4)) if null.size else null
        if design is None or emptied is None or not emptied.any():
            return cls(beta, root, null, gauge, None)
        return cls(beta, root, null, gauge, Boundary(design, null, emptied))

    def mapped(self, linear: Callable[[Floats], Floats]) -> "Parameters":
        """Apply a linear map, which is given matrices with one row for each value."""
        values = linear(self.values[:, None])[:, 0]
        root, slopes, gauge = map(linear, (self.root, self.slopes, self.gauge))
        return Parameters(values, root, slopes, gauge, self.boundary)

    @cached_property
    def is_estimable(self) -> Mask:
        noise = _NEGLIGIBLE * np.abs(self.gauge).max(axis=1, initial=0, keepdims=True)
        is_fixed = (np.abs(self.slopes) <= noise).all(axis=1)
        return is_fixed if self.is_aliased is None else is_fixed & ~self.is_aliased

    @property
    def estimate(self) -> Floats:
        estimate = np.where(self.is_estimable, self.values, np.nan)
        unbounded = (
            ~self.is_estimable
            if self.is_aliased is None
            else ~(self.is_estimable | self.is_aliased)
        )
        if self.boundary and unbounded.any():
            estimate[unbounded] = self.boundary.limits(self.slopes[unbounded])
        return estimate

    @property
    def std_error(self) -> Floats:
        errors = np.sqrt(np.einsum("ij,ij->i", self.root, self.root))
        return np.where(self.is_estimable, errors, np.nan)

    @property
    def covariance(self) -> Floats:
        covariance = self.root @ self.root.T
        covariance[~self.is_estimable] = covariance[:, ~self.is_estimable] = np.nan
        return covariance
