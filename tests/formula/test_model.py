import math
import pickle
import re
from itertools import combinations, pairwise, permutations
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loglin.core.errors import LoglinError
from loglin.formula.model import Model
from loglin.formula.parser.limits import MAX_DEGREE

families = st.lists(
    st.lists(st.sampled_from("abcdef"), min_size=1, max_size=4, unique=True), max_size=6
)
quick = settings(derandomize=True, max_examples=200, deadline=None)


def subsets(items):
    return [subset for size in range(1, len(items) + 1) for subset in combinations(items, size)]


def has_running_intersections(generators):
    return all(
        any(set(generator) & set().union(*generators[:at]) <= set(g) for g in generators[:at])
        for at, generator in enumerate(generators[1:], 1)
    )


@quick
@given(families, st.permutations([1, 2, 2, 3, 4, 5]))
def test_properties_against_their_definitions(family, sizes):
    model, levels = Model(family), dict(zip("abcdef", sizes, strict=True))
    candidates = subsets(model.variables)
    terms = [term for term in candidates if any(set(term) <= set(g) for g in family)]
    complete = [c for c in candidates if set(combinations(c, 2)) <= set(terms)]
    assert list(model.terms) == terms == [term for term in candidates if model.includes(term)]
    assert set(model.generators) == {t for t in terms if not any(set(t) < set(u) for u in terms)}
    assert list(model.edges) == [term for term in terms if len(term) == 2]
    assert model.n_params(levels) == 1 + sum(math.prod(levels[v] - 1 for v in t) for t in terms)
    assert model.is_graphical == (complete == terms)
    assert model.is_decomposable == any(
        map(has_running_intersections, permutations(model.generators))
    )
    assert list(Model.from_edges(model.edges, model.variables).terms) == complete


@quick
@given(families.map(Model).filter(lambda model: model.is_decomposable))
def test_junction_order(model):
    cliques = [clique for clique, _ in model.junction_order()]
    assert sorted(cliques) == sorted(model.generators)
    assert has_running_intersections(cliques)
    for at, (clique, separator) in enumerate(model.junction_order()):
        assert separator == tuple(v for v in clique if any(v in c for c in cliques[:at]))


@quick
@given(st.lists(st.lists(st.text(max_size=4) | st.text("`.1aC( ", max_size=3), max_size=3)))
def test_any_names_survive_a_round_trip(family):
    model = Model(family)
    assert Model(model.formula) == Model(str(model)) == pickle.loads(pickle.dumps(model)) == model


def test_order_does_not_matter_to_equality():
    model = Model("a*b + b*c + score(a):score(c) + diag(a, c)")
    reordered = Model("diag(c, a) + [c,b][b,a] + score(c):score(a)")
    assert model == reordered == pickle.loads(pickle.dumps(model))
    assert hash(model) == hash(reordered)
    assert len({model, Model("a*b + b*c"), Model("a*b + c"), Model("a*b")}) == 4


def test_a_model_is_immutable():
    with pytest.raises(AttributeError):
        Model("a").variables = ()


def test_text_forms():
    model = Model("`a b`*c + d + score(`a b`):d")
    assert model.formula == "`a b`*c + d + score(`a b`):d"
    assert str(model) == "[`a b`,c][d] + score(`a b`):d"
    assert repr(Model("a*b + b*c")) == "Model('[a,b][b,c]')"


def test_special_terms_join_their_variables():
    model = Model("a + b + c + diag(a, b)")
    assert model.edges == (("a", "b"),)
    assert not model.is_graphical
    assert not model.is_decomposable
    assert not model.includes(["a", "b"])
    assert model.n_params({"a": 3, "b": "xyz", "c": range(2)}) == 6


def test_from_edges():
    model = Model.from_edges([("c", "a"), ("a", "b"), ("b", "c"), ("c", "d")], [*"abcde"])
    assert model.generators == (("a", "b", "c"), ("c", "d"), ("e",))
    graph = SimpleNamespace(nodes=[0, 1, 2], edges=lambda: [(2, 0)])
    assert Model.from_edges(graph).generators == (("0", "2"), ("1",))


def test_sets_are_put_in_a_fixed_order():
    cliques = {frozenset({"x10", "x2"}), frozenset({"x2", "x1"})}
    assert Model.from_cliques(cliques).generators == (("x1", "x2"), ("x2", "x10"))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("1", None),
        ("a + b", "independence"),
        ("a*b", "saturated"),
        ("a + b + c", "mutual independence"),
        ("a*b + c", "joint independence"),
        ("a*b + b*c", "conditional independence"),
        ("(a + b + c)^2", "homogeneous association"),
        ("a*b*c", "saturated"),
        ("(a + b + c + d)^2", "homogeneous association"),
        ("a*b + c*d", None),
        ("a + b + score(a):score(b)", "linear-by-linear association"),
        ("a + b + score(a)*score(b)", "linear-by-linear association"),
        ("score(a):score(b)", None),
        ("a + b + a:score(b)", "row effects"),
        ("a + b + b:score(a)", "column effects"),
        ("a + b + diag(a, b)", "quasi-independence"),
        ("a*b + diag(a, b)", None),
        ("a + b + diag(a, b) + score(a):score(b)", None),
        ("symm(a, b)", "symmetry"),
        ("a + b + symm(a, b)", "quasi-symmetry"),
    ],
)
def test_names(text, name):
    assert Model(text).name == name


def test_large_models():
    names = [f"x{i}" for i in range(1000)]
    binary = dict.fromkeys(names, 2)
    chain = Model.from_edges(pairwise(names))
    cycle = Model.from_edges(pairwise([*names, "x0"]))
    assert (chain.is_decomposable, chain.n_params(binary)) == (True, 2000)
    assert (cycle.is_decomposable, cycle.is_graphical) == (False, True)
    assert cycle.n_params(binary) == 2001
    assert Model([names[:100]]).n_params(binary) == 2**100
    assert Model(combinations(names[:40], 39)).n_params(binary) == 2**40 - 1


@pytest.mark.parametrize(
    ("action", "remedy"),
    [
        (lambda: Model(".^2"), "Name the variables"),
        (lambda: Model.from_cliques("a*b"), "lists of variables"),
        (lambda: Model.from_edges([("a", "b", "c")]), "from_cliques"),
        (lambda: Model.from_edges([("a", "sx")], ["a", "sex"]), "Did you mean 'sex'"),
        (
            lambda: Model.from_edges(SimpleNamespace(nodes=[], edges=[], is_directed=lambda: True)),
            "undirected",
        ),
        (lambda: Model("(a + b + c)^2").junction_order(), "not decomposable"),
        (lambda: Model("a*b").n_params({"a": 2}), "given for b"),
        (lambda: Model([range(30)]).terms, "too many to list"),
        (lambda: Model([range(MAX_DEGREE + 1)]), "limit"),
    ],
)
def test_refusals(action, remedy):
    with pytest.raises(LoglinError, match=re.escape(remedy)):
        action()


def test_a_graph_with_too_many_cliques_is_refused(monkeypatch):
    monkeypatch.setattr("loglin.formula.model.MAX_TERMS", 100)
    edges = [(a, b) for a, b in combinations(range(90), 2) if a // 3 != b // 3]
    assert not Model(edges).is_graphical
    with pytest.raises(LoglinError, match="maximal cliques"):
        Model.from_edges(edges)
