"""Many margins of one large table, by way of a few mid-sized ones.

A pass over the whole table is what costs. So the wanted margins are gathered into blocks; each
block is taken from the table once, and its margins from the block.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Axes, Floats, Shape
from loglin.core.margins import margin, spread

# Below this, a pass over the table costs less than the calls that would save it.
_SMALL_TABLE = 2**13
_LARGEST_BLOCK = 2**14


@dataclass(frozen=True)
class Block:
    axes: frozenset[int]
    members: tuple[int, ...]
    """Positions in `Blocks.generators`."""


class Blocks:
    """A plan for the margins `generators` of tables of one shape."""

    def __init__(self, shape: Shape, generators: Sequence[Axes]) -> None:
        self.shape, self.generators = shape, generators
        self.blocks = list(_cover(shape, [frozenset(axes) for axes in generators]))

    def shape_of(self, axes: frozenset[int] | Axes) -> Shape:
        return tuple([size if axis in axes else 1 for axis, size in enumerate(self.shape)])

    def margins(self, table: Floats) -> list[Floats]:
        """Each generator's margin, shaped to broadcast against the table."""
        found: dict[int, Floats] = {}
        for block in self.blocks:
            summed = margin(table, block.axes)
            found.update((at, margin(summed, self.generators[at])) for at in block.members)
        return [found[at] for at in range(len(found))]

    def combine(self, operation: np.ufunc, parts: Sequence[Floats]) -> Floats:
        """The table that is the sum (`np.add`) or product (`np.multiply`) of one part a margin."""
        table = np.full(self.shape, float(operation.identity))
        for block in self.blocks:
            combined = np.full(self.shape_of(block.axes), float(operation.identity))
            for at in block.members:
                spread(operation, combined, parts[at])
            spread(operation, table, combined)
        return table


def _cover(shape: Shape, generators: Sequence[frozenset[int]]) -> Iterator[Block]:
    """Greedily grow each block by the axis that completes the most generators."""
    n_cells = math.prod(shape)
    if n_cells <= _SMALL_TABLE:
        yield Block(frozenset(range(len(shape))), tuple(range(len(generators))))
        return
    limit = min(n_cells // 16, _LARGEST_BLOCK)
    left = dict(enumerate(generators))
    while left:
        axes = next(iter(left.values()))
        while True:
            room = limit // math.prod(shape[axis] for axis in axes)
            gains: dict[frozenset[int], float] = {}
            for generator in left.values():
                extra = generator - axes
                if extra and (cost := math.prod(shape[axis] for axis in extra)) <= room:
                    gains[extra] = gains.get(extra, 0) + 1 / math.log(cost + 0.1)
            if not gains:
                break
            axes |= max(gains, key=gains.__getitem__)
        members = tuple(at for at, generator in left.items() if generator <= axes)
        left = {at: generator for at, generator in left.items() if not generator <= axes}
        yield Block(axes, members)
