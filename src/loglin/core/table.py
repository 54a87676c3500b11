"""The contingency table: an immutable array with named axes and labelled levels."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from loglin.core.arrays import Axes, Floats, Integers, Shape, frozen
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
from loglin.core.system.extras import import_extra
from loglin.core.words import cell_name
from loglin.display.render.blocks import Block, Bullets
from loglin.display.render.displayed import Displayed
from loglin.display.render.flat_layout import flat_layout

if TYPE_CHECKING:
    import pandas as pd


class Table(Displayed):
    """Counts, or any value per cell, classified by named variables.

    >>> Table([[320, 14], [80, 36]], {"quality": ["good", "bad"], "particles": ["no", "yes"]}).total
    450.0
    """

    __slots__ = ("_array", "_levels", "_notes", "_ordered")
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
    ) -> Table:
        """A table over an array that nothing else will change, without checks or a copy."""
        table = cls.__new__(cls)
        table._array = frozen(np.asarray(array, dtype=np.float64, order="C"))
        table._levels, table._notes = dict(levels), tuple(notes)
        table._ordered = frozenset(ordered).intersection(levels)
        return table

    @property
    def variables(self) -> tuple[str, ...]:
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
        return self._array.shape

    @property
    def total(self) -> float:
        return float(self._array.sum())

    def margin(self, *variables: str) -> Table:
        """The table of these variables, in this order, summed over all others."""
        axes, names = self.axes(variables), self.variables
        levels = {names[axis]: self._levels[names[axis]] for axis in axes}
        return Table.wrap(ordered_margin(self._array, axes), levels, self._ordered, self._notes)

    def sel(self, /, **labels: object) -> Any:
        """The slice at the given labels: a `Table`, or a float once every variable is picked."""
        index = self.index(labels)
        rest = {
            name: levels
            for (name, levels), at in zip(self._levels.items(), index, strict=True)
            if isinstance(at, slice)
        }
        picked = self._array[index]
        notes = of_kind(self._notes, Kind.SCALED, Kind.NO_SAMPLE_SIZE)
        return Table.wrap(picked, rest, self._ordered, notes) if rest else float(picked)

    def proportions(self, given: str | Sequence[str] | None = None) -> Table:
        """Shares of the total, or within each combination of `given` (NaN where it is empty)."""
        with np.errstate(invalid="ignore"):
            shares = self._array / margin(self._array, self.axes(names_in(given)))
        notes = without_kind(self._notes, Kind.SCALED)
        return Table.wrap(shares, self._levels, self._ordered, notes)

    def to_frame(self, name: str = "count") -> pd.DataFrame:
        """One row for each cell, with categorical labels and the value in the column `name`."""
        positions = zip(self._levels, np.indices(self.shape, sparse=True), strict=True)
        codes = {variable: np.broadcast_to(at, self.shape).ravel() for variable, at in positions}
        frame = categorical_frame(codes, self._levels, self._ordered)
        frame[self._unused(name)] = self._array.ravel()
        return frame

    def to_csv(self, path: str | os.PathLike[str], name: str = "count") -> None:
        """Write one row for each cell. The file is written whole or not at all."""
        from loglin.io.csv_text import inert, number_field, write_fields
        from loglin.io.output_file import whole_file

        keys = product(*(map(inert, labels) for labels in self._levels.values()))
        cells = zip(keys, map(number_field, map(float, self._array.flat)), strict=True)
        with whole_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
            write_fields(stream, [map(inert, [*self._levels, self._unused(name)])])
            write_fields(stream, ([*labels, value] for labels, value in cells))

    def _unused(self, name: str) -> str:
        return self._unused(name + "_") if name in self._levels else name

    def to_xarray(self) -> Any:
        """The table as an xarray `DataArray`."""
        coords = {variable: list(labels) for variable, labels in self._levels.items()}
        return import_extra("xarray", "xarray").DataArray(self._array.copy(), coords, list(coords))

    def to_dict(self) -> dict[str, Any]:
        """The table as plain lists, with None for values that are not finite."""
        values = self._array.astype(object)
        values[~np.isfinite(self._array)] = None
        return {
            "variables": list(self._levels),
            "levels": {variable: list(labels) for variable, labels in self._levels.items()},
            "values": values.tolist(),
            "notes": list(self._notes),
        }

    def with_values(self, array: Floats) -> Table:
        """A table of the same cells that holds other values."""
        return Table.wrap(array.reshape(self.shape), self._levels, self._ordered)

    def has_order(self, variable: str) -> bool:
        """Whether neighbouring levels are next in size: declared so, numbers, or only two."""
        labels = self._levels[variable]
        if variable in self._ordered or len(labels) <= 2:
            return True
        steps = np.diff(np.array(list(map(number_in, labels)), np.float64))
        return bool((steps > 0).all() or (steps < 0).all())

    def axes(self, variables: Iterable[str]) -> Axes:
        """The axis of each variable."""
        names = self.variables
        axes = tuple([names.index(match_name(name, names, "variable")) for name in variables])
        if len(set(axes)) < len(axes):
            repeated = names[max(axes, key=axes.count)]
            raise LoglinError(f"The variable {repeated} is named twice. Name it once.")
        return axes

    def index(self, labels: Mapping[str, object]) -> tuple[int | slice, ...]:
        """The NumPy index of all cells that have the given labels."""
        index: list[int | slice] = [slice(None)] * self._array.ndim
        for axis, label in zip(self.axes(labels), labels.values(), strict=True):
            variable = self.variables[axis]
            index[axis] = level_position(variable, self._levels[variable], label)
        return tuple(index)

    def labels_at(self, flat_index: int) -> dict[str, str]:
        """The labels of a cell, from its position in the flattened array."""
        position = np.unravel_index(flat_index, self.shape)
        pairs = zip(self._levels.items(), position, strict=True)
        return {variable: labels[at] for (variable, labels), at in pairs}

    def require_counts(self, what: str = "count") -> None:
        """Refuse a table with a negative, missing or infinite value, naming the first."""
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
        return Table.wrap, (self._array, self._levels, self._ordered, self._notes)

    def _blocks(self, full: bool = False) -> list[Block]:
        blocks = flat_layout(self._array, self._levels, full)
        return [*blocks, Bullets(self._notes)] if self._notes else blocks


def categorical_frame(
    codes: Mapping[str, Integers], levels: Levels, ordered: Collection[str]
) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(codes[name], labels, name in ordered)
            for name, labels in levels.items()
        }
    )


def names_in(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """An option that takes one name, several or none, as a tuple."""
    if names is None:
        return ()
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
