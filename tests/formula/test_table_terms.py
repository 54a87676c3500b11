import re
from itertools import combinations
from string import ascii_lowercase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loglin.core.errors import LoglinError
from loglin.formula.formula import parse
from loglin.formula.model import Model
from loglin.terms.atom import term_name

HUNDRED = tuple(f"x{i}" for i in range(100))


@pytest.mark.parametrize(
    ("text", "variables", "generators", "special"),
    [
        ("n ~ 1", "", "", ""),
        ("1 + a", "a", "a", ""),
        ("b:a + a", "ba", "ba", ""),
        ("C(a)*b + a", "ab", "ab", ""),
        ("a + b + c*a", "abc", "b ac", ""),
        ("(a + b + c)^2", "abc", "ab ac bc", ""),
        ("(a + b)^9", "ab", "ab", ""),
        ("a*(b + c)", "abc", "ab ac", ""),
        ("a*b*c - a:b:c", "abc", "ab ac bc", ""),
        ("[a,b,c] - a:b:c", "abc", "ab ac bc", ""),
        ("a*b*c - a:b - a:b:c", "abc", "ac bc", ""),
        ("a*b*c - a:b + d - a:b:c", "abcd", "d ac bc", ""),
        ("a*b - a:b + a:b", "ab", "ab", ""),
        ("a + b - c:d", "ab", "a b", ""),
        (". - q", "pr", "p r", ""),
        ("(. - q)^2", "pr", "pr", ""),
        ("r*.", "rpq", "rp rq", ""),
        ("p ~ .", "qr", "q r", ""),
        ("symm(a, b)", "ab", "", "symm(a,b)"),
        ("score(a):score(b)", "ab", "", "score(a):score(b)"),
        ("score(a)*b", "ab", "b", "score(a) score(a):b"),
        ("a:score(b)", "ab", "a", "a:score(b)"),
        ("l:diag(a, b)", "lab", "l", "l:diag(a,b)"),
        ("a*l + b*l + l:symm(a, b)", "alb", "al lb", "symm(a,b):l"),
        ("a*b*score(c) - a:b:score(c)", "abc", "ab", "score(c) a:score(c) b:score(c)"),
    ],
)
def test_generators(text, variables, generators, special):
    model = parse(text).model(("p", "q", "r"))
    assert "".join(model.variables) == variables
    assert ["".join(generator) for generator in model.generators] == generators.split()
    assert [term_name(term).replace(" ", "") for term in model.special] == special.split()
    assert Model(model.formula) == Model(str(model)) == model


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("a*b - a", "because a:b implies it"),
        ("a*b*c - a:b", "Remove a:b:c too"),
        ("a + b - a + a:b", "implies it"),
        (".^2 - x0", "(. - x0)^2"),
        ("a*score(b) - a", "a:score(b) implies it"),
        ("a + b - 1", "intercept is implied"),
        ("0 + a", "intercept is implied"),
        ("a + log(b)", "score()"),
        ("a + offset(log(t))", "exposure="),
        ("a | b", "ll.glm"),
        ("n ~ n + a", "both sides"),
        (".^20", "200,000 terms"),
        (".:.:.:.", "200,000 terms"),
        (".^97", "5,000,000 names"),
    ],
)
def test_refusals(text, remedy):
    with pytest.raises(LoglinError, match=re.escape(remedy)):
        parse(text).model(HUNDRED)


def test_subsets_are_never_listed():
    product = "*".join(ascii_lowercase)
    assert Model(product).generators == (tuple(ascii_lowercase),)
    assert Model(f"[{','.join(ascii_lowercase)}] + score(a):b").generators == (
        tuple(ascii_lowercase),
    )
    assert len(Model(f"{product} - {':'.join(ascii_lowercase)}").generators) == 26
    assert parse(".^100").model(HUNDRED).generators == (HUNDRED,)


def test_large_formulas():
    assert parse(".^2").model(HUNDRED).generators == tuple(combinations(HUNDRED, 2))
    star = Model(" + ".join(f"x{i} + hub*x{i}" for i in range(3000)))
    assert len(star.generators) == 3000


def closure(terms):
    return {
        frozenset(subset)
        for term in terms
        for size in range(1, len(term) + 1)
        for subset in combinations(term, size)
    }


def listed_terms(text):
    return [[atom.name for atom in term] for term in parse(text).expand().terms]


formulas = st.recursive(
    st.sampled_from([*"abcde", "[a,b][c,d,e]"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("++*:"), inner)
        | st.builds("({} + {})^{}".format, inner, inner, st.integers(1, 3))
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(formulas, st.lists(st.frozensets(st.sampled_from("abcde"), min_size=1), max_size=3))
def test_the_hierarchy_is_the_closure_of_the_listed_terms(text, removed):
    expected = closure(listed_terms(text)) - set(removed)
    text += "".join(f" - {':'.join(sorted(term))}" for term in removed)
    if closure(expected) == expected:
        assert set(map(frozenset, Model(text).terms)) == expected
    else:
        with pytest.raises(LoglinError, match="implies it"):
            Model(text)
