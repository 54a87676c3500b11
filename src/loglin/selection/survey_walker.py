"""Steps through the models of a survey's table, by Rao–Scott tests or the design-based AIC."""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from loglin.covariance.base import Test
from loglin.selection.plan import Plan
from loglin.selection.scoring import Scorer
from loglin.selection.spaces import Generators, Move, Space
from loglin.selection.walker import TIE, Walker


class SurveyWalker(Walker):
    """A design effect has no bound, so every neighbour is fitted."""

    def __init__(
        self, scorer: Scorer, space: Space, plan: Plan, advance: Callable[[float], None]
    ) -> None:
        super().__init__(scorer, space, plan, advance)
        self._fit, self._test = lru_cache(4)(scorer.fit), cache(self._test_of)
        self._criteria: dict[Generators, float] = {}

    def criterion(self, model: Generators) -> float:
        """Lumley and Scott's (2015) AIC, which counts each parameter by its design effect."""
        if model not in self._criteria:
            fit = self._fit(model)
            self.scorer.deviances[model] = fit.deviance
            self._criteria[model] = fit.deviance + 2 * fit.effective_params
            self.advance(len(self._criteria))
        return self._criteria[model]

    def ranked(
        self, model: Generators, moves: Sequence[Move], n: int, cut: float = -TIE
    ) -> list[Move]:
        losses = sorted((round(self._loss_of(move), 9), at) for at, move in enumerate(moves))
        return [moves[at] for loss, at in losses[:n] if loss < cut]

    def _loss_of(self, move: Move) -> float:
        rise = self.criterion(move.model) - self.criterion(move.origin)
        if self.plan.criterion != "test":
            return rise if move.adds or abs(rise) > TIE else -1.0
        test = self._test(move)
        if math.isnan(test.p_value):
            # Either the term has no parameters, or the design fixes them and so G² has no error.
            is_needed = test.df > 0 and test.statistic > TIE
            return -1.0 if is_needed == move.adds else 1.0
        if not move.adds:
            return self.plan.alpha - test.p_value
        return math.log(test.p_value / self.plan.alpha) if test.p_value else -1000 + rise / 2

    def _test_of(self, move: Move) -> Test:
        origin, model = self._fit(move.origin), self._fit(move.model)
        return model.test(origin) if move.adds else origin.test(model)

    def p_value(self, move: Move) -> float:
        return self._test(move).p_value

    def row(self, model: Generators) -> dict[str, float]:
        aic = self.criterion(model)
        size = self.scorer.n_params(model)
        return {"deviance": self.scorer.deviance(model), "n_params": size, "design_aic": aic}
