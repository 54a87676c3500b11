"""Labels that name ranges of numbers, such as `<25`, `25-29` and `65+`, and their order.

A variable's labels are read together. They count as ranges only if they agree on their other words,
so that `6-11 months` and `1-2 years` are never compared by their numbers.
"""

import math
import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from loglin.core.labels import natural_key, number_in

# More labels than this are names or codes, and not worth reading.
_MOST_RANGES = 1000
_LONGEST_LABEL = 80

# A hyphen is a minus sign unless it follows a word or a number, as in `A-1` and `5 -9`.
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w%°])(?<![\d%] )-[$£€]?)?"
    r"(?P<digits>(?P<grouped>[1-9]\d{0,2}(?:[, ]\d{3})+(?!\d)(?:\.\d+)?)"
    r"|\d+(?:[.,]\d+)?|(?<!\w)\.\d+)"
    r"(?P<thousands>k\b)?"
)
_BRACKETED = re.compile(r"[(\[] *([^,; ]+) *[,;] *([^,; ]+) *[)\]]")
_DASHES = str.maketrans("\u2212\u2010\u2011\u2013\u2014\u202f", "----- ")
_BELOW = re.compile(
    r"<=?|[≤≦]|\b(?:under|below|(?:less|fewer|younger)(?: than)?|up to|at most|(?<=or )lower)\b"
)
_ABOVE = re.compile(
    r">=?|[≥≧]|\+ *$|^\+|\b(?:over|above|(?:more|greater|older)(?: than)?|at least|plus"
    r"|(?<=or )higher|(?<=and )up)\b"
)
_BETWEEN = re.compile(r"\W*(?:[a-z]+ +)?(?:-|to|~|\.\.) *(?:<=?|≤|under|less than)?\W*")
_IDLE_WORDS = frozenset(["and", "or"])


class Range(NamedTuple):
    low: float
    high: float


def in_natural_order(labels: Collection[str]) -> list[str]:
    """The labels by their ranges, with those that have no digit last; or else by `natural_key`."""
    ordered = sorted(labels, key=natural_key)
    if len(ordered) > _MOST_RANGES or all(map(str.isalnum, ordered)):
        return ordered
    numbered = [label for label in ordered if any(map(str.isdigit, label))]
    if ranges := ranges_in(numbered):
        by_label = dict(zip(numbered, ranges, strict=True))
        ordered.sort(key=lambda label: by_label.get(label, (math.inf, math.inf)))
    return ordered


def are_ordered_ranges(labels: Sequence[str]) -> bool:
    """Whether the labels are ranges that rise, or fall, and share no more than an end."""
    ranges = ranges_in(labels) if len(labels) <= _MOST_RANGES else None
    # Single numbers with a word, such as `site 1` and `site 2`, are only names.
    if not ranges or all(low == high for low, high in ranges):
        return False
    return any(
        all(first.high <= second.low and first != second for first, second in pairwise(run))
        for run in (ranges, ranges[::-1])
    )


def ranges_in(labels: Sequence[str]) -> list[Range] | None:
    """The range of each label. None unless all name one, in the same unit."""
    found: list[tuple[Range, frozenset[str]]] = []
    for label in labels:
        if len(label) > _LONGEST_LABEL or (one := _range_and_words(label)) is None:
            return None
        found.append(one)
    closed = {words for (low, high), words in found if math.isfinite(high - low)}
    every = sorted({words for _, words in found}, key=len)
    # An open end often spells out the unit that the others leave unsaid: `<1 year`, `1-4`.
    if len(closed) > 1 or not all(fewer < more for fewer, more in pairwise(every)):
        return None
    return [span for span, _ in found]


def _range_and_words(label: str) -> tuple[Range, frozenset[str]] | None:
    text = label.casefold().translate(_DASHES)
    if (number := number_in(text)) is not None:
        return Range(number, number), frozenset()
    if bracketed := _BRACKETED.fullmatch(text):
        try:
            low, high = map(float, bracketed.groups())
        except ValueError:
            return None
        return (Range(low, high), frozenset()) if low <= high else None
    numbers = list(_NUMBER.finditer(text))
    if not 1 <= len(numbers) <= 2:
        return None
    first, last = numbers[0], numbers[-1]
    low, high = _value(first), _value(last)
    before, after = text[: first.start()], text[last.end() :]
    rest = f"{before} {after}"
    if first is last:
        is_below, is_above = (any(map(side.search, (before, after))) for side in (_BELOW, _ABOVE))
        if is_below and is_above:
            return None
        low, high = -math.inf if is_below else low, math.inf if is_above else high
    elif not _BETWEEN.fullmatch(text[first.end() : last.start()]):
        return None
    elif last["thousands"] and not first["thousands"] and 1000 * low <= high:
        low *= 1000
    words = re.findall(r"[^\W\d_]+", _ABOVE.sub(" ", _BELOW.sub(" ", rest)))
    unit = frozenset(word.removesuffix("s") for word in words) - _IDLE_WORDS
    return (Range(low, high), unit) if low <= high else None


def _value(number: re.Match[str]) -> float:
    digits = number["digits"]
    size = float(re.sub("[, ]", "", digits) if number["grouped"] else digits.replace(",", "."))
    return size * (1000 if number["thousands"] else 1) * (-1 if number["minus"] else 1)
