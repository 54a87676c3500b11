"""The rows that survey tools write under the column names: wording, options and identifiers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from loglin.core.errors import LoglinError
from loglin.io.columns.notation import is_number

# What SurveyMonkey writes under a question that takes a single column.
PLAIN_ANSWER = ("Response", "Open-Ended Response")

_IDENTIFIER = re.compile(r"""\{["']ImportId["']""")
_QUESTION = re.compile(r"\w \w.*\?")
_MANY_ROWS = 12


def lists_options(header: list[str], body: Sequence[list[str]]) -> bool:
    """Whether the first row names the options of questions, and leaves the first column empty."""
    if len(body) < 2 or not header[0] or body[0][0] or not all(row[0] for row in body[1:]):
        return False
    spans = any(option and not name for name, option in zip_longest(header, body[0]))
    answers = {cell for row in body[1:] for cell in row}
    return any(word in body[0] and word not in answers for word in PLAIN_ANSWER) or (
        spans and len(header) > 1 and bool(header[1]) and not any(map(is_number, body[0][:2]))
    )


def count_wording_rows(header: list[str], body: Sequence[list[str]]) -> int:
    """How many of the first rows only say more about the columns."""
    for at, row in enumerate(body[:2]):
        if any(map(_IDENTIFIER.match, row)):
            return at + 1
    if not body or not _columns_unlike(body[0], body[1:]):
        return 0
    restates = any(
        _letters(name) == _letters(cell) != "" for name, cell in zip(header, body[0], strict=False)
    )
    asks = any(map(_QUESTION.search, body[0])) and len(_columns_unlike(body[0], body[1:])) > 1
    return 1 + (len(_columns_unlike(body[1], body[2:])) > 1) if restates or asks else 0


def refuse_second_header(body: Sequence[list[str]], place: str) -> None:
    """Refuse a first row that is unlike all others, such as one of units."""
    unlike = _columns_unlike(body[0], body[1:]) if len(body) > 2 else {}
    n_numeric = sum(all(map(is_number, below)) for below in unlike.values())
    n_wordy = sum(" " in body[0][at] for at in unlike)
    if n_numeric > 1 or (len(body) >= _MANY_ROWS and len(unlike) > 1 and n_numeric + n_wordy):
        raise LoglinError(
            f"{place.title()} has {body[0][min(unlike)]!r} and other words that are unlike the "
            f"rows below. Remove {place} if it holds units or questions; for a second header row, "
            "name a variable for each in across=; for labels, give levels=."
        )


def _columns_unlike(row: list[str], below: Sequence[list[str]]) -> dict[int, Counter[str]]:
    """If all of a row is words of its own, the columns that otherwise hold numbers or repeats."""
    unlike = {}
    for at, (cell, column) in enumerate(zip(row, zip_longest(*below), strict=False)):
        counts = Counter(value for value in column if value and value != "NA")
        if cell == "NA" or is_number(cell) or cell in counts:
            return {}
        n_odd = sum(n == 1 and not value[0].isdigit() for value, n in counts.items())
        if cell and counts and 4 * n_odd <= counts.total():
            unlike[at] = counts
    return unlike


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.casefold()))
