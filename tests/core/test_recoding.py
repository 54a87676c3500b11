"""Recoded levels, picked levels and totals, against the same done to the rows in pandas."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import loglin as ll

NEW = {3: "old", 4: "old", 1: "young", 2: "young"}


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    columns = {"age": random.integers(1, 5, 300), "sex": random.choice(["F", "M"], 300)}
    return pd.DataFrame(columns | {"y": random.poisson(2, 300), "w": random.uniform(1, 3, 300)})


def by_hand(people):
    return people.assign(age=pd.Categorical(people.age.map(NEW), ["old", "young"], True))


@pytest.mark.parametrize("new", [NEW, {"old": [3, 4], "young": range(1, 3)}])
def test_every_route_merges_alike(people, new, tmp_path):
    names, options = ["sex", "age"], {"levels": {"AGE": new}}
    wanted, table = ll.table(by_hand(people), names), ll.table(people, names)
    people.to_csv(tmp_path / "people.csv", index=False)
    assert table.recode(age=new) == wanted
    for data in (people, tmp_path / "people.csv", table, table.to_frame()):
        assert ll.table(data, names, **options) == wanted
    wide = pd.crosstab(people.sex, people.age).reset_index()
    assert ll.table(wide, names, across="age", **options) == wanted
    assert ll.table(people, "sex", where={"age": "old"}, **options) == wanted.sel(age="old")
    fit, plain = ll.glm("y ~ age", people, **options), ll.glm("y ~ age", by_hand(people))
    assert fit.coefficients().equals(plain.coefficients())
    assert fit.predict(people, **options).estimate.to_numpy() == approx(plain.fitted)
    targets = {"age": {"old": 100, "young": 200}}
    raked = ll.rake(by_hand(people)[names], targets=targets).weights
    assert ll.rake(people[names], targets=targets, **options).weights == approx(raked)


def test_a_total_row_is_proved_before_levels_merge(tmp_path):
    (path := tmp_path / "t.csv").write_text("g,n\na,10\nb,25\nc,7\nTotal,42\n")
    assert ll.table(path, levels={"g": {"a": "x", "b": "x", "c": "y"}}).array.tolist() == [35, 7]


def test_missing_values_stay_missing():
    found = ll.table({"g": ["a", None, "b", "b"]}, levels={"g": {"a": "b", "b": "a"}})
    assert (found.levels["g"], found.array.tolist()) == (("b", "a"), [1, 2])


def test_a_survey_keeps_its_design(people):
    design, names = ll.Survey(weights="w"), ["age", "sex"]
    table = ll.table(people, names, survey=design)
    wanted = ll.table(by_hand(people), names, survey=design)
    read = ll.table(people, names, survey=design, levels={"age": NEW})
    for found in (table.recode(age=NEW), read):
        assert found.std_error.array == approx(wanted.std_error.array)
        assert ll.fit(".", found).p_value == approx(ll.fit(".", wanted).p_value)
    assert table.sel(age=[3, 1], sex="M").std_error.array == approx(
        table.std_error.array[[2, 0], 1]
    )


def test_levels_that_are_not_listed_stay_and_neighbours_keep_their_order(people):
    table = ll.table(people, "age")
    merged = table.recode(age={"mid": [3, 2]})
    assert merged.levels["age"] == ("1", "mid", "4") and merged.has_order("age")
    assert merged.sel(age="mid") == people.age.isin([2, 3]).sum()
    assert not table.recode(age={"odd": [1, 3]}).has_order("age")


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({1: "a", "b": [2]}, "not a mixture"),
        ({"a": [1, 2], "b": [2]}, "twice"),
        ({1: None}, "no new label"),
        ({7: "a"}, "no level '7'|lists only"),
    ],
)
def test_faulty_recodings_are_refused(people, new, message):
    with pytest.raises(ll.LoglinError, match=message):
        ll.table(people, "age").recode(age=new)
    with pytest.raises(ll.LoglinError, match=message):
        ll.table(people, "age", levels={"age": new})


def test_a_list_keeps_its_variable(people):
    table = ll.table(people, ["age", "sex"])
    picked = table.sel(age=np.array([4, 1]), sex=["M"])
    assert dict(picked.levels) == {"age": ("4", "1"), "sex": ("M",)}
    assert picked.array.tolist() == table.array[[3, 0], 1:].tolist()
    for labels in ([], [1, 1], [9]):
        with pytest.raises(ll.LoglinError):
            table.sel(age=labels)


def test_totals_are_those_of_a_crosstab(people):
    totals = ll.table(people, ["age", "sex"]).with_totals()
    wanted = pd.crosstab(people.age, people.sex, margins=True).to_numpy()
    assert json.loads(json.dumps(totals.to_dict()))["values"] == wanted.tolist()
    assert totals.proportions("age").to_dict()["values"] == approx(wanted / wanted[:, -1:])
    assert totals.proportions().to_dict()["values"] == approx(wanted / 300)
    for text in (repr(totals), totals.to_markdown(), totals.to_latex(), totals._repr_html_()):
        assert text.count("Total") == 2 and "300" in text
