"""Excel and OpenDocument workbooks. A sheet is written out as CSV, and read like a text file."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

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
from loglin.io.options import Settings
from loglin.io.text.layout import find_layout

_HEAD_ROWS = 200


def write_sheet(path: Path, target: Path, settings: Settings) -> None:
    """Write the chosen sheet as UTF-8 CSV, whose lines have the numbers of its rows."""
    sheet = _read_sheet(path, settings.sheet)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    _, left = sheet.start or (0, 0)

    def lines(rows: Iterable[Sequence[object]]) -> Iterator[str]:
        return (_csv_line(row[left:], settings.decimal or ".") for row in rows)

    if merges := _vertical_merges(sheet):
        header_line = find_layout(list(lines(rows[:_HEAD_ROWS])), settings).header_line
        for top, bottom, column in merges:
            # A merged label holds for each of its rows, but a merged count must not be repeated.
            for row in rows[top + 1 : bottom + 1] if top >= header_line else ():
                if column == left or isinstance(rows[top][column], str):
                    row[column] = rows[top][column]
    with target.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(lines(rows))


def _vertical_merges(sheet: CalamineSheet) -> list[tuple[int, int, int]]:
    """The first row, last row and column of each merged cell that is one column wide."""
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return []
    _, last = sheet.end or (0, -1)
    return [(top, bottom, left) for (top, left), (bottom, right) in ranges if left == right <= last]


def _csv_line(cells: Sequence[object], decimal: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([_as_shown(cell, decimal) for cell in cells])
    return line.getvalue()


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


def _as_shown(cell: object, decimal: str) -> str:
    match cell:
        case bool():
            return str(cell).upper()
        case float():
            # A spreadsheet shows 15 digits, which hides the rounding errors of its formulas.
            return label_of(float(f"{cell:.15g}")).replace(".", decimal)
        case datetime():
            day = cell.date().isoformat()
            return day if cell.time() == time() else f"{day} {_as_shown(cell.time(), decimal)}"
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
