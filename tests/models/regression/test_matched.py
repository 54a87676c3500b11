"""The conditional logit, against a list of every way to choose each set's cases."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.optimize import linprog, minimize_scalar
from scipy.special import gammaln, logsumexp, softmax
from scipy.stats.contingency import odds_ratio
from statsmodels.discrete.conditional_models import ConditionalLogit

import loglin as ll
from loglin.plot.charts.fitted_curve import fitted_curves
from loglin.solvers import matched


def clogit(formula, rows, **options):
    return ll.glm(formula, rows, family="binomial", **options)


def drawn(random, sizes, slope=0.7):
    """Sets of these sizes, whose own effects go with x."""
    sets = np.repeat(np.arange(len(sizes)), sizes)
    own, n = random.normal(size=len(sizes))[sets], len(sets)
    x, z = own + random.normal(size=n), random.integers(2, size=n)
    case = 1 * (random.logistic(size=n) < slope * x - 0.5 * z - own)
    rows = pd.DataFrame({"set": sets, "case": case, "x": x, "z": z, "o": random.normal(size=n)})
    return rows.sample(frac=1, random_state=1).reset_index(drop=True)


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    return drawn(random, random.integers(1, 10, size=80))


def enumerated(rows, beta, offset=0):
    """The log-likelihood, each set's score, the information, and each row's chance."""
    loglik, scores, information, chances = 0, {}, 0, pd.Series(np.nan, rows.index)
    for label, own in rows.assign(eta=rows[["x", "z"]] @ beta + offset).groupby("set"):
        if own.case.nunique() == 2:
            places, x = np.arange(len(own)), own[["x", "z"]].to_numpy()
            ways = np.array([np.isin(places, way) for way in combinations(places, own.case.sum())])
            shares = softmax(ways @ own.eta)
            chances[own.index] = shares @ ways
            deviations = (ways - shares @ ways) @ x
            loglik += own.case @ own.eta - logsumexp(ways @ own.eta)
            scores[label] = (own.case - shares @ ways) @ x
            information += deviations.T * shares @ deviations
    return loglik, pd.DataFrame(scores).T, information, chances


@pytest.mark.parametrize("has_offset", [False, True])
def test_it_is_the_maximum_of_the_listed_likelihood(rows, has_offset):
    fit = clogit(f"case ~ x + z {'+ offset(o)' * has_offset} | set", rows)
    beta, offset = fit.coefficients().estimate, rows.o * has_offset
    loglik, scores, information, chances = enumerated(rows, beta, offset)
    assert list(scores.sum()) == approx([0, 0], abs=1e-8)
    assert fit.cov().to_numpy() == approx(np.linalg.inv(information), rel=1e-9)
    assert fit.fitted == approx(chances.to_numpy(), nan_ok=True)
    assert [fit.loglik, fit.deviance, fit.aic] == approx([loglik, -2 * loglik, 4 - 2 * loglik])
    assert fit.null_deviance == approx(-2 * enumerated(rows, 0 * beta, offset)[0])
    assert (fit.df, fit.null_df) == (chances.count() - len(scores) - 2, fit.df + 2)
    assert np.isnan(fit.p_value)
    assert f"{80 - len(scores)} of 80 sets ({chances.isna().sum()} rows)" in fit.notes[0]


def test_pairs_give_the_ratio_of_the_discordant_ones():
    exposed = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [30, 12, 9, 20], axis=0).ravel()
    fit = clogit("case ~ x | set", {"case": [1, 0] * 71, "x": exposed, "set": np.arange(142) // 2})
    expected = [np.log(30 / 12), np.sqrt(1 / 30 + 1 / 12)]
    assert list(fit.coefficients().iloc[0, :2]) == approx(expected)
    assert fit.pearson == approx(71)


def test_larger_sets_agree_with_the_recursion_in_statsmodels():
    rows = drawn(np.random.default_rng(1), [20, 45, 90, 160])
    fit, peer = (
        clogit("case ~ x + z | set", rows),
        ConditionalLogit(rows.case, rows[["x", "z"]], groups=rows.set),
    )
    beta = fit.coefficients().estimate.to_numpy()
    assert fit.loglik == approx(peer.loglike(beta), rel=1e-12)
    assert peer.score(beta) == approx([0, 0], abs=1e-8)
    assert fit.cov().to_numpy() == approx(np.linalg.inv(-peer.hessian(beta)), rel=1e-4)


@pytest.mark.parametrize(
    "table", [(3, 1, 1, 3), (1, 400, 2, 9000), (700, 2, 3, 500), (41_000, 52_000, 23_000, 68_000)]
)
def test_a_table_of_any_size_gives_the_noncentral_hypergeometric(table):
    a, b, c, d = table
    rows = {"cases": [a, c], "n": [a + b, c + d], "x": [1, 0], "set": [1, 1]}
    slope, error = clogit("cases ~ x | set", rows, trials="n").coefficients().iloc[0, :2]
    k = np.arange(max(a - d, 0), min(a + b, a + c) + 1)
    chances = softmax(
        k * slope - gammaln(np.array([k, a + b - k, a + c - k, d - a + k]) + 1).sum(0)
    )
    assert [chances @ k, chances @ (k - a) ** 2] == approx([a, error**-2], rel=1e-8)
    if a < 1000:
        assert np.exp(slope) == approx(odds_ratio([[a, b], [c, d]]).statistic, rel=1e-6)


def test_trials_and_weights_equal_the_individuals(rows):
    rows = rows.assign(x=rows.x > 0, set=rows.set % 9)
    grouped = rows.groupby(["set", "x", "z"]).case.agg(case="sum", n="size").reset_index()
    counted = rows.value_counts(["set", "x", "z", "case"]).reset_index(name="n")
    for errors in ({}, {"robust": True}):
        each, *others = (
            clogit("case ~ x + z | set", data, **errors, **options)
            for data, options in [
                (rows, {}),
                (grouped, {"trials": "n"}),
                (counted, {"weights": "n"}),
            ]
        )
        for fit in others:
            assert fit.coefficients().to_numpy() == approx(each.coefficients().to_numpy())
            for name in ("deviance", "pearson", "df", "bic", "null_deviance", "null_df"):
                assert getattr(fit, name) == approx(getattr(each, name))


def test_tests_and_profiles_use_the_conditional_likelihood(rows):
    fit = clogit("case ~ x + z | set", rows)

    def fall(z):
        best = minimize_scalar(lambda x: -enumerated(rows, [x, z])[0], (0, 1), tol=1e-4)
        return 2 * (fit.loglik + best.fun)

    assert fit.term_tests().terms.statistic[1] == approx(fall(0), rel=1e-6)
    models = [clogit(f"case ~ {terms} | set", rows) for terms in ("1", "x")]
    tests = ll.compare(*models, fit).tests
    assert [models[0].deviance, *tests.df] == approx([fit.null_deviance, 1, 1])
    assert tests.statistic[1] == approx(fit.term_tests().terms.statistic[1])
    limit = fit.coefficients(interval="profile").conf_low["z"]
    assert fall(limit) == approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


@pytest.mark.parametrize("size", [1, 3])
def test_robust_errors_add_up_whole_sets(rows, size):
    rows = rows.assign(centre=rows.set // size)
    errors = {"robust": True} if size == 1 else {"cluster": "centre"}
    fit = clogit("case ~ x + z | set", rows, **errors)
    _, scores, information, _ = enumerated(rows, fit.coefficients().estimate)
    influence = scores.groupby(scores.index // size).sum().to_numpy() @ np.linalg.inv(information)
    n = len(influence)
    assert fit.cov().to_numpy() == approx(influence.T @ influence * n / (n - 1))
    compared = ll.compare(clogit("case ~ x | set", rows, **errors), fit).tests.p_value[0]
    assert [compared, fit.term_tests().terms.p_value[1]] == approx(
        [fit.coefficients().p_value["z"]] * 2
    )


def test_what_one_set_decides_has_no_robust_error():
    rows = drawn(np.random.default_rng(2), [12] * 30)
    fit = clogit("case ~ x + rare | set", rows.assign(rare=rows.o * (rows.set == 3)), robust=True)
    assert list(fit.coefficients().std_error.isna()) == [False, True]


def test_what_is_constant_within_sets_is_aliased(rows):
    rows = rows.assign(age=np.sqrt(rows.set + 0.1), sex=rows.set % 2, far=rows.x + 1e6 * rows.set)
    fit, plain = (clogit(f"case ~ {t} | set", rows) for t in ("age + C(sex) + far + z", "x + z"))
    assert list(fit.coefficients().estimate.isna()) == [True, True, False, False]
    assert fit.coefficients().to_numpy()[2:] == approx(plain.coefficients().to_numpy(), rel=1e-5)
    assert any("constant within sets" in note for note in fit.notes)
    assert list(fit.term_tests().terms.df) == [0, 0, 1, 1]
    assert np.isfinite(clogit("case ~ x * age | set", rows).coefficients().estimate["x:age"])


def limits_by_programming(rows, names):
    """Whether each coefficient can fall, and rise, along directions that favour every case."""
    pairs = rows[rows.case == 1].merge(rows[rows.case == 0], on="set", suffixes=("", "_0"))
    gaps = pairs[[f"{name}_0" for name in names]].to_numpy() - pairs[names].to_numpy()
    return [
        tuple(
            linprog(side * unit, gaps, np.zeros(len(gaps)), bounds=(-1, 1)).fun < -1e-7
            for side in (1, -1)
        )
        for unit in np.eye(len(names))
    ], np.linalg.matrix_rank(gaps)


@pytest.mark.parametrize("seed", range(40))
def test_separation_is_that_of_a_linear_programme(seed):
    random = np.random.default_rng(seed)
    rows = drawn(random, random.integers(4, 30 if seed % 2 else 6, size=4), slope=8)
    rows = rows.assign(x=rows.x.round(seed % 3), o=1 * (rows.o > 0.8))
    moves, rank = limits_by_programming(rows, ["x", "z", "o"])
    fit = clogit("case ~ x + z + o | set", rows)
    assert fit.n_params == rank
    if rank == 3:
        kinds = {(False, False): 0, (True, False): -np.inf, (False, True): np.inf}
        found = fit.coefficients().estimate
        expected = [kinds.get(move, np.nan) for move in moves]
        assert list(found.mask(np.isfinite(found), 0)) == approx(expected, nan_ok=True)
        assert fit.mle_exists == (not np.any(moves))


def test_a_level_without_cases_leaves_the_rest_as_without_its_rows():
    rows = drawn(np.random.default_rng(3), [3000, 3000, 2, 2, 5])
    rows["rare"] = 1 * ((rows.case == 0) & (rows.o > 2))
    fit = clogit("case ~ x + rare | set", rows)
    rest = clogit("case ~ x | set", rows[rows.rare == 0])
    table = fit.coefficients(interval="profile")
    assert list(table.loc["x"]) == approx(list(rest.coefficients(interval="profile").loc["x"]))
    assert (fit.deviance, fit.df) == (approx(rest.deviance), rest.df)
    assert table.estimate["rare"] == table.conf_low["rare"] == -np.inf
    held = clogit("case ~ x + offset(b) | set", rows.assign(b=rows.rare * table.conf_high["rare"]))
    assert held.deviance - fit.deviance == approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


def test_separation_of_whole_large_sets_has_a_limit(monkeypatch):
    rows = {"x": np.arange(200), "case": np.arange(200) >= 100, "set": np.zeros(200)}
    fit = clogit("case ~ x | set", rows)
    assert (fit.coefficients().estimate["x"], fit.deviance, fit.df) == (np.inf, 0, 0)
    monkeypatch.setattr(matched, "MAX_FURTHER_PAIRS", 1000)
    with pytest.raises(ll.LoglinError, match="10,000 pairs"):
        clogit("case ~ x | set", rows)


@pytest.mark.parametrize("errors", [{}, {"robust": True}])
def test_hypotheses_and_curves_give_odds_ratios_within_sets(rows, errors):
    fit = clogit("case ~ x + I(x^2) + C(z) | set", rows, **errors)
    [curve] = fitted_curves(fit._fitted, "x", None, {}, 0.95, 0).curves
    x, cov = curve.x[-1], fit.cov().to_numpy()[:2, :2]
    value = fit.coefficients().estimate[:2] @ [x, x**2]
    critical = stats.t.ppf(0.975, fit._fitted.t_df or np.inf)
    expected = [value, value + critical * np.sqrt([x, x**2] @ cov @ [x, x**2])]
    assert np.log([curve.estimate[-1], curve.high[-1]]) == approx(expected)
    assert fit.test("z[1]").to_frame().p_value[0] == approx(fit.coefficients().p_value["z[1]"])


def test_intervals_cover_in_pairs():
    random = np.random.default_rng(4)
    fits = [clogit("case ~ x + z | set", drawn(random, [2] * 500)) for _ in range(200)]
    slopes = pd.DataFrame([fit.coefficients().loc["x"] for fit in fits])
    assert slopes.estimate.mean() == approx(0.7, abs=0.04)
    assert 0.91 < ((slopes.conf_low < 0.7) & (slopes.conf_high > 0.7)).mean() < 0.99


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("case ~ x | set + z", {}, "can absorb one factor"),
        ("case ~ x | set", {"family": "multinomial"}, "multinomial model cannot absorb"),
        ("case ~ x | o", {}, "No level of o has both"),
        ("case ~ x | set", {"hac": 2}, "takes no hac="),
        ("case ~ x | set", {"survey": ll.Survey(cluster="set")}, "takes no survey="),
        ("case ~ x | set", {"cluster": "z"}, "must hold whole sets"),
        ("case ~ x | set", {"weights": "n"}, "could count sets or their members"),
        ("half ~ x | set", {"trials": "n"}, "half is not whole"),
    ],
)
def test_refusals(rows, formula, options, message):
    rows = rows.assign(n=2 + rows.set % 3, half=rows.case + 0.5)
    with pytest.raises(ll.LoglinError, match=message):
        ll.glm(formula, rows, **{"family": "binomial", **options})


def test_what_needs_the_sets_effects_is_refused(rows):
    fit = clogit("case ~ x | set", rows)
    means = [lambda: fit.means("x"), lambda: fit.contrast("x", scale="odds")]
    for verb in (lambda: fit.absorbed, lambda: fit.predict(rows), fit.simulate, *means):
        with pytest.raises(ll.LoglinError, match="conditional logit does not estimate"):
            verb()
    with pytest.raises(ll.LoglinError, match="Only one is conditional"):
        ll.compare(clogit("case ~ x", rows), fit)
    rows = rows[np.isfinite(fit.fitted)].assign(pool=rows.set // 2)
    with pytest.raises(ll.LoglinError, match="different sets"):
        ll.compare(*(clogit(f"case ~ x | {sets}", rows) for sets in ("set", "pool")))


def test_the_command(command, rows, tmp_path):
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    found = command("glm", "case ~ x | set", path, "--family", "binomial", "--json").stdout
    assert json.loads(found)["deviance"] == approx(clogit("case ~ x | set", rows).deviance)
