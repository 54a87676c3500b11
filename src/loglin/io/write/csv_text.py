"""CSV that a spreadsheet opens as text and numbers, never as formulas."""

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


def text_field(text: str, separator: str = ",") -> str:
    """`inert` text, in quotes where it needs them. A bare NA would read back as missing."""
    text = inert(text)
    is_plain = text != "NA" and not any(mark in text for mark in (separator, '"', "\r", "\n"))
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def write_fields(stream: TextIO, rows: Iterable[Iterable[object]], separator: str = ",") -> None:
    """Write rows of `text_field` and `number_field`."""
    stream.writelines(separator.join(map(str, row)) + "\n" for row in rows)


def number_field(value: float) -> float | str:
    return "" if math.isnan(value) else int(value) if value.is_integer() else value
