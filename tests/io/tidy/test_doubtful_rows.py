"""Rows and blanks that resemble totals, outlines or footnotes, and may be data."""

import pytest
from reading import cells_of, counts_of, refused, rows_of

BLANK_IS_MISSING = {"missing": ["", "NA"]}


@pytest.mark.parametrize(
    "text", ["a,b,n\nyes,m,10\n,m,3\nno,f,7\n,f,2\n", "b,a,n\nm,yes,10\nm,,3\nf,no,7\nf,,2\n"]
)
def test_blanks_that_set_rows_apart_are_not_filled_down(write, text):
    path = write(text)
    with refused("empty cells of a may stand for"):
        cells_of(path, "a")
    assert cells_of(path, "a", **BLANK_IS_MISSING) == {"yes": 10, "no": 7}
    assert cells_of(path, "a", keep_missing=True) == {"yes": 10, "no": 7, "(missing)": 5}


@pytest.mark.parametrize("label", ["Both", "ALL", "All of the time"])
def test_one_small_sum_does_not_prove_a_total(write, label):
    path = write(f"a,n\nLeft,3\n{label},7\nRight,4\n")
    with refused(f"line 3 .* '{label}' may be a total"):
        cells_of(path)
    assert cells_of(path, levels={"a": ["Left", label, "Right"]})[label] == 7


def test_a_large_sum_does(write):
    assert cells_of(write("a,n\nAll,700\nMen,310\nWomen,390\n")) == {"Men": 310, "Women": 390}


def test_a_missing_label_may_have_the_sum_of_the_other_counts(write):
    path = write("a,n\n,5\nx,2\ny,3\n")
    with refused("its empty a may be a total"):
        cells_of(path)
    assert "with a count of 5, for missing" in counts_of(path, **BLANK_IS_MISSING).notes[-1]


def test_a_level_named_total_may_tie_with_the_others(write):
    path = write("hip,y\nTotal,1\nPart,1\nPart,0\nTotal,1\nPart,1\nTotal,0\nPart,0\n")
    assert rows_of(path, "hip y").n_rows == 7
    assert cells_of(path, "hip y") == {"Part 0": 2, "Part 1": 2, "Total 0": 1, "Total 1": 2}


def test_subtotals_of_records_are_left_out(write):
    path = write("g,id,y\nx,a,1\nx,b,2\nx,Total,3\nz,a,4\nz,b,5\nz,Total,9\n")
    assert rows_of(path, "g y")["y"].numbers().tolist() == [1, 2, 4, 5]


def test_a_record_that_is_a_sum_in_one_column_only_is_not_dropped(write):
    with refused("'Total' in line 4"):
        rows_of(write("hip,x,y\nPart,1,3\nPart,2,9\nTotal,3,2\nPart,0,4\n"), "x y")


def test_an_empty_remark_does_not_make_a_record_a_total(write):
    path = write("hip,remark\nPart,\nTotal,\nPart,late\nNone,\n")
    assert cells_of(path, "hip") == {"None": 1, "Part": 2, "Total": 1}


@pytest.mark.parametrize("label", ["All", ""])
def test_a_last_row_of_sums_is_no_observation(write, label):
    path = write(f"town,x,y\na,1,3\nb,2,9\nc,4,2\n{label},7,14\n")
    assert rows_of(path, "x y")["y"].numbers().tolist() == [3, 9, 2]
    with refused("y in line 5 is the sum"):
        rows_of(path, "y")


def test_a_last_record_that_is_cut_short_is_no_footnote(write):
    with refused("Line 5 has 1 field"):
        cells_of(write("a,b\nvery good,x\nbad,y\nbad,x\nvery good\n"))


@pytest.mark.parametrize("placeholder", [".", "N/A", "NULL", "-"])
def test_numbers_among_many_placeholders_are_no_factor(write, placeholder):
    path = write("y,x\n3,1.5\n9,@\n2,@\n4,7.2\n5,@\n".replace("@", placeholder))
    column = rows_of(path, "x")["x"]
    assert column.is_slope
    with refused("list it in missing="):
        column.numbers()
    assert rows_of(path, "x", missing=placeholder)["x"].missing().sum() == 3
