"""Columns as they stand, and arithmetic on them."""

from loglin.core.arrays import Floats
from loglin.core.factor import Factor
from loglin.terms.base import RowData, State, Term


class Variable(Term):
    """`x`: a slope if the column holds numbers or times, and otherwise a factor."""

    def read(self, data: RowData) -> None:
        self.columns(self.learn(data), data)

    def learn(self, data: RowData) -> State:
        return {"is_factor": data.is_factor(self.atom.name)}

    def columns(self, state: State, data: RowData) -> Factor | Floats:
        return data.factor(self.atom.name) if state["is_factor"] else data.numbers(self.atom.name)


class Categorical(Term):
    """`C(x)`: a factor, whatever the column holds."""

    parameters = ("a",)

    def read(self, data: RowData) -> None:
        data.factor(self.atom.name)

    def columns(self, state: State, data: RowData) -> Factor:
        return data.factor(self.atom.name)


class Expression(Term):
    """A slope such as `log(x)`, `I(x^2)` or `I(age > 60)`."""

    def columns(self, state: State, data: RowData) -> Floats:
        return data.evaluated(self.atom)
