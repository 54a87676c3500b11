"""Iterative proportional fitting: scale a table to each target margin in turn, until none moves."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from loglin.core.arrays import Axes, Floats, Integers, Shape, ratio, sums_by
from loglin.core.margins import margin, spread
from loglin.core.system.parallel import accumulate
from loglin.design.table.margin_plan import MarginPlan

TOLERANCE = 1e-9
Sweep = Callable[[], Sequence[Floats]]
"""Scale to every target once, and return the factors that were used."""


def iterate(sweep: Sweep, budget: int) -> bool:
    """Sweep until the remaining relative error is below the tolerance, and say whether it is.

    Gives up as soon as the rate of convergence shows that `budget` sweeps will not do.
    """
    previous = math.inf
    for done in range(1, budget + 1):
        factors = np.concatenate(sweep(), axis=None)
        # A factor of 0 empties a margin for good.
        change = float(np.abs(factors - 1).max(where=factors > 0, initial=0))
        rate, previous = change / previous, change
        if change < 1e-13 or (done > 1 and change * max(rate, 0.1) < TOLERANCE * (1 - rate)):
            return True
        if done >= max(3, budget // 8) and change * min(rate, 1) ** (budget - done) > TOLERANCE:
            break
    return False


def _scale(table: Floats, margins: Sequence[Axes], targets: Sequence[Floats]) -> list[Floats]:
    factors = []
    for axes, target in zip(margins, targets, strict=True):
        factors.append(ratio(target, margin(table, axes)))
        spread(np.multiply, table, factors[-1])
    return factors


def steps(table: Floats, margins: Sequence[Axes], targets: Sequence[Floats]) -> Iterator[Floats]:
    """Scale `table` in place to each target in turn, without end, yielding a copy each time."""
    while True:
        for axes, target in zip(margins, targets, strict=True):
            _scale(table, [axes], [target])
            yield table.copy()


def dense_sweep(table: Floats, blocks: MarginPlan, targets: Sequence[Floats]) -> Sweep:
    """A sweep that scales `table` in place, passing over it twice for each block."""

    def sweep() -> list[Floats]:
        factors = []
        for block in blocks.blocks:
            own = (
                [blocks.generators[at] for at in block.members],
                [targets[at] for at in block.members],
            )
            if len(block.axes) == table.ndim:
                factors += _scale(table, *own)
                continue
            before = margin(table, block.axes)
            after = before.copy()
            factors += _scale(after, *own)
            spread(np.multiply, table, ratio(after, before))
        return factors

    return sweep


@dataclass(frozen=True)
class CodedGroup:
    """A small table that rows fall into, and the targets for some of its margins."""

    codes: Integers
    shape: Shape
    margins: Sequence[Axes]
    targets: Sequence[Floats]


def coded_sweep(weights: Floats, blocks: Sequence[CodedGroup]) -> Sweep:
    """A sweep that scales the weights of rows in place, passing over them once for each block."""

    def scale_then_sum(done: int, factor: Floats | None) -> Floats:
        def add(rows: slice, totals: list[Floats]) -> None:
            if factor is not None:
                weights[rows] *= factor.take(blocks[done - 1].codes[rows], mode="clip")
            if done < len(blocks):
                totals[0] += sums_by(blocks[done].codes[rows], weights[rows], len(totals[0]))

        size = math.prod(blocks[done].shape) if done < len(blocks) else 0
        return accumulate(add, [(size,)], len(weights))[0]

    def sweep() -> list[Floats]:
        factors, before = [], scale_then_sum(0, None)
        for done, block in enumerate(blocks, start=1):
            after = before.copy()
            factors += _scale(after.reshape(block.shape), block.margins, block.targets)
            before = scale_then_sum(done, ratio(after, before))
        return factors

    return sweep
