"""Write the input's rows out again, with a new column."""

import math
import os

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.csv_text import inert, write_csv
from loglin.core.errors import LoglinError
from loglin.core.labels import label_of
from loglin.core.output_file import whole_file
from loglin.core.table import Table
from loglin.data.column import Column
from loglin.data.rows import read_rows
from loglin.data.source import Source


def write_with_column(
    source: Source, name: str, values: Floats, path: str | os.PathLike[str]
) -> list[str]:
    """As CSV, with every cell as it was typed. Returns notes on any that had to change."""
    if name in source.columns:
        raise LoglinError(f"The data already have a column {name}. Choose another name.")
    if os.path.splitext(path)[1].lower() not in ("", ".csv", ".tsv", ".txt"):
        raise LoglinError("The output is CSV. Give it a name that ends in .csv or .tsv.")
    store = source.content
    assert not isinstance(store, Table)
    rows = store.rows(source.columns)
    if rows.n_rows != len(values):
        rows = read_rows(source, source.columns)
    if rows.n_rows != len(values):
        raise LoglinError("Some rows of the data look like totals. Remove them, and try again.")
    columns = [_as_typed(rows[column]) for column in source.columns]
    separator = store.reading.separator if store.reading.separator in ";|" else ","
    separator = "\t" if os.fspath(path).lower().endswith(".tsv") else separator
    new: list[object] = values.tolist()
    if store.reading.decimal == ",":
        new = ["" if math.isnan(value) else label_of(value).replace(".", ",") for value in values]
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, [[*source.columns, name]], separator)
        write_csv(stream, zip(*columns, new, strict=True), separator)
    risky = [
        n
        for n, texts in zip(source.columns, columns, strict=True)
        if any(inert(t) != t for t in set(texts))
    ]
    note = "Cells that a spreadsheet would run as formulas are written after an apostrophe, in "
    return [f"{note}{', '.join(risky)}."] if risky else []


def _as_typed(column: Column) -> list[str]:
    texts = [value if isinstance(value, str) else label_of(value) for value in column.coded.values]
    if column.reading.is_text:
        # The reader pads a bare word for "missing", to tell it from a quoted one.
        texts = [
            text[1:] if text[:1] == " " and text[1:] in column.reading.missing else text
            for text in texts
        ]
    return np.array([*texts, ""], object)[column.coded.codes].tolist()
