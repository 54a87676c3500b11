"""Coefficients of a hierarchical model as sums of contrasts on its margins, without X'WX."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from loglin.core.arrays import Floats, generic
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
from loglin.design.table.indicators import IndicatorDesign
from loglin.formula.model import Model
from loglin.solvers.parameters import Effects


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
    with variance 1/count. A margin that the sampling `fixed` adds no variance.
    """
    labels = hierarchical_labels(model.terms, levels, coding)
    signed = [(1, clique) for clique in cliques]
    signed += [
        (-1, clique.margin(*separator))
        for clique, (_, separator) in zip(cliques[1:], model.junction_order()[1:], strict=True)
    ]
    logs = (
        (part.variables, sign * np.log(part.array + (part.array == 0))) for sign, part in signed
    )
    estimate = summed_contrasts(logs, labels, coding)
    estimate[0] -= sum(math.log(len(levels[name])) for name in levels.keys() - model.variables)
    estimate += _limits(cliques, labels, coding)
    signed += [] if fixed is None else [(-1, fixed)]
    inverses = (
        (part.variables, sign / np.where(part.array, part.array, np.inf)) for sign, part in signed
    )
    variance = summed_contrasts(inverses, labels, coding, power=2)
    errors = np.where(np.isfinite(estimate), np.sqrt(np.abs(variance)), np.nan)
    return Effects(labels, estimate, errors)


def _limits(cliques: Sequence[Table], labels: Sequence[TermLabels], coding: Coding) -> Floats:
    """−∞, +∞ or NaN for the coefficients that rest on empty cells of the cliques; otherwise 0.

    The likelihood rises for ever as those cells' logs fall, each at any pace. So a coefficient has
    a limit just if all its weights on them have one sign.
    """
    empty = [(c.variables, (c.array == 0).astype(float)) for c in cliques if not c.array.all()]
    net, gross = (summed_contrasts(empty, labels, coding, power) for power in (None, 1))
    limits = np.where(np.abs(net) > gross * (1 - 1e-10), np.copysign(np.inf, -net), np.nan)
    return np.where(gross > 0, limits, 0)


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
        beta = generic().standard_normal(design.n_columns)
        estimate[np.abs(coded(beta - equations.solve(equations.product(beta)))) > 1e-6] = np.nan
    return Effects(labels, estimate, np.full(len(estimate), np.nan))


def summed_contrasts(
    parts: Iterable[tuple[Variables, Floats]],
    labels: Sequence[TermLabels],
    coding: Coding,
    power: int | None = None,
) -> Floats:
    """The coefficients of a sum of functions, each of a few variables."""
    slices = term_slices(labels)
    total = np.zeros(sum(term.size for term in labels))
    for variables, values in parts:
        for term, coefficients in contrasts(values, variables, coding, power):
            total[slices[term]] += coefficients
    return total
