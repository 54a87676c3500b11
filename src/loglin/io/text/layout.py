"""Where the table is in a text file: its separator, header, columns and decimal mark."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from loglin.core.errors import LoglinError
from loglin.core.words import counted
from loglin.io.columns.notation import evident_marks, is_number
from loglin.io.options import Settings
from loglin.io.store import column_names
from loglin.io.text.fields import SPACES, WIDE_SPACES, Line, find_separator, sample, split_lines
from loglin.io.tidy.total_words import is_total_word

# The name of a cross-tab's row variable where its corner is empty.
UNNAMED_ROWS = "row"

_MAX_TITLE_LINES = 20
FOOTNOTE = re.compile(r"(source|note|quelle)s? ?:", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    header_line: int
    """The number of the header's last line."""
    width: int
    """The number of fields in a line, without any empty ones at its end."""
    positions: dict[str, int]
    """Each column's field. Row names and empty columns are not listed."""
    decimal: str | None
    notes: tuple[str, ...]
    first_labels: frozenset[str]
    """How the first rows start. A line with only such a label is cut short, not a footnote."""
    line: str
    """What messages call a line."""

    def data_lines(
        self, lines: Iterable[str], missing: Iterable[str], footnotes: list[int]
    ) -> Iterator[Line]:
        """The lines that hold data. The numbers of those below the table go into `footnotes`."""
        for number, fields in split_lines(lines, self.separator, tuple(missing)):
            if number <= self.header_line or not fields:
                continue
            if not fields[-1] and FOOTNOTE.match(fields[0]) and not any(fields[1:]):
                footnotes.append(number)
            elif len(fields) == self.width or self._has_empty_excess(fields):
                if footnotes:
                    raise self._misfit(footnotes[0], 1)
                yield number, fields
            elif self._may_be_footnote(fields):
                footnotes.append(number)
            else:
                raise self._misfit(number, len(fields))

    def _has_empty_excess(self, fields: list[str]) -> bool:
        return len(fields) > self.width and not "".join(fields[self.width :]).strip()

    def _may_be_footnote(self, fields: list[str]) -> bool:
        if self.separator in (SPACES, WIDE_SPACES):
            return fields[0].endswith(":") or fields[0] in ("#", "*")
        text = fields[0].strip()
        return len(fields) == 1 and " " in text and text not in self.first_labels

    def _misfit(self, number: int, n_fields: int) -> LoglinError:
        return LoglinError(
            f"{self.line.title()} {number:,} has {counted(n_fields, 'field')}, but the header on "
            f"{self.line} {self.header_line} has {self.width}. Fill in what is missing, put quotes "
            "around any value that holds the separator, or give separator=."
        )


def find_layout(lines: Sequence[str], settings: Settings) -> Layout:
    """The layout, from the first lines of a file."""
    separator = settings.separator or find_separator(lines)
    if settings.separator == SPACES:
        separator = find_separator(lines, (SPACES, WIDE_SPACES))
    rows = [(n, [field.strip() for field in fields]) for n, fields in sample(lines, separator)]
    filled = [row for row in rows if row[1]]
    if not filled:
        raise LoglinError("The file is empty. It needs a header and at least one row.")

    is_row_name = _row_name_test(lines, separator, bool(settings.across))
    depth = max(len(settings.across), 1)
    first, last = _header_span(filled, _first_header_row(filled, depth, is_row_name), depth)
    header = [fields for _, fields in filled[first : last + 1]]
    if settings.across and last + 1 < len(filled):
        header, is_used = _with_stub_names(header, filled[last + 1][1], settings.across)
        last += is_used
    body = [fields for _, fields in filled[last + 1 :]]
    headings = _headings(header, body, is_row_name)
    header_place = f"{settings.line} {filled[first][0]}"
    columns = list(zip_longest(*body, fillvalue="")) if body else []
    columns += [()] * (len(headings) - len(columns))
    skipped = [f"{settings.line} {n}" for n, row in filled[:first] if sum(map(bool, row)) > 1]
    if not settings.across:
        _require_names(headings, columns, header_place, skipped)
    if body and not settings.levels and settings.missing is None:
        _refuse_second_header(columns, f"{settings.line} {filled[last + 1][0]}")
    positions = _positions(headings, columns, bool(settings.across))
    is_spaced = separator in (SPACES, WIDE_SPACES)
    return Layout(
        separator,
        filled[last][0],
        max(positions.values(), default=0) + 1,
        positions,
        settings.decimal or _decimal_mark(columns, separator),
        (f"The header is on {header_place}; the {settings.line}s above it are left out.",)
        if skipped and not is_spaced
        else (),
        frozenset(row[0] for row in body if len(row) > 1),
        settings.line,
    )


def _row_name_test(
    lines: Sequence[str], separator: str, is_crosstab: bool
) -> Callable[[str], bool]:
    """What may be a row's name, rather than half of a label or number that the separator cut."""
    if is_crosstab or all(line.startswith('"') for line in lines[:2]):
        return bool
    return lambda name: name.isdigit() and separator != ","


def _first_header_row(rows: list[Line], depth: int, is_row_name: Callable[[str], bool]) -> int:
    """The first row that has a name for each column in use, unless a clearer header follows."""
    body = [fields for _, fields in rows[len(rows) // 2 :]]
    width = _usual_width([*(fields for _, fields in rows), *body])
    uses = Counter(at for fields in body for at, field in enumerate(fields[:width]) if field)
    in_use = [at for at, n_rows in uses.items() if at and 2 * n_rows >= len(body)]

    def is_full(at: int) -> bool:
        fields = rows[at][1]
        if _lacks_corner(fields, [row for _, row in rows[at + 1 :]], is_row_name):
            return True
        is_title = width > 1 and not any(fields[1:])
        # In a header of several rows, a column of labels may be named on an upper one.
        header = [row for _, row in rows[max(at - depth + 1, 0) : at + 1]]
        covers = all(any(row[column:] and row[column] for row in header) for column in in_use)
        return covers and not is_title and not any(fields[width:])

    first = next(filter(is_full, range(len(rows))), 0)
    for at in range(first + 1, min(first + _MAX_TITLE_LINES, len(rows) - 1)):
        line_above, above = rows[at - 1]
        is_below_title = at == first + 1 and any(map(is_number, above))
        stands_apart = rows[at][0] > line_above + 1 or above[0].startswith("#")
        if (stands_apart or is_below_title) and is_full(at) and _heads_numbers(rows, at):
            return at
    return first


def _usual_width(rows: Iterable[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _heads_numbers(rows: list[Line], at: int) -> bool:
    """Whether a row is all words that occur nowhere else, some of them above numbers."""
    fields = rows[at][1]
    above, below = [row for _, row in rows[:at]], [row for _, row in rows[at + 1 :]]
    if any(field == "NA" or is_number(field) or is_total_word(field) for field in fields):
        return False
    if any(a == b != "" for row in above + below for a, b in zip(row, fields, strict=False)):
        return False
    pairs = zip(fields, zip_longest(*below, fillvalue=""), strict=False)
    return any(field[:1].isalpha() and _is_numeric(column) for field, column in pairs)


def _lacks_corner(
    header: list[str], body: list[list[str]], is_row_name: Callable[[str], bool]
) -> bool:
    """Whether the header is one short because the rows start with names, as R writes them."""
    if not body or any(len(row) != len(header) + 1 for row in body[:3]) or not all(header):
        return False
    names = [row[0] for row in body]
    if len(set(names)) < len(names) or not any(row[-1] for row in body):
        return False
    if not any(map(is_number, body[0])):
        # A title can be one field short of the header, too.
        return False
    return all(map(is_row_name, names))


def _header_span(rows: list[Line], full: int, depth: int) -> tuple[int, int]:
    """The first and last rows of a header of `depth` rows, one of which is the first full row."""
    for first in range(max(full - depth + 1, 0), full + 1):
        if depth == 1 or any(rows[first][1][1:]):
            break
    if first + depth > len(rows):
        raise LoglinError(
            f"across= names {depth} variables, so the file needs {depth} header rows."
        )
    return first, first + depth - 1


def _with_stub_names(
    header: list[list[str]], below: list[str], variables: Iterable[str]
) -> tuple[list[list[str]], bool]:
    """The header without the names of the variables that run across, which pandas writes in it.

    The row variables may then be named in the row `below`; the result says whether they are.
    """
    folded = {name.casefold() for name in variables}
    cleared = [["" if field.casefold() in folded else field for field in row] for row in header]
    pairs = list(zip_longest(cleared[-1], below, fillvalue=""))
    if any(heading and name for heading, name in pairs):
        return cleared if len(header) > 1 else header, False
    return [*cleared[:-1], [heading or name for heading, name in pairs]], True


def _headings(
    header: list[list[str]], body: list[list[str]], is_row_name: Callable[[str], bool]
) -> list[tuple[str, ...]]:
    """Each field's headings from top to bottom. An upper heading spans the empty ones after it."""
    if _lacks_corner(header[-1], body, is_row_name):
        header = [["", *row] for row in header]
    headings: list[tuple[str, ...]] = []
    for stack in zip_longest(*header, fillvalue=""):
        left = headings[-1] if headings else ("",)
        # A group of columns ends with its total.
        if stack[-1] and all(left) and not is_total_word(left[-1]):
            spanned = next(depth for depth, part in enumerate(stack) if part)
            stack = (*left[:spanned], *stack[spanned:])
        headings.append(stack)
    return headings


def _require_names(
    headings: list[tuple[str, ...]],
    columns: Sequence[Sequence[str]],
    place: str,
    skipped: list[str],
) -> None:
    """Refuse a first row that is plainly data, which would be lost as a header."""
    pairs = [(heading[0], column) for heading, column in zip(headings, columns, strict=False)]
    above_numbers = [name for name, column in pairs if _is_numeric(column)]
    recurs = any(name in column and not _is_numeric(column) for name, column in pairs if name)
    repeats = len(set(above_numbers)) < len(above_numbers)
    if not above_numbers or not all(map(is_number, above_numbers)):
        return
    if skipped:
        raise LoglinError(
            f"{place.title()} looks like data, but {skipped[0]} does not name each of its "
            f"{len(headings)} fields. Name every column, and put quotes around any value that "
            "holds the separator."
        )
    if recurs or repeats:
        raise LoglinError(
            f"{place.title()} looks like data, not like a header. "
            "Put a row above it with a name for every column."
        )


def _refuse_second_header(columns: Sequence[Sequence[str]], place: str) -> None:
    """Refuse a first row with words in all the numeric columns: units, or more headings."""
    tops = [column[0] for column in columns if len(column) > 2 and _is_numeric(column[1:])]
    if len(tops) > 1 and all(top not in ("", "NA") and not is_number(top) for top in tops):
        raise LoglinError(
            f"{place.title()} has {tops[0]!r} and other words where the rows below have numbers. "
            "Remove a row of units; for a second header row, name a variable for each in across=; "
            "for labels, give levels=."
        )


def _positions(
    headings: list[tuple[str, ...]], columns: Sequence[Sequence[str]], is_crosstab: bool
) -> dict[str, int]:
    named: dict[int, object] = {}
    for at, (heading, column) in enumerate(zip(headings, columns, strict=False)):
        if any(heading):
            named[at] = heading
        elif any(column) and at == 0 and is_crosstab:
            named[at] = UNNAMED_ROWS
        elif at == len(headings) - 1 and _is_numeric(column):
            # Under a trailing separator, this is the end of a number cut at its comma.
            continue
        elif any(column) and (at > 0 or len(set(column)) < len(column)):
            named[at] = f"column {at + 1}"
    return dict(zip(column_names(list(named.values())), named, strict=True))


def _is_numeric(column: Sequence[str]) -> bool:
    values = set(column) - {"", "NA"}
    return bool(values) and all(map(is_number, values))


def _decimal_mark(columns: Sequence[Sequence[str]], separator: str) -> str | None:
    """The mark that the file's numbers agree on. With commas between fields, it is the point."""
    marked = [set(column) for column in columns if any("," in v or "." in v for v in column)]
    evident = set().union(*(evident_marks(c) for c in marked if _is_numeric(list(c))))
    if separator == ",":
        return None if "," in evident else "."
    return evident.pop() if len(evident) == 1 else None
