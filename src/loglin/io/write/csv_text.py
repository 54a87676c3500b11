"""CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import math
import re
from collections.abc import Iterable
from typing import TextIO

_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
# A signed number, or a bare sign such as a test's result, computes nothing.
_HARMLESS = re.compile(r"[+-]+|[+-](\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?%?", re.ASCII)


def inert(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would take it for a formula."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_START) and not _HARMLESS.fullmatch(
        text.strip(" ")
    )
    return f"'{text}" if is_formula else text


def write_fields(stream: TextIO, rows: Iterable[Iterable[object]], separator: str = ",") -> None:
    """Write rows whose text has been made `inert`, and whose floats are each a `number_field`."""
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerows(rows)


def number_field(value: float) -> float | str:
    return "" if math.isnan(value) else int(value) if value.is_integer() else value
