"""Two routes to one model give one answer, and every feature works with a survey or refuses."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import loglin as ll

AGES = ["18-34", "35-54", "55+"]
COLUMNS = ["estimate", "std_error", "conf_low", "p_value"]


@pytest.fixture(params=["clusters", "records", "raked", "replicates", "raked replicates"])
def sample(request, people, design, jackknifed, jackknife, census):
    data, survey = (jackknifed, jackknife) if "replicates" in request.param else (people, design)
    if request.param == "records":
        survey = ll.Survey(weights="weight", strata="region")
    if "raked" in request.param:
        survey = ll.rake(data, targets=census, survey=survey).survey
    return data, survey


def test_a_table_its_logit_and_a_regression_agree(sample):
    data, survey = sample
    table = ll.fit("education*sex + smokes*(education + sex)", data, survey=survey)
    rows = ll.glm("smokes ~ education + sex", data, family="binomial", survey=survey)
    expected = rows.coefficients()[COLUMNS].to_numpy()
    assert table.logit("smokes").coefficients()[COLUMNS].to_numpy() == approx(expected, rel=1e-5)
    assert list(table.coefficients().loc["sex[M]:smokes[yes]", COLUMNS]) == approx(expected[-1])
    [ratio] = table.odds_ratios("smokes", "sex").reference.itertuples()
    assert np.log([ratio.estimate, ratio.conf_low]) == approx(expected[-1, [0, 2]])
    alone = ll.glm("smokes ~ sex", data, family="binomial", survey=survey).coefficients()
    assert np.log(ratio.marginal_conf_low) == approx(alone.conf_low.iloc[1])


def test_a_multinomial_agrees_with_its_table(sample):
    data, survey = sample
    table = ll.fit("education*sex", data, survey=survey).logit("education")
    rows = ll.glm("education ~ sex", data, family="multinomial", survey=survey)
    assert table.cov().to_numpy() == approx(rows.cov().to_numpy(), rel=1e-5)


def test_a_table_made_first_keeps_the_design(sample):
    data, survey = sample
    table = pickle.loads(pickle.dumps(ll.table(data, ["age", "sex", "education"], survey=survey)))
    direct = ll.fit("age + education", data, survey=survey, where={"sex": "F"})
    for fit in (
        ll.fit("age + education", table.sel(sex="F")),
        ll.fit("age + education", table, where={"sex": "F"}),
    ):
        assert fit.p_value == approx(direct.p_value)
        assert fit.cov().to_numpy() == approx(direct.cov().to_numpy())


def test_the_test_of_fit_is_that_against_the_saturated_model(sample):
    data, survey = sample
    small, large = (ll.fit(f"smokes {sign} age", data, survey=survey) for sign in "+*")
    assert ll.compare(small, large).tests.p_value[0] == approx(small.p_value)
    assert large.edge_tests().edges.p_value[0] == approx(small.p_value)
    terms = ll.screen(data, ["smokes", "age"], survey=survey).terms
    assert terms.partial_p_value.iloc[-1] == approx(small.p_value)


def test_the_order_of_variables_and_rows_does_not_matter(people, design):
    small = ll.fit("smokes + age + sex", people, survey=design)
    larger = [
        ll.fit("smokes*age + sex", people, survey=design),
        ll.fit("sex + age*smokes", people.sample(frac=1, random_state=0), survey=design),
    ]
    first, second = (ll.compare(small, fit).tests.p_value[0] for fit in larger)
    assert first == approx(second)


def test_saturated_fitted_errors_are_the_tables(people, design):
    fit = ll.fit("smokes*age", people, survey=design)
    assert fit.fitted_errors.array == approx(fit.observed.std_error.array)
    assert fit.fitted.total == approx(people.weight[people.smokes.notna()].sum())


def test_a_simple_sample_has_the_usual_results(people):
    plain, survey = (
        ll.fit("(smokes + age + sex)^2", people, survey=s) for s in (None, ll.Survey())
    )
    n = len(people)
    assert survey.deviance == approx(plain.deviance)
    for kind in ("pearson", "deviance", "adjusted"):
        expected = plain.residuals(kind).array * np.sqrt((n - 1) / n)
        assert survey.residuals(kind).array == approx(expected, rel=1e-4)
    assert survey._fitted.test_of_fit.correction["F"] == approx(
        plain.pearson / 2 * (n - 1) / n, 0.02
    )


def test_the_unit_of_the_weights_does_not_matter(people, design):
    fits = [
        ll.fit("smokes + score(age):smokes + age", data, survey=design, levels={"age": AGES})
        for data in (people, people.assign(weight=people.weight * 1e-9))
    ]
    assert fits[0].p_value == approx(fits[1].p_value)
    assert fits[0].cov().to_numpy() == approx(fits[1].cov().to_numpy())


def test_frequency_rows_equal_records(people):
    people = people.assign(weight=people.weight.round(-2) + 50)
    rows = people.groupby(["region", "weight", "sex", "age"]).size().reset_index(name="Freq")
    survey = ll.Survey(weights="weight", strata="region")
    expected = ll.fit("sex + age", people, survey=survey)
    assert ll.fit("Freq ~ sex + age", rows, survey=survey).p_value == approx(expected.p_value)
    one = ll.glm("sex ~ age", people, family="binomial", survey=survey)
    other = ll.glm("sex ~ age", rows, family="binomial", survey=survey, weights="Freq")
    assert one.cov().to_numpy() == approx(other.cov().to_numpy())


def test_the_boundary(sample):
    data, survey = sample
    data = data.assign(smokes=data.smokes.mask((data.age == "55+") & (data.smokes == "yes"), "no"))
    fit = ll.fit("smokes*age + sex", data, survey=survey)
    assert (fit.mle_exists, fit.df) == (False, 4)
    assert 0 < fit.p_value < 1
    found = fit.coefficients().loc[["smokes[yes]:age[35-54]", "smokes[yes]:age[55+]"]]
    rows = ll.glm("smokes ~ age", data, family="binomial", survey=survey).coefficients()
    assert found[COLUMNS].to_numpy() == approx(rows[COLUMNS][1:].to_numpy(), nan_ok=True, rel=1e-5)
    assert found.estimate.iloc[1] == -np.inf


def test_what_one_cluster_decides_has_no_error(people, design):
    people = people.assign(odd=(people.region == "East") & (people.area == 1))
    fit = ll.glm("visits ~ odd + sex", people, survey=design)
    assert list(fit.coefficients().std_error.isna()) == [False, True, False]


def test_negative_binomial_errors_are_near_the_poissons(sample):
    data, survey = sample
    fits = [ll.glm("visits ~ age", data, family=f, survey=survey) for f in ("poisson", "negbin")]
    assert fits[0].cov().to_numpy() == approx(fits[1].cov().to_numpy(), rel=1e-4)
    assert np.isnan([fits[1].aic, fits[1].loglik, fits[1].theta_std_error]).all()


def test_absorbed_factors(sample):
    data, survey = sample
    fits = (ll.glm(f"visits ~ sex {sign} age + education", data, survey=survey) for sign in "|+")
    one, other = (
        [*fit.coefficients().loc["sex[M]"], *fit.predict(data[:3]).conf_low] for fit in fits
    )
    assert one == approx(other, rel=1e-5)


@pytest.mark.parametrize("criterion", ["test", "aic"])
def test_a_search_finds_the_strong_associations(people, design, criterion):
    found = ll.search(people, ["smokes", "education", "sex"], survey=design, criterion=criterion)
    assert ("smokes", "education") in found.best.model.edges
    assert ("education", "sex") not in found.best.model.edges
    assert found.best.p_value == approx(ll.fit(found.best.model, people, survey=design).p_value)


def test_where_without_a_survey(people):
    part, where = (
        people[people.age.isin(AGES[1:]) & (people.sex == "F")],
        {"sex": "F", "age": AGES[1:]},
    )
    assert ll.table(people, ["age", "smokes"], where=where) == ll.table(part, ["age", "smokes"])
    fit = ll.glm("visits ~ age", people, where=where)
    assert fit.cov().to_numpy() == approx(ll.glm("visits ~ age", part).cov().to_numpy())
    assert list(np.flatnonzero(~np.isnan(fit.fitted))) == list(part.index)


def test_raking_to_shares_leaves_the_total_an_estimate(people, design, jackknifed, jackknife):
    shares = {"sex": {"F": 0.5, "M": 0.5}}
    for data, survey in ((people, design), (jackknifed, jackknife)):
        raked = ll.rake(data, targets=shares, survey=survey).survey
        before, after = (ll.table(data, "sex", survey=s) for s in (survey, raked))
        assert after.std_error.array == approx(np.full(2, before.margin().std_error.total / 2))
        assert after.proportions().std_error.array == approx([0, 0])


def test_exports_figures_and_the_report(people, design, tmp_path):
    table = ll.table(people, ["sex", "smokes"], survey=design)
    table.to_csv(tmp_path / "cells.csv")
    written, frame = pd.read_csv(tmp_path / "cells.csv"), table.to_frame()
    assert written.iloc[:, 2:].to_numpy() == approx(frame.iloc[:, 2:].to_numpy())
    assert json.loads(json.dumps(table.to_dict()))["std_error"] == table.std_error.array.tolist()
    fit = ll.fit("smokes*education + sex", people, survey=design)
    page = ll.report(fit, tmp_path / "page.html").read_text(encoding="utf-8")
    for words in ("803 records", "4 strata, 32 clusters", "28 df", "Rao-Scott F ="):
        assert words in page
    assert "AIC" not in page


def test_a_mosaic_is_shaded_by_the_designs_residuals(people, design):
    from loglin.plot.cells.shaded_cells import shaded_cells

    fit = ll.fit("smokes + education + sex", people, survey=design)
    whole = shaded_cells(fit._fitted, fit.observed.variables, "pearson")
    assert whole.residuals == approx(fit.residuals().array)
    margin = shaded_cells(fit._fitted, ["education", "smokes"], "pearson")
    alone = ll.fit("education + smokes", people, survey=design)
    assert margin.residuals == approx(alone.residuals().array)


def test_the_command(command, people, design, census):
    survey = "--survey", "weights=weight,strata=region,cluster=area,fpc=areas"
    targets = "--targets", "sex=F:61000,M:59000"
    path = ll.datasets.path("smoking")
    done = command("fit", "smokes + age", path, *survey, *targets, "--where", "sex=F", "--json")
    raked = ll.rake(people, targets={"sex": census["sex"]}, survey=design).survey
    fit = ll.fit("smokes + age", people, survey=raked, where={"sex": "F"})
    assert json.loads(done.stdout)["p_value"] == approx(fit.p_value)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d.assign(weight=d.weight.mask(d.index == 4, -1)), ["weight is -1 in row 5"]),
        (lambda d: d.assign(weight=d.weight.mask(d.index == 4)), ["weight is missing in row 5"]),
        (lambda d: d.assign(region=d.region.mask(d.index == 6)), ["region is missing in row 7"]),
        (lambda d: d.assign(area=d.area.mask(d.index == 6)), ["area is missing in row 7"]),
        (lambda d: d.assign(areas=d.areas / 10), ["areas is 6", "region=North", "8 clusters"]),
        (
            lambda d: d[(d.region != "West") | (d.area == 2)],
            ["one cluster", "region=West", "lonely"],
        ),
    ],
)
def test_faults_in_the_design_are_named(people, design, change, words):
    for verb, formula in ((ll.fit, "sex + age"), (ll.glm, "visits ~ age")):
        with pytest.raises(ll.LoglinError) as refusal:
            verb(formula, change(people), survey=design)
        assert all(word in str(refusal.value) for word in words)


def test_what_has_no_meaning_is_refused(people, design, jackknifed, jackknife, census):
    fit, raked = (
        ll.fit("sex + age", people, survey=design),
        ll.rake(people, targets=census, survey=design),
    )
    assert np.isnan([fit.aic, fit.bic, fit.loglik]).all()
    fays = jackknifed.assign(**{f"rep{k}": jackknifed[f"rep{k}"] + 1 for k in range(32)})
    for call, words in [
        (fit.monte_carlo, "survey"),
        (fit.simulate, "survey"),
        (lambda: fit.coefficients(interval="profile"), "survey"),
        (lambda: ll.compare(fit, ll.fit("sex*age", people)), "designs differ"),
        (lambda: ll.search(people, ["sex", "age"], survey=design, criterion="bic"), "likelihood"),
        (lambda: ll.fit("sex + age", people, survey=design, fixed="sex"), "fixed="),
        (lambda: ll.fit("sex + age", people, survey=design, exposure="visits"), "glm"),
        (lambda: ll.glm("visits ~ age", people, survey=design, cluster="area"), "cluster="),
        (lambda: ll.glm("visits ~ age", people, weights="weight"), "survey="),
        (lambda: ll.screen(people, ["sex", "age"], count="weight"), "survey="),
        (lambda: ll.table(people[:500], "sex", survey=raked.survey), "raked on other data"),
        (lambda: ll.table(fays, "sex", survey=replace(jackknife, method="brr")), "Fay"),
        (lambda: ll.table(people, "sex", survey=design, where={"age": "old"}), "old"),
    ]:
        with pytest.raises(ll.LoglinError, match=words):
            call()
