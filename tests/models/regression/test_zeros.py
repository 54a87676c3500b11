"""Models for zeros: their edges, their comparisons and their refusals."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import loglin as ll


@pytest.fixture
def visits():
    random, n = np.random.default_rng(3), 600
    x, g = random.normal(size=n), random.choice(list("abc"), n)
    y = random.poisson(np.exp(0.7 + 0.3 * x)) * (random.random(n) > 0.25)
    return pd.DataFrame({"y": y, "x": x, "g": g, "even": random.binomial(4, 0.4 + 0.05 * x)})


def test_a_hurdle_is_a_logit_and_a_truncated_model(visits):
    hurdle = ll.glm("y ~ x", visits, zeros="hurdle", zero_model="g + ns(x, 2)")
    logit = ll.glm(
        "none ~ g + ns(x, 2)", visits.assign(none=1 * (visits.y == 0)), family="binomial"
    )
    truncated = ll.glm("y ~ x", visits[visits.y > 0], zeros="truncated")
    both = pd.concat([truncated.coefficients(), logit.coefficients().add_prefix("zero:", axis=0)])
    pd.testing.assert_frame_equal(hurdle.coefficients(), both, atol=1e-5)
    assert hurdle.aic == approx(logit.aic + truncated.aic)
    n_zeros = (visits.y == 0).sum()
    assert f"Zeros: {n_zeros} observed, {n_zeros}.0 expected" in hurdle.summary()


@pytest.mark.parametrize("family", ["poisson", "negbin"])
@pytest.mark.parametrize("zero_model", ["1", "g", None])
def test_without_an_excess_the_fit_is_the_plain_one(visits, family, zero_model):
    plain = ll.glm("even ~ x", visits)
    fit = ll.glm("even ~ x", visits, family=family, zeros="inflated", zero_model=zero_model)
    assert fit.loglik == approx(plain.loglik)
    assert fit.coefficients()[:2].to_numpy() == approx(plain.coefficients().to_numpy(), abs=1e-5)
    assert fit.predict(visits).to_numpy() == approx(plain.predict(visits).to_numpy(), rel=1e-5)
    assert fit.coefficients().estimate["zero:Intercept"] == -np.inf
    assert fit.theta in (None, np.inf)
    assert "no excess of zeros" in fit.notes[0]


@pytest.mark.parametrize("zeros", ["inflated", "hurdle"])
def test_separation_in_the_zero_model(visits, zeros):
    data = visits.assign(y=np.where(visits.g == "b", 0, visits.y + (visits.g == "c")))
    fit = ll.glm("y ~ x", data, zeros=zeros, zero_model="g")
    assert fit.coefficients().estimate[-2:].tolist() == [np.inf, -np.inf]
    assert not fit.mle_exists
    assert "no finite estimate of zero:g[b] and zero:g[c]" in fit.notes[0]
    assert fit.means("g").means.estimate.iloc[1] == 0

    data = visits.assign(y=(visits.y + 1) * (visits.x < 0.5))
    fit = ll.glm("y ~ g", data, zeros=zeros, zero_model="x")
    assert fit.coefficients().estimate[-2:].tolist() == [-np.inf, np.inf]


def test_positive_counts_that_are_all_one(visits):
    data = visits.assign(y=np.where(visits.g == "b", 1, visits.y + 1))
    fit = ll.glm("y ~ g", data, zeros="truncated")
    assert fit.coefficients().estimate["g[b]"] == -np.inf
    assert fit.means("g").means.estimate.to_numpy() == approx(data.groupby("g").y.mean())


def test_theta_can_run_to_zero():
    y = np.random.default_rng(0).zipf(2.5, 500)
    fit = ll.glm("y ~ 1", {"y": y}, family="negbin", zeros="truncated")
    series = max(stats.logser.logpmf(y, p).sum() for p in np.linspace(0.3, 0.99, 2000))
    assert fit.loglik == approx(series, abs=1e-2)
    assert fit.fitted[0] == approx(y.mean())
    assert "logarithmic series" in fit.notes[0]


def test_huge_counts(visits):
    y = np.random.default_rng(0).negative_binomial(5, 5 / (5 + 1e6 * np.exp(visits.x)))
    data = visits.assign(y=y)
    fit = ll.glm("y ~ x", data, family="negbin", zeros="truncated")
    plain = ll.glm("y ~ x", data, family="negbin")
    assert (fit.theta, fit.loglik) == approx((plain.theta, plain.loglik), rel=1e-5)


def test_comparisons_on_the_edge(visits):
    data = visits[:60]

    def tested(small, large):
        return ll.compare(small, large).tests.iloc[0]

    def inflated(zero_model, **options):
        return ll.glm("y ~ x", data, zeros="inflated", zero_model=zero_model, **options)

    plain, constant = ll.glm("y ~ x", data), inflated("1")
    gain = 2 * (constant.loglik - plain.loglik)
    assert tested(plain, constant).p_value == approx(stats.chi2.sf(gain, 1) / 2)
    gain = 2 * (inflated("x").loglik - constant.loglik)
    assert tested(constant, inflated("x")).p_value == approx(stats.chi2.sf(gain, 1))
    for large in (inflated("x"), inflated("1", family="negbin"), inflated("1", robust=True)):
        assert np.isnan(tested(plain, large).p_value)
        assert "on an edge" in str(ll.compare(plain, large))
    assert "not nested" in str(ll.compare(plain, ll.glm("y ~ x", data, zeros="hurdle")))


def test_the_overdispersion_note_points_to_these_models(visits):
    assert 'zeros="inflated" or "hurdle"' in ll.glm("y ~ x", visits).notes[0]


def test_quantile_residuals_are_seeded(visits):
    fit = ll.glm("y ~ x", visits, zeros="inflated")
    one, same, other = (fit.residuals("quantile", seed=seed) for seed in (1, 1, 2))
    assert (one == same).all()
    assert (one != other).all()
    assert stats.kstest(one, "norm").pvalue > 0.01
    assert ll.glm("y ~ x", visits).residuals("quantile", seed=1).std() > 1.1


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"zeros": "truncated"}, "y is 0 in row 2"),
        ("half ~ x", {"zeros": "hurdle"}, r"half is 0.5 in row 3.*whole counts"),
        ("y ~ x | g", {"zeros": "inflated"}, "cannot absorb factors.*zero_model="),
        ("y ~ x", {"zero_model": "x"}, "zero_model= goes with"),
        ("y ~ x", {"zeros": "hurdle", "zero_model": "y"}, "only predictors"),
        ("y ~ x", {"zeros": "hurdle", "zero_model": "offset(x)"}, "no offset"),
        ("y ~ x", {"zeros": "hurdle", "family": "quasipoisson"}, "zeros= goes with"),
        ("y ~ x", {"zeros": "many"}, "inflated"),
    ],
)
def test_refusals(formula, options, message):
    data = {"y": [1, 0, 2, 3], "half": [1, 0, 0.5, 2], "x": [1, 2, 3, 5], "g": list("abab")}
    with pytest.raises(ll.LoglinError, match=message):
        ll.glm(formula, data, **options)


def test_the_command(visits, tmp_path, command):
    visits.to_csv(path := tmp_path / "visits.csv", index=False)
    shown = command("glm", "y ~ x", path, "--zeros", "hurdle", "--zero-model", "g").stdout
    assert "Hurdle Poisson regression" in shown
    assert "zero:g[b]" in shown


def test_a_zero_at_the_edge_of_a_slope_is_no_excess(visits):
    data = visits.assign(even=np.where(visits.x == visits.x.min(), 0, visits.even))
    data = data.assign(x=np.where(data.x == data.x.min(), -6, data.x))
    fit = ll.glm("even ~ x", data, zeros="inflated")
    assert fit.loglik == approx(ll.glm("even ~ x", data).loglik)
    assert "no excess of zeros" in fit.notes[0]


def sample(seed, n, excess):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"x": random.normal(size=n), "f": random.choice(list("abc"), n)})
    y = random.poisson(np.exp(0.5 + 0.5 * data.x))
    return data.assign(y=y * (random.random(n) >= excess))


def test_without_an_excess_means_and_tests_are_the_plain_ones():
    data = sample(0, 200, 0)
    fit, plain = ll.glm("y ~ x + f", data, zeros="inflated"), ll.glm("y ~ x + f", data)
    pd.testing.assert_frame_equal(fit.means("f").means, plain.means("f").means, atol=1e-5)
    rows = {"x": [-9, 0, 9], "f": list("abc")}
    assert fit.predict(rows).to_numpy() == approx(plain.predict(rows).to_numpy(), rel=1e-4)
    tests = fit.term_tests()
    assert tests.terms.df.tolist() == [1, 2, 1, 2]
    assert tests.terms.p_value.isna().tolist() == [False, False, True, True]
    assert "on an edge" in str(tests)


def test_a_truncated_mean_of_one_has_no_interval():
    data = {"f": list("aaaaaabbb"), "y": [1, 2, 3, 1, 9, 2, 1, 1, 1]}
    for family in ("poisson", "negbin"):
        fit = ll.glm("y ~ f", data, zeros="truncated", family=family)
        assert fit.means("f").means.std_error.isna().tolist() == [False, True]
        assert fit.contrast("f").contrasts.p_value.isna().all()
        assert "on the boundary" in str(fit.means("f"))
        assert fit.predict({"f": ["a", "b"]}).conf_low.isna().tolist() == [False, True]


def test_a_hurdle_has_no_rate_without_exposure(visits):
    fit = ll.glm("y ~ x", visits.assign(t=1 + visits.even), zeros="hurdle", exposure="t")
    rates = fit.predict({"x": [0, 0], "t": [0, 2]}, kind="rate")
    assert rates.isna().to_numpy().tolist() == [[True] * 3, [False] * 3]


def test_a_term_test_is_against_the_smaller_models_supremum():
    data, options = sample(12, 100, 0.15), {"zeros": "inflated", "family": "negbin"}
    fit = ll.glm("y ~ x + f", data, **options)
    plain = ll.glm("y ~ f", data, zero_model="x + f", **options)
    assert "no excess of zeros" in plain.notes[0]
    test = fit.term_tests().terms.iloc[0]
    assert test.statistic < 2 * (fit.loglik - plain.loglik) - 1
    assert test.p_value == approx(stats.chi2.sf(test.statistic, 1))


def test_a_finite_peak_stands_against_separation_by_chance():
    fit = ll.glm("y ~ x + f", sample(23, 80, 0.15), zeros="inflated")
    assert np.isfinite(fit.coefficients().estimate).all()
    assert np.isfinite(fit.means("f").means.std_error).all()
    assert "local maximum" in fit.notes[0]
    assert fit.term_tests().terms.p_value.isna().tolist() == [False, True, False, False]
