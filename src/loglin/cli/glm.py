"""`loglin glm`."""

from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show, show_json


@opt.passing(opt.EXPOSURE, *opt.REGRESSION, opt.CODING, *opt.READING)
def glm(
    formula: Annotated[str, typer.Argument(metavar="FORMULA", help='Such as "y ~ x + C(f)".')],
    file: opt.File,
    interval: Annotated[
        str, typer.Option(metavar="wald|profile", help="The kind of confidence interval.")
    ] = "wald",
    full: opt.Full = False,
    as_json: opt.Json = False,
    **options: Any,
) -> None:
    """Fit a regression for counts, rates or categories."""
    result = loglin.glm(formula, file, **options)
    if as_json:
        show_json(result.to_dict(interval))
    else:
        show(result.summary(full, interval))
