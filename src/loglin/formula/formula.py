"""A formula in stages: parsed from text, bound to columns, then read for rows or for a table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from loglin.core.errors import LoglinError
from loglin.core.labels import match_name
from loglin.formula.hierarchy import table_terms
from loglin.formula.model import Model
from loglin.formula.parser.syntax import Leaf, Syntax, leaves, read_syntax
from loglin.formula.parser.tokens import Token, quoted, tokenize
from loglin.formula.regression import Terms, regression_terms

__all__ = ["Formula", "Terms", "as_formula", "parse"]


@dataclass(frozen=True)
class Formula:
    """A formula that is known to be well formed."""

    text: str
    response: str | None
    names: tuple[str, ...]
    """The columns named on the right, first mention first, whatever is done with them."""
    _syntax: Syntax = field(compare=False, repr=False)

    @property
    def has_dot(self) -> bool:
        return self._syntax.dot is not None

    @cached_property
    def descriptors(self) -> tuple[str, ...]:
        """The columns named in `cell()`, which describe a table's cells and are not its axes."""
        atoms = (leaf.atom for leaf in leaves(self._syntax.terms) if isinstance(leaf, Leaf))
        return tuple({atom.name: None for atom in atoms if atom.is_descriptor})

    def bind(self, columns: tuple[str, ...]) -> Formula:
        """The formula with every name replaced by the column that it means."""
        return _bind(self, tuple(columns))

    def expand(self, dot: tuple[str, ...] = ()) -> Terms:
        """The terms of a regression, with `.` standing for the columns in `dot`."""
        terms = regression_terms(self._syntax, dot)
        _refuse_response_among(terms.columns, self)
        return terms

    def model(self, dot: tuple[str, ...] = ()) -> Model:
        """The hierarchical model for a table, with `.` standing for the columns in `dot`."""
        return _model(self, tuple(dot))


@lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    syntax = read_syntax(text)
    return Formula(text, syntax.response, tuple(syntax.mentions), syntax)


def as_formula(model: str | Model | Iterable[Iterable[str]]) -> Formula:
    """The formula of a model in any of the forms that a verb takes."""
    if isinstance(model, str):
        return parse(model)
    model = model if isinstance(model, Model) else Model(model)
    # The text may mention the variables in another order than the model's own.
    return replace(parse(model.formula), names=(*model.variables, *model.descriptors))


@lru_cache(maxsize=256)
def _bind(formula: Formula, columns: tuple[str, ...]) -> Formula:
    syntax, known = formula._syntax, set(columns)
    if "pi" in syntax.mentions and "pi" not in known:
        syntax = read_syntax(formula.text, syntax.renamed, knows_pi=True)
        names = dict.fromkeys(name for name in formula.names if name in syntax.mentions)
        formula = Formula(formula.text, syntax.response, tuple(names), syntax)
    named = formula.names if formula.response is None else (formula.response, *formula.names)
    renamed = {name: _column_for(name, columns, syntax) for name in named if name not in known}
    if not renamed:
        return formula
    # A formula that was bound before no longer has the names that its text has.
    earlier = {typed: renamed.get(name, name) for typed, name in syntax.renamed.items()}
    bound = read_syntax(formula.text, renamed | earlier, syntax.knows_pi)
    names = dict.fromkeys(renamed.get(name, name) for name in formula.names)
    return Formula(formula.text, bound.response, tuple(names), bound)


def _column_for(name: str, columns: tuple[str, ...], syntax: Syntax) -> str:
    try:
        return match_name(name, columns)
    except LoglinError as error:
        token = next(tokenize(syntax.text)) if name == syntax.response else syntax.mentions[name]
        hint = _punctuation_hint(syntax.text, token, columns)
        raise syntax.error(token, f"{error} {hint}".rstrip()) from None


def _punctuation_hint(text: str, token: Token, columns: tuple[str, ...]) -> str:
    """A remedy for an unknown name that lacks backticks or commas, more than it is misspelt."""
    before, rest = text[: token.start], text[token.start :]
    for column in columns:
        if len(column) > len(token.text) and rest.startswith(column):
            return f"Write the whole name in backticks: {quoted(column)}."
    after = rest[len(token.text) :]
    if before.rstrip().endswith("[") and after.lstrip().startswith("]"):
        return "In brackets, write whole names with commas between them: [a,b][b,c]."
    return ""


@lru_cache(maxsize=256)
def _model(formula: Formula, dot: tuple[str, ...]) -> Model:
    mentioned, generators, special = table_terms(formula._syntax, dot)
    model = Model.assemble(mentioned if formula.has_dot else formula.names, generators, special)
    _refuse_response_among((*model.variables, *model.descriptors), formula)
    return model


def _refuse_response_among(columns: tuple[str, ...], formula: Formula) -> None:
    if formula.response in columns:
        raise formula._syntax.error(
            formula._syntax.mentions[formula.response],
            f"{formula.response} is on both sides of ~. Take it off the right.",
        )
