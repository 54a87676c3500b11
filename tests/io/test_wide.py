"""Files whose rows are too varied to group."""

import numpy as np
import polars as pl
import pytest
from reading import counts_of, refused

from loglin.io.text import decoding

N_ROWS = 5000


@pytest.fixture
def frame():
    """Two columns hold, in the last row only, a label that the first rows lack."""
    draws = np.random.default_rng(5).integers(0, 3, (40, N_ROWS))
    words = np.array(["no", "it's", "é"])
    columns = {
        f"v{at}": (words[draw] if at % 2 else draw).tolist() for at, draw in enumerate(draws)
    }
    columns["v0"][-1], columns["v1"][-1], columns["v3"][7] = 9, "rare", None
    return pl.DataFrame(columns | {"flag": draws[0] > 0, "n": draws[1] + 1})


@pytest.fixture(params=["csv", "parquet"])
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 10_000)

    def save(frame):
        frame = frame.drop("flag") if request.param == "csv" else frame
        getattr(frame, f"write_{request.param}")(path := tmp_path / "wide")
        return path

    return save


def test_a_wide_file_gives_the_margins_of_its_frame(frame, saved):
    found, expected = counts_of(saved(frame)), counts_of(frame)
    assert found.notes == expected.notes
    for name in found.counts.variables:
        assert found.counts.levels[name] == expected.counts.levels[name]
        margins = [counts.counts.margin("v39", *{name} - {"v39"}) for counts in (found, expected)]
        np.testing.assert_array_equal(*margins)


def test_a_faulty_count_in_a_wide_file_is_refused_with_its_place(frame, saved):
    frame[N_ROWS - 1, "n"] = -1
    with refused(r"n is -1 in (row 5,000|line 5,001)"):
        counts_of(saved(frame))
