"""What every family with several predictors must satisfy, against likelihoods written out here."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit

import loglin as ll
from loglin.families import ZEROS

KINDS = [(family, zeros) for zeros in ZEROS for family in ("poisson", "negbin")]


class Case:
    """`rate ~ x + f` with exposure t and zeros ~ z, or an ordinal `rank ~ x + f`."""

    def __init__(self, family, zeros, rows):
        random = np.random.default_rng(1)
        y = rows.y * (random.random(len(rows)) > expit(0.6 * rows.z - 2.5))
        self.data = rows.assign(y=y if zeros else np.digitize(rows.y, [1, 3, 6]))
        self.data = self.data[y > 0] if zeros == "truncated" else self.data
        self.family, self.zeros, self.options = family, zeros, {"family": family, "zeros": zeros}
        if zeros:
            self.options |= {"exposure": "t", "zero_model": None if zeros == "truncated" else "z"}

    def fit(self, data=None, formula="y ~ x + f", **options):
        return ll.glm(formula, self.data if data is None else data, **self.options, **options)

    def estimates(self, fit):
        return np.r_[fit.coefficients().estimate, np.log([fit.theta] if fit.theta else [])]

    def probabilities(self, beta, d, y):
        x = np.c_[d.x, d.f == "b", d.f == "c"].astype(float)
        if not self.zeros:
            cuts, eta = np.r_[-np.inf, beta[:3], np.inf], x @ beta[3:]
            return expit(cuts[y + 1] - eta) - expit(cuts[y] - eta)
        mean, theta = d.t.to_numpy() * np.exp(beta[0] + x @ beta[1:4]), np.exp(beta[-1])
        pmf = lambda y: stats.poisson.pmf(y, mean)  # noqa: E731
        if self.family == "negbin":
            pmf = lambda y: stats.nbinom.pmf(y, theta, theta / (theta + mean))  # noqa: E731
        share = 0 if self.zeros == "truncated" else expit(beta[4] + beta[5] * d.z.to_numpy())
        counts = pmf(y) if self.zeros == "inflated" else pmf(y) * (y > 0) / (1 - pmf(0))
        return share * (y == 0) + (1 - share) * counts

    def logliks(self, beta):
        return np.log(self.probabilities(beta, self.data, self.data.y.to_numpy()))

    def means(self, beta, d):
        """Of the counts, or the probability of the second outcome."""
        if not self.zeros:
            return self.probabilities(beta, d, 1)
        y = np.arange(250)[:, None]
        return (y * self.probabilities(beta, d, y)).sum(axis=0)

    def bread_and_scores(self, fit, weights=1):
        beta = self.estimates(fit)
        score = lambda b: slopes(lambda b: (weights * self.logliks(b)).sum(), b)  # noqa: E731
        return np.linalg.inv(-slopes(score, beta)), slopes(self.logliks, beta)


def slopes(function, beta):
    steps = 1e-4 * np.eye(len(beta))
    return np.transpose([(function(beta + h) - function(beta - h)) / 2e-4 for h in steps])


@pytest.fixture(params=[*KINDS, ("ordinal", None)], ids=str)
def case(request, rows):
    return Case(*request.param, rows)


def assert_covariance(fit, expected):
    found = fit.cov().to_numpy()
    assert found == approx(expected[: len(found), : len(found)], rel=1e-3, abs=1e-6)


def test_the_fit_is_the_maximum_and_has_the_observed_information(case):
    fit = case.fit()
    beta = case.estimates(fit)
    best = minimize(lambda b: -case.logliks(b).sum(), beta + 0.02, method="BFGS")
    assert (fit.loglik, *beta) == approx((-best.fun, *best.x), abs=1e-3)
    bread, _ = case.bread_and_scores(fit)
    assert_covariance(fit, bread)
    if fit.theta:
        assert fit.theta_std_error == approx(fit.theta * bread[-1, -1] ** 0.5, rel=1e-3)
    constant = ll.glm("y ~ 1", case.data, **case.options | {"zero_model": None})
    if not fit.theta:
        assert fit.null_deviance - fit.deviance == approx(2 * (fit.loglik - constant.loglik))
    assert fit.null_df == constant.df


def test_every_sandwich_is_built_from_the_scores(case):
    d = case.data
    bread, scores = case.bread_and_scores(case.fit())

    def meat(*names):
        sums = pd.DataFrame(scores).groupby([d[name].to_numpy() for name in names]).sum().to_numpy()
        return sums.T @ sums * len(sums) / (len(sums) - 1)

    lagged = scores[1:].T @ scores[:-1] / 2
    d["wave"] = np.arange(len(d)) // 4
    for options, expected in [
        ({"robust": True}, scores.T @ scores),
        ({"cluster": "id"}, meat("id")),
        ({"cluster": ["id", "wave"]}, meat("id") + meat("wave") - meat("id", "wave")),
        ({"hac": 1}, scores.T @ scores + lagged + lagged.T),
        ({"survey": ll.Survey(cluster="id")}, meat("id")),
    ]:
        fit = case.fit(**options)
        assert_covariance(fit, bread @ expected @ bread)
        tested = ll.compare(case.fit(formula="y ~ x", **options), fit).tests.p_value.iloc[0]
        assert tested == approx(fit.term_tests().terms.p_value.iloc[1], rel=1e-4)
        if "survey" not in options:
            assert tested == approx(fit.test("f").p_value, rel=1e-4)


def test_sampling_weights_and_replicates(case):
    d = case.data
    fit = case.fit(survey=ll.Survey(weights="z"))
    bread, scores = case.bread_and_scores(fit, d.z.to_numpy())
    scores *= d.z.to_numpy()[:, None]
    assert scores.sum(axis=0) == approx(0, abs=1e-2)
    assert_covariance(fit, bread @ scores.T @ scores @ bread * len(d) / (len(d) - 1))
    assert np.isfinite(fit.term_tests().terms.p_value).all()

    replicates = {f"rep{k}": 1.0 * (d.id % 5 != k) for k in range(5)}
    design = ll.Survey(weights="one", replicates="rep*", method="jk1")
    fit = case.fit(d.assign(one=1.0, **replicates), survey=design)
    each = [case.estimates(case.fit(d[d.id % 5 != k])) - case.estimates(fit) for k in range(5)]
    assert_covariance(fit, np.transpose(each) @ each * 4 / 5)


def test_frequencies_repeat_rows(case):
    d = case.data.assign(n=case.data.id % 3 + 1)
    for options in ({}, {"robust": True}):
        short, long = (
            case.fit(d, weights="n", **options),
            case.fit(d.loc[d.index.repeat(d.n)], **options),
        )
        assert short.coefficients().to_numpy() == approx(long.coefficients().to_numpy(), abs=1e-5)
        for name in ("loglik", "deviance", "pearson", "df", "bic", "null_deviance"):
            assert getattr(short, name) == approx(getattr(long, name))
        assert short.means("f").means.estimate.to_numpy() == approx(long.means("f").means.estimate)


def test_predictions_and_means_follow_the_delta_method(case):
    fit, d = case.fit(), case.data
    beta, (bread, _) = case.estimates(fit), case.bread_and_scores(fit)
    link = np.log if case.zeros else lambda p: np.log(p / (1 - p))
    gradients = slopes(lambda b: link(case.means(b, d[:5])), beta)
    width = 1.959964 * np.sqrt(np.diag(gradients @ bread @ gradients.T))
    found = fit.predict(d[:5])
    found = found if case.zeros else found.xs("1", axis=1, level=1)
    assert found.estimate.to_numpy() == approx(case.means(beta, d[:5]))
    assert link(found.conf_high.to_numpy()) == approx(link(found.estimate.to_numpy()) + width, 1e-3)
    assert (fit.fitted if case.zeros else fit.fitted[:, 1]) == approx(case.means(beta, d))
    if case.zeros:
        assert fit.predict(d[:5], "rate").estimate.to_numpy() == approx(found.estimate / d.t[:5])

    def mean(b):
        return case.means(b, d.assign(f="b")).sum() / (d.t.sum() if case.zeros else len(d))

    row, gradient = fit.means("f").means.iloc[1 if case.zeros else 4], slopes(mean, beta)
    expected = mean(beta), np.sqrt(gradient @ bread @ gradient)
    assert (row.estimate, row.std_error) == approx(expected, rel=1e-3)


def test_draws_have_the_moments_and_normal_quantile_residuals(case):
    fit, random = case.fit()._fitted, np.random.default_rng(0)
    family, eta = fit.family, np.repeat(fit.distribution[:, :1], 40_000, 1)
    drawn = family.draw(eta, random)
    assert drawn.mean(-1) == approx(fit.mean[..., 0], rel=0.04)
    assert drawn.var(-1) == approx(family.variance(drawn, eta)[..., 0], rel=0.06)
    assert stats.kstest(family.quantile_residuals(drawn, eta, random), "norm").pvalue > 0.01
    if case.zeros:
        exact = case.probabilities(case.estimates(case.fit()), case.data[:1], np.arange(4))
        assert np.mean(drawn <= 3) == approx(exact.sum(), abs=0.01)
    shares = family.unit_deviance(fit.counts, fit.distribution)
    assert shares.sum() == approx(fit.deviance)
    assert shares.min() > -1e-9


def test_large_data_give_the_same_fit(case):
    small, large = case.fit(), case.fit(pd.concat([case.data] * 256))
    assert case.estimates(large) == approx(case.estimates(small), abs=1e-5)
    assert large.cov().to_numpy() * 256 == approx(small.cov().to_numpy(), rel=1e-4, abs=1e-8)
