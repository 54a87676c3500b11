"""RC and UNIDIFF models, against a general optimiser, simulation and linear special cases."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import xlogy

import loglin as ll
from loglin.plot.drawing.canvas import detached


def table_of(counts):
    counts = np.asarray(counts)
    return ll.Table(
        counts,
        {n: range(size) for n, size in zip("lab"[-counts.ndim :], counts.shape, strict=True)},
    )


def means(seed, shape, strength=0.4, size=40):
    random = np.random.default_rng(seed)
    rows, columns = random.normal(size=(3, shape[-2], 1)), random.normal(size=(3, 1, shape[-1]))
    layers = random.uniform(0.5, 1.5, (*shape[:-2], 1, 1))
    pattern = strength * (rows[0] * columns[0] + 0.5 * rows[1] * columns[1])
    return size * np.exp(0.4 * (rows[2] + columns[2]) + layers * pattern)


def sample(seed, shape, **options):
    return np.random.default_rng(seed + 1000).poisson(means(seed, shape, **options))


def least_deviance(counts, association, size, possible=1.0, n_starts=8):
    """By BFGS from random starts, with the margins fitted by scaling."""

    def deviance(theta):
        mean = np.exp(np.clip(association(theta), -30, 30)) * possible
        for _ in range(25):
            mean = mean * counts.sum(-1, keepdims=True) / mean.sum(-1, keepdims=True)
            mean = mean * counts.sum(-2, keepdims=True) / mean.sum(-2, keepdims=True)
        return 2 * (xlogy(counts, counts) - xlogy(counts, mean)).sum()

    starts = np.random.default_rng(0).normal(0, 0.5, (n_starts, size))
    return min(minimize(deviance, start, options={"gtol": 1e-3}).fun for start in starts)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_fit_is_as_good_as_the_best_of_random_starts(seed):
    counts, off = sample(seed, (5, 5), strength=0.2), 1 - np.eye(5)
    fit = ll.fit("rc(a, b)", table_of(counts))
    assert fit.deviance == approx(
        least_deviance(counts, lambda t: np.outer(t[:5], t[5:]), 10), abs=1e-3
    )
    fit = ll.fit("diag(a, b) + rc_equal(a, b)", table_of(counts))
    assert fit.deviance < 1e-2 + least_deviance(
        counts * off, lambda t: t[5] * np.outer(t[:5], t[:5]), 6, off
    )
    layers = sample(seed, (3, 3, 3))

    def unidiff(theta):
        return np.exp(np.r_[0, theta[:2]])[:, None, None] * np.pad(theta[2:].reshape(2, 2), (1, 0))

    fit = ll.fit("unidiff(l, a, b)", table_of(layers))
    assert (fit.deviance, fit.df) == (
        approx(least_deviance(layers, unidiff, 6, n_starts=3), abs=1e-3),
        6,
    )


def test_the_published_unidiff_model():
    fit = ll.fit("unidiff(country, origin, destination)", ll.datasets.path("erikson"))
    assert (fit.deviance, fit.df) == (approx(186.61852), 126)
    found = fit.coefficients().loc["unidiff[S]"]
    assert [found.estimate, found.std_error] == approx([-0.18101784, 0.05654723], rel=1e-5)
    against = ll.fit(fit.model, fit.observed, reference={"country": "S"}).coefficients()
    assert list(against.loc["unidiff[EW]"][:2]) == approx([0.18101784, 0.05654723], rel=1e-5)
    assert fit.term_tests().terms.df[0] == 2


def test_the_coefficients_are_normal_and_give_the_fitted_counts():
    counts = sample(1, (6, 5))
    fit = ll.fit("rc(a, b, 2)", table_of(counts))
    found = fit.coefficients().estimate
    phi = found[["phi[1]", "phi[2]"]].to_numpy()
    u, v = (found.filter(regex=rf"^{n}\[.*score").to_numpy().reshape(2, -1) for n in "ab")
    for scores, weights in ((u, counts.sum(1) / counts.sum()), (v, counts.sum(0) / counts.sum())):
        assert scores @ weights == approx([0, 0], abs=1e-9)
        assert scores * weights @ scores.T == approx(np.eye(2), abs=1e-9)
    rows, columns = (np.r_[0, found.filter(regex=rf"^{n}\[.\]$")] for n in "ab")
    logs = found.Intercept + rows[:, None] + columns + u.T * phi @ v
    assert np.exp(logs) == approx(fit.fitted.array)
    assert phi[0] > phi[1] > 0
    assert fit.df == (6 - 3) * (5 - 3)


def test_errors_match_the_spread_of_the_estimates():
    random, truth = np.random.default_rng(0), means(1, (4, 4), size=300)
    fits = [ll.fit("rc(a, b)", table_of(random.poisson(truth))).coefficients() for _ in range(150)]
    names = ["phi[1]", "a[2]:score[1]", "b[0]:score[1]"]
    estimates, errors = np.array([fit.loc[names].iloc[:, :2] for fit in fits]).T
    assert errors.mean(axis=1) == approx(np.abs(estimates).std(axis=1), rel=0.2)


def test_all_dimensions_give_the_saturated_model():
    table = table_of(sample(2, (3, 4)))
    full, saturated = ll.fit("rc(a, b, 2)", table), ll.fit("a*b", table)
    assert (full.df, full.fitted.array) == (0, approx(table.array))
    ours, theirs = (fit.odds_ratios("a", "b").reference.conf_low for fit in (full, saturated))
    assert list(ours) == approx(list(theirs))


def test_nesting_is_found_and_fixed_scores_have_the_usual_test():
    table = table_of(sample(3, (5, 5)))
    terms = ["score(a):score(b)", "rc_equal(a, b)", "rc(a, b)", "a:score(b)", "diag(a, b)"]
    found = ll.compare(*(ll.fit(f"a + b + {term}", table) for term in terms))
    pairs = {(t.smaller, t.larger): t.df for t in found.tests.itertuples()}
    assert pairs == {(1, 2): 3, (2, 3): 3, (4, 3): 3, (1, 4): 3}
    assert "Haberman" not in str(found)


def test_the_test_against_independence_keeps_its_level():
    from scipy.stats import chi2

    random, truth, found = np.random.default_rng(0), means(4, (5, 5), strength=0), []
    for _ in range(100):
        test = ll.fit("rc(a, b)", table_of(random.poisson(truth))).term_tests().terms.iloc[0]
        found.append([test.p_value, chi2.sf(test.statistic, test.df)])
    ours, by_chi_squared = (np.array(found) < 0.1).mean(axis=0)
    assert 0.04 <= ours <= 0.17 < 0.22 < by_chi_squared


def test_structural_zeros_equal_a_diagonal_and_an_exposure_is_an_offset():
    counts = sample(5, (6, 6))
    diagonal = ll.fit("diag(a, b) + rc(a, b)", table_of(counts))
    blank = table_of(counts * (1 - np.eye(6)))
    without = ll.fit("rc(a, b)", blank, structural_zeros=np.eye(6, dtype=bool))
    assert (without.deviance, without.df) == (approx(diagonal.deviance), diagonal.df)
    exposure = np.random.default_rng(0).uniform(1, 5, (6, 6))
    rates = 50 * np.exp(np.outer(np.linspace(-1, 1, 6), np.linspace(-1, 1, 6) ** 3))
    exact = ll.fit("rc(a, b)", table_of(rates * exposure), exposure=exposure)
    assert exact.fitted.array == approx(rates * exposure)


def test_an_empty_level_goes_to_the_facial_set():
    counts = sample(6, (5, 4))
    whole, gap = (ll.fit("rc(a, b)", table_of(c)) for c in (counts, np.vstack([counts, [0] * 4])))
    assert (gap.deviance, gap.df, gap.mle_exists) == (approx(whole.deviance), whole.df, False)
    found, expected = gap.coefficients(), whole.coefficients()
    assert found.loc[expected.index].to_numpy() == approx(
        expected.to_numpy(), rel=1e-5, nan_ok=True
    )
    assert list(found.estimate[["a[5]", "a[5]:score[1]"]]) == approx([-np.inf, np.nan], nan_ok=True)


def test_a_score_that_runs_off_is_infinite():
    counts = np.array([[60, 30, 10, 5], [30, 40, 25, 15], [10, 30, 40, 35], [5, 15, 30, 60]])
    whole = ll.fit("rc(a, b)", table_of(counts))
    fit = ll.fit("rc(a, b)", table_of(np.vstack([counts, [0, 0, 0, 7]])))
    assert (fit.deviance, fit.df) == (approx(whole.deviance), whole.df)
    assert fit.coefficients().estimate["a[4]:score[1]"] == np.inf
    assert "run off to infinity: a[4]:score[1]" in " ".join(fit.notes)


def test_a_layer_of_the_opposite_pattern_has_no_strength():
    layer = np.array([[50, 20, 10], [20, 40, 20], [10, 20, 50]])
    fit = ll.fit("unidiff(l, a, b)", table_of([3 * layer, layer + 9, layer[::-1] // 4]))
    found = fit.coefficients().loc[["unidiff[1]", "unidiff[2]"]]
    assert np.isfinite(found.iloc[0]).all()
    assert list(found.iloc[1, :2]) == approx([-np.inf, np.nan], nan_ok=True)
    assert fit.test("unidiff[1]").p_value == approx(found.p_value.iloc[0])


def test_a_strength_of_zero_still_counts_as_a_parameter():
    layer = np.array([[50, 20, 10], [20, 40, 20], [10, 20, 50]])
    table = table_of([3 * layer, layer[::-1] // 4])
    constant, fit = ll.fit("(l + a + b)^2", table), ll.fit("unidiff(l, a, b)", table)
    test = ll.compare(constant, fit).tests.iloc[0]
    assert (fit.df, test.df) == (3, 1) and test.p_value < 1e-6


def test_a_model_with_no_df_may_miss_the_counts():
    fit = ll.fit("unidiff(l, a, b)", table_of([[[90, 10], [10, 90]], [[10, 20], [20, 10]]]))
    alone = ll.fit("a + b", table_of([[10, 20], [20, 10]]))
    assert (fit.df, fit.deviance, fit.pearson) == approx((0, alone.deviance, alone.pearson))


def test_several_peaks_are_reported():
    counts = np.full((6, 6), 20) + np.diag([60, 55, 50, 0, 0, 0])
    assert "several peaks" in " ".join(ll.fit("rc(a, b)", table_of(counts)).notes)


def test_a_simple_survey_has_the_usual_errors_and_replicates_are_near():
    people = ll.fit("unidiff(l, a, b)", table_of(sample(7, (2, 3, 3), size=300))).simulate(
        records=6000, seed=0
    )
    plain, survey = (ll.fit("unidiff(l, a, b)", people, survey=s) for s in (None, ll.Survey()))
    names = ["unidiff[1]", "pattern:a[2]:b[2]"]
    expected = plain.coefficients().loc[names].iloc[:, :2].to_numpy()
    assert survey.coefficients().loc[names].iloc[:, :2].to_numpy() == approx(expected, rel=0.05)
    assert survey.term_tests().terms.p_value[0] == approx(
        plain.term_tests().terms.p_value[0], abs=0.02
    )
    half = np.random.default_rng(0).integers(2, size=(80, len(people)))
    people = people.assign(w=1, **{f"r{k}": 2 * own for k, own in enumerate(half)})
    replicated = ll.fit(
        "unidiff(l, a, b)", people, survey=ll.Survey(weights="w", replicates="r*", method="brr")
    )
    assert replicated.coefficients().loc[names].iloc[:, :2].to_numpy() == approx(expected, rel=0.25)


def test_two_products_in_one_model():
    fit = ll.fit("rc(l, a) + rc(a, b)", table_of(sample(8, (4, 4, 5))))
    parts = [ll.fit(f"rc({x}, {y})", fit.observed).deviance for x, y in ("la", "ab")]
    assert fit.deviance == approx(ll.fit("l*a + a*b", fit.observed).deviance + sum(parts))
    assert "rc(a, b):phi[1]" in fit.coefficients().index


def test_figures():
    table = table_of(sample(9, (3, 5, 5)))
    layered, scored = ll.fit("unidiff(l, a, b)", table), ll.fit("rc(a, b, 2)", table)
    found = scored.coefficients().estimate
    with detached():
        points = [
            p.get_xdata()[0] for p in ll.plot.strengths(layered).lines if p.get_gid() == "estimate"
        ]
        assert points == approx(
            [1, *np.exp(layered.coefficients().estimate.filter(like="unidiff"))]
        )
        _, second = ll.plot.scores(scored).lines[0].get_data()
        assert second == approx(
            found.filter(regex=r"^a.*score\[2").to_numpy() * found["phi[2]"] ** 0.5
        )
        assert len(ll.plot.scores(scored, dimensions=2).get_yticklabels()) == 10
        with pytest.raises(ll.LoglinError, match="unidiff"):
            ll.plot.strengths(scored)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("rc(a, b, 4)", "more levels than dimensions"),
        ("rc(a, b, 0.5)", "whole number"),
        ("l:rc(a, b)", "interaction"),
        ("unidiff(a, b)", "another column"),
    ],
)
def test_refusals(formula, words):
    with pytest.raises(ll.LoglinError, match=words):
        ll.fit(formula, table_of(sample(0, (2, 4, 4))))


def test_a_reference_layer_without_the_pattern_is_named():
    layer = np.array([[50, 20, 10], [20, 40, 20], [10, 20, 50]])
    fit = ll.fit("unidiff(l, a, b)", table_of([layer[::-1] // 4, 3 * layer, layer + 9]))
    assert fit.coefficients().estimate["unidiff[1]"] == np.inf
    assert "another reference=" in " ".join(fit.notes)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("diag(a, b)", "diag(a, b) + rc_equal(a, b)"),
        ("diag(a, b) + rc(a, b)", "diag(a, b) + rc(a, b, 2)"),
        ("rc_equal(a, b)", "rc_equal(a, b) + rc(a, b)"),
    ],
)
def test_a_dimension_that_other_terms_can_take_up_has_no_chi_squared_test(small, large):
    table = table_of(sample(0, (6, 6), size=200))
    found = ll.compare(*(ll.fit(f"a + b + {terms}", table) for terms in (small, large)))
    assert "largest roots" in str(found)


def test_phi_has_no_wald_test_against_zero():
    fit = ll.fit("rc(a, b)", table_of(np.random.default_rng(0).poisson(100, (7, 7))))
    phi = fit.coefficients().loc["phi[1]"]
    assert phi.estimate > 3 * phi.std_error and fit.term_tests().terms.p_value[0] > 0.05
    assert np.isnan([phi.z, phi.p_value]).all()
    assert np.isfinite(fit.test("phi[1] = 0.1").p_value)
    with pytest.raises(ll.LoglinError, match="term_tests"):
        fit.test("phi")


@pytest.mark.parametrize("seed", range(4))
def test_strengths_beside_a_common_association_have_no_ratios(seed):
    fit = ll.fit("a*b + unidiff(l, a, b)", table_of(sample(seed, (3, 4, 4))))
    assert fit.coefficients().estimate.filter(regex="unidiff|pattern").isna().all()
    assert fit.df == 8 and "leave out a:b" in fit.notes[0]


def test_an_empty_reference_layer_is_named():
    counts = sample(0, (3, 3, 3)) * np.array([0, 1, 1])[:, None, None]
    assert "l=0, which has no counts" in ll.fit("unidiff(l, a, b)", table_of(counts)).notes[0]
