import io
import sys
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlwt
from reading import cells_of, counts_of, refused, rows_of

VOTES = [["size", "vote", "n"], ["big", "no", 12], ["big", "yes", 5], ["small", "no", 3]]
CELLS = {"big no": 12, "big yes": 5, "small no": 3}


@pytest.fixture
def book(tmp_path):
    def book(rows=None, merged=(), **sheets):
        workbook = openpyxl.Workbook()
        for name, content in (sheets or {"data": rows}).items():
            sheet = workbook.create_sheet(name)
            for row in content:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


def test_titles_margins_and_totals_are_passed_over(book):
    rows = [[], ["Votes"], [], *VOTES, ["Total", None, 20], [], ["Source: a poll"]]
    assert cells_of(book([[None, *row] for row in rows])) == CELLS


def test_a_workbook_on_standard_input(book, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(book(VOTES).read_bytes())))
    assert cells_of("-") == CELLS


def test_a_sheet_is_chosen_by_name_or_number(book):
    path = book(**{"old": [["a", "n"], ["x", 1]], "2024": VOTES})
    with refused("'old' and '2024'.*sheet="):
        cells_of(path)
    for sheet in ("2024", 2024, 3, "3"):
        assert cells_of(path, sheet=sheet) == CELLS
    assert cells_of(path, sheet="OLD") == {"x": 1}
    for sheet, message in [(9, "no sheet '9'"), (0, "from 1"), (1, "empty")]:
        with refused(message):
            cells_of(path, sheet=sheet)


def test_a_cross_tab_with_merged_cells(book):
    rows = [
        ["town", "sex", "old", None, "young", None],
        [None, None, "no", "yes", "no", "yes"],
        ["A", "f", 1, 2, 3, 4],
        [None, "m", 5, 6, 7, 8],
        ["B", "f", 9, 10, 11, 12],
        [None, "m", 13, 14, 15, 16],
    ]
    path = book(rows, merged=["A1:A2", "B1:B2", "C1:D1", "E1:F1", "A3:A4", "A5:A6"])
    table = counts_of(path, "town sex age vote", across=["age", "vote"]).table()
    assert table.array.ravel().tolist() == list(range(1, 17))


def test_a_merged_label_holds_for_each_of_its_rows(book):
    assert cells_of(book(VOTES, merged=["A2:A3"])) == CELLS


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        (date(2024, 3, 1), "2024-03-01"),
        (datetime(2024, 3, 1, 8, 30), "2024-03-01 8:30"),
        (time(8), "8:00"),
        (timedelta(hours=30, seconds=5), "30:00:05"),
        (True, "TRUE"),
        (2.0, "2"),
        ("01", "01"),
        ('two\nlines, "quoted"', 'two lines, "quoted"'),
    ],
)
def test_labels_are_what_a_person_sees(book, cell, label):
    assert cells_of(book([["a", "n"], [cell, 4], ["z", 1]]), "a") == {label: 4, "z": 1}


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_numbers_stay_numbers(book, decimal):
    rows = rows_of(book([["x", "y"], [1.204, 1], [3e-9, 2]]), "x", decimal=decimal)
    assert rows["x"].numbers().tolist() == [1.204, 3e-9]


def test_an_error_among_counts_is_refused_with_its_row(book):
    with refused("'#DIV/0!' in row 5"):
        cells_of(book([*VOTES, ["small", "yes", "#DIV/0!"]]))


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, r))}</table:table-row>" for r in VOTES
    )
    with zipfile.ZipFile(tmp_path / "votes.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="votes">{rows}</table:table>')
    assert cells_of(tmp_path / "votes.ods") == CELLS


def test_what_is_not_a_whole_workbook_is_refused(book):
    path = book(VOTES)
    for content in (path.read_bytes()[:900], b"\xd0\xcf\x11\xe0" + bytes(600)):
        path.write_bytes(content)
        with refused("damaged"):
            cells_of(path)
    path.write_text("a,n\nx,1\n")
    with refused("Leave out sheet="):
        cells_of(path, sheet=1)


def test_the_old_excel_format(tmp_path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    sheet.write(0, 0, "Votes")
    sheet.write_merge(3, 4, 0, 0, "groß")
    rows = [["size", "day", "n"], [None, date(2024, 3, 1), 12], [None, date(2024, 3, 2), 5]]
    rows += [["klein", date(2024, 3, 1), 3], ["Total", None, 20], [], ["Source: a poll"]]
    for top, row in enumerate(rows, 2):
        for left, cell in enumerate(row):
            style = xlwt.easyxf(num_format_str="D-MMM-YY" if isinstance(cell, date) else "General")
            if cell is not None:
                sheet.write(top, left, cell, style)
    workbook.save(path := tmp_path / "book.xls")
    assert cells_of(path) == {"groß 2024-03-01": 12, "groß 2024-03-02": 5, "klein 2024-03-01": 3}


def test_a_workbook_with_macros(book, tmp_path):
    plain = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
    with_macros = b"application/vnd.ms-excel.sheet.macroEnabled.main+xml"
    path = tmp_path / "book.xlsm"
    with zipfile.ZipFile(book(VOTES)) as source, zipfile.ZipFile(path, "w") as target:
        assert plain in source.read("[Content_Types].xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(plain, with_macros))
        target.writestr("xl/vbaProject.bin", b"never opened")
    assert cells_of(path) == CELLS
