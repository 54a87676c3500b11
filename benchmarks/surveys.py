"""Tables and regressions of stratified cluster samples."""

import numpy as np
import pandas as pd

import loglin as ll
from benchmarks.harness import Result, best, in_r, require_agreement, workload

DESIGN = ll.Survey(weights="w", strata="stratum", cluster="psu")


def cluster_sample(n, n_clusters, sizes, seed=1):
    """Factors that share a trait, which varies between the clusters; three clusters a stratum."""
    random = np.random.default_rng(seed)
    psu = random.integers(n_clusters, size=n)
    trait = random.normal(0, 0.4, n_clusters)[psu] + random.normal(0, 0.5, n)
    factors = {
        f"v{i}": np.digitize(trait + random.normal(size=n), np.linspace(-1.5, 1.5, k + 1)[1:-1])
        for i, k in enumerate(sizes)
    }
    return pd.DataFrame(
        {"psu": psu, "stratum": psu // 3, "w": random.uniform(50, 400, n), **factors}
    )


@workload
def survey_table():
    frame, terms = cluster_sample(120_000, 900, (3, 4, 5, 6)), "(v0 + v1 + v2 + v3)^2"

    def ours():
        fit = ll.fit(terms, frame, survey=DESIGN)
        return fit.deviance, fit.p_value, fit.coefficients()

    seconds, (deviance, _, _) = best(ours)
    setup = "library(survey); d[4:7] <- lapply(d[4:7], factor)"
    job = f"svyloglin(~{terms}, svydesign(~psu, strata = ~stratum, weights = ~w, data = d))"
    peer_seconds, theirs = in_r(job, "deviance(fit)", setup=setup, repeats=1, d=frame)
    require_agreement(deviance, theirs)
    title = "120,000 records in 900 clusters, 360 cells, all two-way terms, errors and test of fit"
    return Result(title, seconds, "R `svyloglin`", peer_seconds, 100)


@workload
def survey_logit():
    import polars as pl
    import svy

    frame, random = cluster_sample(400_000, 1500, (3, 5, 8, 12)), np.random.default_rng(2)
    slopes = {f"x{i}": random.normal(size=len(frame)) for i in range(3)}
    odds = np.exp(0.4 * slopes["x0"] - 0.2 * slopes["x1"] + 0.1 * frame.v2 - 1)
    frame = pl.from_pandas(frame.assign(**slopes, y=random.binomial(1, odds / (1 + odds))))
    formula = "y ~ x0 + x1 + x2 + C(v0) + C(v1) + C(v2) + C(v3)"
    seconds, ours = best(
        lambda: ll.glm(formula, frame, family="binomial", survey=DESIGN).coefficients()
    )

    def by_svy():
        sample = svy.Sample(frame, svy.Design(stratum="stratum", psu="psu", wgt="w"))
        features = [*slopes, *(svy.Cat(f"v{i}") for i in range(4))]
        return sample.glm.fit("y", x=features, family="binomial").coefs

    peer_seconds, theirs = best(by_svy, 3)
    require_agreement(ours.iloc[1:4, :2], [(c.est, c.se) for c in theirs[1:4]], 1e-4)
    title = "Logit: 400,000 records in 1,500 clusters, 4 factors, 3 slopes"
    return Result(title, seconds, "svy", peer_seconds, 8)
