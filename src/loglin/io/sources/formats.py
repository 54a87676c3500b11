"""A file's format, which is told by its first bytes and not by its name."""

import re
from pathlib import Path

from loglin.core.errors import LoglinError

_SIGNATURE_BYTES = 64
_SIGNATURES = {
    # A header may start with a column named PAR1; Parquet goes on with a control character.
    "parquet": rb"PAR1[^0-9,;\t\r\n _]",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "gzip": rb"\x1f\x8b",
    "sav": rb"\$FL[23]",
    "por": rb".{0,40}ASCII SPSS PORT FILE",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\0{12}\xc2\xea",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_UNREADABLE = {
    "an SPSS file with a password": rb".{8}ENCRYPTEDSAV",
    "an Arrow file": rb"ARROW1",
    "a PDF document": rb"%PDF",
}


def format_of(path: Path) -> str:
    """The name of a signature, or `text`."""
    with path.open("rb") as stream:
        start = stream.read(_SIGNATURE_BYTES)
    known = (_UNREADABLE | _SIGNATURES).items()
    found = next((name for name, pattern in known if re.match(pattern, start, re.DOTALL)), "text")
    if found in _UNREADABLE:
        raise LoglinError(f"The file is {found}, which cannot be read. Save it as CSV or Parquet.")
    return found
