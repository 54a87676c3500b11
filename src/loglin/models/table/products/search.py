"""The highest peak of the likelihood of a table's model with multiplicative terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, product

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, generic
from loglin.core.system.progress import progress
from loglin.design.equations import Cholesky
from loglin.design.explicit import ExplicitDesign
from loglin.design.matrices import Matrix
from loglin.models.table.complete import TableFit
from loglin.solvers.bilinear import Bilinear, Point, products
from loglin.terms.base import State
from loglin.terms.product import Product

_TRIAL_STEPS, _FINAL_STEPS = 60, 400
# Further starts end when so many agree, or if they disagree after so many.
_AGREEING, _MOST_STARTS = 8, 40
# But each costs the cube of the parameters, so a large model gets fewer.
_WORK, _FEWEST_STARTS = 4e9, 3
_THIN = 100
_SAME_DEVIANCE = 1e-3
_CONTINUED, _WITHIN_REACH = 4, 5
# A fit with a log mean below this, or few cells for its parameters, is always in doubt.
_SPARSE = -10


@dataclass(frozen=True, eq=False)
class Placed:
    """A multiplicative term, and where it stands among all of them."""

    term: Product
    state: State
    positions: Integers
    """Those of its factors in its own θ, in every cell."""
    span: slice
    """Of its θ."""
    products: slice


@dataclass(frozen=True)
class Search:
    best: Point
    deviances: Sequence[float]
    """Where each start ended."""
    earlier: Floats | None = None
    """If the best run never settled, its θ some way back."""

    @classmethod
    def of(cls, peaks: Sequence[Point]) -> "Search":
        best = min(peaks, key=lambda peak: round(float(peak.deviance), 6))
        return cls(best, [peak.deviance for peak in peaks])

    @property
    def rivals(self) -> list[float]:
        """The ends that are worse. Runs to one limit at infinity stop at different points."""
        margin = _SAME_DEVIANCE if self.best.is_settled else 0.5
        return [own for own in self.deviances if own > self.best.deviance * (1 + 1e-9) + margin]

    @property
    def is_unanimous(self) -> bool:
        return self.best.is_settled and not self.rivals


def all_factors(terms: Sequence[Placed]) -> Integers:
    return np.concatenate([own.positions + own.span.start for own in terms], axis=1)


def search_peaks(base: TableFit, linear: Matrix, terms: Sequence[Placed], face: Mask) -> Search:
    """`base` is the fit without the terms, and `linear` its design on all cells."""
    rows, weights = np.flatnonzero(face), base.mean[face]
    design = ExplicitDesign(linear if face.all() else linear[rows])
    kept = np.sort(Cholesky(design.gram(np.ones(len(rows)))).kept)
    design = design if len(kept) == design.n_columns else ExplicitDesign(design.matrix[:, kept])
    is_positive = np.zeros(terms[-1].span.stop, bool)
    for own in terms:
        is_positive[own.span][: own.term.n_positive(own.state)] = True
    problem = Bilinear(
        design.matrix,
        all_factors(terms)[..., rows],
        is_positive,
        base.counts[face],
        base.offset[face],
    )
    solver = Cholesky(design.gram(weights))

    def started(theta: Floats, signs: Floats) -> Point:
        # The products, less what X can fit of them, are added to the base's log means.
        rest = base.log_rates[face] - products(problem.factors, theta, signs)
        point = problem.point(solver.solve(design.transposed(weights * rest)), theta, signs)
        is_tame = (point.eta - np.log(np.maximum(weights, problem.counts))).max() < 2
        return point if is_tame or not theta.any() else started(theta * 0.7, signs)

    excesses = _excesses(base, terms)

    def climbed(
        signs: Sequence[int], random: np.random.Generator | None, known: Point | None
    ) -> Point:
        each = [*zip(terms, excesses, signs, strict=True)]
        theta = np.concatenate(
            [own.term.start(own.state, x, sign, random) for own, x, sign in each]
        )
        of_products = np.repeat(np.array(signs, float), [own.positions.shape[1] for own in terms])
        return problem.climb(started(theta, of_products), _TRIAL_STEPS, known)

    firsts = {
        signs: climbed(signs, None, None) for signs in product(*(t.term.signs for t in terms))
    }
    best = min(firsts.values(), key=lambda peak: peak.deviance)
    # Signs that gain much less than the best are no rivals.
    fair = (base.deviance + best.deviance) / 2 + _SAME_DEVIANCE
    firsts = {signs: own for signs, own in firsts.items() if own.deviance <= fair or own is best}
    peaks, random, choices = [*firsts.values()], generic(), cycle(firsts)
    enough, most = _numbers_of_starts(base, terms, len(kept) + len(is_positive))
    has_room = len(rows) - len(kept) > 2 * len(is_positive) and best.eta.min() > _SPARSE
    if not (best.is_clear and has_room and len(peaks) == 1):
        with progress("Trying further starts") as advance:
            while len(peaks) < (enough if Search.of(peaks).is_unanimous else most):
                best = Search.of(peaks).best
                peaks.append(climbed(next(choices), random, best if best.is_settled else None))
                advance(len(peaks))
    # A run that is still rising may yet pass the best.
    peaks.sort(key=lambda peak: peak.deviance)
    for at in [at for at, own in enumerate(peaks) if not own.is_settled][
        : min(_CONTINUED, most // 3)
    ]:
        if peaks[at].deviance < peaks[0].deviance + _WITHIN_REACH:
            peaks[at] = problem.climb(peaks[at], 2 * _TRIAL_STEPS)
    search = Search.of(peaks)
    if search.best.is_settled:
        return search
    last = problem.climb(search.best, _FINAL_STEPS * most // _MOST_STARTS)
    last = last if last.is_settled else problem.balanced(last)
    return Search(last, search.deviances, None if last.is_settled else search.best.theta)


def _numbers_of_starts(base: TableFit, terms: Sequence[Placed], size: int) -> tuple[int, int]:
    """How many will do if all agree, and how many are tried at most, for so many parameters."""
    most = int(np.clip(_WORK / size**3, _FEWEST_STARTS, _MOST_STARTS))
    names = {name for own in terms for name in own.term.atom.columns}
    # A thin level with empty cells offers peaks at infinity, which few starts lead to.
    is_thin = any(base.observed.margin(name).array.min() < _THIN for name in names)
    return min(_AGREEING * (3 if is_thin and not base.counts[base.face].all() else 1), most), most


def _excesses(base: TableFit, terms: Sequence[Placed]) -> list[Floats]:
    """For each term, the log of observed over fitted in the table of its variables."""
    tables = base.observed, base.fitted
    cushion = min(base.observed.total / base.mean.size, 1) / 2
    margins = ([own.margin(*t.term.atom.columns).array + cushion for own in tables] for t in terms)
    return [np.log(observed / fitted) for observed, fitted in margins]
