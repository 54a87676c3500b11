"""Draws from a fitted model."""

import math
from dataclasses import replace

import numpy as np

from loglin.core.arrays import Floats, ratio
from loglin.core.errors import LoglinError
from loglin.core.records import Records
from loglin.core.system.memory import require_room
from loglin.core.table import Table
from loglin.models.fitted import Fitted
from loglin.models.regression.fit import RegressionFit
from loglin.models.regression.logit_regression import LogitEstimate
from loglin.models.table.complete import TableFit
from loglin.models.wide.fit import WideFit


def generator(seed: int | None) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise LoglinError(f"seed must be a whole number, 0 or more, not {seed!r}.") from None


def require_draws(draws: object, option: str = "draws", floats_each: int = 2) -> None:
    if isinstance(draws, bool) or not isinstance(draws, int | np.integer) or draws < 1:
        raise LoglinError(f"{option} must be a whole number, 1 or more, not {draws!r}.")
    require_room(int(draws) * floats_each, f"{option}={draws:,}", "Ask for fewer.")


def simulate(
    estimate: Fitted, draws: int | None, seed: int | None, records: int | None
) -> Table | Floats | Records | list[Table]:
    random = generator(seed)
    if isinstance(estimate, WideFit):
        # There is no table to draw, so a lone number can only count records.
        return _wide_records(estimate, records or draws, random)
    assert isinstance(estimate, TableFit | RegressionFit)
    if records is not None:
        if draws is not None or not isinstance(estimate, TableFit):
            raise LoglinError("records= draws one set of records, from the model of a table.")
        return simulated_records(estimate, records, random)
    require_draws(1 if draws is None else draws, floats_each=estimate.face.size)
    if isinstance(estimate, TableFit):
        estimate.cells.origin.require_sample_size()
        tables = [simulated_counts(estimate, random) for _ in range(draws or 1)]
        return tables if draws else tables[0]
    responses = np.array([_simulated_responses(estimate, random) for _ in range(draws or 1)])
    return responses if draws else responses[0]


def simulated_counts(estimate: TableFit, random: np.random.Generator) -> Table:
    """One table, under the sampling scheme of the fit."""
    fitted, fixed = estimate.fitted, estimate.cells.fixed
    if fixed is None:
        return fitted.with_values(random.poisson(fitted.array).astype(np.float64))
    totals = estimate.observed.margin(*fixed).array.reshape(-1, 1)
    strata = fitted.margin(*fixed, *(name for name in fitted.variables if name not in fixed))
    counts = _multinomial(totals, strata.array.reshape(len(totals), -1), random)
    return strata.with_values(counts).margin(*fitted.variables)


def simulated_records(estimate: TableFit, n: int, random: np.random.Generator) -> Records:
    table = estimate.observed
    require_draws(n, "records", len(table.shape) + 2)
    cells = random.choice(estimate.mean.size, n, p=estimate.mean / estimate.mean.sum())
    codes = dict(zip(table.variables, np.unravel_index(cells, table.shape), strict=True))
    return Records(dict(table.levels), codes, None, table.ordered)


def _wide_records(estimate: WideFit, n: int | None, random: np.random.Generator) -> Records:
    """Without n, as many as the data have, with the same totals of any fixed margin."""
    given = {}
    if n is None and estimate.fixed:
        totals = estimate.records.margin(*estimate.fixed).array
        cells = np.repeat(np.arange(totals.size), np.rint(totals).astype(np.intp).ravel())
        variables, n = map(estimate.names.index, estimate.fixed), len(cells)
        given = dict(zip(variables, np.unravel_index(cells, totals.shape), strict=True))
    n = round(estimate.sample_size) if n is None else n
    require_draws(n, "records", len(estimate.names) // 4 + 4)
    codes = estimate.distribution.rooted_at(tuple(given)).sample(n, random, given)
    by_name = {name: codes[at] for at, name in enumerate(estimate.names)}
    return replace(estimate.records, codes=by_name, counts=None)


def _multinomial(totals: Floats, means: Floats, random: np.random.Generator) -> Floats:
    """A draw for each row of `means`."""
    shares = ratio(means, means.sum(axis=1, keepdims=True))
    return random.multinomial(np.rint(totals).astype(np.int64).ravel(), shares).astype(np.float64)


def _simulated_responses(estimate: RegressionFit, random: np.random.Generator) -> Floats:
    mean = estimate.mean
    if estimate.sample.is_amount:
        raise LoglinError(
            f"{estimate.sample.response} is not whole, so there are no counts to draw."
        )
    if isinstance(estimate, LogitEstimate):
        means = mean.reshape(estimate.counts.shape).T
        return estimate.by_row(_multinomial(means.sum(axis=1), means, random).T)
    if estimate.family == "quasipoisson":
        raise LoglinError('A quasi-Poisson fit has no distribution to draw from. Use "negbin".')
    if (theta := estimate.theta or math.inf) < math.inf:
        mean = random.gamma(theta, mean / theta)
    return estimate.sample.aligned(random.poisson(mean).astype(np.float64))
