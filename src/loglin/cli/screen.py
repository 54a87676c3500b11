"""`loglin screen`."""

from typing import Any

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show_result

_MAX_ORDER = opt.Option("max_order", "K", "The highest order of terms to test.", int)


@opt.passing(_MAX_ORDER, *opt.MODELLING, *opt.COUNTING)
def screen(
    file: opt.File,
    names: opt.Variables = None,
    full: opt.Full = False,
    as_json: opt.Json = False,
    **options: Any,
) -> None:
    """Test each order and each term of a table."""
    show_result(loglin.screen(file, **opt.with_variables(names, options)), as_json, full)
