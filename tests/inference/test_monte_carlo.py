"""The conditional test by a Markov chain: against the listed fibre, and its level and power."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy.special import gammaln, softmax, xlogy

import loglin as ll
from loglin.solvers.sampling import fibre_chain, lattice


def table_of(counts):
    counts = np.asarray(counts)
    return ll.Table(
        counts, {name: range(n) for name, n in zip("abcde", counts.shape, strict=False)}
    )


def indicators(codes):
    return codes.ravel() == np.unique(codes)[:, None]


def margins(shape, order):
    """A row for each cell of each margin of this many variables."""
    grid = np.indices(shape)
    chosen = [list(axes) for axes in combinations(range(len(shape)), order)]
    codes = [np.ravel_multi_index(grid[axes], np.take(shape, axes)) for axes in chosen]
    return np.vstack([indicators(code) for code in codes]).astype(np.int16)


def fibre(counts, sums):
    """Every table with the same sums, found by filling in one cell after another."""
    tables, left = np.zeros((1, 0), np.int16), (sums @ counts).astype(np.int16)[None]
    for cell, column in enumerate(sums.T):
        room = (left[:, column > 0] // column[column > 0]).min(axis=1)
        rows, values = np.nonzero(np.arange(room.max() + 1) <= room[:, None])
        values = values.astype(np.int16)
        left = left[rows] - values[:, None] * column
        keep = ~left[:, ~sums[:, cell + 1 :].any(axis=1)].any(axis=1)
        tables, left = np.column_stack([tables[rows], values])[keep], left[keep]
    return tables


def exact_p_values(fit, sums, exposure=1.0):
    """For G² and X². A structural zero has an exposure of 0."""
    counts, mean = fit.observed.array.ravel(), np.maximum(fit.fitted.array.ravel(), 1e-300)
    exposure = np.broadcast_to(exposure, fit.observed.shape).ravel()
    possible = exposure > 0
    tables, mean = fibre(counts[possible], sums[:, possible]).astype(float), mean[possible]
    chances = softmax((tables * np.log(exposure[possible]) - gammaln(tables + 1)).sum(axis=1))
    deviances = 2 * (xlogy(tables, tables) - tables * np.log(mean)).sum(axis=1)
    pearsons = ((tables - mean) ** 2 / mean).sum(axis=1)
    return chances @ np.column_stack(
        [deviances >= fit.deviance - 1e-6, pearsons >= fit.pearson - 1e-6]
    )


def assert_exact(fit, sums, exposure=1.0, draws=1999):
    result = fit.monte_carlo(draws, seed=1)
    assert result.method == "Markov chain conditional test"
    found = result.to_frame()
    assert (found.mc_error < 0.025).all()
    misses = abs(found.p_value - exact_p_values(fit, sums, exposure))
    assert (misses <= 4 * found.mc_error + 1e-9).all()


@pytest.mark.parametrize(
    ("shape", "mean"), [((2, 2, 2), 3), ((3, 3, 3), 1.5), ((2, 3, 4), 1.5), ((2, 2, 2, 2), 1.5)]
)
def test_all_pairs_agree_with_the_listed_fibre(shape, mean):
    counts = np.random.default_rng(3).poisson(mean, shape)
    assert_exact(ll.fit(".^2", table_of(counts)), margins(shape, 2))


def test_a_fibre_that_basic_moves_do_not_connect():
    """No 2×2×2 move applies to a Latin square. The exposure makes the twelve differ."""
    a, b, c = np.indices((3, 3, 3))
    counts, exposure = 1 * ((a + b) % 3 == c), np.random.default_rng(2).uniform(1, 3, a.shape)
    tables = fibre(counts.ravel(), margins(a.shape, 2))
    assert len(tables) == 12
    assert 8 not in abs(tables - counts.ravel()).sum(axis=1)
    fit = ll.fit(".^2", table_of(counts), exposure=table_of(exposure))
    assert 0.05 < exact_p_values(fit, margins(a.shape, 2), exposure)[0] < 0.95
    assert_exact(fit, margins(a.shape, 2), exposure, draws=9999)


def test_structural_zeros_that_leave_only_long_cycles():
    counts = np.array([[0, 3, 0], [1, 0, 4], [3, 1, 0]])
    fit = ll.fit("a + b", table_of(counts), structural_zeros=np.eye(3, dtype=bool))
    assert_exact(fit, margins((3, 3), 1), 1 - np.eye(3))


def test_a_fit_on_the_boundary_with_a_fixed_margin():
    counts = np.random.default_rng(4).poisson(2, (3, 3, 3))
    counts[0, 0] = counts[1, :, 2] = 0
    fit = ll.fit(".^2", table_of(counts), fixed=["a", "c"])
    assert not fit.mle_exists
    assert_exact(fit, margins((3, 3, 3), 2))


def test_a_fibre_of_one_table():
    fit = ll.fit(".^2", table_of([[[0, 2], [3, 1]], [[4, 2], [1, 0]]]))
    assert fit.monte_carlo(99, seed=1).p_value == 1


ROW, COLUMN = np.indices((4, 4))


@pytest.mark.parametrize(
    ("term", "scores", "sums"),
    [
        ("score(a):score(b)", None, (ROW * COLUMN).ravel()),
        ("score(a):score(b)", {"a": [1990.1, 1990.2, 1990.3, 1990.4]}, (ROW * COLUMN).ravel()),
        ("a:score(b)", {"b": [0, 0.5, 1, 2]}, indicators(ROW) * (2**COLUMN // 2).ravel()),
        ("diag(a, b)", None, indicators(np.where(ROW == COLUMN, ROW, -1))),
        ("symm(a, b)", None, indicators(2**ROW + 2**COLUMN)),
    ],
)
def test_special_terms_agree_with_the_listed_fibre(term, scores, sums):
    counts = [[3, 1, 0, 1], [0, 2, 3, 1], [2, 1, 1, 2], [1, 2, 0, 2]]
    fit = ll.fit(f"a + b + {term}", table_of(counts), scores=scores)
    assert_exact(fit, np.vstack([margins((4, 4), 1), sums]).astype(np.int16))


@pytest.mark.parametrize(("model", "mean"), [(".^2", 5e6), ("a*b + c", 1e10)])
def test_large_counts_agree_with_chi_squared(model, mean):
    fit = ll.fit(model, table_of(np.random.default_rng(1).poisson(mean, (3, 3, 3))))
    result = fit.monte_carlo(1999, seed=1)
    assert result.p_value == approx(fit.p_value, abs=4 * result.mc_error)
    assert result.to_dict() == fit.monte_carlo(1999, seed=1).to_dict()


def test_the_level_is_kept_on_sparse_tables():
    random = np.random.default_rng(0)
    fits = [ll.fit(".^2", table_of(random.poisson(1.5, (3, 3, 3)))) for _ in range(100)]
    p_values = np.array([fit.monte_carlo(9, seed=at).p_value for at, fit in enumerate(fits)])
    assert np.mean([fit.p_value <= 0.1 for fit in fits]) > 0.2
    assert np.mean(p_values <= 0.1) <= 0.15


def test_the_level_is_kept_by_chains_that_barely_move(monkeypatch):
    """Neighbouring draws are then alike, and only the observed table's random place saves it."""

    def short_legs(steps, mean, draws, random):
        return 2, [[fibre_chain._Excursion(steps, 50.0)]] * 5

    monkeypatch.setattr(fibre_chain, "_schedule", short_legs)
    random = np.random.default_rng(0)
    fits = [ll.fit(".^2", table_of(random.poisson(500, (2, 2, 2)))) for _ in range(500)]
    p_values = np.array([fit.monte_carlo(9, seed=at).p_value for at, fit in enumerate(fits)])
    assert 0.1 < np.mean(p_values <= 0.2) < 0.24


def test_an_interaction_is_found_in_a_sparse_table():
    a, b, c = np.indices((4, 4, 4))
    counts = np.random.default_rng(0).poisson(np.where((a + b + c) % 2, 3, 0.2))
    assert ll.fit(".^2", table_of(counts)).monte_carlo(199, seed=1).p_value <= 0.01


def test_the_error_is_that_between_seeds():
    fit = ll.fit(".^2", table_of(np.random.default_rng(0).poisson(20, (2, 2, 3))))
    results = [fit.monte_carlo(4999, seed=seed) for seed in range(20)]
    spread = np.std([result.p_value for result in results], ddof=1)
    assert spread == approx(np.mean([result.mc_error for result in results]), rel=0.4)


@pytest.mark.parametrize("seed", range(5))
def test_the_moves_span_the_whole_lattice(seed):
    """The difference of any two tables of a fibre is a whole combination of the basis."""
    random = np.random.default_rng(seed)
    sums = np.vstack([np.ones(9), random.integers(0, 5, (2, 9))]).astype(np.int16)
    basis = lattice.kernel_basis(sums.T.astype(float))
    assert basis.shape[0] == 9 - np.linalg.matrix_rank(sums)
    assert not (lattice.short_moves(basis, random.uniform(0.1, 5, 9), random) @ sums.T).any()
    differences = (fibre(np.ones(9, int), sums) - 1).T
    multiples = np.linalg.lstsq(basis.toarray().T, differences)[0]
    assert (basis.T @ np.rint(multiples) == differences).all()


def test_what_cannot_be_drawn_is_refused():
    counts = np.random.default_rng(0).poisson(5, (4, 4))
    scores = {"a": np.log([1, 2, 3, 5])}
    for fit, cause in [
        (ll.fit("a + b + score(a):score(b)", table_of(counts), scores=scores), "Round them"),
        (ll.fit(".^2", table_of(np.ones((22, 22, 22)))), "10,000 cells"),
        (ll.fit("a + b", table_of(1e12 * counts)), "counts up to"),
    ]:
        with pytest.raises(ll.LoglinError, match=cause):
            fit.monte_carlo()
