"""Search the models of a complete table, step by step or all at once."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations

from loglin.core.errors import LoglinError
from loglin.core.notes import Kind, without_kind
from loglin.core.system.parallel import single_blas_thread
from loglin.core.system.progress import progress
from loglin.core.words import counted
from loglin.formula.model import Model
from loglin.formula.parser.tokens import quoted
from loglin.inference.findings import Findings, Part, Row
from loglin.models.table.cells import Cells
from loglin.models.table.complete import TableFit
from loglin.selection.plan import N_RUNNERS_UP, Plan
from loglin.selection.scoring import Scorer
from loglin.selection.screening import affordable_order
from loglin.selection.spaces import Generators, Move, Space, closure
from loglin.selection.survey_walker import SurveyWalker
from loglin.selection.walker import Walker

# The most that a search from above starts with, unless that is less than all pairs.
_START_TERMS, _START_PARAMETERS = 130, 1000
# The most variables for which every model is tried: 114, 1,024 and 822 models.
_EXHAUSTIVE = {"hierarchical": 4, "graphical": 5, "decomposable": 5}
_EXHAUSTIVE_CELLS = 20_000


def search_table(
    cells: Cells, plan: Plan, start: Model | None, keep: Model | None
) -> tuple[TableFit, Findings]:
    cells.origin.require_sample_size()
    table = cells.observed
    if start and plan.space != "hierarchical" and not getattr(start, f"is_{plan.space}"):
        raise LoglinError(f"The start is not a {plan.space} model. Choose one that is.")

    def terms_of(terms: Iterable[Sequence[str]]) -> Generators:
        return frozenset(frozenset(table.axes(term)) for term in terms)

    kept = terms_of([*(keep.generators if keep else ()), cells.fixed or ()])
    space = Space(plan.space, len(table.shape), kept, plan.max_clique or len(table.shape))
    scorer = Scorer(cells)
    is_small = len(table.shape) <= _EXHAUSTIVE[plan.space] and table.array.size <= _EXHAUSTIVE_CELLS
    is_exhaustive = is_small and plan.direction == "both" and plan.criterion != "test" and not start
    path: list[Move] = []
    with progress("Fitting models") as advance, single_blas_thread():
        search = (SurveyWalker if plan.is_survey else Walker)(scorer, space, plan, advance)
        if is_exhaustive:
            best = min(space.everything(), key=lambda model: round(search.criterion(model), 7))
        else:
            given = [space.enclosing(terms_of(start.generators))] if start else []
            starts = given or _starts(cells, space, plan)
            ends = [search.walk(model, prunes_first=at > 0) for at, model in enumerate(starts)]
            best, path = min(ends, key=lambda end: round(search.criterion(end[0]), 4))
            if plan.criterion != "test":
                around = [move for adds in plan.sides for move in space.moves(best, adds)]
                search.ranked(best, around, N_RUNNERS_UP, math.inf)
        steps = _steps(search, best, path, "best" if is_exhaustive else "start")
    others = sorted((model for model in scorer.deviances if model != best), key=search.criterion)
    runners_up, shown = [], []
    for model in others[:N_RUNNERS_UP]:
        row = search.row(model) | {"behind": search.criterion(model) - search.criterion(best)}
        runners_up.append({"model": scorer.model(model).formula, **row})
        shown.append({"model": _name(scorer, model, best), **row})
    how = f"all {len(scorer.deviances):,} models" if is_exhaustive else counted(len(path), "step")
    fit = scorer.fit(best)
    lead = f"Best, after {how}: {fit.model.formula}"
    parts = {
        "steps": Part(plan.title(is_exhaustive), steps, lead=lead),
        "runners_up": Part(f"Runners-up, by {plan.measure}", runners_up, shown),
    }
    notes = fit.notes if plan.criterion == "test" else without_kind(fit.notes, Kind.SMALL_COUNTS)
    return fit, Findings(parts, notes)


def _name(scorer: Scorer, model: Generators, best: Generators) -> str:
    """`the best + a:b - c:d`, which is a formula once the best model's is put in.

    An added term implies those below it, but each dropped term is listed. Where that makes a long
    list, the model's own formula serves.
    """
    added = [term for term in model if not any(term <= generator for generator in best)]
    changes = [
        f" {sign} {':'.join(quoted(scorer.names[axis]) for axis in term)}"
        for sign, terms in (("+", added), ("-", closure(best) - closure(model)))
        for term in sorted(map(sorted, terms), key=lambda term: (-len(term), term))
    ]
    name = "the best" + "".join(changes)
    return name if len(changes) <= 2 else min(name, scorer.model(model).formula, key=len)


def _starts(cells: Cells, space: Space, plan: Plan) -> list[Generators]:
    """The models to start from. Going only up would miss terms whose lower terms are weak."""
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


def _steps(search: Walker, last: Generators, path: list[Move], action: str) -> Sequence[Row]:
    scorer, first = search.scorer, path[0].origin if path else last
    rows = [{"step": 0, "action": action, "term": scorer.model(first).formula, **search.row(first)}]
    for move in path:
        row: dict[str, object] = {"step": len(rows), "action": "add" if move.adds else "drop"}
        row["term"] = ":".join(scorer.names[axis] for axis in sorted(move.term))
        row |= search.row(move.model)
        if search.plan.criterion == "test":
            row["p_value"] = search.p_value(move)
        rows.append(row)
    return rows
