import json
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import gammaln, xlogy

import loglin as ll


def two_lists(both, first, second):
    return pd.DataFrame({"A": [1, 1, 0], "B": [1, 0, 1], "n": [both, first, second]})


def two_list_loglik(total, both, first, second):
    caught = np.array([both + first, both + second])
    binomials = xlogy(caught, caught / total) + xlogy(total - caught, 1 - caught / total)
    return gammaln(total + 1) - gammaln(total - both - first - second + 1) + binomials.sum()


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
