"""The weight that an SPSS file names."""

import struct

import pandas as pd
import pyreadstat
import pytest
from reading import refused

import loglin as ll

CASES = pd.DataFrame(
    {"TOWN": ["a name of 20 letters"] * 4, "SEX": [1, 1, 2, 2], "WT": [2.0, 4, 6, 8], "Y": range(4)}
)


@pytest.fixture(params=["sav", "zsav", "por"])
def weighted(request, tmp_path):
    """pyreadstat writes no weight, so it is put into the file's header."""
    path = tmp_path / "cases"
    if request.param == "por":
        pyreadstat.write_por(CASES, path)
        text = b"".join(path.read_bytes().splitlines())
        at = text.index(b"/7", 464) + 1
        text = text[:at] + b"62/WT" + text[at:]
        path.write_bytes(b"".join(text[i : i + 80] + b"\r\n" for i in range(0, len(text), 80)))
        return path
    pyreadstat.write_sav(
        CASES,
        path,
        column_labels=["Where", "Who", "Weight", "Visits"],
        missing_ranges={"SEX": [{"lo": 8, "hi": 9}]},
        compress=request.param == "zsav",
    )
    content = path.read_bytes()
    # The text takes three variable records.
    path.write_bytes(content[:76] + struct.pack("<i", 5) + content[80:])
    return path


def test_the_weight_is_the_count(weighted):
    table = ll.table(weighted, ["SEX"])
    assert table.array.tolist() == [6, 14]
    assert "weighted by WT" in table.notes[0]
    assert ll.table(weighted, ["SEX"], count=False).total == 4


def test_raking_starts_from_the_weight(weighted):
    raked = ll.rake(weighted, targets={"SEX": {1: 12, 2: 7}})
    assert raked.weights == pytest.approx([4, 8, 3, 4])


def test_a_regression_asks_what_the_weight_is(weighted):
    with refused("weighted by WT"):
        ll.glm("Y ~ 1", weighted)
    assert ll.glm("Y ~ 1", weighted, weights="WT").fitted[0] == pytest.approx(2)
    assert ll.glm("Y ~ 1", weighted, weights=False).fitted[0] == pytest.approx(1.5)
