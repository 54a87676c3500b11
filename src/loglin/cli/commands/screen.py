"""`loglin screen`."""

from typing import Any

import loglin
from loglin.cli import options as opt
from loglin.cli.output import Printer

_MAX_ORDER = opt.Option("max_order", "K", "The highest order of terms to test.", int)


@opt.passing(_MAX_ORDER, *opt.MODELLING, *opt.COUNTING, *opt.PRINTING)
def screen(
    file: opt.File,
    names: opt.Variables = None,
    **options: Any,
) -> None:
    """Test each order and each term of a table."""
    printer = Printer.taken_from(options)
    printer.result(loglin.screen(file, **opt.with_variables(names, options)))
