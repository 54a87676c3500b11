"""Reads a linear hypothesis, typed with the coefficients' names. Nothing is ever run as Python."""

import re
from collections.abc import Sequence
from itertools import pairwise

from loglin.core.errors import LoglinError, suggestion
from loglin.formula.parser.tokens import Token, error_at

Combination = dict[int | None, float]
"""The weight of each coefficient, by its position; and under None, a constant."""

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_WORD = re.compile(r"[^\s+*/=()\[-]+(\([^)]*\))?(\[[^]]*\])?")
_DEEPEST = 40


def read_hypothesis(text: str, names: Sequence[Sequence[str]]) -> list[Combination]:
    """Each `=` as a combination that it sets to 0. The name a:b is given as a and b."""
    return _Reader(text, names).equations()


def _added(one: Combination, other: Combination, times: float) -> Combination:
    return {key: one.get(key, 0) + times * other.get(key, 0) for key in {**one, **other}}


class _Reader:
    def __init__(self, text: str, names: Sequence[Sequence[str]]) -> None:
        self.text, self.at, self.names = text, 0, names
        self.positions = {frozenset(parts): at for at, parts in enumerate(names)}
        self.parts = sorted({part for parts in names for part in parts}, key=len, reverse=True)

    def equations(self) -> list[Combination]:
        sides = [self._sum(0)]
        while self._accept("==", "="):
            sides.append(self._sum(0))
        if self.text[self.at :].strip():
            raise self._error("Expected +, -, * or = here. A hypothesis is a linear equation.")
        return [_added(left, right, -1) for left, right in pairwise(sides)] or sides

    def _accept(self, *symbols: str) -> str | None:
        self.at = len(self.text) - len(self.text[self.at :].lstrip())
        found = next((own for own in symbols if self.text.startswith(own, self.at)), None)
        self.at += len(found or "")
        return found

    def _error(self, message: str, length: int = 1) -> LoglinError:
        token = Token("name", self.text[self.at : self.at + length], self.at)
        return error_at(self.text, token, message)

    def _sum(self, depth: int) -> Combination:
        total: Combination = {}
        sign = self._accept("+", "-", "−") or "+"
        while sign:
            total = _added(total, self._product(depth), 1 if sign == "+" else -1)
            sign = self._accept("+", "-", "−") or ""
        return total

    def _product(self, depth: int) -> Combination:
        product = self._operand(depth)
        while operator := self._accept("*", "/"):
            start, other = self.at, self._operand(depth)
            if operator == "*" and other.keys() != {None}:
                product, other = other, product
            if other.keys() != {None} or (operator == "/" and not other[None]):
                self.at = start
                raise self._error("A coefficient can only be multiplied or divided by a number.")
            product = _added({}, product, other[None] if operator == "*" else 1 / other[None])
        return product

    def _operand(self, depth: int) -> Combination:
        if depth > _DEEPEST:
            raise self._error(f"Parentheses and signs go at most {_DEEPEST} deep.")
        if self._accept("-", "−"):
            return _added({}, self._operand(depth + 1), -1)
        start, number = self.at, _NUMBER.match(self.text, self.at)
        if (first := self._part()) and not (number and number.end() > self.at):
            return {self._coefficient(first, start): 1.0}
        self.at = start
        if number:
            self.at = number.end()
            if float(number[0]) == float("inf"):
                raise self._error("That number is too large.")
            return {None: float(number[0])}
        if not self._accept("("):
            raise self._unknown(start)
        inner = self._sum(depth + 1)
        if not self._accept(")"):
            raise self._error("Expected ')' here.")
        return inner

    def _part(self) -> str | None:
        """The longest part of a name that stands here, whatever its spaces and backticks."""
        self._accept()
        rest = [(at, c) for at, c in enumerate(self.text[self.at :], self.at + 1) if c not in " `"]
        typed = "".join(c for _, c in rest)
        exact = (part for part in self.parts if self.text.startswith(part, self.at))
        for part in sorted([*exact, *self.parts], key=lambda part: -len(_bare(part))):
            if (bare := _bare(part)) and typed.startswith(bare):
                end = rest[len(bare) - 1][0]
                if not (bare[-1].isalnum() and re.match(r"[\w.(\[]", self.text[end : end + 1])):
                    self.at = end + self.text.startswith("`", end)
                    return part
        return None

    def _coefficient(self, first: str, start: int) -> int:
        parts = [first]
        while self._accept(":"):
            parts.append(self._part() or "")
        if len(set(parts)) < len(parts) or frozenset(parts) not in self.positions:
            raise self._unknown(start)
        return self.positions[frozenset(parts)]

    def _unknown(self, start: int) -> LoglinError:
        self.at, end = start, self.at
        word = _WORD.match(self.text, start)
        name = self.text[start : max(end, word.end() if word else start)].strip()
        if not name:
            return self._error("Expected a coefficient or a number here.")
        remedy = suggestion(name, map(":".join, self.names), "coefficients")
        return self._error(
            f"There is no coefficient {name!r}; a base level has none. {remedy}", len(name)
        )


def _bare(name: str) -> str:
    return name.replace(" ", "").replace("`", "")
