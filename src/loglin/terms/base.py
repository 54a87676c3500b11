"""What a kind of term provides, and what it may ask of the data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from loglin.core.arrays import Floats
from loglin.core.descriptor import Descriptor
from loglin.core.factor import Factor
from loglin.core.labels import Levels
from loglin.core.table import Table
from loglin.terms.atom import Atom

State = Mapping[str, Any]
"""What a term has learnt from the data that it was fitted to, in JSON's types."""


class RowData(Protocol):
    """The rows of a regression."""

    def is_factor(self, name: str) -> bool: ...

    def factor(self, name: str) -> Factor: ...

    def numbers(self, name: str) -> Floats:
        """A column's values, with NaN where one is missing."""

    def evaluated(self, atom: Atom) -> Floats:
        """The same for a column or arithmetic. A value that is undefined is refused."""

    def is_date(self, atom: Atom) -> bool:
        """Whether the atom is a column of dates, whose numbers are days since 1970."""

    def fitted(self, values: Floats) -> tuple[Floats, Floats | None]:
        """For `learn`: the values on the rows that are fitted, and any frequencies of those."""


class CellData(Protocol):
    """The cells of a table, each as a row."""

    @property
    def table(self) -> Table: ...

    def factor(self, name: str) -> Factor: ...

    def descriptor(self, name: str) -> Descriptor:
        """The values of a column that `cell()` names."""

    def given_scores(self, name: str) -> Any:
        """What `scores=` has for a variable, or None."""

    def has_term(self, variables: Sequence[str]) -> bool:
        """Whether the model has the interaction of these variables."""

    def has_margins(self, atom: Atom) -> bool:
        """Whether the model has each of the atom's variables wherever it has the atom."""


@dataclass(frozen=True)
class Term(ABC):
    """How one atom of a formula becomes predictors."""

    atom: Atom

    parameters: ClassVar[tuple[str, ...]] = ()
    """The columns that its call takes, as messages name them; none if it is no call."""
    constants: ClassVar[tuple[str, ...]] = ()
    """The numbers that follow them."""
    default_constants: ClassVar[tuple[float, ...]] = ()
    """Their values, if a call may leave them all out."""
    repeats_last_constant: ClassVar[bool] = False
    takes_arithmetic: ClassVar[bool] = False
    """Whether its one parameter may be an expression. That is then the atom's `argument`."""
    is_for_tables: ClassVar[bool] = False
    """Whether its data are `CellData`, and not `RowData`."""
    takes_scores: ClassVar[bool] = False

    def check(self) -> None:  # noqa: B027
        """Refuse constants that make no sense, before any data are read."""

    @property
    def implied(self) -> Sequence[tuple[str, ...]]:
        """The margins that a table's model must have beside it."""
        return ()

    @property
    def remainder(self) -> Sequence[tuple[str, ...]]:
        """The plain terms that are left when it is dropped from a table's model."""
        return ()

    def read(self, data: RowData) -> None:
        """Read its columns, so that the rows with missing values are known before `learn`."""
        for name in self.atom.columns:
            data.numbers(name)

    def learn(self, data: Any) -> State:
        """All that `columns` needs to treat new data as it treats these."""
        return {}

    @abstractmethod
    def columns(self, state: State, data: Any) -> Factor | Floats:
        """A factor, a slope of shape (rows,), or several of shape (labels, rows)."""

    def labels(self, state: State) -> Sequence[str]:
        """The names of several slopes, which are tested together."""
        return ()

    def notes(self, state: State) -> list[str]:
        return []

    def needed_levels(self, table: Table) -> Levels:
        """The levels that variables must have, if they may be more than the table's."""
        return {}
