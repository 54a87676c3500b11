"""Linear hypotheses: how they are read, and their tests against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import loglin as ll
from loglin.formula.parser.hypothesis import read_hypothesis

NAMES = [["Intercept"], ["x"], ["x2"], ["age[25-29]"], ["I(x > 2)"], ["x", "age[25-29]"], ["2 b"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x", [{1: 1}]),
        ("x2 - x = 1.5", [{2: 1, 1: -1, None: -1.5}]),
        ("2*age[25-29]-age[25-29] : x/4", [{3: 2, 5: -0.25}]),
        ("-(I(x>2) + `2 b`) * 1e1 == Intercept", [{4: -10, 6: -10, 0: -1}]),
        ("x = x2 = 2", [{1: 1, 2: -1}, {2: 1, None: -2}]),
    ],
)
def test_reading(text, expected):
    assert read_hypothesis(text, NAMES) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x * x2", "by a number"),
        ("x / 0", "by a number"),
        ("x3 = 0", "no coefficient 'x3'"),
        ("age[20-24]", "base level"),
        ("x:x2", "no coefficient 'x:x2'"),
        ("x > 0", "linear equation"),
        ("(x", "Expected '\\)'"),
        ("__import__('os')", "no coefficient"),
        ("(" * 5000 + "x", "deep"),
    ],
)
def test_faults_are_named(text, words):
    with pytest.raises(ll.LoglinError, match=words):
        read_hypothesis(text, NAMES)


@given(st.text("x2age[5-9]I(>) :+*/=`.e", max_size=14))
def test_any_text_is_read_or_refused(text):
    try:
        assert read_hypothesis(text, NAMES)
    except ll.LoglinError as error:
        assert "^" in str(error)


def test_against_statsmodels(rows):
    fit = ll.glm("y ~ f*x", rows, robust=True)
    peer = smf.glm("y ~ f*x", rows, family=sm.families.Poisson()).fit(cov_type="HC0")
    theirs = peer.wald_test("x + f[T.b]:x = 0.2, f[T.b] = f[T.c]", scalar=True)
    found = fit.test(["x + x:f[b] = 0.2", "f[b] = f[c]", "2*f[c] = 2*f[b]"])
    assert [found.statistic, found.df, found.p_value] == approx(
        [theirs.statistic, 2, theirs.pvalue]
    )
    first = peer.t_test("x + f[T.b]:x")
    assert list(found.hypotheses.loc[0, ["conf_low", "conf_high"]]) == approx(first.conf_int()[0])
    with pytest.raises(ll.LoglinError, match="contradict"):
        fit.test(["x = 0", "2*x = 1"])


@pytest.mark.parametrize("options", [{"robust": True}, {"cluster": "id"}, {"hac": 3}])
@pytest.mark.parametrize("term", ["g", "ns(x, 3)"])
def test_a_terms_name_gives_its_wald_test(rows, options, term):
    fit = ll.glm("y ~ g + ns(x, 3)", rows, **options)
    expected = fit.term_tests().terms.set_index("term").loc[term]
    assert [fit.test(term).df, fit.test(term).p_value] == approx([3, expected.p_value])


def test_one_coefficient_has_its_own_p_value(rows):
    survey = ll.Survey(weights="z", cluster="id")
    for fit in (
        ll.glm("y ~ f", rows, family="quasipoisson"),
        ll.fit("f*g", rows, survey=survey),
        ll.fit("f + g", rows, coding="sum", sampling="multinomial"),
    ):
        assert fit.test("f[b]").p_value == approx(fit.coefficients().p_value["f[b]"])


def test_only_what_is_estimable_is_a_number(rows):
    aliased = ll.glm("y ~ x + twice", rows.assign(twice=2 * rows.x))
    assert np.isnan(aliased.test("x").hypotheses.estimate[0])
    alone = ll.glm("y ~ x", rows).test("x")
    assert aliased.test("x + 2*twice").statistic == approx(alone.statistic)

    eventless = ll.glm("y ~ f", rows.assign(y=rows.y * (rows.f != "a")))
    found = eventless.test(["f[b]", "f[b] - f[c]"])
    ratio = rows.y[rows.f == "b"].mean() / rows.y[rows.f == "c"].mean()
    assert list(found.hypotheses.estimate) == approx([np.inf, np.log(ratio)])
    assert np.isnan(found.p_value)


def test_any_term_is_tested_by_its_name(rows):
    rows = rows.assign(two=np.where(rows.z > 3, "hi", "lo"))
    fit = ll.glm("y ~ two + f", rows)
    assert fit.test("two").statistic == approx(fit.coefficients().z["two[lo]"] ** 2)
    assert fit.test("f = 0").statistic == approx(fit.test(["f[b]", "f[c]"]).statistic)
    fit = ll.glm("k ~ x + f", rows, family="multinomial")
    assert fit.test("x").statistic == approx(fit.test(["k[q]:x", "k[r]:x"]).statistic)
    with pytest.raises(ll.LoglinError, match=r"k\[q\]:x"):
        fit.test("2*x")
