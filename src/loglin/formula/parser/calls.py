"""Reads the function calls of a formula into atoms."""

import math

from loglin.core.errors import LoglinError
from loglin.formula.parser.arithmetic import Arithmetic, term_functions
from loglin.formula.parser.cursor import Cursor
from loglin.formula.parser.tokens import Token, quoted
from loglin.terms import TERMS
from loglin.terms.atom import Atom, evaluate


def read_call(cursor: Cursor) -> Atom:
    """The atom of the call at the cursor. For `offset(...)`, that of its argument."""
    if cursor.next.text in term_functions():
        return _read_term(cursor)
    function, reader = cursor.next, Arithmetic(cursor, cursor.knows_pi)
    if function.text == "offset":
        cursor.take()
        return _expression(function, reader.parenthesized(), reader)
    return _expression(function, reader.primary(), reader)


def _expression(function: Token, name: str, reader: Arithmetic) -> Atom:
    columns = tuple(dict.fromkeys(step for step in reader.steps if isinstance(step, str)))
    if not columns:
        message = f"{function.text}(...) is a constant. Name a column in it."
        raise reader.cursor.error(function, message)
    if len(reader.steps) == 1:
        return Atom.variable(columns[0])
    return Atom("expression", columns, name, tuple(reader.steps))


def _read_term(cursor: Cursor) -> Atom:
    function = cursor.take()
    kind, term = function.text, TERMS[function.text]
    usage, argument = _usage(kind), None
    cursor.take()
    if term.takes_arithmetic:
        reader = Arithmetic(cursor, cursor.knows_pi)
        texts = [reader.expression()]
        argument = _expression(function, texts[0], reader)
        columns = argument.columns
    else:
        columns = _read_columns(cursor, function, usage)
        texts = [*map(quoted, columns)]
    has_defaults = bool(term.default_constants) and cursor.next.kind != ","
    constants = [_read_constant(cursor, name, usage) for name in term.constants if not has_defaults]
    while term.repeats_last_constant and cursor.next.kind == ",":
        constants.append(_read_constant(cursor, term.constants[-1], usage))
    cursor.expect(")", "')'", usage)
    texts += [text for _, text in constants]
    if kind == "cell":
        # Only the data show which variables it varies with.
        return Atom(kind, (), columns[0], is_special=True)
    atom = Atom(
        kind,
        columns,
        columns[0] if kind == "C" else f"{kind}({', '.join(texts)})",
        constants=tuple(value for value, _ in constants) or term.default_constants,
        is_special=term.is_for_tables,
        argument=argument,
        constant_texts=tuple(text.strip('"') for _, text in constants),
    )
    try:
        term(atom).check()
    except LoglinError as fault:
        raise cursor.error(function, str(fault)) from None
    return atom


def _usage(kind: str) -> str:
    term = TERMS[kind]
    arguments = [*term.parameters, *term.constants, *["..."] * term.repeats_last_constant]
    usage = f"Write {kind}({', '.join(arguments)})"
    usage += "." if term.constants else ", with nothing but column names inside."
    if kind == "C":
        usage += " The options reference=, levels= and coding= set its base, order and coding."
    return usage


def _read_columns(cursor: Cursor, function: Token, usage: str) -> tuple[str, ...]:
    columns = [cursor.column()]
    for _ in TERMS[function.text].parameters[1:]:
        cursor.expect(",", "another column", usage)
        columns.append(cursor.column())
    if len(set(columns)) < len(columns):
        raise cursor.error(function, f"{function.text}() needs two different variables.")
    return tuple(columns)


def _read_constant(cursor: Cursor, name: str, usage: str) -> tuple[float, str]:
    """The value and the text of a number, which may follow its name, as in `df=4`."""
    cursor.expect(",", name, usage)
    if cursor.at_keyword:
        if (keyword := cursor.take()).text != name:
            raise cursor.error(keyword, f"Expected {name}, but found {keyword.text}=. {usage}")
        cursor.take()
    first, reader = cursor.next, Arithmetic(cursor, knows_pi=True)
    if first.text == "[":
        raise cursor.error(first, f"Leave out the brackets. {usage}")
    text = reader.expression()
    has_column = any(isinstance(step, str) for step in reader.steps)
    if has_column or not math.isfinite(value := float(evaluate(reader.steps, {}))):
        raise cursor.error(first, f"Expected a finite number, but found {text[:40]!r}. {usage}")
    return value, text
