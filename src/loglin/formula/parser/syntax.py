"""The grammar of a formula, from text to a tree. What the tree means is decided elsewhere.

formula     = [[name] "~"] sum ["|" sum]
sum         = ["+" | "-"] product {("+" | "-") product}
product     = interaction {"*" interaction}
interaction = power {":" power}
power       = primary ["^" integer]
primary     = name | call | "." | "0" | "1" | "(" sum ")" | {"[" name {"," name} "]"} | random
random      = "(" "1" "|" name {(":" | "/") name} ")"
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from loglin.core.errors import LoglinError
from loglin.formula.parser.calls import read_call
from loglin.formula.parser.cursor import Cursor
from loglin.formula.parser.limits import MAX_LENGTH
from loglin.formula.parser.tokens import Token, error_at
from loglin.terms.atom import Atom


class Leaf(NamedTuple):
    token: Token
    atom: Atom


class Offset(NamedTuple):
    token: Token
    atom: Atom


class Dot(NamedTuple):
    token: Token


class Constant(NamedTuple):
    token: Token
    is_one: bool


class Random(NamedTuple):
    token: Token
    groupings: tuple[tuple[str, ...], ...]
    """Each as the columns whose combinations are its groups."""


class Sum(NamedTuple):
    token: Token
    summands: tuple[tuple[bool, Node], ...]
    """Each with whether it is added, not removed."""


class Product(NamedTuple):
    token: Token
    factors: tuple[Node, ...]
    crossed: bool
    """True for `a*b` and `[a,b]`, which keep the factors themselves; False for `a:b`."""


class Power(NamedTuple):
    token: Token
    base: Node
    exponent: int


Node = Leaf | Offset | Dot | Constant | Random | Sum | Product | Power


@dataclass(frozen=True, eq=False)
class Syntax:
    """A formula as it was read."""

    text: str
    response: str | None
    terms: Sum
    absorbed: Node | None
    mentions: Mapping[str, Token]
    """The columns on the right, each with its first token."""
    dot: Token | None
    renamed: Mapping[str, str]
    """The column for each name that is typed otherwise in the text."""
    knows_pi: bool
    """Whether `pi` in arithmetic is the number, as it is once the data lack such a column."""
    random: tuple[Random, ...] = ()
    """The random intercepts, which are not among the `terms`."""

    def error(self, token: Token, message: str) -> LoglinError:
        return error_at(self.text, token, message)


def read_syntax(
    text: str, renamed: Mapping[str, str] | None = None, knows_pi: bool = False
) -> Syntax:
    """Parse the text, replacing the names that are in `renamed`."""
    if len(text) > MAX_LENGTH:
        raise LoglinError(
            f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}. "
            "Shorten it with . and ^, or with shorter names."
        )
    if not text.strip():
        raise LoglinError('The formula is empty. Name the terms of the model, as in "a*b + c".')
    return _Parser(Cursor(text, renamed or {}, knows_pi)).formula()


def leaves(node: Node) -> Iterator[Node]:
    """The nodes that have no children, from left to right."""
    if isinstance(node, Sum):
        for _, summand in node.summands:
            yield from leaves(summand)
    elif isinstance(node, Product):
        for factor in node.factors:
            yield from leaves(factor)
    elif isinstance(node, Power):
        yield from leaves(node.base)
    else:
        yield node


class _Parser:
    """One method for each rule. A run of one operator is a flat list, whatever its length."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.dot: Token | None = None

    def formula(self) -> Syntax:
        cursor = self.cursor
        response = self._response()
        terms = self._sum()
        absorbed = self._sum() if cursor.accept("|") else None
        if cursor.next.kind != "end":
            raise cursor.unexpected("an operator")
        random = tuple(node for added, node in terms.summands if added and isinstance(node, Random))
        terms = terms._replace(summands=tuple(s for s in terms.summands if s[1] not in random))
        for leaf in (*leaves(terms), *(leaves(absorbed) if absorbed else ())):
            if isinstance(leaf, Random):
                raise cursor.error(
                    leaf.token, "A random intercept is added on its own: y ~ x + (1 | group)."
                )
        return Syntax(
            cursor.text,
            response,
            terms,
            absorbed,
            cursor.mentions,
            self.dot,
            cursor.renamed,
            cursor.knows_pi,
            random,
        )

    def _response(self) -> str | None:
        cursor, first = self.cursor, self.cursor.next
        if cursor.accept("~") or all(token.kind != "~" for token in cursor.tokens):
            return None
        if first.is_name and cursor.tokens[1].kind == "~":
            response = cursor.column()
            cursor.take()
            cursor.mentions.clear()
            return response
        if not cursor.at_call:
            remedy = (
                "Put a name with spaces or symbols in backticks. "
                "For a rate, use exposure=; for a proportion, trials=."
            )
        elif first.text == "cbind":
            remedy = 'Put the successes there, with family="binomial" and their total as trials=.'
        else:
            remedy = "Put the column there as it is: the model takes the log of its mean."
        raise cursor.error(first, f"The left of ~ must be one column name. {remedy}")

    def _sum(self) -> Sum:
        cursor, first = self.cursor, self.cursor.next
        summands: list[tuple[bool, Node]] = []
        while not summands or cursor.next.kind in ("+", "-"):
            cursor.accept("+")
            summands.append((not cursor.accept("-"), self._product("*")))
        return Sum(first, tuple(summands))

    def _product(self, symbol: str) -> Node:
        first, crossed = self.cursor.next, symbol == "*"
        factors: list[Node] = []
        while not factors or self.cursor.accept(symbol):
            factors.append(self._product(":") if crossed else self._power())
        return Product(first, tuple(factors), crossed) if len(factors) > 1 else factors[0]

    def _power(self) -> Node:
        base = self._primary()
        if not self.cursor.accept("^"):
            return base
        token = self.cursor.next
        if token.kind != "number" or not token.text.isdigit() or not 1 <= float(token.text) < 1e9:
            raise self.cursor.unexpected(
                "a whole number from 1 up",
                "(a + b + c)^2 is all terms up to two-way, a:b is an interaction, "
                "and I(x^0.5) is arithmetic.",
            )
        if isinstance(base, Leaf):
            # R reads x^2 as x, and silently fits a line where a curve was meant.
            raise self.cursor.error(
                base.token,
                "^ crosses the terms of a sum, as in (a + b + c)^2, and does nothing to one term. "
                "For the square of a number, write I(x^2) in ll.glm.",
            )
        return Power(self.cursor.take(), base, int(float(token.text)))

    def _primary(self) -> Node:
        cursor, token = self.cursor, self.cursor.next
        if cursor.at_call:
            return (Offset if token.text == "offset" else Leaf)(token, read_call(cursor))
        if token.is_name:
            return self._variable()
        if token.kind == "[":
            return self._generating_class()
        if cursor.accept("("):
            inner = cursor.nested(self._sum)
            if cursor.accept("|"):
                return self._random(token, inner)
            cursor.expect(")", "')'")
            return inner
        if cursor.accept("."):
            self.dot = self.dot or token
            return Dot(token)
        if token.text in ("0", "1"):
            return Constant(cursor.take(), token.text == "1")
        if token.kind == "number":
            raise cursor.unexpected(
                "a term", "Put a column of that name in backticks, and arithmetic in I(...)."
            )
        raise cursor.unexpected("a term")

    def _random(self, token: Token, left: Sum) -> Random:
        """From after the bar. `a/b` is `a` and `a:b`."""
        cursor, [(added, first), *others] = self.cursor, left.summands
        if others or not (added and isinstance(first, Constant) and first.is_one):
            raise cursor.error(
                left.token,
                "Random slopes are not supported, only random intercepts: (1 | group). To absorb "
                "a factor, put the | outside all parentheses.",
            )
        hint = "Name the column of the groups: (1 | a), (1 | a:b), (1 | a/b) or (1 | a) + (1 | b)."
        names: dict[str, None] = {}
        groupings: list[tuple[str, ...]] = []
        while not names or cursor.accept(":", "/"):
            if cursor.at_call or not cursor.next.is_name:
                raise cursor.unexpected("a column name", hint)
            names[cursor.column()] = None
            groupings += [tuple(names)] * (cursor.next.kind != ":")
        cursor.expect(")", "')'", hint)
        return Random(token, tuple(groupings))

    def _variable(self) -> Leaf:
        return Leaf(self.cursor.next, Atom.variable(self.cursor.column()))

    def _generating_class(self) -> Sum:
        cursor, first = self.cursor, self.cursor.next
        generators: list[tuple[bool, Node]] = []
        while bracket := cursor.accept("["):
            if cursor.accept("]"):
                continue
            members = [self._variable()]
            while cursor.accept(","):
                members.append(self._variable())
            cursor.expect("]", "']'", "Separate the names in brackets with commas: [a,b][b,c].")
            generators.append((True, Product(bracket, tuple(members), crossed=True)))
        return Sum(first, tuple(generators))
