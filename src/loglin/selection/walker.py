"""Steps through the models of a complete table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

from loglin.core.distributions import chi2_tail
from loglin.selection.neighbourhood import Neighbourhood
from loglin.selection.plan import Plan
from loglin.selection.scoring import Scorer
from loglin.selection.spaces import Generators, Move, Space

TIE = 1e-7
_SLOW_TO_REFIT = 500


class Walker:
    """Moves from a model to its best neighbour until none is better. `advance` shows progress."""

    def __init__(
        self, scorer: Scorer, space: Space, plan: Plan, advance: Callable[[float], None]
    ) -> None:
        self.scorer, self.space, self.plan, self.advance = scorer, space, plan, advance
        self.neighbourhood = Neighbourhood(scorer)
        self.is_interior = cache(self._is_interior)
        self.penalty = self.plan.penalty(self.scorer.cells.observed.total)
        self.edge_penalty = self.plan.edge_penalty(self.space.n_variables)

    def criterion(self, model: Generators) -> float:
        """The information criterion of a model, up to a constant."""
        size = self.penalty * self.scorer.n_params(model) + self._cost_of_edges(model)
        return self.scorer.deviance(model) + size

    def _cost_of_edges(self, model: Generators) -> float:
        edges = (pair for term in model for pair in combinations(sorted(term), 2))
        return self.edge_penalty and self.edge_penalty * len(set(edges))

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
        self, model: Generators, moves: Sequence[Move], n: int, cut: float = -TIE
    ) -> list[Move]:
        """The best n moves whose loss is below the cut, fitting only those that may be."""
        bounds = [0.0] * len(moves)
        if moves and self.space.kind == "hierarchical" and not self.scorer.has_small_pieces(model):
            bounds = self.neighbourhood.least_deviances(model, moves)
        least = [self._loss(move, bound, False) for move, bound in zip(moves, bounds, strict=True)]
        found: list[tuple[float, int]] = []
        for at in sorted(range(len(moves)), key=least.__getitem__):
            if least[at] > (found[n - 1][0] + TIE if len(found) >= n else cut):
                break
            self.neighbourhood.fit(moves[at])
            loss = self._loss(moves[at], self.scorer.deviance(moves[at].model), True)
            self.advance(len(self.scorer.deviances))
            if loss < cut:
                found = sorted([*found, (round(loss, 9), at)])
        return [moves[at] for _, at in found[:n]]

    def _loss(self, move: Move, deviance: float, is_exact: bool) -> float:
        """How bad a move is, given the deviance after it or a lower bound; negative if good."""
        rise = deviance - self.scorer.deviance(move.origin)
        if self.plan.criterion != "test":
            # A term without parameters is only in the way of dropping those below it.
            extra = self._extra_params(move)
            if len(move.term) == 2:
                rise += self.edge_penalty if move.adds else -self.edge_penalty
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
        return self.scorer.fit(large).added_df(self.scorer.fit(small))

    def p_value(self, move: Move) -> float:
        change = self.scorer.deviance(move.model) - self.scorer.deviance(move.origin)
        return chi2_tail(abs(change), self.test_df(move))

    def _is_interior(self, model: Generators) -> bool:
        return bool(self.scorer.cells.observed.array.all() or self.scorer.fit(model).mle_exists)

    def row(self, model: Generators) -> dict[str, float]:
        """A model's deviance, size and criteria, as its fit would report them."""
        cells = self.scorer.cells
        deviance = self.scorer.deviance(model)
        n_params = self.scorer.n_params(model) - cells.n_fixed
        base = deviance - 2 * cells.saturated_loglik
        aic, bic = base + 2 * n_params, base + math.log(cells.observed.total) * n_params
        row = {"deviance": deviance, "n_params": n_params, "aic": aic, "bic": bic}
        return row | {"ebic": bic + self._cost_of_edges(model)} if self.edge_penalty else row
