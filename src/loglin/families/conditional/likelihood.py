"""The conditional likelihood of a binomial logit, in which the sets' own effects cancel."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from loglin.core.arrays import Floats, Mask, sums_by
from loglin.core.factor import Grouping
from loglin.core.system.parallel import each
from loglin.design.equations import Cholesky
from loglin.families.conditional.sets import Allotment, OneCase, Sets, SeveralCases
from loglin.families.logit import Binomial
from loglin.families.objective import Objective, Point

if TYPE_CHECKING:
    from loglin.design.matched import MatchedDesign

_ROWS_IN_A_BATCH = 2**14
# Sets with more cases or controls than this all need about the same number of terms.
_LARGE = 64


class ConditionalLogit(Binomial):
    """Its means are conditional on the sets' totals, and its rows are not independent."""

    title = "Conditional logit model"


@dataclass(frozen=True, eq=False)
class Allotments:
    """The conditional distribution in all sets, batch by batch."""

    batches: Sequence[Sets]
    parts: Sequence[Allotment]

    @property
    def loglik(self) -> float:
        return sum(part.loglik for part in self.parts)

    def information(self, matrix: Floats) -> Floats:
        def of(at: int) -> Floats:
            return self.parts[at].information(matrix.take(self.batches[at].rows, axis=0))

        zero = np.zeros((matrix.shape[1],) * 2)
        return sum(each(of, range(len(self.parts)), len(matrix)), zero)

    def equations(self, design: "MatchedDesign") -> Cholesky:
        return design.cholesky(self.information(design.matrix))


class ConditionalLikelihood(Objective):
    """Of which individuals are the cases, however they are grouped into rows.

    Cells are as in a logit. A row with a cell at η = −∞ has a certain outcome, and leaves its set.
    """

    can_overflow, safe_step = False, 0.2

    def __init__(self, y: Floats, frequency: Floats | None, sets: Grouping) -> None:
        self.response, self.sets = y.reshape(-1), sets
        self._frequency: Any = 1.0 if frequency is None else frequency
        self.counts = np.rint(y.astype(np.float64) * self._frequency)
        """The controls and the cases in each row."""
        self._last: tuple[Mask, list[Sets]] | None = None

    def allotments(self, eta: Floats) -> Allotments:
        control, case = eta.reshape(2, -1)
        logits = case - control
        is_open, last = np.isfinite(logits), self._last
        if last is None or not np.array_equal(is_open, last[0]):
            last = self._last = is_open, self._batches(is_open)

        def allotted(sets: Sets) -> Allotment:
            return (OneCase if sets.n_cases[0] == 1 else SeveralCases)(sets, logits[sets.rows])

        return Allotments(last[1], each(allotted, last[1], len(logits)))

    def at(self, eta: Floats) -> Point:
        allotments, expected = self.allotments(eta), self.counts.copy()
        weights = expected.copy()
        for sets, part in zip(allotments.batches, allotments.parts, strict=True):
            # Hájek's factor brings the information of independent rows close to the exact one.
            factor = (sets.n_members / (sets.n_members - 1))[sets.codes]
            for outcome, values in enumerate((part.controls, part.cases)):
                expected[outcome][sets.rows] = values = np.maximum(values, 1e-100)
                weights[outcome][sets.rows] = values * factor
        mean, score = expected / self._frequency, self.counts - expected
        return Point(
            mean.ravel(), score.ravel(), weights.ravel(), allotments.loglik, allotments.equations
        )

    def _batches(self, is_open: Mask) -> list[Sets]:
        """The open rows, in batches of sets that need about the same work."""
        codes, size = self.sets.codes, self.sets.size
        controls, cases = (sums_by(codes, own * is_open, size) for own in self.counts)
        larger = np.clip(np.maximum(controls, cases), 2, _LARGE)
        kinds = np.where(cases == 1, 0, np.ceil(np.log2(larger))).astype(np.intp)
        rows = np.flatnonzero(is_open)
        rows = rows[np.argsort((kinds * size + np.arange(size))[codes[rows]], kind="stable")]
        starts = np.flatnonzero(np.diff(codes[rows], prepend=-1))
        batch = starts // _ROWS_IN_A_BATCH + kinds[codes[rows[starts]]]
        firsts = np.flatnonzero(np.diff(batch, prepend=-1))
        starts, members = np.append(starts, len(rows)), self.counts.sum(axis=0)
        return [
            Sets(own, starts[first:last] - starts[first], self.counts[1][own], members[own])
            for first, last in pairwise([*firsts, len(batch)])
            for own in [rows[starts[first] : starts[last]]]
        ]
