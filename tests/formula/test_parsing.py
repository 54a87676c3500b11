import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loglin.core.errors import LoglinError
from loglin.formula.formula import as_formula, parse
from loglin.formula.model import Model
from loglin.formula.parser.limits import MAX_LENGTH, MAX_NESTING


def refusal(action, *arguments):
    with pytest.raises(LoglinError) as caught:
        action(*arguments)
    return str(caught.value)


def underlined(message):
    *_, line, carets = message.split("\n")
    return line[carets.index("^") : len(carets)]


@pytest.mark.parametrize(
    ("text", "response", "names", "has_dot"),
    [
        ("a*b", None, ("a", "b"), False),
        ("~ b + a + b", None, ("b", "a"), False),
        ("y ~ . - id", "y", ("id",), True),
        ("y ~ log(x) + offset(t) | f:g", "y", ("x", "t", "f", "g"), False),
        ("`No. of cases` ~ `Age group`", "No. of cases", ("Age group",), False),
        ("Sepal.Length + _a + .b + x.1", None, ("Sepal.Length", "_a", ".b", "x.1"), False),
        ("âge * 性別 + लिंग + e\u0301", None, ("âge", "性別", "लिंग", "e\u0301"), False),
        ("C ~ I + log + C(I) + I(offset)", "C", ("I", "log", "offset"), False),
        ("`a``b` + `~` + `.`", None, ("a`b", "~", "."), False),
        ("a +\n\tb\u00a0+ c", None, ("a", "b", "c"), False),
    ],
)
def test_what_a_formula_names(text, response, names, has_dot):
    formula = parse(text)
    assert (formula.response, formula.names, formula.has_dot) == (response, names, has_dot)
    assert pickle.loads(pickle.dumps(formula)).expand(("z",)) == formula.expand(("z",))


@pytest.mark.parametrize(
    ("text", "token", "remedy"),
    [
        ("cbind(a, b) ~ x", "cbind", "trials="),
        ("log(y) ~ x", "log", "as it is"),
        ("y/t ~ x", "y", "exposure="),
        ("y ~ a ~ b", "~", "one ~"),
        ("y = a", "=", "Write ~"),
        ("a / b", "/", "a + a:b"),
        ("b %in% a", "%in%", "a + a:b"),
        ("a*b − a:b", "−", "hyphen"),
        ("a × b", "×", "type *"),
        ("\u201cAge group\u201d + b", "\u201cAge", "backticks"),
        ("'a' + b", "'a'", "backticks"),
        ("Age group + b", "group", "backticks"),
        ("1st + b", "1st", "backticks"),
        ("a + 2020", "2020", "backticks"),
        ("a + `b", "`", "never closed"),
        ("a + b)", ")", "pair up"),
        ("[a b]", "b", "commas"),
        ("(a + b)^1.5", "1.5", "whole number"),
        ("(a + b)^0", "0", "whole number"),
        ("y ~ x + x^2", "x", "I(x^2)"),
        ("y ~ I(print('ran'))", "print", "no function 'print'"),
        ("y ~ __import__('os')", "__import__", "no function"),
        ("y ~ factor(x)", "factor", "C(x)"),
        ("y ~ np.log(x)", "np.log", "'log'"),
        ("y ~ C(x, Sum)", ",", "coding="),
        ("y ~ log(x, 2)", ",", "one value"),
        ("y ~ I(x % 2)", "%", "Only + - * / ^"),
        ("y ~ x > 2", ">", "I(age > 60)"),
        ("y ~ I(x = 2)", "=", "write =="),
        ("y ~ I(1 < x <= 2)", "<=", "with &"),
        ("y ~ I(sex == 'F')", "'F'", "reference="),
        ("y ~ I(day > 2020-03-01)", "2020", '"2020-03-01"'),
        ("y ~ I(day > '2020-13-01')", "'2020-13-01'", "Only a date"),
        ("y ~ ns(x)", ")", "ns(x, df)"),
        ("y ~ ns(x, knots=3)", "knots", "ns(x, df)"),
        ("y ~ ns(x, k)", "k", "finite number"),
        ("y ~ ns(x, 2.5)", "ns", "whole number from 1 to 200"),
        ("y ~ ns(x, 1e12)", "ns", "whole number from 1 to 200"),
        ("y ~ bs(x, 2)", "bs", "from 3 to 200"),
        ("y ~ poly(x, 21)", "poly", "from 1 to 20"),
        ("y ~ poly(x, 2, raw=TRUE)", ",", "poly(x, degree)"),
        ("y ~ cut(x, 3, 2)", "cut", "must rise"),
        ("y ~ cut(x, c(2, 3))", "c", "without it"),
        ("y ~ cut(x, 1/0)", "1", "finite number"),
        ("y ~ harmonic(x, 0, 1)", "harmonic", "above 0"),
        ("y ~ harmonic(x, 12, 101)", "harmonic", "from 1 to 100"),
        ("y ~ log(ns(x, 2))", "ns", "Move it out"),
        ("y ~ log(C(x))", "C", "Move it out"),
        ("y ~ I(2)", "I", "constant"),
        ("diag(a)", ")", "diag(a, b)"),
        ("symm(a, a)", "symm", "two different"),
        ("y ~ x | a | b", "|", "one |"),
    ],
)
def test_a_fault_is_underlined_and_has_a_remedy(text, token, remedy):
    message = refusal(parse, text)
    assert underlined(message) == token
    assert remedy in message.split("\n")[0]


@pytest.mark.parametrize("text", ["y ~", "a +", "(a + b", "[a,b", "log(", "y ~ x |"])
def test_an_unfinished_formula(text):
    assert "The formula ends" in refusal(parse, text)


def test_an_empty_formula():
    assert "empty" in refusal(parse, " ")


def test_an_error_shows_only_the_neighbourhood_of_the_fault():
    message = refusal(parse, "a + " * 500 + "$" + " + b" * 500)
    assert underlined(message) == "$"
    assert len(message) < 400


def test_carets_allow_for_wide_characters():
    assert refusal(parse, "性別 $").endswith("\n       ^")


def test_binding_renames_everywhere():
    formula = parse("Y ~ c + C(F) + log(X) + offset(T) | G")
    bound = formula.bind(("y", "C", "f", "x", "t", "g"))
    assert (bound.response, bound.names) == ("y", ("C", "f", "x", "t", "g"))
    assert bound.expand() == parse("y ~ C + C(f) + log(x) + offset(t) | g").expand()
    assert bound.expand().terms[2][0].evaluate({"x": np.ones(1)}) == 0
    assert bound.bind(("Y", "c", "F", "X", "T", "G")).expand() == formula.expand()


def test_binding_prefers_the_exact_name_and_merges_spellings():
    assert parse("a*A").bind(("A", "a")).model().generators == (("a", "A"),)
    assert parse("a*A").bind(("a",)).model().generators == (("a",),)
    assert parse("e\u0301").bind(("é",)).names == ("é",)


@pytest.mark.parametrize(
    ("text", "columns", "token", "remedy"),
    [
        ("n ~ a + Victm", ("n", "a", "Victim"), "Victm", "Did you mean 'Victim'?"),
        ("Frq ~ a", ("Freq", "a"), "Frq", "Did you mean 'Freq'?"),
        ("y ~ log(2 * dst)", ("y", "dist"), "dst", "'dist'"),
        ("[ab][bc]", ("a", "b", "c"), "ab", "commas"),
        ("age-group + b", ("age-group", "b"), "age", "`age-group`"),
        ("Ab", ("ab", "AB"), "Ab", "could be"),
    ],
)
def test_an_unknown_name(text, columns, token, remedy):
    message = refusal(parse(text).bind, columns)
    assert underlined(message) == token
    assert remedy in message


def test_all_forms_of_a_model_give_one_formula():
    model = Model("a*b + b*c")
    for form in ("[a,b][b,c]", model, [["a", "b"], ("b", "c")]):
        assert as_formula(form).model() == model


def test_a_model_keeps_its_order_of_variables_as_a_formula():
    formula = as_formula(Model("a + b + a*c"))
    assert formula.model().variables == ("a", "b", "c")
    assert formula.bind(("C", "B", "A")).model().variables == ("A", "B", "C")


@pytest.mark.parametrize("model", [None, 3, b"a", ["a", "b"], {"a": [1]}, [[None]], [[["a"]]]])
def test_other_things_are_not_models(model):
    assert re.search("A model is|named by a string", refusal(as_formula, model))


def test_length_is_limited():
    assert "limit" in refusal(parse, "a" * (MAX_LENGTH + 1))


@pytest.mark.parametrize("shell", ["({})", "a*b:({})^2", "log({})", "exp(1 + 2*{})"])
def test_nesting_is_limited(shell):
    text = "x"
    for _ in range(MAX_NESTING):
        text = shell.format(text)
    assert "x" in parse(text).expand().columns
    assert "nested" in refusal(parse, shell.format(text))


@pytest.mark.parametrize("text", ["I(" + "-" * 5000 + "x)", "I(" + "x^" * 5000 + "x)"])
def test_signs_and_powers_count_as_nesting(text):
    assert "nested" in refusal(parse, text)


PIECES = [*"abcCI.01+-*:^()[],~|`/ ", "2", "**", "log(", "offset(", "score(a)", "diag(a,b)", "C("]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused(text):
    columns = ("A", "b", "c")
    for read in ("model", "expand"):
        try:
            result = getattr(parse(text).bind(columns), read)(columns)
        except LoglinError as error:
            assert str(error)
        else:
            assert set(result.variables if read == "model" else result.columns) <= set(columns)
