"""Separation, limits and profiles, on inputs that are hard for floating point."""

import numpy as np
import pandas as pd
import pytest
from oracle import exact_face, lp_face, lp_limits
from pytest import approx
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import chi2, nbinom

import loglin as ll


def limits_of(estimates):
    return np.where(np.isfinite(estimates), 0, estimates)


def separated_panel(seed):
    random = np.random.default_rng(seed)
    n, levels = random.choice([12, 30, 30, 80, 400]), random.choice([2, 4, 8])
    levels = 60 if n == 400 else levels
    frame = pd.DataFrame({name: random.integers(levels, size=n) for name in "gh"})
    frame["x"] = random.normal(size=n).round(2)
    frame["t"] = (random.random(n) < 0.2) * random.choice([1, -1])
    frame["u"] = frame.t * random.integers(3, size=n) + (random.random(n) < 0.1) * (seed % 2)
    is_open = (frame.t == 0) if seed % 3 else (frame.t == frame.u)
    frame["y"] = random.poisson(random.choice([0.3, 1, 3]), n) * is_open + (frame.index == 0)
    return frame, ["g", "h"][: 1 + seed // 2 % 2]


@pytest.mark.parametrize("seed", range(60))
def test_absorbing_equals_listing_with_infinite_coefficients(seed):
    frame, factors = separated_panel(seed)
    absorbed = ll.glm(f"y ~ x + t + u | {' + '.join(factors)}", frame)
    listed = ll.glm(f"y ~ {' + '.join(f'C({f})' for f in factors)} + x + t + u", frame)
    one, other = (fit.coefficients().loc[["x", "t", "u"]].to_numpy() for fit in (absorbed, listed))
    assert one == approx(other, rel=1e-5, abs=1e-7, nan_ok=True)
    assert absorbed.df == listed.df
    one, other = (fit.predict(frame).to_numpy() for fit in (absorbed, listed))
    assert one == approx(other, rel=1e-5, nan_ok=True)
    assert one[:, 0] == approx(absorbed.fitted, rel=1e-6)

    dummies = [pd.get_dummies(frame[f], dtype=float).iloc[:, 1:] for f in factors]
    x = np.column_stack([frame[["x", "t", "u"]], np.ones(len(frame)), *dummies])
    if len(frame) < 400 and np.linalg.matrix_rank(x) == x.shape[1]:
        expected = lp_limits(x, lp_face(x, frame.y.to_numpy()))[:3]
        assert limits_of(absorbed.coefficients().estimate) == approx(expected, nan_ok=True)


def test_a_slope_has_its_limit_among_thousands_of_empty_absorbed_levels():
    random, n = np.random.default_rng(0), 6000
    frame = pd.DataFrame({"g": np.arange(n) // 3, "h": random.integers(900, size=n)})
    frame = frame.assign(x=random.normal(size=n), t=1.0 * (random.random(n) < 0.1))
    frame["y"] = random.poisson(0.8, n) * (frame.t == 0)
    found = ll.glm("y ~ x + I(-t) | g + h", frame).coefficients().estimate
    without = ll.glm("y ~ x | g + h", frame[frame.t == 0]).coefficients().estimate
    assert list(found) == approx([without["x"], np.inf])


@pytest.mark.parametrize("n", [6, 3000, 100_000])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_direction_of_separation_does_not_depend_on_the_rows(n, sign):
    x = np.random.default_rng(n).uniform(1, 9, n)
    fit = ll.glm("y ~ x", {"x": x, "y": sign * x > sign * np.median(x)}, family="binomial")
    assert list(fit.coefficients().estimate) == [-sign * np.inf, sign * np.inf]


def wide_ranging(seed):
    random = np.random.default_rng(seed)
    n = random.integers(7, 13)
    x = [
        np.round(10 ** random.uniform(-3, 4, n), 4),
        np.r_[10.0 ** random.integers(4, 10), random.normal(size=n - 1).round(2)],
        random.integers(4, size=n) * np.where(random.random(n) < 0.5, 1e6, 1),
        random.integers(4, size=n) + 1e6 * random.integers(2, size=n),
    ][seed % 4]
    events = [random.random(n) < 0.5, x <= np.quantile(x, random.uniform(0, 0.7))][seed // 4 % 2]
    return x, random.integers(3, size=n), events * (1 + random.poisson(2, n))


@pytest.mark.parametrize("seed", range(48))
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_separation_agrees_with_exact_arithmetic_at_any_scale(seed, family):
    x, z, y = wide_ranging(seed)
    y = y if family == "poisson" else np.sign(y)
    if y.min() == y.max():
        y[0] = 1 - np.sign(y[0])
    design = np.c_[np.ones(len(y)), x, z]
    fit = ll.glm("y ~ x + z", {"x": x, "z": z, "y": y}, family=family)
    if family == "poisson":
        face = exact_face(design, y)
    else:
        face = exact_face(design * (1 - 2 * y)[:, None], 0 * y)
    assert fit.mle_exists == face.all()
    assert list(fit.fitted[~face]) == list(y[~face])
    assert fit.df == face.sum() - np.linalg.matrix_rank(design * face[:, None], 1e-6)
    assert design.T @ fit.fitted == approx(design.T @ y, rel=1e-6, abs=1e-4)


def least_deviance(family, y, x, offset):
    """By a general optimiser, with the Poisson intercept profiled out so that nothing overflows."""

    def deviance(beta):
        eta = x @ beta + offset
        if family == "binomial":
            shares = np.exp(-np.logaddexp(0, -eta))
            return 2 * (np.logaddexp(0, eta).sum() - y @ eta), 2 * (shares - y) @ x
        eta += np.log(y.sum()) - logsumexp(eta)
        return 2 * y @ (np.log(np.maximum(y, 1)) - eta), 2 * (np.exp(eta) - y) @ x

    return minimize(deviance, np.zeros(x.shape[1]), jac=True, options={"gtol": 1e-9}).fun


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_every_profile_limit_is_where_the_deviance_has_risen_enough(seed, family):
    random = np.random.default_rng(seed)
    n = random.integers(10, 40)
    frame = pd.DataFrame(np.exp(random.normal(0, 2.5, (n, 2))).round(3), columns=["a", "b"])
    frame["c"] = 1.0 * (np.arange(n) % 4 == 3)
    y = random.poisson(random.choice([0.2, 1.5]), n) + (np.arange(n) == 0)
    y = y if family == "poisson" else np.sign(y) * (np.arange(n) != 1)
    fit = ll.glm("y ~ a + b + c", frame.assign(y=y), family=family)
    table = fit.coefficients(interval="profile").dropna(subset="estimate")
    for name, row in table.drop("Intercept", errors="ignore").iterrows():
        assert row.conf_low <= row.estimate <= row.conf_high
        others = np.c_[np.ones(n), frame.drop(columns=name)]
        for limit in {row.conf_low, row.conf_high} - {row.estimate}:
            rise = least_deviance(family, y, others, limit * frame[name].to_numpy()) - fit.deviance
            assert rise == approx(chi2.ppf(0.95, 1), rel=1e-3)


@pytest.mark.parametrize("seed", range(25))
def test_theta_is_the_best_of_many_starts(seed):
    random = np.random.default_rng(seed)
    x = np.c_[np.ones(9), random.normal(0, 1.5, 9), np.arange(9) % 2]
    y = random.negative_binomial(0.8, 0.8 / (0.8 + np.exp(x @ [1, 1.5, 0]))) + (np.arange(9) < 2)

    def misfit(at):
        theta = np.exp(at[3])
        return -nbinom.logpmf(y, theta, theta / (theta + np.exp(x @ at[:3]))).sum()

    limits = [(-9, 9)] * 4
    best = min(minimize(misfit, [1, 1, 0, start], bounds=limits).fun for start in (-2, 1))
    assert ll.glm("y ~ x + z", {"y": y, "x": x[:, 1], "z": x[:, 2]}, family="negbin").loglik > (
        -best - 1e-4
    )


def test_theta_is_finite_where_the_poisson_is_only_a_local_maximum():
    x = [0.91, -2.52, 0.33, 0.11, -1.92, -0.71, -0.56, 2.37]
    data = {"x": x, "z": [1, 1, 0, 0, 1, 1, 1, 1], "y": [29, 0, 8, 0, 0, 0, 1, 186]}
    assert ll.glm("y ~ x + z", data, family="negbin").loglik == approx(-17.1156, abs=1e-3)


@pytest.mark.parametrize("formula", ["y ~ x*t", "y ~ x*t + g", "y ~ x*t | g"])
@pytest.mark.parametrize("near", [0.454, 0.4531])
def test_separation_by_nearly_collinear_slopes(formula, near):
    data = {"x": [1, 2, 3, 4, 5, 10, 0.453, near], "t": [0] * 6 + [1] * 2, "g": list("abababab")}
    fit = ll.glm(formula, data | {"y": [2, 1, 3, 0, 2, 1, 0, 0]})
    assert (fit.df, *fit.fitted[-2:]) == (3 if "g" in formula else 4, 0, 0)
    assert np.isnan(fit.coefficients().estimate["t"])


@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_a_far_outlier_that_is_fitted_as_nothing_changes_nothing(family):
    x, y = [0, 1, 0.7, 0.7, 1.6, -1.2, -0.6, -1.3, -1e6], [0, 8, 0, 1, 17, 1, 1, 3, 0]
    one, other = (ll.glm("y ~ x", {"x": x[:n], "y": y[:n]}, family=family) for n in (9, 8))
    assert one.coefficients().to_numpy() == approx(other.coefficients().to_numpy(), rel=1e-5)
