"""Maximise a likelihood that has several predictors for each row, and need not be concave.

Newton's loop runs on the coefficients themselves, and each evaluation passes once over the rows,
a slice at a time, so no row's block is kept. Where the likelihood bends upwards, the step takes the
curvature's size and not its sign.

Whether such a maximum is finite depends on more than the pattern of the data. So the steps go on
until they gain nothing, and the predictors that no longer sway the likelihood are suspects. Those
are on the boundary that can run on while all the others stay, which is a facial set's question.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.distributions import chi2_tail
from loglin.core.errors import LoglinError
from loglin.core.system.parallel import over_slices
from loglin.design.base import Design
from loglin.design.blocks import BlockDesign
from loglin.design.equations import Cholesky
from loglin.families.blocks import VANISHED, BlockFamily
from loglin.families.objective import Objective, Point
from loglin.solvers.facial_set import facial_set
from loglin.solvers.newton import newton_steps

# Twice the gain that a step predicts: when to stop, and when steps that have stalled will do.
_NO_GAIN, _NO_GAIN_A_ROW, _STALLED = 1e-11, 1e-14, 1e-6
_LONGEST_STEP = 3.0
# A step as short as this needs no further pass over the rows.
_NEAR = 3e-6
# With more information than this about every direction, none leads to the boundary.
_FIRM = 1e-3
_CHANCE = 0.05


class Expansion(NamedTuple):
    """The log-likelihood at some coefficients, less its constant, with two derivatives."""

    beta: Floats
    loglik: float
    score: Floats
    information: Floats

    def moved(self, beta: Floats) -> "Expansion":
        """The same at coefficients nearby, by Taylor's series."""
        change = beta - self.beta
        score = self.score - self.information @ change
        gain = float(change @ (self.score + score)) / 2
        return Expansion(beta, self.loglik + gain, score, self.information)


class Peak(NamedTuple):
    top: Expansion
    design: BlockDesign
    """On the facial set, with the columns that were free."""
    signs: Floats | None
    """On the boundary, what makes each predictor that leaves the facial set fall."""
    forgone: float = 0.0
    """How much higher the log-likelihood runs, by chance, with separation."""


@dataclass(frozen=True, eq=False)
class BlockLikelihood:
    family: BlockFamily
    design: BlockDesign
    y: Floats
    frequency: Floats | None
    offset: Floats
    """As (predictors, rows)."""

    def select(self, rows: Integers | slice) -> "BlockLikelihood":
        frequency = None if self.frequency is None else self.frequency[rows]
        design = self.design.select(rows)
        return BlockLikelihood(
            self.family, design, self.y[..., rows], frequency, self.offset[:, rows]
        )

    def predictors(self, beta: Floats) -> Floats:
        eta = self.design.times(beta).reshape(self.design.shape)
        eta += self.offset
        return eta

    def expansion(self, beta: Floats) -> Expansion:
        def of(rows: slice) -> tuple[float, Floats, Floats]:
            part = self.select(rows)
            with np.errstate(all="ignore"):
                loglik, score, blocks = self.family.curvature(part.y, part.predictors(beta))
                if (frequency := part.frequency) is not None:
                    loglik, score = loglik * frequency, score * frequency
                    blocks = {pair: entry * frequency for pair, entry in blocks.items()}
                return loglik.sum(), part.design.transposed(score), part.design.information(blocks)

        n_predictors, n_rows = self.design.shape
        slices = over_slices(of, n_rows, min(max(n_predictors + 2, 8), 16))
        loglik, score, information = (np.sum(own, axis=0) for own in zip(*slices, strict=True))
        return Expansion(beta, float(loglik), score, information)

    @cached_property
    def no_gain(self) -> float:
        size = self.y.shape[-1] if self.frequency is None else self.frequency.sum()
        return max(_NO_GAIN, _NO_GAIN_A_ROW * size)

    def maximum(self, may_vanish: bool = True, may_be_local: bool = True) -> Peak:
        """The highest peak, unless it separates in the optional predictor for a gain within chance.

        It then gives way to the fit without that predictor, or to a less separated local peak.
        """
        design = self.design.on(self.family.informative(self.y).ravel())
        top, *others = self._peaks(_free(design))
        peak = self._settled(top, design)
        if self.family.optional_predictor is None or self._n_finite(peak) == design.shape[1]:
            return peak
        if may_vanish and (plain := self._plainer(peak, design)):
            found = self._on_boundary(plain, design)
        else:
            found = self._less_separated(peak, others * may_be_local, design)
        forgone = peak.top.loglik - found.top.loglik
        return found._replace(forgone=forgone * (forgone > _STALLED))

    def _settled(self, top: Expansion, design: BlockDesign) -> Peak:
        free = _free(design)
        n_nuisance = len(self.family.nuisance) * bool(design.coding[-1].any())
        if n_nuisance and top.beta[-1] < self.family.least_nuisance:
            top = self._held(top, free := free[:-1])
        return Peak(top, design, None) if _is_firm(top, free) else self._on_boundary(top, design)

    @cached_property
    def _is_optional(self) -> Mask:
        n_predictors, n_rows = self.design.shape
        return np.repeat(np.arange(n_predictors) == self.family.optional_predictor, n_rows)

    @cached_property
    def optional_rank(self) -> int:
        """How many free coefficients the optional predictor has."""
        return self.design.on(self._is_optional).rank if self._is_optional.any() else 0

    def _n_finite(self, peak: Peak) -> int:
        return int(np.count_nonzero(peak.design.rows & self._is_optional))

    def _is_chance(self, high: Expansion, low: Expansion) -> bool:
        return chi2_tail(max(2 * (high.loglik - low.loglik), 0), self.optional_rank) >= _CHANCE

    def _less_separated(self, peak: Peak, others: list[Expansion], design: BlockDesign) -> Peak:
        """The best of the lower peaks that is finite in more rows, and as good but for chance."""
        for top in others:
            if top.loglik < peak.top.loglik - _STALLED and self._is_chance(peak.top, top):
                rival = self._settled(top, design)
                if self._n_finite(rival) > self._n_finite(peak):
                    return rival
        return peak

    def _plainer(self, peak: Peak, design: BlockDesign) -> Expansion | None:
        """The fit without the optional predictor, if that ran to infinity for a gain within chance.

        In most samples from the plainer model, infinite slopes can single out a few rows at the
        edge of the predictors' range. Such a supremum estimates nothing.
        """
        at, n_rows = self.family.optional_predictor, design.shape[1]
        eta = self._starts()[0] - self.offset
        eta[at] = VANISHED
        first = self._nearest(eta)
        if self.predictors(first)[at].max() > VANISHED + 1:
            return None
        if not (plain := self.ascent(first, _free(design))):
            return None
        if not self._is_chance(peak.top, plain):
            return None
        # Spread over so many df, the test could miss what a constant predictor shows plainly.
        weights = self._is_optional.astype(np.float64)
        sums = design.transposed(weights)
        spreads, directions = np.linalg.eigh(design.gram(weights) - np.outer(sums, sums / n_rows))
        constant = design.recoded(directions[:, spreads < 1e-9 * n_rows]).on(design.rows)
        top, *_ = replace(self, design=constant)._from_starts(_free(constant)) or [plain]
        return (
            plain if chi2_tail(max(2 * (top.loglik - plain.loglik), 0), 1) > 2 * _CHANCE else None
        )

    def _on_boundary(self, top: Expansion, design: BlockDesign) -> Peak:
        possible = design.rows
        eta = self.predictors(top.beta)
        signs = 1 - 2.0 * self.family.is_rising(self.y, eta)
        face = facial_set(design.signed(signs), possible & ~self._idle(eta).ravel(), possible)
        return Peak(top, design.on(face), signs)

    def _held(self, top: Expansion, free: Integers) -> Expansion:
        """The maximum with the last coefficient at its least, from a start that keeps the means."""
        beta, rise = top.beta.copy(), self.family.least_nuisance - top.beta[-1]
        moved = np.zeros(self.design.shape)
        moved[[0, -1]] = rise
        beta += self._nearest(moved)
        beta[-1] = self.family.least_nuisance
        return self.ascent(beta, free) or _not_converged()

    def _idle(self, eta: Floats) -> Mask:
        """The predictors that no longer sway the likelihood."""
        _, score, blocks = self.family.curvature(self.y, eta)
        sway = np.abs(score) + np.abs([blocks[i, i] for i in range(len(eta))])
        return sway < 1e4 * self.no_gain

    def _nearest(self, eta: Floats) -> Floats:
        """The coefficients whose predictors are closest to these, by least squares."""
        return self._equations.solve(self.design.transposed(eta))

    @cached_property
    def _equations(self) -> Cholesky:
        return Cholesky(self.design.gram(np.ones(self.design.shape)))

    def _peaks(self, free: Integers) -> list[Expansion]:
        if (rows := self.design.sample()) is not None:
            for rough in self.select(rows)._from_starts(free, 0.1)[:1]:
                if _is_firm(rough, free, 0.3) and (top := self.ascent(rough.beta, free)):
                    return [top]
        return self._from_starts(free) or [_not_converged()]

    def _starts(self) -> list[Floats]:
        frequency = np.ones(self.y.shape[-1]) if self.frequency is None else self.frequency
        return self.family.starts(self.y, frequency, self.offset[0])

    def _from_starts(self, free: Integers, no_gain: float = 0) -> list[Expansion]:
        """The peaks, highest first; of two that are level, that of the earlier start."""
        firsts = [self._nearest(eta - self.offset) for eta in self._starts()]
        peaks: list[Expansion] = []
        for top in filter(None, (self.ascent(beta, free, no_gain) for beta in firsts)):
            place = sum(top.loglik <= own.loglik + max(_STALLED, no_gain) for own in peaks)
            peaks.insert(place, top)
        return peaks

    def ascent(self, first: Floats, free: Integers, no_gain: float = 0) -> Expansion | None:
        """The peak that the `free` coefficients reach from these; None if they do not settle."""
        objective = _InCoefficients(self, first, free, max(no_gain, self.no_gain))
        if not len(free):
            return self.expansion(first)
        design = _Identity(len(free))
        newton_steps(design, objective, first[free], np.zeros(len(free)), True, 1e-14)
        top = objective.last
        return top if np.isfinite(top.loglik) and objective.gain < max(_STALLED, no_gain) else None


def _free(design: BlockDesign) -> Integers:
    assert design.columns is not None
    return design.columns


def _not_converged() -> Expansion:
    raise LoglinError(
        "The fit did not converge: the data barely determine some parameters. Fit a smaller "
        "model, or merge rare levels."
    )


def _is_firm(top: Expansion, free: Integers, least: float = _FIRM) -> bool:
    return bool(np.linalg.eigvalsh(top.information[np.ix_(free, free)]).min(initial=1) > least)


def inverse_root(information: Floats) -> Floats:
    """R such that RR' is the inverse, once every eigenvalue has been made positive."""
    scale = np.sqrt(np.maximum(np.abs(information).diagonal(), 1e-13))
    values, vectors = np.linalg.eigh(information / scale / scale[:, None])
    return vectors / scale[:, None] / np.sqrt(np.maximum(np.abs(values), 1e-14))


class _InCoefficients(Objective):
    """The likelihood as a function of the free coefficients. It solves its own equations."""

    can_overflow, safe_step, stale_after = False, 1e-5, 0.0
    is_exact, is_degenerate = True, False
    last: Expansion

    def __init__(
        self, likelihood: BlockLikelihood, first: Floats, free: Integers, no_gain: float
    ) -> None:
        self._likelihood, self._first, self._free, self._no_gain = likelihood, first, free, no_gain
        self.response, self.gain = np.ones(len(free)), np.inf

    def at(self, eta: Floats) -> Point:
        beta = self._first.copy()
        beta[self._free] = eta
        is_near = hasattr(self, "last") and np.abs(beta - self.last.beta).max() < _NEAR
        self.last = self.last.moved(beta) if is_near else self._likelihood.expansion(beta)
        score = self.last.score[self._free]
        return Point(eta, score, self.response, self.last.loglik, lambda _: self)

    def solve(self, score: Floats, tolerance: float = 0.0) -> Floats:
        information = self.last.information[np.ix_(self._free, self._free)]
        if not np.isfinite(information).all():
            self.gain = np.inf
            return score * np.nan
        root = inverse_root(information)
        step = root @ (score @ root)
        self.gain = float(step @ score)
        if self.gain < self._no_gain:
            return np.zeros(len(step))
        longest = _LONGEST_STEP + np.abs(self.last.beta).max() / 2
        return step * min(1, longest / np.abs(step).max())


class _Identity(Design):
    def __init__(self, order: int) -> None:
        self.n_columns, self.rows = order, np.ones(order, bool)

    def times(self, beta: Floats) -> Floats:
        return beta.copy()

    def transposed(self, values: Floats) -> Floats:
        return values

    def normal_equations(self, weights: Floats) -> Cholesky:
        return Cholesky(np.diag(weights))

    @property
    def rank(self) -> int:
        return self.n_columns
