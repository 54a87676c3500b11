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
class MarginGroup:
    axes: frozenset[int]
    members: tuple[int, ...]
    """Positions in `MarginPlan.generators`."""


class MarginPlan:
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


def _cover(shape: Shape, generators: Sequence[frozenset[int]]) -> Iterator[MarginGroup]:
    """Greedily grow each block by the axis that completes the most generators."""
    n_cells = math.prod(shape)
    if n_cells <= _SMALL_TABLE:
        yield MarginGroup(frozenset(range(len(shape))), tuple(range(len(generators))))
        return
    limit = min(n_cells // 16, _LARGEST_BLOCK)
    uses = np.zeros((len(generators), len(shape)), bool)
    for at, axes in enumerate(generators):
        uses[at, list(axes)] = True
    log_sizes, left = np.log(shape), np.arange(len(generators))
    while len(left):
        chosen = uses[left[0]]
        while True:
            extra = uses[left] & ~chosen
            costs = extra @ log_sizes
            fitting = extra.any(axis=1) & (costs + log_sizes @ chosen <= math.log(limit + 0.5))
            if not fitting.any():
                break
            # Each generator that fits votes for the axes it lacks, the more the less it lacks.
            options, value = extra[fitting], 1 / (costs[fitting] + 0.01)
            chosen = chosen | options[np.argmax(options @ (value**2 @ options) * value)]
        covered = ~extra.any(axis=1)
        yield MarginGroup(frozenset(np.flatnonzero(chosen).tolist()), tuple(left[covered].tolist()))
        left = left[~covered]
