"""Regressions on rows: where Newton's method starts, and which rows it can skip."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from loglin.core.arrays import Floats, Integers, Mask, sums_by
from loglin.core.system.parallel import each, over_slices
from loglin.design.base import Design
from loglin.design.logit import LogitDesign
from loglin.design.rows import RowDesign
from loglin.families.objective import Family, Multinomial, Poisson
from loglin.solvers import ipf
from loglin.solvers.newton import newton_steps

if TYPE_CHECKING:
    from loglin.design.absorbed.design import AbsorbedDesign

# With more rows of events than this in the average level, the levels are seldom cut off.
_SPARSE_EVENTS = 8


def reachable_rows(counts: Floats, factors: Sequence[Integers]) -> Mask:
    """The rows that absorbed factors, largest first, do not by themselves fit as 0."""
    rows = np.ones(len(counts), bool)
    events = each(lambda codes: sums_by(codes, counts, 0), factors, len(counts))
    for codes, totals in zip(factors, events, strict=True):
        if not totals.all():
            rows &= (totals > 0).take(codes)
    if len(factors) > 1 and np.count_nonzero(counts) < _SPARSE_EVENTS * len(events[0]):
        rows &= _on_cycles(counts > 0, factors[0], factors[1] + len(events[0]))
    return rows


def _on_cycles(positive: Mask, first: Integers, second: Integers) -> Mask:
    """Events can be moved into a row only along a cycle that takes them out of positive rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    tails = np.concatenate([first, second[positive]])
    heads = np.concatenate([second, first[positive]])
    graph = coo_array((np.ones(len(tails), bool), (tails, heads)), (second.max() + 1,) * 2)
    _, component = connected_components(graph, connection="strong")
    return component[first] == component[second]


def poisson_start(design: RowDesign, counts: Floats, offset: Floats) -> Floats:
    """The fit to a sample of the rows or, failing that, a step from means near the counts."""
    if (rows := design.sample()) is not None:
        sample = design.select(rows)
        start = poisson_start(sample, counts[rows], offset[rows])
        if (beta := _rough_fit(sample, Poisson(counts[rows]), offset[rows], start)) is not None:
            return beta
    exposure = np.exp(offset - offset.max())
    mean = (counts + exposure * (max(counts.sum(), 1e-300) / exposure.sum())) / 2
    is_open = mean > 0
    log_rate = np.log(mean + ~is_open) - np.where(is_open, offset, 0)
    return design.normal_equations(mean).solve(design.transposed(mean * log_rate + counts - mean))


def logit_start(design: RowDesign, counts: Floats, offset: Floats) -> Floats:
    """`counts` and `offset` have a row for each outcome."""
    start = np.zeros((len(counts) - 1) * design.n_columns)
    if (rows := design.sample()) is None:
        return start
    sample, counts = LogitDesign(design.select(rows), len(counts)), counts[:, rows]
    family = Multinomial(counts.ravel(), counts.sum(axis=0))
    beta = _rough_fit(sample, family, offset[:, rows].ravel(), start)
    return start if beta is None else beta


def absorbed_start(design: "AbsorbedDesign", counts: Floats, offset: Floats) -> Floats:
    """Slopes from a sample that ignores the factors, then their effects by two IPF sweeps."""
    slopes = np.zeros(design.slopes.n_columns)
    if isinstance(design.slopes, RowDesign) and design.slopes.sample() is not None:
        slopes = poisson_start(design.slopes, counts, offset)
    mean = design.slopes.times(slopes)
    mean += offset
    shift = mean.max()
    over_slices(lambda rows: np.exp(mean[rows] - shift, out=mean[rows]), len(mean))
    targets = each(lambda f: sums_by(f.codes, counts, f.size), design.factors, len(mean))
    sweep = ipf.coded_sweep(
        mean,
        [
            ipf.CodedGroup(f.codes, (f.size,), [(0,)], [t])
            for f, t in zip(design.factors, targets, strict=True)
        ],
    )
    effects = [
        np.log(first * second + (second == 0))
        for first, second in zip(sweep(), sweep(), strict=True)
    ]
    effects[0] -= shift
    return np.concatenate([*effects, slopes])


def _rough_fit(design: Design, family: Family, offset: Floats, start: Floats) -> Floats | None:
    """None unless every coefficient has a finite estimate."""
    design = design.on(offset > -np.inf)
    if design.rank < design.n_columns:
        return None
    eta = design.times(start) + offset
    optimum = newton_steps(design, family, eta, start.copy(), exists=False, tolerance=0.02)
    return optimum.beta if optimum and optimum.is_proven else None
