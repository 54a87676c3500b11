import pandas as pd
import pytest
from reading import cells_of, counts_of, refused, rows_of

CELLS = {"x u": 1, "x v": 2, "y u": 30, "y v": 45}


@pytest.mark.parametrize(
    "content",
    [
        "a,u,v\nx,1,2\ny,30,45\n",
        "Title,,,\n,,,\na,u,v,Total\nx,1,2,3\ny,30,45,75\nTotal,31,47,78\n",
        "a,All,u,v\nAll,78,31,47\nx,3,1,2\ny,75,30,45\n",
        "b,u,v\na,,\nx,1,2\ny,30,45\n",
        ",u,v\nx,1,2\ny,30,45\n",
        "   u   v\nx  1   2\ny  30  45\n",
    ],
)
@pytest.mark.parametrize("across", ["b", {"b": ["u", "v"]}])
def test_a_cross_tab_gives_its_cells(write, content, across):
    assert cells_of(write(content), across=across) == CELLS


def test_listed_columns_give_the_order(write):
    table = counts_of(write("a,u,v\nx,1,2\ny,30,45\n"), "b", across={"b": ["v", "u"]}).table()
    assert (table.levels["b"], table.array.tolist(), table.ordered) == (("v", "u"), [47, 31], {"b"})


def test_a_named_numeric_column_is_a_variable(write):
    path = write("a,dose,u,v\nx,10,1,2\nx,20,3,4\n")
    assert cells_of(path, "dose b", across="b") == {"10 u": 1, "10 v": 2, "20 u": 3, "20 v": 4}
    with refused("dose may be a variable"):
        cells_of(path, "a b", across="b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,when,u,v\nx,2019,1,2\ny,2020,3,4\n", "when may be a variable"),
        ("a,u,v,w\nx,1,2,3\ny,30,45,75\n", "b = w may be a total"),
        ("a,u,v,% u\nx,1,3,25\ny,3,1,75\n", "% u may be"),
        ("a,u,v,Total\nx,1,2,3\ny,30,45,76\n", "Total is 76 in line 3"),
        ("a,u,v\nx,1,2\ny,30,45\nTotal,32,46\n", "'Total' in line 4"),
        ("a,u,v\nx,1,<5\ny,30,<5\n", "'<5' in line 2"),
        ("a,u,v\nw,1,2\nx,1,\ny,30,4\nz,3,\n", "v is missing in line 3"),
        ("a,u\nx,1\ny,2\n", "two or more numeric columns"),
        ("a,b,v\nx,1,2\ny,3,4\n", "b is already a column"),
    ],
)
def test_a_doubtful_cross_tab_is_refused(write, content, message):
    with refused(message):
        cells_of(write(content), "a b", across="b")


@pytest.mark.parametrize(
    "header",
    [
        ",I,,II,\ntime,1,2,1,2",
        "time,I,I,II,II\n,1,2,1,2",
        "histology,I,,II,\ntime,1,2,1,2",
        "Deaths,,,,\n,I,I,II,II\ntime,1,2,1,2",
        "histology,I,,II,\nstage,1,2,1,2\ntime,,,,",
    ],
)
@pytest.mark.parametrize(
    "across", [["histology", "stage"], {"histology": ["I", "II"], "stage": [1, 2]}]
)
def test_a_header_row_for_each_variable(write, header, across):
    path = write(f"{header}\n0,9,12,5,4\n2,2,7,3,1\n")
    table = counts_of(path, "time histology stage", across=across).table()
    assert table.array.tolist() == [[[9, 12], [5, 4]], [[2, 7], [3, 1]]]


def test_totals_under_two_header_rows(write):
    path = write(",I,,,II,,,\nt,1,2,Total,1,2,Total,Total\na,9,1,10,5,4,9,19\nb,2,7,9,3,1,4,13\n")
    assert cells_of(path, "h", across=["h", "s"]) == {"I": 19, "II": 13}


def test_a_pandas_cross_tab_with_margins():
    frame = pd.DataFrame({"a": list("xxxyy"), "b": list("uvvuv"), "c": list("ppqqq")})
    wide = pd.crosstab(frame.a, frame.b, margins=True)
    assert cells_of(wide, across="b") == cells_of(frame, "a b")
    wide = pd.crosstab(frame.a, [frame.b, frame.c], margins=True)
    assert cells_of(wide, across=["b", "c"]) == cells_of(frame)


def test_a_cross_tab_as_rows(write):
    rows = rows_of(write("a,u,v\nx,1,2\ny,30,45\n"), "count a b", across="b")
    assert rows["count"].numbers().tolist() == [1, 2, 30, 45]
    assert rows["b"].factor().codes.tolist() == [0, 1, 0, 1]
    assert rows.row_name(2) == "line 3"
