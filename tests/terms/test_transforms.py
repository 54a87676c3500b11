"""Splines, polynomials, intervals, waves and comparisons."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import loglin as ll

CURVES = ["ns(x, 4)", "bs(x, 5)", "poly(x, 3)"]
TERMS = [*CURVES, "cut(x, 2.5, 3.5)", "harmonic(x, 4, 2)", "I(x > 3)"]


def estimates(formula, data, **options):
    return ll.glm(formula, data, **options).coefficients().estimate.to_numpy()


def assert_same_span(one, other, data, **options):
    one, other = ll.glm(one, data, **options), ll.glm(other, data, **options)
    assert (one.df, one.deviance) == (other.df, approx(other.deviance))
    assert one.predict(data).to_numpy() == approx(other.predict(data).to_numpy(), rel=1e-5)


# From R 4.5: glm(), and predict() below, within and above the data.
@pytest.mark.parametrize(
    ("term", "coefficients", "logs"),
    [
        (
            "ns(width, df=4)",
            [-1.594854558, 2.570587179, 2.332461084, 5.418126894, 1.865243478],
            [-3.262743038, 0.9984203818, 1.40289788],
        ),
        (
            "bs(width, 5)",
            [-2.141982104, 2.455773195, 2.82093268, 3.797112341, 3.614207283, 3.859131306],
            [-7.063171305, 1.026401166, 2.243056644],
        ),
        (
            "poly(width, 3)",
            [0.9812018706, 5.668119627, -2.214113934, 0.6861365069],
            [-2.868264212, 1.053017808, 2.09074153],
        ),
        (
            "ns(log(weight), 1)",
            [-0.1999152469, 3.190172509],
            [-0.5179507558, 0.6911515588, 2.607533387],
        ),
    ],
)
def test_curves_agree_with_r_within_the_data_and_beyond(term, coefficients, logs):
    fit = ll.glm(f"sat ~ {term}", ll.datasets.path("crabs"))
    assert list(fit.coefficients().estimate) == approx(coefficients)
    new = {"width": [19, 26, 36], "weight": [1, 2, 6]}
    assert list(np.log(fit.predict(new).estimate)) == approx(logs)


def test_each_term_spans_its_textbook_columns(rows):
    knot = float(rows.x.median())
    cubic = "x + I(x^2) + I(x^3)"
    assert_same_span("y ~ poly(x, 3)*f", f"y ~ ({cubic})*f", rows)
    assert_same_span("y ~ bs(x, 4)", f"y ~ {cubic} + I((x - {knot})^3 * (x > {knot}))", rows)
    waves = "sin(2*pi*id/7) + cos(2*pi*id/7) + sin(4*pi*id/7) + cos(4*pi*id/7)"
    assert estimates("y ~ harmonic(id, 14/2, pairs=2)", rows) == approx(
        estimates(f"y ~ {waves}", rows)
    )


@pytest.mark.parametrize("term", TERMS)
def test_weights_equal_repeated_rows(term, rows):
    rows["w"] = (rows.w - 1) * (1 + 3 * (rows.x > 3))
    repeated = rows.loc[rows.index.repeat(rows.w)]
    assert estimates(f"y ~ {term}", rows, weights="w") == approx(estimates(f"y ~ {term}", repeated))


@pytest.mark.parametrize("term", TERMS)
def test_rows_that_are_left_out_teach_nothing(term, rows):
    rows.loc[rows.x > 4.2, "z"] = np.nan
    rows.loc[:9, "x"] = np.nan
    fit = ll.glm(f"y ~ {term} + z", rows)
    assert list(fit.coefficients().estimate) == approx(estimates(f"y ~ {term} + z", rows.dropna()))
    assert list(fit.predict(rows).estimate.isna()) == list(rows.isna().any(axis=1))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ {} | id", {"cluster": "g"}),
        ("y ~ {}", {"family": "negbin", "exposure": "t"}),
        ("y ~ {}", {"family": "quasipoisson"}),
        ("y ~ {}", {"robust": True}),
        ("y ~ {}", {"survey": ll.Survey(weights="t", cluster="id")}),
        ("s ~ {}", {"family": "binomial", "trials": "m"}),
        ("k ~ {}", {"family": "multinomial"}),
    ],
)
def test_a_curve_is_one_term_in_every_kind_of_regression(formula, options, rows):
    assert_same_span(
        formula.format("bs(x, 3)"), formula.format("x + I(x^2) + I(x^3)"), rows, **options
    )
    one, other = (
        ll.glm(formula.format(term), rows, **options).term_tests().terms
        for term in ("bs(x, 3)", "poly(x, 3)")
    )
    assert (list(one.term), list(one.p_value)) == (
        ["bs(x, 3)"],
        approx(list(other.p_value), rel=1e-4),
    )


def test_two_curves_interact(rows):
    assert_same_span("y ~ poly(x, 2)*bs(z, 3)", "y ~ (x + I(x^2))*(z + I(z^2) + I(z^3))", rows)


@pytest.mark.parametrize("term", ["ns({}, 4)", "bs({}, 5)", "poly({}, 6)"])
def test_dates_are_days(term, rows):
    rows["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.index, "D")
    rows["i"] = rows.index
    assert_same_span(f"y ~ {term.format('day')}", f"y ~ {term.format('i')}", rows)


def test_dates_go_in_quotes(rows):
    rows["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.index, "D")
    rows["after"], rows["since"] = rows.index >= 60, np.maximum(rows.index - 60, 0)
    step, ramp = "I(day >= '2020-03-01')", 'I((day - "2020-03-01") * (day > "2020-03-01"))'
    assert estimates(f"y ~ {step} + {ramp}", rows) == approx(estimates("y ~ after + since", rows))
    cut = ll.glm("y ~ cut(day, '2020-03-01')", rows).coefficients().estimate
    assert cut['cut(day, "2020-03-01")[2020-03-01+]'] == approx(estimates("y ~ after", rows)[1])
    assert "at 2020-01-01 and 2021-02-03" in ll.glm("y ~ ns(day, 1)", rows).notes[0]


@pytest.mark.parametrize("term", ["ns(x, 4)", "bs(x, 6)"])
def test_tied_knots_move_to_the_distinct_values(term, rows):
    rows["x"] = np.maximum(rows.x - 3.5, 0)
    fit = ll.glm(f"y ~ {term}", rows)
    assert np.isfinite(fit.coefficients().to_numpy()).all()
    assert f"{np.median(rows.x.unique()):.6g}" in fit.notes[0] and "tied" in fit.notes[0]


def test_a_curve_needs_more_values_than_slopes(rows):
    assert_same_span("y ~ ns(w, 2)", "y ~ C(w)", rows)
    for term in ("ns(w, 3)", "poly(w, 3)", "bs(w, 3)"):
        with pytest.raises(ll.LoglinError, match=r"needs 4 different values.*have 3.*C\(\)"):
            ll.glm(f"y ~ {term}", rows)


def test_a_polynomial_that_rounding_would_spoil_is_refused(rows):
    assert ll.glm("y ~ poly(x, 15)", rows).n_params == 16
    with pytest.raises(ll.LoglinError, match="lost in rounding beyond degree"):
        ll.glm("y ~ poly(exp(3*x), 20)", rows)


def test_an_interval_includes_its_lower_end():
    data = {"x": [-3, -1, 0, 2.5, 9], "y": [2, 3, 5, 7, 9]}
    ratios = np.exp(ll.glm("y ~ cut(x, -1, 2.5)", data).coefficients().estimate)
    assert ratios.to_dict() == approx(
        {"Intercept": 2, "cut(x, -1, 2.5)[-1 to <2.5]": 2, "cut(x, -1, 2.5)[2.5+]": 4}
    )
    with pytest.raises(ll.LoglinError, match="every row in one interval, <10"):
        ll.glm("y ~ cut(x, 10)", data)
    gapped = ll.glm("y ~ cut(x, 3, 4)", data)
    assert "= 3 to <4." in gapped.notes[0]
    with pytest.raises(ll.LoglinError, match="has not seen the level"):
        gapped.predict({"x": [3.5]})


def test_a_wave_that_is_zero_on_every_row_is_aliased(rows):
    rows["month"] = rows.index % 12 + 1
    assert_same_span("y ~ harmonic(month, 12, 6)", "y ~ C(month)", rows)
    assert ll.glm("y ~ sin(pi * id)", rows).n_params == 1


def test_comparisons_are_1_or_0(rows):
    for text in ["w < 2", "w <= 2", "w == 2", "w != 2", "w >= 2 & x > z | id < 3"]:
        rows["is_so"] = rows.eval(text)
        assert estimates(f"y ~ I({text})", rows) == approx(estimates("y ~ is_so", rows))


def test_a_column_named_pi_is_that_column(rows):
    assert estimates("y ~ I(2*pi)", rows.assign(pi=rows.x / 2)) == approx(estimates("y ~ x", rows))
    with pytest.raises(ll.LoglinError, match="no column 'pi'"):
        ll.glm("y ~ pi", rows)


@pytest.mark.parametrize("term", ["ns(log(x - 3), 3)", "cut(sqrt(x - 3), 1)", "I(log(x - 3) > 0)"])
def test_an_undefined_argument_is_refused(term, rows):
    with pytest.raises(ll.LoglinError, match=r"is nan in row .* Change the transform"):
        ll.glm(f"y ~ {term}", rows)


@pytest.mark.parametrize("term", TERMS)
def test_tables_refuse_them_by_name(term, rows):
    with pytest.raises(ll.LoglinError) as refusal:
        ll.fit(f"f + {term}", rows)
    assert str(refusal.value).startswith(f"{term} is a term for regression")
