"""Reads the function calls of a formula into atoms. Nothing is ever run as Python."""

from collections.abc import Callable

import numpy as np

from loglin.core.errors import suggestion
from loglin.formula.parser.cursor import Cursor
from loglin.formula.parser.tokens import quoted
from loglin.terms import TERMS
from loglin.terms.atom import Atom, Step

_TRANSFORMS: dict[str, np.ufunc] = {
    "I": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.absolute,
}
# Each operator, and how it is spaced in the atom's name.
_OPERATORS: dict[str, tuple[np.ufunc, str]] = {
    "+": (np.add, " + "),
    "-": (np.subtract, " - "),
    "*": (np.multiply, " * "),
    "/": (np.divide, "/"),
}
_FROM_ELSEWHERE = {
    "factor": "Write C(x).",
    "as.factor": "Write C(x).",
    "relevel": "Choose the reference level with levels=.",
    "poly": "Write x + I(x^2).",
    "ln": "Write log(x).",
    "Q": "Quote a name with backticks: `Age group`.",
}


def read_call(cursor: Cursor) -> Atom:
    """The atom of the call at the cursor. For `offset(...)`, that of its argument."""
    if cursor.next.text in _term_functions():
        return _read_function_of_columns(cursor)
    function, reader = cursor.next, _Arithmetic(cursor)
    if function.text == "offset":
        cursor.take()
        name = reader.parenthesized()
    else:
        name = reader.primary()
    columns = tuple(dict.fromkeys(step for step in reader.steps if isinstance(step, str)))
    if not columns:
        raise cursor.error(function, f"{function.text}(...) is a constant. Name a column in it.")
    if len(reader.steps) == 1:
        return Atom.variable(columns[0])
    return Atom("expression", columns, name, tuple(reader.steps))


def _term_functions() -> list[str]:
    return [name for name, term in TERMS.items() if term.parameters]


def _read_function_of_columns(cursor: Cursor) -> Atom:
    function = cursor.take()
    kind, term = function.text, TERMS[function.text]
    usage = f"Write {kind}({', '.join([*term.parameters, *term.constants])})"
    usage += "." if term.constants else ", with nothing but column names inside."
    if kind == "C":
        usage += " The options levels= and coding= set the reference level and the coding."
    cursor.take()
    columns, numbers = [cursor.column()], []
    for _ in term.parameters[1:]:
        cursor.expect(",", "a second column", usage)
        columns.append(cursor.column())
    for name in term.constants:
        cursor.expect(",", name, usage)
        numbers.append(cursor.next.text)
        cursor.expect("number", "a number", usage)
    cursor.expect(")", "')'", usage)
    if len(set(columns)) < len(columns):
        raise cursor.error(function, f"{kind}() needs two different variables.")
    name = columns[0] if kind == "C" else f"{kind}({', '.join([*map(quoted, columns), *numbers])})"
    return Atom(kind, tuple(columns), name, (), tuple(map(float, numbers)), term.is_for_tables)


class _Arithmetic:
    """Each method reads one rule, adds its steps in postfix order and returns its tidied text."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.steps: list[Step] = []

    def parenthesized(self) -> str:
        self.cursor.take()
        text = self.cursor.nested(self._sum)
        self.cursor.expect(")", "')'", "Only + - * / ^ and functions of one value work here.")
        return text

    def primary(self) -> str:
        cursor = self.cursor
        if cursor.at_call:
            function = self._transform()
            text = f"{function}({self.parenthesized()})"
            self.steps.append(_TRANSFORMS[function])
            return text
        if cursor.next.kind == "(":
            return f"({self.parenthesized()})"
        if number := cursor.accept("number"):
            self.steps.append(float(number.text))
            return number.text
        column = cursor.column()
        self.steps.append(column)
        return quoted(column)

    def _transform(self) -> str:
        token = self.cursor.take()
        name = token.text
        if name in _TRANSFORMS:
            return name
        functions = [*_term_functions(), "offset", *_TRANSFORMS]
        if name in functions:
            raise self.cursor.error(token, f"{name}() cannot go inside a function. Move it out.")
        remedy = _FROM_ELSEWHERE.get(name) or suggestion(name, functions, "functions")
        raise self.cursor.error(token, f"Formulas have no function {name!r}. {remedy}")

    def _sum(self) -> str:
        return self._chain(("+", "-"), self._product)

    def _product(self) -> str:
        return self._chain(("*", "/"), self._signed)

    def _chain(self, symbols: tuple[str, ...], operand: Callable[[], str]) -> str:
        pieces = [operand()]
        while token := self.cursor.accept(*symbols):
            operation, spelling = _OPERATORS[token.kind]
            pieces += spelling, operand()
            self.steps.append(operation)
        return "".join(pieces)

    def _signed(self) -> str:
        if sign := self.cursor.accept("+", "-"):
            text = sign.text + self.cursor.nested(self._signed)
            self.steps.append(np.negative if sign.kind == "-" else np.positive)
            return text
        text = self.primary()
        if self.cursor.accept("^"):
            text += "^" + self.cursor.nested(self._signed)
            self.steps.append(np.power)
        return text
