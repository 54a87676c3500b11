"""Text files. A small one is read here; a large one is handed to DuckDB with its layout."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO

from loglin.core.errors import LoglinError
from loglin.core.words import counted
from loglin.io.columns.cells import Coded, ColumnValues, code_objects
from loglin.io.columns.column import Reading
from loglin.io.options import Settings
from loglin.io.store import MemoryStore
from loglin.io.text.fields import QUOTED, Line
from loglin.io.text.layout import Layout, find_layout

# Python reads this much in less time than it takes to import DuckDB.
HEAD_BYTES = 2**19

_GZIP_SIGNATURE = b"\x1f\x8b"
# A table has too few words to tell code pages apart: with more of them, Western files get garbled.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ASSUMED_WESTERN = (
    "The file is not UTF-8, and is read as Western European text. "
    "If letters look wrong, give encoding=, such as 'cp1250' or 'cp1251'."
)


@dataclass(frozen=True)
class TextFile:
    path: Path
    is_gzip: bool
    encoding: str
    head: list[str]
    """The first lines."""
    is_small: bool
    """Whether those are all."""
    layout: Layout
    reading: Reading

    def data_lines(self, footnotes: list[int]) -> Iterator[Line]:
        """Stream all lines of data."""
        with _opened(self.path, self.is_gzip) as stream:
            lines = io.TextIOWrapper(stream, self.encoding, newline="")
            yield from self.layout.data_lines(lines, self.reading.missing, footnotes)

    def first_rows(self, n_rows: int | None = None) -> MemoryStore:
        """The first rows, or all, in memory."""
        footnotes: list[int] = []
        lines = list(islice(self.data_lines(footnotes), n_rows))

        def cells(name: str, n_rows: int) -> ColumnValues:
            at = self.layout.positions[name]
            coded = code_objects([fields[at] for _, fields in lines[:n_rows]])
            return Coded(coded.codes, [self.cell(field) for field in coded.values])

        return MemoryStore(
            tuple(self.layout.positions),
            len(lines),
            cells,
            self.reading,
            lambda row: f"{self.layout.line} {lines[row][0]:,}",
            self.notes(footnotes),
        )

    def line_name(self, row: int) -> str:
        """Where a row is, found by reading up to it."""
        number, _ = next(islice(self.data_lines([]), row, None))
        return f"{self.layout.line} {number:,}"

    def cell(self, field: str) -> str:
        """A field's text, where a bare word for "missing" is padded to tell it from a label."""
        return f" {field}" if field in self.reading.missing else field.removeprefix(QUOTED)

    def notes(self, footnotes: list[int]) -> tuple[str, ...]:
        if not footnotes:
            return self.layout.notes
        lines = counted(len(footnotes), self.layout.line)
        return (*self.layout.notes, f"Left out {lines} of text below the table.")

    def write_plain(self, target: Path) -> tuple[str, ...]:
        """Write the data as UTF-8 CSV with no header, and return the notes on what is left out."""
        footnotes: list[int] = []
        with target.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, quoting=csv.QUOTE_ALL).writerows(
                map(self.cell, fields[: self.layout.width])
                for _, fields in self.data_lines(footnotes)
            )
        return self.notes(footnotes)


def open_text(path: Path, signature: bytes, settings: Settings) -> TextFile:
    """Find a file's encoding and layout from its head."""
    is_gzip = signature.startswith(_GZIP_SIGNATURE)
    with _opened(path, is_gzip) as stream:
        head = stream.read(HEAD_BYTES)
        is_small = not stream.read(1)
        if not is_small:
            # A line's end at an even offset splits no character, in UTF-8 or UTF-16.
            end = max(head.rfind(b"\n"), head.rfind(b"\r"), 0) or len(head)
            head = head[: end + end % 2]
        encoding = settings.encoding or _encoding_of(head)
        encoding = "utf-8-sig" if encoding in ("utf-8", "utf_8") else encoding
        lines = io.StringIO(head.decode(encoding), newline="").readlines()
    if lines and "\0" in lines[0].rstrip("\0\r\n"):
        raise _not_text()
    layout = find_layout(lines, settings)
    if encoding == "cp1252" and settings.encoding is None:
        layout = replace(layout, notes=(*layout.notes, _ASSUMED_WESTERN))
    reading = Reading(settings, is_text=True, decimal=layout.decimal, separator=layout.separator)
    return TextFile(path, is_gzip, encoding, lines, is_small, layout, reading)


def _encoding_of(head: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(
        head, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
    ).best()
    if match is None:
        raise _not_text()
    return match.encoding


def _not_text() -> LoglinError:
    return LoglinError(
        "The file is not text in UTF-8, UTF-16 or Windows-1252. "
        "Give its encoding=, or save it as CSV or Parquet."
    )


@contextmanager
def _opened(path: Path, is_gzip: bool) -> Iterator[IO[bytes]]:
    try:
        with (gzip.open if is_gzip else open)(path, "rb") as stream:
            yield stream  # type: ignore[misc]
    except UnicodeError as error:
        raise LoglinError(
            f"The file is not all in the encoding {getattr(error, 'encoding', 'given')}. "
            "Give the right one, such as encoding='cp1252'."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise LoglinError("The gzip file is damaged or cut short. Get a whole copy.") from None
