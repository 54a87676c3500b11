"""The cells, or rows, that a model fits worst."""

import numpy as np

from loglin.core.arrays import Floats
from loglin.core.words import amount, decimal
from loglin.display.render.blocks import Block, Grid, Heading, Paragraph
from loglin.models.regression.fit import RegressionFit
from loglin.models.table.complete import TableFit

_SHOWN = 8


def worst_cells(estimate: TableFit) -> list[Block]:
    if not estimate.df:
        return []
    kind = "adjusted" if estimate.has_quick_effects and estimate.full_rank <= 5000 else "pearson"
    residuals, table = estimate.residuals(kind).array.ravel(), estimate.observed
    rows = [
        [*table.labels_at(at).values(), *_numbers(estimate.counts, estimate.mean, residuals, at)]
        for at in _largest(residuals)
    ]
    header = [*table.variables, "observed", "fitted", "residual"]
    remark = (
        f"By {kind.replace('p', 'P')} residual. If the model holds, about one cell in twenty is "
        "beyond ±2."
    )
    return [
        Heading("Worst-fitted cells"),
        Paragraph(remark),
        Grid([header], rows, len(table.shape)),
    ]


def worst_rows(estimate: RegressionFit) -> list[Block]:
    if not estimate.df or estimate.family == "multinomial":
        return []
    residuals, observed, fitted = estimate.residuals("deviance"), estimate.observed, estimate.fitted
    rows = [
        [f"{at + 1:,}", *_numbers(observed, fitted, residuals, at)] for at in _largest(residuals)
    ]
    grid = Grid([["row", "observed", "fitted", "residual"]], rows)
    return [Heading("Worst-fitted rows"), Paragraph("By deviance residual."), grid]


def _largest(residuals: Floats) -> list[int]:
    known = np.flatnonzero(~np.isnan(residuals))
    return known[np.argsort(-np.abs(residuals[known]).round(8), kind="stable")[:_SHOWN]].tolist()


def _numbers(observed: Floats, fitted: Floats, residuals: Floats, at: int) -> list[str]:
    return [amount(observed[at]), decimal(fitted[at], 2), decimal(residuals[at], 2)]
