"""Excel and OpenDocument workbooks, whose table is found as in a text file."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from loglin.core.errors import LoglinError
from loglin.core.labels import label_of, match_name
from loglin.core.words import listing
from loglin.io.columns.cells import Coded, code_objects
from loglin.io.columns.column import Reading
from loglin.io.options import Settings
from loglin.io.store import MemoryStore
from loglin.io.text.dialect import IDLE, Line
from loglin.io.text.layout import HEAD_LINES, find_layout


def sheet_store(path: Path, settings: Settings) -> MemoryStore:
    """The table in the chosen sheet. Its cells are numbers, or the text that a person sees."""
    sheet = _read_sheet(path, settings.sheet)
    _, left = sheet.start or (0, 0)
    grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[*map(_value, row[left:])] for row in grid]
    lines = [*map(_as_line, range(1, len(rows) + 1), rows)]
    layout = find_layout(lines[:HEAD_LINES], settings, "row", lambda name: False)
    footer = layout.pattern.footer(lines[layout.body_line - 1 :])
    body = [n for n, fields in lines[layout.body_line - 1 :] if fields]
    del body[len(body) - len(footer) :]
    for number in body:
        if any(lines[number - 1][1][layout.pattern.width :]):
            raise layout.misfit(number, len(rows[0]))
    for top, bottom, column in _vertical_merges(sheet):
        # A merged label holds for each of its rows, but a merged count must not be repeated.
        for row in rows[top + 1 : bottom + 1] if top + 1 >= layout.body_line else ():
            if column == left or isinstance(rows[top][column - left], str):
                row[column - left] = rows[top][column - left]

    def cells(name: str, n_rows: int) -> Coded:
        column = [rows[number - 1][layout.positions[name]] for number in body[:n_rows]]
        is_default = settings.missing is None
        return code_objects([None if is_default and cell == "NA" else cell for cell in column])

    return MemoryStore(
        tuple(layout.positions),
        len(body),
        cells,
        Reading.of_text(settings, layout.marks),
        lambda row: f"row {body[row]:,}",
        (*layout.notes, *layout.pattern.note(footer)),
    )


def _as_line(number: int, row: Sequence[float | str]) -> Line:
    fields = [label_of(cell).strip() for cell in row]
    return number, [] if IDLE.fullmatch(" ".join(fields)) else fields


def _vertical_merges(sheet: CalamineSheet) -> list[tuple[int, int, int]]:
    """The first row, last row and column of each merged cell that is one column wide."""
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return []
    _, last = sheet.end or (0, -1)
    return [(top, bottom, left) for (top, left), (bottom, right) in ranges if left == right <= last]


def _read_sheet(path: Path, wanted: str | int | None) -> CalamineSheet:
    try:
        # Given a stream, calamine goes by the content and not by the name.
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            if wanted is None:
                return _only_sheet(book)
            return _load(book, _sheet_name(wanted, book.sheet_names))
    except PasswordError:
        raise LoglinError("The workbook has a password. Save a copy without one.") from None
    except CalamineError:
        raise LoglinError(
            "The file is a damaged or password-protected Excel workbook, or another kind of "
            "archive. Unpack it, or save it again without a password."
        ) from None


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _only_sheet(book: CalamineWorkbook) -> CalamineSheet:
    """The one visible sheet that holds anything."""
    sheets = [
        _load(book, about.name)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    filled = [sheet for sheet in sheets if sheet.start is not None]
    if not filled:
        raise LoglinError("The workbook is empty. It needs a header and at least one row.")
    if len(filled) > 1:
        names = listing([repr(sheet.name) for sheet in filled], most=12)
        raise LoglinError(f"The workbook has data in the sheets {names}. Choose one with sheet=.")
    return filled[0]


def _sheet_name(wanted: str | int, names: Sequence[str]) -> str:
    """A name comes before a position, since sheets are often named like 2024."""
    is_name = isinstance(wanted, str) and (wanted in names or not wanted.isdecimal())
    if not is_name and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    return match_name(str(wanted), names, "sheet")


def _value(cell: object) -> float | str:
    match cell:
        case bool():
            return str(cell).upper()
        case float():
            # A spreadsheet shows 15 digits, which hides the rounding errors of its formulas.
            return float(f"{cell:.15g}")
        case datetime():
            day = cell.date().isoformat()
            return day if cell.time() == time() else f"{day} {_value(cell.time())}"
        case time():
            return _clock(
                3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
            )
        case timedelta():
            return _clock(cell.total_seconds())
        case CellError():
            return cell.value
        case _:
            return " ".join(str(cell).splitlines())


def _clock(seconds: float) -> str:
    """`8:00`, or `8:00:30`."""
    minutes, second = divmod(round(abs(seconds)), 60)
    sign = "-" if seconds < 0 else ""
    return f"{sign}{minutes // 60}:{minutes % 60:02}" + (f":{second:02}" if second else "")
