"""A file's format, which is told by its first bytes and not by its name."""

import re
from pathlib import Path

from loglin.core.errors import LoglinError

_SIGNATURE_BYTES = 64

# A header may start with a column named PAR1; Parquet goes on with a control character.
_PARQUET = rb"PAR1[^0-9,;\t\r\n _]"
_WORKBOOK = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
_LABELLED = {
    rb"\$FL[23]": ("SPSS", "read_sav"),
    rb".{0,40}ASCII SPSS PORT FILE": ("SPSS", "read_por"),
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": ("Stata", "read_dta"),
    rb"\0{12}\xc2\xea": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("SAS", "read_xport"),
}
_UNREADABLE = {
    rb".{8}ENCRYPTEDSAV": "an SPSS file with a password",
    rb"ARROW1": "an Arrow file",
    rb"%PDF": "a PDF document",
}


def signature_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_SIGNATURE_BYTES)


def is_parquet(signature: bytes) -> bool:
    return _starts(signature, _PARQUET)


def is_gzip(signature: bytes) -> bool:
    return signature.startswith(b"\x1f\x8b")


def is_workbook(signature: bytes) -> bool:
    return _starts(signature, _WORKBOOK)


def labelled_format(signature: bytes) -> tuple[str, str] | None:
    """The statistics program that wrote the file, and pyreadstat's function for it."""
    return next((found for start, found in _LABELLED.items() if _starts(signature, start)), None)


def refuse_unreadable(signature: bytes) -> None:
    for start, kind in _UNREADABLE.items():
        if _starts(signature, start):
            raise LoglinError(
                f"The file is {kind}, which cannot be read. Save it as CSV or Parquet."
            )


def _starts(signature: bytes, pattern: bytes) -> bool:
    return re.match(pattern, signature, re.DOTALL) is not None
