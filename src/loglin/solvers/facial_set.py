"""The facial set: the cells that some table with the observed margins makes positive.

A zero cell is outside it exactly when some f = X b is 0 on the positive cells, nowhere positive,
and negative at that cell: along such a direction the likelihood rises for ever. This is usually
posed as a linear programme. Here it is the least-squares problem

    minimise  Σ f² over cells known to be in the set  +  Σ max(f + 1, 0)² over the other cells,

which needs nothing but the design's normal equations. If the minimum is 0, f is a direction that
rules out all the other cells. If not, the residual is orthogonal to X, so a little of it can be
added to a table without changing the margins, and every cell where it is positive joins the set.
"""

import math

import numpy as np

from loglin.core.arrays import Floats, Mask
from loglin.core.errors import LoglinError
from loglin.design.base import Design

_NEGLIGIBLE = 1e-6
_MAX_STEPS = 1000


def facial_set(design: Design, positive: Mask, possible: Mask) -> Mask:
    """The facial set, among the `possible` cells, of any table with these positive cells."""
    known = positive & possible
    while (known != possible).any():
        known |= possible & _determined_by(design, known)
        unknown = possible & ~known
        joining = _positive_residual(design, known, unknown) if unknown.any() else unknown
        if not joining.any():
            break
        known |= joining
    return known


def _determined_by(design: Design, known: Mask) -> Mask:
    """The cells where every f that is 0 on the known cells is 0, judged by two random f."""
    residuals = design.least_squares(known.astype(np.float64))
    random = np.random.default_rng(0)
    determined = np.ones_like(known)
    for _ in range(2):
        f = residuals(design.times(random.standard_normal(design.n_columns)))
        determined &= np.abs(f, out=f) < _NEGLIGIBLE
        if determined.all():
            break
    return determined


def _positive_residual(design: Design, known: Mask, unknown: Mask) -> Mask:
    """Minimise by Newton's method, which ends after finitely many steps on such a function."""
    f = np.zeros(len(known))
    for _ in range(_MAX_STEPS):
        violated = unknown & (f > -1 - _NEGLIGIBLE)
        weights = (known | violated).astype(np.float64)
        residual = (f + violated) * weights
        step = design.least_squares(weights)(residual) - residual
        if np.abs(step * weights).max() < _NEGLIGIBLE / 100:
            return violated & (residual > _NEGLIGIBLE)
        f += step * _best_length(f[known], step[known], f[unknown] + 1, step[unknown])
    raise LoglinError(
        "Could not settle which cells must be fitted as zero. Fit a smaller model, or merge rare "
        "levels."
    )


def _best_length(level: Floats, drift: Floats, excess: Floats, step: Floats) -> float:
    """The t that minimises Σ (level + t drift)² + Σ max(excess + t step, 0)²."""
    slope, curvature = level @ drift, drift @ drift
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(40):
        active = step * (excess + length * step > 0)
        first, second = slope + excess @ active, curvature + step @ active
        root = float(-first / second) if second > 1e-20 else length
        if abs(root - length) <= 1e-9 * length:
            break
        low, high = (length, high) if root > length else (low, length)
        length = root if low < root < high else (low + high) / 2
    return length
