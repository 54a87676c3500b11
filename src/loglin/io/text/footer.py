"""Where a table ends, and its notes, its legend or an account of the query begin."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest

from loglin.core.errors import LoglinError
from loglin.core.words import counted
from loglin.io.columns.notation import is_number
from loglin.io.text.dialect import Line

_HEADING = re.compile(r"(source|(foot)?note|legend|quelle|fuente|nota)s? ?:", re.IGNORECASE)
_MARKED = re.compile(r"[*#©†].*|[(\[]?\w[)\]]( .*)?|.*:")
# A lone cell with fewer words is more likely a label whose row is otherwise empty.
_SENTENCE_WORDS = 4


@dataclass(frozen=True)
class RowPattern:
    """What the rows of a table look like."""

    width: int
    labels: dict[int, set[str]]
    """What the first rows hold, by column."""
    numeric: frozenset[int]
    unit: str
    """What messages call a line."""

    @classmethod
    def of(cls, body: Sequence[Line], width: int, unit: str) -> "RowPattern":
        """The pattern of the first rows, down to any that could open a footer."""
        blank = cls(width, {}, frozenset(), unit)
        rows = [row for _, row in body if row][:1]
        pairs = pairwise(body)
        usual = takewhile(lambda pair: not blank._opens_footer(pair[1][1], not pair[0][1]), pairs)
        rows += [row for _, (_, row) in usual]
        columns = {at: set(c) - {""} for at, c in enumerate(zip_longest(*rows, fillvalue=""))}
        numeric = frozenset(at for at, c in columns.items() if at and any(map(is_number, c)))
        return cls(width, {at: c for at, c in columns.items() if c}, numeric, unit)

    def footer(self, rows: Sequence[Line]) -> list[Line] | None:
        """The footer's lines among a table's last, or None if it may start above them."""
        footer: list[Line] = []
        has_data = is_apart = False
        for number, row in rows:
            # A setting such as `Year:,2024` can look like a row of counts.
            is_setting = row and row[0].endswith(":") and (footer or is_apart)
            if row and self._is_data(row) and not is_setting:
                if has_data and footer and _HEADING.match(footer[0][1][0]):
                    raise LoglinError(
                        f"{self.unit.title()} {footer[0][0]:,} looks like a note, but {self.unit} "
                        f"{number:,} below it looks like data. Remove the notes."
                    )
                footer, has_data = [], True
            elif row and (footer or self._opens_footer(row, is_apart)):
                footer.append((number, row))
            is_apart = not row
        return footer if has_data else None

    def note(self, footer: Sequence[Line]) -> tuple[str, ...]:
        if not footer:
            return ()
        number, row = footer[0]
        return (
            f"Left out {counted(len(footer), self.unit)} of text below the table, "
            f"from {next(filter(None, row))[:40]!r} in {self.unit} {number:,}.",
        )

    def _is_data(self, row: list[str]) -> bool:
        """Whether half of its cells are known labels, or numbers where those belong."""
        return 2 * self._n_fitting(row) >= max(len(self.labels), 1)

    def _n_fitting(self, row: list[str]) -> int:
        return sum(
            cell in self.labels.get(at, ()) or (at in self.numeric and is_number(cell))
            for at, cell in enumerate(row)
        )

    def _opens_footer(self, row: list[str], is_apart: bool) -> bool:
        first, *others = [*filter(None, row)] or [""]
        if not first or self._n_fitting(row) or (not self.labels and any(map(is_number, others))):
            return False
        if self.width == 1 or _HEADING.match(first):
            return bool(_HEADING.match(first))
        if _MARKED.fullmatch(first) or (is_apart and (not others or len(row) != self.width)):
            return True
        return not others and len(first.split()) >= (2 if len(row) == 1 else _SENTENCE_WORDS)
