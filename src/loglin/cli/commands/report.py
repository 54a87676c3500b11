"""`loglin report`."""

from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.commands.models import FITTING, fit_from, require_among
from loglin.cli.commands.surveys import raked
from loglin.cli.output import show_written
from loglin.formula.formula import parse


@opt.passing(*FITTING, *opt.SEARCHING)
def report(
    words: Annotated[
        list[str],
        typer.Argument(metavar="[MODEL] FILE", help="With --search, a model names the variables."),
    ],
    output: Annotated[str, opt.output("FILE", "The page to write.")] = "report.html",
    search: Annotated[bool, typer.Option("--search", help="Search for the model.")] = False,
    title: Annotated[str | None, typer.Option(help="The report's title.")] = None,
    focus: Annotated[str | None, typer.Option(help="The variable or term to lead with.")] = None,
    as_json: opt.Json = False,
    **options: Any,
) -> None:
    """Write an HTML report on a model.

    MODEL is a regression if --family is given.
    """
    *models, file = words
    if len(models) > 1 or not (models or search):
        raise loglin.LoglinError("Give one model, in quotes, and a file; or --search and a file.")
    if search:
        require_among(options, opt.FOR_SEARCH, "a search, which is among a table's models.")
        for formula in map(parse, models):
            options.setdefault("count", formula.response)
            options.setdefault("variables", None if formula.has_dot else list(formula.names))
        result: Any = loglin.search(file, **raked(file, options))
    else:
        require_among(options, FITTING, "a given model. To look for one, add --search.")
        result = fit_from(models[0], file, options)
    show_written(loglin.report(result, output, title=title, focus=focus), as_json)
