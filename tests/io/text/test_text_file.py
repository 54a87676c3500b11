import gzip
import io
import subprocess
import sys

import pytest
from reading import cells_of, counts_of, refused, rows_of

from loglin import datasets
from loglin.io.text import decoding

CLEAN = "size,vote,count\ngroß,no,1204\ngroß,yes,14\nklein,no,80\nklein,yes,36\n"
CELLS = {"groß no": 1204, "groß yes": 14, "klein no": 80, "klein yes": 36}
LINES = CLEAN.splitlines()

VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", "    ").replace("\n", "  \n "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in LINES),
    "quoted and padded": "\n".join('"' + line.replace(",", '" , "') + '"' for line in LINES),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "blank rows": CLEAN.replace("14\n", "14\n\n  \n,,\n") + ",,\n\n",
    "title": "Votes by size\n\n" + CLEAN,
    "padded title": "Votes,,\n,,\n" + CLEAN,
    "export details": "Exported,by,Ann\nRows,in all,4\n\n" + CLEAN,
    "title as wide as spaced text": "Votes by size\n\n" + CLEAN.replace(",", " "),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "footnote": CLEAN + "\nSource: a poll\n",
    "numbered title": "Table 1 Votes\n" + CLEAN.replace(",", " "),
    "other line ends above the data": "Votes\n\r\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown": "\n".join(
        f"| {line.replace(',', ' | ')} |" for line in [LINES[0], "---,---,---", *LINES[1:]]
    ),
    "header case": CLEAN.replace("size,vote,count", "SIZE,Vote,COUNT"),
    "row names": "\n".join(
        [LINES[0], *(f'"{i}",{line}' for i, line in enumerate(LINES[1:]))]
    ).replace(",", " "),
    "index column": "\n".join(f"{i or ''},{line}" for i, line in enumerate(LINES)),
    "thousands": CLEAN.replace("1204", '"1,204"'),
    "thousands by a space": CLEAN.replace("1204", "1\u202f204"),
    "decimal commas": CLEAN.replace(",", ";").replace("1204", "1.204,0"),
    "exponent": CLEAN.replace("1204", "1.204e3"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, variant):
    assert cells_of(write(VARIANTS[variant]), "size vote") == CELLS


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_layout_adds_a_variable(write, variant):
    assert cells_of(write(VARIANTS[variant])) == CELLS


@pytest.mark.parametrize("head", [len(CLEAN) - 2, 1000])
def test_gzip(tmp_path, monkeypatch, head):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", head)
    path = tmp_path / "data.bin"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    assert cells_of(path) == CELLS
    path.write_bytes(path.read_bytes()[:-12])
    with refused("damaged"):
        cells_of(path)


def test_standard_input(write, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(write(CLEAN).read_bytes())))
    assert cells_of("-") == CELLS


def test_an_encoding_can_be_given(write):
    path = write("a,n\nдж,1\nщи,2\n".encode("cp1251"))
    assert cells_of(path, encoding="cp1251") == {"дж": 1, "щи": 2}
    with refused("encoding"):
        cells_of(path, encoding="utf-8")


def test_aligned_labels_may_have_several_words(write):
    path = write("home town   count\nNew York    3\nRio         4\nSan Luis Obispo  5\n")
    assert cells_of(path) == {"New York": 3, "Rio": 4, "San Luis Obispo": 5}


def test_one_column_of_labels_with_spaces(write):
    path = write("party\nstrong left\nweak left\nstrong left\n")
    assert cells_of(path) == {"strong left": 2, "weak left": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (CLEAN.replace("1204", "1,204"), "Line 2 has 4 fields"),
        (CLEAN.replace("\n", ",\n").replace("1204,", "1,204"), "Line 2 has 4 fields"),
        (CLEAN.replace("klein,no", "klein"), "Line 4 has 2 fields"),
        (CLEAN.replace("klein,no", '"klein,no'), "Line 4 has a quotation mark"),
        (CLEAN.split("\n", 1)[1], "Line 1 looks like data"),
        (CLEAN.replace("vote", "size"), "Two columns are named 'size'"),
        ("x,y\ncm,kg\n1,2\n3,4\n1,4\n1,2\n", "Line 2 has 'cm'"),
        ("a,b\nx,u\ny,v\na,b\nx,v\n", "header is repeated in line 4"),
        ("dose,n\n1,12,5\n2,3,5\n3,4,5\n", "line 1 does not name each of its 3 fields"),
        (
            "party n\nStrong left 12\nWeak left 5\nFar right 1\n",
            "line 1 does not name each of its 3",
        ),
        ("a b n\nx u 1\nNew York v 2\ny u 3\n", "Line 3 has 4 fields"),
        (b"PK\x03\x04" + bytes(40), "Excel"),
        (bytes(range(256)), "not text"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(write, content, message):
    with refused(message):
        cells_of(write(content))


def test_a_fault_far_below_the_head_is_named_by_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 200)
    path = tmp_path / "long.csv"
    for last, message in [("y,<5,", "'<5' in line 6,003"), ("y,1,204", "Line 6,003 has 3 fields")]:
        path.write_text("a,n,\n\n" + "x,1,\ny,2,\n" * 3000 + last + "\nx,-1,\n")
        with refused(message):
            cells_of(path)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_number_that_reads_two_ways_needs_the_decimal_mark(write, separator):
    path = write(f"a{separator}n\nx{separator}1.204\ny{separator}7\n")
    with refused("'1.204' in line 2.*decimal="):
        cells_of(path)
    assert cells_of(path, decimal=",") == {"x": 1204, "y": 7}
    assert cells_of(path, decimal=".") == {"x": 1.204, "y": 7}


def test_another_column_can_show_the_decimal_mark(write):
    rows = rows_of(write("x;y\n1,204;0,5\n3;2\n4;1\n"), "x")
    assert rows["x"].numbers().tolist() == [1.204, 3, 4]


def test_two_decimal_marks_in_a_column_are_refused(write):
    with refused("one decimal mark"):
        cells_of(write("a;n\nx;1,5\ny;2.5\nz;1\n"))


def test_quotes_sql_and_patterns_stay_text(write):
    name, label = "a'); DROP TABLE t; --", "it's \"x\", 'y'"
    write("other,n\nz,9\n", "it's 1.csv")
    path = write(f'"{name}",n\n"it\'s ""x"", \'y\'",2\nb,3\n', "it's [1].csv")
    assert cells_of(path, [name], missing="');--") == {label: 2, "b": 3}
    assert counts_of(path).name == "it's [1].csv"


def test_paths_that_lead_to_no_file(tmp_path):
    (tmp_path / "votes.csv").write_text(CLEAN)
    with refused("Did you mean 'votes.csv'"):
        cells_of(tmp_path / "vote.csv")
    with refused("no Parquet files"):
        cells_of(tmp_path)
    with refused("only Parquet"):
        cells_of(tmp_path / "*.csv")
    with refused("URL"):
        cells_of(f"file://{tmp_path}/votes.csv")


def test_a_small_file_needs_no_heavy_library():
    script = (
        "import sys; from loglin.io import counts, source; "
        "counts.find_counts(source.open_source(sys.argv[1]), []).tabulate(['Victim']).table(); "
        "print(*{'pandas', 'scipy', 'narwhals', 'duckdb'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, datasets.path("death_penalty")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize(("first", "later"), [("\n", "\r\n"), ("\r\n", "\n"), ("\n", "\r")])
def test_line_ends_may_change_below_the_head(tmp_path, monkeypatch, first, later):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 100)
    path = tmp_path / "joined.csv"
    path.write_bytes(f"a,b{first}{f'x,u{first}' * 500}{f'y,u{later}' * 500}".encode())
    assert cells_of(path) == {"x u": 500, "y u": 500}


def test_a_footnote_from_a_spreadsheet(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text(CLEAN + ",,\nSource: a poll,,\n")
    assert cells_of(path) == CELLS
    assert "below the table, from 'Source: a poll' in line 7." in counts_of(path).notes[-1]
