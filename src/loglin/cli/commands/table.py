"""`loglin table`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import loglin
from loglin.cli import options as opt
from loglin.cli.output import Printer, show_notes
from loglin.io.output_file import require_not_input


@opt.passing(*opt.COUNTING, *opt.PRINTING)
def table(
    file: opt.File,
    names: opt.Variables = None,
    proportions: Annotated[
        bool, typer.Option("--proportions", help="Show shares of the total.")
    ] = False,
    given: Annotated[
        str | None, typer.Option(metavar="A,B", help="Show shares within these variables.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write CSV, a row a cell.")
    ] = None,
    **options: Any,
) -> None:
    """Tabulate a file."""
    printer = Printer.taken_from(options)
    counts = loglin.table(file, **opt.with_variables(names, options))
    if proportions or given:
        counts = counts.proportions(opt.split(given))
    if output is None:
        printer.result(counts)
    else:
        require_not_input(Path(output), [file])
        counts.to_csv(output, "share" if proportions or given else "count")
        show_notes(counts.notes)
