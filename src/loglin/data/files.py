"""From a path to the store for its format, which is told by its content, not its name."""

import glob
import shutil
import sys
import tempfile
import weakref
from pathlib import Path
from typing import IO

from loglin.core.errors import LoglinError, suggestion
from loglin.data.column import Reading
from loglin.data.store import Store
from loglin.data.text_file import open_text

STANDARD_INPUT = "-"

_PARQUET = b"PAR1"
_UNSUPPORTED = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"$FL": "an SPSS file",
    b"<stata_dta>": "a Stata file",
    b"\0" * 12 + b"\xc2\xea": "a SAS file",
    b"ARROW1": "an Arrow file",
    b"%PDF": "a PDF document",
}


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


def _signature(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(16)


def _is_parquet(signature: bytes) -> bool:
    # A header may start with a column named PAR1; Parquet goes on with a control character.
    return signature.startswith(_PARQUET) and signature[4:5] not in b"0123456789,;\t\r\n _"


def _store(path: Path, reading: Reading) -> Store:
    signature = _signature(path)
    if _is_parquet(signature):
        from loglin.data.parquet import ParquetStore

        return ParquetStore([path], False, reading)
    for start, kind in _UNSUPPORTED.items():
        if signature.startswith(start):
            raise LoglinError(
                f"The file is {kind}, which cannot be read. Save it as CSV or Parquet."
            )
    file = open_text(path, signature, reading.settings)
    if file.is_small:
        return file.first_rows()
    from loglin.data.large_text import LargeTextStore

    return LargeTextStore(file)


def _stream_store(stream: IO[bytes], reading: Reading) -> Store:
    """A stream can be read only once, so it is copied to a file that lasts as long as the store."""
    with tempfile.NamedTemporaryFile(prefix="loglin-", delete=False) as copy:
        path = Path(copy.name)
        try:
            shutil.copyfileobj(stream, copy)
            copy.close()
            store = _store(path, reading)
        except BaseException:
            path.unlink()
            raise
    weakref.finalize(store, path.unlink)
    return store


def _parts_store(path: Path, reading: Reading) -> Store:
    found = path.rglob("*.parquet") if path.is_dir() else glob.glob(str(path), recursive=True)
    parts = sorted(part for part in map(Path, found) if part.is_file())
    if not parts and path.is_dir():
        raise LoglinError(f"{path} is a folder with no Parquet files. Give the path of a file.")
    if not parts:
        siblings = [other.name for other in path.parent.glob("*")]
        hint = suggestion(path.name, siblings, "files")
        remedy = hint if hint.endswith("?") else "Check the path."
        raise LoglinError(f"There is no file {str(path)!r}. {remedy}")
    if others := [part for part in parts if not _is_parquet(_signature(part))]:
        raise LoglinError(
            f"{others[0]} is not Parquet, and only Parquet is read in parts. Name one file."
        )
    from loglin.data.parquet import ParquetStore

    return ParquetStore(parts, True, reading)
