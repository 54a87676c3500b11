"""Several clusterings and Newey-West errors, against sums over all pairs of rows."""

import json
from itertools import combinations

import numpy as np
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats
from statsmodels.genmod.families import Poisson

import loglin as ll

KINDS = [{"cluster": ["id", "wave"]}, {"hac": 4}]


@pytest.fixture
def rows(rows):
    random = np.random.default_rng(2)
    return rows.assign(wave=random.integers(40, size=400), site=random.integers(60, size=400))


def sharing(rows, names):
    """The weight of each pair of rows under these clusterings."""
    weights = 0
    for order in range(1, len(names) + 1):
        for crossed in combinations(names, order):
            codes = rows.groupby(list(crossed)).ngroup().to_numpy()
            size = codes.max() + 1
            weights -= (-1) ** order * size / (size - 1) * (codes == codes[:, None])
    return weights


def bartlett(times, lag):
    return np.maximum(1 - np.abs(np.subtract.outer(times, times)) / (lag + 1), 0)


def by_pairs(fit, rows, weights):
    """The sandwich of a model in x and z, whose coefficients are listed term by term."""
    x, mean = np.c_[np.ones(len(rows)), rows.x, rows.z], fit.fitted[rows.index]
    y = fit.observed[rows.index]
    if mean.ndim == 2:
        left, shares = (y - mean)[:, 1:], mean[:, 1:]
        blocks = shares[:, :, None] * (np.eye(2) - shares[:, None, :])
    else:
        is_logit = fit._fitted.outcomes
        variance = mean * (1 - mean / rows.m) if is_logit else mean
        shrinking = 1 / (1 + mean / fit.theta) if fit.theta else 1
        left = np.reshape(np.asarray((y - mean) * shrinking), (-1, 1))
        blocks = np.reshape(np.asarray(variance * shrinking), (-1, 1, 1))
    scores = (x[:, :, None] * left[:, None, :]).reshape(len(x), -1)
    bread = np.linalg.inv(np.einsum("ia,ib,ijk->ajbk", x, x, blocks).reshape(scores.shape[1], -1))
    return bread @ scores.T @ weights @ scores @ bread


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("y", {}),
        ("y", {"family": "quasipoisson"}),
        ("y", {"family": "negbin"}),
        ("s", {"family": "binomial", "trials": "m"}),
        ("k", {"family": "multinomial"}),
    ],
)
def test_every_family_has_the_sum_over_pairs(rows, response, options):
    for errors, weights in [
        ({"cluster": ["id", "wave"]}, sharing(rows, ["id", "wave"])),
        ({"cluster": ("id", "wave", "site")}, sharing(rows, ["id", "wave", "site"])),
        ({"hac": 5}, bartlett(np.arange(400), 5)),
    ]:
        fit = ll.glm(f"{response} ~ x + z", rows, **options, **errors)
        expected = by_pairs(fit, rows, weights)
        if np.linalg.eigvalsh(expected)[0] > 0:
            assert fit.cov().to_numpy() == approx(expected, rel=1e-6)
        else:
            assert np.linalg.eigvalsh(fit.cov() - expected)[0] > -1e-12
            assert any("taken as 0" in note for note in fit.notes)


def test_newey_west_is_that_of_statsmodels(rows):
    peer = smf.glm("y ~ x + f", rows, family=Poisson()).fit(
        cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": False}
    )
    ours = ll.glm("y ~ x + f", rows, hac=3).coefficients().loc["x"]
    assert [ours.std_error, ours.p_value] == approx([peer.bse["x"], peer.pvalues["x"]], rel=1e-5)


def test_the_fewest_clusters_set_the_df(rows):
    fit = ll.glm("y ~ x", rows, cluster=["wave", "id"])
    slope = fit.coefficients().loc["x"]
    assert slope.p_value == approx(2 * stats.t.sf(abs(slope.z), 24))
    assert "clustered by wave and id (40 and 25 clusters; t on 24 df)" in fit.summary()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"cluster": ["id"]}, {"cluster": "id"}),
        ({"cluster": ["id", "part"]}, {"cluster": "id"}),
        ({"hac": 0}, {"robust": True}),
    ],
)
def test_special_cases_are_the_simpler_errors(rows, one, other):
    rows = rows.assign(part=rows.id * 2 + (rows.z > 3))
    first, second = (ll.glm("y ~ x + f", rows, **e).coefficients() for e in (one, other))
    assert first.to_numpy() == approx(second.to_numpy())


@pytest.mark.parametrize("errors", KINDS)
def test_a_test_of_absorbed_effects_is_that_of_listed_ones(rows, errors):
    listed = ll.glm("y ~ x + f", rows, **errors).term_tests().terms.iloc[-1]
    small, large = (ll.glm(text, rows, **errors) for text in ("y ~ x", "y ~ x | f"))
    assert ll.compare(small, large).tests.p_value[0] == approx(listed.p_value)


def test_dummies_for_the_clusters_leave_the_slopes_as_absorbing_does(rows):
    absorbed, listed = (
        ll.glm(formula, rows, cluster=["id", "wave"])
        for formula in ("y ~ x + z | id + wave", "y ~ x + z + C(id) + C(wave)")
    )
    table = listed.coefficients()
    assert table.loc[["x", "z"]].to_numpy() == approx(absorbed.coefficients().to_numpy())
    assert table.std_error.filter(like="id[").isna().all()
    for fit in (absorbed, listed):
        predicted = fit.predict(rows[:20])
        assert (predicted.conf_high > 1.1 * predicted.estimate).all()


def test_a_negative_variance_is_no_error():
    # Every row and column of the residuals sums to 0, which leaves only what is subtracted.
    a, b = np.divmod(np.arange(16), 4)
    fit = ll.glm("y ~ 1", {"y": 3 + (a + b) % 2 * 4, "a": a, "b": b}, cluster=["a", "b"])
    assert np.isnan(fit.coefficients().std_error.iloc[0])
    assert any("taken as 0" in note for note in fit.notes)


def test_tests_agree_with_errors_that_were_raised(rows):
    fit = ll.glm("y ~ x + C(site)", rows, cluster=["id", "wave"])
    assert any("taken as 0" in note for note in fit.notes)
    assert fit.term_tests().terms.p_value[0] == approx(fit.coefficients().p_value["x"])


def test_a_missing_row_keeps_its_time_and_where_picks_the_series(rows):
    gappy = rows.assign(x=rows.x.mask(rows.index % 5 == 2))
    fit, known = ll.glm("y ~ x + z", gappy, hac=2), gappy.dropna()
    assert fit.cov().to_numpy() == approx(by_pairs(fit, known, bartlett(known.index.values, 2)))
    assert "The lag counts the 80 rows left out within the series." in fit.notes
    chosen = ll.glm("y ~ x + z", gappy, hac=2, where={"f": "a"})
    assert chosen.cov().to_numpy() == approx(ll.glm("y ~ x + z", gappy[rows.f == "a"], hac=2).cov())


def test_predictions_from_many_absorbed_levels_are_those_of_listed_ones(rows):
    rows = rows.assign(x=rows.x.mask(rows.index % 9 == 2), y=rows.y + 1)
    fits = (ll.glm(text, rows, hac=3) for text in ("y ~ x | site + f", "y ~ x + C(site) + f"))
    absorbed, listed = (fit.predict(rows[3:9]).to_numpy() for fit in fits)
    assert absorbed == approx(listed)


def rejections(draw, **errors):
    random = np.random.default_rng(3)
    fits = (ll.glm("y ~ x", draw(random), **errors) for _ in range(300))
    return np.mean([fit.coefficients().p_value["x"] < 0.05 for fit in fits])


def test_two_clusterings_keep_the_level_where_one_does_not():
    a, b = np.divmod(np.arange(900), 30)

    def draw(random):
        x, shock = (random.normal(size=30)[a] + random.normal(size=30)[b] for _ in range(2))
        return {"y": random.poisson(np.exp(1 + 0.3 * shock)), "x": x, "a": a, "b": b}

    assert 0.025 < rejections(draw, cluster=["a", "b"]) < 0.1 < rejections(draw, cluster="a")


def test_newey_west_keeps_the_level_where_hc0_does_not():
    def draw(random):
        x, shock = (np.convolve(random.normal(size=803), [0.5] * 4, "valid") for _ in range(2))
        return {"y": random.poisson(np.exp(2 + 0.4 * shock)), "x": x}

    assert 0.025 < rejections(draw, hac=12) < 0.1 < rejections(draw, robust=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": ["id", "ID"]}, "has id twice"),
        ({"cluster": ["id", 3]}, "must be the name of a column"),
        ({"cluster": ["id", "f"], "where": {"f": "a"}}, "f has one value"),
        ({"cluster": ["id", "f", "g", "k", "w", "wave", "site"]}, "at most 6"),
        ({"cluster": ["id", "f"], "survey": ll.Survey()}, "Leave out cluster="),
        *(({"hac": lag}, "a whole number, 0 or more") for lag in (-1, 1.5, True, "3")),
        ({"hac": 400}, "only 400 rows"),
        ({"hac": 2, "cluster": "id"}, "hac= and cluster="),
        ({"hac": 2, "robust": False}, "hac= and robust=False"),
        ({"hac": 2, "survey": ll.Survey(weights="t")}, "hac= and survey="),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(ll.LoglinError, match=message):
        ll.glm("y ~ x", rows, **options)


@pytest.mark.parametrize(
    ("flags", "errors"), [(["--cluster", "id,wave"], KINDS[0]), (["--hac", 4], KINDS[1])]
)
def test_the_command(command, rows, tmp_path, flags, errors):
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    found = json.loads(command("glm", "y ~ x", path, *flags, "--json").stdout)["coefficients"]
    expected = ll.glm("y ~ x", rows, **errors).coefficients()
    assert found["x"]["std_error"] == approx(expected.std_error["x"])
