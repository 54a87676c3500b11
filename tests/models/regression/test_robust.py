"""Robust and clustered errors: one answer by every route, and tests that keep their level."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats
from statsmodels.genmod.families import Poisson

import loglin as ll

ERRORS = [{"robust": True}, {"cluster": "id"}, {"robust": True, "weights": "w"}]


def test_clustered_tests_are_t_and_f_on_the_clusters(rows):
    fit = ll.glm("y ~ x + g", rows, cluster="id")
    peer = smf.glm("y ~ x + g", rows, family=Poisson()).fit(
        cov_type="cluster", cov_kwds={"groups": rows.id, "use_correction": False}
    )
    error, row = peer.bse["x"] * np.sqrt(25 / 24), fit.coefficients().loc["x"]
    assert row.p_value == approx(2 * stats.t.sf(abs(peer.params["x"]) / error, 24), rel=1e-4)
    assert row.conf_high == approx(peer.params["x"] + stats.t.ppf(0.975, 24) * error)
    ratio = peer.wald_test(np.eye(5)[1:4], scalar=True).statistic * 24 / 25 / 3
    term = fit.term_tests().terms.set_index("term").loc["g"]
    assert list(term) == approx([ratio, 3, stats.f.sf(ratio, 3, 24)], rel=1e-5)


@pytest.mark.parametrize("errors", ERRORS)
@pytest.mark.parametrize(
    ("smaller", "larger", "coding"),
    [
        ("y ~ x + f", "y ~ x + f + g", "sum"),
        ("y ~ x | f", "y ~ I(2 * x + 1) + g + f", "treatment"),
        ("y ~ x + f", "y ~ x | f + g", "treatment"),
        ("y ~ x | f", "y ~ x + g | f", "sum"),
    ],
)
def test_a_wald_test_is_of_what_the_models_span(rows, errors, smaller, larger, coding):
    terms = ll.glm("y ~ x + f + g", rows, **errors).term_tests().terms.set_index("term")
    fits = ll.glm(smaller, rows, **errors), ll.glm(larger, rows, coding=coding, **errors)
    found = ll.compare(*fits).tests[["statistic", "df", "p_value"]]
    assert list(found.iloc[0]) == approx(list(terms.loc["g"]), rel=1e-6)


def test_a_slope_is_tested_against_its_factor_and_an_offset_against_its_slope(rows):
    def statistic(smaller, larger):
        fits = (ll.glm(formula, rows, robust=True) for formula in (smaller, larger))
        return ll.compare(*fits).tests.statistic[0]

    curved = ll.glm("y ~ w + I(w^2)", rows, robust=True).coefficients()
    assert statistic("y ~ w", "y ~ C(w)") == approx(curved.z.iloc[2] ** 2)
    free = ll.glm("y ~ log(t)", rows, robust=True).coefficients().iloc[1]
    expected = ((free.estimate - 1) / free.std_error) ** 2
    assert statistic("y ~ offset(log(t))", "y ~ log(t)") == approx(expected)


@pytest.mark.parametrize("errors", ERRORS)
def test_logits_are_compared_by_their_spans_too(rows, errors):
    small, large = (
        ll.glm(formula, rows, family="multinomial", coding=coding, **errors)
        for formula, coding in (("k ~ x + f", "treatment"), ("k ~ x + f + z", "sum"))
    )
    names = ["k[q]:z", "k[r]:z"]
    b, cov = large.coefficients().estimate[names], large.cov().loc[names, names]
    wald = b @ np.linalg.solve(cov, b) / (2 if "cluster" in errors else 1)
    assert ll.compare(small, large).tests.statistic[0] == approx(wald)
    assert large.term_tests().terms.statistic.iloc[-1] == approx(wald)


@pytest.mark.parametrize("errors", [*ERRORS, {"cluster": "id", "family": "negbin"}])
@pytest.mark.parametrize("factors", [["g"], ["g", "f"], ["id", "g", "k"]])
def test_absorbing_does_not_change_a_robust_prediction(rows, errors, factors):
    absorbed = ll.glm(f"y ~ x + z | {' + '.join(factors)}", rows, **errors)
    listed = ll.glm(f"y ~ x + z + {' + '.join(f'C({f})' for f in factors)}", rows, **errors)
    new = rows.head(30).assign(x=lambda frame: frame.x + 1)
    assert absorbed.predict(new).to_numpy() == approx(listed.predict(new).to_numpy(), rel=1e-5)


@pytest.mark.parametrize("clusters", [2, 4])
def test_few_clusters_keep_the_level(clusters):
    random = np.random.default_rng(10 + clusters)

    def p_value():
        data = {"y": random.poisson(5, 48), "x": random.normal(size=48)}
        fit = ll.glm("y ~ x", data | {"s": np.arange(48) % clusters}, cluster="s")
        return fit.coefficients().p_value["x"]

    assert 0.02 < np.mean([p_value() < 0.05 for _ in range(300)]) < 0.09


@pytest.mark.parametrize(
    "formula", ["y ~ x + law + C(state) + C(year)", "y ~ x + law | state + year"]
)
@pytest.mark.parametrize(("treated", "has_answer"), [(1, False), (5, True)])
def test_what_one_cluster_decides_has_no_error(formula, treated, has_answer):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(np.indices((12, 10)).reshape(2, -1).T, columns=["state", "year"])
    frame = frame.assign(x=random.normal(size=120), y=random.poisson(20, 120))
    frame["law"] = 1 * ((frame.state < treated) & (frame.year > 4))
    fit = ll.glm(formula, frame, cluster="state")
    smaller = ll.glm(formula.replace("+ law", ""), frame, cluster="state")
    errors, tests = fit.coefficients().std_error, fit.term_tests().terms.set_index("term")
    assert np.isfinite(errors["x"])
    found = errors["law"], tests.p_value["law"], ll.compare(smaller, fit).tests.p_value[0]
    assert list(np.isfinite(found)) == [has_answer] * 3


def test_a_test_on_more_df_than_the_clusters_allow_has_no_answer(rows):
    small, large = (ll.glm(formula, rows, cluster="f") for formula in ("y ~ x", "y ~ x + g"))
    found = ll.compare(small, large)
    assert (found.tests.df[0], np.isnan(found.tests.p_value[0])) == (3, True)
    assert "too few" in found.notes[-1]
    assert list(np.isnan(large.term_tests().terms.p_value)) == [False, True]


def test_a_level_with_one_row_has_no_robust_error():
    data = {"k": list("aaaaaaaab"), "v": [1.5, 4.2, 2.7, 8.1, 3.3, 0.9, 5.5, 2.2, 7.4]}
    assert list(ll.glm("v ~ k", data).coefficients().std_error.isna()) == [False, True]


def test_a_joint_test_on_many_df_keeps_its_level():
    random = np.random.default_rng(0)

    def p_value():
        data = {"y": random.poisson(5, 300), "k": random.integers(6, size=300)}
        fit = ll.glm("y ~ C(k)", data | {"c": np.arange(300) % 10}, cluster="c")
        return fit.term_tests().terms.p_value[0]

    assert 0.01 < np.mean([p_value() < 0.05 for _ in range(200)]) < 0.1


@pytest.mark.parametrize("factors", [["id"], ["id", "g"], ["id:f", "id:w"]])
def test_a_prediction_allows_for_the_level_that_is_its_cluster(rows, factors):
    rows = rows.assign(id=rows.id % 5)
    formula = f"y ~ x | {' + '.join(factors)}"
    listed = "y ~ x + " + " + ".join(f"C({f})".replace(":", "):C(") for f in factors)
    one, other = (ll.glm(f, rows, cluster="id").predict(rows.head()) for f in (formula, listed))
    assert one.to_numpy() == approx(other.to_numpy(), rel=1e-5)
    assert (one.conf_high > ll.glm(formula, rows).predict(rows.head()).conf_high).all()
