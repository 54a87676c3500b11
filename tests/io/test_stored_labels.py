import sys

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from reading import cells_of, counts_of, refused, rows_of

SURVEY = pd.DataFrame({"dose": [3, 1, 2, 1, 7, 3], "age": [20, 31, 99, 45, 31, 52]})
LABELS = {"dose": {1: "low", 2: "mid", 3: "high", 4: "unused"}, "age": {99: "refused"}}
ORDER = ["low", "mid", "high"]


@pytest.fixture(params=["sav", "zsav", "dta"])
def survey(request, tmp_path):
    path = tmp_path / "survey"
    if request.param == "dta":
        pyreadstat.write_dta(SURVEY, path, variable_value_labels=LABELS)
    else:
        compress = request.param == "zsav"
        pyreadstat.write_sav(SURVEY, path, variable_value_labels=LABELS, compress=compress)
    return path


def test_labels_keep_the_order_of_their_codes(survey):
    cells = cells_of(survey, "dose", count=False)
    assert list(cells.items()) == [("low", 2), ("mid", 1), ("high", 2), ("7", 1)]
    assert cells_of(survey, "dose", count=False, missing=[7, "mid"]) == {"low": 2, "high": 2}


def test_a_measurement_with_a_labelled_code_stays_numeric(survey):
    rows = rows_of(survey, "age")
    assert rows["age"].is_numeric and not rows["age"].is_declared
    assert rows["age"].numbers().tolist() == SURVEY["age"].tolist()
    assert "99 ('refused')" in rows.notes[0]
    assert rows["age"].factor().levels == ("20", "31", "45", "52", "refused")
    for missing in (99, "refused"):
        rows = rows_of(survey, "age", missing=missing)
        assert np.isnan(rows["age"].numbers()[2]) and not rows.notes


def test_user_missing_values_text_codes_and_shared_labels(tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 9, 1], "b": ["y", "x", "x", "y"]})
    labels = {"a": {1: "some", 2: "some", 9: "refused"}, "b": {"x": "west", "y": "east"}}
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"a": [9]})
    assert cells_of(path, "a b") == {"some (1) east": 2, "some (2) west": 1}


@pytest.mark.parametrize(
    "write",
    [
        pyreadstat.write_por,
        pyreadstat.write_xport,
        lambda frame, path: frame.to_stata(path, write_index=False, version=114),
    ],
)
def test_portable_and_older_formats(tmp_path, write):
    write(pd.DataFrame({"A": ["x", "y"], "N": [3.0, 4.0]}), tmp_path / "data")
    assert cells_of(tmp_path / "data") == {"x": 3, "y": 4}


def test_a_file_that_is_cut_short_is_refused(survey):
    survey.write_bytes(survey.read_bytes()[:200])
    with refused("file cannot be read"):
        cells_of(survey)


def test_the_extra_is_named(survey, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with refused("stats extra"):
        cells_of(survey)


@pytest.mark.parametrize("library", ["pandas", "pandas ordered", "polars"])
def test_parquet_keeps_the_order_of_categories(tmp_path, library):
    path, doses = tmp_path / "doses.parquet", ["high", "low", None, "high"]
    if library == "polars":
        pl.DataFrame({"dose": pl.Series(doses, dtype=pl.Enum(ORDER))}).write_parquet(path)
    else:
        column = pd.Categorical(doses, ORDER, ordered=library != "pandas")
        pd.DataFrame({"dose": column}).to_parquet(path)
    table = counts_of(path).table()
    assert (list(table.levels["dose"]), table.array.tolist()) == (ORDER, [1, 0, 2])


def test_damaged_parquet_metadata_is_refused(tmp_path):
    path = tmp_path / "doses.parquet"
    pd.DataFrame({"dose": pd.Categorical(ORDER)}).to_parquet(path)
    path.write_bytes(path.read_bytes().replace(b"/////", b"////!"))
    with refused("damaged"):
        cells_of(path)


def test_a_parquet_file_with_a_damaged_name_is_refused(tmp_path):
    path = tmp_path / "data.parquet"
    pd.DataFrame({"dose": ["low", "high"]}).to_parquet(path)
    path.write_bytes(path.read_bytes().replace(b"dose", b"do\xff\xfe"))
    with refused("cannot be read"):
        counts_of(path)
