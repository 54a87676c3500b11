"""Goodness of fit by simulation, for tables too sparse for the chi-squared approximation."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from loglin.analysis.findings import Findings, Part
from loglin.analysis.simulation import generator, require_draws, simulated_counts
from loglin.core.arrays import Floats, ratio
from loglin.core.errors import LoglinError
from loglin.core.parallel import each, own_threads
from loglin.core.progress import progress
from loglin.estimation.estimate import Estimate
from loglin.estimation.table_estimate import TableEstimate
from loglin.solvers.random_tables import with_clique_margins

_BATCH_CELLS = 2**17
# NumPy's limit for hypergeometric draws.
_MOST_RECORDS = 10**9 - 1


def monte_carlo(estimate: Estimate, draws: int, seed: int | None) -> Findings:
    require_draws(draws)
    if not isinstance(estimate, TableEstimate):
        raise LoglinError("monte_carlo tests the model of a complete table. Use term_tests() here.")
    estimate.cells.origin.require_sample_size()
    if (estimate.counts % 1).any():
        raise LoglinError("A Monte Carlo test draws whole counts, but these are fractional.")
    is_exact = (
        estimate.cells.seed is None
        and estimate.model.is_decomposable
        and estimate.sample_size <= _MOST_RECORDS
    )
    method = "exact conditional test" if is_exact else "parametric bootstrap"
    observed = np.array([estimate.deviance, estimate.pearson])
    with progress("Simulating", draws) as advance:
        simulate = _conditional if is_exact else _bootstrap
        statistics = simulate(estimate, draws, generator(seed), advance)
    # Ties count as extreme, and so does the observed table itself, which keeps the test valid.
    extreme = (statistics >= observed - 1e-7 * (1 + observed)).sum(axis=0)
    p_values = ((1 + extreme) / (1 + draws)).tolist()
    errors = [math.sqrt(p * (1 - p) / draws) for p in p_values]
    asymptotic = (estimate.p_value, estimate.pearson_p_value)
    rows = [
        {"test": name, "statistic": value, "p_value": p, "mc_error": error, "asymptotic": usual}
        for name, value, p, error, usual in zip(
            ("G²", "X²"), observed, p_values, errors, asymptotic, strict=True
        )
    ]
    how = "with the margins that the model fixes" if is_exact else "from the fit, each refitted"
    part = Part(f"Monte Carlo: {method}", rows, lead=f"{draws:,} tables were drawn {how}.")
    values = {"method": method, "draws": draws, "p_value": p_values[0], "mc_error": errors[0]}
    return Findings({"tests": part}, values=values)


def _conditional(
    estimate: TableEstimate,
    draws: int,
    random: np.random.Generator,
    advance: Callable[[float], None],
) -> Floats:
    """Every drawn table has the same fitted counts, so nothing is refitted."""
    table, mean = estimate.observed, estimate.mean
    cliques = [table.axes(clique) for clique, _ in estimate.model.junction_order()]
    size = max(min(_BATCH_CELLS // mean.size, -(-draws // 2)), 1)
    batches = list(zip(range(0, draws, size), random.spawn(-(-draws // size)), strict=True))
    inverse, divisor = ratio(np.ones(1), mean), mean + (mean == 0)
    whole = np.arange(min(estimate.sample_size, 2**20) + 1)
    n_log_n = whole * np.log(whole + (whole == 0))
    constant = n_log_n[estimate.counts.astype(int)].sum() if len(whole) <= 2**20 else None

    def statistics(batch: tuple[int, np.random.Generator]) -> Floats:
        done, stream = batch
        tables = with_clique_margins(table.array, cliques, min(size, draws - done), stream)
        advance(done)
        if constant is None:
            deviance = 2 * (tables * np.log((tables + (tables == 0)) / divisor)).sum(axis=1)
        else:
            deviance = estimate.deviance + 2 * (n_log_n.take(tables).sum(axis=1) - constant)
        misses = tables - mean
        return np.column_stack([deviance, np.square(misses, out=misses) @ inverse])

    with own_threads(draws * mean.size, 1):
        return np.concatenate(each(statistics, batches, 8 * draws * mean.size))


def _bootstrap(
    estimate: TableEstimate,
    draws: int,
    random: np.random.Generator,
    advance: Callable[[float], None],
) -> Floats:
    statistics = np.zeros((draws, 2))
    for done in range(draws):
        table = simulated_counts(estimate, random)
        if table.total:
            fit = estimate.refitted(replace(estimate.cells, observed=table))
            statistics[done] = fit.deviance, fit.pearson
        advance(done)
    return statistics
