"""The labels that people give to rows and columns of totals."""

import re

_CERTAIN = (
    *("total", "totals", "subtotal", "sub-total", "grand total", "sum"),
    *("gesamt", "insgesamt", "summe", "totale", "totaal", "totalt", "итого", "合計", "合计"),
)
_POSSIBLE = (
    r"alle|overall|combined|persons|ensemble|zusammen|tod[oa]s(?: l[oa]s .*)?|"
    r"(?:all|both|ambos|beide|(?:sub)?total)\b.*|.*\b(?:sub)?total"
)
_PADDING = " \t:*."

_TOTAL = re.compile(rf"(?i)[{_PADDING}]*(?:{'|'.join(_CERTAIN)}|{_POSSIBLE})[{_PADDING}]*")

ORDINARY, BLANK, POSSIBLE, CERTAIN = range(4)


def is_total_word(label: str) -> bool:
    return _TOTAL.fullmatch(label) is not None


def total_mark(label: str | None) -> int:
    """How strongly a label says "total". Each certain word has its own mark, from CERTAIN up."""
    if label is None:
        return BLANK
    if not is_total_word(label):
        return ORDINARY
    word = label.strip(_PADDING).casefold()
    return CERTAIN + _CERTAIN.index(word) if word in _CERTAIN else POSSIBLE
