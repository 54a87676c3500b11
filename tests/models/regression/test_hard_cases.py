"""Data at the edge of what floating point allows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracle import table_of
from pytest import approx
from scipy import stats
from scipy.special import expit

import loglin as ll


def test_counts_that_span_eight_orders_of_magnitude():
    counts = np.array([[[1, 0], [1, 0]], [[1e8, 1e6], [0, 1e8]]])
    assert ll.fit("(a + b + c)^2", table_of(counts)).fitted.array == approx(counts, rel=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_margins_match_however_unequal_the_counts(seed):
    random = np.random.default_rng(seed)
    counts = np.floor(10 ** random.uniform(0, 9, (3, 2, 3))) * (random.random((3, 2, 3)) < 0.8)
    fit = ll.fit("(a + b + c)^2", table_of(counts))
    for axis in range(3):
        assert fit.fitted.array.sum(axis) == approx(counts.sum(axis), rel=1e-5)


def test_a_logit_with_a_very_skewed_covariate():
    random = np.random.default_rng(0)
    x = np.exp(random.normal(0, 3, 2000))
    fit = ll.glm("y ~ x", {"x": x, "y": random.binomial(1, expit(x - 1))}, family="binomial")
    assert list(fit.coefficients().estimate) == approx([-0.98927, 1.08515], abs=1e-5)


@pytest.mark.parametrize("outlier", [1e4, 1e8])
def test_an_outlier_is_not_separation(outlier):
    y = [9, 7, 8, 5, 4, 4, 2, 3, 1, 1]
    fit = ll.glm("y ~ x", {"x": [*range(10), outlier], "y": [*y, 0]})
    assert fit.mle_exists
    peer = sm.GLM(y, sm.add_constant(np.arange(10)), sm.families.Poisson()).fit()
    assert list(fit.coefficients().estimate) == approx(peer.params)
    assert np.isfinite(fit.coefficients(interval="profile").to_numpy()).all()


def test_a_profile_limit_that_an_outlier_sets():
    data = {"x": [*range(10), 1e5], "y": [3, 2, 3, 2, 4, 1, 2, 3, 1, 1, 0]}
    assert -1e-3 < ll.glm("y ~ x", data).coefficients(interval="profile").conf_high["x"] < 1e-4


def test_absorbed_separation_has_the_sign_and_limit_of_the_included_one():
    data = {"a": [1, 1, 2, 1, 0, 2, 0], "b": [1, 0, 0, 2, 2, 2, 0], "x": [2, 3, 1, 1, 3, 0, 3]}
    data["y"] = [2, 0, 2, 0, 4, 0, 0]
    absorbed, included = (ll.glm(f"y ~ x {rest}", data) for rest in ("| a + b", "+ C(a) + C(b)"))
    both = [fit.coefficients(interval="profile").loc["x"] for fit in (absorbed, included)]
    pd.testing.assert_series_equal(*both, rtol=1e-5)
    assert both[0].estimate == np.inf
    assert list(absorbed.predict(data).estimate) == approx(absorbed.fitted)


def test_a_slope_that_barely_varies_within_absorbed_levels(rows):
    rows = rows.assign(x=rows.x + 1e4 * rows.id)
    absorbed = ll.glm("y ~ x | id", rows).coefficients()
    within = ll.glm("y ~ x + C(id)", rows.assign(x=rows.x - 1e4 * rows.id)).coefficients()
    assert list(absorbed.loc["x"]) == approx(list(within.loc["x"]), rel=1e-4, abs=1e-9)


def test_multinomial_profile_intervals_are_those_of_the_table():
    data = {"y": list("abcabcabab"), "g": list("uuuuuuvvvv")}
    logit = ll.glm("y ~ g", data, family="multinomial").coefficients(interval="profile")
    table = ll.fit("y*g", data).coefficients(interval="profile")
    pd.testing.assert_frame_equal(logit, table.loc[logit.index], atol=1e-5)


def test_text_of_digits_in_a_frame_is_a_factor():
    frame = pd.DataFrame({"y": [1, 2, 3, 4], "zip": ["02139", "10001", "94110", "02139"]})
    assert "zip[10001]" in ll.glm("y ~ zip", frame).coefficients().index


def test_the_negative_binomial_likelihood_of_huge_counts():
    random = np.random.default_rng(0)
    y = random.poisson(1e12 * random.gamma(1, 1, 200))
    fit = ll.glm("y ~ 1", {"y": y}, family="negbin")
    expected = stats.gamma.logpdf(y, fit.theta, scale=y.mean() / fit.theta).sum()
    assert fit.loglik == approx(expected, abs=1e-4)


def test_errors_that_the_data_cannot_give():
    data = {"y": [1, 5, 2, 3, 4, 9], "g": list("aaabbb")}
    assert ll.glm("y ~ g", data, cluster="g").coefficients().std_error.isna().all()
    with pytest.raises(ll.LoglinError, match="whole numbers"):
        ll.glm("y ~ g", data | {"w": [1 / 6] * 6}, weights="w")


def test_without_an_intercept_the_null_model_has_none(rows):
    fit = ll.glm("y ~ x - 1", rows)
    expected = sm.families.Poisson().deviance(rows.y.to_numpy(), np.ones(len(rows)))
    assert (fit.null_deviance, fit.null_df) == approx((expected, len(rows)))
