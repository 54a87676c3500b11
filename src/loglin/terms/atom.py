"""The smallest pieces of a formula, and the terms that are products of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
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
    argument: "Atom | None" = field(default=None, compare=False, repr=False)
    """The column or arithmetic that a call such as `ns(log(x), 3)` acts on."""
    constant_texts: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The constants as they were typed."""

    @classmethod
    def variable(cls, column: str) -> "Atom":
        return cls("variable", (column,), column)

    @property
    def is_column(self) -> bool:
        """Whether it is a column as it stands, or as a factor."""
        return self.kind in ("variable", "C")

    @property
    def is_descriptor(self) -> bool:
        """Whether it is a column that describes a table's cells, and bears that column's name."""
        return self.kind == "cell"

    @property
    def is_comparison(self) -> bool:
        """Whether it is true or false, as `I(age > 60)` is."""
        # I() itself is a step, np.positive.
        last = next((step for step in self.steps[::-1] if step is not np.positive), None)
        return self.kind == "expression" and isinstance(last, np.ufunc) and "dd->?" in last.types

    def evaluate(self, values: Mapping[str, Floats]) -> Floats:
        """The value of a variable or expression on each row; NaN or infinite where undefined."""
        return evaluate(self.steps or self.columns, values)


def evaluate(steps: Sequence[Step], values: Mapping[str, Floats]) -> Floats:
    stack: list[Any] = []
    with np.errstate(all="ignore"):
        for step in steps:
            if isinstance(step, str):
                stack.append(np.asarray(values[step], dtype=np.float64))
            elif isinstance(step, np.ufunc):
                stack[-step.nin :] = [applied(step, *stack[-step.nin :])]
            else:
                stack.append(step)
    return stack.pop()


def applied(operation: np.ufunc, *operands: Any) -> Floats:
    """An operation's result as numbers. A comparison gives 1 or 0, or NaN if an operand is NaN."""
    result = operation(*operands)
    if result.dtype == bool:
        return np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, result)
    if operation in (np.sin, np.cos):
        # The sine of a multiple of π is rounding, which would be scaled up and fitted as a slope.
        return np.where(np.abs(result) < 1e-15 * np.abs(operands[0]), 0.0, result)
    return result


Interaction = tuple[Atom, ...]


def term_name(term: Interaction) -> str:
    """`a:b`."""
    return ":".join(atom.name for atom in term)


def columns_in(term: Interaction) -> tuple[str, ...]:
    """The columns that the atoms read, each once."""
    return tuple(dict.fromkeys(column for atom in term for column in atom.columns))
