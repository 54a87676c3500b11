"""Reads the function calls of a formula into atoms. Nothing is ever run as Python."""

from collections.abc import Callable

import numpy as np

from loglin.core.errors import suggestion
from loglin.formula.atoms import Atom, Kind, Step
from loglin.formula.parser.cursor import Cursor
from loglin.formula.parser.tokens import quoted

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
# Functions of bare columns: the kind of atom, and the form of the call.
_OF_COLUMNS: dict[str, tuple[Kind, tuple[str, ...]]] = {
    "C": ("factor", ("a",)),
    "score": ("score", ("a",)),
    "diag": ("diag", ("a", "b")),
    "symm": ("symm", ("a", "b")),
}
_FUNCTIONS = (*_OF_COLUMNS, "offset", *_TRANSFORMS)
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
    if cursor.next.text in _OF_COLUMNS:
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


def _read_function_of_columns(cursor: Cursor) -> Atom:
    function = cursor.take()
    kind, parameters = _OF_COLUMNS[function.text]
    usage = f"Write {function.text}({', '.join(parameters)}), with nothing but column names inside."
    if kind == "factor":
        usage += " The options levels= and coding= set the reference level and the coding."
    cursor.take()
    columns = [cursor.column()]
    for _ in parameters[1:]:
        cursor.expect(",", "a second column", usage)
        columns.append(cursor.column())
    cursor.expect(")", "')'", usage)
    if len(set(columns)) < len(columns):
        raise cursor.error(function, f"{function.text}() needs two different variables.")
    call = f"{function.text}({', '.join(map(quoted, columns))})"
    return Atom(kind, tuple(columns), columns[0] if kind == "factor" else call)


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
        if name in _FUNCTIONS:
            raise self.cursor.error(token, f"{name}() cannot go inside a function. Move it out.")
        remedy = _FROM_ELSEWHERE.get(name) or suggestion(name, _FUNCTIONS, "functions")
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
