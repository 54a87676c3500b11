import pandas as pd
import pytest
from reading import cells_of, counts_of, refused, rows_of

BODY = "a,b,n\nx,u,1\nx,v,2\ny,u,30\ny,v,40\n"
CELLS = {"x u": 1, "x v": 2, "y u": 30, "y v": 40}


@pytest.mark.parametrize(
    "totals",
    [
        "Total,,73",
        ",TOTAL:,73",
        "All,All,73",
        "x,Total,3\ny,Total,70",
        "x,Total,3\ny,Total,70\nTotal,u,31\nTotal,v,42\nTotal,Total,73",
        "x Total,,3\ny Total,,70\nGrand Total,,73",
        "x,,3\ny,,70",
    ],
)
def test_totals_are_left_out_even_if_labelled_in_a_column_summed_over(write, totals):
    path = write(f"{BODY}{totals}\n")
    assert cells_of(path, "a b") == CELLS
    assert cells_of(path, "a") == {"x": 3, "y": 70}
    assert cells_of(path, "b") == {"u": 31, "v": 42}
    assert "of totals" in counts_of(path, "a").notes[-1]


def test_a_frame_loses_its_totals_too():
    frame = pd.DataFrame({"a": pd.Categorical(["x", "y", "Total"]), "n": [1, 2, 3]})
    assert counts_of(frame).counts.levels == {"a": ("x", "y")}


@pytest.mark.parametrize("variables", ["a", "b"])
def test_a_total_that_does_not_add_up_is_refused(write, variables):
    with refused("'Total' in line 6.* 74 .* 73"):
        cells_of(write(BODY + "Total,,74\n"), variables)


def test_rounded_shares_may_miss_their_total(write):
    assert len(cells_of(write("a,n\nx,33.3\ny,33.3\nz,33.3\nTotal,100\n"))) == 3


def test_a_label_that_only_resembles_a_total_is_a_level(write):
    path = write("a,n\nAll,5\nSome,3\nTotal hip,4\n")
    assert cells_of(path) == {"All": 5, "Some": 3, "Total hip": 4}


def test_a_declared_total_is_a_level(write):
    path = write("a,n\nTotal,5\nPartial,3\n")
    assert cells_of(path, levels={"a": ["Partial", "Total"]}) == {"Partial": 3, "Total": 5}


def test_records_may_have_a_level_named_total(write):
    path = write("surgery,week\nTotal,1\nTotal,2\nPartial,1\nPartial,2\n")
    assert set(cells_of(path).values()) == {1}
    assert rows_of(path, "surgery week").n_rows == 4


def test_a_total_below_records(write):
    path = write("id,x,y\n1,1,5\n2,1,5\n3,2,7\n4,2,1\nTotal,6,18\n")
    assert cells_of(path, "x", count=False) == {"1": 2, "2": 2}
    assert rows_of(path, "y")["y"].numbers().tolist() == [5, 5, 7, 1]
    with refused("'Total' in line 5"):
        rows_of(write("id,y\n1,5\n2,5\n3,7\nTotal,18\n"), "y")


def test_labels_typed_once_for_each_group_are_filled_down(tmp_path):
    path = tmp_path / "outline.csv"
    path.write_text("a,b,n\nx,u,1\n,v,2\n,Total,3\ny,u,30\n,v,40\n,Total,70\nTotal,,73\n")
    assert cells_of(path) == CELLS
    assert "Each empty cell of a is given the label above it." in counts_of(path).notes


def test_a_last_row_that_adds_up_under_another_name(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(BODY + "Base,,73\n")
    assert cells_of(path, "a") == {"x": 3, "y": 70}
    path.write_text("a,u,v\nx,1,2\ny,3,5\nz,4,1\nBase,8,8\n")
    assert cells_of(path, "b", across="b") == {"u": 8, "v": 8}
    path.write_text("a,n\nx,10\ny,20\nz,5\nBase,35\n")
    with refused("'Base' may be a total"):
        cells_of(path)
    assert len(cells_of(path, levels={"a": ["x", "y", "z", "Base"]})) == 4
