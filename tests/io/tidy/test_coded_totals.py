"""Totals that only their sums give away."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading import cells_of, counts_of, refused

import loglin as ll


def grid(shape, seed=0, counts=(50, 5000)):
    cells = product(*([str(level + 1) for level in range(size)] for size in shape))
    frame = pd.DataFrame(cells, columns=list("abcd"[: len(shape)]))
    return frame.assign(n=np.random.default_rng(seed).integers(*counts, len(frame)))


def with_total(frame, name, code, parts=None):
    summed = frame if parts is None else frame[frame[name].isin(list(parts))]
    totals = summed.groupby([c for c in frame if c not in (name, "n")], as_index=False).n.sum()
    return pd.concat([totals.assign(**{name: code})[frame.columns], frame], ignore_index=True)


@pytest.fixture(params=["frame", "text", "parquet", "lazy"])
def stored(request, tmp_path):
    def store(frame):
        frame.to_csv(tmp_path / "text", index=False)
        frame.to_parquet(tmp_path / "parquet", index=False)
        in_memory = {"frame": frame, "lazy": pl.from_pandas(frame).lazy()}
        return in_memory.get(request.param, tmp_path / request.param)

    return store


@pytest.mark.parametrize("shape", [(2, 5, 3), (2, 30, 40)])
def test_three_coded_totals_beside_other_measures(stored, shape):
    plain = grid(shape)
    coded = with_total(with_total(with_total(plain, "a", "0"), "b", "999"), "c", "T")
    rates = np.random.default_rng(1).random(len(coded))
    data = stored(coded.assign(people=coded.n * 40 + coded.index % 7, rate=rates, unit="NR"))
    assert cells_of(data, "a b c") == cells_of(plain)
    assert cells_of(data, "b") == cells_of(plain, "b")
    assert all(code in counts_of(data, "b").notes[-1] for code in ("a = 0", "b = 999", "c = T"))
    assert ll.glm("n ~ C(a)", data, exposure="people").fitted.sum() == pytest.approx(plain.n.sum())
    assert len(ll.rake(data, targets={"a": {1: 5, 2: 5}}).weights) == len(plain)


def test_nested_subtotals_in_any_order(stored):
    plain = grid((2, 6, 3))
    coded = with_total(with_total(plain, "b", "TOTAL"), "b", "Y15-64", "2345")
    coded = with_total(coded, "b", "Y15-24", "24").sample(frac=1, random_state=0)
    assert cells_of(stored(coded), "a b") == cells_of(plain, "a b")


@pytest.mark.parametrize("code", ["{county:03}", "{state}{county:03}"])
def test_states_have_different_counties(stored, code):
    rng, rows = np.random.default_rng(2), []
    for state in range(1, 9):
        counties = rng.choice(np.arange(1, 40), state + 1, replace=False)
        births = dict(zip(counties, rng.integers(100, 9000, len(counties)), strict=True))
        for county, n in {0: sum(births.values()), **births}.items():
            rows.append((state % 2, state, code.format(state=state, county=county), n))
    frame = pd.DataFrame(rows, columns=["region", "state", "county", "n"])
    assert counts_of(stored(frame), "region").counts.total == frame.n.sum() / 2


def test_a_region_of_one_town_is_not_counted_twice_in_silence():
    coded = with_total(with_total(grid((9, 4)), "a", "DE"), "a", "DE3", "6")
    with refused("a = (6|DE3) may be a total"):
        cells_of(coded)


@pytest.mark.parametrize("step", [1, 5, 100])
def test_published_totals_may_be_rounded(step):
    coded = with_total(grid((2, 6)), "b", "Total")
    coded["n"] = (coded.n * 3.217 / step).round() * step
    assert cells_of(coded) == cells_of(coded[coded.b != "Total"])


def test_a_total_whose_parts_overlap_is_refused():
    coded = with_total(grid((3, 4)), "b", "Total", "123")
    with refused("'Total' in row 1"):
        cells_of(coded)


def test_a_cross_tab_with_a_coded_row_and_column():
    plain = grid((3, 4))
    coded = with_total(with_total(plain, "a", "T"), "b", "99")
    wide = coded.pivot(index="a", columns="b", values="n")
    assert cells_of(wide, across="b") == cells_of(plain)


def test_levels_settle_a_sum_that_may_be_chance():
    data = {"g": list("xxxyyy"), "v": list("pqrpqr"), "n": [1, 4, 3, 5, 7, 2]}
    with refused("v = q may be a total.*levels="):
        cells_of(data)
    assert counts_of(data, levels={"v": list("pqr")}).counts.total == 22
    assert counts_of(data, levels={"v": list("pr")}).counts.total == 11


@pytest.mark.parametrize("counts", [[25, 50, 25], [25, 50, 25, 250, 500, 250], [9, 9, 0, 4, 4, 0]])
def test_one_set_of_proportions_is_ordinary_data(counts):
    frame = grid((len(counts) // 3, 3)).assign(n=counts)
    assert counts_of(frame).counts.total == sum(counts)


def test_records_are_ordinary_data():
    frame = grid((2, 3)).assign(n=[100, 300, 200, 350, 500, 150])
    records = frame.loc[frame.index.repeat(frame.n)].assign(n=1)
    assert cells_of(records) == cells_of(records, "a b", count=False)
    assert counts_of(records).counts.total == 1600


@pytest.mark.parametrize("seed", range(40))
def test_coded_totals_never_change_a_table_in_silence(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(3, 6, rng.integers(2, 5))
    coded = plain = grid(shape, seed, (1, rng.choice([10, 100, 10_000])))
    for name in rng.permutation(plain.columns[:-1])[: rng.integers(1, 4)]:
        coded = with_total(coded, name, rng.choice(["0", "999", "T"]))
    try:
        found = cells_of(coded.sample(frac=1, random_state=seed), "a")
    except ll.LoglinError as error:
        assert "may be a total" in str(error)
    else:
        assert found == plain.groupby("a").n.sum().to_dict()


@pytest.mark.parametrize("shape", [(3, 2), (3, 3), (6, 2), (4, 3, 2)])
def test_small_counts_lose_nothing_to_chance_sums(shape):
    frame, rng, n_refused = grid(shape), np.random.default_rng(0), 0
    for _ in range(150):
        frame["n"] = rng.integers(0, 10, len(frame))
        try:
            assert counts_of(frame).counts.total == frame.n.sum()
        except ll.LoglinError:
            n_refused += 1
    assert n_refused < 8
