"""`loglin table`."""

from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show, show_json


@opt.passing(*opt.COUNTING)
def table(
    file: opt.File,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[VARIABLES]...", help="By default, all.")
    ] = None,
    proportions: Annotated[
        bool, typer.Option("--proportions", help="Show shares of the total.")
    ] = False,
    given: Annotated[
        str | None, typer.Option(metavar="A,B", help="Show shares within these variables.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Show every cell.")] = False,
    as_json: opt.Json = False,
    **reading: Any,
) -> None:
    """Tabulate a file."""
    if names:
        reading["variables"] = names
    counts = loglin.table(file, **reading)
    if proportions or given:
        counts = counts.proportions(opt.split(given))
    if as_json:
        show_json(counts.to_dict())
    else:
        show(counts.to_text(full))
