"""The kinds of term that a formula may have, and the predictors that they make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from loglin.core.arrays import Floats, Integers
from loglin.core.factor import Factor
from loglin.terms.atom import Atom
from loglin.terms.base import State, Term
from loglin.terms.cell import Cell
from loglin.terms.cut import Cut
from loglin.terms.harmonic import Harmonic
from loglin.terms.plain import Categorical, Expression, Variable
from loglin.terms.polynomial import Polynomial
from loglin.terms.row_column import EqualScores, RowColumn
from loglin.terms.score import Score
from loglin.terms.spline import BSplines, NaturalSpline
from loglin.terms.square import Crossings, Diagonal, Same, Symmetric
from loglin.terms.unidiff import Unidiff

TERMS: dict[str, type[Term]] = {
    "variable": Variable,
    "expression": Expression,
    "C": Categorical,
    "ns": NaturalSpline,
    "bs": BSplines,
    "poly": Polynomial,
    "cut": Cut,
    "harmonic": Harmonic,
    "score": Score,
    "diag": Diagonal,
    "symm": Symmetric,
    "same": Same,
    "crossings": Crossings,
    "cell": Cell,
    "rc": RowColumn,
    "rc_equal": EqualScores,
    "unidiff": Unidiff,
}


def term_of(atom: Atom) -> Term:
    return TERMS[atom.kind](atom)


def learnt(terms: Iterable[Iterable[Atom]], data: Any) -> dict[Atom, State]:
    """The state of each atom in these terms."""
    atoms = dict.fromkeys(atom for term in terms for atom in term)
    return {atom: term_of(atom).learn(data) for atom in atoms}


@dataclass(frozen=True)
class Predictors:
    """What some atoms make of some data, by name."""

    factors: dict[str, Factor] = field(default_factory=dict)
    slopes: dict[str, Floats] = field(default_factory=dict)
    bases: dict[str, Sequence[str]] = field(default_factory=dict)
    """The labels of each atom that has several slopes, which are named `atom[label]`."""

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return {name: factor.levels for name, factor in self.factors.items()}

    @property
    def codes(self) -> dict[str, Integers]:
        return {name: factor.codes for name, factor in self.factors.items()}

    @classmethod
    def of(cls, states: Mapping[Atom, State], data: Any) -> "Predictors":
        made = cls()
        for atom, state in states.items():
            columns = term_of(atom).columns(state, data)
            if isinstance(columns, Factor):
                made.factors[atom.name] = columns
            elif labels := term_of(atom).labels(state):
                made.bases[atom.name] = labels
                made.slopes.update(zip((f"{atom.name}[{x}]" for x in labels), columns, strict=True))
            else:
                made.slopes[atom.name] = columns
        return made
