"""What a small text file is read as, a large one is too."""

from reading import cells_of, counts_of, refused

ROWS = "a,b,n\nx,u,1\nx,v,2\ny,u,3\ny,v,5\n"
CELLS = {"x u": 1, "x v": 2, "y u": 3, "y v": 5}


def test_labels_are_filled_down(write):
    assert cells_of(write("a,b,n\nx,u,1\n,v,2\ny,u,3\n,v,5\n"), "a b") == CELLS


def test_a_total_under_an_unknown_label(write):
    path = write(ROWS + "Base,,11\n")
    assert cells_of(path, "a b") == CELLS
    assert cells_of(path, "a") == {"x": 3, "y": 8}
    with refused("'Base' may be a total"):
        cells_of(write("a,n\nx,1\ny,2\nz,4\nBase,7\n"))


def test_a_padded_footnote_is_not_a_record(write):
    assert cells_of(write("a,b\nx,u\nx,v\ny,u\nSource: a poll,\n"), "a") == {"x": 2, "y": 1}


def test_an_assumed_code_page_is_noted(write):
    path = write("a,n\nдж,10\nщи,20\n".encode("cp1251"))
    assert any("encoding=" in note for note in counts_of(path).notes)
    assert not any("encoding=" in note for note in counts_of(path, encoding="cp1251").notes)


def test_an_outline_above_a_total_under_an_unknown_label(write):
    assert cells_of(write("a,b,n\nx,u,1\n,v,2\ny,u,3\n,v,5\nBase,,11\n"), "a b") == CELLS
