"""Fitting tables."""

import json
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np

import loglin as ll
from benchmarks.harness import Result, best, in_r, peak_bytes, require_agreement, workload

COMMAND = Path(sys.executable).with_name("loglin")


def random_table(shape, mean, spread, seed=1):
    """Poisson counts around a model with every two-way term, of the given spread."""
    random, log_mean = np.random.default_rng(seed), np.zeros(shape)
    for pair in combinations(range(len(shape)), 2):
        log_mean += random.normal(0, spread, [k if i in pair else 1 for i, k in enumerate(shape)])
    expected = np.exp(log_mean)
    counts = random.poisson(expected * mean / expected.mean())
    return ll.Table(counts, {f"v{i}": range(k) for i, k in enumerate(shape)})


def statistics(model, table):
    fit = ll.fit(model, table)
    return fit.deviance, fit.df, fit.mle_exists


def all_pairs(title, table, target=None, repeats=3):
    seconds, (deviance, *_) = best(lambda: statistics(".^2", table))
    job = "loglin(x, pairs, eps = 1e-3, iter = 10000, print = FALSE)"
    setup = "pairs <- combn(length(dim(x)), 2, simplify = FALSE)"
    peer_seconds, answer = in_r(job, "fit$lrt", setup=setup, repeats=repeats, x=table.array)
    require_agreement(deviance, answer)
    copies = peak_bytes(lambda: statistics(".^2", table)) / table.array.nbytes
    return Result(title, seconds, "R `loglin`", peer_seconds, target, f"memory {copies:.1f}× table")


@workload
def million_cells():
    return all_pairs(
        "10⁶ cells, 6 variables, all two-way terms", random_table((10,) * 6, 5, 0.2), 15
    )


@workload
def sparse_binary():
    table = random_table((2,) * 20, 0.7, 0.1)
    assert (table.array == 0).mean() > 0.5
    return all_pairs("2²⁰ cells, over half zero, all two-way terms", table, 150, repeats=2)


@workload
def standard_errors():
    import statsmodels.api as sm
    from formulaic import model_matrix

    table = random_table((6, 5, 4, 7, 8), 20, 0.2)
    seconds, ours = best(lambda: ll.fit(".^3", table).coefficients())
    # The peer is given its design matrix ready made.
    y, x = model_matrix(f"count ~ ({' + '.join(table.variables)})**3", table.to_frame())
    peer_seconds, errors = best(lambda: sm.GLM(y, x, sm.families.Poisson()).fit().bse, 2)
    require_agreement(np.sort(ours.std_error), np.sort(errors), 1e-4)
    title = f"6×5×4×7×8, all three-way terms, {len(ours):,} standard errors"
    return Result(title, seconds, "statsmodels", peer_seconds, 40)


@workload
def four_cycle():
    tables = [random_table((2,) * 4, 10, 0.3, seed) for seed in range(300)]
    model = "v0*v1 + v1*v2 + v2*v3 + v0*v3"
    seconds, ours = best(lambda: [statistics(model, table)[0] for table in tables])
    setup = """library(MASS); labels <- setNames(rep(list(1:2), 4), paste0('v', 0:3))
        tables <- lapply(asplit(x, 1), function(cells) as.table(array(cells, rep(2, 4), labels)))"""
    job = f"sapply(tables, function(t) loglm(~ {model}, t, eps = 1e-3, iter = 100)$lrt)"
    peer_seconds, theirs = in_r(job, "fit", setup=setup, repeats=5, x=np.stack(tables))
    require_agreement(ours, theirs, 1e-5)
    title, n = "16 cells, four-cycle, from a formula", len(tables)
    return Result(title, seconds / n, "R `loglm`", peer_seconds / n, 2, "each of 300 tables")


@workload
def whole_process():
    path, terms = ll.datasets.path("death_penalty"), "(DeathPen + Defendant + Victim)**2"
    script = (
        "import sys, pandas, statsmodels.api as sm, statsmodels.formula.api as smf\n"
        "data = pandas.read_csv(sys.argv[1])\n"
        f"fit = smf.glm('Freq ~ {terms}', data, family=sm.families.Poisson())"
        ".fit()\nprint(fit.summary(), fit.deviance)"
    )
    seconds, _ = best(lambda: subprocess.check_output([COMMAND, "fit", terms, path]))
    peer_seconds, output = best(
        lambda: subprocess.check_output([sys.executable, "-c", script, path])
    )
    ours = json.loads(subprocess.check_output([COMMAND, "fit", terms, path, "--json"]))
    require_agreement(ours["deviance"], float(output.split()[-1]))
    title = "`loglin fit` on a small CSV, whole process"
    return Result(title, seconds, "a statsmodels script", peer_seconds, 4)
