"""Against published fits, and against a likelihood that is summed over the full table."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import minimize

import loglin as ll

ITEMS = "(a + b + c + d + e)"


def with_gaps(frame, seed=0):
    """Whether b and c are missing depends on a."""
    chance = np.random.default_rng(seed).random((2, len(frame))) / (0.1 + 0.3 * frame.a.to_numpy())
    return frame.assign(b=frame.b.mask(chance[0] < 1), c=frame.c.mask(chance[1] < 0.5))


def direct_loglik(fit, frame, latent):
    """The log-likelihood as a function of the coefficients after the intercept, by their names."""
    levels = {n: [str(k + 1) for k in range(size)] for n, size in latent.items()}
    seen = [name for name in fit.model.variables if name not in latent]
    levels |= {n: [f"{x:g}" for x in sorted(frame[n].dropna().unique())] for n in seen}
    cells = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))

    def column(part):
        if part.startswith("score("):
            return cells[part[6:-1]].astype(float)
        name, label = part[:-1].split("[")
        return cells[name] == label

    names = fit.coefficients().index[1:]
    design = np.array([np.prod([*map(column, name.split(":"))], axis=0) for name in names], float).T
    patterns = frame[seen].fillna(-1).value_counts()
    values, shown = cells[seen].astype(float).to_numpy(), np.array(patterns.index.tolist())[:, None]
    agrees = ((shown == values) | (shown < 0)).all(axis=2)

    def loglik(beta):
        means = np.exp(design @ beta)
        return patterns.to_numpy() @ np.log(agrees @ means / means.sum())

    return loglik


def hessian(function, at, h=1e-3):
    steps = h * np.eye(len(at))
    return np.array(
        [
            [
                function(at + a + b)
                - function(at + a - b)
                - function(at - a + b)
                + function(at - a - b)
                for a in steps
            ]
            for b in steps
        ]
    ) / (4 * h**2)


@pytest.mark.parametrize(
    ("model", "latent", "has_gaps"),
    [
        (f"X*{ITEMS}", {"X": 2}, False),
        (f"X*{ITEMS} + a*b", {"X": 2}, True),
        (f"g*X*{ITEMS}", {"X": 2}, False),
        (f"g*X + X*{ITEMS} + g*a", {"X": 2}, True),
        (f"X + {ITEMS} + score(X):{ITEMS}", {"X": 2}, False),
        ("(a + b + c + g)^2", {}, True),
        ("a*b + b*c + d", {}, True),
    ],
)
def test_the_peak_and_its_errors_are_those_of_the_full_likelihood(survey, model, latent, has_gaps):
    frame = with_gaps(survey) if has_gaps else survey
    fit = ll.fit(model, frame, count=False, latent=latent, incomplete="use", starts=5)
    loglik, table = direct_loglik(fit, frame, latent), fit.coefficients().iloc[1:]
    beta = table.estimate.to_numpy()
    assert fit.loglik == approx(loglik(beta), abs=1e-7)
    assert -minimize(lambda b: -loglik(b), beta).fun < fit.loglik + 1e-7
    errors = np.sqrt(np.linalg.inv(-hessian(loglik, beta)).diagonal())
    assert table.std_error.to_numpy() == approx(errors, rel=2e-3)
    assert fit.n_params == len(beta)
    assert fit.df == fit.fitted.array.size - 1 - len(beta)


def test_two_latent_variables(answers):
    random = np.random.default_rng(1)
    first = random.random(3000) < 0.35
    second = random.random(3000) < np.where(first, 0.7, 0.2)
    frame = answers(np.where(np.c_[first, first, first, second, second, second], 0.85, 0.2), random)
    latent = {"X": 2, "Y": 2}
    fit = ll.fit("X*Y + X*(a + b + c) + Y*(d + e + f)", frame, count=False, latent=latent)
    table = fit.coefficients()
    assert fit.loglik == approx(direct_loglik(fit, frame, latent)(table.estimate[1:]), abs=1e-7)
    assert fit.margin("X", "Y").array / 3000 == approx(
        np.array([[0.52, 0.13], [0.105, 0.245]]), abs=0.03
    )
    assert (fit.df, list(fit.posterior(frame))) == (48, ["X[1]", "X[2]", "Y[1]", "Y[2]"])


def test_goodmans_fits_of_the_role_conflict_data(dilemmas):
    found = ll.latent_classes(dilemmas, range(1, 4))
    assert found.models.deviance.tolist() == approx([81.08, 2.72, 0.387], abs=5e-3)
    assert found.models.df.tolist() == [11, 6, 2]
    assert found.best is found.fits[2]
    assert found.best.classes().sizes.estimate.tolist() == approx([0.7208, 0.2792], abs=1e-4)
    assert found.best.pearson == approx(2.72, abs=5e-3)


@pytest.mark.parametrize("seed", range(4))
def test_what_is_not_identified_is_nan(dilemmas, seed):
    fit = ll.fit("X*(A + B + C + D)", dilemmas, latent={"X": 3}, seed=seed)
    assert (fit.df, fit.n_params) == (2, 13)
    assert np.isnan(fit.margin("X").array).all()
    assert fit.posterior(dilemmas).isna().all(axis=None)
    assert not np.isfinite(fit.coefficients().estimate).any()
    assert fit.margin("A").array == approx([171, 45])


def test_one_class_is_the_ordinary_model(survey):
    plain = ll.fit("a*b + b*c + a*c", survey, count=False, reference={"b": 1})
    one = ll.fit("a*b + b*c + a*c + X", survey, count=False, reference={"b": 1}, latent={"X": 1})
    assert (one.deviance, one.pearson, one.df) == approx((plain.deviance, plain.pearson, plain.df))
    ours, theirs = one.coefficients(), plain.coefficients()
    assert ours.estimate.to_dict() == approx(theirs.estimate.to_dict())
    assert ours.std_error[1:].to_dict() == approx(theirs.std_error[1:].to_dict())
    with pytest.raises(ll.LoglinError, match="likelihoods differ"):
        ll.compare(plain, one)


def test_a_probability_of_zero_is_named_and_matches_the_restricted_model(answers):
    random = np.random.default_rng(2)
    chances = np.array([[0.0, 0.3, 0.15, 0.25, 0.3], [0.8, 0.75, 0.7, 0.85, 0.8]])
    frame = answers(chances[(random.random(600) < 0.3).astype(int)], random)
    frame = frame[~((frame.a == 1) & (frame.iloc[:, 1:].sum(axis=1) < 2))]
    free = ll.fit(f"X*{ITEMS}", frame, count=False, latent={"X": 2})
    held = ll.fit(
        f"X*{ITEMS}", frame, count=False, latent={"X": 2}, structural_zeros={"X": 1, "a": 1}
    )
    assert free.mle_exists is False
    assert held.mle_exists
    assert "exactly 0 for (X=1, a=1)" in " ".join(free.notes)
    assert (free.loglik, free.df) == approx((held.loglik, held.df - 1), abs=1e-7)
    ours, theirs = free.classes().items, held.classes().items
    assert ours.estimate[[0, 2]].tolist() == [1, 0]
    assert ours.std_error.to_numpy() == approx(theirs.std_error.to_numpy(), abs=1e-6, nan_ok=True)
    assert free.coefficients().estimate[["a[1]", "X[2]:a[1]"]].tolist() == [-np.inf, np.inf]
    assert np.isnan(ll.compare(held, free).tests.p_value[0])


def test_covariates_against_their_own_likelihood(survey):
    fit = ll.latent_classes(survey, 2, covariates="x + C(g)", count=False).best
    y, z = survey[[*"abcde"]].to_numpy(), np.c_[np.ones(1500), (survey.x - 50) / 10, survey.g]

    def joint(theta):
        prior, p = 1 / (1 + np.exp(-z @ theta[:3])), 1 / (1 + np.exp(-theta[3:].reshape(2, 1, 5)))
        return np.array([1 - prior, prior]) * np.where(y, p, 1 - p).prod(axis=2)

    def loglik(theta):
        return np.log(joint(theta).sum(axis=0)).sum()

    theta = minimize(lambda t: -loglik(t), np.r_[-1, 0, 0, [-1] * 5, [1] * 5]).x
    covariance = np.linalg.inv(-hessian(loglik, theta))
    table = fit.coefficients().loc[["X[2]:x", "X[2]:g[1]"]]
    assert (fit.loglik, fit.n_params) == approx((loglik(theta), 13), abs=1e-6)
    assert table.estimate.to_numpy() == approx(theta[1:3] / [10, 1], rel=1e-3)
    assert table.std_error.to_numpy() == approx(
        covariance.diagonal()[1:3] ** 0.5 / [10, 1], rel=1e-3
    )
    assert (
        approx(joint(theta) / joint(theta).sum(0), abs=1e-4) == fit.posterior(survey).to_numpy().T
    )
    prior = 1 / (1 + np.exp(-z @ theta[:3]))
    slope, size = (prior * (1 - prior)) @ z / 1500, fit.classes().sizes.iloc[1]
    expected = (prior.mean(), np.sqrt(slope @ covariance[:3, :3] @ slope))
    assert (size.estimate, size.std_error) == approx(expected, rel=1e-3)
    assert np.isnan(fit.deviance)


def test_a_covariate_that_separates_the_classes_has_no_slope(answers):
    random = np.random.default_rng(0)
    g = random.integers(2, size=400)
    member = (g == 1) & (random.random(400) < 0.6)
    frame = answers(np.where(member[:, None], 0.97, 0.03) * np.ones(8), random).assign(k=g)
    fit = ll.latent_classes(frame, 2, covariates="k", count=False).best
    assert not np.isfinite(fit.coefficients().estimate["X[2]:k"])
    assert fit.classes().sizes.estimate[1] == approx(member.mean(), abs=0.01)


def test_the_supplementary_margins_of_little_and_rubin():
    frame = pd.DataFrame(
        {"a": [1, 1, 2, 2, 1, 2, None, None], "b": [1, 2, 1, 2, None, None, 1, 2]}
    ).assign(Freq=[100, 50, 75, 75, 30, 60, 28, 60])
    fit = ll.fit("a*b", frame, incomplete="use")
    assert fit.probabilities.array.ravel() == approx([0.2795, 0.1740, 0.2387, 0.3078], abs=1e-4)
    p, counts = fit.probabilities.array, frame.Freq.to_numpy()
    means = np.r_[300 * p.ravel(), 90 * p.sum(axis=1), 88 * p.sum(axis=0)]
    test = fit.missingness().test.iloc[0]
    assert (test.statistic, test.df) == approx((2 * counts @ np.log(counts / means), 2))
    assert fit.missingness().patterns.records.tolist() == [300, 90, 88]
    assert 'incomplete="use"' in ll.fit("a*b", frame).notes[-1]


def test_an_association_that_no_record_shows_is_not_identified(survey):
    half = survey.index < 700
    frame = survey.assign(a=survey.a.mask(half), b=survey.b.mask(~half))
    fit = ll.fit("a*b + c", frame, count=False, incomplete="use")
    assert (fit.n_params, fit.df) == (3, 2)
    assert np.isnan(fit.coefficients().estimate["a[1]:b[1]"])
    assert fit.margin("a").array[1] / 1500 == approx(frame.a.mean())


def test_empty_margins_count_as_in_a_complete_table(survey):
    frame = survey[~((survey.a == 1) & (survey.d == 1))]
    plain = ll.fit("a*d + d*b", frame, count=False)
    fit = ll.fit("a*d + d*b", frame, count=False, incomplete="use")
    assert (fit.df, fit.deviance, fit.mle_exists) == approx((plain.df, plain.deviance, False))
    assert fit.coefficients().estimate.to_dict() == approx(plain.coefficients().estimate.to_dict())


def test_sixty_items_with_gaps(answers):
    random = np.random.default_rng(4)
    chances, member = random.uniform(0.15, 0.85, (3, 60)), random.choice(3, 1500, p=[0.5, 0.3, 0.2])
    frame = answers(chances[member], random).mask(random.random((1500, 60)) < 0.05)
    fit = ll.latent_classes(frame, 3, count=False, incomplete="use", starts=4).best
    items = fit.classes().items.query("answer == '1'")
    assert fit.n_params == 182
    assert np.isnan(fit.p_value)
    assert np.abs((items.estimate - chances.T.ravel()) / items.std_error).max() < 4
    y = frame.to_numpy()[:, None]
    logs = np.nansum(y * np.log(chances) + (1 - y) * np.log1p(-chances), axis=2)
    by_truth = (logs + np.log([0.5, 0.3, 0.2])).argmax(axis=1)
    assert (fit.posterior(frame).to_numpy().argmax(axis=1) == by_truth).mean() > 0.98


def test_a_long_chain_is_cut_into_blocks(answers):
    frame = answers(np.full((300, 30), 0.4), np.random.default_rng(0))
    chain = " + ".join(f"q{j}*q{j + 1}" for j in range(29))
    fit = ll.fit(chain, frame, count=False, incomplete="use", starts=1)
    assert fit.deviance == approx(ll.fit(chain, frame, count=False).deviance)


def test_intervals_cover_the_truth(answers):
    random = np.random.default_rng(5)
    chances = np.array([[0.2, 0.3, 0.15, 0.25, 0.3], [0.8, 0.75, 0.7, 0.85, 0.8]])
    truth, covered, p_values = np.r_[0.35, chances.T.ravel()], [], []
    for _ in range(100):
        frame = with_gaps(answers(chances[(random.random(800) < 0.35) * 1], random), random)
        fit = ll.latent_classes(frame, 2, count=False, incomplete="use", starts=2).best
        found = fit.classes()
        rows = pd.concat([found.sizes[1:], found.items.query("answer == '1'")])
        covered.append((rows.conf_low < truth) & (truth < rows.conf_high))
        p_values.append(fit.p_value)
    assert np.mean(covered) == approx(0.95, abs=0.02)
    assert np.mean(p_values) == approx(0.5, abs=0.1)
