"""Regressions with several predictors for each row."""

import numpy as np

import loglin as ll
from benchmarks.harness import Result, best, in_r, peak_bytes, require_agreement, workload

TERMS = "x0 + x1 + x2 + x3 + x4 + C(f) + C(g)"


def predictors(n_rows, random):
    """Five slopes and two factors, with a linear predictor of them."""
    data = {f"x{k}": random.normal(size=n_rows) for k in range(5)}
    data |= {"f": random.integers(6, size=n_rows), "g": random.integers(3, size=n_rows)}
    eta = 0.3 * data["x0"] - 0.2 * data["x1"] + 0.1 * data["x2"] + 0.1 * data["f"] - 0.2 * data["g"]
    return data, eta


def against_r(title, data, options, peer, library, job, target):
    def ours():
        fit = ll.glm(f"y ~ {TERMS}", data, **options)
        return fit.loglik, fit.coefficients()

    seconds, (loglik, table) = best(ours)
    setup = f"library({library}); d$f <- factor(d$f); d$g <- factor(d$g)"
    answer = "logLik(fit), sqrt(diag(vcov(fit)))"
    peer_seconds, theirs = in_r(job, answer, setup=setup, repeats=2, d=data)
    require_agreement(loglik, theirs[0])
    require_agreement(table.std_error, theirs[1:], 1e-2)
    memory = peak_bytes(ours) / (8 * len(data) * len(data["y"]))
    return Result(title, seconds, peer, peer_seconds, target, f"memory {memory:.1f}× the columns")


@workload
def zero_inflated():
    random = np.random.default_rng(1)
    data, eta = predictors(100_000, random)
    is_counted = random.logistic(size=len(eta)) > 0.6 * data["x0"] - 0.4 * data["x3"] - 1
    data["y"] = random.negative_binomial(2, 2 / (2 + np.exp(eta + 0.8))) * is_counted
    options = {"family": "negbin", "zeros": "inflated"}
    job = "zeroinfl(y ~ x0 + x1 + x2 + x3 + x4 + f + g, d, dist = 'negbin')"
    title = "Zero-inflated negative binomial, 100,000 rows"
    return against_r(title, data, options, "R `pscl`", "pscl", job, 30)


@workload
def cumulative_logit():
    random = np.random.default_rng(2)
    data, eta = predictors(220_000, random)
    data["y"] = np.digitize(eta + random.logistic(size=len(eta)), [-1.5, -0.4, 0.5, 1.6])
    job = "clm(factor(y) ~ x0 + x1 + x2 + x3 + x4 + f + g, data = d)"
    title = "Cumulative logit, 220,000 rows, 5 outcomes"
    return against_r(title, data, {"family": "ordinal"}, "R `ordinal::clm`", "ordinal", job, 10)
