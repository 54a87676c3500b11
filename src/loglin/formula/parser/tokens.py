"""The words of a formula, how a name is written as one, and errors that point at one."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from loglin.core.errors import LoglinError

# A word runs up to white space or ASCII punctuation other than `.` and `_`.
_LETTER = r"[^\s!-\-/:-@\[-^`{-~]"
_NUMBER = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?+"
_TOKEN = re.compile(
    rf"(?P<quoted>`(?:[^`]|``)*+`)|(?P<number>{_NUMBER}(?!{_LETTER}))"
    rf"|(?P<word>{_LETTER}++)|(?P<string>\"[^\"]*+\"|'[^']*+')"
    r"|(?P<symbol>\*\*|%in%|[<>=!]=|\S)"
)
_CONTEXT = 36


class Token(NamedTuple):
    kind: str
    """`name`, `quoted`, `number`, `string`, `malformed` or `end`; or else the symbol itself."""
    text: str
    start: int

    @property
    def is_name(self) -> bool:
        return self.kind in ("name", "quoted")

    @property
    def name(self) -> str:
        """The column that the token names."""
        return self.text[1:-1].replace("``", "`") if self.kind == "quoted" else self.text


def tokenize(text: str) -> Iterator[Token]:
    """Any text splits into tokens, so that the parser reports the leftmost fault."""
    for match in _TOKEN.finditer(text):
        kind, word = str(match.lastgroup), match.group()
        if kind == "symbol" or word == ".":
            kind = "^" if word == "**" else word
        elif kind == "word":
            kind = "name" if _is_bare(word) else "malformed"
        yield Token(kind, word, match.start())
    yield Token("end", "", len(text.rstrip()))


def quoted(name: str) -> str:
    """A name as it is typed in a formula: in backticks if need be, with its own ones doubled."""
    return name if _is_bare(name) else "`" + name.replace("`", "``") + "`"


def error_at(text: str, token: Token, message: str) -> LoglinError:
    """The message, then the formula around the token with carets under it."""
    start, end = token.start, token.start + min(len(token.text), _CONTEXT)
    before = ("..." if start > _CONTEXT else "") + text[max(start - _CONTEXT, 0) : start]
    after = text[end : end + _CONTEXT] + ("..." if len(text) > end + _CONTEXT else "")
    line = "".join(c if c.isprintable() else " " for c in before + text[start:end] + after)
    carets = " " * _width(before) + "^" * max(_width(text[start:end]), 1)
    return LoglinError(f"{message}\n  {line}\n  {carets}")


def _is_bare(name: str) -> bool:
    if name.startswith(".") and (name == "." or name[1].isdigit()):
        return False
    return name.replace(".", "_").isidentifier()


def _width(text: str) -> int:
    """Columns on a terminal."""
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
