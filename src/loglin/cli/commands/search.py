"""`loglin search`."""

from typing import Any

import loglin
from loglin.cli import options as opt
from loglin.cli.output import Printer


@opt.passing(*opt.FOR_SEARCH, *opt.PRINTING)
def search(
    file: opt.File,
    names: opt.Variables = None,
    **options: Any,
) -> None:
    """Search for the best model of a table."""
    printer = Printer.taken_from(options)
    printer.result(loglin.search(file, **opt.with_variables(names, options)))
