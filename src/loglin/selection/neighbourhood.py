"""Rule out most neighbours of a hierarchical model without fitting them.

Any table t ≥ 0 that has a model's observed margins bounds its log-likelihood from above, by
Σ t log t − t. One Newton step Δ from the current fit μ towards a neighbour gives such a table,
μ(1 + Δ), and the bound is tight to second order. So the search fits only the neighbours whose
bound could win, and still takes exactly the steps that fitting them all would.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from loglin.core.arrays import Floats, Integers, ratio
from loglin.design.equations import Cholesky
from loglin.design.table.yates import YatesDesign
from loglin.families.objective import LogLikelihood
from loglin.families.poisson import POISSON, poisson_deviance
from loglin.selection.scoring import Scorer
from loglin.selection.spaces import AxisSet, Generators, Move, closure
from loglin.solvers.newton import newton_steps

_MOST_COLUMNS = 3000


class Neighbourhood:
    """Bounds and fits of a model's neighbours, from one design that holds all their terms."""

    _design: YatesDesign

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._cells = scorer, scorer.cells
        self._counts = scorer.cells.observed.array.ravel()
        self._spans: dict[AxisSet, Integers] = {}
        self._means: dict[Generators, Floats] = {}
        self._starts: dict[Move, tuple[Floats, Integers]] = {}

    def least_deviances(self, model: Generators, moves: Sequence[Move]) -> list[float]:
        """A lower bound on the deviance after each move."""
        terms = closure(model)
        mean = self._means.get(model)
        self._means, self._starts = {}, {}
        if not self._cover(terms | {move.term for move in moves}):
            return [0.0] * len(moves)
        if mean is None:
            mean = self._scorer.fit(model).mean
        design, deviance = self._design, self._scorer.deviance(model)
        columns = np.sort(np.concatenate([self._spans[term] for term in terms]))
        gram = design.gram(mean)
        factor = Cholesky(gram, columns)
        seed = self._cells.seed
        log_rates = np.log((mean if seed is None else ratio(mean, seed.ravel())) + (mean == 0))
        moments, score = design.transposed(mean * log_rates), design.transposed(self._counts - mean)
        beta, covariance = factor.solve(moments), factor.root @ factor.root.T
        is_regular = bool(factor.is_exact and mean.all())

        bounds = []
        for move in moves:
            own = self._spans[move.term]
            span = slice(own[0], own[-1] + 1) if len(own) else slice(0)
            if move.adds:
                directions = -(gram[span] @ covariance)
                directions[:, span] = np.eye(len(own))
                step = _solved(directions @ gram[span].T, score[span], is_regular) @ directions
                kept = np.sort(np.concatenate([columns, own]))
            else:
                step = -_solved(covariance[span, span], beta[span], is_regular) @ covariance[span]
                kept = columns[(columns < (span.start or 0)) | (columns >= span.stop)]
            if is_regular:
                start = beta + step
                start[own] *= move.adds
                self._starts[move] = (start, kept)
            elif not np.allclose(
                (gram @ step)[kept], score[kept], atol=1e-7 * np.abs(gram @ step).max()
            ):
                bounds.append(0.0)
                continue
            bounds.append(deviance - 2 * self._gain_bound(mean, step, moments, move.adds))
        return bounds

    def _gain_bound(self, mean: Floats, step: Floats, moments: Floats, adds: bool) -> float:
        change = self._design.times(step)
        change *= mean > 0
        if (fall := -float(change.min())) >= 1:
            if adds:
                return math.inf
            # Any part of a step that drops a term keeps the other margins.
            change, step = change * (0.9 / fall), step * (0.9 / fall)
        growth = 1 + change
        return float(mean @ (growth * np.log(growth) - change) + step @ moments)

    def fit(self, move: Move) -> None:
        """Give the scorer a neighbour's deviance, from the step already taken, if that works."""
        if move not in self._starts:
            return
        start, columns = self._starts.pop(move)
        design = copy.copy(self._design)
        design.rows, design.columns = self._cells.possible, columns
        eta = design.times(start) + self._cells.offset
        if eta.max() < 100:
            optimum = newton_steps(
                design,
                LogLikelihood(POISSON, self._counts),
                eta,
                start,
                exists=False,
                tolerance=1e-8,
            )
            if optimum and optimum.is_proven:
                self._means[move.model] = optimum.mean
                self._scorer.deviances[move.model] = poisson_deviance(self._counts, optimum.mean)

    def _cover(self, terms: set[AxisSet]) -> bool:
        """Make the design hold these terms and not too many more. False if they are too many."""
        needed = sum(map(self._scorer.size, terms))
        if needed > _MOST_COLUMNS:
            return False
        if not (terms <= self._spans.keys() and needed > 0.7 * self._design.n_columns):
            ordered = sorted(terms, key=lambda term: (len(term), sorted(term)))
            ends = np.cumsum([self._scorer.size(term) for term in ordered])
            self._spans = dict(zip(ordered, np.split(np.arange(needed), ends[:-1]), strict=True))
            axes = [tuple(sorted(term)) for term in ordered[1:]]
            self._design = YatesDesign(self._cells.observed.shape, axes)
        return True


def _solved(matrix: Floats, vector: Floats, is_regular: bool) -> Any:
    return np.linalg.solve(matrix, vector) if is_regular else Cholesky(matrix).solve(vector)
