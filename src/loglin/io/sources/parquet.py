"""Parquet files, alone or as the parts of a data set. Arrow describes them; DuckDB scans them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from loglin.core.errors import LoglinError
from loglin.io.columns.cells import Coded, ColumnValues, Numbers
from loglin.io.columns.column import Reading
from loglin.io.sources.engine import EngineStore, literal, path_literal
from loglin.io.sources.frames import arrow_cells, extension_of, is_row_index
from loglin.io.sources.parquet_parts import Layout, layout_of, stored_categories
from loglin.io.store import Rows, column_names, numbered_row

_FLOAT_TYPES = ("FLOAT", "DOUBLE", "DECIMAL")
# DuckDB finds bare integers where Arrow stored durations.
_DURATIONS = {
    "duration[s]": "to_seconds({})",
    "duration[ms]": "to_milliseconds({})",
    "duration[us]": "to_microseconds({})",
    "duration[ns]": "to_microseconds({} // 1000)",
}


class ParquetStore(EngineStore):
    def __init__(self, parts: Mapping[Path, Mapping[str, str | None]], reading: Reading) -> None:
        """`parts` has each file, with the labels that its folders give it."""
        super().__init__(reading)
        self._parts = parts
        self._layouts = {path: self._layout(path) for path in parts}
        headings: dict[str, None] = {}
        for layout in self._layouts.values():
            column_names(layout.names)
            headings |= dict.fromkeys([*layout.ranges, *layout.names])
        headings |= {key: None for labels in parts.values() for key in labels}
        self._headings = [name for name in headings if not is_row_index(name)]
        self.columns = column_names(self._headings)
        self._fields = {
            name: [x.fields[heading] for x in self._layouts.values() if heading in x.fields]
            for name, heading in zip(self.columns, self._headings, strict=True)
        }
        runs = groupby(parts, self._layouts.get)
        self._query = " UNION ALL ".join(self._query_of([*paths]) for _, paths in runs)
        schema = self._run(f"SELECT * FROM {self._scan()} LIMIT 0", attrgetter("description"))
        self._types = {n: str(column[1]) for n, column in zip(self.columns, schema, strict=False)}
        self._categories = cache(self._stored_categories)

    def _layout(self, path: Path) -> Layout:
        """A lone flat file with no word from Arrow or pandas spares Arrow's import, of 40 MB."""
        if len(self._parts) == 1:
            file = path_literal(path)
            keys = {key for (key,) in self._run(f"SELECT key FROM parquet_kv_metadata({file})")}
            _, *columns = self._run(f"SELECT name, num_children FROM parquet_schema({file})")
            if not keys & {b"ARROW:schema", b"pandas"} and not any(n for _, n in columns):
                return Layout([name for name, _ in columns])
        return layout_of(path)

    def _query_of(self, paths: Sequence[Path]) -> str:
        """SQL for files of one layout. Columns go by position, since DuckDB ignores case."""
        layout = self._layouts[paths[0]]
        terms = {name: f"p{at}" for at, name in enumerate(layout.names)}
        files = (
            f"read_parquet([{', '.join(map(path_literal, paths))}], hive_partitioning = false) "
            f"AS file({', '.join(terms.values())})"
        )
        for name, field in layout.fields.items():
            terms[name] = _DURATIONS.get(str(field.type), "{}").format(terms[name])
        for name, index in layout.ranges.items():
            terms[name] = f"{index.start:d} + {index.step:d} * file_row_number"
        for name in set(self._headings) - set(terms):
            labels = [self._parts[path].get(name) for path in paths]
            listed = ", ".join("NULL" if label is None else literal(label) for label in labels)
            terms[name] = f"[{listed}][file_index::BIGINT + 1]" if any(labels) else "NULL"
        selected = [f"{terms[name]} AS c{at}" for at, name in enumerate(self._headings)]
        return f"SELECT {', '.join(selected) or 'NULL'} FROM {files}"

    def head(self, n_rows: int) -> Rows:
        table, n_rows = self._select([*map(self._id, self.columns)], f"LIMIT {n_rows}")
        cells = self._cells(table, n_rows, self.columns)
        return Rows.of(cells, n_rows, self.reading, numbered_row)

    def _scan(self) -> str:
        return f"({self._query})"

    def _holds_words(self, name: str) -> bool:
        return self._types[name] == "VARCHAR"

    def _is_numeric(self, name: str) -> bool:
        kind = self._types[name]
        is_number = kind.startswith(_FLOAT_TYPES) or kind.endswith(("INT", "INTEGER"))
        return is_number and not kind.endswith("]") and not self._is_arrow_type(name)

    def _is_arrow_type(self, name: str) -> bool:
        """Whether only Arrow can label it: a period, interval, duration or time in a zone."""
        return any(
            extension_of(f) or str(f.type) in _DURATIONS or getattr(f.type, "tz", None)
            for f in self._fields[name]
        )

    def _number(self, name: str) -> str:
        is_plain = self._is_numeric(name) and not self.reading.missing
        return f"{self._id(name) if is_plain else 'NULL'}::DOUBLE"

    def _cells(self, table: str, n_rows: int, names: Sequence[str]) -> dict[str, ColumnValues]:
        numeric = [name for name in names if self._is_numeric(name)]
        casts = ["::DOUBLE" * self._types[name].startswith("DECIMAL") for name in numeric]
        arrays = self._arrays(table, [self._id(n) + c for n, c in zip(numeric, casts, strict=True)])
        cells: dict[str, ColumnValues] = dict(zip(numeric, map(_numbers, arrays), strict=True))
        cells |= {n: self._arrow_cells(table, n) for n in names if self._is_arrow_type(n)}
        others = {name: f"{self._id(name)}::VARCHAR" for name in names if name not in cells}
        for name, coded in self._texts(table, n_rows, others).items():
            if self._types[name] == "INTERVAL" or self._types[name].startswith(("DATE", "TIME")):
                coded = replace(coded, is_cast=True)
            cells[name] = _booleans(coded) if self._types[name] == "BOOLEAN" else coded
            if self._holds_words(name) and (stored := self._categories(name)):
                cells[name] = _in_stored_order(coded, stored)
        return {name: cells[name] for name in names}

    def _arrow_cells(self, table: str, name: str) -> ColumnValues:
        import pyarrow as pa

        field, *others = [field for field in self._fields[name] if field.type != pa.null()]
        if any(extension_of(other) != extension_of(field) for other in others):
            raise LoglinError(f"The parts differ in the type of {name}. Write them all with one.")
        term = self._id(name)
        if self._types[name] == "INTERVAL":
            term, field = f"epoch_us({term})", field.with_type(pa.duration("us"))
        fetched = pa.table(self._connection.sql(f"SELECT {term} FROM {table}"))
        return arrow_cells(fetched[0].cast(getattr(field.type, "storage_type", field.type)), field)

    def _stored_categories(self, name: str) -> Coded | None:
        """A categorical column with no rows."""
        field = next((f for f in self._fields[name] if hasattr(f.type, "ordered")), None)
        # The categories of Polars have an order only in an enum.
        if field is None or any(key.startswith(b"_PL_CATEG") for key in field.metadata or ()):
            return None
        paths = [path for path, layout in self._layouts.items() if field.name in layout.fields]
        kind: Any = "ordered" if field.type.ordered else "categorical"
        return Coded(np.empty(0, np.int8), stored_categories(paths, field.name), kind)


def _in_stored_order(text: Coded, stored: Coded) -> Coded:
    """The cells as a categorical column. Labels that no dictionary lists come last."""
    levels = list(dict.fromkeys([*stored.values, *sorted(filter(None, text.values))]))
    positions = {level: at for at, level in enumerate(levels)}
    codes = text.spread([positions.get(value, -1) for value in text.values], -1, np.int32)
    return Coded(codes, levels, stored.kind)


def _numbers(array: np.ma.MaskedArray) -> Numbers:
    if not np.ma.is_masked(array):
        return Numbers(np.asarray(array))
    return Numbers.with_gaps(array.filled(0), np.ma.getmaskarray(array))


def _booleans(text: Coded) -> Coded:
    positions = [{"false": 0, "true": 1}.get(value, -1) for value in text.values]
    return Coded(text.spread(positions, -1, np.int8), [False, True], "boolean")
