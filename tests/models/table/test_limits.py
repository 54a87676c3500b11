"""Infinite coefficients of tables, by every route, and tables of very unequal counts."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from oracle import by_parts, dense_design, lp_face, lp_limits, table_of, tables_and_models
from pytest import approx

import loglin as ll
from loglin.models import table_models as tables
from loglin.models.wide import fit as wide


@settings(max_examples=40)
@given(tables_and_models())
def test_limits_agree_with_linear_programmes(case):
    table, generators = case
    for coding in ("treatment", "sum"):
        x, names = dense_design(table, generators, coding)
        if x.shape[1] < 30:
            found = by_parts(ll.fit(ll.Model(generators), table, coding=coding).coefficients())
            estimates = np.array([found[name].estimate for name in names])
            expected = lp_limits(x, lp_face(x, table.array.ravel()))
            assert np.where(np.isfinite(estimates), 0, estimates) == approx(expected, nan_ok=True)


@pytest.mark.parametrize("seed", [*range(30), 213, 231])
@pytest.mark.parametrize("piece_cells", [2**18, 1], ids=["dense pieces", "junction trees"])
def test_a_wide_fit_equals_the_dense_one(seed, piece_cells, monkeypatch):
    random = np.random.default_rng(seed)
    n, names = random.choice([8, 15, 40, 1500]), "abcdef"
    skew = random.dirichlet(np.ones(3) * (0.1 if n > 100 else 3), 3)
    records = {"a": random.integers(3, size=n)}
    for before, name in pairwise(names):
        drawn = (random.random((n, 1)) > skew.cumsum(axis=1)[records[before]]).sum(axis=1)
        records[name] = drawn % random.integers(2, 4)
    model = ["a*b + b*c + c*d + d*e + e*f", "a*b + b*c + c*d + d*a + d*e*f", "a*b*c + c*d + e*f"]
    model = [*model, "a*b + b*c + c*d + d*e + e*a + e*f"][seed % 4]
    options = {"coding": ["treatment", "sum"][seed % 5 == 0], "levels": {"b": [0, 1, 2]}}
    dense = ll.fit(model, records, **options)
    monkeypatch.setattr(tables, "DENSE_CELLS", 1)
    monkeypatch.setattr(wide, "DENSE_PIECE_CELLS", piece_cells)
    split = ll.fit(model, records, **options)
    assert isinstance(split._fitted, wide.WideFit)
    assert (split.df, split.deviance) == approx((dense.df, dense.deviance), abs=1e-5)
    one, other = (fit.coefficients().iloc[:, :2].to_numpy() for fit in (split, dense))
    assert one == approx(other, rel=1e-4, abs=1e-5, nan_ok=True)


@pytest.mark.parametrize("seed", [*range(20), 223, 543, 597, 860])
def test_sparse_tables_of_very_unequal_counts(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 4, random.integers(3, 6))
    while shape.prod() > 170:
        shape = shape[:-1]
    counts = np.round(10 ** random.uniform(0, random.choice([4, 6, 8, 10, 12]), shape))
    counts *= random.random(shape) < random.choice([0.5, 0.65, 0.8, 0.95])
    counts.flat[0] += 1
    table, order = table_of(counts), int(random.integers(2, len(shape)))
    x, _ = dense_design(table, combinations(table.variables, order))
    face, fit = lp_face(x, counts.ravel()), ll.fit(f".^{order}", table)
    assert fit.df == face.sum() - np.linalg.matrix_rank(x[face])
    assert x.T @ fit.fitted.array.ravel() == approx(x.T @ counts.ravel(), rel=1e-6, abs=1e-2)
    assert np.isfinite(fit.deviance)


def test_limits_among_many_free_directions():
    random = np.random.default_rng(0)
    table = table_of(random.poisson(0.08, (9, 9, 9)))
    x, names = dense_design(table, combinations("abc", 2))
    found = by_parts(ll.fit(".^2", table).coefficients())
    estimates = np.array([found[name].estimate for name in names])[::9]
    expected = lp_limits(x, lp_face(x, table.array.ravel()), slice(None, None, 9))
    assert np.where(np.isfinite(estimates), 0, estimates) == approx(expected, nan_ok=True)
