"""Newton's method for any family on any design, on the facial set.

A Newton step also shows whether the maximum exists. If the step changes η by Δ, the table
μ(1 + Δ) has exactly the observed margins. So once Δ > −1 everywhere, there is a positive table
with those margins, the estimate exists, and the search for the facial set can be skipped.
"""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from loglin.core.arrays import Floats, Mask
from loglin.core.errors import LoglinError
from loglin.design.base import Design, DirectDesign
from loglin.solvers.facial_set import facial_set
from loglin.solvers.families import Family

AnyDesign = TypeVar("AnyDesign", bound=Design)

TOLERANCE = 1e-9
_MAX_STEPS = 200
_STEPS_TO_SHOW_EXISTENCE = 8
# X'WX is reused until η has moved this far.
_STALE = 0.03
# No step raises η by more, so that nothing overflows.
_LONGEST_RISE = 20.0


@dataclass(frozen=True)
class Optimum(Generic[AnyDesign]):
    design: AnyDesign
    """The design on the facial set."""
    face: Mask
    beta: Floats
    """The change in the coefficients from the start."""
    eta: Floats
    mean: Floats


def maximize(
    design: AnyDesign, family: Family, eta: Floats, possible: Mask, is_face: bool = False
) -> Optimum[AnyDesign]:
    """Maximise the likelihood, starting from `eta`, which is overwritten.

    The cells outside `possible` are fitted as 0, and so are all others outside the facial set,
    unless `is_face` says that there are none.
    """
    positive = family.response > 0
    face = possible
    if not (is_face or positive.sum() == possible.sum()):
        if isinstance(design, DirectDesign):
            beta = np.zeros(design.n_columns)
            if optimum := _climb(design.on(face), family, face, beta, eta, exists=False):
                return optimum
            eta -= design.times(beta)
        face = facial_set(design, positive, possible)
    optimum = _climb(design.on(face), family, face, np.zeros(design.n_columns), eta, exists=True)
    if optimum is None:
        raise LoglinError(
            "The fit did not converge. Look for extreme counts or covariates, merge rare levels, "
            "or fit a smaller model."
        )
    return optimum


def _climb(
    design: AnyDesign, family: Family, face: Mask, beta: Floats, eta: Floats, exists: bool
) -> Optimum[AnyDesign] | None:
    """Update `beta` and `eta` in place. None unless the maximum is shown to exist, and reached."""
    outside = np.flatnonzero(~face) if not face.all() else None
    if outside is not None:
        eta[outside] = -np.inf
    point = family.at(eta)
    drift = previous = math.inf
    for done in range(1, _MAX_STEPS + 1):
        if drift > _STALE:
            solver, drift = design.normal_equations(point.weights), 0.0
        precision = min(max(previous / 10, 1e-5), 1e-2)
        step = solver.solve(design.transposed(point.residual), precision)
        change = design.times(step)
        if outside is not None:
            change[outside] = 0
        fall, rise = -float(change.min()), float(change.max())
        size = max(fall, rise)
        exists = exists or (solver.is_exact and fall < 0.9)
        if not math.isfinite(size) or (not exists and done >= _STEPS_TO_SHOW_EXISTENCE):
            return None

        # A short step always gains. A long one is halved until it does.
        cumulant, length = point.cumulant, min(1, _LONGEST_RISE / max(rise, 1))
        del point
        if length < 1:
            change *= length
        eta += change
        point = family.at(eta)
        while length * size > 0.5 and not family.response @ change > point.cumulant - cumulant:
            length /= 2
            change /= 2
            eta -= change
            del point
            point = family.at(eta)
        beta += length * step
        del change

        drift += length * size
        shrinkage = min(drift, size / previous if done > 1 else 1)
        remaining = size * max(shrinkage, 0 if solver.is_exact else precision)
        at_rounding_level = previous / 2 < size < 1e-6
        if exists and (remaining < TOLERANCE or at_rounding_level):
            return Optimum(design, face, beta, eta, point.mean)
        if size > previous / 4:
            drift = math.inf
        previous = size
    return None
