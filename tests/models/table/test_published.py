"""Fits whose answers are in print, or come from statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import loglin as ll


def test_death_penalty_by_defendant_under_independence(death_penalty):
    levels = {"Defendant": ["Black", "White"], "DeathPen": ["No", "Yes"]}
    fit = ll.fit("DeathPen + Defendant", death_penalty, levels=levels)
    assert (fit.deviance, fit.pearson, fit.df) == approx((1.536, 1.469, 1), abs=5e-4)
    assert (fit.null_deviance, fit.null_df) == approx((625.8487, 3), abs=5e-5)
    coefficients = fit.coefficients()
    assert list(coefficients.index) == ["Intercept", "DeathPen[Yes]", "Defendant[White]"]
    assert list(coefficients.estimate) == approx([5.14592, -2.18737, 0.92774], abs=5e-6)
    assert list(coefficients.std_error) == approx([0.07350, 0.12789, 0.08548], abs=5e-6)


def test_four_cycle():
    fit = ll.fit("x1*x2 + x2*x3 + x3*x4 + x1*x4", ll.datasets.load("four_cycle"))
    assert (fit.deviance, fit.df) == approx((26.907, 7), abs=5e-4)
    first = np.asarray(fit.fitted).ravel(order="F")[:4]
    assert list(first) == approx([10.067, 7.409, 2.294, 6.230], abs=5e-4)


def test_lung_cancer_rates():
    data = ll.datasets.load("lung_cancer")
    fit = ll.fit("deaths ~ time + histology + stage", data, exposure="months")
    assert (fit.deviance, fit.df) == approx((43.92, 52), abs=5e-3)


@pytest.mark.parametrize("terms", ["time + histology*stage", "time*stage + histology"])
def test_every_statistic_agrees_with_statsmodels(terms):
    data = ll.datasets.load("lung_cancer").astype({"time": str, "histology": str, "stage": str})
    fit = ll.fit(f"deaths ~ {terms}", data, exposure="months")
    peer = smf.glm(f"deaths ~ {terms}", data, family=sm.families.Poisson(), exposure=data.months)
    peer = peer.fit(tol=1e-13)
    ours = (fit.deviance, fit.pearson, fit.df, fit.loglik, fit.aic, fit.null_deviance)
    theirs = (peer.deviance, peer.pearson_chi2, peer.df_resid, peer.llf, peer.aic)
    assert ours == approx((*theirs, peer.null_deviance))

    names = [name.replace("T.", "") for name in peer.params.index]
    coefficients = fit.coefficients(level=0.9).loc[names]
    expected = np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues])
    assert coefficients.to_numpy() == approx(np.c_[expected, peer.conf_int(0.1)], abs=1e-6)
    assert fit.cov().loc[names, names].to_numpy() == approx(peer.cov_params().to_numpy(), abs=1e-7)

    cells = data[["time", "histology", "stage"]].to_dict("records")
    for kind, residuals in {
        "raw": peer.resid_response,
        "pearson": peer.resid_pearson,
        "deviance": peer.resid_deviance,
        "adjusted": peer.get_influence().resid_studentized,
    }.items():
        table = fit.residuals(kind)
        assert [table.sel(**cell) for cell in cells] == approx(list(residuals), abs=1e-6)
