"""Iterative proportional fitting one step at a time, as it is taught."""

from numbers import Integral

import numpy as np

from loglin.core.errors import LoglinError
from loglin.core.margins import margin
from loglin.core.system.memory import require_room
from loglin.core.table import Table
from loglin.core.words import counted, decimal
from loglin.families.poisson import poisson_deviance
from loglin.inference.findings import Findings, Part, Row
from loglin.models.fitted import Fitted
from loglin.models.margins import Margins
from loglin.solvers import ipf

MAX_CYCLES = 1_000
# The share of the total by which a margin may be off when the trace stops.
_CLOSE_ENOUGH = 1e-8


def ipf_trace(whole: Fitted, cycles: int) -> tuple[Findings, list[Table]]:
    """A row and a table for the start, and for each step until the margins are met."""
    if isinstance(cycles, bool) or not isinstance(cycles, Integral) or not 0 < cycles <= MAX_CYCLES:
        raise LoglinError(f"The cycles must be a whole number from 1 to {MAX_CYCLES:,}.")
    fit = whole.require(Margins, "ipf").complete("ipf")
    if not fit.model.is_hierarchical:
        raise LoglinError(
            "IPF scales to the margins of a hierarchical model, and this one has other terms, "
            "such as diag(). Leave those out."
        )
    observed, generators = fit.observed, fit.model.generators or ((),)
    size = (1 + cycles * len(generators)) * observed.array.size
    require_room(size, "A table for each step", "Ask for fewer cycles.")
    margins = [tuple(sorted(observed.axes(generator))) for generator in generators]
    targets = [margin(observed.array, axes) for axes in margins]
    seed = np.ones(observed.shape) if fit.cells.seed is None else fit.cells.seed
    current = seed * (observed.total / seed.sum())
    rows: list[Row] = []
    tables: list[Table] = []

    def record(cycle: int, name: str, table: Table) -> float:
        pairs = zip(margins, targets, strict=True)
        gap = max(float(abs(margin(table.array, axes) - own).max()) for axes, own in pairs)
        # A survey's G² is on the scale of its records.
        deviance = poisson_deviance(fit.counts, table.array.ravel())
        deviance *= fit.sample_size / observed.total
        rows.append({"cycle": cycle, "margin": name, "deviance": deviance, "largest_gap": gap})
        tables.append(table)
        return gap

    record(0, "(start)", observed.with_values(current.copy()))
    scaled = ipf.steps(current, margins, targets)
    for cycle in range(1, cycles + 1):
        for generator in generators:
            gap = record(cycle, ":".join(generator) or "(total)", fit.arranged(next(scaled)))
        if converged := gap <= _CLOSE_ENOUGH * observed.total:
            break
    done = counted(cycle, "cycle")
    verdict = (
        f"All margins are met after {done}."
        if converged
        else f"After {done} they are not all met. In the limit, G² = {decimal(fit.deviance)}."
    )
    lead = (
        "Each step scales the table to one observed margin. The gap is the most by which a total "
        f"in any of the model's margins is still off. {verdict}"
    )
    parts = {"steps": Part("Iterative proportional fitting", rows, lead=lead)}
    return Findings(parts, (), {"converged": converged}), tables
