import math

import numpy as np
import pytest
from oracle import table_of
from pytest import approx

import loglin as ll

OPPOSITE_CORNERS = [[[0, 6], [4, 9]], [[7, 3], [5, 0]]]


def test_positive_margins_do_not_make_the_estimate_exist():
    fit = ll.fit("(a + b + c)^2", table_of(OPPOSITE_CORNERS))
    assert (fit.mle_exists, fit.df, fit.n_params, fit.deviance) == (False, 0, 7, 0)
    assert math.isnan(fit.p_value)
    assert fit.fitted.array == approx(np.array(OPPOSITE_CORNERS), abs=0, rel=1e-9)
    assert list(fit.coefficients().estimate) == [-np.inf] + [np.inf] * 3 + [-np.inf] * 3
    assert "a=0, b=0, c=0; a=1, b=1, c=1" in fit.notes[0]


def test_an_empty_margin_is_named_once():
    fit = ll.fit("a*b + a*c", table_of([[[12, 5], [4, 9]], [[7, 3], [0, 0]]]))
    assert fit.df == 1
    assert fit.coefficients().estimate["a[1]:b[1]"] == -np.inf
    assert "2 cells (all with a=1, b=1)" in fit.notes[0]


def test_structural_zeros_as_labels_or_as_a_mask():
    table = table_of([[0, 8, 3], [5, 0, 9], [7, 2, 0]])
    by_labels = ll.fit("a + b", table, structural_zeros=[{"a": i, "b": i} for i in range(3)])
    by_mask = ll.fit("a + b", table, structural_zeros=np.eye(3, dtype=bool))
    assert (by_labels.df, by_labels.mle_exists, by_labels.null_df) == (1, True, 5)
    assert by_labels.deviance == by_mask.deviance == approx(6.406, abs=5e-4)
    assert math.isnan(by_labels.residuals("pearson").sel(a=0, b=0))


def test_blocks_that_structural_zeros_separate_lose_a_parameter():
    counts = np.kron(np.eye(2), [[9, 3], [4, 8]])
    fit = ll.fit("a + b", table_of(counts), structural_zeros=counts == 0)
    assert (fit.n_params, fit.df, fit.mle_exists) == (6, 2, True)


def test_a_count_in_a_structural_zero_is_refused():
    with pytest.raises(ll.LoglinError, match="a=0, b=1 is a structural zero but a count of 8"):
        ll.fit("a + b", table_of([[0, 8], [5, 1]]), structural_zeros=[{"a": 0}])


def test_cells_without_exposure_are_left_out_unless_they_have_events():
    data = {"a": list("xxyyzz"), "b": list("uvuvuv"), "y": [3, 1, 4, 2, 6, 0]}
    fit = ll.fit("y ~ a + b", data | {"t": [9, 8, 7, 6, 5, 0]}, exposure="t")
    assert (fit.df, fit.mle_exists) == (1, True)
    assert any("no exposure" in note for note in fit.notes)
    with pytest.raises(ll.LoglinError, match="exposure"):
        ll.fit("y ~ a + b", data | {"t": [0, 8, 7, 6, 5, 1]}, exposure="t")


def test_small_counts_beside_huge_ones_keep_their_digits():
    counts = np.array([[[1, 2e11], [3e11, 4e11]], [[5e11, 6e11], [7e11, 2]]])
    fit = ll.fit("(a + b + c)^2", table_of(counts))
    logs = np.log(fit.fitted.array)
    assert np.diff(np.diff(np.diff(logs, axis=0), axis=1)).item() == approx(0, abs=1e-6)
    assert fit.fitted.sel(a=0, b=0, c=0) + fit.fitted.sel(a=1, b=1, c=1) == approx(3, rel=1e-4)
    assert (fit.df, fit.mle_exists) == (1, True)


def test_too_many_parameters_for_a_covariance_still_gives_estimates():
    counts = np.random.default_rng(0).poisson(1.0, (72, 72, 72))
    counts[3, 5] = 0
    fit = ll.fit("(a + b + c)^2", table_of(counts))
    assert fit.df == 71**3 - 72 + 1
    estimate = fit.coefficients().estimate
    assert list(estimate.index[~np.isfinite(estimate)]) == ["a[3]:b[5]"]
    m = fit.fitted.array
    assert estimate["b[2]:c[9]"] == approx(
        np.log(m[0, 2, 9] * m[0, 0, 0] / m[0, 2, 0] / m[0, 0, 9])
    )
    with pytest.raises(ll.LoglinError, match="limit is 15,000"):
        fit.cov()
