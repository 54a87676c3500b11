"""Random intercepts."""

import numpy as np

import loglin as ll
from benchmarks.harness import Result, best, peak_bytes, require_agreement, workload


def crossed_rows(n=150_000, n_a=6000, n_b=250):
    random = np.random.default_rng(1)
    a, b, x = random.integers(n_a, size=n), random.integers(n_b, size=n), random.normal(size=(3, n))
    effects = random.normal(0, 0.5, n_a)[a] + random.normal(0, 0.3, n_b)[b]
    y = random.poisson(np.exp(0.2 + [0.3, -0.2, 0.1] @ x + effects))
    return {"y": y.astype(float), "x1": x[0], "x2": x[1], "x3": x[2], "a": a, "b": b}


@workload
def crossed_intercepts():
    import gpboost

    data = crossed_rows()

    def ours():
        fit = ll.glm("y ~ x1 + x2 + x3 + (1 | a) + (1 | b)", data)
        return fit.coefficients(), list(fit.group_sd.values())

    def theirs():
        groups = np.column_stack([data["a"], data["b"]])
        model = gpboost.GPModel(
            group_data=groups, likelihood="poisson", matrix_inversion_method="cholesky"
        )
        design = np.column_stack([np.ones(len(groups)), data["x1"], data["x2"], data["x3"]])
        # At its default tolerance it stops with the second standard deviation over twice too large.
        model.fit(y=data["y"], X=design, params={"delta_rel_conv": 1e-8})
        return np.array(model.get_coef(std_err=True)), np.array(model.get_cov_pars()).ravel()

    seconds, (coefficients, sds) = best(ours)
    peer_seconds, (their_coefficients, variances) = best(theirs, 1)
    require_agreement(coefficients.estimate[1:], their_coefficients[0, 1:], 2e-3)
    require_agreement(sds, np.sqrt(variances), 2e-3)
    memory = peak_bytes(ours) / sum(column.nbytes for column in data.values())
    title = "Crossed random intercepts of 6,000 and 250 levels, 150,000 rows"
    return Result(title, seconds, "GPBoost", peer_seconds, 3, f"memory {memory:.1f}× columns")
