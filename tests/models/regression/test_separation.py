import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracle import dense_fit, lp_face
from pytest import approx
from scipy.stats import chi2

import loglin as ll


def sparse_rows(seed, n=24):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.integers(3, size=n) for name in "fgxz"})
    frame.loc[:2, ["f", "g"]] = np.arange(3).repeat(2).reshape(3, 2)
    frame["y"] = random.poisson(2, n) * (random.random(n) < 0.3) + (frame.index == 5)
    x = np.c_[np.ones(n), frame.x, frame.z, np.eye(3)[frame.f, 1:], np.eye(3)[frame.g, 1:]]
    return frame, x


@pytest.mark.parametrize("seed", range(40))
def test_poisson_separation_agrees_with_a_linear_programme(seed):
    frame, x = sparse_rows(seed)
    expected = dense_fit(x, frame.y.to_numpy(float))
    for formula in ("y ~ x + z + C(f) + C(g)", "y ~ x + z | f + g"):
        fit = ll.glm(formula, frame)
        assert fit.fitted == approx(expected.fitted, rel=1e-6, abs=0)
        assert (fit.df, fit.mle_exists) == (expected.df, expected.fitted.all())
        estimate = fit.coefficients().estimate[["x", "z"]].to_numpy()
        finite = expected.estimable[1:3]
        assert list(np.isfinite(estimate)) == list(finite)
        assert estimate[finite] == approx(expected.estimate[1:3][finite], abs=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_logit_separation_agrees_with_a_linear_programme(seed):
    frame, x = sparse_rows(seed, 30)
    outcome = np.unique(np.minimum(frame.y, 1 + seed % 2), return_inverse=True)[1]
    k, n = outcome.max() + 1, len(frame)
    fit = ll.glm("y ~ x + z + C(f) + C(g)", frame.assign(y=outcome), family="multinomial")
    poisson = np.c_[np.tile(np.eye(n), (k, 1)), np.kron(np.eye(k)[:, 1:], x)]
    face = lp_face(poisson, np.eye(k)[outcome].T.ravel())
    assert list(fit.fitted.T.ravel() > 0) == list(face)
    assert fit.df == face.sum() - np.linalg.matrix_rank(poisson[face])
    predicted = fit.predict(frame).estimate.to_numpy()
    known = ~np.isnan(predicted)
    assert predicted[known] == approx(fit.fitted[known], abs=1e-7)


def test_a_level_without_events_has_a_ratio_of_0_and_one_limit():
    data = {"g": list("aabb"), "y": [4, 6, 0, 0], "t": [1, 1, 2, 2]}
    row = ll.glm("y ~ g", data, exposure="t").coefficients(True, interval="profile").loc["g[b]"]
    # Given the 10 events, none falls in b with probability (2 / (2 + 4 ratio))^10.
    limit = (math.exp(chi2.ppf(0.95, 1) / 20) - 1) / 2
    assert (row.estimate, row.conf_low, row.conf_high) == approx((0, 0, limit), rel=1e-6)


def test_complete_separation_by_a_slope():
    fit = ll.glm("y ~ x", {"x": range(6), "y": [0, 0, 0, 1, 1, 1]}, family="binomial")
    row = fit.coefficients(interval="profile").loc["x"]
    assert (fit.mle_exists, fit.deviance, row.estimate, row.conf_high) == (False, 0, np.inf, np.inf)
    peer = sm.GLM(
        [0, 0, 0, 1, 1, 1], np.ones(6), sm.families.Binomial(), row.conf_low * np.arange(6)
    )
    assert peer.fit().deviance == approx(chi2.ppf(0.95, 1), rel=1e-5)


def test_near_separation_and_a_saturated_model_raise_no_alarm():
    data = {"x": [-50, -1, -1e-3, 1e-3, 1, 50], "y": [0, 0, 1, 0, 1, 1]}
    assert ll.glm("y ~ x", data, family="binomial").mle_exists
    saturated = ll.glm("count ~ quality*particles", ll.datasets.load("wafers"))
    assert (saturated.mle_exists, saturated.df, saturated.notes) == (True, 0, [])


@pytest.mark.parametrize("formula", ["sat ~ width + C(color)", "sat ~ width | color"])
def test_profile_limits_are_where_the_deviance_has_risen_enough(crabs, formula):
    fit = ll.glm(formula, crabs)
    x = pd.get_dummies(crabs.color, dtype=float)
    for limit in fit.coefficients(interval="profile").loc["width", ["conf_low", "conf_high"]]:
        held = sm.GLM(crabs.sat, x, sm.families.Poisson(), limit * crabs.width).fit()
        assert held.deviance - fit.deviance == approx(chi2.ppf(0.95, 1), rel=1e-5)
