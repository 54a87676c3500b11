"""`loglin fit`."""

from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.output import Printer


@opt.passing(*opt.MODELLING, opt.SCORES, *opt.SAMPLING, opt.CODING, *opt.COUNTING, *opt.PRINTING)
def fit(
    model: opt.Model,
    file: opt.File,
    fitted: Annotated[bool, typer.Option("--fitted", help="Show the fitted counts.")] = False,
    residuals: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="Show raw, pearson, deviance or adjusted residuals."),
    ] = None,
    odds_ratios: Annotated[
        str | None, typer.Option(metavar="A,B", help="Show the odds ratios of two variables.")
    ] = None,
    logit: Annotated[
        str | None, typer.Option(metavar="A", help="Show the logit model for this variable.")
    ] = None,
    term_tests: opt.TermTests = False,
    edge_tests: Annotated[
        bool, typer.Option("--edge-tests", help="Test each edge of the model's graph.")
    ] = False,
    monte_carlo: Annotated[
        int | None, typer.Option(metavar="DRAWS", help="Test the fit by simulation.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed of the simulation.")] = 0,
    interval: opt.Interval = "wald",
    **options: Any,
) -> None:
    """Fit a log-linear model to a contingency table."""
    printer = Printer.taken_from(options)
    result = loglin.fit(model, file, **options)
    extras: dict[str, Any] = {}
    if fitted:
        extras["fitted"] = result.fitted
    if residuals:
        extras["residuals"] = result.residuals(residuals)
    if odds_ratios:
        if len(pair := opt.split(odds_ratios)) != 2:
            raise loglin.LoglinError("--odds-ratios takes two variables, as in a,b.")
        extras["odds_ratios"] = result.odds_ratios(pair[0], pair[1])
    if logit:
        extras["logit"] = result.logit(logit)
    if term_tests:
        extras["term_tests"] = result.term_tests()
    if edge_tests:
        extras["edge_tests"] = result.edge_tests()
    if monte_carlo is not None:
        extras["monte_carlo"] = result.monte_carlo(monte_carlo, seed)
    titles = {"fitted": "Fitted counts", "residuals": f"{str(residuals).capitalize()} residuals"}
    printer.fit(result, extras, interval, titles)
