"""The cells, or rows, that a model fits worst."""

import numpy as np

from loglin.core.words import amount, decimal
from loglin.display.render.blocks import Block, Grid, Heading, Paragraph
from loglin.models.margins import Margins
from loglin.models.observations import Observations

_SHOWN = 8


def worst_fitted(fit: Observations) -> list[Block]:
    if not fit.df or fit.family.shows_each_outcome:
        return []
    what, kind, remark = "rows", "deviance", ""
    if fit.offering(Margins):
        what, remark = "cells", " If the model holds, about one cell in twenty is beyond ±2."
        kind = "adjusted" if fit.has_quick_effects and fit.full_rank <= 5000 else "pearson"
    observed, mean, residuals = map(
        np.ravel, map(np.asarray, (fit.observed, fit.fitted, fit.residuals(kind)))
    )
    known = np.flatnonzero(~np.isnan(residuals))
    worst = known[np.argsort(-np.abs(residuals[known]).round(8), kind="stable")[:_SHOWN]].tolist()
    rows = [
        [
            *fit.location(at).values(),
            amount(observed[at]),
            decimal(mean[at], 2),
            decimal(residuals[at], 2),
        ]
        for at in worst
    ]
    grid = Grid([[*fit.location(0), "observed", "fitted", "residual"]], rows, len(fit.location(0)))
    lead = Paragraph(f"By {kind.replace('p', 'P')} residual.{remark}")
    return [Heading(f"Worst-fitted {what}"), lead, grid] if rows else []
