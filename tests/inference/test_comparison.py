import json
import math

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from oracle import dense_design, dense_fit, table_of, tables_and_models
from pytest import approx
from scipy import stats

import loglin as ll

CONDITIONAL, ALL_PAIRS = "Victim*DeathPen + Victim*Defendant", "(DeathPen + Defendant + Victim)^2"


def test_nested_table_models_whatever_their_order_of_variables(death_penalty):
    small = ll.fit(CONDITIONAL, death_penalty, levels={"Victim": ["White", "Black"]})
    large = ll.fit(ALL_PAIRS, death_penalty)
    result = ll.compare(large, small)
    assert list(result.tests.iloc[0]) == approx([2, 1, 5.014, 1, 0.0251], abs=5e-4)
    row = result.to_frame().iloc[1]
    moved = np.abs(small.residuals("raw").array).sum() / 2 / 674
    assert (row.deviance, row.bic, row.dissimilarity) == approx((small.deviance, small.bic, moved))


def test_models_that_are_not_nested_get_no_test(death_penalty):
    result = ll.compare(
        *(ll.fit(m, death_penalty) for m in (CONDITIONAL, "DeathPen*Defendant + Victim"))
    )
    assert result.tests.empty
    assert "not nested" in str(result)


def test_fits_to_different_data_are_refused(death_penalty):
    frame, fit = ll.datasets.load("death_penalty"), ll.fit(".", death_penalty)
    for other, cause in [
        (ll.fit("DeathPen + Victim", frame), "variables="),
        (ll.fit(".", frame.assign(Freq=frame.Freq + 1)), "counts differ"),
        (ll.fit(".", frame, sampling="multinomial"), "schemes"),
        (ll.glm("Freq ~ .", frame), "rows"),
    ]:
        with pytest.raises(ll.LoglinError, match=cause):
            ll.compare(fit, other)


@settings(max_examples=40)
@given(tables_and_models())
def test_on_the_boundary_df_is_the_gain_in_rank_on_the_smaller_face(case):
    table, generators = case
    larger = [*generators, list(table.variables[:3])]
    small, large = (dense_design(table, model)[0] for model in (generators, larger))
    face = dense_fit(small, table.array.ravel()).fitted > 0
    expected = np.linalg.matrix_rank(large[face]) - np.linalg.matrix_rank(small[face])
    tests = ll.compare(ll.fit(generators, table), ll.fit(larger, table)).tests
    assert (0 if tests.empty else tests.df[0]) == expected


def test_regressions_are_nested_by_their_span_not_their_words():
    crabs = ll.datasets.load("crabs")
    fits = [
        ll.glm(f"sat ~ {terms}", crabs)
        for terms in ("color", "C(color)", "width | color", "weight")
    ]
    assert ll.compare(*fits).tests[["smaller", "larger", "df"]].to_numpy().tolist() == [
        [1, 2, 2],
        [2, 3, 1],
    ]
    with pytest.raises(ll.LoglinError, match="different data"):
        ll.compare(fits[0], ll.glm("sat ~ width", crabs[1:]))


def test_the_test_follows_the_family_and_the_errors():
    crabs = ll.datasets.load("crabs")

    def both(**options):
        small, large = (
            ll.glm(f"sat ~ width{more}", crabs, **options) for more in ("", " + C(color)")
        )
        [test] = ll.compare(small, large).tests.itertuples()
        dropped = large.term_tests().to_frame().set_index("term").loc["color"]
        assert (dropped.statistic, dropped.df) == approx((test.statistic, 3), rel=1e-5)
        return small, large, test

    small, large, test = both(family="quasipoisson")
    ratio = (small.deviance - large.deviance) / 3 / large.dispersion
    assert test.p_value == approx(stats.f.sf(ratio, 3, 168))
    small, large, test = both(family="negbin")
    assert test.statistic == approx(2 * (large.loglik - small.loglik))
    [edge] = ll.compare(ll.glm("sat ~ width", crabs), small).tests.itertuples()
    assert edge.p_value == approx(stats.chi2.sf(edge.statistic, 1) / 2, abs=0, rel=1e-6)
    peer = smf.glm("sat ~ width + C(color)", crabs, family=sm.families.Poisson()).fit(
        cov_type="HC0"
    )
    assert both(robust=True)[2].statistic == approx(
        peer.wald_test(np.eye(5)[1:4], scalar=True).statistic
    )


@pytest.mark.parametrize(("response", "family"), [("sat", "poisson"), ("spine", "multinomial")])
def test_term_tests_of_a_regression_equal_refits(response, family):
    crabs = ll.datasets.load("crabs")
    fit = ll.glm(f"{response} ~ width*weight + C(color)", crabs, family=family)
    tests = fit.term_tests().to_frame().set_index("term")
    for term, rest in {
        "color": "width*weight",
        "width:weight": "width + weight + C(color)",
    }.items():
        less = ll.glm(f"{response} ~ {rest}", crabs, family=family)
        assert (tests.statistic[term], tests.aic[term]) == approx(
            (less.deviance - fit.deviance, less.aic), rel=1e-6
        )
    assert len(tests) == 2


def test_term_tests_of_a_table_keep_the_fixed_margin(death_penalty):
    tests = ll.fit(ALL_PAIRS, death_penalty, fixed=["Defendant", "Victim"]).term_tests().to_frame()
    assert list(tests.term) == ["DeathPen:Defendant", "DeathPen:Victim"]
    assert list(tests.statistic) == approx([5.014, 20.350], abs=5e-4)


def test_screening():
    table = table_of(np.random.default_rng(0).poisson(20, (2, 3, 2, 2)))
    result = ll.screen(table)
    deviances = [
        ll.fit(m, table, variables=list("abcd")).deviance for m in ("~ 1", ".", ".^2", ".^3")
    ]
    assert list(result.orders.deviance) == approx(deviances)
    assert list(result.orders.own_statistic) == approx(-np.diff([*deviances, 0]))
    row = result.terms.set_index("term").loc["a:b"]
    assert row.partial_statistic == approx(ll.fit(".^2 - a:b", table).deviance - deviances[2])
    marginal = stats.chi2_contingency(table.margin("a", "b").array, lambda_=0)
    assert (row.marginal_statistic, row.marginal_p_value) == approx(marginal[:2])


def test_shares_cannot_be_tested():
    shares = table_of([[0.1, 0.2], [0.3, 0.4]])
    fit = ll.fit("a + b", shares)
    for job in (
        lambda: ll.screen(shares),
        lambda: ll.search(shares),
        fit.term_tests,
        fit.monte_carlo,
    ):
        with pytest.raises(ll.LoglinError, match="total="):
            job()
    assert math.isnan(fit.odds_ratios("a", "b").to_frame().conf_low[0])


def test_the_commands(command, death_penalty):
    data = json.loads(
        command("compare", "DeathPen + Victim", ALL_PAIRS, death_penalty, "--json").stdout
    )
    assert [model["df"] for model in data["models"]] == [5, 1]
    assert "partial G²" in command("screen", death_penalty).stdout
    assert json.loads(command("search", death_penalty, "--json").stdout)["best"]["df"] == 2
    crabs = ll.datasets.path("crabs")
    assert (
        "64.913"
        in command("compare", crabs, "sat ~ 1", "sat ~ width", "--family", "poisson").stdout
    )
