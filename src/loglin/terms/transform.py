"""What the terms that are functions of one number have in common."""

from datetime import datetime, timedelta
from typing import ClassVar

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.errors import LoglinError
from loglin.core.words import counted
from loglin.terms.base import RowData, Term


def value_text(value: float, is_date: bool) -> str:
    """A value of the argument, for a note or a message. A date is in days since 1970."""
    if is_date:
        return f"{datetime(1970, 1, 1) + timedelta(value):%Y-%m-%d}"
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"


class Transform(Term):
    """A call whose first argument is a column of numbers or times, or arithmetic on such."""

    parameters = ("x",)
    takes_arithmetic = True

    def argument(self, data: RowData) -> Floats:
        return data.evaluated(self.atom.argument or self.atom)

    def is_date(self, data: RowData) -> bool:
        return data.is_date(self.atom.argument or self.atom)

    def require_count(self, name: str, least: int, most: int) -> None:
        """Refuse the constant of this name unless it is a whole number in the range."""
        value = self.atom.constants[self.constants.index(name)]
        if not (value.is_integer() and least <= value <= most):
            raise LoglinError(
                f"In {self.atom.kind}(), {name} must be a whole number from {least} to {most}, "
                f"not {value:g}."
            )


class Basis(Transform):
    """As many slopes as its one constant says, which with an intercept span a set of curves."""

    sizes: ClassVar[tuple[int, int]]
    """The fewest and the most slopes."""

    @property
    def size(self) -> int:
        return int(self.atom.constants[0])

    def check(self) -> None:
        self.require_count(self.constants[0], *self.sizes)

    def labels(self, state: object) -> list[str]:
        return [str(k + 1) for k in range(self.size)]

    def observations(self, data: RowData) -> tuple[Floats, Floats | None]:
        """The argument on the fitted rows, and their frequencies. Too few values are refused."""
        x, frequency = data.fitted(self.argument(data))
        # The first rows nearly always settle it, without a sort of them all.
        if len(np.unique(x[:5000])) <= self.size and (n_values := len(np.unique(x))) <= self.size:
            lower = f"Lower {self.constants[0]} to {n_values - 1}, or use C() for a factor."
            raise LoglinError(
                f"{self.atom.name} needs {self.size + 1} different values, and the fitted rows "
                f"have {counted(n_values, 'value')}. "
                + (lower if n_values > self.sizes[0] else "Use a plain slope, or C() for a factor.")
            )
        return x, frequency
