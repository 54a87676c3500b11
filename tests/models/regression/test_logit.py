import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from oracle import by_parts, table_of
from pytest import approx

import loglin as ll


def test_grouped_binomial_agrees_with_statsmodels(rows):
    fit = ll.glm("s ~ f + x + offset(log(t))", rows, family="binomial", trials="m")
    model = smf.glm(
        "s + I(m - s) ~ f + x", rows, family=sm.families.Binomial(), offset=np.log(rows.t)
    )
    peer = model.fit(tol=1e-13)
    assert fit.coefficients().to_numpy()[:, :2] == approx(np.c_[peer.params, peer.bse])
    assert (fit.deviance, fit.pearson, fit.df, fit.loglik) == approx(
        (peer.deviance, peer.pearson_chi2, peer.df_resid, peer.llf)
    )
    assert fit.residuals("deviance") == approx(np.asarray(peer.resid_deviance))
    leverage = peer.get_influence().hat_matrix_diag
    assert fit.residuals("adjusted") == approx(
        np.asarray(peer.resid_pearson / np.sqrt(1 - leverage))
    )
    expected = peer.get_prediction(rows, offset=np.log(rows.t)).summary_frame().iloc[:, [0, 2, 3]]
    assert fit.predict(rows, "probability").to_numpy() == approx(expected.to_numpy())
    assert fit.predict(rows).estimate.to_numpy() == approx(fit.fitted)


def test_a_binary_response_as_numbers_labels_or_booleans(crabs):
    peer = smf.logit("y ~ width", crabs).fit(disp=0, cov_type="HC0")
    for y in (crabs.y, crabs.y == 1, crabs.y.map({0: "no", 1: "yes"})):
        fit = ll.glm("y ~ width", crabs.assign(y=y), family="binomial", robust=True)
        assert fit.coefficients().to_numpy()[:, :2] == approx(np.c_[peer.params, peer.bse])
        assert fit.null_deviance == approx(-2 * peer.llnull)
        assert math.isnan(fit.p_value)


@pytest.mark.parametrize("robust", [False, True])
def test_multinomial_agrees_with_statsmodels(rows, robust):
    fit = ll.glm("k ~ f + x", rows, family="multinomial", robust=robust)
    model = smf.mnlogit("code ~ f + x", rows.assign(code=rows.k.map("pqr".index)))
    peer = model.fit(disp=0, cov_type="HC0" if robust else "nonrobust")
    coefficients = fit.coefficients()
    assert list(coefficients.index[:4]) == ["k[q]", "k[r]", "k[q]:f[b]", "k[r]:f[b]"]
    assert coefficients.estimate.to_numpy() == approx(peer.params.to_numpy().ravel())
    assert coefficients.std_error.to_numpy() == approx(peer.bse.to_numpy().ravel())
    assert (fit.loglik, fit.aic) == approx((peer.llf, peer.aic))
    assert fit.predict(rows).estimate.to_numpy() == approx(peer.predict())


def test_the_wafers_give_one_deviance_under_every_sampling_view():
    wafers = ll.datasets.load("wafers")
    poisson = ll.glm("count ~ quality + particles", wafers)
    cells = wafers.assign(cell=wafers.quality + wafers.particles)
    any_cell, *margins = (
        ll.glm(f"{name} ~ 1", cells, family="multinomial", weights="count").loglik
        for name in ("cell", "quality", "particles")
    )
    two_binomials = ll.glm(
        "bad ~ 1", {"bad": [80, 36], "n": [400, 50]}, family="binomial", trials="n"
    )
    found = [poisson.deviance, 2 * (any_cell - sum(margins)), two_binomials.deviance]
    assert found == approx([54.03] * 3, abs=5e-3)


@pytest.mark.parametrize("n_outcomes", [2, 4])
@pytest.mark.parametrize(("model", "terms"), [("(a + b + c)^2", "b + c"), ("a*b*c", "b*c")])
def test_a_log_linear_model_implies_a_logit_model(n_outcomes, model, terms):
    table = table_of(np.random.default_rng(0).poisson(20, (n_outcomes, 3, 2)))
    fit = ll.fit(model, table)
    implied = fit.logit("a")
    family = "binomial" if n_outcomes == 2 else "multinomial"
    direct = ll.glm(f"a ~ {terms}", table, family=family, weights="count")
    pd.testing.assert_frame_equal(implied.coefficients(), direct.coefficients(), rtol=1e-6)
    assert (implied.deviance, implied.df) == approx((fit.deviance, fit.df), abs=1e-7)
    assert "a:b became b" in implied.notes[0]
    assert "not the same fit" not in str(implied.notes)
    log_linear = by_parts(fit.coefficients())
    for parts, row in by_parts(implied.coefficients()).items():
        same = log_linear[parts - {"Intercept"} | ({"a[1]"} if n_outcomes == 2 else set())]
        assert list(row) == approx(list(same), abs=1e-7)


def test_the_missing_margin_is_named(death_penalty):
    implied = ll.fit("DeathPen*Defendant + DeathPen*Victim", death_penalty).logit("DeathPen")
    assert "not the same fit" in implied.notes[1]
    assert "Defendant:Victim" in implied.notes[1]
