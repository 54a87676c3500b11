from itertools import combinations

import numpy as np
import pytest
from oracle import closure, table_of
from pytest import approx

import loglin as ll


def planted(generators, shape, mean=40, seed=0):
    random, log_mean = np.random.default_rng(seed), np.zeros(shape)
    for generator in generators:
        axes = ["abcdefg".index(name) for name in generator]
        parity = np.indices(shape)[axes].sum(axis=0) % 2
        log_mean += 0.6 * parity + random.normal(
            0, 0.1, [k if i in axes else 1 for i, k in enumerate(shape)]
        )
    return table_of(random.poisson(np.exp(log_mean) * mean / np.exp(log_mean).mean()))


@pytest.mark.parametrize(
    ("space", "generators"),
    [
        ("hierarchical", ["abc", "cd", "de", "ce", "f"]),
        ("graphical", ["ab", "bc", "cd", "ad", "ef"]),
        ("decomposable", ["ab", "bc", "cd", "de", "f"]),
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"direction": "backward"}, {"criterion": "test", "alpha": 1e-4}]
)
def test_search_recovers_a_planted_model(space, generators, options):
    found = ll.search(planted(generators, (2, 2, 2, 3, 2, 2)), space=space, **options)
    assert found.best.model == ll.Model(list(map(list, generators)))
    assert (found.steps.bic.iloc[-1], found.steps.aic.iloc[-1]) == approx(
        (found.best.bic, found.best.aic)
    )


def greedy(table, terms, adds, **options):
    """Refit every neighbour at every step."""

    def aic(chosen):
        return ll.fit([list(term) for term in chosen if term], table, **options).aic

    steps, everything = [], set(closure([table.variables]))
    while True:
        if adds:
            moves = [t for t in everything - terms if set(combinations(t, len(t) - 1)) <= terms]
        else:
            moves = [t for t in terms if len(t) > 1 and not any(set(t) < set(u) for u in terms)]
        best = min(sorted(moves), key=lambda term: round(aic(terms ^ {term}), 6), default=None)
        if best is None or aic(terms ^ {best}) >= aic(terms):
            return steps
        terms = terms ^ {best}
        steps.append(":".join(best))


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize(("mean", "has_exposure"), [(10, False), (10, True), (0.8, False)])
def test_pruning_takes_the_steps_that_refitting_everything_would(direction, mean, has_exposure):
    table = planted(["abc", "cd", "be"], (2, 3, 2, 3, 2), mean, seed=3)
    options = (
        {"exposure": np.random.default_rng(0).uniform(1, 2, table.shape)} if has_exposure else {}
    )
    order = 1 if direction == "forward" else 3
    found = ll.search(table, start=f".^{order}", direction=direction, criterion="aic", **options)
    start = set(closure(combinations(table.variables, order)))
    assert list(found.steps.term[1:]) == greedy(table, start, direction == "forward", **options)


@pytest.mark.parametrize(
    ("space", "n_models"), [("hierarchical", 114), ("graphical", 64), ("decomposable", 61)]
)
def test_a_small_space_is_searched_whole(space, n_models):
    table = planted(["ab", "bc", "cd"], (2, 2, 3, 2))
    found = ll.search(table, space=space)
    assert f"all {n_models} models" in str(found)
    for row in found.runners_up.itertuples():
        assert ll.fit(row.model, table).bic == approx(row.bic)
        assert row.bic > found.best.bic
    assert str(found) == str(ll.search(table, space=space))


@pytest.mark.parametrize("space", ["hierarchical", "graphical", "decomposable"])
@pytest.mark.parametrize("options", [{"keep": "a:e"}, {"keep": ["a:e"]}, {"fixed": ["a", "e"]}])
def test_kept_and_fixed_terms_stay(space, options):
    table = planted(["ab", "cd"], (2,) * 5)
    best = ll.search(table, space=space, direction="backward", **options).best
    assert best.model == ll.Model("a*b + c*d + a*e")


def test_a_start_outside_the_space_is_refused():
    with pytest.raises(ll.LoglinError, match="not a graphical model"):
        ll.search(planted([], (2, 2, 2)), space="graphical", start=".^2")


def test_a_variable_with_one_level_does_not_stop_a_backward_search():
    table = planted(["ab"], (2, 3, 2, 1))
    assert ll.search(table, direction="backward").best.model == ll.Model("a*b + c + d")


@pytest.mark.parametrize("space", ["hierarchical", "graphical"])
@pytest.mark.parametrize("generators", [["abc"], ["ab", "bc", "cd"], ["abcd"]])
def test_the_printed_name_of_a_runner_up_is_a_formula_for_it(generators, space):
    found = ll.search(planted(generators, (2, 2, 3, 2), mean=400), space=space)
    lines = str(found).split("Runners-up")[1].split("\n\n")[0].splitlines()[3:]
    names = [line.split("  ")[0].replace("the best", found.best.model.formula) for line in lines]
    assert list(map(ll.Model, names)) == list(map(ll.Model, found.runners_up.model))


def test_runners_up_with_long_names_are_told_apart():
    table = planted(["abc"], (2, 2, 2), mean=400)
    levels = {f"{'answer_to_the_question_' * 3}{name}": (0, 1) for name in "abc"}
    lines = str(ll.search(ll.Table(table.array, levels))).split("Runners-up")[1].splitlines()
    assert len({line.split("  ")[0] for line in lines[3:8]}) == 5
    assert sum(line.startswith("- [") for line in lines) == 5


@pytest.mark.parametrize(
    ("n_records", "n_variables", "n_levels"),
    [(100, 12, 2), (30, 16, 2), (200, 300, 2), (2000, 200, 2), (60, 100, 3), (300, 40, 8)],
)
def test_by_default_noise_has_no_edges(n_records, n_variables, n_levels):
    noise = np.random.default_rng(1).integers(0, n_levels, (n_variables, n_records))
    found = ll.search({f"q{at}": column for at, column in enumerate(noise)})
    assert found.best.model.edges == ()
    assert "adds" in found.notes[-2]


def test_bic_stays_plain_when_it_is_asked_for():
    noise = np.random.default_rng(1).integers(0, 2, (60, 200))
    found = ll.search({f"q{at}": column for at, column in enumerate(noise)}, criterion="bic")
    assert np.log(200) < found.steps.statistic.min() < np.log(200) + 1


@pytest.mark.parametrize("options", [{}, {"direction": "forward"}])
def test_the_extended_bic_charges_for_each_edge(options):
    table = planted(["ab", "bc"], (2, 2, 3, 2))
    found = ll.search(table, criterion="ebic", **options)
    assert found.best.model == ll.Model("a*b + b*c + d")
    for row in found.runners_up.itertuples():
        fit = ll.fit(row.model, table)
        assert row.ebic == approx(fit.bic + 2 * np.log(6) * len(fit.model.edges))
        assert row.behind == approx(row.ebic - found.steps.ebic.iloc[-1])
