"""Random sparse tables and models, against the brute-force answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import by_parts, dense_design, dense_fit, tables_and_models
from pytest import approx

import loglin as ll


@given(tables_and_models())
def test_fitted_margins_equal_observed_ones(case):
    table, generators = case
    fit = ll.fit(generators, table)
    for generator in generators:
        assert fit.margin(*generator).array == approx(table.margin(*generator).array, rel=1e-7)


@pytest.mark.parametrize("coding", ["treatment", "sum"])
@pytest.mark.parametrize("has_exposure", [False, True])
@settings(max_examples=60)
@given(case=tables_and_models())
def test_fit_agrees_with_a_dense_fit_and_linear_programme(case, coding, has_exposure):
    table, generators = case
    exposure = None
    if has_exposure:
        random = np.random.default_rng(int(table.total))
        is_exposed = (table.array > 0) | (random.random(table.shape) < 0.7)
        exposure = random.uniform(0.5, 9, table.shape) * is_exposed
    fit = ll.fit(generators, table, coding=coding, exposure=exposure)
    x, names = dense_design(table, generators, coding)
    expected = dense_fit(x, table.array.ravel(), exposure.ravel() if has_exposure else None)

    possible = exposure.ravel() > 0 if has_exposure else np.ones(len(x), bool)
    assert fit.fitted.array.ravel() == approx(expected.fitted, rel=1e-6, abs=0)
    assert (fit.df, fit.n_params) == (expected.df, np.linalg.matrix_rank(x[possible]))
    assert fit.mle_exists == expected.fitted[possible].all()
    assert fit.deviance == approx(expected.deviance, abs=1e-6)

    rows = by_parts(fit.coefficients())
    estimate = np.array([rows[name].estimate for name in names])
    errors = np.array([rows[name].std_error for name in names])
    finite = expected.estimable
    assert list(np.isfinite(estimate)) == list(finite) == list(np.isfinite(errors))
    assert estimate[finite] == approx(expected.estimate[finite], abs=1e-6)
    assert errors[finite] == approx(np.sqrt(np.diag(expected.covariance)[finite]), rel=1e-6)
    assert np.sqrt(np.diag(fit.cov())) == approx(fit.coefficients().std_error, nan_ok=True)

    free = (expected.fitted > 0) & (expected.leverage < 1 - 1e-6)
    raw = (table.array.ravel() - expected.fitted)[free]
    adjusted = raw / np.sqrt((expected.fitted * (1 - expected.leverage))[free])
    assert fit.residuals("adjusted").array.ravel()[free] == approx(adjusted, abs=1e-5)


@settings(max_examples=60)
@given(tables_and_models(), st.randoms(use_true_random=False))
def test_the_order_of_variables_levels_and_rows_changes_nothing(case, random):
    table, generators = case

    def shuffled(items):
        return random.sample(list(items), len(items))

    frame = table.to_frame().astype(dict.fromkeys(table.variables, str))
    frame = frame.iloc[shuffled(frame.index)][shuffled(frame.columns)]
    levels = {name: shuffled(labels) for name, labels in table.levels.items()}
    other = ll.fit([shuffled(g) for g in shuffled(generators)], frame, levels=levels)
    fit = ll.fit(generators, table)
    assert (other.df, other.n_params, other.mle_exists) == (fit.df, fit.n_params, fit.mle_exists)
    assert (other.deviance, other.pearson) == approx((fit.deviance, fit.pearson), abs=1e-6)
    for at in range(0, table.array.size, 7):
        cell = table.labels_at(at)
        assert other.fitted.sel(**cell) == approx(fit.fitted.sel(**cell), rel=1e-6, abs=0)


@pytest.mark.parametrize("scale", [1e-9, 1e12])
@settings(max_examples=30)
@given(case=tables_and_models())
def test_the_scale_of_the_counts_changes_only_the_scale_of_the_fit(case, scale):
    table, generators = case
    fit = ll.fit(generators, table)
    scaled = ll.fit(generators, ll.Table(table.array * scale, table.levels))
    assert scaled.fitted.array / scale == approx(fit.fitted.array, rel=1e-7, abs=0)
    assert scaled.df == fit.df
