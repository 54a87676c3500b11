"""Wald tests for regressions with robust errors, which allow no likelihood ratio."""

import math
from collections.abc import Iterable

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.distributions import chi2_tail
from loglin.core.system.memory import require_room
from loglin.inference.hypotheses.nesting import Test, added_df
from loglin.models.regression.fit import RegressionFit

_SPARE_DIRECTIONS = 3


def submodel_test(small: RegressionFit, large: RegressionFit) -> Test:
    """That the large model's linear predictor lies in the small model, however either is coded.

    Random members of the large model, less their fit by the small one, span what it adds.
    """
    df, sandwich = int(added_df(small, large)), large.sandwich
    if not 0 < df < sandwich.n_units or (small.face != large.face).any():
        return _test(large, math.nan, df)
    design, weights = large.optimum.design, sandwich.weights
    n = df + _SPARE_DIRECTIONS
    require_room(3 * n * design.n_columns, f"A test on {df:,} df", "Compare closer models.")
    beyond_small = small.optimum.design.least_squares(weights)
    equations, random = design.normal_equations(weights), np.random.default_rng(0)
    offsets = np.where(large.face, large.own_offset, 0) - np.where(large.face, small.own_offset, 0)
    predictor = beyond_small(design.times(large.optimum.beta) + offsets)

    values, (functions, directions, meat) = np.empty(n), np.empty((3, n, design.n_columns))
    for at in range(n):
        added = beyond_small(design.times(random.standard_normal(design.n_columns)))
        values[at] = (weights * added) @ predictor
        functions[at] = design.transposed(weights * added)
        directions[at] = equations.solve(functions[at])
        meat[at] = design.transposed(sandwich.spread(sandwich.unit_sums(added)))
    sizes, vectors = np.linalg.eigh(functions @ directions.T)
    basis = (vectors[:, -df:] / np.sqrt(sizes[-df:])).T
    covariance = basis @ (meat @ directions.T) @ basis.T * sandwich.correction
    return _wald(large, basis @ values, covariance, basis @ functions @ large.root)


def functions_test(estimate: RegressionFit, functions: Floats) -> Test:
    """That these functions of the last coefficients are 0, as far as they are not aliased."""
    from scipy.linalg import null_space, orth

    aliasing = estimate.columns.aliasing
    if aliasing.size:
        moves = functions @ (aliasing / np.abs(aliasing).max(axis=0))
        functions = null_space(np.where(np.abs(moves) > 1e-7, moves, 0).T, 1e-7).T @ functions
    tested = estimate.parameters.mapped(lambda matrix: functions @ matrix[-functions.shape[1] :])
    if not (len(functions) and tested.is_estimable.all()):
        return _test(estimate, math.nan, len(functions))
    loadings = functions @ estimate.root[-functions.shape[1] :]
    unit = orth(loadings.T).T
    values = np.linalg.lstsq(loadings @ unit.T, tested.values)[0]
    return _wald(estimate, values, unit @ estimate.sandwich.meat @ unit.T, unit)


def _wald(estimate: RegressionFit, values: Floats, covariance: Floats, loadings: Floats) -> Test:
    """For values that the model's own errors would make independent, with variance 1."""
    sandwich = estimate.sandwich
    variances, vectors = np.linalg.eigh(covariance)
    if variances[0] <= 1e-10 * sandwich.scale or sandwich.is_blind_to_any(loadings):
        return _test(estimate, math.nan, len(values))
    return _test(estimate, float(((values @ vectors) ** 2 / variances).sum()), len(values))


def _test(estimate: RegressionFit, wald: float, df: int) -> Test:
    if estimate.t_df is None:
        return Test(wald, df, chi2_tail(wald, df), "Wald")
    from scipy.special import fdtrc

    ratio = wald / df if df else math.nan
    return Test(ratio, df, float(fdtrc(df, estimate.t_df, ratio)), "Wald F")


def unanswered_notes(tests: Iterable[Test]) -> list[str]:
    """Why a Wald test has no statistic, if one has none."""
    note = (
        "A Wald test has no answer where the clusters are too few for it, one cluster decides what "
        "is tested, or that has no finite estimate."
    )
    return [note] * any(test.df and math.isnan(test.statistic) for test in tests)
