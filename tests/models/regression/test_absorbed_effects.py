"""The absorbed effects complete the coefficients, and say what the data leave open."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from statsmodels.genmod.families import Poisson

import loglin as ll


def rebuilt(fit, rows, slopes):
    """The means from the absorbed effects and the coefficients of some slopes."""
    eta = rows[slopes] @ fit.coefficients().estimate[slopes].fillna(0)
    for name, effects in fit.absorbed.items():
        labels = rows.astype(str).set_index(name.split(":")).index
        eta = eta + effects.estimate[labels].to_numpy()
    return np.exp(eta.to_numpy())


def test_they_are_the_coefficients_of_dummies(rows):
    absorbed = ll.glm("y ~ x | f + id", rows, exposure="t").absorbed
    peer = smf.glm("y ~ 0 + f + C(id) + x", rows, family=Poisson(), exposure=rows.t).fit().params
    assert list(absorbed) == ["f", "id"]
    assert absorbed["f"].estimate["b"] == approx(peer["f[b]"])
    assert list(absorbed["id"].estimate) == approx([0, *peer.filter(like="C(id)")], abs=1e-7)
    assert (absorbed["id"].linked_set == 1).all()
    assert absorbed.notes[0].endswith("f holds the constant, and the first level of id is 0.")


@pytest.mark.parametrize("family", ["poisson", "negbin"])
@pytest.mark.parametrize(
    "factors", ["id", "g + id + f", "f:g + id", "f:g + g:k + f:k", "id + half"]
)
def test_they_reproduce_the_fitted_values(rows, factors, family):
    rows = rows.assign(half=rows.id % 2, size=np.sqrt(rows.id), x=rows.x + 1000)
    fit = ll.glm(f"y ~ x + size + z | {factors}", rows, family=family, weights="w")
    assert rebuilt(fit, rows, ["x", "size", "z"]) == approx(fit.fitted, rel=1e-6)
    assert any("one choice of many" in note for note in fit.absorbed.notes) == ("f:k" in factors)


def test_unlinked_sets_each_have_their_zero():
    rows = pd.DataFrame({"worker": [*"aabbccdde"], "firm": [*"pqpqrsrss"]})
    rows["y"] = [1, 2, 3, 6, 4, 12, 5, 15, 0]
    absorbed = ll.glm("y ~ 1 | worker + firm", rows).absorbed
    assert list(np.exp(absorbed["worker"].estimate)) == approx([1, 3, 4, 5, 0])
    assert list(np.exp(absorbed["firm"].estimate)) == approx([1, 2, 1, 3])
    assert list(absorbed["worker"].linked_set) == [1, 1, 2, 2, 0]
    assert list(absorbed["firm"].linked_set) == [1, 1, 2, 2]
    assert "only within sets (2 of worker and 2 of firm)" in absorbed.notes[1]
    assert "at -inf and in no set: 1 level" in absorbed.notes[2]


def test_a_first_level_without_events_is_not_the_zero(rows):
    rows = rows.assign(y=rows.y * (rows.g != "u"))
    fit = ll.glm("y ~ x | id + g", rows)
    assert list(fit.absorbed["g"].estimate[:2]) == [-np.inf, 0]
    assert rebuilt(fit, rows, ["x"]) == approx(fit.fitted, rel=1e-6)


def test_an_effect_that_offsets_an_infinite_slope_is_infinite():
    rows = {"g": [*"aabb"], "x": [0, 1, 1, 2], "y": [3, 0, 5, 0]}
    fit = ll.glm("y ~ x | g", rows)
    assert fit.coefficients().estimate["x"] == -np.inf
    assert list(fit.absorbed["g"].estimate) == approx([np.log(3), np.inf])


def test_a_model_without_them_refuses(rows):
    with pytest.raises(ll.LoglinError, match="absorbs no factor"):
        _ = ll.glm("y ~ x", rows).absorbed
    with pytest.raises(ll.LoglinError, match="absorbed needs a regression"):
        _ = ll.fit("f + g", rows, count=False).absorbed


def test_the_command(command, rows, tmp_path):
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    words = "glm", "y ~ x | f:g + k", path, "--absorbed"
    found = json.loads(command(*words, "--json").stdout)["absorbed"]["f:g"][1]
    expected = ll.glm("y ~ x | f:g + k", rows).absorbed["f:g"].estimate["a", "v"]
    assert found == {"f": "a", "g": "v", "estimate": approx(expected), "linked_set": 1}
    assert "Effects of k" in command(*words).stdout
