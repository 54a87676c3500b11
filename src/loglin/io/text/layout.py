"""Where the table is among the rows of a text file or a sheet: its header and columns."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from loglin.core.errors import LoglinError
from loglin.core.words import counted
from loglin.io.columns.notation import evident_marks, is_number
from loglin.io.options import Settings
from loglin.io.store import column_names
from loglin.io.text import questionnaire
from loglin.io.text.dialect import Line
from loglin.io.text.footer import RowPattern
from loglin.io.tidy.total_words import is_total_word

# The name of a cross-tab's row variable where its corner is empty.
UNNAMED_ROWS = "row"
# The layout is found from so many lines.
HEAD_LINES = 200

_MAX_TITLE_LINES = 20


@dataclass(frozen=True)
class Layout:
    header_line: int
    body_line: int
    """The number of the first line of data."""
    positions: dict[str, int]
    """Each column's field. Row names and empty columns are not listed."""
    sample: list[list[str]]
    """The first rows of data."""
    pattern: RowPattern
    marks: set[str]
    """The decimal marks that their numbers show."""
    measures: set[int]
    """The fields whose numbers mostly differ, so that coding them would cost more than it saves."""
    notes: tuple[str, ...]

    def misfit(self, number: int, n_fields: int) -> LoglinError:
        unit = self.pattern.unit
        return LoglinError(
            f"{unit.title()} {number:,} has {counted(n_fields, 'field')}, but the header on "
            f"{unit} {self.header_line} has {self.pattern.width}. Fill in what is missing, put "
            "quotes around any value that holds the separator, or give separator=."
        )


def find_layout(
    rows: list[Line], settings: Settings, unit: str, is_row_name: Callable[[str], bool]
) -> Layout:
    """The layout of the first rows. `unit` is what messages call one: a line or a row."""
    filled = _down_to_last_data([row for row in rows if row[1]])
    if not filled:
        raise LoglinError("The file is empty. It needs a header and at least one row.")
    depth = max(len(settings.across), 1)
    full = _first_header_row(filled, depth, is_row_name, bool(settings.across))
    first, last = _header_span(filled, full, depth)
    header = [fields for _, fields in filled[first : last + 1]]
    skipped = [f"{unit} {n}" for n, row in filled[:first] if sum(map(bool, row)) > 1]
    place = f"{unit} {filled[first][0]}"
    notes = [f"The header is on {place}; the {unit}s above it are left out."] if skipped else []

    below = [row for row in rows if row[0] > filled[last][0] and row[1]]
    body = [fields for _, fields in below]
    if settings.across and body:
        header, n_more = _with_stub_names(header, body[0], settings.across)
    elif questionnaire.lists_options(header[0], body[: len(filled) - last - 1]):
        header.append([x if x not in questionnaire.PLAIN_ANSWER else "" for x in body[0]])
        n_more = 1
        notes.append(f"{unit.title()} {below[0][0]} is taken to name the options of the questions.")
    elif n_more := questionnaire.count_wording_rows(header[0], body):
        notes.append(
            f"Left out {counted(n_more, unit)} of wording under the column names, "
            f"from {unit} {below[0][0]}."
        )
    body_line = below[n_more][0] if below[n_more:] else sys.maxsize
    rows = [row for row in rows if row[0] >= body_line]
    width = max(map(_reach, header))
    footer = RowPattern.of(rows, width, unit).footer(rows)
    body = body[n_more : len(body) - len(footer)]

    headings = _headings(header, body, is_row_name)
    columns = list(zip_longest(*body, fillvalue="")) if body else []
    columns += [()] * (len(headings) - len(columns))
    if not settings.across:
        _require_names(headings, columns, place, skipped)
    if not settings.levels:
        missing = settings.missing or ()
        questionnaire.refuse_second_header(header[0], body, missing, f"{unit} {body_line}")
    positions = _positions(headings, columns, bool(settings.across))
    flagged = [at for at in range(len(headings)) if settings.across and _are_flags(columns, at)]
    width = max([width, *(at + 1 for at in (*positions.values(), *flagged))])
    pattern = RowPattern.of(rows, width, unit)
    numeric = {at: set(column) for at, column in enumerate(columns) if _is_numeric(column)}
    marks = evident_marks(chain(*numeric.values()))
    measures = {at for at, values in numeric.items() if 2 * len(values) > HEAD_LINES}
    return Layout(
        filled[last][0], body_line, positions, body, pattern, marks, measures, tuple(notes)
    )


def _reach(row: list[str]) -> int:
    """The number of fields, without any empty ones at the end."""
    return max((at for at, field in enumerate(row, 1) if field), default=0)


def _down_to_last_data(rows: list[Line]) -> list[Line]:
    """The rows without the last ones that a long footer could fill, which would hide the header."""
    reaches = {n: _reach(row) for n, row in rows if any(map(is_number, row[1:]))}
    shared = [reach for reach, n_rows in Counter(reaches.values()).items() if n_rows > 1]
    ends = [n for n, reach in reaches.items() if shared and reach >= max(shared)]
    ends = ends or [n for n, row in rows if _reach(row) > 1][1:]
    return [row for row in rows if not ends or row[0] <= ends[-1]]


def _first_header_row(
    rows: list[Line], depth: int, is_row_name: Callable[[str], bool], is_crosstab: bool
) -> int:
    """The first row that has a name for each column in use, unless a clearer header follows."""
    body = [fields for _, fields in rows[len(rows) // 2 :]]
    width = _usual_width([*(fields for _, fields in rows), *body])
    uses = Counter(at for fields in body for at, field in enumerate(fields[:width]) if field)
    in_use = [at for at, n_rows in uses.items() if at and 2 * n_rows >= len(body)]

    def is_full(at: int) -> bool:
        fields, below = rows[at][1], [row for _, row in rows[at + 1 :]]
        if _lacks_corner(fields, below, is_row_name):
            return True
        is_title = width > 1 and not any(fields[1:])
        # In a header of several rows, a column of labels may be named on an upper one.
        header = [row for _, row in rows[max(at - depth + 1, 0) : at + 1]]
        # The next row may name the row variables, or the options of a question.
        names_stub = is_crosstab and below and _reach(below[0]) < _reach(fields) - 1
        if names_stub or (any(fields[1:2]) and questionnaire.lists_options(fields, below)):
            header.append(below[0])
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
) -> tuple[list[list[str]], int]:
    """The header without the names of the variables that run across, which R and pandas write.

    The row variables may then be named in the row `below`; the result says whether they are.
    """
    folded = {name.casefold() for name in variables}
    cleared = [["" if field.casefold() in folded else field for field in row] for row in header]
    pairs = list(zip_longest(cleared[-1], below, fillvalue=""))
    n_stub = _reach(below)
    names_more = any(name and not heading for heading, name in pairs[1:])
    # Eurostat names the variable that runs across in the corner, and those of the rows so.
    names_more |= below[0].endswith(("(Labels)", "(Codes)"))
    is_stub = names_more and n_stub < _reach(header[-1]) - 1
    if not is_stub and any(heading and name for heading, name in pairs):
        return cleared if len(header) > 1 else header, False
    if is_stub:
        cleared = [[""] * n_stub + row[n_stub:] for row in cleared]
    return [*cleared[:-1], [name or heading for heading, name in pairs]], True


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
            "holds the separator. For a cross-tab, give across=."
        )
    if recurs or repeats:
        raise LoglinError(
            f"{place.title()} looks like data, not like a header. "
            "Put a row above it with a name for every column."
        )


def _positions(
    headings: list[tuple[str, ...]], columns: Sequence[Sequence[str]], is_crosstab: bool
) -> dict[str, int]:
    named: dict[int, object] = {}
    for at, (heading, column) in enumerate(zip(headings, columns, strict=False)):
        if any(heading) and (any(column) or not is_crosstab or not column):
            named[at] = heading
        elif any(column) and at == 0 and is_crosstab:
            named[at] = UNNAMED_ROWS
        elif is_crosstab and _are_flags(columns, at):
            continue
        elif at == len(headings) - 1 and _is_numeric(column):
            # Under a trailing separator, this is the end of a number cut at its comma.
            continue
        elif any(column) and (at > 0 or len(set(column)) < len(column)):
            named[at] = f"column {at + 1}"
    return dict(zip(column_names(list(named.values())), named, strict=True))


def _are_flags(columns: Sequence[Sequence[str]], at: int) -> bool:
    """Whether a column qualifies the numbers on its left, as with p for provisional."""
    flags = [cell for cell in columns[at] if cell]
    return bool(at and flags) and _is_numeric(columns[at - 1]) and not any(map(is_number, flags))


def _is_numeric(column: Sequence[str]) -> bool:
    values = set(column) - {"", "NA"}
    return bool(values) and all(map(is_number, values))
