"""Cutting lines of text into fields, and finding the separator that does so."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from loglin.core.errors import LoglinError

# Any run of blanks; or only runs of two or more, so that labels may have several words.
SPACES, WIDE_SPACES = " ", "  "
# Stands before a word that would mean "missing" if it had not been in quotes.
QUOTED = "\ue000"

Line = tuple[int, list[str]]
"""A line's number, and its fields."""

_SAMPLE_LINES = 200
_BY_PREFERENCE = ("\t", ";", "|", ",", SPACES, WIDE_SPACES)
_IN_QUOTES = r'"((?:[^"]|"")*)"(?!\S)'
_SPACED_FIELD = {
    SPACES: re.compile(rf"{_IN_QUOTES}|([^ \t\r\n]+)"),
    WIDE_SPACES: re.compile(rf"{_IN_QUOTES}|(\S+(?: \S+)*)"),
}
# A ruled line or a Markdown code fence.
_DECORATION = re.compile(r"\s*(```\w*|[|+: ]*[-=_]{3}[-=_|+: ]*)\s*")


def split_lines(
    lines: Iterable[str], separator: str, missing: Collection[str] = ()
) -> Iterator[Line]:
    """The fields of each line. A blank or ruled line has none."""
    lines = ("" if _DECORATION.fullmatch(line) else line for line in lines)
    for word in missing:
        lines = _with_quotes_marked(lines, word, separator)
    if separator in _SPACED_FIELD:
        for number, line in enumerate(lines, 1):
            found = _SPACED_FIELD[separator].findall(line)
            yield number, [bare or quoted.replace('""', '"') for quoted, bare in found]
        return
    spaced_quote = re.compile(
        rf'(?<=[^\s"{re.escape(separator)}]") +(?={re.escape(separator)}|\s*$)'
    )
    lines = (spaced_quote.sub("", line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for fields in reader:
            yield number, fields if "".join(fields).strip() else []
            number = reader.line_num + 1
    except csv.Error:
        raise LoglinError(
            f"Line {number:,} has a quotation mark that is not closed at the end of its field. "
            'Close it, or write "" for a quotation mark inside quotes.'
        ) from None


def _with_quotes_marked(lines: Iterable[str], word: str, separator: str) -> Iterator[str]:
    """The csv module does not tell which fields had quotes, so mark them before it reads."""
    quoted = f'"{word}"'
    field = re.compile(rf'(?<![^\s{re.escape(separator)}])"(?={re.escape(word)}"(?!"))')
    return (field.sub(f'"{QUOTED}', line) if word and quoted in line else line for line in lines)


def sample(lines: Iterable[str], separator: str) -> list[Line]:
    """The first lines, up to any that cannot be split."""
    found: list[Line] = []
    try:
        found.extend(islice(split_lines(lines, separator), _SAMPLE_LINES))
    except LoglinError:
        if not found:
            raise
    return found


def find_separator(lines: Sequence[str], candidates: Sequence[str] = _BY_PREFERENCE) -> str:
    """The separator that cuts the most lines into one number of fields."""
    n_lines = sum(bool(line.strip()) for line in lines[:_SAMPLE_LINES])
    agreement = {separator: _agreeing_lines(lines, separator) for separator in candidates}
    best = max(candidates, key=agreement.__getitem__)
    is_one_column = agreement[best] < 0.4 * n_lines
    return "," if is_one_column and "," in candidates else best


def _agreeing_lines(lines: Sequence[str], separator: str) -> int:
    try:
        rows = [fields for _, fields in sample(lines, separator)]
    except LoglinError:
        return 0
    if separator in _SPACED_FIELD:
        rows = [row for row in rows if not any(field.endswith((",", ";")) for field in row)]
        # One column of labels of several words has a one-word heading and no numbers.
        if rows and len(rows[0]) == 1 and not any(row[-1][-1:].isdigit() for row in rows if row):
            return 0
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
