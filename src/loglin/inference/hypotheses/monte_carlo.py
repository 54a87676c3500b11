"""Goodness of fit by simulation, for tables too sparse for the chi-squared approximation."""

import math
from collections.abc import Callable

import numpy as np

from loglin.core.arrays import Floats, Integers, is_whole, ratio
from loglin.core.errors import LoglinError
from loglin.core.system.memory import require_room
from loglin.core.system.parallel import each, own_threads
from loglin.core.system.progress import progress
from loglin.inference.findings import Findings, Part
from loglin.inference.simulation import generator, require_draws
from loglin.models.fitted import Fitted
from loglin.models.margins import Margins
from loglin.models.table.complete import TableFit
from loglin.solvers.sampling.random_tables import with_clique_margins

_BATCH_CELLS = 2**17
# NumPy's limit for hypergeometric draws.
_MOST_RECORDS = 10**9 - 1
_MOST_CHAIN_CELLS = 10_000
# Beyond, rounding blurs the differences of log factorials.
_LARGEST_CHAIN_COUNT = 10**12


def monte_carlo(fitted: Fitted, draws: int, seed: int | None) -> Findings:
    require_draws(draws)
    fit = fitted.require(Margins, "monte_carlo").complete("monte_carlo")
    fit.origin.require_likelihood("A Monte Carlo test", "Its p_value is Rao and Scott's.")
    if not is_whole(fit.counts):
        raise LoglinError("A Monte Carlo test draws whole counts, but these are fractional.")
    is_exact = (
        fit.cells.seed is None and fit.model.is_decomposable and fit.sample_size <= _MOST_RECORDS
    )
    method = "exact conditional test" if is_exact else "Markov chain conditional test"
    with progress("Simulating", draws) as advance:
        simulate = _independent_draws if is_exact else _chain_draws
        excess = simulate(fit, draws, generator(seed), advance)
    observed = np.array([fit.deviance, fit.pearson])
    # Ties count as extreme, and so does the observed table itself, which keeps the test valid.
    extreme = np.heaviside(excess + 1e-7 * (1 + observed), 1)
    p_values = ((1 + np.nansum(extreme, axis=(0, 1))) / (1 + draws)).tolist()
    errors = [_error(extreme[..., at], p) for at, p in enumerate(p_values)]
    asymptotic = (fit.p_value, fit.pearson_p_value)
    rows = [
        {"test": name, "statistic": value, "p_value": p, "mc_error": error, "asymptotic": usual}
        for name, value, p, error, usual in zip(
            ("G²", "X²"), observed, p_values, errors, asymptotic, strict=True
        )
    ]
    fixed = "margins" if fit.model.is_hierarchical else "sufficient statistics"
    lead = f"{draws:,} tables were drawn with the {fixed} that the model fixes."
    part = Part(f"Monte Carlo: {method}", rows, lead=lead)
    values = {"method": method, "draws": draws, "p_value": p_values[0], "mc_error": errors[0]}
    return Findings({"tests": part}, values=values)


def _error(extreme: Floats, p_value: float) -> float:
    """The standard error of the p-value, from marks with a chain in each column."""
    draws = np.count_nonzero(~np.isnan(extreme))
    # Draws within a chain are correlated, so the chains' totals are the independent units.
    totals = np.nansum(extreme - np.nanmean(extreme), axis=0)
    return math.sqrt(max(totals @ totals / draws, p_value * (1 - p_value)) / draws)


def _independent_draws(
    fit: TableFit,
    draws: int,
    random: np.random.Generator,
    advance: Callable[[float], None],
) -> Floats:
    """By how much G² and X² exceed the observed ones, with shape (1, draws, 2)."""
    table, mean = fit.observed, fit.mean
    cliques = [table.axes(clique) for clique, _ in fit.model.junction_order()]
    size = max(min(_BATCH_CELLS // mean.size, -(-draws // 2)), 1)
    batches = list(zip(range(0, draws, size), random.spawn(-(-draws // size)), strict=True))
    inverse, divisor = ratio(np.ones(1), mean), mean + (mean == 0)
    whole = np.arange(min(round(fit.sample_size), 2**20) + 1)
    n_log_n = whole * np.log(whole + (whole == 0))
    constant = n_log_n[np.rint(fit.counts).astype(int)].sum() if len(whole) <= 2**20 else None

    def statistics(batch: tuple[int, np.random.Generator]) -> Floats:
        done, stream = batch
        tables = with_clique_margins(table.array, cliques, min(size, draws - done), stream)
        advance(done)
        if constant is None:
            deviance = 2 * (tables * np.log((tables + (tables == 0)) / divisor)).sum(axis=1)
        else:
            deviance = fit.deviance + 2 * (n_log_n.take(tables).sum(axis=1) - constant)
        misses = tables - mean
        return np.column_stack([deviance, np.square(misses, out=misses) @ inverse])

    with own_threads(draws * mean.size, 1):
        found = np.concatenate(each(statistics, batches, 8 * draws * mean.size))
    return found[None] - [fit.deviance, fit.pearson]


def _chain_draws(
    fit: TableFit,
    draws: int,
    random: np.random.Generator,
    advance: Callable[[float], None],
) -> Floats:
    """By how much G² and X² exceed the observed ones, with shape (draws in a chain, chains, 2)."""
    from loglin.solvers.sampling.fibre_chain import exchangeable_statistics

    if not fit.df:
        return np.zeros((1, draws, 2))
    # No table of the fibre has a count off the facial set.
    cells = np.flatnonzero(fit.face)
    counts, mean = fit.counts[cells], fit.mean[cells]
    if len(cells) > _MOST_CHAIN_CELLS:
        raise LoglinError(
            f"A Monte Carlo test of this model takes up to {_MOST_CHAIN_CELLS:,} cells with a "
            f"positive fitted count, and there are {len(cells):,}. Merge levels, or leave out a "
            "variable."
        )
    if counts.max() > _LARGEST_CHAIN_COUNT:
        raise LoglinError(
            f"A Monte Carlo test takes counts up to {_LARGEST_CHAIN_COUNT:,}. Use chi-squared."
        )
    require_room(len(cells) ** 2, "A Monte Carlo test of this model", "Merge levels.")

    def statistics(tables: Floats | Integers) -> Floats:
        misses = tables - mean
        deviances = 2 * (tables * np.log((tables + (tables == 0)) / mean) - misses)
        return np.column_stack([deviances.sum(axis=1), (misses**2 / mean).sum(axis=1)])

    design = fit.whole_rows(cells)
    found = exchangeable_statistics(
        np.rint(counts).astype(np.int64), mean, design, statistics, draws, random, advance
    )
    return found - statistics(counts[None])
