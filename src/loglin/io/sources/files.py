"""From a path to the store for its format."""

import glob
import shutil
import sys
import tempfile
import weakref
from pathlib import Path
from typing import IO

from loglin.core.errors import LoglinError, suggestion
from loglin.io.columns.column import Reading
from loglin.io.sources.formats import format_of
from loglin.io.store import Store
from loglin.io.write.output_file import writing

STANDARD_INPUT = "-"


def file_store(name: str, reading: Reading) -> Store:
    """The store of a file, of standard input, or of a folder or glob of Parquet files."""
    if "://" in name:
        raise LoglinError(f"{name} is a URL. Download the file, and give its path.")
    try:
        if name == STANDARD_INPUT:
            if sys.stdin is None or sys.stdin.isatty():
                raise LoglinError(
                    "Nothing is piped to standard input. Pipe data in, or give a path."
                )
            return _stream_store(sys.stdin.buffer, reading)
        path = Path(name).expanduser()
        if path.is_file():
            return _store(path, reading)
        if path.exists() and not path.is_dir():
            with path.open("rb") as pipe:
                return _stream_store(pipe, reading)
        return _parts_store(path, reading)
    except OSError as error:
        raise LoglinError(f"{name[:200]} cannot be read: {error.strerror or error}.") from None


def _store(path: Path, reading: Reading) -> Store:
    found = format_of(path)
    if found == "workbook":
        from loglin.io.sources.workbook import sheet_store

        return sheet_store(path, reading.settings)
    if reading.settings.sheet is not None:
        raise LoglinError("The file is not a workbook, so it has no sheets. Leave out sheet=.")
    if found == "parquet":
        from loglin.io.sources.parquet import ParquetStore

        return ParquetStore({path: {}}, reading)
    if found in ("text", "gzip"):
        from loglin.io.text.text_file import TextStore

        return TextStore(path, found == "gzip", reading.settings)
    from loglin.io.sources.labelled import labelled_store

    return labelled_store(path, found, reading)


def _stream_store(stream: IO[bytes], reading: Reading) -> Store:
    """A stream can be read only once, so it is copied to a file that lasts as long as the store."""
    with tempfile.NamedTemporaryFile(prefix="loglin-", delete=False) as copy:
        path = Path(copy.name)
    try:
        with writing("a temporary copy of the data"), path.open("wb") as target:
            shutil.copyfileobj(stream, target)
        store = _store(path, reading)
    except BaseException:
        path.unlink()
        raise
    weakref.finalize(store, path.unlink)
    return store


def _parts_store(path: Path, reading: Reading) -> Store:
    from loglin.io.sources.parquet import ParquetStore, find_parts

    parts = find_parts(path) if path.is_dir() or glob.has_magic(str(path)) else {}
    others = [part for part in parts if format_of(part) != "parquet"]
    if len(others) == len(parts) and path.is_dir():
        raise LoglinError(f"{path} is a folder with no Parquet files. Give the path of a file.")
    if not parts:
        siblings = [other.name for other in path.parent.glob("*")]
        hint = suggestion(path.name, siblings, "files")
        remedy = hint if hint.endswith("?") else "Check the path."
        raise LoglinError(f"There is no file {str(path)!r}. {remedy}")
    if others:
        raise LoglinError(
            f"{others[0]} is not Parquet, and only Parquet is read in parts. "
            "Name one file, or the parts by a pattern such as *.parquet."
        )
    return ParquetStore(parts, reading)
