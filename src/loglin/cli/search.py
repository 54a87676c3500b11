"""`loglin search`."""

from typing import Any

import loglin
from loglin.cli import options as opt
from loglin.cli.output import show_result


@opt.passing(*opt.FOR_SEARCH)
def search(
    file: opt.File,
    names: opt.Variables = None,
    full: opt.Full = False,
    as_json: opt.Json = False,
    **options: Any,
) -> None:
    """Search for the best model of a table."""
    show_result(loglin.search(file, **opt.with_variables(names, options)), as_json, full)
