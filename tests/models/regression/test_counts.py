import math
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from oracle import by_parts
from pytest import approx

import loglin as ll


def peer_fit(formula, rows, family=None, **fitting):
    family = family or sm.families.Poisson()
    return smf.glm(formula, rows, family=family, exposure=rows.t).fit(tol=1e-13, **fitting)


def assert_same_coefficients(fit, peer, scale=1.0):
    ours = by_parts(fit.coefficients())
    assert len(ours) == len(peer.params)
    for name in peer.params.index:
        row = ours[frozenset(name.replace("T.", "").replace("np.", "").split(":"))]
        assert (row.estimate, row.std_error) == approx((peer.params[name], peer.bse[name] * scale))


def test_crabs(crabs):
    fit = ll.glm("sat ~ width", crabs)
    assert list(fit.coefficients().estimate) == approx([-3.3048, 0.1640], abs=5e-5)
    assert (fit.deviance, fit.df) == approx((567.88, 171), abs=5e-3)
    assert any("overdispersed" in note and "negbin" in note for note in fit.notes)


@pytest.mark.parametrize(
    "terms",
    [
        "x",
        "f*g + x",
        "f*x + log(z)",
        "f + f:x + x:z",
        "f + x - 1",
        "f:g - 1",
        "f + f:g",
        "x:f",
        "1",
    ],
)
def test_poisson_agrees_with_statsmodels(rows, terms):
    fit = ll.glm(f"y ~ {terms}", rows, exposure="t")
    peer = peer_fit(f"y ~ {terms.replace('log', 'np.log')}", rows)
    assert_same_coefficients(fit, peer)
    ours = (fit.deviance, fit.pearson, fit.df, fit.loglik, fit.aic, fit.bic)
    theirs = (peer.deviance, peer.pearson_chi2, peer.df_resid, peer.llf, peer.aic, peer.bic_llf)
    assert ours == approx(theirs)
    # Without an intercept, statsmodels and R mean different null models.
    assert terms.endswith("- 1") or fit.null_deviance == approx(peer.null_deviance)
    assert fit.residuals("deviance") == approx(peer.resid_deviance.to_numpy(), abs=1e-7)
    assert fit.residuals("adjusted") == approx(np.asarray(peer.get_influence().resid_studentized))
    expected = peer.get_prediction(rows, exposure=rows.t).summary_frame()
    columns = ["mean", "mean_ci_lower", "mean_ci_upper"]
    assert fit.predict(rows).to_numpy() == approx(expected[columns].to_numpy())


def test_sum_coding_lists_every_level(rows):
    ours = ll.glm("y ~ f*x", rows, exposure="t", coding="sum").coefficients()
    peer = peer_fit("y ~ C(f, Sum)*x", rows)
    assert list(ours.std_error[["Intercept", "f[a]", "f[b]", "x", "f[a]:x", "f[b]:x"]]) == approx(
        list(peer.bse)
    )
    assert ours.estimate["f[c]:x"] == approx(-peer.params.iloc[-2:].sum())


def test_quasi_robust_and_clustered_errors(rows):
    quasi = ll.glm("y ~ f + x", rows, exposure="t", family="quasipoisson")
    peer = peer_fit("y ~ f + x", rows, scale="X2", use_t=True)
    assert_same_coefficients(quasi, peer)
    assert list(quasi.coefficients().p_value) == approx(list(peer.pvalues))
    robust = ll.glm("y ~ f + x", rows, exposure="t", robust=True)
    assert_same_coefficients(robust, peer_fit("y ~ f + x", rows, cov_type="HC0"))
    clusters = {"groups": rows.id, "use_correction": False}
    peer = peer_fit("y ~ f + x", rows, cov_type="cluster", cov_kwds=clusters)
    clustered = ll.glm("y ~ f + x", rows, exposure="t", cluster="id")
    assert_same_coefficients(clustered, peer, math.sqrt(25 / 24))


def test_negative_binomial(rows):
    fit = ll.glm("y ~ f + x", rows, exposure="t", family="negbin")
    joint = smf.negativebinomial("y ~ f + x", rows, exposure=rows.t).fit(
        disp=0, gtol=1e-9, maxiter=500
    )
    alpha = joint.params["alpha"]
    assert (fit.theta, fit.loglik, fit.aic) == approx((1 / alpha, joint.llf, joint.aic), rel=1e-6)
    assert fit.theta_std_error == approx(joint.bse["alpha"] / alpha**2, rel=0.01)
    peer = peer_fit("y ~ f + x", rows, sm.families.NegativeBinomial(alpha=1 / fit.theta))
    assert_same_coefficients(fit, peer)
    assert (fit.deviance, fit.null_deviance) == approx((peer.deviance, peer.null_deviance))


def test_a_negative_binomial_without_overdispersion_is_the_poisson(rows):
    fit, poisson = ll.glm("w ~ x", rows, family="negbin"), ll.glm("w ~ x", rows)
    assert (fit.theta, fit.loglik) == (math.inf, approx(poisson.loglik))
    assert "no overdispersion" in str(fit)


@pytest.mark.parametrize(
    "options",
    [{}, {"family": "quasipoisson"}, {"family": "negbin"}, {"robust": True}, {"cluster": "id"}],
)
def test_weights_are_repeated_rows(rows, options):
    weighted = ll.glm("y ~ f + x", rows, exposure="t", weights="w", **options)
    repeated = ll.glm("y ~ f + x", rows.loc[rows.index.repeat(rows.w)], exposure="t", **options)
    assert weighted.coefficients().to_numpy() == approx(
        repeated.coefficients().to_numpy(), abs=1e-7
    )
    for name in ("deviance", "pearson", "df", "bic", "null_deviance", "null_df"):
        assert getattr(weighted, name) == approx(getattr(repeated, name), nan_ok=True)
    assert weighted.residuals("adjusted").repeat(rows.w) == approx(repeated.residuals("adjusted"))


def test_fit_and_glm_agree_on_a_complete_table():
    data = ll.datasets.load("lung_cancer")
    table = ll.fit("deaths ~ time + histology*stage", data, exposure="months")
    regression = ll.glm("deaths ~ C(time) + C(histology)*C(stage)", data, exposure="months")
    for interval in ("wald", "profile"):
        both = [fit.coefficients(interval=interval) for fit in (table, regression)]
        pd.testing.assert_frame_equal(*both, rtol=1e-6)
    pd.testing.assert_frame_equal(table.predict(data), regression.predict(data), rtol=1e-6)
    assert (table.deviance, table.df, table.aic) == approx(
        (regression.deviance, regression.df, regression.aic)
    )


@pytest.mark.parametrize(
    "terms", ["{0} + I({0}^2)", "{0} + I({0}^2) + I({0}^3)", "f + f:{0} + f:I({0}^2)"]
)
def test_calendar_years_fit_as_well_as_centred_ones(rows, terms):
    rows = rows.assign(year=2000 + rows.id, since=rows.id - 12)
    raw, centred = (ll.glm(f"y ~ {terms.format(name)}", rows) for name in ("year", "since"))
    assert (raw.deviance, raw.df) == approx((centred.deviance, centred.df), rel=1e-7)
    assert list(raw.coefficients().iloc[-1]) == approx(
        list(centred.coefficients().iloc[-1]), rel=1e-5
    )


def test_aliased_columns_are_named(rows):
    rows = rows.assign(twice=2e9 * rows.x + 1, is_b=1.0 * (rows.f == "b"), one=0.1)
    fit, plain = ll.glm("y ~ x + twice + f + is_b + one", rows), ll.glm("y ~ x + f", rows)
    pd.testing.assert_frame_equal(fit.coefficients().dropna(), plain.coefficients(), rtol=1e-6)
    assert (fit.df, fit.n_params, fit.mle_exists) == (plain.df, 4, True)
    assert "twice, is_b and one" in fit.notes[0]


def test_offset_is_the_log_of_exposure_and_prediction_never_assumes_one(rows):
    by_offset, by_exposure = (
        ll.glm("y ~ x + offset(log(t))", rows),
        ll.glm("y ~ x", rows, exposure="t"),
    )
    assert by_offset.null_deviance == approx(by_exposure.null_deviance)
    for fit in (by_offset, by_exposure):
        rate = fit.predict({"x": [3.0]}, kind="rate").to_numpy()
        assert fit.predict({"x": [3.0], "t": [10]}).to_numpy() == approx(10 * rate)
        with pytest.raises(ll.LoglinError, match="'t'"):
            fit.predict({"x": [3.0]})


def test_prediction_names_an_unseen_level(rows):
    with pytest.raises(ll.LoglinError, match=r"row 2.*f has no level 'new'"):
        ll.glm("y ~ f", rows).predict({"f": ["a", "new"]})


def test_missing_values_are_left_out_and_results_stay_aligned(rows):
    rows.loc[[3, 7], "x"], rows.loc[[7, 9, 11], "f"] = np.nan, None
    fit, complete = ll.glm("y ~ x + f", rows), ll.glm("y ~ x + f", rows.dropna())
    assert (
        "4 rows (f in 3 and x in 2)" in fit.notes[0] or "4 rows (x in 2 and f in 3)" in fit.notes[0]
    )
    assert list(np.flatnonzero(np.isnan(fit.fitted))) == [3, 7, 9, 11]
    assert np.delete(fit.residuals("raw"), [3, 7, 9, 11]) == approx(complete.residuals("raw"))
    assert fit.predict(rows).estimate.to_numpy() == approx(fit.fitted, nan_ok=True)


@pytest.mark.parametrize(
    ("formula", "options", "change", "message"),
    [
        ("y ~ x", {}, {"y": -1}, "y is -1 in row 3"),
        ("y ~ x", {"exposure": "t"}, {"t": -1}, "t is -1 in row 3"),
        ("y ~ x", {"exposure": "t"}, {"t": 0, "y": 2}, "y is 2 in row 3.*t gives it no exposure"),
        (
            "s ~ x",
            {"family": "binomial", "trials": "m"},
            {"s": 9},
            "s is 9 in row 3.*more than its m",
        ),
        ("y ~ log(z)", {}, {"z": 0}, r"log\(z\) is -inf in row 3"),
        ("y ~ x", {}, {"x": np.inf}, "x is inf in row 3"),
        ("y ~ x", {"robust": "HC3"}, {}, "HC0"),
        ("x", {}, {}, "needs a response"),
        ("f ~ x", {}, {}, "multinomial"),
        ("y ~ x", {"family": "binomial"}, {}, "trials="),
        ("y ~ x", {"family": "gamma"}, {}, "family must be"),
    ],
)
def test_bad_rows_are_refused(rows, formula, options, change, message):
    for column, value in change.items():
        rows.loc[2, column] = value
    with pytest.raises(ll.LoglinError, match=message):
        ll.glm(formula, rows, **options)


def test_a_large_fit_from_a_sampled_start_solves_the_score_equations():
    random, n = np.random.default_rng(0), 150_000
    frame = pd.DataFrame(
        {
            "x": random.normal(size=n),
            "f": random.integers(30, size=n),
            "g": random.integers(20, size=n),
        }
    )
    frame["y"] = random.poisson(np.exp(0.5 * frame.x + 0.02 * frame.f))
    fit = ll.glm("y ~ x + C(f) + C(g)", frame)
    x = np.c_[np.ones(n), frame.x, np.eye(30)[frame.f, 1:], np.eye(20)[frame.g, 1:]]
    assert np.abs(fit.residuals("raw") @ x).max() < 1e-4
    assert np.allclose(fit.cov(), np.linalg.inv(x.T * fit.fitted @ x), rtol=1e-6, atol=1e-12)


def test_pickling_and_the_command(crabs, command):
    fit = ll.glm("sat ~ width | color", crabs, family="negbin")
    text = str(fit)
    assert str(pickle.loads(pickle.dumps(fit))) == text
    done = command("glm", "sat ~ width | color", ll.datasets.path("crabs"), "--family", "negbin")
    assert done.stdout.replace("crabs.csv: ", "") == text + "\n"
