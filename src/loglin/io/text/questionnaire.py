"""The rows that survey tools write under the column names: wording, options and identifiers.

Such a row is left out only on a clear sign. One that is merely unlike the rest is refused.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest

from loglin.core.errors import LoglinError
from loglin.io.columns.notation import is_number

# What SurveyMonkey writes under a question that takes a single column.
PLAIN_ANSWER = ("Response", "Open-Ended Response")

_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
_RESPONSE_ID = re.compile(r"(?i)response ?id")
_QUESTION = re.compile(r"\w \w.*\?")
_QUESTION_CODE = re.compile(r"(?i)(q|qid|v)\d[\w.#]*")
_MANY_ROWS = 12


def lists_options(header: list[str], body: Sequence[list[str]]) -> bool:
    """Whether the first row names the options of questions, as no row below it does."""
    if len(body) < 2 or not header[0]:
        return False
    first, *rest = body
    plain = [cell for cell in first if cell in PLAIN_ANSWER]
    is_plain = bool(plain) and not any(word in row for row in rest for word in PLAIN_ANSWER)
    if first[0] or not all(row[0] for row in rest):
        return is_plain and len(plain) > 1
    spans = any(option and not name for name, option in zip_longest(header, first))
    return is_plain or (spans and any(header[1:2]) and not any(map(is_number, first[:2])))


def count_wording_rows(header: list[str], body: Sequence[list[str]]) -> int:
    """How many of the first rows only say more about the columns."""
    for at, row in enumerate(body[:2]):
        if any(map(_IMPORT_ID.match, row)):
            return at + 1
    if not body or not (unlike := _columns_unlike(body[0], body[1:])):
        return 0
    pairs = [(a, b) for a, b in zip(header, body[0], strict=False) if _plain(a) == _plain(b) != ""]
    # StartDate is restated as Start Date, but a first record may well be in the group `group`.
    restates = len(pairs) > 1 or any(" " in cell and " " not in name for name, cell in pairs)
    n_questions = sum(bool(_QUESTION.search(body[0][at])) for at in unlike)
    asks = n_questions and (len(unlike) > 1 or sum("?" in cell for cell in body[0]) > 1)
    return int(bool(restates or asks or any(map(_RESPONSE_ID.fullmatch, body[0]))))


def refuse_second_header(
    header: list[str], body: Sequence[list[str]], missing: Collection[str], place: str
) -> None:
    """Refuse a first row that is unlike all others, such as one of units."""
    if len(body) < 3 or any(cell in missing for cell in body[0] if cell):
        return
    unlike = _columns_unlike(body[0], body[1:])
    n_numeric = sum(all(map(is_number, below)) for below in unlike.values())
    n_words = [len(body[0][at].split()) for at in unlike]
    is_coded = sum(bool(_QUESTION_CODE.fullmatch(name)) for name in header) > 1
    is_odd = is_coded and max(n_words, default=0) > 3
    if len(body) >= _MANY_ROWS:
        is_odd = is_coded or n_numeric > 0 or sum(n_words) > 3 * len(unlike)
    if n_numeric > 1 or (len(unlike) > 1 and is_odd):
        raise LoglinError(
            f"{place.title()} has {body[0][min(unlike)]!r} and other words that are unlike the "
            f"rows below. Remove {place} if it holds units or questions; for a second header row, "
            "name a variable for each in across=; for labels, give levels=."
        )


def _columns_unlike(row: list[str], below: Sequence[list[str]]) -> dict[int, Counter[str]]:
    """If all of a row is words of its own, the columns that otherwise hold numbers or repeats."""
    unlike = {}
    for at, (cell, column) in enumerate(zip(row, zip_longest(*below), strict=False)):
        is_range = any(map(str.isdigit, cell)) and not any(map(str.isalpha, cell))
        if cell == "NA" or is_range or is_number(cell) or (cell and cell in column):
            return {}
        counts = Counter(value for value in column if value and value != "NA")
        n_odd = sum(n == 1 and not value[0].isdigit() for value, n in counts.items())
        if cell and counts and 4 * n_odd <= counts.total() + 1:
            unlike[at] = counts
    return unlike


def _plain(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
