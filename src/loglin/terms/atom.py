"""The smallest pieces of a formula, and the terms that are products of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loglin.core.arrays import Floats

Step = str | float | np.ufunc
"""One instruction of an expression in postfix order: a column, a constant or an operation."""


@dataclass(frozen=True)
class Atom:
    """A column, or one function of columns: `x`, `C(f)`, `log(x)`, `diag(a, b)`."""

    kind: str
    """Its key in `TERMS`."""
    columns: tuple[str, ...]
    name: str
    steps: tuple[Step, ...] = field(default=(), compare=False, repr=False)
    constants: tuple[float, ...] = ()
    """The numbers that follow the columns in a call."""
    is_special: bool = False
    """Whether it is a term for tables, which stands outside their hierarchy."""

    @classmethod
    def variable(cls, column: str) -> "Atom":
        return cls("variable", (column,), column)

    @property
    def is_column(self) -> bool:
        """Whether it is a column as it stands, or as a factor."""
        return self.kind in ("variable", "C")

    def evaluate(self, values: Mapping[str, Floats]) -> Floats:
        """The value of a variable or expression on each row; NaN or infinite where undefined."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps or self.columns:
                if isinstance(step, str):
                    stack.append(np.asarray(values[step], dtype=np.float64))
                elif isinstance(step, np.ufunc):
                    stack[-step.nin :] = [step(*stack[-step.nin :])]
                else:
                    stack.append(step)
        return stack.pop()


Interaction = tuple[Atom, ...]


def term_name(term: Interaction) -> str:
    """`a:b`."""
    return ":".join(atom.name for atom in term)


def columns_in(term: Interaction) -> tuple[str, ...]:
    """The columns that the atoms read, each once."""
    return tuple(dict.fromkeys(column for atom in term for column in atom.columns))
