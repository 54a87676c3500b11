"""Tables whose counts, axes or order are not what they seem."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import loglin as ll


@pytest.mark.parametrize("form", ["frame", "lazy", "parquet", "table"])
def test_weights_have_no_sample_size_even_if_their_sums_are_whole(form, tmp_path):
    frame = pd.DataFrame({"a": list("xxxxxxyyyy"), "b": list("ppppqqppqq"), "w": 12.5})
    frame.to_parquet(tmp_path / "w.parquet")
    data = {"frame": frame, "lazy": pl.from_pandas(frame).lazy(), "parquet": tmp_path / "w.parquet"}
    given = {"count": "w"} if form != "table" else {}
    data = ll.table(frame, count="w") if form == "table" else data[form]
    fit = ll.fit("a + b", data, **given)
    assert fit.coefficients().estimate["a[y]"] == approx(math.log(4 / 6))
    assert np.isnan([fit.p_value, fit.aic, *fit.coefficients().std_error]).all()
    for test in (fit.term_tests, fit.monte_carlo, lambda: ll.search(data, **given)):
        with pytest.raises(ll.LoglinError, match="total="):
            test()
    assert fit.logit("a").coefficients().std_error.isna().all()
    sized = ll.fit("a + b", data, total=10, **given)
    assert sized.p_value == approx(ll.fit("a + b", frame, count=False).p_value)


@pytest.fixture
def mobility():
    frame = pd.DataFrame(np.indices((4, 4)).reshape(2, -1).T, columns=["father", "son"])
    frame["stay"], frame["steps"] = frame.father == frame.son, abs(frame.father - frame.son)
    return frame.assign(n=40 // (1 + frame.steps))


def test_a_column_that_describes_the_cells_is_named(mobility):
    with pytest.raises(ll.LoglinError, match=r"father × son .* stay\."):
        ll.fit("father + son + stay", mobility)
    for verb in (ll.search, ll.screen, lambda data: ll.fit(".", data)):
        with pytest.raises(ll.LoglinError, match="stay and steps"):
            verb(mobility)
    assert ll.fit(".", mobility, variables=["father", "son", "stay"]).observed.shape == (4, 4, 2)
    with pytest.raises(ll.LoglinError, match="steps"):
        ll.fit("father + son + steps", mobility[~mobility.stay])
    assert (
        ll.fit(".", {"a": list("xxyy"), "b": list("pqpq"), "c": list("uvvv"), "n": [1] * 4}).df == 4
    )


def test_local_odds_ratios_need_an_order():
    frame = ll.Table(np.arange(1, 7).reshape(3, 2), {"a": ["lo", "mid", "hi"], "b": [1, 2]})
    frame = frame.to_frame().astype({"a": str})
    found = ll.fit("a*b", frame).odds_ratios("a", "b")
    assert (len(found.local), "levels=" in found.notes[-1]) == (0, True)
    ordered = ll.fit("a*b", frame, levels={"a": ["lo", "mid", "hi"]}).odds_ratios("a", "b")
    assert list(ordered.local.estimate) == approx([1 * 4 / (2 * 3), 3 * 6 / (4 * 5)])


def claims_paradox(model, table, tmp_path):
    return "paradox" in ll.report(ll.fit(model, table), tmp_path / "a.html").read_text("utf-8")


def test_the_paradox_is_claimed_for_berkeley(tmp_path):
    """Bickel, Hammel and O'Connell (1975)."""
    admitted = [[512, 353, 120, 138, 53, 22], [89, 17, 202, 131, 94, 24]]
    rejected = [[313, 207, 205, 279, 138, 351], [19, 8, 391, 244, 299, 317]]
    levels = {"admitted": ["yes", "no"], "sex": ["M", "F"], "department": list("ABCDEF")}
    assert claims_paradox(".^2", ll.Table([admitted, rejected], levels), tmp_path)


def test_the_paradox_is_claimed_for_kidney_stones(tmp_path):
    """Charig and others (1986)."""
    counts = [[[81, 6], [192, 71]], [[234, 36], [55, 25]]]
    table = ll.Table(counts, dict.fromkeys(["treatment", "size", "outcome"], (0, 1)))
    assert claims_paradox(".^2", table, tmp_path)


def test_the_paradox_is_not_claimed_for_a_name_or_for_one_contrast_of_many(tmp_path):
    levels = dict.fromkeys(["a", "b", "Simpson"], ("x", "y"))
    table = ll.Table([[[30, 31], [10, 9]], [[12, 11], [28, 30]]], levels)
    assert not claims_paradox("a*b + Simpson", table, tmp_path)
    a, b, c = np.indices((5, 5, 2))
    logs = 0.2 * a * b - 0.5 * ((a == 1) & (b == 1)) + 2 * c * (1 * (a == 1) + (b == 1)) - 2 * c
    table = ll.Table(np.round(500 * np.exp(logs)), {"a": range(5), "b": range(5), "c": range(2)})
    ratios = ll.fit(".^2", table).odds_ratios("a", "b")
    assert ratios.reference.estimate[0] < 1 < ratios.reference.marginal[0]
    assert "paradox" not in ratios.to_text()


def test_small_counts_are_noted_only_where_a_p_value_rests_on_them():
    path = ll.datasets.path("four_cycle")
    assert "Expected counts" not in ll.search(path).to_text()
    assert "Expected counts" in ll.search(path, criterion="test").to_text()
    table = ll.Table(30 - 29 * np.eye(3) + np.eye(3, k=1), dict.fromkeys("ab", range(3)))
    assert ll.fit("a + b + diag(a, b)", table).notes == []
