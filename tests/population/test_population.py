import json
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import gammaln, xlogy

import loglin as ll


def two_lists(both, first, second):
    return pd.DataFrame({"A": [1, 1, 0], "B": [1, 0, 1], "n": [both, first, second]})


def two_list_loglik(total, both, first, second):
    caught = np.array([both + first, both + second])
    caught = caught.reshape(2, *[1] * np.ndim(total))
    binomials = xlogy(caught, caught / total) + xlogy(total - caught, 1 - caught / total)
    return gammaln(total + 1) - gammaln(total - both - first - second + 1) + binomials.sum(axis=0)


def test_two_lists_give_lincoln_petersen_and_the_multinomial_profile():
    result = ll.population("A + B", two_lists(20, 40, 30))
    assert result.estimate == approx(60 * 50 / 20)
    top = max(two_list_loglik(total, 20, 40, 30) for total in np.arange(100, 200, 0.01))
    for limit in result.interval:
        assert 2 * (top - two_list_loglik(limit, 20, 40, 30)) == approx(
            stats.chi2.ppf(0.95, 1), abs=1e-4
        )


def test_records_of_yes_and_no_give_the_same():
    counts = two_lists(20, 40, 30)
    records = counts.loc[counts.index.repeat(counts.n), ["A", "B"]].replace({0: "No", 1: "Yes"})
    assert ll.population("A + B", records, levels={"A": ["Yes", "No"]}).estimate == approx(150)


def test_intervals_reach_about_their_nominal_coverage():
    random, covered = np.random.default_rng(0), 0
    shares = np.einsum("ij,k->ijk", [[0.4, 0.2], [0.15, 0.25]], [0.65, 0.35]).ravel()
    for _ in range(200):
        counts = random.multinomial(400, shares) * (np.arange(8) > 0)
        low, high = ll.population(
            "P*Q + E", ll.Table(counts.reshape(2, 2, 2), dict.fromkeys("PQE", (0, 1)))
        ).interval
        covered += low <= 400 <= high
    assert covered / 200 == approx(0.95, abs=0.035)


def test_the_candidate_models_of_the_hepatitis_lists(command):
    data = json.loads(
        command("population", "P + Q + E", ll.datasets.path("three_lists"), "--json").stdout
    )
    estimates = [model["estimate"] for model in data["models"]]
    assert (data["estimate"], len(estimates), max(estimates)) == approx(
        (388.48, 8, 1312.77), abs=0.01
    )
    assert any("fits badly" in note for note in data["notes"])


def test_without_overlap_there_is_no_finite_estimate():
    result = ll.population("A + B", two_lists(0, 40, 30))
    assert (result.estimate, result.interval[1]) == (math.inf, math.inf)
    limit = two_list_loglik(1e8, 0, 40, 30) - two_list_loglik(result.interval[0], 0, 40, 30)
    assert 2 * limit == approx(stats.chi2.ppf(0.95, 1), abs=0.01)
    assert "No finite estimate" in result.notes[0] + result.notes[1]


def test_a_list_that_holds_everyone():
    assert ll.population("A + B", two_lists(20, 40, 0)[:2]).estimate == 60


def test_strata():
    parts = {"F": two_lists(20, 40, 30), "M": two_lists(10, 15, 45)}
    data = pd.concat([part.assign(sex=sex) for sex, part in parts.items()])
    result = ll.population("A + B", data, by="sex")
    alone = [ll.population("A + B", part) for part in parts.values()]
    assert (
        result.estimate
        == approx(ll.population("(A + B)*sex", data).estimate)
        == approx(150 + 137.5)
    )
    expected = [[one.estimate, *one.interval] for one in alone]
    assert result.strata[["estimate", "conf_low", "conf_high"]].to_numpy() == approx(
        np.array(expected), rel=1e-5
    )
    low, high = result.interval
    assert (
        sum(one.interval[0] for one in alone)
        < low
        < result.estimate
        < high
        < sum(one.interval[1] for one in alone)
    )


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ("A*B", two_lists(20, 40, 30), "does not identify"),
        ("A + B", {"A": [1, 1, 0, 0], "B": [1, 0, 1, 0]}, "none of the lists"),
        ("A + B", {"A": [1, 1, None], "B": [1, None, 1]}, "missing values"),
        ("A + B", {"A": [1, 2, 1], "B": [1, 0, 1]}, "two lists.*A has 1 and 2"),
    ],
)
def test_refusals(model, data, message):
    with pytest.raises(ll.LoglinError, match=message):
        ll.population(model, data)


def test_a_size_that_the_data_do_not_identify_has_no_interval():
    data = {"a": [1, 0, 0, 1], "b": [0, 1, 0, 1], "c": [0, 0, 1, 0], "n": [30, 40, 20, 5]}
    result = ll.population(".^2", data)
    assert np.isnan([result.estimate, *result.interval]).all()
    assert "is not identified" in " ".join(str(result).split())


def test_one_stratum_without_overlap_leaves_the_total_unbounded():
    data = pd.concat([two_lists(20, 60, 40).assign(t="N"), two_lists(0, 10, 10).assign(t="S")])
    assert ll.population("A + B", data, by="t").interval[1] == math.inf


def test_a_group_that_the_model_does_not_name_is_crossed_with_it():
    parts = [(20, 60, 40), (15, 30, 45), (1, 5, 50), (40, 80, 3)]
    data = pd.concat(
        two_lists(*part).assign(t="NS"[i % 2], s="FM"[i // 2]) for i, part in enumerate(parts)
    )
    expected = sum((both + first) * (both + second) / both for both, first, second in parts)
    assert ll.population("(A + B)*t", data, by="s").estimate == approx(expected)


def stratified_lists(n_strata, size, seed=0):
    random = np.random.default_rng(seed)
    caught = random.random((n_strata, size, 3)) < random.uniform(0.3, 0.6, (n_strata, 1, 3))
    records = pd.DataFrame(caught.reshape(-1, 3).astype(int), columns=list("abc"))
    records["age"] = np.repeat(np.arange(n_strata) + 20, size)
    return records[caught.any(axis=2).ravel()]


@pytest.mark.parametrize(
    "model", ["(a*b + c)*age", "a + b + c + age", "a*age + b*c", "(a + b + c)*age + a*b"]
)
def test_a_stratum_has_the_limits_that_refitting_the_whole_table_gives(model):
    data = stratified_lists(5, 60)
    counts, result = ll.table(data), ll.population(model, data)
    unseen = [{"a": 0, "b": 0, "c": 0, "age": age} for age in range(20, 25)]
    whole = ll.fit(model, counts, structural_zeros=unseen)
    [row] = result.models[
        list(map(ll.Model(model).__eq__, map(ll.Model, result.models.model)))
    ].itertuples()
    assert (row.deviance, row.df, row.aic, row.bic) == approx(
        (whole.deviance, whole.df, whole.aic, whole.bic)
    )
    first = result.strata.iloc[0]

    def loglik(size):
        array, hidden = counts.array.copy(), size - first.observed
        array[0, 0, 0, 0] = hidden
        fit = ll.fit(model, counts.with_values(array), structural_zeros=unseen[1:])
        own, total = (xlogy(n, n) - n - gammaln(n + 1) for n in (hidden, size))
        return own - total - fit.deviance / 2

    top = minimize_scalar(lambda size: -loglik(size), bounds=(first.conf_low, first.conf_high))
    for limit in first.conf_low, first.conf_high:
        assert 2 * (-top.fun - loglik(limit)) == approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


@pytest.mark.parametrize(
    "parts", [[(2, 20, 25)] * 2, [(30, 200, 250), (1, 6, 5)], [(1, 9, 0), (2, 9, 14)]]
)
def test_the_total_is_shared_among_strata_in_the_likeliest_way(parts):
    """Between equal strata, an equal share is a saddle point."""
    data = pd.concat(two_lists(*part).assign(t=t) for t, part in zip("NS", parts, strict=True))
    seen = data.n.sum()

    def saturated(n):
        return xlogy(n, n) - n - gammaln(n + 1)

    def loglik(size):
        hidden = size - seen
        shares = np.linspace(0, hidden, 20_001)
        fits = (
            two_list_loglik(sum(part) + own, *part) + saturated(sum(part) + own) - saturated(own)
            for part, own in zip(parts, (shares, hidden - shares), strict=True)
        )
        return sum(fits).max() + saturated(hidden) - saturated(size)

    limits = ll.population("A + B", data, by="t").interval
    top = -minimize_scalar(lambda size: -loglik(size), bounds=limits).fun
    assert [2 * (top - loglik(limit)) for limit in limits] == approx([3.8415] * 2, abs=1e-3)


def test_sixty_strata_print_with_the_intervals_that_each_has_alone():
    data = stratified_lists(60, 40)
    result = ll.population("a + b + c", data, by="age")
    assert "(a + b + c)*age" in str(result)
    for row in result.strata[::10].itertuples():
        alone = ll.population("a + b + c", data[data.age == int(row.age)].drop(columns="age"))
        assert (row.estimate, row.conf_low, row.conf_high) == approx(
            (alone.estimate, *alone.interval)
        )


def test_long_names_of_models_are_spelled_out():
    data = stratified_lists(1, 300).drop(columns="age").add_prefix("register_of_the_hospital_")
    result = ll.population(".", data)
    text = " ".join(str(result).split())
    assert all(f"] {model} " in text for model in result.models.model)
