"""Files that are read a block at a time. Equal rows merge as they arrive, to save memory."""

import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np

from loglin.core.arrays import Floats, Integers, fraction_floor, sums_by
from loglin.core.labels import label_of
from loglin.core.system.parallel import thread_limit
from loglin.core.system.progress import progress
from loglin.io.columns.cells import Coded, ColumnValues, Numbers, as_coded, concatenated
from loglin.io.columns.column import Reading
from loglin.io.store import Rows, above_zero, require_room_for_groups

# So many groups may wait to be merged, since each merge passes over all earlier groups.
_WAITING = 2**17
_POSITIONS = np.arange(2**17)


@dataclass(frozen=True)
class Block:
    """Some rows, or groups of rows in the order of their first. The fields are as in `Rows`."""

    cells: dict[str, ColumnValues]
    places: Integers
    """The number of each one's line or row in the input, less `offset`."""
    offset: int = 0
    repeats: Floats | None = None
    sums: dict[str, Floats] = field(default_factory=dict)
    fractional: frozenset[str] = frozenset()


Piece = tuple[Iterable[Block], float]
"""Blocks that one thread reads by iterating, and the share of the input that ends with them."""


class BlockStore(ABC):
    """The rows and groups of any format that can be cut into pieces."""

    columns: tuple[str, ...]
    reading: Reading
    unit = "row"
    """What `places` count."""

    @abstractmethod
    def _pieces(self, names: Sequence[str], most: int) -> Iterator[Piece]:
        """These columns, of which no more than `most` rows are wanted."""

    def _notes(self) -> tuple[str, ...]:
        return ()

    def head(self, n_rows: int) -> Rows:
        held, n_held = [], 0
        for block in chain.from_iterable(b for b, _ in self._pieces(self.columns, n_rows)):
            held.append(block)
            if (n_held := n_held + len(block.places)) >= n_rows:
                break
            require_room_for_groups(n_held, len(self.columns) // 4)
        rows = self._rows(_together(held, self.columns))
        return rows if n_held <= n_rows else rows.take(np.arange(n_rows))

    def rows(self, names: Sequence[str]) -> Rows:
        held, n_held = [], 0
        for block in _in_threads(list, self._pieces(names, sys.maxsize)):
            held.append(block)
            require_room_for_groups(n_held := n_held + len(block.places), len(names) // 4)
        return self._rows(_together(held, names))

    def groups(self, keys: Sequence[str], amounts: Sequence[str]) -> Rows:
        names = [*keys, *amounts]

        def grouped(blocks: Iterable[Block]) -> list[Block]:
            return _few((_merged(_with_sums(b, amounts, self.reading)) for b in blocks), names)

        parts = _few(_in_threads(grouped, self._pieces(names, sys.maxsize)), names)
        groups = _merged(_together(parts, names))
        if groups.repeats is None and amounts:
            # Where no rows are alike, their amounts stay as they were written.
            return self.rows(names)
        return self._rows(groups)

    def _rows(self, block: Block) -> Rows:
        places, unit = block.places + block.offset, self.unit
        rows = Rows.of(block.cells, len(places), self.reading, lambda at: f"{unit} {places[at]:,}")
        rows = replace(rows, repeats=block.repeats, sums=block.sums, fractional=block.fractional)
        return rows.noting(*self._notes())


def positions(n_rows: int) -> Integers:
    """0, 1, 2 and so on, to be read only. Making them anew for each block is a large cost."""
    return _POSITIONS[:n_rows] if n_rows <= len(_POSITIONS) else np.arange(n_rows)


def _in_threads(
    task: Callable[[Iterable[Block]], list[Block]], pieces: Iterator[Piece]
) -> Iterator[Block]:
    """What the task makes of each piece, in order. Only a few pieces are read ahead."""
    if len(start := [*islice(pieces, 2)]) < 2:
        yield from chain.from_iterable(task(blocks) for blocks, _ in start)
        return
    n_threads = min(thread_limit(), 8)
    with ThreadPoolExecutor(n_threads) as pool, progress("Reading", 1) as advance:
        running: deque[Future[list[Block]]] = deque()
        for blocks, share in chain(start, pieces):
            running.append(pool.submit(task, blocks))
            advance(share)
            if len(running) > n_threads + 1:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def _with_sums(block: Block, amounts: Sequence[str], reading: Reading) -> Block:
    """The block with its amounts moved to `sums`. Odd ones stay, to be read or refused later."""
    cells, sums, fractional = dict(block.cells), {}, set()
    for name in amounts:
        if isinstance(column := cells[name], Numbers):
            numbers = reading.without_missing(column.array.astype(np.float64, copy=False))
        else:
            certain = [reading.certain_number(label_of(value)) for value in column.values]
            numbers = column.spread(certain, np.nan, np.float64)
        is_plain = (numbers >= 0) & (numbers < np.inf)
        sums[name] = plain = np.where(is_plain, numbers, 0)
        if name == amounts[0]:
            sums[above_zero(name)] = np.sign(plain)
        if (np.abs(plain - plain.round()) > fraction_floor(plain)).any():
            fractional.add(name)
        if is_plain.all():
            cells[name] = Coded(np.zeros(len(plain), np.int8), ["0"])
        elif is_plain.any():
            odd = as_coded(column)
            codes = np.where(is_plain, np.int32(len(odd.values)), odd.codes)
            cells[name] = Coded(codes, [*odd.values, "0"])
    return replace(block, cells=cells, sums=sums, fractional=frozenset(fractional))


def _few(parts: Iterable[Block], names: Sequence[str]) -> list[Block]:
    """Groups that stand for the same rows, and are merged whenever many have gathered."""
    held, n_held = [], 0
    for part in parts:
        held.append(part)
        if (n_held := n_held + len(part.places)) > _WAITING + 2 * len(held[0].places):
            held = [_merged(_together(held, names))]
            require_room_for_groups(n_held := len(held[0].places), len(names) // 2)
    return held


def _together(parts: Sequence[Block], names: Sequence[str]) -> Block:
    cells = {name: concatenated([part.cells[name] for part in parts]) for name in names}
    if not parts:
        return Block(cells, np.empty(0, int))
    repeats = None
    if any(part.repeats is not None for part in parts):
        each = [np.ones(len(p.places)) if p.repeats is None else p.repeats for p in parts]
        repeats = np.concatenate(each)
    return Block(
        cells,
        np.concatenate([part.places + part.offset for part in parts]),
        0,
        repeats,
        {name: np.concatenate([part.sums[name] for part in parts]) for name in parts[0].sums},
        frozenset().union(*(part.fractional for part in parts)),
    )


def _merged(block: Block) -> Block:
    """The block with one group for each set of equal cells."""
    n_rows = len(block.places)
    coded = {name: as_coded(column) for name, column in block.cells.items()}
    key, span = _keys(coded.values(), n_rows)
    first = np.full(span, n_rows)
    # Of several values for one index, the last is kept.
    first[key[::-1]] = positions(n_rows)[::-1]
    first = np.sort(first[first < n_rows])
    if len(first) == n_rows:
        return block
    kept = key[first]
    return Block(
        {name: _taken(block.cells[name], coded[name], first) for name in coded},
        block.places[first],
        block.offset,
        sums_by(key, block.repeats, span)[kept],
        {name: sums_by(key, addends, span)[kept] for name, addends in block.sums.items()},
        block.fractional,
    )


def _keys(columns: Iterable[Coded], n_rows: int) -> tuple[Integers, int]:
    """A number for each row's combination of cells, and a bound on them that is not far above."""
    key: Integers = np.zeros(n_rows, np.int32)
    span, lowest = 1, 0
    for column in columns:
        size = len(column.values) + 1
        if span * size >= 2**62:
            distinct, key = np.unique(key, return_inverse=True)
            span, lowest = len(distinct), 0
            if span == n_rows:
                break
        # A missing value has the code -1.
        span, lowest = span * size, lowest * size - 1
        key = key.astype(np.int64 if span >= 2**31 else np.int32, copy=False)
        key *= size
        key += column.codes
    if span <= 4 * n_rows + 2**16:
        return np.subtract(key, lowest, dtype=np.intp), span
    distinct, key = np.unique(key, return_inverse=True)
    return key, len(distinct)


def _taken(cells: ColumnValues, coded: Coded, rows: Integers) -> ColumnValues:
    """Some rows with their labels, which keep none of the other rows in memory."""
    if isinstance(cells, Numbers) and not cells.as_typed:
        return cells.take(rows)
    labels = coded.take(rows)
    return labels if isinstance(cells, Coded) else Numbers(cells.array[rows], lambda: labels)
