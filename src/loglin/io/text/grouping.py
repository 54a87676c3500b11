"""Merging the equal rows of a file as its blocks arrive, so that memory holds only the table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Floats, Integers, fraction_floor
from loglin.io.columns.cells import Coded, code_numbers, joined
from loglin.io.store import require_room_for_groups

# So many groups may wait to be merged, since each merge passes over all earlier groups.
_WAITING = 2**18


@dataclass(frozen=True)
class Groups:
    """Groups of rows, in the order of their first lines. The fields are as in `Rows`."""

    cells: dict[str, Coded]
    lines: Integers
    repeats: Floats
    sums: dict[str, Floats]
    fractional: frozenset[str]

    @classmethod
    def of(
        cls,
        labels: dict[str, Coded],
        amounts: dict[str, tuple[Floats, Callable[[], Coded]]],
        lines: Integers,
    ) -> "Groups":
        """Rows, grouped. What is not a plain amount stays a label, to be read or refused later."""
        cells, sums, fractional = dict(labels), {}, set()
        for name, (numbers, as_typed) in amounts.items():
            is_plain = (numbers >= 0) & (numbers < np.inf)
            sums[name] = plain = np.where(is_plain, numbers, 0)
            if (np.abs(plain - plain.round()) > plain * fraction_floor(1)).any():
                fractional.add(name)
            odd = Coded(np.zeros(len(lines), np.int8), []) if is_plain.all() else as_typed()
            codes = np.where(is_plain, np.int32(len(odd.values)), odd.codes)
            cells[name] = joined([Coded(codes, [*odd.values, "0"])])
        return cls(cells, lines, np.ones(len(lines)), sums, frozenset(fractional))._merged()

    @classmethod
    def sum(cls, parts: Iterable["Groups"]) -> "Groups | None":
        held: list[Groups] = []
        for part in parts:
            held.append(part)
            if sum(len(part.lines) for part in held[1:]) > _WAITING + len(held[0].lines):
                held = [cls._together(held)]
                require_room_for_groups(len(held[0].lines), len(part.cells) // 2)
        return cls._together(held) if held else None

    @classmethod
    def _together(cls, parts: Sequence["Groups"]) -> "Groups":
        return cls(
            {name: joined([part.cells[name] for part in parts]) for name in parts[0].cells},
            np.concatenate([part.lines for part in parts]),
            np.concatenate([part.repeats for part in parts]),
            {name: np.concatenate([part.sums[name] for part in parts]) for name in parts[0].sums},
            frozenset().union(*(part.fractional for part in parts)),
        )._merged()

    def _merged(self) -> "Groups":
        n_rows = len(self.lines)
        key, span = np.zeros(n_rows, np.int64), 1
        for column in self.cells.values():
            if span * (size := len(column.values) + 1) >= 2**62:
                key, span = np.unique(key, return_inverse=True)[1], n_rows
                if key.max(initial=-1) + 1 == n_rows:
                    return self
            key *= size
            key += column.codes
            span *= size
        group = code_numbers(key).codes.astype(np.intp)
        first = np.full(group.max(initial=-1) + 1, n_rows)
        np.minimum.at(first, group, np.arange(n_rows))
        order = np.argsort(first)
        return Groups(
            {name: column.take(first[order]) for name, column in self.cells.items()},
            self.lines[first[order]],
            np.bincount(group, self.repeats).astype(float)[order],
            {name: np.bincount(group, s).astype(float)[order] for name, s in self.sums.items()},
            self.fractional,
        )
