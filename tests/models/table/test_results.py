import json
import math
import pickle

import numpy as np
import pytest
from oracle import table_of
from pytest import approx

import loglin as ll

ALL_PAIRS = "(DeathPen + Defendant + Victim)^2"


def words(fit):
    return " ".join(str(fit).split())


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("DeathPen + Defendant + Victim", "mutual independence"),
        ("DeathPen + Defendant*Victim", "joint independence"),
        ("[DeathPen,Victim][Defendant,Victim]", "conditional independence"),
        (ALL_PAIRS, "homogeneous association"),
        ("DeathPen*Defendant*Victim", "saturated"),
    ],
)
def test_the_summary_names_a_three_way_model(death_penalty, model, name):
    assert str(ll.fit(model, death_penalty)).startswith(f"Log-linear model: {name}\n")


def test_the_summary_says_what_was_assumed(death_penalty):
    text = words(ll.fit("DeathPen + Defendant", death_penalty))
    for part in ("674 observations", "summed over Victim", "Freq", "DeathPen=No", "1.536"):
        assert part in text
    assert "chi-squared" not in text
    assert "chi-squared approximation" in words(ll.fit(ALL_PAIRS, death_penalty))


def test_the_summary_stays_short_with_thousands_of_coefficients():
    fit = ll.fit("a*b", table_of(np.random.default_rng(0).poisson(20, (60, 60))))
    assert len(str(fit).splitlines()) < 50
    assert "of 3,600 coefficients" in words(fit)
    assert "a[59]:b[59]" in fit.summary(full=True)


def test_to_dict_is_strict_json(death_penalty):
    fit = ll.fit("DeathPen*Defendant*Victim", death_penalty)
    data = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert (data["df"], data["p_value"], data["mle_exists"]) == (0, None, False)
    assert data["coefficients"]["Intercept"]["estimate"] == approx(math.log(139))


def test_a_fit_is_immutable_and_survives_pickling(death_penalty):
    fit = ll.fit(ALL_PAIRS, death_penalty)
    text = str(fit)
    assert str(pickle.loads(pickle.dumps(fit))) == text
    with pytest.raises(AttributeError):
        fit.deviance = 0
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(fit.fitted)[0] = 1


def test_margins_and_probabilities(death_penalty):
    fit = ll.fit(ALL_PAIRS, death_penalty)
    assert fit.probabilities.total == approx(1)
    assert fit.margin("DeathPen", given={"Victim": "Black"}).sel(DeathPen="Yes") == approx(4)
    shares = fit.margin("DeathPen", given="Victim")
    assert shares.sel(DeathPen="Yes", Victim="Black") == approx(4 / 159)


def test_shares_have_no_errors_until_their_total_is_given():
    counts = np.array([[320, 14], [80, 36]])
    shares = ll.fit("a + b", table_of(counts / 450))
    assert math.isnan(shares.p_value)
    assert shares.coefficients().std_error.isna().all()
    assert ll.fit("a + b", table_of(counts / 450), total=450).deviance == approx(54.03, abs=5e-3)


def test_variables_outside_the_model_are_uniform(death_penalty):
    fit = ll.fit("DeathPen", death_penalty, variables=["DeathPen", "Victim"])
    assert (fit.df, fit.fitted.sel(DeathPen="Yes", Victim="Black")) == (2, 34)
    assert fit.coefficients().estimate["Intercept"] == approx(math.log(303))
    assert ll.fit("Freq ~ 1", death_penalty).deviance == approx(
        ll.fit(".", death_penalty).null_deviance
    )


def test_a_variable_with_one_level_just_works():
    fit = ll.fit("(a + b + c)^2", table_of([[[3], [4]], [[5], [9]]]))
    assert (fit.df, len(fit.coefficients())) == (0, 4)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("DeathPen + Defendent", {}, "Defendant"),
        ("DeathPen", {"scores": {"DeathPen": [0, 1]}}, "no term uses it"),
        ("DeathPen", {"fixed": 5}, "no column 5"),
        ("DeathPen", {"coding": "helmert"}, "'treatment' or 'sum'"),
        ("DeathPen + Victim", {"variables": ["Victim"]}, "variables does not"),
        ("Freq ~ Victim", {"count": False}, "both"),
        ("Victim", {"structural_zeros": [{"Victim": "Blak"}]}, "Did you mean 'Black'"),
        ("Victim", {"structural_zeros": [1, 2]}, "list of dicts"),
    ],
)
def test_bad_requests_are_refused(death_penalty, model, options, message):
    with pytest.raises(ll.LoglinError, match=message):
        ll.fit(model, death_penalty, **options)


def test_an_empty_table_and_an_enormous_one_are_refused():
    with pytest.raises(ll.LoglinError, match="Every count is 0"):
        ll.fit("a + b", table_of(np.zeros((2, 2))))
    random = np.random.default_rng(0)
    records = {f"v{i}": random.integers(10, size=500) for i in range(15)}
    with pytest.raises(ll.LoglinError, match="too large"):
        ll.table(records)
