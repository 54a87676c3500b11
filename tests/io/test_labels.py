import pandas as pd
import pytest
from reading import cells_of, counts_of, refused


def test_labels_stay_as_typed_in_natural_order(write):
    path = write('a,n\nNone,1\nYes,1\n01,1\n10,1\n2,1\n8:00,1\n"NA",1\n9.50,1\ntrue,1\n')
    levels = ("01", "2", "9.50", "10", "8:00", "NA", "None", "true", "Yes")
    assert counts_of(path).counts.levels["a"] == levels


def test_missing_values_are_left_out_and_counted_by_column(write):
    path = write("a,b\nx,u\nNA,v\n,v\ny, NA\nNA,NA\ny,u\n")
    assert cells_of(path) == {"x u": 1, "y u": 1}
    assert counts_of(path).notes == ("Left out 4 rows for missing values: 3 in a and 2 in b.",)
    assert cells_of(path, "b") == {"u": 2, "v": 2}
    assert cells_of(path, "a", keep_missing=True) == {"x": 1, "y": 2, "(missing)": 3}


def test_the_note_on_frequency_rows_gives_the_count_left_out(write):
    assert "1 row, with a count of 7," in counts_of(write("a,n\nx,1\n,7\ny,2\n")).notes[-1]


def test_missing_replaces_the_default_word(write):
    assert cells_of(write("a,n\nNA,1\n-9,2\nEU,4\n"), missing=[-9]) == {"NA": 1, "EU": 4}
    assert cells_of({"a": [1, 1, -9, 2]}, missing=-9) == {"1": 2, "2": 1}


def test_a_column_with_no_values_is_refused(write):
    with refused("Every row has a missing value: 2 in b"):
        cells_of(write("a,b,c\nx,,u\ny,,u\n"))


@pytest.mark.parametrize(
    ("usual", "other"), [("White", "WHITE"), ("no", "no."), ("a b", "a  b"), ("1", "1.0")]
)
def test_look_alikes_in_a_file_need_a_decision(write, usual, other):
    path = write(f"a,b\n{usual},u\n{other},u\n{usual},v\n{usual},u\n")
    with refused(r'\(line 3\).*case="merge".*case="keep"'):
        cells_of(path)
    assert cells_of(path, "a", case="merge") == {usual: 4}
    assert cells_of(path, "a", case="keep") == {usual: 3, other: 1}
    assert cells_of(path, "a", levels={"a": [usual, other]}) == {usual: 3, other: 1}
    assert cells_of(path, "a", levels={"a": [other]}, case="merge") == {other: 4}


def test_a_frame_keeps_its_cases():
    assert cells_of({"gene": ["AA", "Aa", "aa", "Aa"]}) == {"AA": 1, "Aa": 2, "aa": 1}


def test_unicode_forms_are_one_label(write):
    path = write("a,b\ncaf\u00e9 noir,u\ncafe\u0301\u00a0noir,u\nx,u\n")
    assert cells_of(path, "a") == {"caf\u00e9 noir": 2, "x": 1}


def test_declared_levels_give_the_order_and_empty_levels(write):
    path = write("Dose,n\nhigh,1\nlow,2\n")
    table = counts_of(path, levels={"dose": ["low", "mid", "high"]}).table()
    assert table.array.tolist() == [2, 0, 1]
    assert table.ordered == {"Dose"}
    with refused("'high' in line 2"):
        counts_of(path, levels={"dose": ["low"]})
    with refused("Did you mean 'Dose'"):
        counts_of(path, levels={"does": ["low"]})


def test_numbers_match_declared_levels_by_value(write):
    assert cells_of({"a": [1.0, 2.0, 1]}, levels={"a": ["2", 1]}) == {"2": 1, "1": 2}
    assert cells_of(write("a,n\n1.0,3\n2.50,4\n"), levels={"a": [2.5, 1]}) == {"2.5": 4, "1": 3}


@pytest.mark.parametrize("ordered", [True, False])
def test_a_categorical_keeps_its_own_levels(ordered):
    column = pd.Categorical(["b", "a", "b"], ["c", "b", "a"], ordered=ordered)
    table = counts_of(pd.DataFrame({"x": column})).table()
    assert table.levels["x"] == ("c", "b", "a")
    assert table.array.tolist() == [0, 2, 1]
    assert ("x" in table.ordered) == ordered
