"""`loglin fit`."""

from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show, show_json


@opt.passing(*opt.MODELLING, opt.CODING, *opt.COUNTING)
def fit(
    model: opt.Model,
    file: opt.File,
    fitted: Annotated[bool, typer.Option("--fitted", help="Show the fitted counts.")] = False,
    residuals: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="Show raw, pearson, deviance or adjusted residuals."),
    ] = None,
    full: opt.Full = False,
    as_json: opt.Json = False,
    **options: Any,
) -> None:
    """Fit a log-linear model to a contingency table."""
    result = loglin.fit(model, file, **options)
    tables = {}
    if fitted:
        tables["fitted"] = ("Fitted counts", result.fitted)
    if residuals:
        tables["residuals"] = (f"{residuals.capitalize()} residuals", result.residuals(residuals))
    if as_json:
        show_json(result.to_dict() | {key: table.to_dict() for key, (_, table) in tables.items()})
        return
    show(result.summary(full))
    for title, table in tables.values():
        show(f"\n{title}\n{'-' * len(title)}\n{table.to_text(full)}")
