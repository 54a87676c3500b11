"""Whether one fit is a special case of another, and the test between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.core.distributions import chi2_tail
from loglin.core.errors import LoglinError
from loglin.core.table import Table
from loglin.core.words import listing
from loglin.models.fitted import Fitted, Observations
from loglin.models.regression.fit import RegressionFit
from loglin.models.table.complete import TableFit
from loglin.models.wide.fit import WideFit


@dataclass(frozen=True)
class Test:
    statistic: float
    df: float
    p_value: float
    method: str = "likelihood ratio"

    def row(self) -> dict[str, float]:
        return {"statistic": self.statistic, "df": self.df, "p_value": self.p_value}


def cell_order(first: Fitted, second: Fitted) -> Integers | slice:
    """For each of the first fit's cells, its position in the second. Refuses different data."""
    if isinstance(first, TableFit) and isinstance(second, TableFit):
        order = (
            slice(None)
            if first.cells is second.cells
            else _matching(first.observed, second.observed)
        )
        if not np.allclose(first.counts, second.counts[order], rtol=1e-12, atol=0):
            raise _different("Their counts differ.")
        if not np.array_equal(first.possible, second.possible[order]):
            raise _different("They leave out different cells, as structural zeros or unexposed.")
        _require_same_scheme(first.cells.fixed, second.cells.fixed)
        return order
    if not (isinstance(first, RegressionFit) and isinstance(second, RegressionFit)):
        if not any(isinstance(fit, RegressionFit) for fit in (first, second)):
            _require_same_variables(tuple(first.levels), tuple(second.levels))
        raise _different("One is of a table's cells and the other of rows.")
    if not np.array_equal(first.sample.kept, second.sample.kept):
        raise _different(
            f"One uses {first.sample.n_rows:,} rows and the other {second.sample.n_rows:,}, or "
            "other rows. Leave out the rows with missing values before fitting either."
        )
    one, other = (fit.likelihood.family.response for fit in (first, second))
    if not (np.array_equal(first.counts, second.counts) and np.array_equal(one, other)):
        raise _different("Their responses or weights differ.")
    return slice(None)


def _require_same_records(first: WideFit, second: WideFit) -> None:
    """Judged by all that a fit sees of them: its margins, and the occupied cells' counts."""
    _require_same_variables(first.names, second.names)
    _require_same_scheme(first.fixed, second.fixed)
    for generator in first.model.generators:
        own, other = first.records.margin(*generator), second.records.margin(*generator)
        if not np.allclose(
            own.array.ravel(), other.array.ravel()[_matching(own, other)], rtol=1e-12
        ):
            raise _different("Their counts differ.")
    if not math.isclose(first.null_deviance, second.null_deviance, rel_tol=1e-12):
        raise _different("Their counts differ.")


def _require_same_variables(first: Sequence[str], second: Sequence[str]) -> None:
    if extra := set(first) ^ set(second):
        names = listing(sorted(extra), most=6)
        raise _different(f"Only one table has {names}. Give both fits the same variables=.")


def _require_same_scheme(first: Sequence[str] | None, second: Sequence[str] | None) -> None:
    if (first is None) != (second is None) or set(first or ()) != set(second or ()):
        raise _different("Their sampling schemes differ.")


def _different(how: str) -> LoglinError:
    return LoglinError(f"These fits are to different data, so they cannot be compared. {how}")


def _matching(first: Table, second: Table) -> Integers:
    _require_same_variables(first.variables, second.variables)
    positions = (
        np.arange(second.array.size).reshape(second.shape).transpose(second.axes(first.variables))
    )
    for axis, (name, labels) in enumerate(first.levels.items()):
        at = {label: position for position, label in enumerate(second.levels[name])}
        if at.keys() != set(labels):
            raise _different(f"The levels of {name} differ. Give both fits the same levels=.")
        positions = positions.take([at[label] for label in labels], axis)
    return positions.ravel()


def is_nested(small: Fitted, large: Fitted) -> bool:
    """Whether every set of means that the small model allows, the large one does too."""
    if isinstance(small, WideFit) and isinstance(large, WideFit):
        _require_same_records(small, large)
        return all(map(large.model.includes, small.model.generators))
    order = cell_order(large, small)
    assert isinstance(small, Observations)
    assert isinstance(large, Observations)
    if isinstance(small, RegressionFit) and isinstance(large, RegressionFit):
        logits = {"binomial", "multinomial"}
        families = (small.family, large.family)
        if len(set(families)) > 1 and families != ("poisson", "negbin") and set(families) != logits:
            return False
    elif not (
        small.model.special or large.model.special or small.offset.any() or large.offset.any()
    ):
        return all(map(large.model.includes, small.model.generators))
    # A random member of the small model is, almost surely, as good as all of them.
    beta = np.random.default_rng(0).standard_normal(small.space.n_columns)
    offsets = (np.where(fit.possible, fit.own_offset, 0) for fit in (small, large))
    member = (small.space.times(beta) + next(offsets))[order] - next(offsets)
    residuals = large.space.least_squares(large.possible.astype(np.float64))(member)
    return bool(np.abs(residuals[large.possible]).max() < 1e-6)


def added_df(small: Fitted, large: Fitted) -> float:
    """How many parameters the large model adds that act on the small one's facial set."""
    if small.mle_exists:
        return large.full_rank - small.full_rank
    if isinstance(small, WideFit) and isinstance(large, WideFit):
        return large.rank_on(small) - small.rank
    assert isinstance(small, Observations)
    assert isinstance(large, Observations)
    return large.space.on(small.face[cell_order(large, small)]).rank - small.rank


def nested_test(small: Fitted, large: Fitted) -> Test:
    """The likelihood-ratio test, or the F test where a dispersion is estimated."""
    df = added_df(small, large)
    if large.theta is None:
        statistic = max(small.deviance - large.deviance, 0)
    else:
        statistic = max(2 * (large.loglik - small.loglik), 0)
    if large.t_df is not None:
        from scipy.special import fdtrc

        ratio = statistic / df / large.dispersion if df else math.nan
        return Test(ratio, df, float(fdtrc(df, large.t_df, ratio)), "F")
    if large.theta is not None and small.theta is None:
        # The Poisson lies on the edge of the negative binomial, which halves the added df.
        below = chi2_tail(statistic, df) if df else float(statistic < 1e-9)
        return Test(statistic, df + 1, (below + chi2_tail(statistic, df + 1)) / 2)
    return Test(statistic, df, chi2_tail(statistic, df))


def wald_test(estimate: Fitted, rows: Integers, covariance: Floats) -> Test:
    """That these coefficients, which are finite, are 0."""
    values = estimate.effects.estimate[rows]
    errors = estimate.effects.std_error[rows]
    correlation = covariance[np.ix_(rows, rows)] / errors / errors[:, None]
    solution, _, df, _ = np.linalg.lstsq(correlation, values / errors, rcond=1e-10)
    statistic = float(values / errors @ solution)
    return Test(statistic, int(df), chi2_tail(statistic, int(df)), "Wald")
