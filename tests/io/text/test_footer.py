import pytest
from reading import cells_of, counts_of, refused

COUNTS = "a,b,n\n" + "".join(f"{a},{b},{10 + i * i}\n" for i, a in enumerate("xyz") for b in "uv")
RECORDS = "a,b,c\n" + "x,u,p\ny,v,p\ny,u,q\n" * 80
PAIRS = "a,b\n" + "x,u\ny,v\ny,u\n" * 10

FOOTERS = [
    "\nNotes\n1,Provisional figures\n2,Revised\n",
    '\nFootnotes:\n1,"Data, revised"\n',
    "\n\nSymbol legend:\n..,not available\nx,suppressed\n",
    "\nHow to cite: Office. Table 1, 2024, page 3\n",
    "__________\n© Office, 2024\nStand: 01.03.2024\n",
    "(4 rows affected)\n",
    ",,\nGenerated,2024-03-01,\nUser,ann,\n",
    "\nQuery\nYear,2020\nRegion,all\n",
    "* provisional\n",
    ",,\nLegend,,\nx,Exposed,\ny,Not exposed,\n",
    "\nx = exposed, y = not exposed, n = number\n",
    "\nSource,Office,2024\n",
    "Counts may not add up,,\n",
]


@pytest.mark.parametrize("footer", FOOTERS)
def test_text_below_counts_is_left_out_with_a_note(export, footer):
    path = export(COUNTS + footer)
    assert cells_of(path, "a") == {"x": 20, "y": 22, "z": 28}
    assert "of text below the table" in counts_of(path).notes[-1]


@pytest.mark.parametrize("footer", FOOTERS)
def test_text_below_records_is_no_record(write, footer):
    assert cells_of(write(RECORDS + footer), "a") == {"x": 80, "y": 160}


def test_a_footer_may_be_longer_than_the_table(tmp_path):
    notes = "".join(f"{number}. Something about this, and that\n" for number in range(900))
    (path := tmp_path / "long.csv").write_text(f"{COUNTS}\nNotes\n{notes}")
    assert counts_of(path).counts.total == 70


def test_a_footer_below_names_that_never_repeat(write):
    rows = "".join(f"N{i},C{i},{'ab'[i % 2]}\n" for i in range(500))
    assert cells_of(write(f"name,city,g\n{rows}\nMade by Ann\n"), "g") == {"a": 250, "b": 250}


@pytest.mark.parametrize(
    "last",
    [
        "c,w",
        "c,",
        "* other,none",
        "#5,z",
        "(b) other,new",
        "other:,new",
        "Source,w",
        "Don't know or refused,",
        ",no answer was given here",
        "\nz,w",
    ],
)
def test_an_unusual_last_record_is_kept(export, last):
    assert counts_of(export(f"{PAIRS}{last}\n"), keep_missing=True).counts.total == 31


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("id,name,g\n" + "".join(f"#{i},n{i},a\n" for i in range(300)), 300),
        ("g,why,how\n" + "yes,a,b\n" * 250 + "I do not know at all,,\n" * 30, 280),
        ("g,room\n" + "".join(f"{grade},r{grade}\n" * 150 for grade in "ABCDE"), 750),
        ("g,b,c\n" + "x,u,p\n" * 20 + "\nnew,thing,\nz,w,q\n", 22),
        ("g,b\n\nx,u\n\ny,v\n\nz,w\n\n", 3),
        ("g,n\nSource: TV,5\nSource: radio,7\n", 12),
        ("g\nyes\nno\nyes\n\nI do not know really\n", 4),
    ],
    ids=["numbered", "sentences", "sorted", "gap", "double-spaced", "sources", "one column"],
)
def test_rows_that_resemble_notes_are_kept(export, text, total):
    assert counts_of(export(text), "g").counts.total == total


def test_a_last_row_without_its_count_is_no_note(export):
    with refused("n is missing in (line|row) 4"):
        cells_of(export("a,n\nx,10\ny,20\nUnited States of America,\n"))


def test_data_below_a_note_are_not_dropped(export):
    with refused("8 looks like a note, but (line|row) 9"):
        cells_of(export(COUNTS + "Source: a poll,,\nx,w,5\n"))
