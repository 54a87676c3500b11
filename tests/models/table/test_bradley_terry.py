"""Abilities from a table of winners by losers."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import loglin as ll
from loglin.plot.drawing.canvas import detached

MODEL = "winner + loser + symm(winner, loser)"
TEAMS = ["Milwaukee", "Detroit", "Toronto", "New York", "Boston", "Cleveland", "Baltimore"]
# The American League East in 1987, as in Agresti's Categorical Data Analysis.
WINS = np.array(
    [
        [0, 7, 9, 7, 7, 9, 11],
        [6, 0, 7, 5, 11, 9, 9],
        [4, 6, 0, 7, 7, 8, 12],
        [6, 8, 6, 0, 6, 7, 10],
        [6, 2, 6, 7, 0, 7, 12],
        [4, 4, 5, 6, 6, 0, 6],
        [2, 4, 1, 3, 1, 7, 0],
    ]
)


def league(wins):
    return ll.Table(wins, {"winner": TEAMS, "loser": TEAMS})


def logit(wins):
    """The binomial regression on a row for each pair that met, against the first team."""
    i, j = np.array([p for p in combinations(range(7), 2) if wins[p] + wins[p[::-1]]]).T
    data = {f"x{k}": 1 * (i == k) - (j == k) for k in range(1, 7)}
    rows = data | {"won": wins[i, j], "met": wins[i, j] + wins[j, i]}
    return ll.glm(f"won ~ {' + '.join(data)} - 1", rows, family="binomial", trials="met")


def test_the_published_abilities():
    fit = ll.fit(MODEL, league(WINS), reference={"winner": "Baltimore"})
    found = fit.coefficients()
    assert list(found.index) == [f"ability[{team}]" for team in TEAMS[:-1]]
    assert list(found.estimate) == approx([1.58, 1.44, 1.29, 1.25, 1.11, 0.68], abs=0.005)
    assert (fit.deviance, fit.df) == (approx(15.74, abs=0.005), 15)
    assert "Bradley–Terry" in fit.summary() and "inf" not in fit.summary()
    assert fit.test("ability").df == 6
    with detached():
        ax = ll.plot.forest(fit)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(found.index)


@pytest.mark.parametrize("interval", ["wald", "profile"])
@pytest.mark.parametrize("seed", range(3))
def test_it_is_the_logit_when_pairs_never_met(seed, interval):
    random = np.random.default_rng(seed)
    met = np.triu(random.random((7, 7)) < 0.75)
    wins = WINS * (met | met.T)
    records = league(wins).to_frame()
    records = records.loc[records.index.repeat(records["count"].astype(int)), ["loser", "winner"]]
    fit, plain = ll.fit(MODEL, records, levels={"loser": TEAMS[::-1]}), logit(wins)
    assert (fit.deviance, fit.df) == (approx(plain.deviance), plain.df)
    found, wanted = (own.coefficients(interval=interval).to_numpy() for own in (fit, plain))
    assert found == approx(wanted, abs=1e-5)


def test_the_unbeaten_and_the_winless_have_infinite_abilities():
    wins = WINS.copy()
    wins[:, 2] = wins[5] = 0
    fit, plain = ll.fit(MODEL, league(wins)), logit(wins)
    assert fit.coefficients().estimate.iloc[[1, 4]].tolist() == [np.inf, -np.inf]
    assert fit.coefficients().to_numpy() == approx(plain.coefficients().to_numpy(), nan_ok=True)
    assert fit.df == plain.df
    assert any("Cleveland never won; Toronto never lost" in note for note in fit.notes)


def test_groups_that_never_met_cannot_be_compared():
    wins = WINS.copy()
    wins[:4, 4:] = wins[4:, :4] = 0
    fit = ll.fit(MODEL, league(wins))
    assert fit.coefficients().estimate.isna().tolist() == [False] * 3 + [True] * 3
    inside = fit.test("ability[Boston] - ability[Cleveland] = 0").hypotheses
    assert np.isfinite(inside.std_error[0])


def test_it_compares_as_quasi_symmetry_does():
    table, diagonal = league(WINS), np.eye(7, dtype=bool)
    fit, equal = ll.fit(MODEL, table), ll.fit("symm(winner, loser)", table)
    assert (fit.null_deviance, fit.null_df) == (approx(equal.deviance), equal.df)
    assert ll.compare(equal, fit).tests.df[0] == 6 == fit.n_params - equal.n_params
    declared = ll.fit(MODEL, table, structural_zeros=diagonal)
    assert fit.fitted.array == approx(declared.fitted.array)
    assert "winner[Detroit]" in declared.coefficients().index
    centred = ll.fit(MODEL, table, coding="sum").coefficients().estimate.to_numpy()
    assert centred[1:] - centred[0] == approx(fit.coefficients().estimate.to_numpy())


def test_home_advantage_is_a_model_with_cell():
    home, away = np.array(list(permutations(range(4), 2))).T
    won = np.random.default_rng(1).binomial(12, 0.6, 12)
    games = pd.DataFrame({"home": home, "away": away})
    both = [
        games.assign(side="home", winner=home, n=won),
        games.assign(side="away", winner=away, n=12 - won),
    ]
    fit = ll.fit(
        "home*away + side + cell(winner)",
        pd.concat(both).astype({"winner": str}),
        structural_zeros=[{"home": k, "away": k} for k in range(4)],
    )
    rows = {f"x{k}": 1 * (home == k) - (away == k) for k in (1, 2, 3)}
    rows |= {"won": won, "met": np.full(12, 12)}
    plain = ll.glm("won ~ x1 + x2 + x3", rows, family="binomial", trials="met")
    found = fit.coefficients().loc[["side[home]", "winner[1]", "winner[2]", "winner[3]"]]
    assert found.to_numpy() == approx(plain.coefficients().to_numpy(), abs=1e-6)


def test_many_players_need_only_the_pairs_that_met():
    first, second = np.arange(199), np.arange(1, 200)
    ladder = {"winner": [*first, *second], "loser": [*second, *first], "n": [1] * 199 + [2] * 199}
    assert ll.fit(MODEL, ladder).coefficients().estimate.to_numpy() == approx(second * np.log(2))


@pytest.mark.parametrize("survey", [None, ll.Survey(weights="weight")])
def test_nesting_and_df_allow_for_pairs_that_never_met(survey):
    wins = WINS.copy()
    wins[:4, 4:] = wins[4:, :4] = 0
    records = league(wins).to_frame().assign(weight=2)
    records = records.loc[records.index.repeat(records.pop("count").astype(int))]
    formulas = ["symm(winner, loser)", MODEL, "winner*loser"]
    options = {"survey": survey, "levels": {"winner": TEAMS, "loser": TEAMS[::-1]}}
    fits = [ll.fit(formula, records, **options) for formula in formulas]
    assert "Bradley–Terry" in fits[1].summary().splitlines()[0]
    assert ll.compare(*fits).tests.df.tolist() == [5, fits[1].df]
