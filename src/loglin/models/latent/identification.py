"""How many parameters the data identify, and which way the others are free.

The model identifies as many parameters as the rank of the Jacobian of the observed patterns' log
probabilities. That rank is the same at almost all coefficients, so it is taken at random ones, and
a few times as many patterns as parameters show it as well as all of them do.
"""

import math
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, generic
from loglin.design.matrices import dense
from loglin.models.latent.design import BlockDesign
from loglin.models.latent.patterns import Patterns
from loglin.solvers import recession
from loglin.solvers.boundary import Functions
from loglin.solvers.latent.likelihood import Completion, PatternLikelihood, whitening

RESOLUTION = 1e-4
"""The share of a function's scale below which its change along a free direction is rounding."""


def free_directions(likelihood: PatternLikelihood, cells: Mask) -> tuple[Floats, Floats]:
    """A basis of the directions that change the distribution on some cells of η, and of the rest.

    The rest keep the sum of exp(η) too, by a change of the intercept, and leave out its own.
    """
    even = Completion(likelihood.blanks, np.where(cells, 0, -np.inf))
    design, totals = likelihood.design, likelihood.totals
    moving, null = whitening(even.covariance(design, totals)[1:, 1:], 1e-11, totals.sum())
    moving, null = (np.pad(own, [(1, 0), (0, 0)]) for own in (moving, null))
    if null.size:
        null[0] -= totals @ even.means(design @ null) / totals.sum()
    return moving * math.sqrt(totals.sum()), null / np.abs(null).max(axis=0, initial=1e-300)


def jacobian_rank(design: BlockDesign, patterns: Patterns, cells: Mask, moving: Floats) -> int:
    """On these cells of η, for patterns that answer the same sets of variables as the data."""
    shows_all = patterns.answered[0].all(axis=1).any() and not patterns.skips
    if not moving.size or (design.blocks.n_core == 1 and shows_all):
        return moving.shape[1]
    random, blocks = generic(), design.sloped
    codes, rows = _probes(patterns, 3 * moving.shape[1] + 300, random)
    covariates = None if patterns.covariates is None else patterns.covariates[rows]
    shown, blank = (blocks.evidence(own, len(rows), covariates) for own in (codes, {}))
    columns, ranks = dense(design.matrix @ moving), [0]
    while len(ranks) < 4 and max(ranks) < moving.shape[1]:
        eta = (columns @ random.standard_normal(moving.shape[1])).reshape(cells.shape)
        # With many items, a pattern's class is soon so certain that no other class counts.
        eta *= min(1, 3 / len(blocks.members) ** 0.5) / eta[cells].std()
        eta[:, blocks.span(0)] *= 0.3
        n_cells = blocks.starts[-1]
        tables = design.blocks.normalised(np.where(cells, eta, -np.inf)[:, :n_cells])
        if design.specification.model.is_hierarchical and not design.specification.zeros:
            eta = _balanced(design, eta, tables)
        eta[~cells] = -np.inf
        seen = Completion(shown, eta)
        scores = (seen.means(columns) - Completion(blank, eta).means(columns))[
            np.isfinite(seen.log_sums)
        ]
        sizes = np.linalg.svd(scores, compute_uv=False)
        ranks.append(int(np.count_nonzero(sizes > 1e-11 * max(sizes.max(initial=0), 1))))
    return max(ranks)


def _balanced(design: BlockDesign, eta: Floats, tables: Floats) -> Floats:
    """η, with the main effects of the core changed so that none of its levels is rare."""
    blocks, core = design.blocks, np.arange(design.blocks.n_core)
    shares = tables[core, core].reshape(blocks.shape_of(blocks.core))
    for axis in range(shares.ndim):
        others = tuple(at for at in range(shares.ndim) if at != axis)
        margin = np.maximum(shares.sum(axis=others, keepdims=True), 1e-300)
        shares = shares / margin
        eta[core, core] -= np.log(np.broadcast_to(margin, shares.shape)).ravel()
    return eta


def _probes(
    patterns: Patterns, n: int, random: np.random.Generator
) -> tuple[dict[str, Integers], Integers]:
    """Some of the data's patterns and n random ones, with the row whose covariates each takes."""
    masks, which, _ = patterns.answered
    shape = np.array([len(labels) for labels in patterns.levels.values()])
    weights = np.exp(np.minimum(masks @ np.log(shape), math.log(n))) / np.bincount(which)
    chosen = random.choice(len(patterns), n, p=weights[which] / weights[which].sum())
    seen = random.permutation(len(patterns))[:n]
    codes = {
        name: np.r_[np.where(own[chosen] < 0, -1, random.integers(size, size=n)), own[seen]]
        for (name, own), size in zip(patterns.codes.items(), shape, strict=True)
    }
    return patterns.skipped(codes), np.r_[chosen, seen]


def n_observable_cells(design: BlockDesign, cells: Mask) -> int:
    """How many cells of the observed variables' table can occur, by a mask of η's."""
    blocks, n_latent = design.sloped, len(design.specification.classes)
    n_classes = blocks.size_of(blocks.core[:n_latent])
    tables = [
        cells.ravel()[blocks.cells(b)].reshape(n_classes, blocks.n_core // n_classes, -1)
        for b in range(len(blocks.members))
    ]
    total = 0
    for group in range(blocks.n_core // n_classes):
        # The number of patterns so far that each set of classes allows, with sets as bits.
        counts = {2**n_classes - 1: 1}
        for table in tables:
            columns, sizes = np.unique(table[:, group].T, axis=0, return_counts=True)
            sets = [sum(1 << at for at in np.flatnonzero(own).tolist()) for own in columns]
            earlier, counts = counts, {}
            for allowed, count in earlier.items():
                for own, size in zip(sets, sizes.tolist(), strict=True):
                    if both := allowed & own:
                        counts[both] = counts.get(both, 0) + count * size
        total += sum(counts.values())
    return total


@dataclass(frozen=True, eq=False)
class BlockBoundary:
    """The boundary at which some cells of the blocks' tables have a probability of 0."""

    free: Floats
    rays: Floats
    """For each such cell, the slope of its log probability in each free direction."""

    @classmethod
    def of(
        cls, design: BlockDesign, means: Floats, emptied: Mask, null: Floats, flat: Floats
    ) -> "BlockBoundary":
        """The `null` directions keep the distribution, and the `flat` ones only the likelihood."""
        blocks = design.sloped
        slopes = dense(design.matrix @ null).reshape(*means.shape, -1)
        is_alive, rays = means[:, blocks.span(0)].sum(axis=1) > 0, []
        core, whole = np.arange(blocks.n_core), 0.0
        for block in range(len(blocks.members)):
            span = blocks.span(block)
            usual = slopes[core, span.start + means[:, span].argmax(axis=1) if block else core]
            whole = whole + usual
            if block:
                rays.append(
                    (slopes[:, span] - usual[:, None])[emptied[:, span] & is_alive[:, None]]
                )
        rays.append(np.asarray(whole)[emptied[core, core]])
        found = np.vstack(rays)
        found = recession.unit_rows(np.where(np.abs(found) > 1e-7, found, 0))
        return cls(np.hstack([null, flat]), np.pad(found, [(0, 1), (0, flat.shape[1])]))

    def limits(self, functions: Functions) -> Floats:
        slopes = functions(self.free)
        slopes[np.abs(slopes) < RESOLUTION * np.abs(slopes).max(axis=1, keepdims=True)] = 0
        return recession.limits(slopes, recession.ListedRays(self.rays), 10 * RESOLUTION)
