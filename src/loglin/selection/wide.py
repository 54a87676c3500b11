"""Forward search among decomposable models of many variables.

The edge a–b keeps a graph chordal if their common neighbours S separate them, and it then lowers
G² by 2N times the mutual information of a and b given S: four entropies. A new edge changes S only
for pairs at its two ends, so only those are scored again. Whether S still separates a pair is
checked when its turn comes.
"""

import heapq
import math
from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np

from loglin.core.distributions import chi2_tail
from loglin.core.errors import LoglinError
from loglin.core.records import Records
from loglin.core.system.progress import progress
from loglin.core.words import counted
from loglin.formula.graph import graph_of, perfect_sequence, triangulated
from loglin.formula.model import Model
from loglin.inference.findings import Findings, Part, Row
from loglin.models.wide.fit import DENSE_PIECE_CELLS
from loglin.selection.entropies import Entropies, pairwise_statistics
from loglin.selection.plan import N_RUNNERS_UP, Plan

Pair = tuple[int, int]
_MAX_ROUNDS = 5


def _pairs(sets: Iterable[Iterable[int]]) -> set[Pair]:
    """Every two variables that share one of the sets, the lower first."""
    return {pair for members in sets for pair in combinations(sorted(members), 2)}


class _EdgeSearch:
    """A chordal graph, with a queue of the edges that would improve it."""

    def __init__(self, records: Records, plan: Plan, start: set[Pair], kept: set[Pair]) -> None:
        self.plan, self.kept = plan, kept
        self.names, self.penalty = records.variables, plan.penalty(records.total)
        self.edge_penalty = plan.edge_penalty(len(self.names))
        self.sizes = [len(labels) for labels in records.levels.values()]
        self.graph = triangulated(graph_of(range(len(self.names)), [*start, *kept]))
        self.pairwise = pairwise_statistics(records)
        self.n_tests = math.comb(len(self.names), 2)
        self.n_log_n = Entropies(records).n_log_n
        self.steps: list[Row] = []
        self.passed_over: dict[Pair, tuple[float, frozenset[int]]] = {}
        self._queue: list[tuple[float, int, int, frozenset[int]]] = []

    def test(self, a: int, b: int, given: frozenset[int]) -> tuple[float, int]:
        df = (self.sizes[a] - 1) * (self.sizes[b] - 1) * math.prod(self.sizes[v] for v in given)
        if not given:
            return max(float(self.pairwise[a, b]), 0), df
        h = self.n_log_n
        return max(2 * (h(given | {a, b}) + h(given) - h(given | {a}) - h(given | {b})), 0), df

    def gain(self, a: int, b: int, given: frozenset[int]) -> float:
        """What the edge a–b is worth given its separator; positive if it is worth having."""
        statistic, df = self.test(a, b, given)
        if self.plan.criterion != "test":
            return statistic - self.penalty * df - self.edge_penalty
        from scipy.special import chdtrc

        # A test is held to Bonferroni's bound.
        p = chdtrc(df, statistic) if df else 1
        return math.log(self.plan.alpha / self.n_tests / p) if p > 0 else 1000 + statistic / df

    def common(self, a: int, b: int) -> frozenset[int]:
        return frozenset(self.graph[a] & self.graph[b])

    def offer(self, a: int, b: int) -> None:
        given = self.common(a, b)
        cells = math.prod(self.sizes[v] for v in (a, b, *given))
        if (
            b in self.graph[a]
            or len(given) + 2 > (self.plan.max_clique or math.inf)
            or (given and cells > DENSE_PIECE_CELLS)
        ):
            return
        self.n_tests += bool(given)
        if (gain := self.gain(a, b, given)) > 0:
            heapq.heappush(self._queue, (-round(gain, 6), min(a, b), max(a, b), given))
        else:
            self.passed_over[min(a, b), max(a, b)] = gain, given

    def grow(self, advance: Callable[[float], None]) -> None:
        df = np.subtract(self.sizes, 1) * np.subtract(self.sizes, 1)[:, None]
        # No test at any usual level accepts less than this. Near misses are the runners-up.
        least = df if self.plan.criterion == "test" else self.penalty * df
        is_candidate = np.triu(self.pairwise > least, 1) & (df > 0)
        pairs = {(a, b) for a, b in np.argwhere(is_candidate).tolist()}
        pairs |= _pairs(self.graph.values())
        for pair in sorted(pairs):
            self.offer(*pair)
        while self._queue:
            _, a, b, given = heapq.heappop(self._queue)
            if b not in self.graph[a] and self.can_join(a, b, given) and self.gain(a, b, given) > 0:
                self._record("add", a, b, given)
                self.graph[a].add(b)
                self.graph[b].add(a)
                for end, other in ((a, b), (b, a)):
                    for neighbour in sorted(self.graph[other] - {end}):
                        self.offer(end, neighbour)
                advance(len(self.steps))

    def can_join(self, a: int, b: int, given: frozenset[int]) -> bool:
        """Whether `given` are their common neighbours and separate them: search from both ends."""
        if given != self.common(a, b):
            return False
        near, far = ({a}, {a}), ({b}, {b})
        while near[0] and far[0]:
            frontier = set().union(*(self.graph[v] for v in near[0])) - near[1] - given
            if not frontier.isdisjoint(far[1]):
                return False
            near[1].update(frontier)
            near, far = far, (frontier, near[1])
        return True

    def prune(self) -> bool:
        """Drop edges that later ones have made needless, where that keeps the graph chordal."""
        before = len(self.steps)
        for a, b in [(a, b) for a, around in self.graph.items() for b in sorted(around) if a < b]:
            given = self.common(a, b)
            is_free = (a, b) not in self.kept and all(given - {v} <= self.graph[v] for v in given)
            if is_free and self.gain(a, b, given) < 0:
                self._record("drop", a, b, given)
                self.graph[a].remove(b)
                self.graph[b].remove(a)
        return len(self.steps) > before

    def row(self, a: int, b: int, given: frozenset[int]) -> dict[str, object]:
        statistic, df = self.test(a, b, given)
        test = {"statistic": statistic, "df": df, "p_value": chi2_tail(statistic, df)}
        names = ", ".join(self.names[v] for v in sorted(given))
        return {"term": f"{self.names[a]}:{self.names[b]}", "given": names, **test}

    def _record(self, action: str, a: int, b: int, given: frozenset[int]) -> None:
        self.steps.append({"step": len(self.steps) + 1, "action": action, **self.row(a, b, given)})


def search_wide(
    records: Records,
    plan: Plan,
    start: Model | None,
    keep: Model | None,
    fixed: tuple[str, ...] | None,
) -> tuple[Model, Findings]:
    if plan.direction == "backward" and start is None:
        raise LoglinError(
            "With this many variables there is no full model to search back from. Give start=, "
            "or go forward."
        )
    number = {name: at for at, name in enumerate(records.variables)}

    def pairs(terms: Iterable[Iterable[str]]) -> set[Pair]:
        return _pairs([number[name] for name in term] for term in terms)

    kept = pairs([*(keep.generators if keep else ()), fixed or ()])
    with progress("Adding edges") as advance:
        search = _EdgeSearch(records, plan, pairs(start.generators if start else ()), kept)
        for _ in range(_MAX_ROUNDS):
            if True in plan.sides:
                search.grow(advance)
            if not (False in plan.sides and search.prune()):
                break
    sequence = perfect_sequence(search.graph) or ()
    cliques = [[search.names[v] for v in clique] for clique, _ in sequence]
    model = Model.assemble(search.names, cliques)

    nearest = sorted(search.passed_over.items(), key=lambda item: -item[1][0])[:200]
    runners_up = [
        search.row(a, b, given)
        for (a, b), (_, given) in nearest
        if b not in search.graph[a] and search.can_join(a, b, given)
    ]
    largest = counted(max(map(len, cliques)), "variable")
    lead = f"Best: {counted(len(model.edges), 'edge')}, in cliques of up to {largest}."
    parts = {
        "steps": Part(plan.title(space="decomposable"), search.steps, lead=lead),
        "runners_up": Part("Edges that came closest", runners_up[:N_RUNNERS_UP]),
    }
    notes = []
    if plan.space != "decomposable":
        notes.append("With this many variables, the search keeps to decomposable models.")
    if plan.criterion == "test":
        notes.append(
            f"Each edge is tested at {plan.alpha:g} divided by the tests made so far, "
            f"{search.n_tests:,} in all."
        )
    return model, Findings(parts, notes)
