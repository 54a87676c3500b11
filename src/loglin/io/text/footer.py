"""Where a table ends, and its notes, its legend or an account of the query begin.

A row is data unless something shows that it is not, since a dropped row is lost without trace,
while a note that stays is refused for what it lacks.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest

from loglin.core.errors import LoglinError
from loglin.core.words import counted
from loglin.io.columns.notation import is_number
from loglin.io.text.dialect import Line

_HEADING = re.compile(
    r"(?i)((data )?source|(foot)?note|legend|quelle|fuente|nota|generated|exported)s? ?(:|$)"
)
_MARKED = re.compile(r"[*©†].*|#\s.*|[(\[]?\w[)\]] .*|\(.*\)|.*:")
_PUNCTUATED = re.compile(r"[:=\d]|\.$")
# Fewer words than the first number are a label, and so are fewer than the second if they are plain.
_SENTENCE_WORDS, _LONG_SENTENCE_WORDS = 4, 7


@dataclass(frozen=True)
class RowPattern:
    """What the rows of a table look like."""

    width: int
    labels: dict[int, set[str]]
    """What the first rows hold, by column."""
    numeric: frozenset[int]
    """The columns with numbers, but for the first, where a note may have its own number."""
    unit: str
    """What messages call a line."""

    @classmethod
    def of(cls, body: Sequence[Line], width: int, unit: str) -> "RowPattern":
        """The pattern of the first rows, down to any that could open a footer."""
        first = [row for _, row in body if row][:1]
        rough = cls._of_rows(first, width, unit)
        pairs = pairwise(row for _, row in body)
        usual = takewhile(lambda pair: not rough._opens_footer(pair[1], not pair[0]), pairs)
        return cls._of_rows([*first, *(row for _, row in usual)], width, unit)

    @classmethod
    def _of_rows(cls, rows: Sequence[list[str]], width: int, unit: str) -> "RowPattern":
        columns = {at: set(c) - {""} for at, c in enumerate(zip_longest(*rows, fillvalue=""))}
        numeric = frozenset(at for at, c in columns.items() if at and any(map(is_number, c)))
        return cls(width, {at: c for at, c in columns.items() if c}, numeric, unit)

    def footer(self, rows: Sequence[Line]) -> list[Line]:
        """The footer's lines among a table's last."""
        footer: list[Line] = []
        times = Counter(tuple(row) for _, row in rows)
        for (_, above), (number, row) in pairwise(rows):
            is_headed = bool(footer and _HEADING.match(footer[0][1][0]))
            # A setting such as `Year:,2024` can look like a row of counts.
            if footer and self.is_data(row, is_headed) and not row[0].endswith(":"):
                if is_headed:
                    raise LoglinError(
                        f"{self.unit.title()} {footer[0][0]:,} looks like a note, but {self.unit} "
                        f"{number:,} below it looks like data. Remove the notes."
                    )
                footer = []
            elif row and (footer or self._opens_footer(row, not above, times[tuple(row)] > 1)):
                footer.append((number, row))
        return footer

    def note(self, footer: Sequence[Line]) -> tuple[str, ...]:
        if not footer:
            return ()
        number, row = footer[0]
        return (
            f"Left out {counted(len(footer), self.unit)} of text below the table, "
            f"from {next(filter(None, row))[:40]!r} in {self.unit} {number:,}.",
        )

    def is_data(self, row: list[str], is_under_heading: bool = True) -> bool:
        """Whether half of its cells are known labels, or numbers where those belong.

        Unless it stands under a heading such as `Notes`, filling three or more columns will do.
        """
        if not is_under_heading and len(self.labels) > 2 and self._is_full(row):
            return not _is_sentence(row) or self._n_known(row) + self._n_numbers(row) > 0
        words = [at for at in self.numeric if at < len(row) and row[at][:2].isalpha()]
        if any(all(map(is_number, self.labels[at])) and row[at] != "NA" for at in words):
            return False
        return 2 * (self._n_known(row) + self._n_numbers(row)) >= max(len(self.labels), 1)

    def _is_full(self, row: list[str]) -> bool:
        fits = len(row) >= self.width and not any(row[self.width :])
        return fits and all(at < len(row) and row[at] for at in self.labels)

    def _n_known(self, row: list[str]) -> int:
        labelled = [at for at in self.labels if at not in self.numeric and at < len(row)]
        return sum(row[at] in self.labels[at] for at in labelled)

    def _n_numbers(self, row: list[str]) -> int:
        return sum(is_number(row[at]) for at in self.numeric if at < len(row))

    def _opens_footer(self, row: list[str], is_apart: bool, recurs: bool = False) -> bool:
        """`is_apart` says that it follows a blank line or a rule."""
        first, *others = [*filter(None, row)] or [""]
        if not first or is_number(first) or self._n_known(row):
            return False
        is_full = self._is_full(row)
        heading = _HEADING.match(first)
        if heading and not any(map(_HEADING.match, self.labels.get(0, ()))):
            return heading[0].endswith(":") or (self.width > 1 and (is_apart or not is_full))
        if self.width == 1:
            return False
        if len(row) >= self.width and self._n_numbers(row):
            return is_apart and first.endswith(":") and not is_full
        if is_apart:
            return not is_full or _is_sentence(row)
        if recurs or is_full or not row[0]:
            return False
        n_words = _SENTENCE_WORDS if self.width > 2 else _LONG_SENTENCE_WORDS
        # A line without any separator cannot be a whole row, so two words will do.
        is_long = not others and len(first.split()) >= (2 if len(row) == 1 else n_words)
        return is_long or _is_sentence([first]) or bool(_MARKED.fullmatch(first))


def _is_sentence(fields: Sequence[str]) -> bool:
    text = " ".join(fields).strip()
    n_words = len(text.split()) - sum(map(bool, fields[1:]))
    return n_words >= (_SENTENCE_WORDS if _PUNCTUATED.search(text) else _LONG_SENTENCE_WORDS)
