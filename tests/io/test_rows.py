import numpy as np
import pandas as pd
import pytest
from reading import refused, rows_of

from loglin import datasets
from loglin.core.table import Table


def test_rows_keep_their_order_gaps_and_lines(write):
    rows = rows_of(write("Title\n\nx,g\n1.5,b\n\nNA,a\n02,\n4,b\n"), "X g")
    np.testing.assert_array_equal(rows["x"].numbers(), [1.5, np.nan, 2, 4])
    assert rows["x"].factor().levels == ("1.5", "02", "4")
    assert rows["g"].factor().codes.tolist() == [1, 0, -1, 1]
    assert (rows["x"].is_numeric, rows["g"].is_numeric) == (True, False)
    assert (rows.n_rows, rows.row_name(1)) == (4, "line 6")


def test_a_stray_word_does_not_make_a_factor(write):
    path = write("x,y\n1,1\n2,1\nn/a,1\n3,1\n")
    column = rows_of(path, "x")["x"]
    assert column.is_numeric
    with refused("x is 'n/a' in line 4"):
        column.numbers()
    assert column.factor().levels == ("1", "2", "3", "n/a")
    assert np.isnan(rows_of(path, "x", missing="n/a")["x"].numbers()[2])


def test_declared_columns():
    frame = pd.DataFrame({"c": pd.Categorical([2, 1]), "i": [2, 1], "s": ["2", "1.5"]})
    rows = rows_of(frame, "c i s", levels={"i": [2, 1]})
    assert [rows[name].is_declared for name in "cis"] == [True, True, False]
    assert [rows[name].is_numeric for name in "cis"] == [False, True, True]
    assert rows["i"].factor().codes.tolist() == [0, 1]
    assert rows["s"].numbers().tolist() == [2, 1.5]


def test_floats_are_not_copied():
    frame = pd.DataFrame({"x": [0.5, 1.5]})
    assert np.shares_memory(rows_of(frame, "x")["x"].numbers(), frame["x"].to_numpy())


@pytest.mark.parametrize(
    "values",
    [
        np.array([127, -128, 0], np.int8),
        np.array([255, 0, 7], np.uint8),
        np.array([2**63 + 5, 2**63 + 1], np.uint64),
        np.array([10**15, -3, 10**15]),
        np.array([0.1, 2, np.inf], np.float32),
        np.arange(128),
        np.arange(5000)[::-1] % 70 * 10**12,
        np.arange(9000)[::-1] // 2 * 3 - 50,
        np.r_[np.zeros(5000, int), 2],
    ],
)
def test_numbers_are_coded_in_ascending_order(values):
    factor = rows_of({"x": values}, "x")["x"].factor()
    distinct, codes = np.unique(values, return_inverse=True)
    assert factor.n_levels == len(distinct)
    assert (np.array(factor.levels, values.dtype) == distinct).all()
    assert (factor.codes == codes).all()


def test_a_table_gives_a_row_for_each_cell():
    rows = rows_of(Table([[1, 2], [3, 4]], {"a": ["y", "x"], "b": [1, 2]}), "count a b")
    assert rows["count"].numbers().tolist() == [1, 2, 3, 4]
    assert rows["a"].factor().levels == ("y", "x")
    assert rows["b"].factor().codes.tolist() == [0, 1, 0, 1]
    assert not rows["b"].is_numeric


@pytest.mark.parametrize(
    ("name", "column", "total"),
    [
        ("crabs", "sat", 505),
        ("death_penalty", "Freq", 674),
        ("four_cycle", "Freq", 96),
        ("lung_cancer", "deaths", 353),
        ("three_lists", "Freq", 271),
        ("wafers", "count", 450),
    ],
)
def test_the_bundled_examples(name, column, total):
    values = datasets.load(name)[column]
    assert (values.sum(), values.dtype.kind) == (total, "i")
    assert rows_of(datasets.path(name), column)[column].numbers().sum() == total
    assert name in datasets.names()
    assert "Source:" in datasets.describe(name)


def test_an_unknown_example():
    with refused("Did you mean 'crabs'"):
        datasets.load("crab")
