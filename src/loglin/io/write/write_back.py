"""Write the input's rows out again, with a new column."""

import os
from collections.abc import Mapping
from functools import partial

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.labels import label_of
from loglin.core.table import Table
from loglin.io.rows import read_rows
from loglin.io.source import Source
from loglin.io.write.csv_text import inert, number_field, text_field, write_fields
from loglin.io.write.output_file import whole_file


def write_with_columns(
    source: Source, added: Mapping[str, Floats], path: str | os.PathLike[str]
) -> list[str]:
    """As CSV, with every cell as it was typed. Returns notes on any that had to change."""
    n_rows = len(next(iter(added.values())))
    for name in added.keys() & source.columns:
        raise LoglinError(f"The data already have a column {name}. Choose another name.")
    if os.path.splitext(path)[1].lower() not in ("", ".csv", ".tsv", ".txt"):
        raise LoglinError("The output is CSV. Give it a name that ends in .csv or .tsv.")
    store = source.content
    assert not isinstance(store, Table)
    rows = store.rows(source.columns)
    if rows.n_rows != n_rows:
        rows = read_rows(source, source.columns)
    if rows.n_rows != n_rows:
        raise LoglinError("Some rows of the data look like totals. Remove them, and try again.")
    separator = store.reading.separator if store.reading.separator in ";|" else ","
    separator = "\t" if os.fspath(path).lower().endswith(".tsv") else separator
    field = partial(text_field, separator=separator)
    # In a file, only a bare NA has no value at all.
    absent = "NA" if store.reading.is_text else ""
    typed = {column: [*map(label_of, rows[column].coded.values)] for column in source.columns}
    columns = [
        np.array([*map(field, texts), absent], object)[rows[column].coded.codes].tolist()
        for column, texts in typed.items()
    ]
    new = [list(map(number_field, values.tolist())) for values in added.values()]
    if store.reading.decimal == ",":
        new = [[field(str(value).replace(".", ",")) for value in own] for own in new]
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        write_fields(stream, [map(field, [*source.columns, *added])], separator)
        write_fields(stream, zip(*columns, *new, strict=True), separator)
    risky = [column for column, texts in typed.items() if any(inert(t) != t for t in texts)]
    note = "Cells that a spreadsheet would run as formulas are written after an apostrophe, in "
    return [f"{note}{', '.join(risky)}."] if risky else []
