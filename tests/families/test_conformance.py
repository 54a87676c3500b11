"""What every family with one predictor for each cell must satisfy."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.optimize import minimize

import loglin as ll
from loglin.families import FAMILIES, family_named

PMFS = {
    "poisson": lambda y, mean, theta: stats.poisson.logpmf(y, mean),
    "negbin": lambda y, mean, theta: stats.nbinom.logpmf(y, theta, theta / (theta + mean)),
    "binomial": lambda y, mean, theta: stats.binom.logpmf(y[1], y.sum(0), mean[1] / y.sum(0)),
    "multinomial": lambda y, mean, theta: np.log((y * mean).sum(0)),
}


@pytest.fixture(
    params=[*(name for name in FAMILIES if not family_named(name).has_blocks), "geometric"]
)
def fit(request, rows, monkeypatch):
    monkeypatch.setitem(FAMILIES, "geometric", "extensions:Geometric")
    formula, options = {
        "binomial": ("s ~ x + f", {"trials": "m"}),
        "multinomial": ("k ~ x + f", {}),
    }.get(request.param, ("y ~ x + f", {}))
    return ll.glm(formula, rows, family=request.param, **options)._fitted


def test_derivatives_agree_with_differences(fit):
    family, y, random = fit.family, fit.counts, np.random.default_rng(0)
    eta, step = random.normal(size=y.shape), 1e-4 * random.normal(size=y.shape)
    below, at, above = (family.derivatives(y, eta + k * step) for k in (-1, 0, 1))
    slope = np.atleast_2d(at.score * step).sum(axis=0)
    assert (above.loglik - below.loglik) / 2 == approx(slope, abs=1e-9)
    centred = fit.space.centred(at.information.ravel(), step.ravel()).reshape(y.shape)
    assert (below.score - above.score) / 2 == approx(at.information * centred, abs=1e-9)
    assert family.score(y, at.mean) == approx(at.score)


def test_the_deviance_is_twice_the_fall_in_likelihood(fit):
    family, y = fit.family, fit.counts
    one, other = (
        family.derivatives(y, eta) for eta in np.random.default_rng(0).random((2, *y.shape))
    )
    rise = (family.unit_deviance(y, other.mean) - family.unit_deviance(y, one.mean)).sum()
    assert rise == approx(2 * (one.loglik - other.loglik).sum())
    assert family.unit_deviance(y, y * 1.0) == approx(0 * y, abs=1e-9)
    if pmf := PMFS.get(family.name):
        assert fit.loglik == approx(pmf(y, fit.mean, family.nuisance.get("theta")).sum())


def test_draws_have_the_means_and_variances(fit):
    family, random = fit.family, np.random.default_rng(0)
    y, mean = (np.repeat(values[..., :1], 40_000, -1) for values in (fit.counts, fit.mean))
    if not family.has_likelihood:
        with pytest.raises(ll.LoglinError, match="no distribution"):
            family.draw(mean, random)
        return
    drawn = family.draw(mean, random)
    assert drawn.mean(-1) == approx(mean[..., 0], rel=0.03)
    assert drawn.var(-1) == approx(family.variance(y, mean)[..., 0], rel=0.06)
    information = family.derivatives(drawn, np.log(mean)).information.mean(-1)
    assert information == approx(family.expected_information(y, mean)[..., 0], rel=0.03)
    if not family.most_outcomes:
        assert np.mean(drawn <= 2) == approx(family.cdf(2.0, mean[0]), abs=0.01)


def test_quantile_residuals_are_standard_normal(fit):
    family, random = fit.family, np.random.default_rng(0)
    if not family.has_likelihood:
        with pytest.raises(ll.LoglinError, match="no distribution"):
            fit.quantile_residuals(random)
        return
    mean = np.tile(fit.mean, 20)
    residuals = family.quantile_residuals(family.draw(mean, random), mean, random)
    assert stats.kstest(np.atleast_2d(residuals)[-1], "norm").pvalue > 0.01


def test_the_fit_is_that_of_a_general_optimiser(fit, rows):
    x = np.c_[np.ones(len(rows)), rows.x, rows.f == "b", rows.f == "c"].astype(float)

    def misfit(beta):
        eta = beta.reshape(4, -1).T @ x.T
        eta = np.vstack([0 * eta[0], eta]) if fit.outcomes else eta[0]
        return -fit.family.derivatives(fit.counts, eta).loglik.sum()

    best = minimize(misfit, np.zeros(len(fit.effects.estimate)), method="BFGS", tol=1e-8)
    assert fit.effects.estimate == approx(best.x, abs=1e-4)
