"""The fit of any hierarchical model to a complete table, by the method that costs least.

Proportional fitting starts, and empties the zero margins as it goes. It continues while it looks
cheaper than Newton's method, which takes over otherwise: with few parameters after one sweep,
with many only if the association is strong or the estimate lies on the boundary.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from loglin.core.arrays import Axes, Floats, Shape
from loglin.core.system.parallel import over_slices, own_threads
from loglin.design.base import Design
from loglin.design.table.indicators import IndicatorDesign
from loglin.design.table.margin_plan import MarginPlan
from loglin.design.table.yates import YatesDesign
from loglin.families.objective import LogLikelihood
from loglin.families.poisson import POISSON
from loglin.solvers import ipf
from loglin.solvers.facial_set import facial_set
from loglin.solvers.newton import maximize

_ALWAYS_DIRECT = 4_000
_NEVER_DIRECT = 15_000
_TYPICAL_SWEEPS = 12


class HierarchicalSolver:
    """The plan for one model on tables of one shape. It holds no data."""

    def __init__(self, shape: Shape, generators: Sequence[Axes], terms: Sequence[Axes]) -> None:
        self.shape, self.terms = shape, terms
        self.blocks = MarginPlan(shape, generators)
        self.n_params = 1 + sum(math.prod([shape[axis] - 1 for axis in term]) for term in terms)

    @cached_property
    def coded_design(self) -> YatesDesign:
        return YatesDesign(self.shape, self.terms)

    @property
    def _is_iterative(self) -> bool:
        # Products with the indicator design slow down with each generator.
        few_generators = len(self.blocks.generators) <= 50
        return self.n_params > (_ALWAYS_DIRECT if few_generators else _NEVER_DIRECT)

    @cached_property
    def design(self) -> Design:
        if self._is_iterative:
            return IndicatorDesign(self.shape, self.blocks.generators)
        return self.coded_design

    @cached_property
    def _newton_in_sweeps(self) -> int:
        """The sweeps that take as long as Newton's method would, by rough costs in nanoseconds."""
        if self.n_params > _ALWAYS_DIRECT:
            return 150
        cells, p = math.prod(self.shape), self.n_params
        newton = 5 * (80_000 + 14 * cells + 10 * p**2 + p**3 / 100)
        sweep = 0.0
        for block in self.blocks.blocks:
            size = math.prod(self.blocks.shape_of(block.axes))
            sweep += 1.5 * cells + len(block.members) * (20_000 + 3 * size)
        return int(newton / sweep)

    def solve(
        self, counts: Floats, seed: Floats | None = None, exists: bool = False
    ) -> tuple[Floats, int]:
        """The fitted counts, and the design's rank on the cells where they are positive.

        `seed` is the exposure, with 0 in the structural zeros. `exists` vouches for the
        estimate, as that of a larger model does.
        """
        with own_threads(counts.size, 0 if self._is_iterative else self.n_params):
            return self._solve(counts, seed, exists)

    def _solve(self, counts: Floats, seed: Floats | None, exists: bool) -> tuple[Floats, int]:
        fitted = np.ones(self.shape) if seed is None else seed.copy()
        if self._newton_in_sweeps < 2 and (exists or counts.all()):
            # There is no empty margin to find, and a sweep would cost more than it saved.
            fitted *= counts.sum() / fitted.sum()
            targets, converged = [], False
        else:
            targets = self.blocks.margins(counts)
            budget = self._newton_in_sweeps if self._newton_in_sweeps >= _TYPICAL_SWEEPS else 1
            converged = ipf.iterate(ipf.dense_sweep(fitted, self.blocks, targets), budget)
        observed, mean = counts.ravel(), fitted.ravel()
        face = mean > 0
        if converged:
            is_interior = exists or observed.all() or mean.min() > self._largest_correction(targets)
            if face.all() and is_interior:
                return fitted, self.n_params
            possible, face = face, face if exists else facial_set(self.design, observed > 0, face)
            if (face == possible).all():
                return fitted, self.design.on(face).rank
        eta = mean
        over_slices(lambda at: np.log(mean[at] + ~face[at], out=eta[at]), len(mean))
        optimum = maximize(
            self.design, LogLikelihood(POISSON, observed), eta, face, is_face=converged or exists
        )
        return optimum.positive_mean().reshape(self.shape), optimum.design.rank

    def _largest_correction(self, targets: Sequence[Floats]) -> float:
        """A bound on the change to any cell that would make the fitted margins exact.

        If every fitted count exceeds it, a positive table has the observed margins, so the
        estimate exists. The change is the errors' analysis-of-variance decomposition, in which
        a term of k variables contributes at most 2^k times the largest mean error.
        """
        largest_mean = max(target.max() * target.size for target in targets) / math.prod(self.shape)
        return 10 * ipf.TOLERANCE * largest_mean * sum(2 ** len(term) for term in ((), *self.terms))
