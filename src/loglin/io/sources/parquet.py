"""Parquet files, alone or as the parts of one data set."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np

from loglin.core.errors import LoglinError
from loglin.io.columns.cells import Coded, ColumnValues, Numbers
from loglin.io.columns.column import Reading
from loglin.io.sources.engine import EngineStore, path_literal
from loglin.io.sources.parquet_categories import (
    NEEDS_PYARROW,
    has_categories,
    in_stored_order,
    stored_categories,
)
from loglin.io.store import Rows, column_names, numbered_row

_FLOAT_TYPES = ("FLOAT", "DOUBLE", "DECIMAL")


class ParquetStore(EngineStore):
    def __init__(self, paths: Sequence[Path], is_partitioned: bool, reading: Reading) -> None:
        super().__init__(reading)
        # Folders named like year=2024 give a column, whose labels stay as typed.
        partitions = (
            "hive_types_autocast = false" if is_partitioned else "hive_partitioning = false"
        )
        self._files = (
            f"read_parquet([{', '.join(map(path_literal, paths))}], {partitions}, "
            f"union_by_name = {len(paths) > 1})"
        )
        schema = self._run(f"SELECT * FROM {self._files} LIMIT 0", attrgetter("description"))
        self.columns = column_names([column[0] for column in schema])
        self._types = {
            name: str(column[1]) for name, column in zip(self.columns, schema, strict=True)
        }
        self._categories = self._stored_categories(paths[0])

    def _stored_categories(self, path: Path) -> dict[str, Coded]:
        metadata = self._run(f"SELECT key, value FROM parquet_kv_metadata({path_literal(path)})")
        try:
            return stored_categories(path) if has_categories(dict(metadata)) else {}
        except ImportError:
            self._notes = (NEEDS_PYARROW,)
            return {}
        except ValueError:
            raise LoglinError(f"{path.name} has damaged metadata. Get a whole copy.") from None

    def head(self, n_rows: int) -> Rows:
        table, n_rows = self._select([*map(self._id, self.columns)], f"LIMIT {n_rows}")
        cells = self._cells(table, n_rows, self.columns)
        return Rows.of(cells, n_rows, self.reading, self._row_name).noting(*self._notes)

    def _scan(self) -> str:
        return f"{self._files} AS file({', '.join(map(self._id, self.columns))})"

    def _row_name(self, row: int) -> str:
        return numbered_row(row)

    def _holds_words(self, name: str) -> bool:
        return self._types[name] == "VARCHAR"

    def _is_numeric(self, name: str) -> bool:
        kind = self._types[name]
        return not kind.endswith("]") and (
            kind.startswith(_FLOAT_TYPES) or kind.endswith(("INT", "INTEGER"))
        )

    def _number(self, name: str) -> str:
        is_plain = self._is_numeric(name) and not self.reading.missing
        return f"{self._id(name) if is_plain else 'NULL'}::DOUBLE"

    def _cells(self, table: str, n_rows: int, names: Sequence[str]) -> dict[str, ColumnValues]:
        numeric = [name for name in names if self._is_numeric(name)]
        casts = ["::DOUBLE" * self._types[name].startswith("DECIMAL") for name in numeric]
        arrays = self._arrays(table, [self._id(n) + c for n, c in zip(numeric, casts, strict=True)])
        cells: dict[str, ColumnValues] = dict(zip(numeric, map(_numbers, arrays), strict=True))
        others = {name: f"{self._id(name)}::VARCHAR" for name in names if name not in cells}
        for name, coded in self._texts(table, n_rows, others).items():
            if self._types[name] == "INTERVAL" or self._types[name].startswith(("DATE", "TIME")):
                coded = replace(coded, is_cast=True)
            cells[name] = _booleans(coded) if self._types[name] == "BOOLEAN" else coded
            if name in self._categories and self._holds_words(name):
                cells[name] = in_stored_order(coded, self._categories[name])
        return {name: cells[name] for name in names}


def _numbers(array: np.ma.MaskedArray) -> Numbers:
    if not np.ma.is_masked(array):
        return Numbers(np.asarray(array))
    return Numbers.with_gaps(array.filled(0), np.ma.getmaskarray(array))


def _booleans(text: Coded) -> Coded:
    positions = [{"false": 0, "true": 1}.get(value, -1) for value in text.values]
    return Coded(text.spread(positions, -1, np.int8), [False, True], "boolean")
