"""Rake a seed to its margins, or say why that cannot be done."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loglin.core.arrays import Floats, Integers, sums_by
from loglin.core.errors import LoglinError
from loglin.core.margins import aligned, ordered_margin
from loglin.core.records import Records, joint_codes
from loglin.core.system.parallel import each, own_threads
from loglin.core.table import Table
from loglin.core.words import amount
from loglin.design.table.margin_plan import MarginGroup, MarginPlan
from loglin.raking.margins import Bounds, Margin
from loglin.solvers import ipf

_SWEEPS = 1000
# The most by which a target may be missed, relative to it.
TOLERANCE = 1e-7


def rake_table(seed: Table, margins: Sequence[Margin], bounds: Bounds | None) -> Floats:
    axes = [seed.axes(margin.target.variables) for margin in margins]
    targets = [
        aligned(m.target.array, own, len(seed.shape)) for m, own in zip(margins, axes, strict=True)
    ]
    blocks, raked = MarginPlan(seed.shape, axes), seed.array.copy()
    with own_threads(raked.size, 1):
        is_met = ipf.iterate(ipf.dense_sweep(raked, blocks, targets), _SWEEPS)
        is_met = is_met and all(map(_meets, blocks.margins(raked), targets))
    if not (is_met and _is_within(raked, seed.array, bounds)):
        raked[seed.array > 0] = _by_newton(
            Records.of(seed), margins, bounds, raked[seed.array > 0] if is_met else None
        )
    return raked


def rake_records(
    seed: Records, margins: Sequence[Margin], bounds: Bounds | None
) -> tuple[Floats, list[Floats]]:
    """The new weights, and the margins that they achieve."""
    assert seed.counts is not None
    axes = [tuple(map(seed.variables.index, margin.target.variables)) for margin in margins]
    plan = MarginPlan(tuple(map(len, seed.levels.values())), axes).blocks
    blocks = each(lambda block: _coded(block, seed, margins), plan, seed.n_rows)
    weights = seed.counts.copy()

    def achieved() -> list[Floats]:
        sums = each(
            lambda b: sums_by(b.codes, weights, math.prod(b.shape)).reshape(b.shape),
            blocks,
            len(weights),
        )
        found = {
            at: ordered_margin(table, own)
            for planned, block, table in zip(plan, blocks, sums, strict=True)
            for at, own in zip(planned.members, block.margins, strict=True)
        }
        return [found[at] for at in range(len(margins))]

    is_met = ipf.iterate(ipf.coded_sweep(weights, blocks), _SWEEPS)
    reached = achieved()
    is_met = is_met and all(
        _meets(r, m.target.array) for r, m in zip(reached, margins, strict=True)
    )
    if not (is_met and _is_within(weights, seed.counts, bounds)):
        weights[:] = _by_newton(seed, margins, bounds, weights if is_met else None)
        reached = achieved()
    return weights, reached


def _meets(reached: Floats, target: Floats) -> bool:
    return bool((np.abs(reached - target) <= TOLERANCE * target + 1e-12 * target.sum()).all())


def _is_within(raked: Floats, seed: Floats, bounds: Bounds | None) -> bool:
    if bounds is None:
        return True
    adjustment = raked[seed > 0] / seed[seed > 0]
    return bool(bounds[0] <= adjustment.min() and adjustment.max() <= bounds[1])


def _codes(records: Records, names: Sequence[str]) -> Integers:
    sizes = [len(records.levels[name]) for name in names]
    return joint_codes([records.codes[name] for name in names], sizes, records.n_rows)


def _coded(block: MarginGroup, seed: Records, margins: Sequence[Margin]) -> ipf.CodedGroup:
    """One joint code serves several margins, which saves passes over the records."""
    names = [seed.variables[axis] for axis in sorted(block.axes)]
    targets = [margins[at].target for at in block.members]
    axes = [tuple(map(names.index, target.variables)) for target in targets]
    arrays = [aligned(t.array, own, len(names)) for t, own in zip(targets, axes, strict=True)]
    return ipf.CodedGroup(
        _codes(seed, names), tuple(len(seed.levels[n]) for n in names), axes, arrays
    )


def _by_newton(
    seed: Records, margins: Sequence[Margin], bounds: Bounds | None, unbounded: Floats | None
) -> Floats:
    """Work on the distinct cells, whose records all get the same adjustment."""
    from loglin.solvers import raking

    assert seed.counts is not None
    cell, first = seed.cell_numbers()
    totals = sums_by(cell, seed.counts, len(first))
    is_used = totals > 0
    cells = replace(
        seed,
        codes={name: column[first[is_used]] for name, column in seed.codes.items()},
        counts=totals[is_used],
    )
    codes, weights = [_codes(cells, margin.target.variables) for margin in margins], totals[is_used]
    targets = [margin.target.array.ravel() for margin in margins]

    def reached(values: Floats) -> list[Floats]:
        return [
            sums_by(own, values, len(target)) for own, target in zip(codes, targets, strict=True)
        ]

    raked = None
    if bounds and unbounded is not None:
        raked = raking.raked_within(
            sums_by(cell, unbounded, len(first))[is_used], weights, codes, bounds
        )
    if raked is None or not all(map(_meets, reached(raked), targets)):
        feasible = raking.nearest_feasible(weights, codes, targets, bounds)
        if not all(map(_meets, reached(feasible), targets)):
            raise _unreachable(
                margins, reached(feasible), bounds if unbounded is not None else None
            )
        raked = (
            raking.raked_within(feasible, weights, codes, bounds)
            if bounds
            else raking.raked_like(feasible, weights, codes)
        )
    if not all(map(_meets, reached(raked), targets)):
        raise LoglinError(
            "Raking did not reach the targets, which are barely possible. Widen the bounds, or "
            "merge levels."
        )
    adjustment = np.zeros(len(first))
    adjustment[is_used] = np.clip(raked / weights, *(bounds or (0, math.inf)))
    return seed.counts * adjustment[cell]


def _unreachable(
    margins: Sequence[Margin], reached: Sequence[Floats], bounds: Bounds | None
) -> LoglinError:
    gaps = [
        np.abs(own - margin.target.array.ravel())
        for own, margin in zip(reached, margins, strict=True)
    ]
    worst = int(np.argmax([gap.max() for gap in gaps]))
    margin, at = margins[worst], int(gaps[worst].argmax())
    cause = "the zeros of the seed (combinations with no records)", "Merge levels, or drop a target"
    if bounds is not None:
        cause = f"the bounds {bounds[0]:g} to {bounds[1]:g}", "Widen them"
    return LoglinError(
        f"The targets are unreachable together, given {cause[0]}. At best, {margin.cell(at)} gets "
        f"{amount(round(reached[worst][at], 6))} against its target of "
        f"{amount(margin.target.array.flat[at])}. {cause[1]}."
    )
