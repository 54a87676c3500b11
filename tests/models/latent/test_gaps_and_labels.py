"""Gaps that depend on the answers, and classes whose numbers the likelihood leaves open."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import loglin as ll


def answers(n, seed, items="abcde"):
    random = np.random.default_rng(seed)
    chance = np.where(random.random(n) < 0.4, 0.8, 0.2)
    frame = pd.DataFrame({item: np.where(random.random(n) < chance, "y", "n") for item in items})
    return frame.assign(g=random.choice(["f", "m"], n))


def test_both_statistics_keep_their_level_when_gaps_depend_on_an_answer():
    random, found = np.random.default_rng(0), []
    for _ in range(100):
        a, z = random.random((2, 600)) < 0.5
        y = np.where(random.random(600) < np.where(a, 0.8, 0.3), "y", "n")
        y = np.where(a & (random.random(600) < 0.7), None, y)
        fit = ll.fit("a*y + z", pd.DataFrame({"a": a, "y": y, "z": z}), incomplete="use")
        found.append((fit.deviance, fit.pearson))
    assert fit.df == 3
    assert np.mean(found, axis=0) == approx([3, 3], abs=0.6)


def test_a_skipped_question_takes_its_unseen_cells_out_of_df():
    frame = answers(3000, 1).drop(columns="g")
    frame.loc[frame.a == "y", "b"] = None
    fit = ll.latent_classes(frame, 2, incomplete="use", count=False).best
    assert fit.df == 16 + 8 - 1 - 11
    assert fit.pearson == approx(fit.deviance, rel=0.1)
    assert any("No record answers b where a=y" in note for note in fit.notes)
    assert fit.classes().pairs.empty
    assert ll.fit("a + b", frame, incomplete="use", count=False).df == 0
    tests = ll.fit("(a + b + c)^2", frame, incomplete="use", count=False).term_tests().terms
    assert tests.set_index("term").df["a:b"] == 0


@pytest.mark.parametrize("seed", range(4))
def test_groups_with_their_own_classes_number_them_alike(seed):
    frame = answers(1500, 3, "abcd")
    fit = ll.fit("g*X*(a + b + c + d)", frame, latent={"X": 2}, count=False, seed=seed)
    counts = fit.margin("g", "X", "a").array
    assert counts[..., 1] / counts.sum(axis=2) == approx(np.array([[0.2, 0.8]] * 2), abs=0.08)


def test_ordered_classes_run_the_same_way_from_any_seed():
    model = "X + a + b + c + d + e + score(X):(a + b + c + d + e)"
    frame = answers(1500, 2).drop(columns="g")
    fits = [ll.fit(model, frame, latent={"X": 2}, seed=seed, starts=1) for seed in range(6)]
    sizes = np.array([fit.margin("X").array for fit in fits])
    assert sizes == approx(np.tile(np.sort(sizes[0])[::-1], (6, 1)), rel=1e-4)


def test_covariates_take_a_tables_missing_level_as_gaps():
    frame = answers(600, 4)
    frame.loc[:49, "a"] = None
    table = ll.table(frame, keep_missing=True, count=False)
    one, two = (ll.latent_classes(d, 2, covariates="g", incomplete="use") for d in (frame, table))
    assert one.best.loglik == approx(two.best.loglik)


def test_written_probabilities_stand_beside_their_own_rows(command, tmp_path):
    frame = answers(300, 5).drop(columns="g")
    frame.iloc[[1, 7]] = None
    frame.to_csv(data := tmp_path / "answers.csv", index=False)
    command("latent-classes", 2, data, "--incomplete", "use", "--posterior", tmp_path / "p.csv")
    written = pd.read_csv(tmp_path / "p.csv")
    fit = ll.latent_classes(frame, 2, incomplete="use").best
    assert written[["X[1]", "X[2]"]].to_numpy() == approx(fit.posterior(written).to_numpy())
