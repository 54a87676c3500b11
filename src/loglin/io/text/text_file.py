"""A text file of any size: it is decoded, cut down to its table and parsed, block by block."""

import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from loglin.core.arrays import Floats, Integers
from loglin.core.errors import LoglinError
from loglin.core.system.parallel import thread_limit
from loglin.core.system.progress import progress
from loglin.io.columns.cells import Coded, ColumnValues, Numbers, joined
from loglin.io.columns.column import Reading
from loglin.io.columns.notation import is_number
from loglin.io.options import Settings
from loglin.io.store import Rows, require_room_for_groups
from loglin.io.text.body import Block, Parser, coded, count_lines, plain_numbers
from loglin.io.text.decoding import Text
from loglin.io.text.dialect import find_dialect
from loglin.io.text.grouping import Groups
from loglin.io.text.layout import HEAD_LINES, find_layout

Part = TypeVar("Part")

# A footer is looked for in at least so much of the end of a file.
TAIL_BYTES = 2**19
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")


class TextStore:
    def __init__(self, path: Path, is_gzip: bool, settings: Settings) -> None:
        self._text = Text(path, is_gzip, settings.encoding)
        found = chain.from_iterable(map(_LINE.finditer, self._text.blocks()))
        lines = [line[0] for line in islice(found, HEAD_LINES)]
        if lines and b"\0" in lines[0].rstrip(b"\0\r\n"):
            raise LoglinError(
                "The file is not text in UTF-8, UTF-16 or Windows-1252. "
                "Give its encoding=, or save it as CSV or Parquet."
            )
        dialect = find_dialect(lines, settings.separator, len(settings.across))
        has_names = settings.across or all(line.startswith(b'"') for line in lines[:2])

        def is_row_name(name: str) -> bool:
            """Whether it may be a row's name, rather than half of what the separator cut."""
            return bool(name) if has_names else name.isdigit() and dialect.separator != ","

        layout = find_layout(dialect.split(lines), settings, "line", is_row_name)
        self.columns = tuple(layout.positions)
        self.reading = Reading.of_text(settings, layout.marks, dialect.separator)
        self._layout, self._parser = layout, Parser(dialect, layout, self.reading)
        self._footer_notes: tuple[str, ...] = ()
        samples = {
            name: {row[at] for row in layout.sample if at < len(row)} - {"", "NA"}
            for name, at in layout.positions.items()
        }
        # Coding these would cost more than it saves, and they are seldom wanted as labels.
        self._measures = {
            name
            for name, s in samples.items()
            if 2 * len(s) > HEAD_LINES and all(map(is_number, s))
        }

    def head(self, n_rows: int) -> Rows:
        return self.rows(self.columns, n_rows)

    def rows(self, names: Sequence[str], most: int = sys.maxsize) -> Rows:
        def converted(block: Block) -> tuple[dict[str, ColumnValues], Integers]:
            return {name: self._values(self._field(block, name)) for name in names}, block.lines

        parts, n_rows = [], 0
        for part in self._each(converted, names):
            parts.append(part)
            if (n_rows := n_rows + len(part[1])) >= most:
                break
            require_room_for_groups(n_rows, len(names) // 4)
        cells = {name: _whole([cells[name] for cells, _ in parts]) for name in names}
        rows = self._named(cells, np.concatenate([np.empty(0, int), *(n for _, n in parts)]))
        return rows if n_rows <= most else rows.take(np.arange(most))

    def groups(self, keys: Sequence[str], amounts: Sequence[str], numbered: bool) -> Rows:
        def grouped(block: Block) -> Groups:
            labels = {name: coded(self._field(block, name)) for name in keys}
            numbers = {name: self._amounts(self._field(block, name)) for name in amounts}
            return Groups.of(labels, numbers, block.lines)

        groups = Groups.sum(self._each(grouped, [*keys, *amounts]))
        if groups is None or (amounts and groups.repeats.sum() == len(groups.lines)):
            # Where no rows are alike, their amounts stay as they were typed.
            return self.rows([*keys, *amounts])
        rows = self._named(groups.cells, groups.lines)
        if groups.repeats.sum() == rows.n_rows:
            return rows
        return replace(rows, repeats=groups.repeats, sums=groups.sums, fractional=groups.fractional)

    def _named(self, cells: dict[str, Any], lines: Integers) -> Rows:
        rows = Rows.of(cells, len(lines), self.reading, lambda row: f"line {lines[row]:,}")
        return rows.noting(*self._layout.notes, *self._text.notes, *self._footer_notes)

    def _field(self, block: Block, name: str) -> Any:
        return block.cells[self._layout.positions[name]]

    def _values(self, cells: Any) -> ColumnValues:
        numbers = None if isinstance(cells, Coded) else plain_numbers(cells, self.reading.decimal)
        return coded(cells) if numbers is None else Numbers(numbers, partial(coded, cells))

    def _amounts(self, cells: Any) -> tuple[Floats, Callable[[], Coded]]:
        """The numbers that are beyond doubt, with NaN for the rest; and the cells as typed."""
        values = self._values(cells)
        if isinstance(values, Numbers):
            return self.reading.without_missing(values.array), partial(coded, cells)
        numbers = [*map(self.reading.certain_number, values.values)]
        return values.spread(numbers, np.nan, np.float64), lambda: values

    def _each(self, task: Callable[[Block], Part], names: Iterable[str]) -> Iterator[Part]:
        """The task's result for each block, in order. A few blocks are parsed ahead, in threads."""
        is_coded = {self._layout.positions[name]: name not in self._measures for name in names}

        def run(text: bytes, first: int) -> Part:
            return task(self._parser.parse(text, first, is_coded))

        blocks = self._body()
        if len(start := [*islice(blocks, 2)]) < 2:
            yield from (run(*block) for block in start)
            return
        n_threads = min(thread_limit(), 8)
        with ThreadPoolExecutor(n_threads) as pool, progress("Reading", 1) as advance:
            running: deque[Any] = deque()
            for block in chain(start, blocks):
                running.append(pool.submit(run, *block))
                advance(self._text.share_read)
                if len(running) > 2 * n_threads:
                    yield running.popleft().result()
            yield from (future.result() for future in running)

    def _body(self) -> Iterator[tuple[bytes, int]]:
        """The blocks between header and footer, each with the number of its first line."""
        held: deque[bytes] = deque()
        number, n_above = self._layout.body_line, self._layout.body_line - 1
        for block in self._text.blocks() if self._layout.sample else ():
            if n_above:
                above = [*islice(_LINE.finditer(block), n_above)]
                block, n_above = block[above[-1].end() :], n_above - len(above)
            held.append(block)
            while sum(map(len, held)) - len(held[0]) >= TAIL_BYTES:
                if text := held.popleft():
                    yield text, number
                    number += count_lines(text)
        if text := self._without_footer(b"".join(held), number):
            yield text, number

    def _without_footer(self, text: bytes, first: int) -> bytes:
        lines, pattern = text.splitlines(keepends=True), self._layout.pattern
        dialect = self._parser.dialect
        for start in (max(len(lines) - HEAD_LINES * 10**power, 0) for power in range(5)):
            rows = [(first + start + n - 1, r) for n, r in dialect.split(lines[start:])]
            if (footer := pattern.footer(rows)) is not None or not start:
                break
        self._footer_notes = pattern.note(footer or [])
        end = footer[0][0] - first if footer else len(lines)
        if any("\n" in field or "\r" in field for _, row in footer or () for field in row):
            # A quotation mark that is left open would make a note of all rows below it.
            list(dialect.records(dialect.as_csv(b"".join(lines[end:])), first + end, strict=True))
        # A blank line shows up one that is left open in the last row.
        return b"".join(lines[:end]) + b"\r\n" * bool(end and lines[end - 1].count(b'"') % 2)


def _whole(parts: Sequence[ColumnValues]) -> ColumnValues:
    """A column from its parts. It is text if any part is."""

    def as_typed() -> Coded:
        return joined([p if isinstance(p, Coded) else p.as_typed() for p in parts])  # type: ignore[misc]

    arrays = [part.array for part in parts if isinstance(part, Numbers)]
    return (
        Numbers(np.concatenate(arrays), as_typed) if 0 < len(arrays) == len(parts) else as_typed()
    )
