"""The score test that a cumulative logit's slopes are the same at every threshold.

One scoring step from the fit leads into the model with slopes for each threshold. Wald's test of
that step's differences is the score test, and with the fit's own kind of covariance it is the
generalised one (Boos 1992). The wider model is never fitted, so its curves cannot cross.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.covariance.estimates import Estimates
from loglin.design.blocks import BlockDesign
from loglin.families.blocks import Curvature, logistic
from loglin.families.ordinal import Ordinal
from loglin.models.fitted import TermTest

if TYPE_CHECKING:
    from loglin.models.regression.blocks.fit import BlockFit

ALL_TERMS = "all terms"
MOST_SLOPES = 1500


class _Scoring(Ordinal):
    """With the expected information, which also covers outcomes that a level never has."""

    def curvature(self, y: Floats, eta: Floats) -> Curvature:
        density, shares = logistic(eta) * logistic(-eta), self.mean(eta)
        own = ratio(density**2, shares[:-1]) + ratio(density**2, shares[1:])
        beside = -ratio(density[:-1] * density[1:], shares[1:-1])
        blocks = {(j, j): entry for j, entry in enumerate(own)}
        blocks |= {(j, j + 1): entry for j, entry in enumerate(beside)}
        return super().curvature(y, eta)._replace(information=blocks)


def proportional_odds_tests(fit: "BlockFit") -> Iterator[TermTest]:
    """For all terms together, and then for each while the others' slopes may differ."""
    solution, (layout, slopes, _) = fit.solution, fit.standardised
    m, p = len(fit.outcomes) - 1, layout.n_columns
    design = BlockDesign([slopes] * m, np.eye(m)).on(np.ones(m * slopes.n_rows, bool))
    beta = np.c_[solution.beta[:m], -np.tile(solution.beta[m:], (m, 1))].ravel()
    top = replace(solution.likelihood, family=_Scoring(), design=design).expansion(beta)
    wide = replace(solution, design=design, beta=beta, top=top)
    covariance = replace(fit.covariance, solution=wide)
    step, root = wide.root @ (top.score @ wide.root), wide.root @ covariance.linear_root

    is_free = np.bincount(wide.free % p, minlength=p) == m
    # A term that others contain has no slope of its own.
    alone = layout.outermost_spans() * (len(layout.spans()) > 2)
    for name, span in [(ALL_TERMS, slice(1, p)), *alone]:
        columns = np.arange(p)[span][is_free[span]]
        functions = np.kron(np.diff(np.eye(m), axis=0), np.eye(p)[columns])
        usual = functions @ wide.root
        found = Estimates(functions @ step, functions @ root, usual, usual[:, :0])
        wald = replace(found, is_blind_to=covariance.is_blind_to).wald() if len(columns) else np.nan
        test = covariance.wald_test(wald, len(functions))
        yield TermTest(name, test._replace(method=test.method.replace("Wald", "score")), None)
