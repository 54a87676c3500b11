import numpy as np
import pytest
from oracle import dense_design, dense_fit, table_of
from pytest import approx
from statsmodels.stats.contingency_tables import SquareTable

import loglin as ll

COUNTS = np.random.default_rng(0).poisson(12, (4, 4, 2)) + 20 * np.eye(4, dtype=int)[..., None]
A, B, C = np.indices(COUNTS.shape).reshape(3, -1)
DIAGONAL, PAIRS = (
    np.eye(4)[A] * (A == B)[:, None],
    np.eye(16)[4 * np.minimum(A, B) + np.maximum(A, B)],
)


def by_layer(columns):
    return np.c_[columns, columns * C[:, None]]


@pytest.mark.parametrize(
    ("model", "generators", "columns"),
    [
        ("a + b + c + score(a):score(b)", "a b c", A * B),
        ("a + b + c + score(a)*score(b)*c", "a b c", by_layer(np.c_[A, B, A * B])),
        ("a + b + c + a:score(b)", "a b c", np.eye(4)[A] * B[:, None]),
        ("a + b + c + diag(a, b)", "a b c", DIAGONAL),
        ("(a + b + diag(a, b))*c", "ac bc", by_layer(DIAGONAL)),
        ("c + symm(a, b)", "c", PAIRS),
        ("symm(a, b)*c", "c", by_layer(PAIRS)),
        ("a + b + c + symm(a, b)", "a b c", PAIRS),
        ("a*c + b*c + symm(a, b):c", "ac bc", by_layer(PAIRS)),
    ],
)
@pytest.mark.parametrize("coding", ["treatment", "sum"])
def test_special_terms_agree_with_a_dense_fit(model, generators, columns, coding):
    table = table_of(COUNTS)
    fit = ll.fit(model, table, coding=coding)
    expected = dense_fit(np.c_[dense_design(table, generators.split())[0], columns], COUNTS.ravel())
    assert fit.fitted.array.ravel() == approx(expected.fitted)
    assert fit.df == expected.df
    assert np.isfinite(fit.coefficients().to_numpy()).all()


def test_uniform_association_has_one_local_odds_ratio():
    fit = ll.fit("a + b + score(a):score(b)", table_of(COUNTS))
    result = fit.odds_ratios("a", "b")
    slope = fit.coefficients(exponentiate=True).loc["score(a):score(b)"]
    assert result.local.conf_low.to_numpy() == approx(np.full(9, slope.conf_low))
    assert "all local odds ratios equal" in str(result)
    [test] = fit.term_tests().to_frame().itertuples()
    [same] = ll.compare(ll.fit("a + b", table_of(COUNTS)), fit).tests.itertuples()
    assert (test.statistic, test.df) == approx((same.statistic, 1))


def test_scores_come_from_numbers_from_a_declared_order_or_from_the_user():
    def deviance(doses, **options):
        data = {"dose": np.repeat(doses, 2), "ill": [0, 1] * 3, "n": [9, 3, 5, 6, 2, 8]}
        return ll.fit("dose + ill + score(dose):ill", data, **options).deviance

    words, order = ["low", "mid", "high"], {"dose": ["low", "mid", "high"]}
    assert deviance(words, levels=order) == approx(deviance([1, 2, 3]))
    assert deviance(words, levels=order, scores={"dose": [0, 1, 5]}) == approx(deviance([0, 1, 5]))
    assert deviance(words, scores={"dose": {"high": 5, "low": 0, "mid": 1}}) == approx(
        deviance([0, 1, 5])
    )
    for options in ({}, {"scores": {"dose": [0, 1, 5]}}):
        with pytest.raises(ll.LoglinError, match="order"):
            deviance(words, **options)


@pytest.mark.parametrize("model", ["symm(a, b)", "a + b + symm(a, b)", "a + b + diag(a, b)"])
def test_square_terms_match_by_label(model):
    counts = COUNTS[..., 0] * [1, 0, 1, 1]
    square = ll.fit(model, table_of(counts))
    lacking = ll.fit(model, ll.Table(counts[:, [3, 0, 2]], {"a": range(4), "b": [3, 0, 2]}))
    assert (lacking.deviance, lacking.df) == approx((square.deviance, square.df))


def test_variables_without_common_labels_are_refused():
    with pytest.raises(ll.LoglinError, match="no label in common"):
        ll.fit("quality + particles + diag(quality, particles)", ll.datasets.load("wafers"))


def test_marginal_homogeneity():
    table = table_of(COUNTS[..., 0])
    conditional, score = ll.marginal_homogeneity(table).to_frame().itertuples()
    symmetry, quasi = (ll.fit(f"{margins} symm(a, b)", table) for margins in ("", "a + b +"))
    assert (conditional.statistic, conditional.df) == approx(
        (symmetry.deviance - quasi.deviance, 3)
    )
    peer = SquareTable(table.array, shift_zeros=False).homogeneity()
    assert (score.statistic, score.p_value) == approx((peer.statistic, peer.pvalue))


def test_unequal_margins_are_no_evidence_for_the_edge_of_a_symmetry_model():
    fit = ll.fit("symm(a, b)", table_of(np.outer([1, 2, 4], [10, 20, 40])))
    assert fit.edge_tests().to_frame().statistic[0] == approx(0, abs=1e-8)


def test_an_empty_margin_that_the_model_does_not_fit_is_not_named():
    fit = ll.fit("symm(a, b)", table_of([[5, 3, 0], [2, 8, 0], [4, 4, 0]]))
    assert "1 cell (a=2, b=2)" in fit.notes[0]
