"""Iterative proportional fitting: scale a table to each target margin in turn, until none moves."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from loglin.core.arrays import Floats, Integers, ratio, sums_by
from loglin.core.margins import margin, spread
from loglin.core.parallel import accumulate
from loglin.design.blocks import Blocks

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


def dense_sweep(table: Floats, blocks: Blocks, targets: Sequence[Floats]) -> Sweep:
    """A sweep that scales `table` in place, passing over it twice for each block."""

    def scale(part: Floats, members: Sequence[int]) -> list[Floats]:
        factors = []
        for at in members:
            factors.append(ratio(targets[at], margin(part, blocks.generators[at])))
            spread(np.multiply, part, factors[-1])
        return factors

    def sweep() -> list[Floats]:
        factors = []
        for block in blocks.blocks:
            if len(block.axes) == table.ndim:
                factors += scale(table, block.members)
                continue
            before = margin(table, block.axes)
            after = before.copy()
            factors += scale(after, block.members)
            spread(np.multiply, table, ratio(after, before))
        return factors

    return sweep


def coded_sweep(weights: Floats, codes: Sequence[Integers], targets: Sequence[Floats]) -> Sweep:
    """A sweep that scales the weights of rows in place. Each margin is a sum by a code."""

    def scale_then_sum(done: int, factor: Floats | None) -> Floats:
        """One pass applies a margin's factor and takes the next margin, if there is one."""

        def add(rows: slice, totals: list[Floats]) -> None:
            if factor is not None:
                weights[rows] *= factor.take(codes[done - 1][rows], mode="clip")
            if done < len(codes):
                totals[0] += sums_by(codes[done][rows], weights[rows], len(totals[0]))

        size = len(targets[done]) if done < len(codes) else 0
        return accumulate(add, [(size,)], len(weights))[0]

    def sweep() -> list[Floats]:
        factors, current = [], scale_then_sum(0, None)
        for done, target in enumerate(targets, start=1):
            factors.append(ratio(target, current))
            current = scale_then_sum(done, factors[-1])
        return factors

    return sweep
