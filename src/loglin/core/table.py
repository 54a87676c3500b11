"""The contingency table: an immutable array with named axes and labelled levels."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from loglin.core.arrays import Axes, Floats, Shape, frozen
from loglin.core.errors import LoglinError
from loglin.core.labels import (
    Levels,
    distinct_labels,
    label_of,
    level_position,
    match_name,
    number_in,
)
from loglin.core.margins import margin, ordered_margin
from loglin.core.notes import Kind, of_kind, without_kind
from loglin.core.ranges import are_ordered_ranges
from loglin.core.recoding import Recoding, is_several
from loglin.core.words import cell_name


class Table:
    """Values classified by named variables. The public table adds display and export to this."""

    _array: Floats
    _levels: dict[str, tuple[str, ...]]
    _notes: tuple[str, ...]
    _ordered: frozenset[str]

    def __init__(self, array: ArrayLike, levels: Mapping[str, Iterable[object]]) -> None:
        if not isinstance(levels, Mapping):
            raise LoglinError('Name the axes with a dict, such as {"sex": ["F", "M"]}.')
        labels = {label_of(name): distinct_labels(name, given) for name, given in levels.items()}
        try:
            values = np.array(array, dtype=np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise LoglinError(f"Counts must be a rectangular array of numbers: {error}") from None
        shape = tuple(map(len, labels.values()))
        if values.shape != shape:
            raise LoglinError(
                f"The array has shape {values.shape}, but the levels describe shape {shape}. "
                "Give one variable for each axis, and one label for each position."
            )
        if not values.size:
            raise LoglinError("The table has no cells. Give every variable at least one level.")
        self._array, self._levels, self._notes = frozen(values), labels, ()
        self._ordered = frozenset(labels)
        self.require_counts()

    @classmethod
    def wrap(
        cls, array: Floats, levels: Levels, ordered: Collection[str] = (), notes: Sequence[str] = ()
    ) -> Self:
        """Return a table over an `array` that nothing else changes, without checks or a copy."""
        table = cls.__new__(cls)
        table._array = frozen(np.asarray(array, dtype=np.float64, order="C"))
        table._levels, table._notes = dict(levels), tuple(notes)
        table._ordered = frozenset(ordered).intersection(levels)
        return table

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables' names, in the order of the axes."""
        return tuple(self._levels)

    @property
    def levels(self) -> Levels:
        """Each variable's labels, as text, in order."""
        return MappingProxyType(self._levels)

    @property
    def ordered(self) -> frozenset[str]:
        """The variables whose order of levels was declared, not found by sorting."""
        return self._ordered

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out or assumed in reading the data."""
        return self._notes

    @property
    def array(self) -> Floats:
        """The values, read-only, with one axis for each variable."""
        return self._array

    @property
    def shape(self) -> Shape:
        """The number of levels of each variable."""
        return self._array.shape

    @property
    def total(self) -> float:
        """The sum of all cells."""
        return float(self._array.sum())

    def margin(self, *variables: str) -> Self:
        """Return the table of the named `variables`, in that order, summed over all others."""
        axes, names = self.axes(variables), self.variables
        levels = {names[axis]: self._levels[names[axis]] for axis in axes}
        return self.wrap(ordered_margin(self._array, axes), levels, self._ordered, self._notes)

    def sel(self, /, **labels: object) -> Any:
        """Return the slice at `labels`, as in `sel(sex="F")`: a float, if that is one cell.

        A list of labels keeps its variable, with those levels in that order.
        """
        if lists := {name: own for name, own in labels.items() if is_several(own)}:
            table = self
            for axis, own in zip(self.axes(lists), lists.values(), strict=True):
                table = table._picked(axis, cast(Iterable[object], own))
            self.axes(labels)
            return table.sel(**{name: own for name, own in labels.items() if name not in lists})
        index = self.index(labels)
        rest = {
            name: levels
            for (name, levels), at in zip(self._levels.items(), index, strict=True)
            if isinstance(at, slice)
        }
        picked = self._array[index]
        notes = of_kind(self._notes, Kind.SCALED, Kind.NO_SAMPLE_SIZE)
        return self.wrap(picked, rest, self._ordered, notes) if rest else float(picked)

    def _picked(self, axis: int, labels: Iterable[object]) -> Self:
        name, levels = list(self._levels.items())[axis]
        at = [level_position(name, levels, label) for label in labels]
        if not at:
            raise LoglinError(f"The list of levels for {name} is empty. Give at least one.")
        kept = distinct_labels(name, [levels[i] for i in at])
        last = axis - len(self.shape)
        return self.remapped(lambda array: array.take(at, last), {**self._levels, name: kept})

    def recode(self, /, **recodings: Mapping[Any, Any]) -> Self:
        """Return the table with levels renamed, and summed where they get the same name.

        Each of the `recodings` is like `age={1: "young", 2: "young"}` or `age={"young": [1, 2]}`.
        One that lists all levels declares their order. Otherwise the others stay where they are.
        """
        table = self
        for axis, given in zip(self.axes(recodings), recodings.values(), strict=True):
            table = table._recoded(axis, Recoding.of(self.variables[axis], given))
        return table

    def _recoded(self, axis: int, given: Recoding) -> Self:
        name, levels = list(self._levels.items())[axis]
        listed = distinct_labels(name, [levels[level_position(name, levels, x)] for x in given.old])
        renamed = dict(zip(listed, given.new, strict=True))
        is_whole = len(listed) == len(levels)
        olds = listed if is_whole else levels
        recoding = Recoding(olds, tuple(renamed.get(old, old) for old in olds))
        targets = dict(zip(olds, recoding.codes, strict=True))
        last = axis - len(self.shape)

        def merged(array: Floats) -> Floats:
            parts = np.moveaxis(array, last, 0)
            sums = np.zeros((len(recoding.levels), *parts.shape[1:]))
            np.add.at(sums, [targets[label] for label in levels], parts)
            return np.moveaxis(sums, 0, last)

        table = self.remapped(merged, {**self._levels, name: recoding.levels})
        # Merging levels that are not neighbours spoils an order.
        keeps_order = self.has_order(name) and (np.diff(recoding.codes) >= 0).all()
        table._ordered = self._ordered - {name} | ({name} if is_whole or keeps_order else set())
        return table

    def proportions(self, given: str | Sequence[str] | None = None) -> Self:
        """Return the table of each cell's share of the total.

        Args:
            given: Variables within whose levels the shares sum to 1 (NaN where there is no count).
        """
        with np.errstate(invalid="ignore"):
            shares = self._array / margin(self._array, self.axes(names_in(given)))
        notes = without_kind(self._notes, Kind.SCALED)
        return self.wrap(shares, self._levels, self._ordered, notes)

    def with_values(self, array: Floats) -> Self:
        """Return a table of the same cells that holds the values of `array`."""
        return self.wrap(array.reshape(self.shape), self._levels, self._ordered)

    def remapped(self, linear: Callable[[Floats], Floats], levels: Levels) -> Self:
        """Return the table with these `levels` that a `linear` map of the last axes makes."""
        return self.wrap(linear(self._array), levels, self._ordered, self._notes)

    def noting(self, *notes: str) -> Self:
        """Return the same table with further `notes`."""
        table = copy.copy(self)
        table._notes += notes
        return table

    def has_order(self, variable: str) -> bool:
        """Whether the levels of `variable` are in order: declared, numbers, ranges, or only two."""
        return variable in self._ordered or is_in_order(self._levels[variable])

    def axes(self, variables: Iterable[str]) -> Axes:
        """Return the axis of each of the named `variables`."""
        names = self.variables
        axes = tuple([names.index(match_name(name, names, "variable")) for name in variables])
        if len(set(axes)) < len(axes):
            repeated = names[max(axes, key=axes.count)]
            raise LoglinError(f"The variable {repeated} is named twice. Name it once.")
        return axes

    def index(self, labels: Mapping[str, object]) -> tuple[int | slice, ...]:
        """Return the NumPy index of the cells that have `labels`, a label for each variable."""
        index: list[int | slice] = [slice(None)] * self._array.ndim
        for axis, label in zip(self.axes(labels), labels.values(), strict=True):
            variable = self.variables[axis]
            index[axis] = level_position(variable, self._levels[variable], label)
        return tuple(index)

    def labels_at(self, flat_index: int) -> dict[str, str]:
        """Return each variable's label at `flat_index`, a position in the flattened array."""
        position = np.unravel_index(flat_index, self.shape)
        pairs = zip(self._levels.items(), position, strict=True)
        return {variable: labels[at] for (variable, labels), at in pairs}

    def require_counts(self, what: str = "count") -> None:
        """Refuse a negative, missing or infinite value. The message calls a value `what`."""
        if self._array.min() >= 0 and self._array.max() < np.inf:
            return
        at = int(np.argmin((self._array >= 0) & np.isfinite(self._array)))
        raise LoglinError(
            f"The {what} at {cell_name(self.labels_at(at))} is {self._array.flat[at]:g}. "
            f"Every {what} must be a finite number, 0 or more."
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype=dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table)
            and list(self._levels.items()) == list(other._levels.items())
            and np.array_equal(self._array, other._array, equal_nan=True)
        )

    def __hash__(self) -> int:
        return hash(tuple(self._levels.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.wrap, (self._array, self._levels, self._ordered, self._notes)


def is_in_order(labels: Sequence[str]) -> bool:
    """Whether labels show their own order: as numbers, as ranges, or by being only two."""
    steps = np.diff(np.array(list(map(number_in, labels)), np.float64))
    return (
        len(labels) <= 2
        or bool((steps > 0).all() or (steps < 0).all())
        or are_ordered_ranges(labels)
    )


def names_in(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """An option that takes one name, several or none, as a tuple."""
    if names is None:
        return ()
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
