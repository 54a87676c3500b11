"""The parts that all summaries share."""

import math
from collections.abc import Sequence

from loglin.core.words import amount, counted, decimal, probability
from loglin.display.render.blocks import Block, Bullets, Grid, Heading, Paragraph
from loglin.models.fitted import Fitted


def fit_blocks(estimate: Fitted) -> list[Block]:
    df = amount(estimate.df)
    rows = [
        ["Deviance G²", decimal(estimate.deviance), df, probability(estimate.p_value)],
        ["Pearson X²", decimal(estimate.pearson), df, probability(estimate.pearson_p_value)],
        ["Null deviance", decimal(estimate.null_deviance), amount(estimate.null_df), ""],
    ]
    width = 4 if estimate.is_testable else 3
    criteria = counted(estimate.n_params, "parameter")
    if not math.isnan(estimate.aic):
        criteria += (
            f", log-likelihood {decimal(estimate.loglik)}, "
            f"AIC {decimal(estimate.aic, 2)}, BIC {decimal(estimate.bic, 2)}"
        )
    grid = Grid([["", "statistic", "df", "p"][:width]], [row[:width] for row in rows])
    return [Heading("Fit"), grid, Paragraph(criteria)]


def note_blocks(notes: Sequence[str]) -> list[Block]:
    return [Heading("Notes"), Bullets(notes)] if notes else []


def shortened(formula: str, width: int = 300) -> str:
    """Cut at a space where there is one."""
    return formula if len(formula) <= width else formula[: width - 3].rsplit(" ", 1)[0] + " ..."
