"""Text files that are too large to read in Python."""

import re
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from loglin.core.errors import LoglinError
from loglin.io.columns.cells import Coded, ColumnValues, Numbers
from loglin.io.sources.engine import EngineStore, literal, path_literal
from loglin.io.store import Rows
from loglin.io.text.fields import SPACES, WIDE_SPACES, sample
from loglin.io.text.text_file import TextFile
from loglin.io.write.output_file import writing

_PLAIN_INTEGER = r"0|-?[1-9]\d*"


class LargeTextStore(EngineStore):
    """DuckDB reads every field as text, in the layout that the head of the file shows.

    A file that is not strict UTF-8 CSV is first rewritten as such by the reader of small
    files, so that its size changes neither its meaning nor the messages about it.
    """

    def __init__(self, file: TextFile) -> None:
        super().__init__(file.reading)
        self.columns = tuple(file.layout.positions)
        self._file = file
        self._notes = file.layout.notes
        self._plain_folder: tempfile.TemporaryDirectory[str] | None = None

    def head(self, n_rows: int) -> Rows:
        return self._file.first_rows(n_rows).head(n_rows)

    def _materialize(self, query: Callable[[str], str]) -> tuple[str, int]:
        if self._plain_folder is None:
            if self._seems_strict():
                try:
                    return super()._materialize(query)
                except LoglinError:
                    pass
            with writing("a temporary copy of the data (TMPDIR sets its folder)"):
                folder = tempfile.TemporaryDirectory(prefix="loglin-")
                self._notes = self._file.write_plain(Path(folder.name, "plain.csv"))
            self._plain_folder = folder
        return super()._materialize(query)

    def _seems_strict(self) -> bool:
        head, layout = self._file.head, self._file.layout
        return (
            self._file.encoding in ("utf-8-sig", "ascii")
            and layout.separator not in (SPACES, WIDE_SPACES)
            and not any(f'{layout.separator} "' in line or "---" in line for line in head)
            # DuckDB must count the lines above the data as Python does.
            and len({line[len(line.rstrip("\r\n")) :] for line in head[:-1]}) == 1
            and not any(line.count('"') % 2 for line in head[: layout.header_line])
        )

    def _scan(self) -> str:
        layout = self._file.layout
        if self._plain_folder is None:
            path, separator, skip = self._file.path, layout.separator, layout.header_line
            below = [len(row) for n, row in sample(self._file.head, separator) if n > skip and row]
            width = max(below, default=layout.width)
            compression = "gzip" if self._file.is_gzip else "none"
        else:
            path, separator, skip = Path(self._plain_folder.name, "plain.csv"), ",", 0
            width, compression = layout.width, "none"
        fields = [f"f{at}" for at in range(max(width, layout.width))]
        types = ", ".join(f"{field}: 'VARCHAR'" for field in fields)
        # Without some word for NULL, a blank row would be a row of missing values.
        missing = ", ".join(map(literal, self.reading.missing - {""} or ["\x01"]))
        kept = ", ".join(f"f{at} AS {self._id(name)}" for name, at in layout.positions.items())
        # Trimming is slow, and a first field that sorts after the blanks nearly always saves it.
        listed = ", ".join(fields)
        is_filled = f"list_count([{listed}]) < {len(fields)} OR trim(concat({listed})) <> ''"
        wanted = f"CASE WHEN f0 >= '!' THEN true ELSE {is_filled} END"
        if excess := ", ".join(fields[layout.width :]):
            wanted = f"CASE WHEN trim(concat({excess})) = '' THEN {wanted} ELSE error('') END"
        return (
            f"(SELECT {kept} FROM read_csv({path_literal(path)}, auto_detect = false, "
            f"header = false, skip = {skip}, delim = {literal(separator)}, columns = {{{types}}}, "
            f"""quote = '"', escape = '"', nullstr = [{missing}], allow_quoted_nulls = false, """
            f"compression = '{compression}', hive_partitioning = false) WHERE {wanted})"
        )

    def _row_name(self, row: int) -> str:
        return self._file.line_name(row)

    def _holds_words(self, name: str) -> bool:
        return name == self.columns[0] or not self._sample[name].is_numeric

    def _number(self, name: str) -> str:
        column, mark = self._id(name), self.reading.decimal
        if mark == ".":
            number = f"try_cast({column} AS DOUBLE)"
        else:
            text = f"replace({column}, ',', '.')" if mark == "," else column
            number = f"CASE WHEN NOT contains({column}, '.') THEN try_cast({text} AS DOUBLE) END"
        doubts = [f"contains({column}, '_')"]
        doubts += [
            f"trim({column}) = {literal(word)}" for word in self.reading.settings.missing or ()
        ]
        return f"(CASE WHEN NOT ({' OR '.join(doubts)}) THEN {number} END)"

    def _selected(self, name: str) -> str:
        """Numbers are parsed in the scan, since keeping their text would cost more than that."""
        column = self._id(name)
        if not self._sample[name].is_numeric:
            return column
        is_blank, is_plain = f"coalesce({column}, '') = ''", "false"
        if all(re.fullmatch(_PLAIN_INTEGER, label or "0") for label in self._sample[name].labels):
            is_plain = (
                f"{is_blank} OR coalesce({column} = try_cast({column} AS INTEGER)::VARCHAR, false)"
            )
        return (
            f"if({is_blank}, 'nan', {self._number(name)}) AS {column}, {is_plain} AS plain_{column}"
        )

    def _cells(self, table: str, n_rows: int, names: Sequence[str]) -> dict[str, ColumnValues]:
        numeric = [name for name in names if self._sample[name].is_numeric]
        cells = self._labels(table, n_rows, [name for name in names if name not in numeric])
        numbers = self._arrays(table, [*map(self._id, numeric)])
        plain = self._arrays(
            table, [f"coalesce(bool_and(plain_{self._id(n)}), true)" for n in numeric]
        )
        for name, parsed, [is_plain] in zip(numeric, numbers, plain, strict=True):
            if not np.ma.is_masked(parsed):
                # A plainly written integer is its own label.
                cells[name] = Numbers(
                    np.asarray(parsed), None if is_plain else partial(self._text, name)
                )
        if with_words := [name for name in numeric if name not in cells]:
            cells |= self._labels(*self._select([*map(self._id, with_words)]), with_words)
        return {name: cells[name] for name in names}

    def _labels(self, table: str, n_rows: int, names: Sequence[str]) -> dict[str, ColumnValues]:
        return {**self._texts(table, n_rows, {name: self._id(name) for name in names})}

    def _text(self, name: str) -> Coded:
        return self._texts(*self._select([self._id(name)]), {name: self._id(name)})[name]
