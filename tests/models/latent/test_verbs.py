"""Choosing classes, checking them, the command, and what is refused."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import loglin as ll
from loglin.plot.drawing.canvas import detached

PLAIN = "X*(a + b + c + d + e)"


def test_the_bootstrap_finds_two_classes_and_no_third(survey):
    found = ll.latent_classes(survey, [1, 2, 3], [*"abcde"], count=False, bootstrap=19, starts=3)
    assert found.tests.p_value[0] == 0.05 < found.tests.p_value[1]
    compared = ll.compare(found.fits[2], found.fits[3])
    assert np.isnan(compared.tests.p_value[0])
    assert "not chi-squared" in compared.notes[-1]


def test_a_direct_effect_is_found_and_tested(survey):
    copies = np.random.default_rng(0).random(1500) < 0.35
    frame = survey.assign(d=survey.d.mask(copies, survey.b))
    plain = ll.fit(PLAIN, frame, count=False, latent={"X": 2})
    direct = ll.fit(f"{PLAIN} + b*d", frame, count=False, latent={"X": 2})
    worst = plain.classes().pairs.iloc[0]
    assert (worst.a, worst.b) == ("b", "d")
    # The score test, from the derivatives of the log of each cell's mean.
    y, first = (
        np.indices([2] * 5).reshape(5, -1).T,
        plain.posterior(plain.fitted)["X[1]"].to_numpy(),
    )
    given = np.c_[np.ones(32), y]
    slopes = np.c_[given, first[:, None] * given, y[:, 1] * y[:, 3]]
    means = plain.fitted.array.ravel()
    score = (plain.observed.array.ravel() - means) @ slopes
    assert worst.statistic == approx(score @ np.linalg.solve(slopes.T * means @ slopes, score))
    assert direct.classes().pairs.p_adjusted.min() > 0.05
    test = ll.compare(plain, direct).tests.iloc[0]
    assert (test.statistic, test.df) == approx((plain.deviance - direct.deviance, 1))
    assert direct.term_tests().terms.set_index("term").statistic["b:d"] == approx(test.statistic)


@pytest.mark.parametrize("covariates", [None, "x"])
def test_with_one_class_a_pair_has_its_test_of_independence(survey, covariates):
    fit = ll.latent_classes(survey, 1, [*"abc"], covariates=covariates, count=False).best
    pairs = fit.classes().pairs.set_index(["a", "b"])
    assert pairs.statistic["a", "c"] == approx(ll.fit("a + c", survey, count=False).pearson)


def test_a_sparse_table_has_no_p_value(answers):
    random = np.random.default_rng(0)
    frame = answers(np.where(random.random((300, 1)) < 0.4, 0.8, 0.2) * np.ones(10), random)
    fit = ll.latent_classes(frame, 2, count=False).best
    assert (fit.df, np.isnan(fit.p_value)) == (1002, True)


def test_a_posterior_uses_the_answers_that_a_row_has(dilemmas):
    fit = ll.latent_classes(dilemmas, 2).best
    rows = pd.DataFrame({"A": [2, None], "B": [1, None], "C": None, "D": None}, index=[7, 9])
    found = fit.posterior(rows)
    assert found.loc[7].tolist() == approx(
        fit.margin("X", given={"A": 2, "B": 1}).proportions().array
    )
    assert found.loc[9].tolist() == approx(fit.margin("X").proportions().array)


@pytest.mark.parametrize("covariates", [None, "x"])
def test_where_and_frequencies_equal_the_chosen_records(survey, covariates):
    cells = survey.value_counts().reset_index(name="Freq")
    options = {"variables": [*"abcde"], "covariates": covariates, "reference": {"X": 2, "a": 1}}
    one = ll.latent_classes(cells, [1, 2], where={"g": 1}, **options).best.coefficients()
    two = ll.latent_classes(survey[survey.g == 1], 2, count=False, **options).best.coefficients()
    assert "X[1]:a[0]" in one.index
    assert one.to_numpy() == approx(two.to_numpy(), abs=1e-5)


def test_simulated_records_follow_the_fit(dilemmas):
    fit = ll.fit("X*(A + B + C + D) + B*C", dilemmas, latent={"X": 2}, coding="sum")
    drawn = ll.table(fit.simulate(records=100_000, seed=0), ["X", "B", "C"]).proportions()
    assert drawn.array == approx(fit.margin("X", "B", "C").proportions().array, abs=0.005)


def test_the_profile_plot_shows_the_probabilities(dilemmas):
    found = ll.latent_classes(dilemmas, 2)
    with detached():
        lines = ll.plot.profiles(found).lines
    items = found.best.classes().items.query("answer == '2'")
    assert np.ravel([line.get_xdata() for line in lines], "F") == approx(items.estimate.to_numpy())


def test_the_command(command, dilemmas, tmp_path):
    done = command("latent-classes", "1-2", dilemmas, "--json", "--posterior", tmp_path / "p.csv")
    assert json.loads(done.stdout)["best"]["classes"]["sizes"][1]["estimate"] == approx(
        0.2792, 1e-3
    )
    assert pd.read_csv(tmp_path / "p.csv").columns.tolist()[-3:] == ["Freq", "X[1]", "X[2]"]
    done = command("fit", "X*(A + B + C + D)", dilemmas, "--latent", "X=2", "--seed", 1)
    assert "0.279 (0.058)" in done.stdout
    smoking = ll.datasets.path("smoking")
    assert "Patterns of" in command("fit", "sex*smokes", smoking, "--incomplete", "use").stdout


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (PLAIN, {"survey": ll.Survey(weights="x")}, "takes no survey="),
        (PLAIN, {"exposure": "x"}, "takes no exposure="),
        (PLAIN, {"latent": {"X": 0}}, "1 or more"),
        (PLAIN, {"latent": 2}, "must be a dict"),
        (PLAIN, {"latent": {"X": 2, "Y": 2}}, "latent= has Y"),
        (PLAIN, {"starts": 0}, "starts must be"),
        (PLAIN, {"structural_zeros": {"a": 1, "b": 1}}, "rule out"),
        (PLAIN, {"incomplete": "use", "keep_missing": True}, "only one"),
        ("a*b", {"latent": {"a": 2}}, "have a column a"),
        ("X", {}, "variables"),
        ("X*a + rc(X, b)", {}, r"rc\(\) does not go"),
        ("a*b", {"latent": None, "starts": 3}, "go with latent="),
    ],
)
def test_refusals(survey, model, options, message):
    with pytest.raises(ll.LoglinError, match=message):
        ll.fit(model, survey, **{"count": False, "latent": {"X": 2}, **options})
