"""Parquet and Arrow data give the tables that pandas, Polars and pyarrow read in them."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import cells_of, refused

import loglin as ll

FRAME = pd.DataFrame({"a": list("xyxy"), "b": list("uuvv"), "n": [4, 1, 3, 2]})
ORDER = ("lo", "mid", "hi")
DAYS = pd.to_timedelta([10, 2, 0.5, 2, 10, 1], "D")
TYPED = {
    "months": pd.PeriodIndex(["2024-02", "2023-12", "2024-10", None] + ["2024-02"] * 2, freq="M"),
    "quarters": pd.period_range("2023Q3", periods=6, freq="Q"),
    "intervals": pd.IntervalIndex.from_tuples([(10, 20), (-5, 0), (0, 10)] * 2),
    "zoned": pd.date_range("2024-01-01", periods=6, tz="America/New_York"),
    **{unit: DAYS.as_unit(unit) for unit in ("s", "ms", "us", "ns")},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.parquet"


def readings(path):
    """The file, and the frames that its libraries make of it."""
    return path, pq.read_table(path), pd.read_parquet(path, dtype_backend="pyarrow")


def dictionary(codes, labels, ordered=True):
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), labels, ordered=ordered)


def put(path, frame=FRAME):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path)


def test_an_unnamed_row_index_is_no_variable(path):
    FRAME.sort_values("n").to_parquet(path)
    for data in (*readings(path), pl.read_parquet(path), pl.scan_parquet(path)):
        assert cells_of(data) == cells_of(FRAME)


@pytest.mark.parametrize("index", [pd.RangeIndex(2001, 2009, 2), pd.Index([7, 1, 2, 9])])
def test_a_named_row_index_is_a_variable(path, index):
    frame = FRAME.set_axis(index.rename("year"))
    frame.to_parquet(path)
    for data in readings(path):
        assert cells_of(data, "year a") == cells_of(frame, "year a")


@pytest.mark.parametrize(
    "other", ["_temporary/0/p.parquet", ".hidden/p.parquet", "_p.parquet", "b.parq", "000000_0"]
)
def test_a_folder_has_the_parts_that_arrow_finds(tmp_path, other):
    folder = tmp_path / "_above" / "a=all" / "set"
    put(folder / "a.parquet")
    put(folder / other)
    (folder / "_SUCCESS").touch()
    for data in (folder, folder / "*", folder / "**"):
        assert cells_of(data) == cells_of(pd.read_parquet(folder))


def test_a_stray_file_among_the_parts_is_named(tmp_path):
    put(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("a,b,n\nx,u,1\n")
    with refused("b.csv is not Parquet"):
        cells_of(tmp_path)
    assert cells_of(tmp_path / "*.parquet") == cells_of(FRAME)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_partitions_may_be_null_or_encoded(tmp_path, library):
    frame = FRAME.assign(a=["it's 1/2", None, "NULL", "é"])
    if library == "pandas":
        frame.to_parquet(tmp_path, partition_cols=["a", "b"])
    else:
        pl.from_pandas(frame).write_parquet(tmp_path, partition_by=["a", "b"])
    assert cells_of(tmp_path, "a b", keep_missing=True) == cells_of(frame, keep_missing=True)


def test_columns_that_differ_in_case_stay_apart(tmp_path, path):
    table = pa.table({"a": list("xyx"), "A": list("ppq"), "file_index": [1, 2, 3]})
    for store_schema in (True, False):
        pq.write_table(table, path, store_schema=store_schema)
        assert cells_of(path, "A", count="file_index") == {"p": 3, "q": 3}
    pq.write_table(table.select([2, 1, 0]), tmp_path / "other.parquet")
    assert cells_of(tmp_path, "A", count="file_index") == {"p": 6, "q": 6}


def test_columns_may_bear_the_names_of_a_readers_own(tmp_path):
    frame = pd.DataFrame({"file_index": [7, 7], "file_row_number": [5, 5]}).rename_axis("id")
    put(tmp_path / "g=x" / "p.parquet", frame)
    assert cells_of(tmp_path, "g id", count=False) == {"x 0": 1, "x 1": 1}


def test_a_file_that_arrow_did_not_write(path):
    duckdb.from_df(FRAME).write_parquet(str(path))
    assert cells_of(path) == cells_of(FRAME)


@pytest.mark.parametrize("ordered", [True, False])
def test_a_dictionary_keeps_its_order(path, ordered):
    pq.write_table(pa.table({"a": dictionary([None, 2, 0, 1], ORDER, ordered)}), path)
    for data in readings(path):
        table = ll.table(data)
        assert (table.levels["a"], "a" in table.ordered) == (ORDER, ordered)


@pytest.mark.parametrize("first", [("lo", "mid"), ("lo", "hi")])
def test_parts_may_have_different_dictionaries(tmp_path, first):
    second = ORDER if "hi" in first else ("mid", "hi")
    tables = [pa.table({"a": dictionary([1, 0], labels)}) for labels in (first, second)]
    for at, table in enumerate(tables):
        pq.write_table(table, tmp_path / f"{at}.parquet")
    with pq.ParquetWriter(groups := tmp_path / "_groups", tables[0].schema) as writer:
        for table in tables:
            writer.write_table(table)
    labels = [*first, *second[:2]]
    for data in (*readings(tmp_path), groups):
        assert list(cells_of(data).items()) == [(level, labels.count(level)) for level in ORDER]


def test_categories_of_polars_have_no_order(path):
    frame = pl.DataFrame({"a": pl.Series(["y", "x"], dtype=pl.Categorical)})
    frame.write_parquet(path)
    assert ll.table(path).levels == ll.table(frame).levels == {"a": ("x", "y")}


@pytest.mark.parametrize("kind", TYPED)
def test_times_and_intervals_are_labelled_as_in_pandas(path, kind):
    frame = pd.DataFrame({"t": TYPED[kind]})
    frame.to_parquet(path)
    expected = list(cells_of(frame).items())
    assert {label for label, _ in expected} == {str(value) for value in frame.t.dropna()}
    for data in (*readings(path), pl.read_parquet(path)):
        assert list(cells_of(data).items()) == expected


def test_intervals_are_in_the_order_of_their_ends():
    assert list(cells_of({"t": TYPED["intervals"]})) == ["(-5, 0]", "(0, 10]", "(10, 20]"]


@pytest.mark.parametrize("kind", ["s", "ns", "quarters"])
def test_times_are_slopes_in_days(path, kind):
    frame = pd.DataFrame({"t": TYPED[kind], "y": [9, 3, 1, 2, 7, 4]})
    frame.to_parquet(path)
    for data in (*readings(path), pl.read_parquet(path)):
        np.testing.assert_allclose(
            ll.glm("y ~ t", data).coefficients(), ll.glm("y ~ t", frame).coefficients()
        )


def test_parts_may_differ_in_the_unit_of_a_duration_but_not_of_a_period(tmp_path):
    def parts_of(*kinds):
        for at, kind in enumerate(kinds):
            put(tmp_path / f"{at}.parquet", pd.DataFrame({"t": TYPED[kind]}))
        return tmp_path

    assert cells_of(parts_of("s", "ns")) == cells_of({"t": DAYS.append(DAYS)})
    with refused("differ in the type of t"):
        cells_of(parts_of("months", "quarters"))
