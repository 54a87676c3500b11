"""Search the models of a complete table, step by step or all at once."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations

from loglin.analysis.findings import Findings, Part, Row
from loglin.analysis.nesting import nested_test
from loglin.analysis.screening import affordable_order
from loglin.analysis.search.neighbourhood import Neighbourhood
from loglin.analysis.search.plan import Plan
from loglin.analysis.search.scoring import Scorer
from loglin.analysis.search.spaces import Generators, Move, Space
from loglin.core.distributions import chi2_tail
from loglin.core.errors import LoglinError
from loglin.core.parallel import single_blas_thread
from loglin.core.progress import progress
from loglin.core.words import counted
from loglin.estimation.cells import Cells
from loglin.estimation.hierarchical import HierarchicalEstimate, fit_hierarchical
from loglin.formula.model import Model

N_RUNNERS_UP = 5
_TIE = 1e-7
# The most that a search from above starts with, unless that is less than all pairs.
_START_TERMS, _START_PARAMETERS = 130, 1000
_SLOW_TO_REFIT = 500
# The most variables for which every model is tried: 114, 1,024 and 822 models.
_EXHAUSTIVE = {"hierarchical": 4, "graphical": 5, "decomposable": 5}
_EXHAUSTIVE_CELLS = 20_000


@dataclass
class _Search:
    scorer: Scorer
    space: Space
    plan: Plan
    advance: Callable[[float], None]
    neighbourhood: Neighbourhood = field(init=False)

    def __post_init__(self) -> None:
        self.neighbourhood = Neighbourhood(self.scorer)
        self.is_interior = cache(self._is_interior)
        self.penalty = self.plan.penalty(self.scorer.cells.observed.total)

    def value(self, model: Generators) -> float:
        return self.scorer.deviance(model) + self.penalty * self.scorer.n_params(model)

    def walk(self, model: Generators, prunes_first: bool = False) -> tuple[Generators, list[Move]]:
        path: list[Move] = []
        phases = [(self.space, [False])] * prunes_first + [(self.space, self.plan.sides)]
        is_dense = self.space.kind == "graphical" and self.scorer.n_params(model) > _SLOW_TO_REFIT
        if is_dense and False in self.plan.sides:
            # Dense graphs are costly to fit unless they are chordal.
            phases.insert(0, (replace(self.space, kind="decomposable"), [False]))
        for space, sides in phases:
            while move := self._best_move(space, model, sides, path):
                path.append(move)
                model = move.model
        return model, path

    def _best_move(
        self, space: Space, model: Generators, sides: list[bool], path: list[Move]
    ) -> Move | None:
        groups = [space.moves(model, adds) for adds in sides]
        if self.plan.criterion != "test":
            groups = [[move for group in groups for move in group]]
        else:
            # A criterion falls at every step, but tests could lead in a circle.
            visited = {move.origin for move in path}
            groups = [[move for move in group if move.model not in visited] for group in groups]
        for group in groups:
            if ranked := self.ranked(model, group, 1):
                return ranked[0]
        return None

    def ranked(
        self, model: Generators, moves: Sequence[Move], n: int, cut: float = -_TIE
    ) -> list[Move]:
        """The best n moves whose loss is below the cut, fitting only those that may be."""
        bounds = [0.0] * len(moves)
        if moves and self.space.kind == "hierarchical" and not self.scorer.has_small_pieces(model):
            bounds = self.neighbourhood.least_deviances(model, moves)
        hopes = [self._loss(move, bound, False) for move, bound in zip(moves, bounds, strict=True)]
        found: list[tuple[float, int]] = []
        for at in sorted(range(len(moves)), key=hopes.__getitem__):
            if hopes[at] > (found[n - 1][0] + _TIE if len(found) >= n else cut):
                break
            self.neighbourhood.fit(moves[at])
            loss = self._loss(moves[at], self.scorer.deviance(moves[at].model), True)
            self.advance(len(self.scorer.deviances))
            if loss < cut:
                found = sorted([*found, (round(loss, 9), at)])
        return [moves[at] for _, at in found[:n]]

    def _loss(self, move: Move, deviance: float, is_exact: bool) -> float:
        """Negative if the move is worth making. It rises with the deviance after the move."""
        rise = deviance - self.scorer.deviance(move.origin)
        if self.plan.criterion != "test":
            # A term without parameters is only in the way of dropping those below it.
            extra = self._extra_params(move)
            return rise + self.penalty * extra if extra or move.adds else -1.0
        if move.adds and not is_exact and not self.is_interior(move.origin):
            return -math.inf
        df = self.test_df(move) if is_exact else abs(self._extra_params(move))
        if df == 0:
            return 1.0 if move.adds else -1.0
        p = chi2_tail(max(-rise if move.adds else rise, 0), df)
        if not move.adds:
            return self.plan.alpha - p
        # Where p underflows, the larger statistic goes first.
        return math.log(p / self.plan.alpha) if p > 0 else -1000 + rise / 2

    def _extra_params(self, move: Move) -> int:
        if not move.is_edge and self.scorer.cells.seed is None:
            return self.scorer.size(move.term) * (1 if move.adds else -1)
        return self.scorer.n_params(move.model) - self.scorer.n_params(move.origin)

    def test_df(self, move: Move) -> float:
        if self.is_interior(move.origin):
            return abs(self._extra_params(move))
        small, large = (move.origin, move.model) if move.adds else (move.model, move.origin)
        return nested_test(self.fit(small), self.fit(large)).df

    def _is_interior(self, model: Generators) -> bool:
        return bool(self.scorer.cells.observed.array.all() or self.fit(model).mle_exists)

    def fit(self, model: Generators) -> HierarchicalEstimate:
        return fit_hierarchical(self.scorer.model(model), self.scorer.cells)

    def row(self, model: Generators) -> dict[str, float]:
        """AIC and BIC as a fit would report them."""
        cells = self.scorer.cells
        deviance, n_params = (
            self.scorer.deviance(model),
            self.scorer.n_params(model) - cells.n_fixed,
        )
        base = deviance - 2 * cells.saturated_loglik
        aic, bic = base + 2 * n_params, base + math.log(cells.observed.total) * n_params
        return {"deviance": deviance, "n_params": n_params, "aic": aic, "bic": bic}


def search_table(
    cells: Cells, plan: Plan, start: Model | None, keep: Model | None
) -> tuple[HierarchicalEstimate, Findings]:
    cells.origin.require_sample_size()
    table = cells.observed
    if start and plan.space != "hierarchical" and not getattr(start, f"is_{plan.space}"):
        raise LoglinError(f"The start is not a {plan.space} model. Choose one that is.")

    def terms_of(terms: Iterable[Sequence[str]]) -> Generators:
        return frozenset(frozenset(table.axes(term)) for term in terms)

    kept = terms_of([*(keep.generators if keep else ()), cells.fixed or ()])
    space, scorer = (
        Space(plan.space, len(table.shape), kept, plan.max_clique or len(table.shape)),
        Scorer(cells),
    )
    is_small = len(table.shape) <= _EXHAUSTIVE[plan.space] and table.array.size <= _EXHAUSTIVE_CELLS
    is_exhaustive = is_small and plan.direction == "both" and plan.criterion != "test" and not start
    path: list[Move] = []
    with progress("Fitting models") as advance, single_blas_thread():
        search = _Search(scorer, space, plan, advance)
        if is_exhaustive:
            best = min(space.everything(), key=lambda model: round(search.value(model), 7))
        else:
            starts = (
                [space.enclosing(terms_of(start.generators))]
                if start
                else _starts(cells, space, plan)
            )
            ends = [search.walk(model, prunes_first=at > 0) for at, model in enumerate(starts)]
            best, path = min(ends, key=lambda end: round(search.value(end[0]), 4))
            if plan.criterion != "test":
                around = [move for adds in plan.sides for move in space.moves(best, adds)]
                search.ranked(best, around, N_RUNNERS_UP, math.inf)
        steps = _steps(search, path[0].origin if path else best, path, is_exhaustive)
    others = sorted((model for model in scorer.deviances if model != best), key=search.value)
    runners_up: list[Row] = [
        {
            "model": scorer.model(model).formula,
            **search.row(model),
            "behind": search.value(model) - search.value(best),
        }
        for model in others[:N_RUNNERS_UP]
    ]
    shown = [
        {**row, "model": _difference(scorer, model, best)}
        for row, model in zip(runners_up, others, strict=False)
    ]
    how = f"all {len(scorer.deviances):,} models" if is_exhaustive else counted(len(path), "step")
    estimate = search.fit(best)
    parts = {
        "steps": Part(
            plan.title(is_exhaustive), steps, lead=f"Best, after {how}: {estimate.model.formula}"
        ),
        "runners_up": Part(f"Runners-up, by {plan.measure}", runners_up, shown),
    }
    return estimate, Findings(parts, [*estimate.notes, plan.CAUTION])


def _difference(scorer: Scorer, model: Generators, best: Generators) -> str:
    """`the best + a:b - c:d`, by the highest terms that only one of them has."""
    changes = [
        f" {sign} {':'.join(scorer.names[axis] for axis in term)}"
        for sign, own, other in (("+", model, best), ("-", best, model))
        for term in sorted(map(sorted, own))
        if not any(generator.issuperset(term) for generator in other)
    ]
    return "the best" + "".join(changes)


def _starts(cells: Cells, space: Space, plan: Plan) -> list[Generators]:
    """From below, a search misses interactions whose lower terms are weak, so it tries both."""
    axes = range(space.n_variables)
    if space.kind == "hierarchical":
        order = affordable_order(cells, _START_TERMS, _START_PARAMETERS)
        is_cheap = math.comb(len(axes), 2) <= _START_TERMS and cells.observed.array.size <= 10**5
    else:
        order, is_cheap = len(axes), len(axes) <= 8
    if order > space.largest_term:
        order = space.largest_term if space.kind == "hierarchical" else 1
    bottom, top = space.enclosing(()), space.enclosing(map(frozenset, combinations(axes, order)))
    if plan.direction == "both":
        return [bottom, top] if is_cheap else [bottom]
    return [bottom] if plan.direction == "forward" else [top]


def _steps(
    search: _Search, first: Generators, path: Sequence[Move], is_exhaustive: bool
) -> list[Row]:
    scorer = search.scorer
    action = "best" if is_exhaustive else "start"
    rows: list[Row] = [
        {"step": 0, "action": action, "term": scorer.model(first).formula, **search.row(first)}
    ]
    for move in path:
        row: dict[str, object] = {"step": len(rows), "action": "add" if move.adds else "drop"}
        row["term"] = ":".join(scorer.names[axis] for axis in sorted(move.term))
        row |= search.row(move.model)
        if search.plan.criterion == "test":
            change = abs(scorer.deviance(move.model) - scorer.deviance(move.origin))
            row["p_value"] = chi2_tail(change, search.test_df(move))
        rows.append(row)
    return rows
