import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import loglin as ll
from loglin.core.distributions import chi2_tail
from loglin.core.labels import natural_key
from loglin.core.margins import margin, spread

TABLE = ll.Table(
    np.arange(12).reshape(2, 3, 2), {"a": ["no", "yes"], "b": range(3), "c": [1.0, 2.5]}
)


def test_labels_are_text_and_match_by_it():
    assert TABLE.levels["c"] == ("1", "2.5")
    assert TABLE.sel(a="yes", b=2, c="1") == TABLE.sel(a="yes", b="2", c=1.0) == 10
    assert TABLE.sel(b=1).array.tolist() == [[2, 3], [8, 9]]


def test_margins_follow_the_order_asked_for():
    assert TABLE.margin("c", "a").array.tolist() == [[6, 24], [9, 27]]
    assert TABLE.margin().total == 66


def test_proportions():
    assert TABLE.proportions().total == approx(1)
    assert TABLE.proportions(given="a").margin("a").array == approx([1, 1])


def test_a_table_does_not_share_its_input():
    counts = np.ones(2)
    table = ll.Table(counts, {"a": range(2)})
    counts[0] = 5
    assert table.total == 2


def test_frames_and_xarray_give_the_table_back():
    assert ll.table(TABLE.to_frame()) == ll.table(TABLE.to_xarray()) == TABLE


def test_every_table_handed_out_is_the_public_one():
    path = ll.datasets.path("death_penalty")
    fit = ll.fit(".^2", path)
    tables = [
        *(
            TABLE.margin("a"),
            TABLE.sel(c=1),
            TABLE.proportions(),
            pickle.loads(pickle.dumps(TABLE)),
        ),
        *(ll.table(path), fit.observed, fit.fitted, fit.probabilities, fit.fitted_errors),
        *(fit.residuals(), fit.margin("Victim"), fit.simulate(seed=1), *fit.simulate(2, seed=1)),
        ll.rake(TABLE.to_frame(), targets={"a": {"no": 1, "yes": 2}}).table,
    ]
    assert set(map(type, tables)) == {ll.Table}


def test_the_flat_layout():
    assert str(TABLE.sel(c=1)) == "     b  0  1   2\na\nno      0  2   4\nyes     6  8  10"


@pytest.mark.parametrize(
    ("array", "labels", "message"),
    [
        ([1, -2], "xy", "a=y is -2"),
        ([1, np.nan], "xy", "a=y is nan"),
        ([np.inf, 1], "xy", "a=x is inf"),
        ([1, "many"], "xy", "numbers"),
        ([1, 2, 3], "xy", "shape"),
        ([1, 2], "xx", "twice"),
    ],
)
def test_bad_tables_are_refused(array, labels, message):
    with pytest.raises(ll.LoglinError, match=message):
        ll.Table(array, {"a": list(labels)})


def test_natural_order():
    labels = ["-3", "2", "9.5", "10", "8:00", "10:00", "week 2", "Week 10"]
    assert sorted(set(labels), key=natural_key) == labels


@given(st.lists(st.tuples(st.integers(1, 5), st.booleans()), min_size=5, max_size=8))
def test_margin_and_spread_agree_with_numpy(axes):
    array = np.random.default_rng(0).random([size for size, _ in axes])
    kept = [axis for axis, (_, keep) in enumerate(axes) if keep]
    part = margin(array, tuple(kept))
    assert np.allclose(part, array.sum(tuple(set(range(len(axes))) - set(kept)), keepdims=True))
    expected = array * part
    spread(np.multiply, array, part.copy())
    assert np.array_equal(array, expected)


@pytest.mark.parametrize("df", [0.5, 1, 2, 7, 52.5, 1000, 10**6])
@pytest.mark.parametrize("tail", [1 - 1e-9, 0.9, 0.5, 0.4, 0.3, 0.1, 0.05, 1e-10, 1e-200])
def test_the_chi_squared_tail_agrees_with_scipy(df, tail):
    assert chi2_tail(stats.chi2.isf(tail, df), df) == approx(tail, rel=1e-8, abs=0)
