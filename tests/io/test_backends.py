from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import cells_of, counts_of, refused, rows_of

from loglin.io.text import decoding

RECORD = st.tuples(
    st.sampled_from(["a", "b c", "é", "it's", None]),
    st.sampled_from([-1, 2, 10, 2**60 + 1, None]),
    st.sampled_from([0, 1, 2.5, 1000]),
)


def backends(columns, folder):
    frame = pl.DataFrame(columns, {"s": pl.String, "i": pl.Int64, "w": pl.Float64}, strict=False)
    frame.write_parquet(folder / "data.parquet")
    frame.write_csv(folder / "data.csv")
    arrow = frame.to_arrow()
    yield from (
        columns,
        frame,
        arrow,
        frame.to_dict(),
        folder / "data.parquet",
        folder / "data.csv",
    )
    yield {name: arrow[name] for name in columns}
    yield frame.with_columns(pl.col("s").cast(pl.Categorical))
    yield frame.to_pandas(use_pyarrow_extension_array=True)
    yield pd.DataFrame({name: pd.array(values) for name, values in columns.items()})
    yield pd.DataFrame(columns, dtype=object)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(RECORD, max_size=12), st.sampled_from([1, 30, 600]))
def test_every_backend_gives_the_same_table(tmp_path_factory, records, repeats):
    records = [("a", 2, 1), ("a", 2, 3), *records] * repeats
    columns = dict(zip("siw", map(list, zip(*records, strict=True)), strict=True))
    expected = Counter()
    for s, i, w in records:
        if s is not None and i is not None:
            expected[f"{s} {i}"] += w
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", 1000)
        for data in backends(columns, tmp_path_factory.mktemp("backends")):
            assert cells_of(data, "s i", count="w") == +expected
            rows = rows_of(data, "s w")
            factor = rows["s"].factor()
            assert [(*factor.levels, None)[code] for code in factor.codes] == columns["s"]
            assert rows["w"].numbers().tolist() == columns["w"]


def test_booleans_are_labels_and_numbers(tmp_path):
    values = [True, False, None, True]
    frame = pl.DataFrame({"b": values})
    frame.write_parquet(path := tmp_path / "b.parquet")
    for data in ({"b": values}, frame, frame.to_arrow(), frame.to_pandas(), path):
        assert cells_of(data) == {"False": 1, "True": 2}
        column = rows_of(data, "b")["b"]
        assert not column.is_numeric
        np.testing.assert_array_equal(column.numbers(), [1, 0, np.nan, 1])


def test_ordered_types_declare_their_order():
    enum = pl.Series(["lo", "hi"], dtype=pl.Enum(["lo", "mid", "hi"]))
    arrow = pa.DictionaryArray.from_arrays([0, 2], ["lo", "mid", "hi"], ordered=True)
    for data in (pl.DataFrame({"x": enum}), pa.table({"x": arrow})):
        counts = counts_of(data).counts
        assert (counts.levels["x"], counts.ordered) == (("lo", "mid", "hi"), {"x"})


def test_a_named_index_holds_variables_and_the_frame_is_unchanged():
    frame = pd.DataFrame({"a": list("xxy"), "n": [1, 2, 4]}).groupby("a").sum()
    before = frame.copy()
    assert cells_of(frame, total=14) == {"x": 6, "y": 8}
    pd.testing.assert_frame_equal(frame, before)


def test_value_counts_are_frequency_rows():
    frame = pd.DataFrame({"a": list("xxy"), "b": list("uuv")})
    assert cells_of(frame.value_counts()) == {"x u": 2, "y v": 1}


def test_parquet_in_parts(tmp_path):
    for year, columns in [("01", {"a": ["x", "y"], "n": [1, 2]}), ("02", {"n": [5], "a": ["x"]})]:
        (folder := tmp_path / f"year={year}").mkdir()
        pl.DataFrame(columns).write_parquet(folder / "it's.parquet")
    expected = {"x 01": 1, "y 01": 2, "x 02": 5}
    assert cells_of(tmp_path) == cells_of(str(tmp_path / "*/*.parquet")) == expected
    assert cells_of(folder / "it's.parquet") == {"x": 5}


def test_faults_in_parquet(tmp_path):
    path = tmp_path / "data.parquet"
    pl.DataFrame({"a": list("xyxy"), "n": [1, 2, -3, -1]}).write_parquet(path)
    with refused("n is -3 in row 3"):
        counts_of(path)
    path.write_bytes(path.read_bytes()[:-20])
    with refused("cannot be read"):
        counts_of(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((2, 2)), "ndarray.*Table"),
        (None, "NoneType"),
        ({}, "no columns"),
        ({"a": [1, 2], "b": [1]}, "same length"),
        ({"a": "xy"}, "list"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "Two columns"),
    ],
)
def test_what_is_not_data(data, message):
    with refused(message):
        counts_of(data)
