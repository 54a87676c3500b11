"""The cumulative logit: its order, its boundary and the test of proportional odds."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

import loglin as ll


@pytest.fixture
def answers():
    random, n = np.random.default_rng(2), 500
    x, g = random.normal(50, 10, n), random.choice(list("abc"), n)
    latent = 0.05 * (x - 50) + (g == "b") + random.logistic(size=n) * (1 + 2 * (g == "c"))
    return pd.DataFrame({"y": np.digitize(latent, [-1, 0.3, 1.5]), "x": x, "g": g})


def test_two_outcomes_are_a_logit(answers):
    data = answers.assign(y=1 * (answers.y > 1))
    ordinal, logit = (ll.glm("y ~ x * g", data, family=name) for name in ("ordinal", "binomial"))
    pd.testing.assert_frame_equal(ordinal.coefficients()[1:], logit.coefficients()[1:], atol=1e-5)
    assert ordinal.coefficients().estimate["y[0|1]"] == approx(
        -logit.coefficients().estimate.iloc[0]
    )
    with pytest.raises(ll.LoglinError, match="three outcomes"):
        ordinal.proportional_odds()


def test_labels_need_an_order(answers):
    order = ["never", "seldom", "often", "always"]
    data = answers.assign(y=np.array(order)[answers.y])
    with pytest.raises(ll.LoglinError, match=r"y has none.*levels="):
        ll.glm("y ~ x", data, family="ordinal")
    declared = data.assign(y=pd.Categorical(data.y, order, ordered=True))
    expected = ll.glm("y ~ x", answers.assign(y=answers.y * 5), family="ordinal").loglik
    assert ll.glm("y ~ x", data, family="ordinal", levels={"y": order}).loglik == approx(expected)
    assert ll.glm("y ~ x", declared, family="ordinal").loglik == approx(expected)


def test_the_score_test_of_proportional_odds(answers):
    fit = ll.glm("y ~ x + g", answers, family="ordinal")
    x = np.c_[np.ones(len(answers)), answers.x - 50, answers.g == "b", answers.g == "c"]
    below = np.cumsum(fit.probabilities, axis=1)[:, :-1]

    def shares(change):
        logits = np.log(below / (1 - below)) + x @ change.reshape(4, 3)
        return np.diff(expit(logits), axis=1, prepend=0, append=1)

    logs = np.array([np.log(shares(h) / shares(-h)) / 2e-6 for h in 1e-6 * np.eye(12)])
    score = np.einsum("inj,nj->i", logs, fit.observed)
    information = np.einsum("inj,knj,nj->ik", logs, logs, fit.probabilities)
    found = fit.proportional_odds()
    assert (found.statistic, found.df) == approx((score @ np.linalg.solve(information, score), 6))
    assert (found.terms.p_value < 0.01).tolist() == [True, False, True]
    assert "not proportional" in fit.notes[0]
    for options in ({"robust": True}, {"survey": ll.Survey(weights="x")}):
        robust = ll.glm("y ~ x + g", answers, family="ordinal", **options).proportional_odds()
        assert (robust.terms.p_value < 0.01).tolist() == [True, False, True]


def test_separation(answers):
    data = answers.assign(y=np.where(answers.g == "b", 3, answers.y))
    fit, rest = (ll.glm("y ~ x + g", own, family="ordinal") for own in (data, data[data.g != "b"]))
    assert fit.coefficients().estimate["g[b]"] == np.inf
    pd.testing.assert_frame_equal(fit.coefficients().drop("g[b]"), rest.coefficients(), atol=1e-5)
    assert fit.predict({"x": [50], "g": ["b"]}).estimate.iloc[0].tolist() == [0, 0, 0, 1]
    assert "separation" in fit.notes[0]

    fit = ll.glm("y ~ x", answers.assign(y=np.digitize(answers.x, [45, 55])), family="ordinal")
    assert fit.coefficients().estimate["x"] == np.inf
    assert fit.deviance == approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x - 1", {}, "thresholds"),
        ("y ~ x | g", {}, "cannot absorb"),
        ("y ~ g + offset(x)", {}, "offset"),
        ("y ~ g", {"reference": {"y": 2}}, "no reference"),
        ("x ~ g", {}, "too many"),
    ],
)
def test_refusals(answers, formula, options, message):
    with pytest.raises(ll.LoglinError, match=message):
        ll.glm(formula, answers, family="ordinal", **options)
