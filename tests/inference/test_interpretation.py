"""Odds ratios, sampling schemes and the Monte Carlo test."""

from itertools import product

import numpy as np
import pytest
from oracle import table_of
from pytest import approx
from scipy import stats
from scipy.special import gammaln

import loglin as ll
from loglin.solvers.sampling import random_tables

SCHEMES = [{}, {"sampling": "multinomial"}, {"fixed": ["particles"]}]


def wafers(model, **options):
    return ll.fit(model, ll.datasets.load("wafers"), levels={"quality": ["good", "bad"]}, **options)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_wafers_odds_ratio_and_deviance_under_every_scheme(scheme):
    [row] = (
        wafers("quality*particles", **scheme)
        .odds_ratios("quality", "particles")
        .to_frame()
        .itertuples()
    )
    assert (row.quality, row.particles) == ("bad vs good", "yes vs no")
    assert (row.estimate, row.conf_low, row.conf_high) == approx((10.29, 5.29, 19.98), abs=5e-3)
    assert wafers("quality + particles", **scheme).deviance == approx(54.03, abs=5e-3)


def test_the_likelihood_and_errors_follow_the_scheme():
    poisson, multinomial, binomials = (
        wafers("quality + particles", **scheme) for scheme in SCHEMES
    )
    assert (poisson.n_params, multinomial.n_params, binomials.n_params) == (3, 2, 1)
    counts, shares = poisson.observed.array.ravel(), poisson.probabilities.array.ravel()
    assert multinomial.loglik == approx(stats.multinomial.logpmf(counts, 450, shares))
    p = 116 / 450
    assert binomials.loglik == approx(stats.binom.logpmf([80, 36], [400, 50], p).sum())
    assert binomials.fitted_errors.sel(quality="bad", particles="yes") == approx(
        50 * np.sqrt(p * (1 - p) / 450)
    )
    errors = binomials.coefficients().std_error
    assert (errors["particles[yes]"], errors["quality[bad]"]) == (
        0,
        approx(np.sqrt(1 / 116 + 1 / 334)),
    )
    for fit in (multinomial, binomials):
        assert np.sqrt(np.diag(fit.cov())) == approx(fit.coefficients().std_error, abs=1e-8)


def test_simulation_follows_the_scheme():
    poisson, multinomial, binomials = (
        wafers("quality + particles", **s).simulate(300, seed=1) for s in SCHEMES
    )
    assert np.std([table.total for table in poisson]) == approx(450**0.5, rel=0.15)
    assert {table.total for table in multinomial} == {450}
    assert {tuple(table.margin("particles").array) for table in binomials} == {(400, 50)}
    assert np.mean(binomials, axis=0) == approx(
        wafers("quality + particles").fitted.array, rel=0.04
    )
    records = wafers("quality*particles").simulate(records=20_000, seed=1)
    assert ll.table(records).proportions().sel(quality="bad", particles="yes") == approx(
        0.08, rel=0.1
    )


@pytest.mark.parametrize(
    ("formula", "family"), [("sat ~ width", "negbin"), ("y ~ width", "binomial")]
)
def test_simulated_responses_have_the_fitted_means(formula, family):
    fit = ll.glm(formula, ll.datasets.load("crabs"), family=family)
    assert fit.simulate(2000, seed=0).mean(axis=0) == approx(fit.fitted, rel=0.15)


def test_a_model_without_the_fixed_margin_is_refused(death_penalty):
    with pytest.raises(ll.LoglinError, match="Add the term Defendant:Victim"):
        ll.fit(".", death_penalty, fixed=["Defendant", "Victim"])


def test_simpsons_paradox_in_the_death_penalty_data(death_penalty):
    fit = ll.fit(".^2", death_penalty, levels={"Defendant": ["White", "Black"]})
    result = fit.odds_ratios("DeathPen", "Defendant")
    [row] = result.to_frame().itertuples()
    assert (row.estimate, row.marginal) == approx((2.38, 0.69), abs=5e-3)
    assert "Simpson" in str(result)
    assert "collapsed" not in str(result)
    conditional = ll.fit("DeathPen*Victim + Defendant*Victim", death_penalty)
    assert "collapsed over Defendant" in " ".join(
        conditional.odds_ratios("DeathPen", "Victim").notes
    )


@pytest.mark.parametrize("model", ["a*b*c + c*d", "a*b*c + a*d + b*d + c*d"])
def test_odds_ratios_vary_with_just_the_variables_that_modify_them(model):
    fit = ll.fit(model, table_of(np.random.default_rng(0).poisson(20, (3, 4, 2, 2))))
    logs = np.log(fit.fitted.margin("d", "c", "a", "b").array[1])
    result = fit.odds_ratios("a", "b")
    assert "d" not in result.local
    assert list(result.local.estimate) == approx(np.exp(np.diff(np.diff(logs), axis=1)).ravel())
    first = fit.coefficients(exponentiate=True).loc[
        "a[1]:b[1]", ["estimate", "conf_low", "conf_high"]
    ]
    assert list(result.reference.loc[0, first.index]) == approx(list(first))


def exact_p_value(table, model):
    """By listing every table with the model's margins."""
    fit = ll.fit(model, table)
    observed = margins(table.array[None], fit)
    largest = np.minimum.reduce(np.broadcast_arrays(*observed)).ravel()
    tables = np.array(list(product(*(range(int(n) + 1) for n in largest)))).reshape(
        -1, *table.shape
    )
    pairs = zip(margins(tables, fit), observed, strict=True)
    keep = np.all([(a == b).reshape(len(a), -1).all(axis=1) for a, b in pairs], axis=0)
    tables = tables[keep].reshape(keep.sum(), -1)
    weights = np.exp(-gammaln(tables + 1).sum(axis=1))
    deviances = 2 * (
        tables * np.log(np.maximum(tables, 1) / np.maximum(fit.fitted.array.ravel(), 1e-300))
    ).sum(axis=1)
    return weights[deviances >= fit.deviance - 1e-9].sum() / weights.sum()


def margins(tables, fit):
    names = fit.observed.variables
    summed = [
        tuple(1 + i for i, name in enumerate(names) if name not in g) for g in fit.model.generators
    ]
    return [tables.sum(axes, keepdims=True) for axes in summed]


@pytest.mark.parametrize("records_per_cell", [0, 1000])
@pytest.mark.parametrize(
    ("counts", "model"),
    [
        ([[3, 1, 0], [0, 2, 3]], "a + b"),
        ([[[2, 0], [0, 1]], [[0, 2], [1, 1]]], "a + b + c"),
        ([[[3, 0], [0, 1]], [[1, 2], [2, 1]]], "a*c + b*c"),
    ],
)
def test_the_monte_carlo_test_agrees_with_enumeration(counts, model, records_per_cell, monkeypatch):
    monkeypatch.setattr(random_tables, "_RECORDS_PER_CELL", records_per_cell)
    result = ll.fit(model, table_of(counts)).monte_carlo(40_000, seed=1)
    assert result.method == "exact conditional test"
    assert result.p_value == approx(exact_p_value(table_of(counts), model), abs=4 * result.mc_error)


def test_a_reversal_within_chance_is_no_paradox():
    found = ll.fit(".^2", table_of([[[9, 1], [4, 4]], [[3, 4], [1, 9]]])).odds_ratios("a", "b")
    [row] = found.reference.to_dict("records")
    assert row["marginal_conf_low"] < row["estimate"] < 1 < row["marginal"] < row["conf_high"]
    assert "Simpson" not in str(found)
