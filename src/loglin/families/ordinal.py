"""The cumulative logit for ordered outcomes: logit P(Y ≤ j) = θⱼ − xβ.

There is a predictor for each threshold. A row's likelihood depends on the two beside its outcome,
u above and l below, as F(u) − F(l) = F(u) F(−l) (1 − exp(l − u)), which keeps its digits.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from loglin.core.arrays import Floats, Mask, ratio
from loglin.core.words import listing
from loglin.design.blocks import BlockDesign
from loglin.design.coding import TermLabels
from loglin.design.rows import RowDesign, intercept_design
from loglin.families.base import Slopes
from loglin.families.blocks import BlockFamily, Curvature, Listing, logistic, stacked
from loglin.families.links import LOGIT
from loglin.families.logit import Multinomial
from loglin.families.poisson import poisson_deviances

# Where the thresholds beyond the first and last outcomes stand.
_FAR = 300.0


class Ordinal(BlockFamily):
    name, title = "ordinal", "Cumulative logit model"
    ratio_name, per_unit, link, size_option = "odds ratio", "probability", LOGIT, None
    most_outcomes, shows_each_outcome, is_ordered = 100, True, True

    def n_predictors(self, n_outcomes: int) -> int:
        return n_outcomes - 1

    def curvature(self, y: Floats, eta: Floats) -> Curvature:
        is_upper, is_lower = y[:-1].astype(np.float64), y[1:].astype(np.float64)
        upper = np.einsum("jn,jn->n", is_upper, eta) + _FAR * is_lower[-1]
        lower = np.einsum("jn,jn->n", is_lower, eta) - _FAR * is_upper[0]
        above, below = np.exp(np.minimum(-upper, _FAR)), np.exp(np.minimum(lower, _FAR))
        under, over, gap = 1 / (1 + above), 1 / (1 + below), 1 - above * below
        above *= under
        below *= over
        pull = 1 / gap - 1
        bend = pull / gap
        score = is_upper * (above + pull)
        score -= is_lower * (below + pull)
        own = is_upper * (above * under + bend)
        own += is_lower * (below * over + bend)
        information = {(j, j): entry for j, entry in enumerate(own)}
        information |= {(j, j + 1): entry for j, entry in enumerate(is_lower[:-1] * -bend)}
        # Thresholds out of order make the gap negative, and the likelihood NaN.
        return Curvature(np.log(under * over * gap), score, information)

    def moments(self, eta: Floats) -> tuple[Floats, Slopes]:
        under, over = logistic(eta), logistic(-eta)
        under[eta == -np.inf] = over[eta == np.inf] = 0
        # Each difference is taken in the tail where it keeps its digits.
        inner = np.where(eta[1:] < 0, under[1:] - under[:-1], over[:-1] - over[1:])

        def slopes(outcome: int) -> Floats:
            found = np.zeros(eta.shape)
            for j, sign in ((outcome, 1), (outcome - 1, -1)):
                if 0 <= j < len(eta):
                    found[j] = sign * under[j] * over[j]
            return found

        return np.vstack([under[:1], np.maximum(inner, 0), over[-1:]]), slopes

    def variance(self, y: Floats, eta: Floats) -> Floats:
        mean = self.mean(eta)
        return mean * (1 - mean)

    def pearson_terms(self, y: Floats, eta: Floats) -> Floats:
        mean = self.mean(eta)
        return ratio((y - mean) ** 2, mean)

    def unit_deviance(self, y: Floats, eta: Floats) -> Floats:
        return poisson_deviances(y, self.mean(eta))

    def saturated_loglik(self, y: Floats) -> Floats:
        return np.zeros(y.shape[-1])

    def draw(self, eta: Floats, random: np.random.Generator) -> Floats:
        return Multinomial().draw(self.mean(eta), random)

    def quantile_range(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        under = logistic(eta)
        return (y[1:] * under).sum(axis=0), (y[:-1] * under).sum(axis=0) + y[-1]

    def shown(self, cells: Floats) -> Floats:
        return cells.T

    def block_design(self, parts: Sequence[RowDesign], n_outcomes: int) -> BlockDesign:
        [slopes], m = parts, n_outcomes - 1
        # The thresholds stand in for the intercept, which is the first column.
        coding = np.roll(stacked([np.eye(m), np.eye(slopes.n_columns)[:, 1:]]), -m, axis=0)
        ones = [intercept_design(slopes.n_rows)] * m
        return BlockDesign([slopes, *ones], np.c_[-np.ones(m), np.eye(m)], coding)

    def listing(self, parts: Sequence[Listing], response: str, outcomes: Sequence[str]) -> Listing:
        [(terms, unscale, listed)], m = parts, len(outcomes) - 1
        cuts = [f"{low}|{high}" for low, high in pairwise(outcomes)]
        whole = stacked([np.eye(m), unscale[1:, 1:]])
        whole[:m, m:] = -unscale[0, 1:]
        labels = [TermLabels(((response, cuts),)), *terms[1:]]
        return Listing(labels, whole, stacked([np.eye(m), listed[1:, 1:]]))

    def starts(self, y: Floats, frequency: Floats, offset: Floats) -> list[Floats]:
        totals = np.cumsum([frequency @ own + 0.1 for own in y])
        logits = LOGIT.of(totals[:-1] / totals[-1])
        return [np.broadcast_to(logits[:, None], (len(logits), y.shape[1]))]

    def informative(self, y: Floats) -> Mask:
        return (y[:-1] > 0) | (y[1:] > 0)

    def is_rising(self, y: Floats, eta: Floats) -> Mask:
        return y[:-1] > 0

    def ratio_slopes(self, n_outcomes: int) -> Floats:
        return -np.eye(1, n_outcomes - 1)

    def explanation(self, response: str, outcomes: Sequence[str]) -> str:
        return f"log odds of a higher {response}, in the order {listing(outcomes, most=8)}"
