"""Coefficients of a hierarchical model as sums of contrasts on its margins, without X'WX."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.labels import Levels
from loglin.core.table import Table
from loglin.design.coding import (
    Coding,
    TermLabels,
    Variables,
    contrasts,
    hierarchical_labels,
    term_slices,
)
from loglin.design.indicators import IndicatorDesign
from loglin.estimation.parameters import Effects
from loglin.formula.model import Model


def decomposable_effects(
    model: Model,
    cliques: Sequence[Table],
    levels: Levels,
    coding: Coding,
    fixed: Table | None = None,
) -> Effects:
    """From the observed margins of the cliques, in the model's junction order.

    The log mean adds the logs of the clique margins and subtracts those of the separators. The
    inverse information is the same sum over saturated models, in which log counts are independent
    with variance 1/count. An empty margin carries through as an infinite or undefined estimate.
    A margin that the sampling `fixed` adds no variance.
    """
    labels = hierarchical_labels(model.terms, levels, coding)
    signed = [(1, clique) for clique in cliques]
    signed += [
        (-1, clique.margin(*separator))
        for clique, (_, separator) in zip(cliques[1:], model.junction_order()[1:], strict=True)
    ]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = ((part.variables, sign * np.log(part.array)) for sign, part in signed)
        estimate = summed_contrasts(logs, labels, coding)
        signed += [] if fixed is None else [(-1, fixed)]
        inverses = ((part.variables, sign / part.array) for sign, part in signed)
        variance = summed_contrasts(inverses, labels, coding, variances=True)
        estimate[0] -= sum(math.log(len(levels[name])) for name in levels.keys() - model.variables)
        return Effects(
            labels, estimate, np.where(np.isfinite(estimate), np.sqrt(np.abs(variance)), np.nan)
        )


def effects_without_errors(
    model: Model, design: IndicatorDesign, log_rates: Floats, table: Table, coding: Coding
) -> Effects:
    """For a model too large for a covariance matrix. `log_rates` is 0 off the design's rows."""
    labels = hierarchical_labels(model.terms, table.levels, coding)
    equations = design.normal_equations(design.rows.astype(np.float64))

    def coded(beta: Floats) -> Floats:
        parts = zip(model.generators, design.tables(beta), strict=True)
        return summed_contrasts(parts, labels, coding)

    estimate = coded(equations.solve(design.transposed(log_rates)))
    if not design.rows.all():
        beta = np.random.default_rng(0).standard_normal(design.n_columns)
        estimate[np.abs(coded(beta - equations.solve(equations.product(beta)))) > 1e-6] = np.nan
    return Effects(labels, estimate, np.full(len(estimate), np.nan))


def summed_contrasts(
    parts: Iterable[tuple[Variables, Floats]],
    labels: Sequence[TermLabels],
    coding: Coding,
    variances: bool = False,
) -> Floats:
    """The coefficients of a sum of functions, each of a few variables."""
    slices = term_slices(labels)
    total = np.zeros(sum(term.size for term in labels))
    for variables, values in parts:
        for term, coefficients in contrasts(values, variables, coding, variances):
            total[slices[term]] += coefficients
    return total
