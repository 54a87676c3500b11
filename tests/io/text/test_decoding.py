import pytest
from reading import cells_of, counts_of, refused

from loglin.io.text import decoding


@pytest.mark.parametrize("block_bytes", [4, 6, 64])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("label", ["≥65", "Ã©", "CO₂", "ж", "衝即", "🙂"])
def test_unicode_is_never_a_code_page(tmp_path, monkeypatch, label, encoding, block_bytes):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block_bytes)
    (path := tmp_path / "data.csv").write_text(f"a,n\nx,1\n{label},2\n", encoding)
    assert cells_of(path) == {"x": 1, label: 2}
    assert not any("encoding" in note for note in counts_of(path).notes)


@pytest.mark.parametrize(("encoding", "is_noted"), [("cp1252", True), ("utf-8", False)])
def test_the_first_accent_may_come_last(write, encoding, is_noted):
    path = write(("a,b\n" + "x,u\n" * 3000 + "Doña €,u\n").encode(encoding))
    assert cells_of(path, "a") == {"x": 3000, "Doña €": 1}
    assert any("encoding=" in note for note in counts_of(path).notes) == is_noted


def test_a_declaration_in_the_text_is_only_text(write):
    path = write('<?xml encoding="cp1251"?>\n\na,n\né,1\nx,2\n')
    assert cells_of(path) == {"é": 1, "x": 2}


def test_bytes_that_are_not_in_the_given_encoding(write):
    with refused("not text that is all in the encoding utf-8"):
        cells_of(write(b"a,b\n" + b"x,u\n" * 3000 + b"\xf1,u\n"), encoding="utf-8")
