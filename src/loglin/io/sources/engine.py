"""Parquet files, which DuckDB scans and groups so that only the counts come back.

Columns are `c0`, `c1`, ... in SQL, so no name from the data is ever part of a query.
"""

import glob
import os
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cache, cached_property
from itertools import count
from operator import methodcaller
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from loglin.core.arrays import Integers, fraction_floor
from loglin.core.errors import LoglinError
from loglin.core.system.parallel import thread_limit
from loglin.core.system.progress import progress
from loglin.io.columns.cells import Coded, ColumnValues, code_numbers, code_objects
from loglin.io.columns.column import Reading
from loglin.io.store import Rows, numbered_row, require_room_for_groups

# Below this, Python codes the text of a result sooner than DuckDB builds a dictionary.
_FEW_ROWS = 4096
_SAMPLE_ROWS = 500
# With more keys than this, rows may be too varied for grouping to merge any.
_FEW_KEYS = 30
# A sample with up to this many labels probably shows them all.
_FEW_LABELS = 50
_PROGRESS_SECONDS = 0.25
_AS_ROWS, _AS_ARRAYS = methodcaller("fetchall"), methodcaller("fetchnumpy")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """A local file, by a name that DuckDB can take neither for a URL nor for a pattern."""
    return literal(glob.escape(str(path.absolute())))


@cache
def _database(process: int) -> Any:
    """One for each process, since starting it takes as long as a small scan. It keeps no data."""
    spill = Path(tempfile.gettempdir(), f"loglin-{process}-{uuid.uuid4().hex}")
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": str(spill),
            "threads": thread_limit(),
        }
    )


class EngineStore(ABC):
    """The queries, whatever the layout of the files."""

    columns: tuple[str, ...]

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._table_names = (f"result{number}" for number in count())
        self._connection = _database(os.getpid()).cursor()
        self._run(f"SET threads = {thread_limit()}")
        self._run("SET enable_progress_bar = true; SET enable_progress_bar_print = false")

    @abstractmethod
    def head(self, n_rows: int) -> Rows: ...

    @abstractmethod
    def _scan(self) -> str:
        """The rows, as SQL that can follow FROM."""

    @abstractmethod
    def _number(self, name: str) -> str:
        """SQL for a cell's number where it is beyond doubt, and NULL elsewhere."""

    @abstractmethod
    def _cells(self, table: str, n_rows: int, names: Sequence[str]) -> dict[str, ColumnValues]:
        """Fetch columns from a table of rows."""

    @cached_property
    def _sample(self) -> Rows:
        return self.head(_SAMPLE_ROWS)

    def rows(self, names: Sequence[str]) -> Rows:
        return self._coded_rows(names, [*filter(self._has_few_labels, names)])

    def groups(self, keys: Sequence[str], amounts: Sequence[str], numbered: bool) -> Rows:
        if not self._may_merge(keys):
            return self._coded_rows([*keys, *amounts], [*filter(self._is_plain_text, keys)])
        terms = [*map(self._id, keys), "count(*)::DOUBLE AS repeats"]
        for name in amounts:
            # What is not a plain amount stays a key, to be read or refused like any cell.
            column, number = self._id(name), self._number(name)
            is_plain = f"{number} >= 0 AND isfinite({number})"
            terms.append(
                f"CASE WHEN {is_plain} THEN '0' ELSE {column}::VARCHAR END AS odd_{column}"
            )
            terms.append(f"fsum(CASE WHEN {is_plain} THEN {number} ELSE 0 END) AS sum_{column}")
            is_fraction = f"abs({number} - round({number})) > {number} * {fraction_floor(1)}"
            terms.append(f"count(*) FILTER ({is_plain} AND {is_fraction}) AS fractions_{column}")
        if numbered:
            table, n_rows = self._materialize(
                lambda scan: (
                    f"SELECT {', '.join(terms)}, min(place) AS first_place "
                    f"FROM (SELECT *, row_number() OVER () - 1 AS place FROM {scan}) "
                    "GROUP BY ALL ORDER BY first_place"
                )
            )
        else:
            table, n_rows = self._materialize(
                lambda scan: f"SELECT {', '.join(terms)} FROM {scan} GROUP BY ALL"
            )
        require_room_for_groups(n_rows, len(terms))
        cells = self._cells(table, n_rows, keys)
        cells |= self._texts(table, n_rows, {name: f"odd_{self._id(name)}" for name in amounts})
        sums = [f"sum_{self._id(name)}" for name in amounts]
        repeats, *others = self._arrays(table, ["repeats", *sums, *["first_place"] * numbered])

        def row_name(row: int) -> str:
            return numbered_row(int(others[-1][row])) if numbered else "a row"

        rows = Rows.of(cells, n_rows, self.reading, row_name)
        fractions = self._arrays(table, [f"fractions_{self._id(name)}" for name in amounts])
        return replace(
            rows,
            repeats=repeats,
            sums=dict(zip(amounts, others, strict=False)),
            fractional=frozenset(n for n, f in zip(amounts, fractions, strict=True) if f.any()),
        )

    def _may_merge(self, keys: Sequence[str]) -> bool:
        """Whether grouping is worth its cost. It is not for wide rows that never repeat."""
        if len(keys) <= _FEW_KEYS:
            return True
        codes = np.column_stack([self._sample[name].coded.codes for name in keys])
        return len(set(map(bytes, codes))) < len(codes)

    def _is_plain_text(self, name: str) -> bool:
        cells = self._sample[name].cells
        return isinstance(cells, Coded) and cells.kind == "plain"

    def _has_few_labels(self, name: str) -> bool:
        """Whether the sample probably shows them all. It does not if they come one by one."""
        column = self._sample[name]
        if not self._is_plain_text(name) or column.is_numeric:
            return False
        n_runs = 1 + int(np.count_nonzero(np.diff(column.coded.codes)))
        return len(column.labels) <= _FEW_LABELS < n_runs

    def _coded_rows(self, names: Sequence[str], texts: Sequence[str]) -> Rows:
        """All rows, with `texts` coded during the scan by the labels that the sample shows."""
        seen = {v for name in texts for v in self._sample[name].coded.values if v.isprintable()}
        values = sorted(seen | {""})
        enum = self._enum(", ".join(map(literal, values)))
        codes = {
            name: f"enum_code(try_cast(coalesce({self._id(name)}::VARCHAR, '') AS {enum}))"
            for name in texts
        }
        others = [name for name in names if name not in texts]
        terms = [f"{code} AS {self._id(name)}" for name, code in codes.items()]
        table, n_rows = self._select([*terms, *map(self._id, others)])
        require_room_for_groups(n_rows, len(names))
        cells = self._cells(table, n_rows, others)
        arrays = self._arrays(table, [*map(self._id, texts)])
        for name, array in zip(texts, arrays, strict=True):
            if not np.ma.is_masked(array):
                cells[name] = _with_own_values(np.asarray(array), values)
        if with_new_labels := [name for name in texts if name not in cells]:
            table, _ = self._select([*map(self._id, with_new_labels)])
            cells |= self._cells(table, n_rows, with_new_labels)
        in_order = {name: cells[name] for name in names}
        return Rows.of(in_order, n_rows, self.reading, numbered_row)

    def _id(self, name: str) -> str:
        return f"c{self.columns.index(name)}"

    def _select(self, terms: Sequence[str], limit: str = "") -> tuple[str, int]:
        listed = ", ".join(terms) or "NULL"
        return self._materialize(lambda scan: f"SELECT {listed} FROM {scan} {limit}")

    def _materialize(self, query: Callable[[str], str]) -> tuple[str, int]:
        """Run a query over the file, and return the name and length of its result."""
        table = next(self._table_names)
        sql = f"CREATE TEMP TABLE {table} AS {query(self._scan())}"
        # The query has its own thread, so that this one can draw the bar and hear Ctrl-C.
        with ThreadPoolExecutor(1) as worker:
            try:
                running = worker.submit(self._run, sql)
                self._follow(running)
            except BaseException:
                self._connection.interrupt()
                raise
        [(n_rows,)] = running.result()
        return table, n_rows

    def _follow(self, running: Future[Any]) -> None:
        """Wait for a query, and show a bar once it has run for long enough to be noticed."""
        if wait([running], _PROGRESS_SECONDS).done:
            return
        with progress("Reading", 100) as advance:
            while not wait([running], _PROGRESS_SECONDS).done:
                advance(max(self._connection.query_progress(), 0))

    def _run(self, sql: str, fetch: Callable[[Any], Any] = _AS_ROWS) -> Any:
        try:
            return fetch(self._connection.execute(sql))
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].rstrip(".")
        except (RuntimeError, UnicodeError):
            # DuckDB fails to hand Python a name or a message that is not UTF-8.
            cause = "it has damaged text"
        raise LoglinError(f"The file cannot be read: {cause}. Check that it is whole.")

    def _arrays(self, table: str, terms: Sequence[str]) -> list[Any]:
        if not terms:
            return []
        named = ", ".join(f"{term} AS fetched{at}" for at, term in enumerate(terms))
        return list(self._run(f"SELECT {named} FROM {table}", _AS_ARRAYS).values())

    def _texts(self, table: str, n_rows: int, terms: dict[str, str]) -> dict[str, Coded]:
        """Fetch text, coded."""
        if n_rows <= _FEW_ROWS or not terms:
            arrays = self._arrays(table, list(terms.values()))
            return {name: code_objects(a.tolist()) for name, a in zip(terms, arrays, strict=True)}
        # One dictionary serves all columns, since a query for each would outweigh the work.
        texts = [f"coalesce({term}, '')" for term in terms.values()]
        enum = self._enum(f"SELECT DISTINCT unnest([{', '.join(texts)}]) FROM {table}")
        [(values,)] = self._run(f"SELECT enum_range(NULL::{enum})")
        arrays = self._arrays(table, [f"enum_code({text}::{enum})" for text in texts])
        return {name: _with_own_values(a, values) for name, a in zip(terms, arrays, strict=True)}

    def _enum(self, members: str) -> str:
        """Create a type from a list or a query, and return its name."""
        enum = f"labels_{next(self._table_names)}"
        self._run(f"CREATE TEMP TYPE {enum} AS ENUM ({members})")
        return enum


def _with_own_values(codes: Integers, shared: Sequence[str]) -> Coded:
    """A column that lists only those of a shared dictionary's values that it has."""
    own = code_numbers(codes)
    return Coded(own.codes, [shared[at] for at in own.values])
