"""Columns that are not what they might be taken for: amounts, weights, dates and exposures."""

import math
from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from statsmodels.genmod.families import Poisson

import loglin as ll


def test_an_amount_has_robust_errors_and_no_test_of_fit(rows):
    rows["a"] = rows.y * rows.t
    peer = smf.glm("a ~ x", rows, family=Poisson())
    for unit in (1e-9, 1, 1e6):
        fit = ll.glm("a ~ x", rows.assign(a=rows.a * unit))
        assert fit.coefficients().std_error["x"] == approx(peer.fit(cov_type="HC0").bse["x"])
    forced = ll.glm("a ~ x", rows, robust=False)
    assert forced.coefficients().std_error["x"] == approx(peer.fit().bse["x"], rel=1e-5)
    for one in (fit, forced):
        assert np.isnan([one.p_value, one.aic, one.bic]).all()
        assert not any(word in one.summary() for word in ("overdispersed", "AIC", "Expected"))
        with pytest.raises(ll.LoglinError, match="whole"):
            ll.plot.rootogram(one)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_weights_must_be_whole(rows, family):
    with pytest.raises(ll.LoglinError, match=r"t is .* in row 1.*exposure="):
        ll.glm("y ~ x", rows.assign(y=rows.y % 2), weights="t", family=family)


def test_a_proportion_with_trials_is_the_same_as_successes(rows):
    fits = (
        ll.glm("s ~ x + f", data, family="binomial", trials="m")
        for data in (rows, rows.assign(s=rows.s / rows.m))
    )
    one, other = ([fit.aic, fit.p_value, *fit.coefficients().std_error] for fit in fits)
    assert one == approx(other)


def test_raked_weights_are_not_ignored(rows):
    raked = rows.assign(raked_weight=rows.t)
    for fit in (lambda: ll.glm("y ~ x", raked), lambda: ll.fit("f + g", raked)):
        with pytest.raises(ll.LoglinError, match="raked_weight"):
            fit()
    assert ll.glm("y ~ x", raked, weights=False).df == 398
    assert ll.fit("f + g", raked, count=False).observed.total == 400


DAYS = np.array([0, 3, 4, 9, 15, 16, 30, 41])
COUNTS = [2, 3, 5, 4, 12, 9, 31, 50]
DATES = pd.Timestamp("2024-02-20") + pd.to_timedelta(DAYS, "D")


@pytest.mark.parametrize(
    ("values", "days"),
    [
        (DATES, DAYS),
        (DATES.tz_localize("Asia/Tokyo"), DAYS),
        (DATES.to_numpy().astype("M8[D]"), DAYS),
        (pd.Series(DATES.to_period("D")), DAYS),
        (DATES - DATES[0], DAYS),
        ([day.date() for day in DATES], DAYS),
        (pl.Series([timedelta(hours=int(n)) for n in DAYS]), DAYS / 24),
        ([time(8, n) for n in DAYS], DAYS / 1440),
    ],
)
def test_times_are_slopes_in_days(values, days):
    expected = ll.glm("y ~ day", {"y": COUNTS, "day": days})
    fit = ll.glm("y ~ day", {"y": COUNTS, "day": values})
    assert list(fit.coefficients().iloc[1]) == approx(list(expected.coefficients().iloc[1]))
    assert list(fit.predict({"day": values}).estimate) == approx(list(expected.fitted))
    assert ll.glm("y ~ C(day)", {"y": COUNTS, "day": values}).n_params == 8


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx", "large.csv"])
def test_dates_in_a_file_are_slopes(name, tmp_path):
    frame, path = pd.DataFrame({"y": COUNTS, "day": DATES}), tmp_path / name
    frame = pd.concat([frame] * (6000 if name == "large.csv" else 1))
    {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[path.suffix[1:]](
        path, index=False
    )
    fit, expected = ll.glm("y ~ day", path), ll.glm("y ~ day", {"y": COUNTS, "day": DAYS})
    for day in ("2024-02-23", date(2024, 2, 23)):
        assert fit.predict({"day": [day]}).estimate[0] == approx(expected.fitted[1])


@pytest.mark.parametrize(
    ("labels", "outcome"),
    [
        (["2023-11", "2023-12", "2024-01"], 2),
        (["1995-99", "2000-04", "2005-09"], 3),
        (["1001-1", "1002-2", "1003-1"], 3),
        (["08:30:00", "09:00:00", "17:15:00"], 2),
        (["2008-09", "2009-10", "2010-11"], 3),
        (["01/02/2024", "01/03/2024", "01/04/2024"], "day or the month first"),
        (["2024-01-02", "2024-01-03", "unknown"], "'unknown' in line 4"),
    ],
)
def test_text_that_is_nearly_a_date(labels, outcome, tmp_path):
    pd.DataFrame({"y": [1, 4, 6], "t": labels}).to_csv(path := tmp_path / "a.csv", index=False)
    assert ll.glm("y ~ C(t)", path).n_params == 3
    if isinstance(outcome, int):
        assert ll.glm("y ~ t", path).n_params == outcome
    else:
        with pytest.raises(ll.LoglinError, match=outcome):
            ll.glm("y ~ t", path)


def test_coefficients_that_depend_on_an_alias_are_named(rows, tmp_path):
    frame = rows.assign(age=rows.w, period=rows.id, cohort=rows.id - rows.w)
    fit = ll.glm("y ~ x + age + period + cohort", frame)
    assert fit.notes[0].endswith("their own: age and period.")
    frame["y"] += 3 * frame.age
    page = ll.report(ll.glm("y ~ age + period + cohort", frame), tmp_path / "a.html").read_text()
    assert "added unit of age" not in page


@pytest.mark.parametrize(("low", "high"), [(0.05, 3), (1, 12), (700, 30_000)])
def test_an_offset_that_wants_its_logarithm_is_refused(low, high):
    random = np.random.default_rng(0)
    size = random.uniform(low, high, 300)
    frame = pd.DataFrame({"size": size, "y": random.poisson(10 * size / high)})
    with pytest.raises(ll.LoglinError, match=r"offset\(log\(size\)\)"):
        ll.glm("y ~ offset(size)", frame)


@pytest.mark.parametrize("elasticity", [0.4, 1, 1.5])
def test_a_logarithm_under_any_name_is_an_offset(elasticity):
    random = np.random.default_rng(0)
    size = random.uniform(6, 12, 300)
    y = random.poisson(np.exp(elasticity * (size - 6)))
    fit = ll.glm("y ~ offset(size)", {"size": size, "y": y})
    assert fit.coefficients().estimate.iloc[0] == approx(math.log(y.sum() / np.exp(size).sum()))


@pytest.mark.parametrize("repeats", [False, True])
def test_split_follow_up_time_is_not_overdispersed(repeats):
    for seed in range(10):
        random = np.random.default_rng(seed)
        t = random.exponential(1, 3000) ** 2
        events = random.poisson(0.2 * t)
        fit = ll.glm("y ~ 1", {"y": events if repeats else np.sign(events), "t": t}, exposure="t")
        assert "overdispersed" not in fit.summary()
        assert ("Expected counts" in fit.summary()) == repeats != math.isnan(fit.p_value)


@pytest.mark.parametrize(
    "options", [{"family": "quasipoisson"}, {"family": "negbin"}, {"robust": True}]
)
def test_a_free_variance_has_no_test_of_fit(crabs, options):
    fit = ll.glm("sat ~ width", crabs, **options)
    assert (math.isnan(fit.p_value), fit.notes) == (True, [])


def test_a_logit_has_one_bic_however_its_rows_are_grouped(rows):
    grouped = rows.groupby(["f", "g"], as_index=False)[["s", "m"]].sum()
    gains = [
        np.diff(
            [ll.glm(f, data, family="binomial", trials="m").bic for f in ("s ~ f", "s ~ f + g")]
        )
        for data in (rows, grouped)
    ]
    assert gains[0] == approx(gains[1])
