"""Slow, plain answers to test against: a dense design, a linear programme and textbook IRLS."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, product

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import linprog

import loglin as ll


def closure(generators):
    terms = {c for g in generators for k in range(len(g) + 1) for c in combinations(sorted(g), k)}
    return sorted(terms, key=lambda term: (len(term), term))


def dense_design(table, generators, coding="treatment"):
    """The design matrix, and the name of each column as a set of its parts."""
    grid = dict(
        zip(table.variables, np.indices(table.shape).reshape(len(table.shape), -1), strict=True)
    )
    columns, names = [], []
    for term in closure(generators):
        sizes = [len(table.levels[name]) for name in term]
        listed = [range(1, k) if coding == "treatment" else range(k - 1) for k in sizes]
        for levels in product(*listed):
            column = np.ones(table.array.size)
            for name, level, k in zip(term, levels, sizes, strict=True):
                column *= 1.0 * (grid[name] == level) - (coding == "sum") * (grid[name] == k - 1)
            columns.append(column)
            parts = (f"{n}[{table.levels[n][i]}]" for n, i in zip(term, levels, strict=True))
            names.append(frozenset(parts) or frozenset(["Intercept"]))
    return np.column_stack(columns), names


def lp_face(x, y):
    """The rows that some non-negative table with a multiple of y's statistics makes positive."""
    n, p = x.shape
    statistics = x.T @ (y > 0)
    result = linprog(
        np.r_[-np.ones(n), np.zeros(n + 1)],
        A_eq=np.column_stack([x.T, x.T, -statistics]),
        b_eq=np.zeros(p),
        bounds=[(0, 1)] * n + [(0, None)] * (n + 1),
    )
    return result.x[:n] > 0.5


@dataclass
class DenseFit:
    fitted: np.ndarray
    df: int
    deviance: float
    estimate: np.ndarray
    covariance: np.ndarray
    estimable: np.ndarray
    leverage: np.ndarray


def dense_fit(x, y, exposure=None):
    exposure = np.ones(len(y)) if exposure is None else exposure
    face = exposure > 0
    face[face] = lp_face(x[face], y[face])
    xf, yf, offset = x[face], y[face], np.log(exposure[face])
    mean = yf + 0.5
    for _ in range(60):
        root = np.sqrt(mean)
        working = np.log(mean) - offset + (yf - mean) / mean
        beta = np.linalg.lstsq(xf * root[:, None], working * root, rcond=1e-11)[0]
        mean = np.exp(xf @ beta + offset)
    fitted = np.zeros(len(y))
    fitted[face] = mean
    half = np.linalg.pinv(xf * np.sqrt(mean)[:, None], rcond=1e-11)
    covariance = half @ half.T
    seen = y > 0
    return DenseFit(
        fitted,
        int(face.sum() - np.linalg.matrix_rank(xf)),
        2 * (y[seen] @ np.log(y[seen] / fitted[seen]) - y.sum() + fitted.sum()),
        beta,
        covariance,
        np.isclose(np.diag(np.linalg.pinv(xf, rcond=1e-11) @ xf), 1),
        fitted * np.einsum("ij,jk,ik->i", x, covariance, x),
    )


def by_parts(frame):
    """A coefficient frame's rows, whatever the order of the variables in their names."""
    return {frozenset(name.split(":")): row for name, row in frame.iterrows()}


def table_of(counts):
    counts = np.asarray(counts)
    return ll.Table(counts, {"abcdefghijklmnop"[i]: range(k) for i, k in enumerate(counts.shape)})


@st.composite
def tables_and_models(draw):
    """A small table, often very sparse, and a generating class that names all its variables."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = random.choice([1, 2, 2, 2, 3, 3, 3, 4], random.integers(3, 6))
    while shape.prod() > 150:
        shape = shape[:-1]
    counts = random.poisson(4, shape) * (random.random(shape) < random.choice([0.3, 0.5, 0.7, 1]))
    counts.flat[random.integers(counts.size)] += 1
    table = table_of(counts)
    sets = combinations(table.variables, random.integers(2, len(shape)))
    generators = [list(chosen) for chosen in sets if random.random() < 0.85]
    return table, [[name] for name in table.variables] + generators


def exact_face(x, y):
    """As `lp_face`, by the simplex method in rational arithmetic, so at any scale.

    It maximises the sum of slacks s in [0, 1], with x d = 0 where y > 0 and x d + s <= 0 elsewhere.
    """
    zeros, p = np.flatnonzero(y == 0), x.shape[1]
    x = np.array([[Fraction(value) for value in row] for row in x.tolist()])
    both, each = np.c_[x, -x], np.eye(len(y), dtype=int)[:, zeros]
    a = np.r_[np.c_[both, each], np.c_[-both, each][y > 0], np.c_[0 * both, each][zeros]]
    b = np.r_[np.zeros(len(a) - len(zeros), int), np.ones(len(zeros), int)]
    tableau = np.r_[np.c_[a, b], [[0] * 2 * p + [-1] * len(zeros) + [0]]] * Fraction(1)
    free, basic = list(range(a.shape[1])), list(range(a.shape[1], sum(a.shape)))
    while entering := [j for j in range(a.shape[1]) if tableau[-1, j] < 0]:
        j = min(entering, key=free.__getitem__)
        rows = [i for i in range(len(a)) if tableau[i, j] > 0]
        i = min(rows, key=lambda i: (tableau[i, -1] / tableau[i, j], basic[i]))
        column, pivot = tableau[:, j].copy(), tableau[i, j]
        row = tableau[i] / pivot
        for k in np.flatnonzero(column):
            tableau[k] -= column[k] * row
        tableau[i], tableau[:, j], tableau[i, j] = row, -column / pivot, 1 / pivot
        free[j], basic[i] = basic[i], free[j]
    face = np.ones(len(y), bool)
    face[
        [
            zeros[v - 2 * p]
            for v, value in zip(basic, tableau[:, -1], strict=False)
            if 2 * p <= v < a.shape[1] and value
        ]
    ] = False
    return face


def lp_limits(x, face, columns=slice(None)):
    """Where each coefficient goes as the rows off the face go to 0: -inf, inf, NaN, or else 0."""

    def can_move(j, sign):
        cost = -sign * np.eye(x.shape[1])[j]
        found = linprog(cost, x[~face], 0.0 * face[~face], x[face], 0.0 * face[face], (-1, 1))
        return found.fun < -1e-7

    return np.array(
        [
            [[0, np.inf], [-np.inf, np.nan]][int(can_move(j, -1))][int(can_move(j, 1))]
            for j in range(x.shape[1])[columns]
        ]
    )
