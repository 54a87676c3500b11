"""A position in a formula's tokens, and what to say when the next one does not belong there."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from loglin.core.errors import LoglinError
from loglin.formula.parser.limits import MAX_NESTING
from loglin.formula.parser.tokens import Token, error_at, tokenize

T = TypeVar("T")

_BACKTICKS = "A name with spaces or symbols, or one that starts with a digit, goes in backticks."
_NESTING = "For b nested in a, write a + a:b."
_HINT_BY_SYMBOL = {
    "/": f"{_NESTING} For a ratio, write I(a/b).",
    "%in%": _NESTING,
    "`": "This backtick is never closed.",
    "~": "A formula has one ~.",
    "|": "A formula has one |, outside all parentheses, besides those of (1 | group).",
    "=": "Write ~ between the response and the terms.",
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], "Put a comparison in I(): I(age > 60)."),
    ",": "Join terms with +.",
    ")": "Check that the parentheses pair up, with something inside each pair.",
}
_HINT_BY_CHARACTERS = {
    "'\"\u2018\u2019\u201c\u201d\u201e\u00b4": "Quote a name with backticks: `Age group`.",
    "\u2212\u2010\u2011\u2013\u2014": "For a minus, type the plain hyphen, -.",
    "\u2264\u2265\u2260": "To compare, type <=, >= or !=, as in I(age >= 60).",
    "\u00d7\u2217\u00b7": "For a product, type *.",
    "\u00b2\u00b3\u02c6": "For a power, type ^, as in (a + b + c)^2.",
    "\u02dc\u223c\uff5e": "Type the plain tilde, ~.",
}


class Cursor:
    """Hands out tokens from left to right, and keeps the columns that they name."""

    def __init__(self, text: str, renamed: Mapping[str, str], knows_pi: bool) -> None:
        self.text = text
        self.tokens = list(tokenize(text))
        self.next = self.tokens[0]
        self.mentions: dict[str, Token] = {}
        self.renamed = renamed
        self.knows_pi = knows_pi
        self._position = 0
        self._depth = 0

    @property
    def at_call(self) -> bool:
        """A name is a function only before a parenthesis, so a column can be named C or log."""
        return self.next.kind == "name" and self.tokens[self._position + 1].kind == "("

    @property
    def at_keyword(self) -> bool:
        return self.next.kind == "name" and self.tokens[self._position + 1].kind == "="

    def take(self) -> Token:
        token = self.next
        self._position += 1
        self.next = self.tokens[self._position]
        return token

    def accept(self, *kinds: str) -> Token | None:
        return self.take() if self.next.kind in kinds else None

    def expect(self, kind: str, wanted: str, hint: str = "") -> Token:
        if self.next.kind != kind:
            raise self.unexpected(wanted, hint)
        return self.take()

    def column(self) -> str:
        """Take the name of a column."""
        if not self.next.is_name:
            raise self.unexpected("a column name")
        token = self.take()
        column = self.renamed.get(token.name, token.name)
        self.mentions.setdefault(column, token)
        return column

    def nested(self, read: Callable[[], T]) -> T:
        """Read one level deeper. All recursion passes through here, which bounds it."""
        if self._depth == MAX_NESTING:
            raise self.error(
                self.next, f"The formula is nested more than {MAX_NESTING} deep. Flatten it."
            )
        self._depth += 1
        result = read()
        self._depth -= 1
        return result

    def error(self, token: Token, message: str) -> LoglinError:
        return error_at(self.text, token, message)

    def unexpected(self, wanted: str, hint: str = "") -> LoglinError:
        token = self.next
        if token.kind == "end":
            return self.error(token, f"The formula ends where {wanted} should follow.")
        found = f"Expected {wanted}, but found {token.text[:40]!r}."
        return self.error(token, f"{found} {hint or _hint(token)}")


def _hint(token: Token) -> str:
    if token.kind in _HINT_BY_SYMBOL:
        return _HINT_BY_SYMBOL[token.kind]
    for characters, hint in _HINT_BY_CHARACTERS.items():
        if not token.is_name and any(character in token.text for character in characters):
            return hint
    return f"Put one operator between two terms. {_BACKTICKS}"
