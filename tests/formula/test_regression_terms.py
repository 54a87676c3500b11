import re

import numpy as np
import pytest

from loglin.core.errors import LoglinError
from loglin.formula.formula import parse
from loglin.terms.atom import term_name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1", ""),
        ("a:b", "a:b"),
        ("b:a + a", "a b:a"),
        ("a + b:a + a:b", "a a:b"),
        ("a:a", "a"),
        ("a*b + c", "a b c a:b"),
        ("a*b*c", "a b c a:b a:c b:c a:b:c"),
        ("a*b*c*d - a:b:c:d", "a b c d a:b a:c b:c a:d b:d c:d a:b:c a:b:d a:c:d b:c:d"),
        ("(a + b + c + d)^2", "a b c d a:b a:c a:d b:c b:d c:d"),
        ("(a + b)**7", "a b a:b"),
        ("(a + b + c:d)^2", "a b a:b c:d a:c:d b:c:d"),
        ("(a + b):(c + d)", "a:c a:d b:c b:d"),
        ("(a + b)*c", "a b c a:c b:c"),
        ("a*b:c", "a b:c a:b:c"),
        ("a*b - a", "b a:b"),
        ("a + b - a + a", "b a"),
        ("a + (b - a)", "a b"),
        ("a - z", "a"),
        ("[a,b][b,c]", "a b c a:b b:c"),
        ("y ~ .", "p q r"),
        ("y ~ .^2 - p:q", "p q r p:r q:r"),
        ("y ~ . | q", "p r"),
        ("C(f)*log(x)", "f log(x) f:log(x)"),
        ("I(x**2) + I( x^2 )", "I(x^2)"),
    ],
)
def test_terms(text, expected):
    terms = parse(text).expand(("p", "y", "q", "r")).terms
    assert [term_name(term) for term in terms] == expected.split()


@pytest.mark.parametrize(
    ("text", "intercept"),
    [
        ("a", True),
        ("1 + a", True),
        ("a - 1", False),
        ("-1 + a", False),
        ("a + -1", False),
        ("0 + a", False),
        ("a - 0", True),
        ("a - 1 + 1", True),
    ],
)
def test_intercept(text, intercept):
    assert parse(text).expand().intercept is intercept


def test_offsets_absorbed_factors_and_columns():
    terms = parse("y ~ x + z - z + offset(log(t)) + offset(u) | C(firm) + a:b").expand()
    assert [(atom.kind, atom.name) for atom in terms.offsets] == [
        ("expression", "log(t)"),
        ("variable", "u"),
    ]
    assert terms.absorbed == (("firm",), ("a", "b"))
    assert terms.columns == ("x", "t", "u", "firm", "a", "b")


X, Z = np.array([1.0, 2.0, 5.0]), np.array([3.0, 0.5, 4.0])


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("x", "x", X),
        ("log(x+1)", "log(x + 1)", np.log(X + 1)),
        ("I(x-z-1)", "I(x - z - 1)", X - Z - 1),
        ("I(x/z/2*3)", "I(x/z/2 * 3)", X / Z / 2 * 3),
        ("I(1+x*z**2)", "I(1 + x * z^2)", 1 + X * Z**2),
        ("I(-x^2)", "I(-x^2)", -(X**2)),
        ("I(x^-z^2)", "I(x^-z^2)", X ** -(Z**2)),
        ("I((x-2)^2/1e-3)", "I((x - 2)^2/1e-3)", (X - 2) ** 2 * 1000),
        ("sqrt(exp(.5*`x`))", "sqrt(exp(.5 * x))", np.exp(X / 4)),
        ("log10(abs(`a b`))", "log10(abs(`a b`))", np.log10(Z)),
    ],
)
def test_expressions(text, name, expected):
    [(atom,)] = parse(text).expand().terms
    assert atom.name == name
    np.testing.assert_allclose(atom.evaluate({"x": X, "z": Z, "a b": -Z}), expected)


@pytest.mark.filterwarnings("error")
def test_undefined_values_raise_no_warning():
    [(atom,)] = parse("log(x - 2)").expand().terms
    np.testing.assert_array_equal(atom.evaluate({"x": X}), [np.nan, -np.inf, np.log(3)])


def test_long_sums_do_not_recurse():
    [(atom,)] = parse("I(" + " + ".join(["x"] * 3000) + ")").expand().terms
    np.testing.assert_array_equal(atom.evaluate({"x": X}), 3000 * X)
    assert len(parse(" + ".join(f"x{i}" for i in range(3000))).expand().terms) == 3000


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("y ~ score(a)", "ll.fit"),
        ("y ~ x - offset(t)", "offset(-x)"),
        ("y ~ x:offset(t)", "by itself"),
        ("y ~ (x - 1)", "by itself"),
        ("y ~ x | log(a)", "names of factors"),
        ("y ~ x | .", "names of factors"),
        ("y ~ x + log(y)", "both sides"),
        ("y ~ .^20", "limit"),
        ("y ~ .*.*.*.", "limit"),
        ("y ~ .:.:.:.", "limit"),
        ("y ~ " + "*".join("abcdefghijklmnopqrstuvwxz"), "limit"),
    ],
)
def test_refusals(text, remedy):
    with pytest.raises(LoglinError, match=re.escape(remedy)):
        parse(text).expand(tuple(f"x{i}" for i in range(100)))
