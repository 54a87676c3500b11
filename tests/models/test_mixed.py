"""Random intercepts, against Laplace's approximation by dense matrices, and against quadrature."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, special, stats

import loglin as ll
from loglin.design.absorbed import penalised
from loglin.plot.drawing.canvas import detached

FAMILIES = {
    "poisson": ("y", {"exposure": "t"}),
    "negbin": ("y", {"exposure": "t"}),
    "binomial": ("s", {"trials": "m"}),
}
GROUPINGS = {"(1 | a)": ["a"], "(1 | b/c)": ["b", "bc"], "(1|b) + (1|a) + (1|c)": ["b", "a", "c"]}


def simulated(seed=3, n=160, n_groups=12):
    random = np.random.default_rng(seed)
    a, b, c = (random.integers(size, size=n) for size in (n_groups, 6, 5))
    x, t, m = random.normal(size=n), random.uniform(0.5, 2, n), random.integers(2, 9, n)
    eta = 0.5 + 0.4 * x
    for codes in (a, b, c):
        eta += random.normal(0, 0.6, codes.max() + 1)[codes]
    y = random.negative_binomial(6, 6 / (6 + t * np.exp(eta)))
    s = random.binomial(m, special.expit(eta))
    return pd.DataFrame(
        {"a": a, "b": b, "c": c, "bc": 5 * b + c, "x": x, "t": t, "m": m, "y": y, "s": s}
    ).assign(f=random.choice(list("pqr"), n), w=random.integers(1, 4, n))


@pytest.fixture(scope="module")
def data():
    return simulated()


def fitted(data, family, terms="(1 | a)", **options):
    response, sizes = FAMILIES[family]
    return ll.glm(f"{response} ~ x + {terms}", data, family=family, **sizes, **options)


class Dense:
    """The parameters are the intercept, the slope, each standard deviation, and any θ."""

    def __init__(self, data, family, names):
        self.data, self.family = data, family
        self.indicators = [pd.get_dummies(data[name]).to_numpy(float) for name in names]
        self.y, self.t, self.s, self.m, self.x = (data[name].to_numpy() for name in "ytsmx")

    def rows(self, eta, theta):
        """Each row's log-likelihood, score and observed information."""
        if self.family == "binomial":
            p = special.expit(eta)
            return stats.binom.logpmf(self.s, self.m, p), self.s - self.m * p, self.m * p * (1 - p)
        y, mean = self.y, self.t * np.exp(eta)
        if self.family == "poisson":
            return stats.poisson.logpmf(y, mean), y - mean, mean
        p = theta / (theta + mean)
        return stats.nbinom.logpmf(y, theta, p), (y - mean) * p, (y + theta) * p * (1 - p)

    def mode(self, at):
        z = np.hstack([sd * own for sd, own in zip(at[2:], self.indicators, strict=False)])
        u = np.zeros(z.shape[1])
        for _ in range(100):
            loglik, score, weights = self.rows(at[0] + at[1] * self.x + z @ u, at[-1])
            curvature = np.eye(len(u)) + z.T * weights @ z
            step = np.linalg.solve(curvature, z.T @ score - u)
            if abs(step).max() < 1e-12:
                break
            u += step / max(1, abs(step).max())
        return u, curvature, loglik.sum() - u @ u / 2 - np.linalg.slogdet(curvature)[1] / 2

    def loglik(self, at):
        return self.mode(at)[2]

    def derivatives(self, at, h=1e-3):
        steps, f = h * np.diag(np.maximum(abs(at), 1)), self.loglik
        gradient = np.array([(f(at + e) - f(at - e)) / (2 * e.sum()) for e in steps])
        hessian = np.zeros((len(at), len(at)))
        for (i, e), (j, d) in product(enumerate(steps), repeat=2):
            if i <= j:
                change = f(at + e + d) - f(at + e - d) - f(at - e + d) + f(at - e - d)
                hessian[i, j] = hessian[j, i] = change / (4 * e.sum() * d.sum())
        return gradient, np.linalg.inv(-hessian)


def estimates(fit):
    return np.array(
        [*fit.coefficients().estimate, *fit.group_sd.values(), *filter(None, [fit.theta])]
    )


def jacobian(function, at):
    steps = 1e-5 * np.eye(len(at))
    return np.transpose([(function(at + e) - function(at - e)) / 2e-5 for e in steps])


@pytest.mark.parametrize(("family", "terms"), [*product(FAMILIES, GROUPINGS)])
def test_the_maximum_and_its_errors_are_those_of_dense_matrices(data, family, terms):
    fit, dense = fitted(data, family, terms), Dense(data, family, GROUPINGS[terms])
    at = estimates(fit)
    gradient, covariance = dense.derivatives(at)
    assert fit.loglik == approx(dense.loglik(at), abs=1e-7)
    assert gradient @ covariance @ gradient == approx(0, abs=1e-6)
    assert fit.cov().to_numpy() == approx(covariance[:2, :2], rel=2e-3, abs=1e-6)
    if fit.theta:
        assert fit.theta_std_error == approx(covariance[-1, -1] ** 0.5, rel=2e-3)
    assert (fit.n_params, fit.df) == (2 + len(fit.group_sd), len(data) - 2 - len(fit.group_sd))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_likelihood_is_close_to_the_integral(data, family):
    fit, dense = fitted(data, family), Dense(data, family, ["a"])
    at, nodes = estimates(fit), np.linspace(-7, 7, 281)
    logs = [
        dense.rows(at[0] + at[1] * dense.x + at[2] * node, at[-1])[0] @ dense.indicators[0]
        + stats.norm.logpdf(node)
        for node in nodes
    ]
    assert fit.loglik == approx((special.logsumexp(logs, axis=0) + np.log(0.05)).sum(), abs=0.1)


@pytest.mark.parametrize("share", [0, 1])
def test_blocks_and_sparse_products_change_nothing(data, monkeypatch, share):
    formula = "y ~ x + (1 | b/c/f)"
    whole = ll.glm(formula, data)
    monkeypatch.setattr(penalised, "_LEAST_BLOCK", 1)
    monkeypatch.setattr(penalised, "_DENSE", share)
    split = ll.glm(formula, data)
    assert len(split._fitted.solution.peak.laplace.levels.blocks) == 6
    assert estimates(split) == approx(estimates(whole), abs=1e-5)
    new = data.assign(b=data.b.to_numpy()[::-1])
    assert split.predict(new).to_numpy() == approx(whole.predict(new).to_numpy(), rel=1e-4)


def test_the_limits_of_a_standard_deviation_are_on_its_profile(data):
    fit, dense = fitted(data, "poisson", "(1|a) + (1|b)"), Dense(data, "poisson", "ab")
    at = estimates(fit)
    for limit in fit.groups(level=0.9).sd.loc[1, ["conf_low", "conf_high"]]:
        best = optimize.minimize(lambda rest, sd=limit: -dense.loglik(np.r_[rest, sd]), at[:3])
        assert 2 * (fit.loglik + best.fun) == approx(stats.chi2.ppf(0.9, 1), abs=1e-3)


def test_effects_and_predictions_carry_every_uncertainty(data):
    fit, dense = fitted(data, "poisson", "(1|a) + (1|b)"), Dense(data, "poisson", "ab")
    at = estimates(fit)
    covariance, scales = dense.derivatives(at)[1], np.repeat(at[2:], [12, 6])
    given = scales[:, None] * np.linalg.inv(dense.mode(at)[1]) * scales

    def effects(at):
        return np.repeat(at[2:], [12, 6]) * dense.mode(at)[0]

    def predictors(at):
        own, fixed = effects(at), at[0] + 2 * at[1]
        return fixed + np.array([own[3] + own[13], own[3] + at[3] ** 2 / 2, at[2:] @ at[2:] / 2])

    moves, found = jacobian(effects, at), pd.concat([*fit.group_effects().values()])
    assert found.estimate.to_numpy() == approx(effects(at), abs=1e-6)
    assert found.std_error.to_numpy() ** 2 == approx(
        (given + moves @ covariance @ moves.T).diagonal(), rel=1e-3
    )
    moves = jacobian(predictors, at)
    variances = (moves @ covariance @ moves.T).diagonal()
    variances = variances + np.array([given[np.ix_([3, 13], [3, 13])].sum(), given[3, 3], 0])
    new = pd.DataFrame({"x": 2, "a": [3.0, 3.0, 99.0], "b": ["1", "new", "new"]})
    found = np.log(fit.predict(new, kind="rate"))
    assert found.estimate.to_numpy() == approx(predictors(at))
    assert (found.conf_high - found.estimate).to_numpy() == approx(1.96 * variances**0.5, rel=1e-3)
    assert np.log(fit.predict({"x": [2]}, kind="rate")).iloc[0].tolist() == approx([*found.iloc[2]])
    assert fit.predict(data.rename(columns=str.upper)).estimate.to_numpy() == approx(fit.fitted)


def test_a_logits_means_are_integrals_over_the_groups(data):
    fit, dense = fitted(data, "binomial"), Dense(data, "binomial", "a")
    at, nodes = estimates(fit), np.linspace(-8, 8, 801)

    def means(at):
        shares = special.expit(at[0] + at[1] * np.array([[-9], [0], [2]]) + at[2] * nodes)
        return shares @ stats.norm.pdf(nodes) * 0.02

    moves, found = jacobian(means, at), fit.means("x", at={"x": [-9, 0, 2]}).to_frame()
    assert found.estimate.to_numpy() == approx(means(at), rel=1e-7)
    variances = (moves @ dense.derivatives(at)[1] @ moves.T).diagonal()
    assert found.std_error.to_numpy() ** 2 == approx(variances, rel=2e-3)
    predicted = fit.predict({"x": [-9, 0, 2]}, kind="probability")
    assert predicted.to_numpy() == approx(found[[*predicted]].to_numpy())


@pytest.mark.parametrize("family", FAMILIES)
def test_adjusted_residuals_use_the_leverages_of_the_penalised_fit(data, family):
    fit = fitted(data, family)
    mean = fit.fitted
    weights = mean * (1 - mean / data.m.to_numpy()) if family == "binomial" else mean
    weights = weights / (1 + mean / (fit.theta or np.inf))
    design = np.column_stack([np.ones(len(data)), data.x, pd.get_dummies(data.a)])
    penalty = np.diag([0, 0, *[fit.group_sd["a"] ** -2] * 12])
    hat = design @ np.linalg.solve(design.T * weights @ design + penalty, design.T * weights)
    assert fit.residuals("adjusted") == approx(fit.residuals() / np.sqrt(1 - hat.diagonal()))


def test_a_variance_of_zero_gives_the_plain_fit():
    alike = {"y": [1, 4, 2, 6] * 6, "x": [0, 1, 0, 1] * 6, "g": np.repeat(range(6), 4)}
    for family in ("poisson", "negbin"):
        fit, plain = (ll.glm(f, alike, family=family) for f in ("y ~ x + (1 | g)", "y ~ x"))
        assert fit.group_sd == {"g": 0}
        assert (fit.loglik, fit.theta) == approx((plain.loglik, plain.theta))
        assert fit.coefficients().to_numpy() == approx(plain.coefficients().to_numpy(), rel=1e-3)
        [(low, high)] = fit.groups().sd[["conf_low", "conf_high"]].to_numpy()
        assert low == 0 < high < 1
        assert not fit.group_effects()["g"].to_numpy().any()
        assert ll.compare(plain, fit).tests.p_value[0] == 1
        assert "standard deviation is 0" in " ".join(fit.notes)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_repeat_rows_and_where_chooses_them(data, family):
    fit = fitted(data, family, "(1|a) + (1|b)", weights="w", where={"f": ["p", "q"]})
    repeated = data.loc[data.index.repeat(data.w)].query("f != 'r'")
    long = fitted(repeated, family, "(1|a) + (1|b)")
    assert (fit.loglik, fit.bic, fit.df) == approx((long.loglik, long.bic, long.df))
    assert fit.cov().to_numpy() == approx(long.cov().to_numpy(), rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_separated_rows_leave_the_rest_as_it_is(data, family):
    emptied = data.assign(y=data.y * (data.f != "r"), s=data.s.where(data.f != "r", data.m))
    fit, rest = (fitted(d, family, "f + (1 | a)") for d in (emptied, data[data.f != "r"]))
    table = fit.coefficients()
    assert np.isinf(table.estimate["f[r]"])
    assert table[:3].to_numpy() == approx(rest.coefficients().to_numpy(), rel=1e-3, abs=1e-6)
    assert (fit.loglik, fit.df) == approx((rest.loglik, rest.df))
    assert fit.means("f").to_frame().estimate[2] == (family == "binomial")
    assert fit.predict(emptied).estimate.to_numpy() == approx(fit.fitted)
    assert np.isfinite(fit.residuals("adjusted")[data.f != "r"]).all()
    assert fit.term_tests().terms.statistic[0] == approx(rest.term_tests().terms.statistic[0])


def test_splines_offsets_references_and_aliases(data):
    fit = ll.glm("y ~ poly(x, 2) + f + (1 | a)", data, exposure="t")
    same = "y ~ x + I(x^2) + I(2*x) + f + offset(log(t)) + (1 | a)"
    other = ll.glm(same, data, reference={"f": "q"})
    assert (other.loglik, other.df) == approx((fit.loglik, fit.df))
    assert other.coefficients().estimate["f[p]"] == approx(
        -fit.coefficients().estimate["f[q]"], 1e-4
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_tests_are_of_the_marginal_likelihood(data, family):
    fit, fewer = fitted(data, family, "f + (1 | a)"), fitted(data, family)
    dropped = fit.term_tests().terms.iloc[1]
    gain = 2 * (fit.loglik - fewer.loglik)
    assert (dropped.statistic, dropped.df, dropped.aic) == approx((gain, 2, fewer.aic), abs=1e-6)
    plain, other = fitted(data, family, "f"), fitted(data, family, "f + (1 | b)")
    [test] = ll.compare(plain, fit, other).tests.query("larger == 2").itertuples()
    gain = 2 * (fit.loglik - plain.loglik)
    assert (test.smaller, test.df) == (1, 1)
    assert np.log(test.p_value) == approx(stats.chi2.logsf(gain, 1) - np.log(2))


def test_a_model_for_zeros_holds_no_random_intercept(data):
    inflated = ll.glm("y ~ x + f", data, zeros="inflated", exposure="t")
    assert ll.compare(fitted(data, "poisson"), inflated).tests.empty


@pytest.mark.parametrize("family", ["negbin", "binomial"])
def test_quantile_residuals_are_close_to_normal(data, family):
    residuals = fitted(data, family, "(1|a) + (1|b) + (1|c)").residuals("quantile", seed=1)
    assert stats.kstest(residuals, "norm").pvalue > 0.05


def test_draws_have_new_groups(data):
    fit = fitted(data, "poisson")
    over_groups = fit.predict(data.drop(columns="a")).estimate
    drawn = fit.simulate(1500, seed=1).mean(axis=0)
    assert drawn == approx(over_groups.to_numpy(), rel=0.15)
    assert drawn != approx(fit.fitted, rel=0.3)


def test_intervals_cover_the_truth():
    random, hits, group = np.random.default_rng(8), [], np.repeat(range(40), 5)
    for _ in range(40):
        x = random.normal(size=40)[group]
        y = random.poisson(np.exp(1 + 0.3 * x + random.normal(0, 0.5, 40)[group]))
        fit = ll.glm("y ~ x + (1 | g)", {"y": y, "x": x, "g": group})
        slope, sd = fit.coefficients().loc["x"], fit.groups().sd.iloc[0]
        hits.append([slope.conf_low < 0.3 < slope.conf_high, sd.conf_low < 0.5 < sd.conf_high])
    assert (np.mean(hits, axis=0) >= 0.85).all()


def test_the_summary_report_and_figure_show_the_groups(data, tmp_path):
    fit = ll.glm("y ~ x + (1 | b/c) + (1 | w:a)", data)
    assert fit.to_dict()["model"]["formula"] == "y ~ x + (1 | b) + (1 | b:c) + (1 | w:a)"
    assert f"{fit.group_sd['b:c']:.3f}" in fit.summary()
    assert json.loads(json.dumps(fit.to_dict()))["group_sd"] == fit.group_sd
    assert fit.group_effects()["b:c"].index.names == ["b", "c"]
    ll.report(fit, tmp_path / "a.html")
    assert "against a typical one" in (tmp_path / "a.html").read_text(encoding="utf-8")
    with detached():
        labels = [own.get_text() for own in ll.plot.groups(fit, "b").get_yticklabels()]
        ranked = ll.plot.groups(fit, "w:a").lines[1].get_ydata()
    assert labels == [*fit.group_effects()["b"].estimate.sort_values(ascending=False).index]
    assert np.log(ranked) == approx(np.sort(fit.group_effects()["w:a"].estimate))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ (x | a)", {}, "Random slopes"),
        ("y ~ (1 + x || a)", {}, "Random slopes"),
        ("y ~ x*(1 | a)", {}, "on its own"),
        ("y ~ x - (1 | a)", {}, "on its own"),
        ("y ~ (1 | a + b)", {}, "Name the column"),
        ("y ~ (1 | a) | b", {}, "beside absorbed"),
        ("y ~ (1 | y)", {}, "both sides"),
        ("y ~ (1 | f)", {"where": {"f": "p"}}, "f is p in every row"),
        ("y ~ (1 | bc) + (1 | b:c)", {}, "the same groups"),
        ("t ~ (1 | a)", {}, "t is .* in row 1. Random intercepts need whole"),
        ("y ~ (1 | a)", {"robust": True}, "robust="),
        ("y ~ (1 | a)", {"cluster": "b"}, "cluster="),
        ("y ~ (1 | a)", {"hac": 0}, "hac="),
        ("y ~ (1 | a)", {"survey": ll.Survey(weights="t")}, "survey="),
        ("y ~ (1 | a)", {"family": "quasipoisson"}, "Quasi-Poisson"),
        ("f ~ (1 | a)", {"family": "multinomial"}, "Multinomial"),
        ("w ~ (1 | a)", {"family": "ordinal"}, "Random intercepts need family"),
        ("y ~ (1 | a)", {"zeros": "hurdle"}, "without zeros="),
        ("y ~ x", {"zeros": "inflated", "zero_model": "(1 | a)"}, "no random intercept"),
        ("high ~ (1 | x)", {"family": "binomial"}, "one trial"),
        ("high ~ (1 | b)", {"family": "binomial"}, "never varies"),
        ("high ~ b + (1 | a)", {"family": "binomial"}, "separation"),
    ],
)
def test_refusals(data, formula, options, words):
    with pytest.raises(ll.LoglinError, match=words):
        ll.glm(formula, data.assign(high=data.b > 2), **options)


def test_means_are_not_of_single_groups(data):
    with pytest.raises(ll.LoglinError, match="population of a"):
        fitted(data, "poisson").means(by="a")


def test_tables_and_plain_fits_have_no_groups(data):
    with pytest.raises(ll.LoglinError, match="Random intercepts are for regression"):
        ll.fit("f + (1 | a)", data, count=False)
    with pytest.raises(ll.LoglinError, match="needs random intercepts"):
        ll.glm("y ~ x", data).groups()


@pytest.mark.parametrize("terms", ["(1 | row)", "(1 | pair) + (1 | row)"])
def test_quantile_residuals_are_normal_in_small_groups(terms):
    random, row = np.random.default_rng(0), np.arange(1200)
    x, effects = random.normal(size=1200), random.normal(0, 0.5, (2, 1200))
    y = random.poisson(np.exp(0.5 + 0.3 * x + effects[0] + effects[1, row // 2]))
    fit = ll.glm(f"y ~ x + {terms}", {"y": y, "x": x, "row": row, "pair": row // 2})
    assert fit.residuals("quantile", seed=1).std() == approx(1, abs=0.06)
    with detached():
        drawn = ll.plot.residuals(fit, kind="quantile").collections[0].get_offsets()
    assert abs(np.corrcoef(np.log(drawn[:, 0]), drawn[:, 1])[0, 1]) < 0.1
