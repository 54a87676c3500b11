"""The one parser of a text file's rows, which is Arrow's. It takes a block at a time.

Arrow's `to_numpy` would import pandas, which takes longer than all of a small fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from loglin.core.arrays import Floats, Integers, Mask
from loglin.core.errors import LoglinError
from loglin.io.columns.cells import Coded, code_type
from loglin.io.columns.column import Reading
from loglin.io.text.decoding import count_of
from loglin.io.text.dialect import IDLE, Dialect
from loglin.io.text.layout import Layout

_CODED = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Block:
    """Some rows of data."""

    cells: dict[int, Any]
    """Each field's cells: `Coded`, or Arrow's text where most of them differ."""
    lines: Integers
    """The number of each row's first line."""


@dataclass(frozen=True)
class Parser:
    dialect: Dialect
    layout: Layout
    reading: Reading

    def parse(self, text: bytes, first: int, is_coded: Mapping[int, bool]) -> Block:
        """Some fields of the lines whose numbers start at `first`."""
        text, width = self.dialect.as_csv(text), self.layout.pattern.width
        # Empty fields at the end of the first row are likely to be on all.
        n_fields = max(width, len(self.layout.sample[0]))
        is_coded = {**is_coded, **dict.fromkeys(range(width, n_fields), True)} or {0: False}
        table, misfits = self._table(text, n_fields, is_coded)
        lines = np.arange(first, first + len(table) + len(misfits))
        if b'"' in text and len(lines) != count_lines(text):
            lines = np.array([n for n, _ in self.dialect.records(text, first, strict=True)])
        if misfits:
            evened = text.splitlines(keepends=True)
            for row in misfits:
                at, spanned = lines[row.number - 1] - first, count_lines(row.text.encode())
                evened[at + spanned] = self._evened(evened[at + spanned], row, first + at)
            table, _ = self._table(b"".join(evened), n_fields, is_coded)
        cells = {at: table[str(at)].chunk(0) for at in is_coded}
        cells |= {at: coded(array) for at, array in cells.items() if is_coded[at]}
        for at in range(width, n_fields):
            is_filled = cells[at].spread([not IDLE.fullmatch(v) for v in cells[at].values], 1, bool)
            if is_filled.any():
                raise self.layout.misfit(lines[is_filled.argmax()], n_fields)
        return self._without_idle_rows(Block(cells, lines), text, first)

    def _table(self, text: bytes, n_fields: int, is_coded: Mapping[int, bool]) -> tuple[Any, Any]:
        misfits: list[Any] = []

        def set_aside(row: Any) -> str:
            misfits.append(row)
            return "skip"

        names = [*map(str, range(n_fields))]
        try:
            return csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
                csv.ParseOptions(
                    delimiter=self.dialect.delimiter,
                    newlines_in_values=b'"' in text,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    include_columns=[*map(str, is_coded)],
                    column_types={str(at): _CODED if c else "string" for at, c in is_coded.items()},
                    # By default a bare NA is missing, and "NA" is a label.
                    strings_can_be_null=self.reading.settings.missing is None,
                    null_values=["NA"],
                    quoted_strings_can_be_null=False,
                ),
            ), misfits
        except pa.ArrowInvalid as error:
            raise LoglinError(f"The file cannot be read: {error}. Save it again as CSV.") from None

    def _evened(self, line: bytes, row: Any, number: int) -> bytes:
        """A line with the usual number of fields, if it differs only by empty ones at its end."""
        delimiter, width = self.dialect.delimiter, self.layout.pattern.width
        if self.dialect.is_idle(row.text):
            return b"\r\n"
        bare = line.decode().rstrip(f"{delimiter} \r\n")
        n_filled = row.actual_columns - line.decode()[len(bare) :].count(delimiter)
        if not n_filled <= width <= row.actual_columns:
            raise self.layout.misfit(number, row.actual_columns)
        return f"{bare}{delimiter * (row.expected_columns - n_filled)}\n".encode()

    def _without_idle_rows(self, block: Block, text: bytes, first: int) -> Block:
        """Drop blank and ruled rows. Their lines are looked at only where a field suggests one."""
        keep = _holds_something(min(block.cells.values(), key=_n_values))
        if keep.all():
            return block
        lines = text.splitlines()
        suspects = block.lines[~keep] - first
        keep[~keep] = [not self.dialect.is_idle(lines[at].decode()) for at in suspects]
        if keep.all():
            return block
        return Block({at: _taken(c, keep) for at, c in block.cells.items()}, block.lines[keep])


def count_lines(text: bytes) -> int:
    n_ends = count_of(b"\n", text)
    if b"\r" not in text:
        return n_ends
    codes = np.frombuffer(text + b" ", np.uint8)
    return n_ends + int(np.count_nonzero((codes[:-1] == 13) & (codes[1:] != 10)))


def coded(cells: Any) -> Coded:
    """A field's cells, coded."""
    if isinstance(cells, Coded):
        return cells
    cells = cells if cells.type == _CODED else cells.dictionary_encode()
    codes = _numpy(cells.indices, np.int32, -1).astype(code_type(len(cells.dictionary)))
    return Coded(codes, cells.dictionary.to_pylist())


def plain_numbers(cells: Any, mark: str | None) -> Floats | None:
    """The numbers in Arrow's text, with NaN for blanks, or None if any cell needs a closer look."""
    import pyarrow.compute as pc

    if mark != ".":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".") if mark else cells
    if not np.diff(_offsets(cells)).all():
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        return _numpy(cells.cast("float64"), np.float64, np.nan)
    except pa.ArrowInvalid:
        return None


def _numpy(array: Any, dtype: Any, absent: float) -> NDArray[Any]:
    validity, data = array.buffers()
    values = np.frombuffer(data or b"", dtype, len(array))
    if not array.null_count:
        return values
    bits = np.unpackbits(np.frombuffer(validity, np.uint8), count=len(array), bitorder="little")
    return np.where(bits, values, absent)


def _n_values(cells: Any) -> int:
    return len(cells.values if isinstance(cells, Coded) else cells)


def _holds_something(cells: Any) -> Mask:
    """Which cells are surely neither blank nor part of a rule."""
    if isinstance(cells, Coded):
        return cells.spread([not IDLE.fullmatch(value) for value in cells.values], True, bool)
    ends = _offsets(cells)
    last = np.frombuffer(b"\0" + bytes(cells.buffers()[2] or b""), np.uint8)[ends[1:]]
    return (np.diff(ends) > 0) & (last >= ord("0")) & (last <= ord("9"))


def _offsets(cells: Any) -> Integers:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1)


def _taken(cells: Any, keep: Mask) -> Any:
    if not isinstance(cells, Coded):
        return cells.filter(keep)
    taken = Coded(cells.codes, np.array(cells.values, object)).take(keep)
    return Coded(taken.codes, list(taken.values))
